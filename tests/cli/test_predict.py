import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mammo_retina import Detector, InputError, read_annotations, read_detections, read_mammogram
from mammo_retina.atomic import sole_writer
from mammo_retina.datasets.output_folder import output_folder
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.model_files.bundled import DETECTOR_ONNX
from tests.imaging.dicom_builder import write_dicom

OUT = Path("outputs/predict")


def table(name, folder=OUT):
    return pd.read_csv(Path(folder, f"{name}.csv"), dtype=str, keep_default_na=False)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def archive(run, phantom_table):
    """Two images of one name, one with a mass and one without, among other files."""
    with_mass, normal = read_annotations(phantom_table)[:2]
    for image, name in ((with_mass, "archive/=a/é.png"), (normal, "archive/b/é.png")):
        Path(name).parent.mkdir(parents=True)
        shutil.copy(image.path, name)
    Path("archive/notes.txt").write_text("not an image")
    return [Path("archive", folder, "é.png").resolve() for folder in ("=a", "b")]


@pytest.fixture
def study(run, phantom_table):
    """Writes a view of one DICOM study into `export/`, each in a folder of its own."""
    pixels = read_mammogram(read_annotations(phantom_table)[0].path).pixels[::2, ::2]

    def write(name, side="R", view="CC", pixels=pixels, **tags):
        Path("export", name).mkdir(parents=True)
        known = {"PatientID": "007", "StudyInstanceUID": "1.2.3"}
        tags = (
            known | {"ImageLaterality": side, "ViewPosition": view, "ViewCodeSequence": None} | tags
        )
        return write_dicom(Path("export", name, "IM1"), pixels, **tags)

    return write


@pytest.fixture
def passes(monkeypatch):
    """The network's passes. One whose number is in `.stops` is interrupted."""

    class Passes(list):
        stops = ()

    def counted(self, prepared):
        calls.append(prepared)
        if len(calls) in calls.stops:
            raise KeyboardInterrupt
        return examine(self, prepared)

    calls, examine = Passes(), Pipeline.examine
    monkeypatch.setattr(Pipeline, "examine", counted)
    return calls


def test_a_folder_is_walked_past_what_is_broken_or_no_image(run, archive):
    Path("archive/broken.png").write_bytes(archive[0].read_bytes()[:5000])
    Path("archive/loop").symlink_to("loop")
    assert "passed over 1 file" in run("predict archive --output-dir archive", status=1)
    found = read_detections("archive/detections.csv")
    boxes = {image: [mark.box for mark in marks] for image, marks in found.items()}
    assert boxes == {i: [mark.box for mark in Detector.load().detect(i)] for i in archive}
    assert found[archive[0]]
    assert "\n'=a/é.png," in Path("archive/detections.csv").read_text()
    assert list(table("errors", "archive").path) == ["broken.png", "loop"]
    assert len(list(Path("archive/overlays").rglob("*.png"))) == 2


def test_weak_candidates_are_kept_beside_a_row_for_each_image(run, archive):
    run("predict archive --score-threshold 1 --no-overlays")
    assert read_detections(OUT / "detections.csv") == {image: [] for image in archive}
    assert read_detections(OUT / "candidates.csv")[archive[0]]


def test_a_call_with_no_image_is_unusable(run, archive):
    assert "no such file" in run("predict nowhere", status=2)
    assert "notes.txt" in run("predict archive/notes.txt", status=2)


def test_dicom_output_for_other_images_gets_a_message(run, archive):
    assert "can only refer to DICOM images" in run("predict --dicom", archive[0])


def test_other_images_beside_dicom_ones_get_that_message_too(run, archive, study):
    printed = run("predict --dicom --no-overlays", archive[0], study("a"))
    assert "leaves out 1 other image(s)" in printed


def test_a_table_gives_the_images_and_overrules_their_headers(run, study):
    study("a"), study("b", view="MLO"), study("unlisted")
    Path("list.csv").write_text("side;path;patient_id\nLeft;export/a/IM1;01\nL;export/b/IM1;01\n")
    assert "contradicts the header of 2 image(s) on the side" in run("predict list.csv")
    (breast,) = table("breasts").to_dict("records")
    expected = {"patient_id": "01", "study_id": "1.2.3", "side": "L", "views": "CC MLO"}
    assert breast.items() >= (expected | {"complete": "1"}).items()
    best = table("candidates").astype({"score": float}).groupby("path").score.max()
    assert float(breast["mass_score"]) == pytest.approx(best.mean())


def test_an_unsuitable_image_is_listed_but_is_no_failure(run, study):
    study("a"), study("blank", view="MLO", pixels=np.zeros((300, 200), np.uint16))
    ultrasound = study("ultrasound", Modality="US")
    run("predict export")
    assert list(table("images").status) == ["analysed", "unsuitable", "unsuitable"]
    assert list(table("images").reason) == ["", "it is blank", "its modality is US"]
    assert len(read_detections(OUT / "detections.csv")) == 1
    assert list(table("breasts").complete) == ["0"]
    assert not (OUT / "errors.csv").exists()
    with pytest.raises(InputError, match="modality is US"):
        Detector.load().detect(ultrasound)

    assert "--force" in run("predict", ultrasound, "--output-dir forced", status=2)
    run("predict", ultrasound, "--output-dir forced --force")
    assert list(table("images", "forced").status) == ["analysed"]


@pytest.mark.parametrize("kept_bytes", [0, 100, 300, 100_000])
def test_a_view_that_is_cut_short_makes_its_breast_incomplete(run, study, kept_bytes):
    study("a"), study("b", view="MLO")
    damaged = study("c", view="ML")
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    Path("export/LOCKFILE").touch(), Path("export/NOTES").write_text("exported on Monday\n")
    run("predict export --no-overlays", status=1)
    assert list(table("images").status) == ["analysed", "analysed", "failed"]
    assert list(table("breasts").complete) == ["0"]


def test_an_error_in_one_image_does_not_stop_the_others(run, archive, monkeypatch):
    def examine(self, prepared, original=Pipeline.examine):
        monkeypatch.setattr(Pipeline, "examine", original)
        raise MemoryError

    monkeypatch.setattr(Pipeline, "examine", examine)
    assert "MemoryError" in run("predict archive --no-overlays", status=1)
    assert list(table("images").status) == ["failed", "analysed"]
    run("predict archive --no-overlays")
    assert not (OUT / "errors.csv").exists()


@pytest.mark.parametrize("name", [b"\xe9t\xe9.png", b"a\\b.png", b"n" * 249 + b".png", b"a;=b.png"])
def test_any_file_name_survives_the_tables(run, archive, name):
    image = archive[0].rename(archive[0].with_name(os.fsdecode(name)))
    run("predict", image.parent, "--outline")
    assert list(read_detections(OUT / "detections.csv")) == [image]
    assert len(list((OUT / "overlays").iterdir())) == 1


def test_an_interrupted_run_keeps_what_it_finished_and_goes_on(run, archive, passes):
    passes.stops = [2]
    run("predict archive --no-overlays --threads 1", status=130)
    assert list(read_detections(OUT / "detections.csv")) == archive[:1]
    with open(next(OUT.glob(".results/*.jsonl")), "ab") as store:
        store.write(b'0123 {"half a li')
    assert "1 exam(s) were analysed by an earlier run" in run("predict archive --no-overlays")
    assert list(read_detections(OUT / "detections.csv")) == archive
    assert len(passes) == 3
    assert os.listdir("outputs") == ["predict"]

    run("predict archive")
    assert len(passes) == 3
    assert len(list((OUT / "overlays").rglob("*.png"))) == 2
    shutil.copy(archive[1], archive[0])
    run("predict archive")
    assert len(passes) == 4


def test_other_inputs_move_the_earlier_results_to_a_folder_beside(run, archive):
    run("predict archive/=a --outline")
    (OUT / "my notes.txt").touch()
    earlier = read_detections(OUT / "detections.csv")
    assert "predict.earlier-1" in run("predict archive/b --no-overlays")
    assert list(read_detections(OUT / "detections.csv")) == archive[1:]
    assert {"my notes.txt", "masks", "overlays"} & set(os.listdir(OUT)) == {"my notes.txt"}
    moved = Path("outputs/predict.earlier-1")
    assert read_detections(moved / "detections.csv") == earlier
    assert (moved / table("detections", moved).mask_path[0]).exists()

    run("predict . --no-overlays --overwrite")
    assert list(read_detections(OUT / "detections.csv")) == archive
    assert sorted(os.listdir("outputs")) == ["predict", "predict.earlier-1"]


def test_moved_results_still_name_images_that_lie_inside_the_output_folder(run, archive):
    run("predict archive/=a --no-overlays --output-dir archive")
    earlier = read_detections("archive/detections.csv")
    run("predict archive/b --no-overlays --output-dir archive")
    assert read_detections("archive.earlier-1/detections.csv") == earlier


@pytest.mark.parametrize("flags", ["", "--overwrite"])
def test_a_run_that_analyses_nothing_leaves_the_earlier_results(run, archive, flags):
    run("predict archive/b --no-overlays")
    before = contents(OUT)
    Path("empty").mkdir()
    Image.new("L", (200, 300)).save("blank.png")
    for source in ("empty", "blank.png"):
        run("predict", source, flags, status=2)
        assert contents(OUT) == before


def test_a_users_own_files_are_never_written_over(run, archive):
    Path("archive/masks").mkdir()
    shutil.copy(archive[0], "archive/masks/drawn.png")
    printed = run("predict archive/b --outline --output-dir archive", status=2)
    assert "masks was not written by mammo-retina" in printed
    Path("archive/images.csv").write_text("path\nb/é.png\n")
    assert "would be overwritten" in run(
        "predict archive/images.csv --output-dir archive", status=2
    )


def test_a_folder_has_one_writer(run, archive):
    with sole_writer(OUT):
        assert "another run is writing" in run("predict archive", status=2)


def test_scores_in_the_folder_do_not_outlast_the_exams_that_they_describe(run, study):
    study("first")
    Path("labels.csv").write_text("path,cancer\nexport/first/IM1,1")
    run("predict", "export")
    run("evaluate", "csv", "labels.csv", "--detections", OUT / "breasts.csv", "--output-dir", OUT)
    run("predict", "export")
    assert (OUT / "summary.html").exists()
    study("second", StudyInstanceUID="1.2.4")
    run("predict", "export")
    assert not (OUT / "summary.html").exists()
    assert Path(f"{OUT}.earlier-1/summary.html").exists()
    assert len(table("images")) == 2


def test_a_model_in_the_folder_stays_and_an_earlier_patients_reports_do_not(run, study):
    with output_folder(OUT, ["model.onnx"]) as folder:
        folder.clear()
        model = Path(shutil.copy(DETECTOR_ONNX, OUT / "model.onnx"))
        for part in DETECTOR_ONNX.parent.glob("detector.*.onnx"):
            shutil.copy(part, OUT)
    run("predict", study("first"), "--model", model, "--dicom", "--overwrite")
    run("predict", study("second", PatientID="008"), "--model", model)
    assert model.exists()
    assert not (OUT / "dicom").exists()
