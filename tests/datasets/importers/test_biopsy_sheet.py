from datetime import datetime

import openpyxl
import pytest

from mammo_retina.datasets.row_keys import parse_sides
from tests.datasets.importers.importing import (
    labels,
    listed,
    run_import,
    tissue,
    with_sheet,
    write_export,
)
from tests.imaging.dicom_builder import write_dicom

HEADER = "MRN;Accession;Exam date;Side;Biopsy result;Density\n"
# Patient 007 has a prior on the swapped date of her current exam.
EXAMS = {
    "prior": ("007", "A1", "20210304"),
    "current": ("007", "A2", "20210403"),
    "second": ("0012", "000555", "20210506"),
    "third": ("0013", "A4", "20210708"),
}


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path / "export", EXAMS)


def test_a_sheet_labels_breasts_and_all_that_did_not_join_is_listed(export):
    outcome = with_sheet(
        export,
        HEADER
        + "007;A2;03.04.2021;Left;Fibroadenoma;C\n"
        + "007;A2;03.04.2021;Left;IDC, grade 2;C\n"
        + "12;555;06.05.2021;Bilateral;benign;Scattered fibroglandular\n"
        + "0099;A9;01.01.2021;Left;malignant;A\n",
    )
    assert outcome.status == 0
    assert labels(outcome) == {"current L": True, "second L": False, "second R": False}
    cancer, other_breast, second, _ = outcome.images()
    assert (cancer.density, cancer.columns["biopsy_result"]) == (3, "IDC, grade 2")
    assert (other_breast.cancer, other_breast.is_normal, second.density) == (None, False, 2)
    assert all(image.label_only for image in outcome.images())
    columns = ("patient_id", "accession", "study_date", "source")
    assert [second.columns[c] for c in columns] == ["0012", "000555", "2021-05-06", "export"]
    assert second.identity.source == ""
    [row] = listed(outcome, "unjoined.csv")
    assert (row["line"], row["patient_id"]) == ("5", "0099")
    assert len(listed(outcome, "unlabelled.csv")) == 5


def test_a_workbook_with_a_title_numbers_and_dates(export):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Results")
    sheet.append(["Biopsies 2021"])
    sheet.append(["Patient No.", "Biopsy date", "Date of exam", "Breast", "Histology", "Age"])
    sheet.append([7, datetime(2021, 4, 9), datetime(2021, 4, 3), "R", "DCIS", 61])
    sheet.append([12.0, None, 44322, "Lt", "No malignancy"])
    book.save(path := export.parent / "sheet.xlsx")
    outcome = run_import("dicom", export, "--labels", path)
    assert labels(outcome) == {"prior R": True, "current R": True, "second L": False}
    assert [i.columns["age"] for i in outcome.images() if i.path == export / "current/R"] == ["61"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("007;;;L;malignant", "could mean the exam 2021-03-04 A1 or 2021-04-03 A2"),
        ("007;;03/04/2021;L;malignant", "03/04/2021 is ambiguous"),
        ("0012;;05/06/2021;L;malignant", "05/06/2021 is ambiguous"),
        ("0012;;2022-05-06;L;malignant", "has no exam on 2022-05-06"),
        ("0012;A7;2021-05-06;L;malignant", "has no exam A7"),
        ("0012;A2;;L;malignant", "is of patient 007, not 0012"),
        ("007;A2;2021-03-04;L;malignant", "its date of another"),
        ("007;A2;;;malignant", "names no side"),
        ("0012;;last May;L;malignant", "'last May' is no date"),
        (";1.23457E+11;;L;malignant", "a spreadsheet has rounded it"),
        ("Total: 2", "no mammogram has the patient_id Total: 2"),
    ],
)
def test_a_doubtful_row_joins_nothing(export, row, reason):
    outcome = with_sheet(export, f"{HEADER}0013;A4;;R;benign\n{row}")
    assert labels(outcome) == {"third R": False}
    assert reason in listed(outcome, "unjoined.csv")[0]["why_unjoined"]


@pytest.mark.parametrize(
    ("evidence", "options", "exam"),
    [
        ("", ["--date-order", "day-first"], "current"),
        ("", ["--date-order", "month-first"], "prior"),
        ("0099;;25/04/2021;L;benign", [], "current"),
        ("0013;A4;07/08/2021;L;", [], "prior"),
        ("0013;;08/07/2021;L;\n0012;;06/05/2021;L;", [], "current"),
    ],
)
def test_the_order_of_day_and_month_comes_from_evidence(export, evidence, options, exam):
    outcome = with_sheet(export, f"{HEADER}007;;03/04/2021;L;malignant\n{evidence}", *options)
    assert labels(outcome) == {f"{exam} L": True}


def test_a_patient_alone_names_her_only_exam(export):
    assert labels(with_sheet(export, "MRN,Side,Cancer\n0012,R,1")) == {"second R": True}


def test_lost_zeros_are_not_guessed_between_two_patients(tmp_path):
    exams = {"a": ("07", "", ""), "b": ("007", "", ""), "c": ("08", "", "")}
    outcome = with_sheet(write_export(tmp_path / "x", exams), "MRN,Side,Cancer\n7,L,1\n8,L,0")
    assert labels(outcome) == {"c L": False}
    assert "7 could be 007 or 07" in outcome.log


def test_the_sheets_patient_wins_over_a_pseudonym_for_each_visit(tmp_path, caplog):
    exams = {"a": ("anon1", "A1", "20200101"), "b": ("anon2", "A2", "20210101")}
    sheet = f"{HEADER}007;A1;;L;benign\n007;A2;;L;malignant"
    images = with_sheet(write_export(tmp_path / "x", exams), sheet).images()
    assert [image.patient_id for image in images] == ["007"] * 4
    assert "contradicts the header" in caplog.text


def test_breasts_without_a_row_are_healthy_only_on_request(export):
    sheet = f"{HEADER}007;A2;;L;malignant\n0012;;;L;atypia"
    known = labels(with_sheet(export, sheet, "--unlabelled-as-normal"))
    assert {name for name, cancer in known.items() if cancer} == {"current L"}
    assert set(known).isdisjoint({"prior L", "second L"})
    assert len(known) == 6
    assert with_sheet(export, f"{sheet}\n007;;;R;malignant", "--unlabelled-as-normal").status == 2


def test_boxes_and_results_go_into_one_table(export):
    (boxes := export.parent / "boxes.csv").write_text("current/L,1,1,6,6,mass\nthird/L,,,,,")
    sheet = f"{HEADER}007;A2;;L;malignant\n0013;A4;;both;benign"
    images = with_sheet(export, sheet, "--boxes", boxes).images()
    assert [(len(i.lesions), i.cancer, i.label_only) for i in images] == [
        (1, True, False),
        (0, None, True),
        (0, False, False),
        (0, False, True),
    ]


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("MRN;Biopsy result\n007;DCIS", "needs a column Side"),
        ("Name;Side;Result\nA;L;benign", "needs a column MRN"),
        ("007;A2;L;benign", "Its headings, on line 1, are: 007, A2, L, benign"),
        ("MRN;Side;Result\n0099;L;1", "line 2: no mammogram has the patient_id 0099"),
    ],
)
def test_an_unusable_sheet_names_the_cause(export, capsys, sheet, cause):
    assert with_sheet(export, sheet).status == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "row",
    [
        "0012;;;L;ADH",
        "0012;000555;;L;",
        "0012;;;L;Invasive carcinoma NST. No LVI",
        "0012;;;upper outer;IDC",
        ";;;;IDC",
        '"""";;;L;IDC',
        "12;BX7;;L;IDC",
        "0012;;2021-06-01;L;IDC",
    ],
)
def test_a_benign_row_does_not_outvote_one_that_may_be_a_cancer(export, row):
    outcome = with_sheet(export, f"{HEADER}0013;A4;;R;benign\n0012;000555;;L;benign\n{row}")
    assert labels(outcome) == {"third R": False}


def test_a_normal_exam_needs_no_side(export):
    outcome = with_sheet(export, f"{HEADER}0012;;;;Normal\n0013;;;;Normal\n0013;;;R;DCIS")
    assert labels(outcome) == {
        "second L": False,
        "second R": False,
        "third L": False,
        "third R": True,
    }


def test_a_merged_patient_holds_for_her_second_biopsy(export, caplog):
    book = openpyxl.Workbook()
    for row in (["MRN", "Side", "Pathology"], ["0012", "L", "Cyst"], [None, "L", "IDC"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.create_sheet("Interval cancers").append(["0013"])
    book.save(path := export.parent / "sheet.xlsx")
    assert labels(run_import("dicom", export, "--labels", path)) == {"second L": True}
    assert "and not Interval cancers" in caplog.text


def test_a_row_for_an_image_labels_no_other_womans_and_no_other_visit(export):
    rows = "0013,third/L,L,0\n0012,gone/L,L,1\n0012,third/R,R,1"
    outcome = with_sheet(export, f"MRN,File,Side,Cancer\n{rows}")
    assert (labels(outcome), len(listed(outcome, "unjoined.csv"))) == ({"third L": False}, 2)


def test_a_row_labels_neither_of_two_women_with_one_id(export):
    visit = {"PatientID": "0012", "StudyInstanceUID": "1.2.3", "StudyDate": "20210506"}
    write_dicom(export / "other/L", tissue(8, 8), PatientName="Other^Woman", **visit)
    rows = "0013,L,Benign,2021-07-09\n0012,L,IDC,2021-05-20\n0012,R,Benign,"
    outcome = with_sheet(export, f"MRN,Side,Pathology,Biopsy date\n{rows}")
    assert labels(outcome) == {"third L": False}


def test_sides_as_people_word_them():
    texts = ("Left breast", "\uff32t", "Bilateral", "L+R", "right and left", "B/L", "upper", "L?")
    assert list(map(parse_sides, texts)) == ["L", "R", "LR", "LR", "LR", "LR", "", ""]
