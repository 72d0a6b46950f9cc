"""From a DICOM folder and a biopsy sheet to an adapted, scored model, all in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mammo_retina as mr
from mammo_retina.datasets.phantoms import write_phantoms
from tests.imaging.dicom_builder import write_dicom


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An export with one small view of 14 breasts, and a sheet in which a mass is a cancer."""
    folder, rows = tmp_path_factory.mktemp("site"), []
    for image in mr.read_annotations(write_phantoms(folder / "phantoms", patients=7)):
        if image.identity.view == "CC":
            grey = mr.read_mammogram(image.path).pixels[::3, ::3]
            number, side = int(image.patient_id[-2:]), image.identity.side
            write_dicom(
                folder / f"export/{number}{side}.dcm",
                np.uint16(grey / grey.max() * 4095),
                PatientID=f"009000{number}",
                StudyInstanceUID=f"1.2.{number}",
                AccessionNumber=f"A{number}",
                ImageLaterality=side,
                ViewPosition="CC",
            )
            rows.append((f"009000{number}", side, "Malignant" if image.lesions else "Normal"))
    return folder / "export", pd.DataFrame(rows, columns=["MRN", "Side", "Biopsy result"])


@pytest.mark.slow
def test_import_split_adapt_and_evaluate(site):
    export, sheet = site
    study = mr.import_data("dicom", export, labels=sheet, output_dir="study")
    labels = study.frame("annotations")
    assert (study.counts["patients"], labels.cancer.sum(), len(study.errors)) == (7, 7, 0)
    assert set(labels.patient_id) == set(sheet.MRN)

    sets = mr.split(labels, val=0.15, test=0, output_dir="sets")
    assert sets.summary.patients.to_dict() == {"train": 6, "val": 1}
    train, held_out = sets.frame("train"), sets.frame("val")
    assert sorted([*train.path, *held_out.path]) == sorted(map(str, export.iterdir()))

    Path("broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    broken = pd.DataFrame([{"path": "broken.png", "patient_id": "x", "side": "L", "cancer": 1}])
    adapted = mr.adapt(pd.concat([train, broken]), output_dir="adapted")
    assert list(adapted.errors.path) == [str(Path("broken.png").resolve())]
    assert "AUC on 12 breasts" in repr(adapted)

    scores = mr.evaluate(sets.tables["val"], adapted.model)
    assert set(scores.breasts.patient_id) == set(held_out.patient_id)
    assert scores.breasts.cancer_score.notna().all()


def test_an_import_shows_what_failed_and_what_did_not_join(site):
    export, sheet = site
    sheet = sheet.replace({"MRN": {"0090007": "0099"}})
    boxes = pd.DataFrame({"path": [export / "1L.dcm", "absent.dcm"]})
    boxes[["x1", "y1", "x2", "y2", "class_name"]] = [[5, 100, 30, 130, "mass"]] * 2
    study = mr.import_data("dicom", export, labels=sheet, boxes=boxes)
    assert list(study.unjoined.patient_id) == ["0099"] * 2
    assert list(study.unlabelled.path) == [str(export / "7L.dcm"), str(export / "7R.dcm")]
    assert study.errors.cause.str.contains("absent.dcm").any()
    assert "2 unjoined rows, 2 unlabelled images" in repr(study)
    with pytest.raises(KeyError, match="annotations"):
        study.frame("train")


def test_a_notebook_cell_may_run_again_but_changes_no_table_unasked(site):
    export, sheet = site
    for _ in range(2):
        labels = mr.import_data("dicom", export, labels=sheet).frame("annotations")
        sets = mr.split(labels, folds=2)
    assert sets.summary.loc["fold-1", "images"] == len(sets.frame("fold-1-val"))
    assert "fold-2" in repr(sets)
    with pytest.raises(mr.InputError, match="overwrite"):
        mr.split(labels)
    assert list(mr.split(labels, overwrite=True).tables) == ["train", "val", "test"]


def test_an_export_keeps_the_labels_and_shows_what_failed(site):
    labels = mr.import_data("dicom", site[0], labels=site[1]).frame("annotations").head(2)
    Path("broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    exported = mr.export([labels, "broken.png"])
    table = exported.frame("annotations")
    assert list(table.cancer) == list(labels.cancer)
    assert sorted(table.path) == sorted(map(str, exported.folder.glob("images/*.png")))
    assert list(exported.errors.path) == [str(Path("broken.png").resolve())]
    assert "2 images of 1 exams" in repr(exported)
    assert mr.export(labels, output_dir="clean").errors.empty
