from dataclasses import replace
from importlib.metadata import version

import pydicom
import pytest
from pydicom.sr.codedict import codes

from mammo_retina.domain.detection import Detection
from tests.reporting.dicom.checkers import assert_conformant
from tests.reporting.dicom.samples import (
    MASS,
    MODEL,
    measurements,
    regions,
    report_boxes,
    source,
    state_boxes,
    values,
    write,
)


def test_a_mass_has_its_region_confidence_size_and_estimates(tmp_path):
    image = source(tmp_path / "a.dcm", ImagerPixelSpacing=[0.5, 0.25], ImageLaterality="R")
    report, _ = written = write({image: [MASS]}, tmp_path)

    assert_conformant(written)
    (region,) = regions(report)
    assert report_boxes(report) == [MASS.box]
    assert region.finding_type == codes.SCT.MammographicBreastMass
    assert region.finding_sites[0].laterality == codes.SCT.Right
    assert measurements(region) == {
        "Certainty of Finding": (87.5, "%"),
        "Width": (5, "mm"),
        "Height": (15, "mm"),
        "Model estimate of BI-RADS": (3.62, "{1:6}"),
        "Model estimate of breast density": (2.4, "{1:4}"),
    }


@pytest.mark.parametrize(
    ("marks", "summary"),
    [
        ([MASS], codes.DCM.AllAlgorithmsSucceededWithFindings),
        ([], codes.DCM.AllAlgorithmsSucceededWithoutFindings),
    ],
    ids=["a finding", "none"],
)
def test_a_report_says_its_outcome_and_that_a_model_made_it(tmp_path, marks, summary):
    written = write({source(tmp_path / "a.dcm"): marks}, tmp_path)
    report = written[0]

    assert_conformant(written)
    assert (len(regions(report)), len(written)) == (len(marks), 1 + len(marks))
    assert values(report, codes.DCM.CADProcessingAndFindingsSummary) == [summary.value]
    assert values(report, codes.DCM.AlgorithmName) == ["mammo-retina"]
    assert values(report, codes.DCM.AlgorithmVersion) == [version("mammo-retina")]
    assert values(report, codes.DCM.AlgorithmParameters) == ["test model (file), scores from 0.3"]
    assert values(report, codes.DCM.ObserverType) == [codes.DCM.Device.value]
    assert "research use only" in values(report, codes.DCM.Comment)[0]
    dataset = pydicom.dcmread(report)
    assert dataset.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert dataset.VerificationFlag == "UNVERIFIED"


def test_an_estimate_that_is_not_shown_to_beat_a_constant_is_left_out(tmp_path):
    model = replace(MODEL, estimates=frozenset({"density"}))
    report, _ = write({source(tmp_path / "a.dcm"): [MASS]}, tmp_path, model=model)

    estimates = [name for name in measurements(regions(report)[0]) if "estimate" in name]
    assert estimates == ["Model estimate of breast density"]


def test_what_is_not_known_is_left_out(tmp_path):
    image = source(tmp_path / "a.dcm", ImagerPixelSpacing=None, ImageLaterality=None)
    written = write({image: [Detection((1, 2, 30, 40), "mass", 1)]}, tmp_path)

    assert_conformant(written)
    (region,) = regions(written[0])
    assert measurements(region) == {"Certainty of Finding": (100, "%")}
    assert region.finding_sites[0].laterality is None


def test_other_classes_are_not_called_masses(tmp_path):
    names = ["architectural_distortion", "clip", "nódulo", "a\\b\n" + "x" * 100]
    marks = [replace(MASS, class_name=name) for name in names]
    written = write({source(tmp_path / "a.dcm"): marks}, tmp_path)

    assert_conformant(written)
    standard, *private = (region.finding_type for region in regions(written[0]))
    assert standard == codes.SCT.ArchitecturalDistortionOfBreast
    assert [code.meaning for code in private] == ["clip", "nódulo", "a/b " + "x" * 60]
    assert {code.scheme_designator for code in private} == {"99MAMMORETINA"}
    assert len({code.value for code in private}) == 3


def test_a_box_that_overhangs_is_cut_at_the_edge(tmp_path):
    image = source(tmp_path / "a.dcm")
    report, state = write({image: [replace(MASS, box=(-3, -0.1, 50, 64.2))]}, tmp_path)

    assert_conformant([report, state])
    assert report_boxes(report) == state_boxes(state) == [(0, 0, 48, 64)]
