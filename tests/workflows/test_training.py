import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from mammo_retina import InputError, read_annotations
from mammo_retina.atomic import sole_writer
from mammo_retina.digests import file_digest
from mammo_retina.model_files.seen import Exposure, SeenRecord, read_seen
from mammo_retina.options.checking import checked
from mammo_retina.options.convert_model import ConvertOptions
from mammo_retina.options.training import RunOptions, TrainOptions
from mammo_retina.workflows.convert_model import convert_model
from mammo_retina.workflows.run_record import read_run_record
from mammo_retina.workflows.train import train, validation_set
from mammo_retina.workflows.training_run import leaked_into_validation

TRAINING, VALIDATION, UNSEEN = Exposure
TINY = {"epochs": 1, "steps": 1, "batch_size": 1, "tile_size": 64, "image_max_side": 128}


def brief(annotations, **options):
    return train(checked(TrainOptions, {"annotations": annotations, **TINY, **options}))


@pytest.fixture
def tables(phantom_table, tmp_path, monkeypatch):
    """first.csv and second.csv, of one patient each."""
    monkeypatch.chdir(shutil.copytree(phantom_table.parent, tmp_path / "data"))
    header, *rows = phantom_table.read_text().splitlines()
    for name, patient in (("first", "phantom-01"), ("second", "phantom-02")):
        Path(f"{name}.csv").write_text("\n".join([header, *(r for r in rows if patient in r)]))
    return [read_annotations(f"{name}.csv")[0] for name in ("first", "second")]


@pytest.mark.slow
def test_a_run_is_fine_tuned_in_place_and_remembers_whom_it_saw(tables, capsys):
    shared = {"snapshot_path": "run", "freeze_backbone": True}
    first = brief("first.csv", val_annotations="second.csv", no_weights=True, **shared)
    assert (first.best, first.last) == (Path("run/best.keras"), Path("run/last.keras"))
    assert list(first.history["epoch"]) == [1]
    assert "validation" in [axes.get_title() for axes in first.plot().axes]
    assert read_seen(first.best).exposures(tables) == [TRAINING, VALIDATION]
    shutil.copy(first.best, "first.keras")
    assert "../first.csv" in read_run_record(Path("run/run.json")).digests

    second = brief("second.csv", weights=first.best, overwrite=True, **shared)
    assert second.best == second.last
    assert read_seen(second.best).exposures(tables) == [TRAINING, TRAINING]
    assert not Path("run/trained_on.csv").exists()
    digests = read_run_record(Path("run/run.json")).digests
    assert digests["best.keras"] == file_digest(Path("first.keras"))
    assert not capsys.readouterr().out

    mean = {"model_in": "first.keras", "model_out": "mean.keras", "average_with": second.best}
    assert read_seen(convert_model(checked(ConvertOptions, mean))).exposures(tables) == [
        *(TRAINING, TRAINING)
    ]


def test_a_copy_of_a_pooled_image_may_not_validate(tables):
    shutil.copy(tables[1].path, "copy.png")
    Path("copy.csv").write_text("copy.png,400,400,460,460,mass")
    with pytest.raises(InputError, match=r"1 identical image.*copy\.png"):
        brief("first.csv", add="second.csv", val_annotations="copy.csv")


def test_a_patient_with_an_altered_copy_of_a_training_image_does_not_validate(tables):
    Image.open(tables[0].path).resize((480, 672)).save("small.png")
    Path("val.csv").write_text(Path("second.csv").read_text() + "\nsmall.png,,,,,,,,phantom-03,,")
    options = checked(TrainOptions, {"annotations": "first.csv", "val_annotations": "val.csv"})
    validation = validation_set(options, read_annotations("first.csv"), ["mass"])
    assert {image.patient_id for image in validation} == {"phantom-02"}


def test_a_patient_whom_the_first_weights_were_trained_on_does_not_validate(tables):
    everyone, options = read_annotations("annotations.csv"), RunOptions()
    first = {image.path for image in everyone[:4]}
    assert leaked_into_validation([], everyone, options, SeenRecord().adding(everyone[:1])) == first
    assert not leaked_into_validation([], everyone, options, SeenRecord().adding([], everyone[:1]))


def test_a_folder_that_is_being_written_is_refused(tables):
    with sole_writer(Path("run")), pytest.raises(InputError, match="another run is writing"):
        brief("first.csv", snapshot_path="run", no_weights=True)


def test_convert_model_replaces_no_file_unasked(tmp_path):
    (target := tmp_path / "model.onnx").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        convert_model(ConvertOptions(model_in=Path("bundled"), model_out=target))
    assert target.read_text() == "mine"


@pytest.mark.slow
def test_tensorflow_starts_without_a_word(monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    code = "from mammo_retina.workflows.training_run import start_tensorflow as s; s(None)"
    assert not subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr
