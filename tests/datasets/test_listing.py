"""Who is who, from files and tables to the commands that depend on it."""

import csv

import numpy as np
import pytest

from mammo_retina.cli.main import main
from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.exams import list_exams
from mammo_retina.datasets.leakage import leakage_groups
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.domain.exam import group_into_exams, patients_of
from mammo_retina.errors import InputError
from tests.imaging.dicom_builder import write_dicom

ANN = {"PatientName": "Ash^Ann", "PatientBirthDate": "19400101"}
BEA = {"PatientName": "Birch^Bea", "PatientBirthDate": "19700101"}


def dicom(path, view="CC", **tags):
    path.parent.mkdir(exist_ok=True)
    pixels = np.random.default_rng(list(path.name.encode())).integers(0, 4096, (32, 32), "uint16")
    usual = {"ImageLaterality": "R", "ViewPosition": view, "StudyDate": "20200101"}
    write_dicom(path, pixels, **usual | {"StudyInstanceUID": "1.2.3", "PatientID": "41"} | tags)


def table(path, *lines):
    path.write_text("\n".join(lines))
    return path


def imported(tmp_path, *sheet):
    labels, out = table(tmp_path / "sheet.csv", *sheet), tmp_path / "out"
    main(f"import dicom {tmp_path / 'in'} --labels {labels} --output-dir {out}".split())
    return out / "annotations.csv"


@pytest.mark.parametrize(("patient", "named"), [("41", "41"), ("", "1.2.3")])
def test_two_women_in_one_study_are_two_exams_and_the_id_is_named(tmp_path, caplog, patient, named):
    dicom(tmp_path / "a.dcm", PatientID=patient, **ANN)
    dicom(tmp_path / "b.dcm", "MLO", PatientID=patient, **BEA)
    assert [exam.identity.person_number for exam in list_exams([tmp_path])] == [1, 2]
    assert f"separate exams: {named}" in caplog.text
    assert "Ann" not in caplog.text
    images = read_annotations(table(tmp_path / "t.csv", "path,cancer", "a.dcm,0", "b.dcm,1"))
    assert len(group_into_exams(images)) == 2
    assert len(set(leakage_groups(images))) == 1


def test_an_id_with_another_birth_date_at_each_visit_is_named_and_stays_in_one_set(
    tmp_path, caplog
):
    dicom(tmp_path / "a.dcm", **ANN)
    dicom(tmp_path / "b.dcm", StudyInstanceUID="1.2.4", StudyDate="20220101", **BEA)
    images = [image for exam in list_exams([tmp_path]) for image in exam.images]
    assert "separate exams: 41" in caplog.text
    assert leakage_groups(images) == ["41", "41"]


def test_one_womans_raw_image_is_not_the_twin_of_anothers(tmp_path):
    dicom(tmp_path / "in/a.dcm", PresentationIntentType="FOR PROCESSING", **ANN)
    dicom(tmp_path / "in/b.dcm", **BEA)
    main(f"import dicom {tmp_path / 'in'} --output-dir {tmp_path / 'out'}".split())
    exams = list_exams([tmp_path / "out/unlabelled.csv"])
    assert [[image.path.name for image in exam.images] for exam in exams] == [["a.dcm"], ["b.dcm"]]


def test_a_name_that_only_repeats_a_views_own_id_divides_nothing(tmp_path):
    for view in ("CC", "MLO"):
        dicom(tmp_path / f"{view}.dcm", view, PatientID=f"P_1_{view}", PatientName=f"P_1_{view}")
    listed = table(tmp_path / "t.csv", "path,patient_id", "CC.dcm,P_1", "MLO.dcm,P_1")
    assert len(list_exams([listed])) == 1


def test_a_row_that_could_be_either_womans_labels_neither(tmp_path):
    dicom(tmp_path / "in/a.dcm", AccessionNumber="A", **ANN)
    dicom(tmp_path / "in/b.dcm", "MLO", AccessionNumber="A", **BEA)
    dicom(tmp_path / "in/c.dcm", AccessionNumber="C", PatientID="9", StudyInstanceUID="1.9")
    rows = "Accession,Side,Pathology", "A,R,Malignant", "C,R,Benign"
    assert [image.path.name for image in read_annotations(imported(tmp_path, *rows))] == ["c.dcm"]


def test_a_row_that_names_one_views_study_labels_the_whole_breast(tmp_path):
    dicom(tmp_path / "in/a.dcm", StudyInstanceUID="1.2.1")
    dicom(tmp_path / "in/b.dcm", "MLO", StudyInstanceUID="1.2.2")
    images = read_annotations(imported(tmp_path, "Study UID,Side,Pathology", "1.2.2,R,Malignant"))
    assert [image.cancer for image in images] == [True, True]
    assert len(group_into_exams(images)) == 1


def test_a_placeholder_id_does_not_make_one_patient_of_several(tmp_path):
    for n in "12":
        ids = {"AccessionNumber": f"A{n}", "StudyInstanceUID": f"1.{n}"}
        dicom(tmp_path / f"in/{n}.dcm", PatientID="Anonymous", **ids)
    written = imported(tmp_path, "Accession,Side,Pathology", "A1,R,Malignant", "A2,R,Benign")
    assert len(set(patients_of(read_annotations(written)))) == 2
    with written.open(encoding="utf-8-sig") as rows:
        assert not any(row.get("patient_id") for row in csv.DictReader(rows))


def test_lost_zeros_and_a_sources_case_do_not_divide_a_patient(tmp_path, caplog):
    tables = []
    for n, cells in enumerate(["0041270,Mayo", "41270,MAYO"]):
        dicom(tmp_path / f"{n}.dcm", PatientID="0041270", StudyInstanceUID=f"1.{n}")
        header = "path,cancer,patient_id,source"
        tables.append(table(tmp_path / f"{n}.csv", header, f"{n}.dcm,0,{cells}"))
    images = read_pooled(tables)
    assert {(i.patient_id, i.identity.source) for i in images} == {("0041270", "Mayo")}
    assert leakage_groups(images) == ["0041270"] * 2
    assert "contradicts" not in caplog.text


def two_visits(tmp_path, column, values="0011"):
    rows = [f"{n}.png,0,7,R,{('CC', 'MLO')[n % 2]},{value}" for n, value in enumerate(values)]
    return table(tmp_path / "t.csv", f"path,cancer,patient_id,side,view,{column}", *rows)


@pytest.mark.parametrize("heading", ["exam_id", "Exam ID"])
def test_an_exam_id_is_a_study(tmp_path, heading):
    assert [len(exam.images) for exam in list_exams([two_visits(tmp_path, heading)])] == [2, 2]


@pytest.mark.parametrize(
    "read", [lambda t: list_exams([t]), lambda t: read_annotations(t, check_images=False)]
)
def test_a_column_that_divides_visits_is_named_but_repeated_views_are_ordinary(tmp_path, read):
    with pytest.raises(InputError, match="its column round divides"):
        read(two_visits(tmp_path, "round"))
    for values in ("0000", "0123", "0101"):
        assert read(two_visits(tmp_path, "round", values))
