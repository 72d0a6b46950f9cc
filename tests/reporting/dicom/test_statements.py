"""An all-clear says exactly what was cleared."""

import sys
from dataclasses import replace
from pathlib import Path

import pydicom
import pytest
from pydicom.sr.codedict import codes

from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.reporting.dicom.content import StudyContent
from mammo_retina.reporting.dicom.statements import statements
from tests.reporting.dicom.checkers import assert_conformant
from tests.reporting.dicom.samples import MASS, MODEL, evidence, items, source, values, view, write

DCM = codes.DCM


def said(report):
    return "\n".join(values(report, DCM.Comment) + values(report, DCM.ImpressionDescription))


@pytest.mark.parametrize(
    ("classes", "outcome", "words"),
    [
        (("mass",), {}, "mass. No other kind of finding is ruled out, such as calcifications."),
        (("mass", "calc"), {}, "mass, calc. No other kind of finding is ruled out."),
        (("lesion",), {}, "lesion. No other kind of finding is ruled out."),
        ((), {}, "not stated by the model"),
        (("mass",), {"scores_only": True}, "nothing. The model gives only scores"),
        (("mass",), {"status": Status.FAILED}, "nothing. No view was analysed"),
    ],
)
def test_every_report_names_what_was_searched_for(tmp_path, classes, outcome, words):
    views = [view(source(tmp_path / "a.dcm"), **outcome)]
    reports = write(views, tmp_path, model=replace(MODEL, classes=classes), cad_sr=True)

    assert [f"Searched for: {words}" in said(report) for report in reports] == [True, True]


@pytest.mark.parametrize(
    ("caution", "marks", "summary", "words"),
    [
        ("raw", [], "111243", 'a raw ("for processing") image is outside'),
        ("implant", [MASS], "111244", "a breast with an implant is outside"),
    ],
)
def test_a_caution_leaves_no_plain_all_clear(tmp_path, caution, marks, summary, words):
    plain = view(source(tmp_path / "a.dcm", ImageLaterality="R"))
    views = [plain, view(source(tmp_path / "b.dcm"), marks, caution=caution)]
    report, *_, cad = write(views, tmp_path, cad_sr=True)

    assert_conformant([report, cad])
    for each in (report, cad):
        assert values(each, DCM.CADProcessingAndFindingsSummary) == [summary]
        (line,) = (line for line in said(each).splitlines() if f"Caution: {words}" in line)
        assert line.startswith("Left CC: analysed")
        assert pydicom.dcmread(each).SeriesDescription.startswith("CAUTION")
    assert values(cad, DCM.SummaryOfDetections) == [DCM.PartiallySucceeded.value]
    assert len(items(cad, DCM.FailedDetections)) == 1


@pytest.mark.parametrize(("prevalence", "count"), [(0.007, 1), (None, 0)])
def test_a_cancer_score_keeps_its_digits_and_states_its_prevalence(tmp_path, prevalence, count):
    views = [view(source(tmp_path / "a.dcm"), [MASS], cancer_score=1.23456e-7)]
    first, _, cad = write(views, tmp_path, model=replace(MODEL, prevalence=prevalence), cad_sr=True)

    assert_conformant([first, cad])
    words = "assumes that 7 in 1,000 exams have cancer."
    for report in (first, cad):
        (score,) = items(report, DCM.ProbabilityOfCancer)
        assert score.MeasuredValueSequence[0].NumericValue == 1.23456e-5
        assert values(score, DCM.CalculationDescription) == [f"It {words}"] * count
        assert said(report).count(words) == said(report).count("not adjusted") == count


@pytest.mark.parametrize(
    ("score", "letter", "code"),
    [
        (1, "A", "129716005"),
        (2.4, "B", "129717001"),
        (2.6, "C", "129718006"),
        (4, "D", "129719003"),
    ],
)
def test_the_density_has_the_standard_s_code_and_is_no_mark(tmp_path, score, letter, code):
    views = [view(source(tmp_path / "a.dcm"), density_score=score)]
    _, cad = reports = write(views, tmp_path, cad_sr=True)

    assert_conformant(reports)
    for report in reports:
        assert values(report, codes.SCT.BreastComposition) == [code]
        assert f"as the model estimates it: {letter}," in said(report)
        assert values(report, DCM.CADProcessingAndFindingsSummary) == ["111241"]
    assert values(cad, DCM.SingleImageFinding) == [codes.SCT.BreastComposition.value]
    assert values(cad, DCM.AnalysisPerformed) == [codes.SCT.BreastCompositionAnalysis.value]
    assert not items(cad, DCM.Outline)


def test_a_breast_without_images_is_named(tmp_path):
    (report,) = write({source(tmp_path / "a.dcm"): []}, tmp_path)

    assert "Right breast: not covered" in said(report)


def test_a_volume_s_slices_are_all_counted_and_only_the_first_is_referred_to(tmp_path):
    images = [source(tmp_path / f"{n}", SOPInstanceUID=f"1.{n}") for n in range(4)]
    others = (view(path, status=Status.UNSUITABLE, reason="it is a slice") for path in images[1:])

    for report in write([*others, view(images[0])], tmp_path, cad_sr=True):
        assert evidence(report) == ["1.0", "1.1"]
        assert "it is a slice (3 images)" in said(report)


def slices(count):
    known, paths = ImageIdentity(side="R", view="CC"), (Path(f"/a b/{n}") for n in range(count))
    images = (ImageResult(p, known, Status.UNSUITABLE, f"{p} is a slice") for p in paths)
    return StudyContent(ExamResult(tuple(images), 0.3), [], MODEL)


def test_slices_share_a_line_and_ten_times_as_many_take_ten_times_the_calls():
    def calls(study):
        events, before = [], sys.getprofile()
        sys.setprofile(lambda *_: events.append(1))
        try:
            statements(study)
        finally:
            sys.setprofile(before)
        return len(events)

    line = "Right CC: unsuitable, not analysed: the file is a slice (1,000 images)."
    assert statements(slices(1000))[2] == line
    assert calls(slices(1000)) < 15 * calls(slices(100))
