from dataclasses import replace

import pydicom
import pytest
from pydicom.sr.codedict import codes

from mammo_retina.domain.result import Status
from mammo_retina.reporting.dicom import concepts
from tests.imaging.dicom_builder import item
from tests.reporting.dicom.checkers import assert_conformant
from tests.reporting.dicom.samples import (
    MASS,
    MODEL,
    OUTLINED,
    box_of,
    items,
    source,
    values,
    view,
    write,
)

DCM = codes.DCM


def cad_report(views, tmp_path, **options):
    (report,) = write(views, tmp_path, measurement_report=False, cad_sr=True, **options)
    assert_conformant([report])
    assert report.read_bytes().count(b"ISO_IR 100") == 1  # Older workstations know no other.
    return pydicom.dcmread(report)


def names(parent):
    return [item.ConceptNameCodeSequence[0].CodeValue for item in parent.ContentSequence]


def linked(report, parent):
    """The instances that an item's by-reference children lead to."""
    instances = []
    for link in parent.ContentSequence:
        if "ReferencedContentItemIdentifier" in link:
            target = report
            for position in link.ReferencedContentItemIdentifier[1:]:
                target = target.ContentSequence[position - 1]
            instances.append(target.ReferencedSOPSequence[0].ReferencedSOPInstanceUID)
    return instances


def test_a_mark_has_its_centre_outline_certainty_and_rendering_intent(tmp_path):
    clear = source(tmp_path / "a.dcm", SOPInstanceUID="1.2.1", ImagerPixelSpacing=[0.5, 0.25])
    marked = source(tmp_path / "b.dcm", SOPInstanceUID="1.2.2", ViewPosition="MLO MAG")
    report = cad_report({clear: [], marked: [replace(MASS, malignancy=0.25)]}, tmp_path)

    assert report.SOPClassUID == pydicom.uid.MammographyCADSRStorage
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "4000"
    assert names(report) == ["121049", "111028", "111017", "111064", "111065"]
    assert values(report, DCM.ImageView) == ["399162004", "399368009"]
    assert values(report, DCM.ImageViewModifier) == [codes.SCT.Magnification.value]
    assert values(report, DCM.HorizontalPixelSpacing) == [0.25, 0.1]
    assert values(report, DCM.SingleImageFinding) == [codes.SCT.MammographyBreastDensity.value]
    (finding,) = items(report, DCM.SingleImageFinding)
    assert values(finding, DCM.RenderingIntent) == ["111150"]
    assert values(finding, DCM.CertaintyOfFinding) == [87.5]
    assert values(finding, DCM.ProbabilityOfCancer) == [25]
    (centre,), (outline,) = items(finding, DCM.Center), items(finding, DCM.Outline)
    assert (centre.GraphicType, centre.GraphicData) == ("POINT", [14.5, 25])
    assert box_of(outline.GraphicData) == MASS.box
    assert linked(report, centre) == linked(report, outline) == ["1.2.2"]
    assert values(report, DCM.SummaryOfAnalyses) == [DCM.NotAttempted.value]


def test_a_traced_outline_takes_the_place_of_the_box(tmp_path):
    report = cad_report({source(tmp_path / "a.dcm"): [OUTLINED]}, tmp_path)

    (outline,) = items(report, DCM.Outline)
    points = OUTLINED.outline.points
    assert outline.GraphicData == [value for point in (*points, points[0]) for value in point]


def test_one_mass_in_two_views_is_one_composite_feature(tmp_path):
    cc = source(tmp_path / "a.dcm", SOPInstanceUID="1.2.1")
    mlo = source(tmp_path / "b.dcm", SOPInstanceUID="1.2.2", ViewPosition="MLO")
    paired, lone = replace(MASS, match_id="1"), replace(MASS, match_id="2")
    too_weak = replace(lone, score=0.1)
    report = cad_report({cc: [paired, lone, MASS], mlo: [paired, too_weak]}, tmp_path)

    assert len(items(report, DCM.IndividualImpressionRecommendation)) == 3
    assert len(items(report, DCM.SingleImageFinding)) == 4
    assert values(report, DCM.CompositeFeature) == [codes.SCT.MammographicBreastMass.value]
    (feature,) = items(report, DCM.CompositeFeature)
    centres = items(feature, DCM.Center)
    assert [linked(report, centre) for centre in centres] == [["1.2.1"], ["1.2.2"]]
    assert values(report, DCM.AnalysisPerformed) == [codes.SCT.SpatialCollocationAnalysis.value]


@pytest.mark.parametrize(
    ("statuses", "outcome"),
    [
        (["analysed", "unsuitable"], DCM.Succeeded),
        (["analysed", "failed", "unsuitable"], DCM.PartiallySucceeded),
        (["failed"], DCM.Failed),
    ],
)
def test_the_detections_performed_name_their_images(tmp_path, statuses, outcome):
    instances = {status: f"1.2.{number}" for number, status in enumerate(statuses)}
    results = [
        view(source(tmp_path / status, SOPInstanceUID=instance), status=Status(status))
        for status, instance in instances.items()
    ]
    report = cad_report(results, tmp_path)

    assert values(report, DCM.SummaryOfDetections) == [outcome.value]
    for status, name in (("analysed", DCM.SuccessfulDetections), ("failed", DCM.FailedDetections)):
        found = [linked(report, listed.ContentSequence[0]) for listed in items(report, name)]
        assert found == ([[instances[status]]] if status in statuses else [])


def test_an_unsuitable_image_counts_as_a_failed_detection_only_if_it_leaves_a_gap(tmp_path):
    clear = view(source(tmp_path / "a.dcm"))
    blank = source(tmp_path / "b.dcm", SOPInstanceUID="1.2.2", ViewPosition="MLO")
    report = cad_report([clear, view(blank, status=Status.UNSUITABLE)], tmp_path)

    assert values(report, DCM.CADProcessingAndFindingsSummary) == ["111243"]
    assert values(report, DCM.SummaryOfDetections) == [DCM.PartiallySucceeded.value]
    (failed,) = items(report, DCM.FailedDetections)
    assert linked(report, failed.ContentSequence[0]) == ["1.2.2"]

    chest = source(tmp_path / "c.dcm", ViewPosition="PA", ImageLaterality=None)
    report = cad_report([view(chest, status=Status.UNSUITABLE)], tmp_path)
    assert values(report, DCM.SummaryOfDetections) == [DCM.NotAttempted.value]


def test_both_reports_carry_each_breast_s_cancer_score(tmp_path):
    results = [
        view(source(tmp_path / f"{side}.dcm", ImageLaterality=side), cancer_score=score)
        for side, score in (("L", 0.75), ("R", 0.02))
    ]
    reports = write(results, tmp_path, cad_sr=True)

    assert_conformant(reports)
    for report in reports:
        assert values(report, DCM.ProbabilityOfCancer) == [2, 75]
        sides = [values(i, codes.SCT.Laterality) for i in items(report, DCM.ProbabilityOfCancer)]
        assert sides == [[codes.SCT.RightBreast.value], [codes.SCT.LeftBreast.value]]


def test_a_report_names_the_one_that_it_replaces(tmp_path):
    cc, mlo = source(tmp_path / "a.dcm"), source(tmp_path / "b.dcm", ViewPosition="MLO")
    first = cad_report({cc: []}, tmp_path)
    second = cad_report({cc: [], mlo: []}, tmp_path, replaces=[first])

    (series,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first.SOPInstanceUID


@pytest.mark.parametrize(
    ("name", "single", "composite"),
    [
        ("Spiculated_Mass", "Mammography breast density", "Mammographic breast mass"),
        ("focal asymmetry", "Mammography breast density", "Mammography breast density"),
        ("calcification", "Calcification Cluster", "Calcification Cluster"),
        ("distortion", *["Architectural distortion of breast"] * 2),
        ("clip", "Selected region", "Selected region"),
    ],
)
def test_every_class_gets_codes_that_the_templates_allow(tmp_path, name, single, composite):
    mark = replace(MASS, class_name=name, match_id="1", malignancy=0.5)
    found = {source(tmp_path / each, ViewPosition=each): [mark] for each in ("CC", "MLO")}
    report = cad_report(found, tmp_path, model=replace(MODEL, classes=(name, name.upper())))

    def meanings(concept):
        return [item.ConceptCodeSequence[0].CodeMeaning for item in items(report, concept)]

    assert meanings(DCM.SingleImageFinding) == 2 * meanings(DCM.DetectionPerformed) == [single] * 2
    assert meanings(DCM.CompositeFeature) == [composite]
    is_region = name == "clip"
    assert values(report, DCM.SelectedRegionDescription) == [name] * 2 * is_region
    assert values(report, DCM.ProbabilityOfCancer) == [50] * 2 * (not is_region)


def test_the_findings_codes_are_of_the_standard_s_groups():
    for kind in (*concepts._SINGLE_IMAGE_FINDINGS.values(), concepts.SELECTED_REGION):
        assert kind in codes.cid6014
        assert kind in codes.cid6016


def coded(value, scheme, meaning, **more):
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning, **more)


def test_a_library_entry_has_every_row_that_its_image_calls_for(tmp_path):
    modifiers = [coded("R-102D2", "SRT", "Cleavage"), coded("7", "99UNIT", "Coathanger")]
    image = source(
        tmp_path / "a.dcm",
        ImageLaterality="B",
        ViewPosition=None,
        ViewCodeSequence=[coded("1", "99UNIT", "Valley", ViewModifierCodeSequence=modifiers)],
        ContentDate="2020-01-02",
        ContentTime="120101",
    )
    report = cad_report({image: []}, tmp_path)

    (entry,) = items(report, DCM.ImageLibrary)[0].ContentSequence
    rows = "111027 111031 111044 111043 111060 111061 111018 111019 111026 111066"
    assert names(entry) == rows.split()
    assert values(entry, DCM.ImageLaterality) == [codes.SCT.BothBreasts.value]
    assert values(entry, DCM.ImageViewModifier) == [codes.SCT.Cleavage.value, "7"]
    assert items(entry, DCM.ContentDate)[0].Date == "20200102"
