"""Models and runs that earlier releases wrote. The scripts in `models/` say how."""

import csv
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from mammo_retina import read_annotations, read_detections
from mammo_retina.cli.main import main
from mammo_retina.label_noise.config import read_study
from mammo_retina.label_noise.results import folder_of
from mammo_retina.model_files.seen import Exposure, read_seen
from mammo_retina.networks.snapshot import load_optimizer_state


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    def unpack(*names):
        for name in ("phantoms", *names):
            with tarfile.open(Path(__file__).parent / f"models/{name}.tar.xz") as archive:
                archive.extractall(filter="data")

    monkeypatch.chdir(tmp_path)
    return unpack


def epochs_in(folder):
    return list(csv.DictReader(Path(folder, "log.csv").read_text().splitlines()))


def exposures(model):
    images = [read_annotations(f"{part}.csv")[0] for part in ("train", "val")]
    return read_seen(Path(model)).exposures(images)


@pytest.mark.parametrize(
    ("kind", "outliner"), [("onnx", "unet.onnx"), ("keras", "unet/best.keras")]
)
def test_models_give_the_detections_and_outlines_that_they_gave(unpack, kind, outliner):
    unpack("detector", "unet")
    flags = f"--outline-model {outliner} --score-threshold 0 --max-detections 3 --no-overlays"
    assert main(f"predict val.csv --model detector.{kind} {flags} --output-dir now".split()) == 0
    then, now = (read_detections(f"{f}/detections.csv") for f in (f"found-{kind}", "now"))
    assert then.keys() == now.keys()
    for path in then:
        for old, new in zip(then[path], now[path], strict=True):
            assert new.box == pytest.approx(old.box, abs=0.15)
            assert new.score == pytest.approx(old.score, abs=1e-3)
            assert (new.birads, new.density) == pytest.approx((old.birads, old.density), abs=0.015)
            assert new.outline.area_px == pytest.approx(old.outline.area_px, rel=0.02)


@pytest.mark.parametrize("kind", ["onnx", "keras"])
def test_a_second_stage_of_format_3_gives_the_scores_that_it_gave(unpack, kind):
    unpack("format-3")
    model, flags = f"format-3/model.{kind}", "--score-threshold 0 --max-detections 3 --no-overlays"
    assert main(f"predict val.csv --model {model} {flags} --output-dir now".split()) == 0
    for table, columns, tolerance in (
        ("detections", ["x1", "y1", "x2", "y2"], 0.15),
        ("detections", ["score", "malignancy"], 2e-3),
        ("breasts", ["cancer_score"], 2e-3),
    ):
        then, now = (pd.read_csv(f"{f}/{table}.csv") for f in (f"format-3/found-{kind}", "now"))
        assert now[columns].to_numpy() == pytest.approx(then[columns].to_numpy(), abs=tolerance)


@pytest.mark.parametrize(
    ("folder", "command", "steps"), [("detector", "train csv", 2), ("unet", "segment train", 100)]
)
def test_a_stopped_run_resumes_and_keeps_whom_it_was_trained_on(unpack, folder, command, steps):
    unpack(folder)
    last, (first,) = Path(folder, "last.keras"), epochs_in(folder)
    assert exposures(last) == [Exposure.TRAINING, Exposure.UNSEEN]
    assert main(f"{command} train.csv --val-annotations val.csv --snapshot {last}".split()) == 0
    resumed = epochs_in(folder)
    assert [row["epoch"] for row in resumed] == ["1", "2"]
    assert first.items() <= resumed[0].items()
    assert load_optimizer_state(last)[0] == 2 * steps
    Path(folder, "trained_on.csv").unlink()
    assert exposures(last) == [Exposure.TRAINING, Exposure.VALIDATION]


def test_a_study_finds_its_finished_runs_under_their_old_names():
    config = Path(__file__).parents[2] / "configs/mnist-small.toml"
    study = read_study(config, Path("/data/mnist.npz"))
    name = folder_of(study.experiments[0], study, Path()).path.name
    assert name == "plain-symmetric-0.5-none-seed-0-a06c9eac"
