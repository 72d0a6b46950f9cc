"""The commands in docs/sheets.md, on made-up tables in the shapes of CMMD, RSNA and EMBED."""

import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest

from mammo_retina.cli.main import main
from tests.datasets.importers.importing import Outcome, labels, tissue, write_export
from tests.imaging.dicom_builder import write_dicom

ROOT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_as_documented(source):
    page = (ROOT / "docs/sheets.md").read_text(encoding="utf-8").replace("\\\n", "")
    [line] = [line for line in page.splitlines() if f"import dicom {source} " in line]
    assert main(shlex.split(line)[1:]) == 0
    return Outcome(0, Path("outputs/import"))


def test_cmmd(capsys):
    write_export(Path("cmmd"), {name: (name, "", "20100718") for name in ("D1-0001", "D2-0001")})
    book = openpyxl.Workbook()
    for row in (
        ["ID1", "LeftRight", "Age", "number", "abnormality", "classification", "subtype"],
        ["D1-0001", "R", 44, 2, "calcification", "Benign", None],
        ["D2-0001", "L", 64, 2, "both", "Malignant", "triple negative"],
    ):
        book.active.append(row)
    book.save("CMMD_clinicaldata.xlsx")
    assert labels(run_as_documented("cmmd")) == {"D1-0001 R": False, "D2-0001 L": True}
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["side", "LeftRight"] in printed


def test_rsna():
    lines = [
        "site_id,patient_id,image_id,laterality,view,age,cancer,biopsy,invasive,BIRADS,implant,"
        "density,machine_id,difficult_negative_case",
        "1,501,7001,R,CC,61,1,1,1,0,0,B,49,False",
        "1,501,7002,R,MLO,61,1,1,1,0,0,B,49,False",
        "1,501,7003,L,MLO,61,0,1,0,0,0,B,49,True",
        "2,502,7004,L,CC,,0,0,0,,0,,29,False",
    ]
    Path("train.csv").write_text("\n".join(lines))
    for _, patient, image, side, *_ in (line.split(",") for line in lines[1:]):
        tags = {"PatientID": patient, "StudyInstanceUID": f"1.2.{patient}", "StudyDate": None}
        file = f"train_images/{patient}/{image}.dcm"
        write_dicom(file, tissue(8, 8), ImageLaterality=side, ViewPosition=None, **tags)
    images = run_as_documented("train_images").images()
    assert [(i.path.stem, i.columns["image_id"], i.identity.view, i.cancer) for i in images] == [
        ("7001", "7001", "CC", True),
        ("7002", "7002", "MLO", True),
        ("7003", "7003", "MLO", False),
        ("7004", "7004", "CC", False),
    ]


def test_embed():
    exams = {
        "prior": ("60", "1000000000000001", "20150302"),
        "screen": ("60", "1000000000000002", "20160410"),
        "benign": ("61", "1000000000000003", "20170105"),
        "atypia": ("62", "1000000000000004", "20180207"),
    }
    write_export(Path("embed"), exams)
    Path("data").mkdir()
    shutil.copy(ROOT / "data/embed-label-map.csv", "data")
    Path("EMBED_OpenData_clinical.csv").write_text(
        ",empi_anon,acc_anon,study_date_anon,tissueden,asses,numfind,side,bside,procdate_anon,"
        "path_severity," + ",".join(f"path{n}" for n in range(1, 11)) + "\n"
        "0,60,1000000000000001,2015-03-02,2.0,N,1,,,,\n"
        "1,60,1000000000000002,2016-04-10,2.0,A,1,B,L,2016-05-01,0.0,ID,DC\n"
        "2,61,1000000000000003,2017-01-05,3.0,S,1,R,R,2017-01-20,4.0,FA\n"
        "3,61,1000000000000003,2017-01-05,3.0,M,2,L,,,\n"
        "4,62,1000000000000004,2018-02-07,1.0,A,1,L,L,2018-03-01,2.0,ADH\n"
        "5,62,1000000000000004,2018-02-07,1.0,B,2,R,,,\n"
    )
    assert labels(run_as_documented("embed")) == {
        "prior L": False,
        "prior R": False,
        "screen L": True,
        "benign R": False,
        "atypia R": False,
    }
