import shutil

import numpy as np
import pytest
from pydicom.uid import SecondaryCaptureImageStorage

from mammo_retina.cli.main import main
from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.exams import list_exams
from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.errors import InputError
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows.evaluate import evaluate
from tests.datasets.importers.importing import run_import, tissue
from tests.imaging.dicom_builder import write_dicom

BOX = [20, 40, 60, 80]
STUDY = {"PatientID": "007", "StudyInstanceUID": "1.9"}


@pytest.fixture
def export(tmp_path):
    root = tmp_path / "export"
    write_dicom(root / "a/IM1", tissue(), SOPInstanceUID="1.1", ManufacturerModelName="X", **STUDY)
    write_dicom(root / "b/IM1", tissue(), SOPInstanceUID="1.2", ImageLaterality="R", **STUDY)
    raw = {"PresentationIntentType": "FOR PROCESSING", **STUDY}
    write_dicom(root / "a/RAW", tissue(), SOPInstanceUID="1.3", **raw)
    write_dicom(root / "a/US", tissue(), Modality="US", **STUDY)
    shutil.copy(root / "a/IM1", root / "b/REPEAT")
    (root / "report.txt").write_text("No image.")
    return root


def with_boxes(export, text, *options):
    (export.parent / "boxes.csv").write_text(text)
    return run_import("dicom", export, "--boxes", export.parent / "boxes.csv", *options)


@pytest.mark.parametrize(
    "table",
    [
        "SOPInstanceUID,x1,y1,x2,y2\n1.1,20,40,60,80",
        "File;xmin;ymin;xmax;ymax;Class\nD:\\pacs\\a\\IM1;20,0;40;60;80;Mass",
        "a/IM1,20,40,60,80,mass",
        "export/b/REPEAT,20,40,60,80,mass",
        "RAW,20,40,60,80,mass",
    ],
)
def test_a_box_finds_the_one_processed_image_by_any_key(export, table):
    outcome = with_boxes(export, table)
    [image] = outcome.images()
    assert (outcome.status, image.path, image.boxes.tolist()) == (0, export / "a/IM1", [BOX])
    names = ("patient_id", "study_id", "side", "view", "scanner")
    assert [image.columns[name] for name in names] == ["007", "1.9", "L", "CC", "Phantom X"]
    assert "a/RAW: the raw twin of a/IM1" in outcome.log
    assert "b/REPEAT: the same instance as a/IM1" in outcome.log


def test_screen_saves_and_slices_that_only_their_study_gives_away_are_left_out(export):
    write_dicom(export / "SHOT", tissue(), SOPClassUID=SecondaryCaptureImageStorage, **STUDY)
    for n in range(5):
        write_dicom(export / f"S{n}", tissue(), SeriesInstanceUID="1.5", SliceLocation=n, **STUDY)
    outcome = with_boxes(export, "a/IM1,20,40,60,80,mass", "--unlabelled-as-normal")

    assert [image.path.name for image in outcome.images()] == ["IM1", "IM1"]
    assert "SHOT: it is a secondary capture beside" in outcome.log
    assert "S4: it is one of a series of slices" in outcome.log


def test_an_image_is_normal_only_if_the_user_says_so(export):
    outcome = run_import("dicom", export)
    assert (outcome.status, (outcome.folder / "annotations.csv").exists()) == (0, False)
    assert len((outcome.folder / "unlabelled.csv").read_text().splitlines()) == 3
    with pytest.raises(InputError):
        read_annotations(outcome.folder / "unlabelled.csv")

    mass = "a/IM1,20,40,60,80,mass\n"
    for said in ((mass, "--unlabelled-as-normal"), (mass + "b/IM1,,,,,",)):
        assert [i.boxes.tolist() for i in with_boxes(export, *said, "--overwrite").images()] == [
            [BOX],
            [],
        ]


def test_the_tables_other_columns_are_kept(export):
    table = "path,x1,y1,x2,y2,birads,density,reader\n1.1,20,40,60,80,4a,C,=me"
    [image] = with_boxes(export, table).images()
    assert (image.lesions[0].birads, image.density, image.columns["reader"]) == (4, 3, "=me")


@pytest.mark.parametrize(
    ("key", "cause"), [("IM1", "could be a/IM1 or b/IM1"), ("IM9", "is no"), ("c/RAW", "is no")]
)
def test_a_row_without_one_image_never_leaves_a_false_normal(export, key, cause):
    table = f"1.1,20,40,60,80,mass\n{key},1,1,9,9,mass"
    assert with_boxes(export, table, "--unlabelled-as-normal").status == 2
    outcome = with_boxes(export, table)
    assert outcome.status == 1
    assert f"line 2: {key} {cause}" in outcome.log


def test_a_lone_raw_image_and_a_reused_uid_are_kept(export):
    write_dicom(export / "c/RAW", tissue(), PresentationIntentType="FOR PROCESSING")
    write_dicom(export / "c/IM1", tissue(), SOPInstanceUID="1.1", PatientID="008")
    outcome = run_import("dicom", export, "--unlabelled-as-normal")
    assert len(outcome.images()) == 4
    assert "doubtful: c/RAW" in outcome.log


def test_no_input_is_written_to(export, capsys):
    boxes = export.parent / "annotations.csv"
    boxes.write_text("a/IM1,20,40,60,80,mass")
    for folder, cause in ((export.parent, "overwritten"), (export / "out", "inside the source")):
        call = ["import", "dicom", export, "--boxes", boxes, "--output-dir", folder]
        assert main(list(map(str, call))) == 2
        assert cause in capsys.readouterr().err
    assert boxes.read_text() == "a/IM1,20,40,60,80,mass"


def test_the_tables_patient_and_side_win_also_for_images_that_it_does_not_list(export, caplog):
    table = "path,x1,y1,x2,y2,patient_id,side\na/IM1,20,40,60,80,P1,right"
    images = with_boxes(export, table, "--unlabelled-as-normal").images()
    assert [(i.patient_id, i.identity.side) for i in images] == [("P1", "R"), ("P1", "R")]
    assert "on the side" in caplog.text


def test_a_box_on_air_fails_its_image(export):
    pixels, box = draw_phantom(np.random.default_rng(0), "L", "CC", density=2, birads=4)
    write_dicom(export / "c/IM2", pixels)
    write_dicom(export / "c/IM3", pixels)
    table = "c/IM2,{},{},{},{},mass\nc/IM3,570,20,630,80,mass".format(*box)
    outcome = with_boxes(export, table)
    assert (outcome.status, outcome.boxes()) == (1, {"IM2": [list(box)]})
    assert "c/IM3: the box 570,20,630,80 lies on air" in outcome.log


def test_unsuitable_files_are_skipped_and_broken_ones_fail_alone(export):
    write_dicom(export / "c/QC", tissue(), QualityControlImage="YES")
    (export / "c/IM2").touch()
    (export / "c/loop").symlink_to("loop")
    outcome = run_import("dicom", export, "--unlabelled-as-normal")
    assert (outcome.status, len(outcome.images())) == (1, 2)
    for entry in ("skipped: c/QC: it is a quality", "failed: c/IM2", "failed: c/loop"):
        assert entry in outcome.log


def test_boxes_follow_the_size_of_the_copy_that_they_were_drawn_on(export):
    table = "path,width,height,x1,y1,x2,y2\na/IM1,50,{},10,20,30,40"
    assert "another aspect ratio" in with_boxes(export, table.format(50)).log
    assert with_boxes(export, table.format(80)).boxes() == {"IM1": [BOX]}


@pytest.mark.parametrize("kept_bytes", [0, 700, -1000], ids=["empty", "header", "pixels"])
def test_a_damaged_file_stays_in_the_table_and_its_box_is_missed(export, kept_bytes):
    wreck, empty = export / "b/IM1", export / "b/IM2"
    wreck.write_bytes(wreck.read_bytes()[:kept_bytes])
    empty.touch()
    outcome = with_boxes(export, "a/IM1,20,40,60,80,mass\nb/IM1,20,40,60,80,mass")
    table, marks = outcome.folder / "annotations.csv", export.parent / "marks.csv"
    assert (outcome.status, [image.path for image in outcome.images()]) == (1, [export / "a/IM1"])
    [exam] = list_exams([table])
    assert {image.path for image in exam.images} == {export / "a/IM1", wreck, empty}

    marks.write_text("export/a/IM1,20,40,60,80,mass,1")
    metrics = evaluate(EvaluateOptions(annotations=table, detections=marks)).metrics
    assert (metrics["cohort"]["failed_images"], metrics["cohort"]["lesions_not_analysed"]) == (2, 1)
    assert metrics["froc"]["all"]["sensitivity"]["1"] == 0.5

    shutil.copy(export / "a/IM1", wreck)
    with pytest.raises(InputError, match="can be read; import it again"):
        read_annotations(table, allow_unreadable=True)


def test_a_sheet_labels_a_damaged_view_and_a_damaged_copy_is_passed_over(export):
    for name, kept_bytes in (("b/IM1", -1000), ("b/REPEAT", 700)):
        (export / name).write_bytes((export / name).read_bytes()[:kept_bytes])
    (sheet := export.parent / "sheet.csv").write_text("patient,side,result\n007,R,malignant")
    outcome = run_import("dicom", export, "--labels", sheet, "--check-pixels")
    images = read_annotations(outcome.folder / "annotations.csv", allow_unreadable=True)
    labels = {image.path: (image.cancer, image.columns["damaged_file"]) for image in images}
    assert labels == {export / "a/IM1": (None, ""), export / "b/IM1": (True, "1")}
