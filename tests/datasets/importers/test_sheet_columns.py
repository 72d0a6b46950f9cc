"""Which column of a sheet is read as what. In these sheets, `|` ends a line."""

import re

import openpyxl
import pytest

from mammo_retina.datasets.importers.biopsy_sheet import read_sheet
from mammo_retina.datasets.importers.label_map import LabelMap
from mammo_retina.datasets.importers.result_terms import Result
from mammo_retina.datasets.importers.unread_columns import check_unread_columns
from mammo_retina.errors import InputError

SIGNS = dict(zip(Result, ("1", "ask", "?", "0", "-"), strict=True))


@pytest.fixture
def sheet(tmp_path):
    def read(text, **named):
        (file := tmp_path / "sheet.csv").write_text(text.replace("|", "\n"))
        return read_sheet(file, named, LabelMap())

    return read


def results(sheet):
    assert check_unread_columns(sheet) == []
    return " ".join(f"{row.sides}={SIGNS[row.result]}" for row in sheet.rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("MRN,Side,Malignant?|a,L,Y|b,L,0.0|c,L,1.0E+00|d,L,x", "L=1 L=0 L=1 L=ask"),
        ("MRN,Side,Cancer|a,L,1|b,L,2", "L=ask L=ask"),
        ("MRN,Side,Result|a,L,0|b,L,1|c,L,Yes|d,L,Positive", "L=ask L=ask L=ask L=ask"),
        ("MRN,Side,Histology|a,L,Positive|b,L,M|c,L,B", "L=1 L=1 L=0"),
        ("MRN,Side,Outcome|a,L,M|b,L,N", "L=ask L=ask"),
        ("MRN,Side,Biopsy,Final diagnosis|a,L,Yes,Fibroadenoma|b,L,No,Normal", "L=0 L=0"),
        ("MRN,Side,Pathology,Pathology 2|a,L,Cyst,DCIS|b,L,Cyst,|c,L,Cyst,ADH", "L=1 L=0 L=?"),
        ("MRN,Side,Pathology,Pathology|a,both,Cyst,DCIS|b,both,DCIS,", "=1 LR=1"),
        ("MRN,Side,Biopsy side,Pathology|a,B,L,IDC|b,B,,IDC|c,R,,Cyst", "L=1 =1 R=0"),
        ("MRN,Side,Cancer,Pathology|a,L,0,Papilloma|b,L,,Benign|c,L,0,LCIS", "L=0 L=0 L=0"),
        ("MRN,Side,Cancer,Pathology|a,L,1,Cyst|a,L,1,IDC", "L=1 L=1"),
        ("MRN,Left result,Right result|a,IDC,Normal|b,Normal,", "L=1 R=0 L=0 R=-"),
        ("MRN,left_malignant,right_malignant,left_benign|a,0,1,1", "L=0 R=1"),
        ("MRN,View,Cancer|a,LCC,1|a,RCC,0", "L=1 R=0"),
        (
            "MRN,DOB,Sex,Side,Result,Family history of cancer,ER,Reader,Biopsy type"
            "|a,1960-01-02,M,L,Normal,Yes,,N,|b,1961-01-02,F,L,IDC,No,Positive,R,Core",
            "L=0 L=1",
        ),
    ],
)
def test_what_is_plain_is_read(sheet, text, expected):
    assert results(sheet(text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ID1,LeftRight,classification|a,L,Malignant", "--column patient_id=HEADING"),
        ("MRN,Side,Result,Histology|a,L,Recall,IDC", "--column biopsy_result=Result"),
        ("MRN,Side,Result 2021,Result 2023|a,L,IDC,Normal", "could each be the biopsy_result"),
        ("MRN,Side,Cancer,Malignant|a,L,1,0", "could each be the cancer"),
        ("MRN,Side,Pathology,Side 2,Pathology 2|a,L,Cyst,R,IDC", "give each biopsy a row"),
        ("MRN,Side,Side biopsied,Pathology|a,R,Left,IDC", "give different sides"),
        ("MRN,Side,Location,Pathology|a,Both,Left UOQ,IDC", "give different sides"),
        ("MRN,Side,Pathology,Other|a,L,,DCIS", "Other says 'DCIS'"),
        ("MRN,Side,Pathology,Notes|a,L,Benign,DCIS at excision", "Notes says"),
        ("MRN,Side,Pathology,Excision|a,L,Benign,Small ca.", "Excision says"),
        ("MRN,Side,Pathology,Code|a,L,Benign,B3|b,L,Benign,B2", "Code says 'B3'"),
        ("MRN,Side,Result,Interval cancer|a,L,Normal,Yes", "Interval cancer says 'Yes'"),
        ("MRN,Side,Result,Outcome at 1 year|a,L,Negative,1", "year says '1'"),
        ("MRN,Exam date,Date,Side,Result|a,2023-03-15,2012-05-03,L,IDC", "may date the result"),
        ("MRN,Side,Result,Cancer date|a,L,Normal,2023-08-01", "Cancer date says"),
        ("MRN,Side,Cancer,Pathology|a,L,1,IDC|a,R,1,Cyst", "on line 3, Cancer says '1'"),
        ("MRN,Side,Pathology,Collected|a,L,IDC,2012-05-01", "--column diagnosis_date=Collected"),
        ("MRN,Side,Pathology,Reported|a,L,IDC,05/2012", "may date the result"),
        ("Accession,Side,Cancer,Year of diagnosis|a,L,1,2012", "may date the result"),
        ("MRN,Pathology,|,Left,Right|a,Benign,pending", "give it a heading"),
    ],
)
def test_what_is_not_is_refused_with_the_headings(sheet, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as refusal:
        check_unread_columns(sheet(text))
    assert str(refusal.value).endswith(text.partition("|")[0].rstrip(",").replace(",", ", "))


def test_the_user_settles_a_role(sheet):
    text = "MRN,Side,Result,Histology,Sent|a,L,Normal,,|b,L,Benign,IDC,2012-01-01"
    both = sheet(text, biopsy_result=["result", "Histology"], diagnosis_date=[""])
    assert results(both) == "L=0 L=1"
    assert results(sheet(text, biopsy_result=["Result"])) == "L=0 L=0"
    for named, cause in (({"side": ["Lat"]}, "no column 'Lat'"), ({"sid": ["Side"]}, "no role")):
        with pytest.raises(InputError, match=cause):
            sheet(text, **named)


def test_each_breast_may_have_its_own_date(sheet):
    text = "MRN,Left result,Right result,Left biopsy date,Right biopsy date|a,IDC,ILC,2012,2023"
    assert [row.diagnosis_date for row in sheet(text).rows] == ["2012", "2023"]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("Notes", "breast cancer?"), ("Diagnosis date", "2023-08-01"), ("Follow-up months", "3")],
)
def test_a_column_that_may_matter_is_pointed_out(sheet, heading, cell):
    [(_, doubt)] = check_unread_columns(sheet(f"MRN,Cancer,{heading}|a,0,{cell}"))
    assert doubt.startswith(heading)


def test_headings_on_two_rows_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["MRN", "Left", "Right"], [None, "Result", "Result"], ["a", "Normal", "ADH"]):
        book.active.append(row)
    book.active.merge_cells("A1:A2")
    book.save(file := tmp_path / "sheet.xlsx")
    with pytest.raises(InputError, match="the headings take lines 1 and 2"):
        read_sheet(file, {}, LabelMap())
