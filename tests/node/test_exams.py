"""Which views the node judges together, and what a model that reads them together gets."""

import pytest
from pydicom import uid
from pydicom.sr.codedict import codes

from mammo_retina.node.overview import overview
from mammo_retina.reporting.dicom import concepts
from tests.node.network import PATIENT, VIEWS, Node, instances, write_study
from tests.node.steps import (
    analyst_of,
    changed,
    description,
    examine,
    fates,
    images,
    receive,
    summary,
    work,
    write_model,
)
from tests.reporting.dicom.samples import evidence, values

# Its score tells how many views it was given.
READS_TOGETHER = """
def score_exam(images):
    assert all(image.pixels.any() and image.side and image.view for image in images)
    return {"L": len(images) / 10, "R": len(images) / 10}
"""


def views_scored(report):
    return {round(float(percent) / 10) for percent in values(report, codes.DCM.ProbabilityOfCancer)}


def one_study_each(folder, views=VIEWS, accession="A1"):
    return [write_study(folder, [view], AccessionNumber=accession)[1][0] for view in views]


@pytest.mark.parametrize(
    ("hers", "theirs"),
    [
        ({}, {"PatientID": "2"}),
        ({}, {"PatientName": "Other^Woman"}),
        ({"PatientBirthDate": "19400101"}, {"PatientBirthDate": "19700101"}),
        ({"PatientID": ""}, {"PatientName": "Other^Woman"}),
        ({}, {"PatientName": "Other^Woman", "StudyInstanceUID": "1.2.3"}),
    ],
)
@pytest.mark.parametrize("is_late", [False, True])
def test_two_women_are_never_reported_together(spool, analyst, tmp_path, hers, theirs, is_late):
    _, (first, second) = write_study(tmp_path, ["RCC", "RMLO"], **hers)
    receive(spool, first)
    reports = work(spool, analyst) if is_late else []
    receive(spool, changed(second, **theirs))
    reports += work(spool, analyst)

    assert [fates(r) for r in reports] == [["Right CC: analysed"], ["Right MLO: analysed"]]
    assert [report.PatientName for report in reports] == [
        PATIENT,
        theirs.get("PatientName", PATIENT),
    ]
    assert not any("PredecessorDocumentsSequence" in report for report in reports)


def test_views_with_a_study_uid_each_are_one_exam(spool, analyst, tmp_path):
    *early, late = files = one_study_each(tmp_path)
    receive(spool, *early)
    assert [len(fates(report)) for report in work(spool, analyst)] == [3] * 3
    receive(spool, late)
    reports = work(spool, analyst)

    assert [len(fates(report)) for report in reports] == [4] * 4
    assert len({report.StudyInstanceUID for report in reports}) == 4
    assert {instance for report in reports for instance in evidence(report)} == instances(files)
    assert {str(report.PatientName) for report in reports} == {PATIENT}
    assert sum("PredecessorDocumentsSequence" in report for report in reports) == 3
    assert b"Secret" not in (spool.folder / "spool.sqlite").read_bytes()


def test_an_exam_waits_for_each_of_its_studies(spool, analyst, tmp_path):
    first, second = one_study_each(tmp_path, ["RCC", "RMLO"])
    receive(spool, first)
    examine(spool, analyst)
    receive(spool, second)

    assert spool.take_quiet_exam(0) is None


def test_no_study_expires_while_its_exam_s_report_is_written(spool, analyst, tmp_path):
    early, late = one_study_each(tmp_path, ["RCC", "RMLO"])
    receive(spool, early)
    work(spool, analyst)
    receive(spool, late)
    examine(spool, analyst)
    exam = spool.take_quiet_exam(0)
    assert spool.expire(0) == 0
    spool.queue_report(exam, analyst.report(exam))

    assert len(work(spool, analyst)) == spool.expire(0) == 2


def test_a_model_without_marks_is_never_shown_as_without_findings(spool, tmp_path):
    analyst = analyst_of(tmp_path, "def score_image(image):\n    return 0.3\n")
    receive(spool, *write_study(tmp_path)[1])
    (report,) = work(spool, analyst)

    assert summary(report) == concepts.SCORES_ONLY.value
    assert description(report).count("for a score only") == 4
    assert "without findings" not in str(report).lower()


def test_two_visits_of_one_day_stay_apart_in_any_order(spool, analyst, tmp_path):
    _, first = write_study(tmp_path, ["RCC"], AccessionNumber="")
    _, second = write_study(tmp_path, ["LCC", "LMLO", "RCC"], AccessionNumber="")
    _, third = write_study(tmp_path, ["RMLO"], AccessionNumber="", StudyDate="20220101")
    receive(spool, *first, *second, *third)

    assert [len(fates(report)) for report in work(spool, analyst)] == [1, 3, 1]


@pytest.mark.parametrize("tags", [{}, {"StationName": "added on the way"}])
def test_score_exam_recovers_from_a_late_view_when_all_come_again(spool, tmp_path, tags):
    analyst = analyst_of(tmp_path, READS_TOGETHER)
    *early, late = files = write_study(tmp_path)[1]
    receive(spool, *early)
    assert list(map(views_scored, work(spool, analyst))) == [{3}]

    receive(spool, late)
    (report,) = work(spool, analyst)
    assert description(report).count("send them all again") == 4
    assert [study.state for study in overview(spool.folder)] == ["failed"]

    receive(spool, *(changed(file, **tags) for file in files))
    assert list(map(views_scored, work(spool, analyst))) == [{4}]
    assert ([study.state for study in overview(spool.folder)], images(spool)) == (["done"], [])
    receive(spool, *files)
    assert work(spool, analyst) == []


def test_score_exam_takes_a_late_view_that_comes_with_the_earlier_ones(spool, tmp_path):
    analyst = analyst_of(tmp_path, READS_TOGETHER)
    _, files = write_study(tmp_path)
    receive(spool, *files[:3])
    work(spool, analyst)
    receive(spool, *files)

    assert list(map(views_scored, work(spool, analyst))) == [{4}]


@pytest.mark.slow
def test_serve_runs_a_python_file(archive, tmp_path):
    code = READS_TOGETHER.replace("    assert", "    1 / int(images[0].patient_id)\n    assert")
    code += "import logging\nlogging.getLogger('mammo_retina').info('runs on 100% of a GPU')\n"
    flags = ["--quiet-time=1", "--dicom"]
    study, files = write_study(tmp_path)
    failing, others = write_study(tmp_path, ["RCC"], PatientID="0")
    with Node(
        tmp_path, archive.address, *flags, model=write_model(tmp_path, code)
    ).running() as node:
        node.send(*others, *files)
        assert node.settled(failing).state == "failed"
        if node.settled(study).state == "failed":  # On a busy machine, a view came late.
            node.send(*files)
        assert node.settled(study).state == "done"

    assert views_scored(archive.of(study)[-1]) == {4}
    assert archive.of(study, uid.ComprehensiveSRStorage)
    assert "division by zero" in description(archive.of(failing)[-1])
    assert "note: runs on 100% of a GPU" in node.log
