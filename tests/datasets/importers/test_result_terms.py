"""The closed list of results, and the label map that takes the rest."""

import re
from pathlib import Path

import pandas as pd
import pytest

import mammo_retina as mr
from mammo_retina.datasets.importers.label_map import read_label_map
from mammo_retina.datasets.importers.result_terms import TERMS, Result, listed_result
from mammo_retina.errors import InputError
from tests.datasets.importers.importing import labels, listed, with_sheet, write_export

SHEET = """MRN,Side,Pathology
1,L,No DCIS. Invasive ductal carcinoma
1,R,Absence of malignancy
2,L,absence of malignancy.
2,L,pending
2,R,ADH
3,L,Benign
3,R,
"""


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path / "export", {n: (n, "", "") for n in "123"})


@pytest.mark.parametrize(
    ("result", "cells"),
    [
        (Result.CANCER, "Malignant|B5b|dcis.|Invasive  lobular carcinoma|high-grade DCIS|IDC G3"),
        (Result.CANCER, "IDC (grade 2, 14 mm)|ILC, 1,2 x 2 cm|Grade II IDC|DCIS - 0.5 mm"),
        (Result.NO_CANCER, "BENIGN_WITHOUT_CALLBACK|non-malignant|B2|Fibroadenoma, 12 mm"),
        (Result.UNDECIDED, "ADH|Lobular carcinoma in situ|B3|high-risk|LCIS grade 2|unknown"),
        (Result.BLANK, "|n/a|-|None"),
        (Result.UNLISTED, "No DCIS. Invasive ductal carcinoma, grade 2|Absence of malignancy"),
        (Result.UNLISTED, "Lymph node: negative for carcinoma. Invasive lobular carcinoma"),
        (Result.UNLISTED, "Fibroadenoma. Malignancy: none|Comedocarcinoma (intraductal)"),
        (Result.UNLISTED, "DCIS?|DCIS (-)|DCIS 4 mm (-)|DCIS 0 mm|DCIS grade 0|Benign, grade 3"),
        (Result.UNLISTED, "B2/B3|not benign|probably benign|0|1|yes|12 mm|Maligne"),
    ],
)
def test_a_cell_is_read_only_if_all_of_it_is_a_term(result, cells):
    assert [cell for cell in cells.split("|") if listed_result(cell) is not result] == []


def test_the_docs_have_the_whole_list():
    page = (Path(__file__).parents[3] / "docs/sheets.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (?:1|0|Unknown) \| (.+) \|$", page, re.MULTILINE)
    assert [row.split(", ") for row in rows] == list(TERMS.values())


def test_unknown_results_wait_on_the_map_and_no_answer_is_lost(export, capsys):
    outcome = with_sheet(export, SHEET)
    file = outcome.folder / "label-map.csv"
    assert (outcome.status, labels(outcome)) == (1, {"3 L": False})
    assert "3 breast(s) wait on" in capsys.readouterr().out
    assert file.read_text().splitlines() == [
        "value,cancer,count",
        "Absence of malignancy,,2",
        "No DCIS. Invasive ductal carcinoma,,1",
        "pending,,1",
    ]

    answered = file.read_text().replace("malignancy,", "malignancy,0")
    file.write_text(answered.replace("carcinoma,", "carcinoma,1"))
    again = (export, SHEET, "--label-map", file, "--overwrite")
    assert with_sheet(*again).status == 1
    assert [row["cancer"] for row in listed(outcome, file.name)] == ["", "0", "1"]

    file.write_text(file.read_text().replace("pending,", "pending,unknown"))
    assert with_sheet(*again).status == 0
    assert labels(outcome) == {"1 L": True, "1 R": False, "3 L": False}
    assert len(listed(outcome, file.name)) == 3


def test_the_map_goes_round_as_a_dataframe(export, tmp_path):
    sheet = pd.DataFrame({"Who": ["1", "2"], "Side": "L", "Class": [2, 1]})
    call = {"labels": sheet, "column": {"patient_id": "Who", "biopsy_result": "Class"}}
    asked = mr.import_data("dicom", export, **call, output_dir=tmp_path / "a").label_map
    answers = asked.assign(cancer=asked.value.map({"1": 0, "2": 1}))
    done = mr.import_data("dicom", export, **call, label_map=answers, output_dir=tmp_path / "b")
    assert done.frame("annotations").cancer.dropna().tolist() == [1, 0]
    assert (done.label_map.empty, done.headings["patient_id"]) == (True, ["Who"])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("pending,maybe", r"line 2: cancer \(maybe\) is not 1, 0"),
        ("pending,1\nPending,0", "another answer on line 2"),
        (",0", "an empty result is always unknown"),
    ],
)
def test_a_map_that_is_not_plain_is_refused(tmp_path, rows, cause):
    (file := tmp_path / "map.csv").write_text(f"value,cancer\n{rows}")
    with pytest.raises(InputError, match=cause):
        read_label_map(file)
