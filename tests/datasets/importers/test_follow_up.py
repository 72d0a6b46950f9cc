"""A result labels an exam only by when it was found."""

from datetime import date

import pytest

from mammo_retina.datasets.import_flow import read_import_flow
from mammo_retina.datasets.importers.follow_up import Timeline, Timing, months_after
from tests.datasets.importers.importing import labels, listed, with_sheet, write_export

HEADER = "MRN,Side,Pathology,diagnosis_date\n"
EXAMS = {
    "2019": ("A", "A1", "20190117"),
    "2020": ("A", "A2", "20191220"),
    "2021": ("A", "A3", "20210125"),
    "only": ("B", "B1", "20230315"),
}


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path / "export", EXAMS)


@pytest.mark.parametrize(
    ("later_exam", "diagnosis", "timing"),
    [
        (None, "2020-01-14", Timing.EARLIER),
        (None, "2020-01-15", Timing.WITHIN),
        (None, "2021-01-15", Timing.WITHIN),
        (None, "2021-01-16", Timing.LATER),
        ("2020-02-01", "2020-02-10", Timing.WITHIN),
        ("2020-12-01", "2020-11-30", Timing.WITHIN),
        ("2020-12-01", "2020-12-01", Timing.LATER),
    ],
)
def test_the_window_ends_with_its_months_or_her_next_round(later_exam, diagnosis, timing):
    exams = [date.fromisoformat(day) for day in ("2020-01-15", later_exam) if day]
    assert Timeline(exams, 12).timing(exams[0], date.fromisoformat(diagnosis)) is timing


def test_a_month_may_be_too_short():
    assert months_after(date(2020, 2, 29), 12) == date(2021, 2, 28)


def test_a_cancer_is_compared_with_each_of_her_exams(export):
    outcome = with_sheet(export, f"{HEADER}A,L,IDC,2020-01-10\nB,R,IDC,2012-05-01")
    assert (outcome.status, labels(outcome)) == (0, {"2019 L": False, "2020 L": True})
    days = [row["days_to_diagnosis"] for row in listed(outcome, "annotations.csv")]
    assert days == ["358", "", "21", "", "-381", "", "", "-3970"]
    flow = read_import_flow(outcome.folder / "annotations.csv")
    assert (flow.exams, flow.exams_unlabelled) == (4, {"a cancer before the exam": 2})
    assert flow.breasts_unlabelled == {"no row gives its result": 4, "a cancer before the exam": 2}


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("B,L,IDC,2024-09-01", [], {"only L": False}),
        ("B,L,IDC,2024-09-01", ["--follow-up", 24], {"only L": True}),
        ("B,L,IDC,2012-01-01\nB,L,IDC,2023-04-01", [], {"only L": True}),
        ("B,L,IDC,2012-01-01\nB,L,Benign,2023-04-01", [], {}),
        ("B,L,IDC,2026-01-01\nB,L,ADH,2023-04-01", [], {}),
        ("B,L,IDC,2023\nB,R,IDC,9999-12-31", [], {}),
        ("B,L,IDC,<2023-04-01", [], {}),
        ("B,L,Benign,2012-01-01\nB,R,Benign,2023-04-01", [], {"only R": False}),
        ("A,L,Benign,2020-01-10\nA,L,ADH,2020", [], {}),
        ("B,L,IDC,01/04/2023", ["--date-order", "day-first"], {"only L": True}),
    ],
)
def test_labels_by_date(export, rows, options, expected):
    assert labels(with_sheet(export, HEADER + rows, *options)) == expected


def test_a_date_that_could_be_two_days_is_refused(export, capsys):
    assert with_sheet(export, f"{HEADER}B,L,IDC,01/04/2023").status == 2
    assert "--date-order" in capsys.readouterr().err


def test_an_interval_cancer_outweighs_the_exams_normal_row(export):
    rows = "A,A2,,Normal,\nA,,R,Interval cancer,2020-08-01"
    outcome = with_sheet(export, f"MRN,Accession,Side,Result,Biopsy date\n{rows}")
    assert labels(outcome) == {"2019 R": False, "2020 L": False, "2020 R": True}


def test_a_negative_exam_needs_the_whole_window_of_follow_up(export):
    outcome = with_sheet(export, "MRN,Side,Cancer,last_follow_up\nA,L,0,2021-06-01\nB,L,0,")
    assert labels(outcome) == {"2019 L": False, "2020 L": False}
    assert read_import_flow(outcome.folder / "annotations.csv").exams_unlabelled == {
        "followed for less than 12 months": 1,
        "no known length of follow-up": 1,
    }
