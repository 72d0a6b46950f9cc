import gzip
from itertools import product

import numpy as np
import pydicom
import pytest

from mammo_retina import read_annotations
from mammo_retina.datasets.exams import list_exams
from mammo_retina.options.predict import PredictOptions
from mammo_retina.workflows.predict import predict
from tests.imaging.dicom_builder import write_dicom


def write(path, study="1.2.3", accession="A1"):
    tags = {"PatientID": "007", "StudyInstanceUID": study, "AccessionNumber": accession}
    return write_dicom(path, np.arange(24, dtype=np.uint16).reshape(6, 4), **tags)


def names(*paths):
    return [[image.path.name for image in exam.images] for exam in list_exams(paths)]


@pytest.mark.parametrize(
    ("whole", "wreck", "content"),
    [
        ("IM1", "IM10", b"<html>503 Service Unavailable</html>"),
        ("1.2.1.mg", "1.2.2.mg", b""),
        ("a.dcm", "b.dic", bytes(500)),
        ("a.dcm", "b.dcm.gz", gzip.compress(b"DICM", mtime=0)),
    ],
    ids=["error page", "own suffix", "zeros", "packed"],
)
def test_a_wreck_joins_its_study_and_notes_are_passed_over(tmp_path, whole, wreck, content):
    write(tmp_path / whole)
    (tmp_path / wreck).write_bytes(content)
    (tmp_path / "NOTES").write_text("exported on Monday")
    assert names(tmp_path) == [[whole, wreck]]


def test_an_empty_file_in_a_table_joins_its_study_and_not_the_prior(tmp_path):
    write(tmp_path / "now")
    write(tmp_path / "prior", "1.2.4", "A0")
    (tmp_path / "empty").touch()
    table = tmp_path / "labels.csv"
    table.write_text(
        "path,patient_id,accession,cancer\nnow,007,A1,1\nprior,007,A0,0\nempty,007,A1,1"
    )
    assert names(table) == [["now", "empty"], ["prior"]]
    images = read_annotations(table, allow_unreadable=True)
    assert [image.identity.study_id for image in images] == ["1.2.3", "1.2.4", "1.2.3"]


def test_a_wreck_among_several_studies_spoils_each_that_lacks_a_view(tmp_path):
    pixels = np.arange(24, dtype=np.uint16).reshape(6, 4)
    for study, (side, view) in product("123", product("RL", ("CC", "MLO"))):
        tags = {"StudyInstanceUID": f"1.{study}", "ImageLaterality": side, "ViewPosition": view}
        write_dicom(tmp_path / f"{study}{side}{view}.dcm", pixels, PatientID=study, **tags)
    (wreck := tmp_path / "wreck.dcm").touch()

    def sizes_and_strays():
        return [(len(exam.images), exam.stray) for exam in list_exams([tmp_path])]

    (tmp_path / "1RCC.dcm").unlink()
    assert sizes_and_strays() == [(4, None)] * 3
    (tmp_path / "2LMLO.dcm").unlink()
    assert sizes_and_strays() == [(3, wreck), (3, wreck), (4, None), (1, None)]

    found = tmp_path / "found"
    predict(
        PredictOptions(
            paths=(tmp_path,),
            output_dir=found,
            dicom=True,
            cad_sr=True,
            force=True,
            image_min_side=64,
            image_max_side=64,
        )
    )
    reports = [pydicom.dcmread(file) for file in found.rglob("cad.dcm")]
    incomplete = {report.PatientID: "INCOMPLETE" in report.SeriesDescription for report in reports}
    assert incomplete == {"1": True, "2": True, "3": False}
    for table in ("images.csv", "errors.csv"):
        assert (found / table).read_text().count("\n../wreck.dcm,") == 1
