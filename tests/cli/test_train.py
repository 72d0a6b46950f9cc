import csv
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mammo_retina import Detector, read_annotations
from mammo_retina.datasets.phantoms import write_phantoms
from mammo_retina.model_files.bundled import DETECTOR_SNAPSHOT
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.networks.snapshot import load_network, load_optimizer_state
from mammo_retina.training.detector.run import DetectorTraining


@pytest.fixture
def planned(run, phantom_table, monkeypatch):
    """Stops `train` as it is about to begin, and gives its `training`, `run` and `printed`."""
    kept = SimpleNamespace()

    def stop(training, started):
        kept.training, kept.run = training, started
        raise KeyboardInterrupt

    def planned(*flags):
        kept.printed = run("train csv", phantom_table, *flags, status=130)
        return kept

    monkeypatch.setattr(DetectorTraining, "__call__", stop)
    return planned


def test_a_few_images_are_learnt_by_heart_with_their_attributes(overfitted, phantom_table):
    detector = Detector.load(overfitted / "best.keras")
    for image in read_annotations(phantom_table):
        for lesion in image.lesions:
            best = detector.detect(image.path)[0]
            assert best.box == pytest.approx(lesion.box, abs=15)
            assert (round(best.birads), round(best.density)) == (lesion.birads, image.density)


def test_a_run_logs_each_loss_and_the_froc_by_density(overfitted):
    (row,) = csv.DictReader((overfitted / "log.csv").read_text().splitlines())
    for column in ("class_loss", "box_loss", "attribute_loss", "val_loss", "learning_rate"):
        assert float(row[column]) > 0
    assert float(row["val_density_1_mean"]) == float(row["val_density_2_mean"]) == 1
    assert (overfitted / "training.png").stat().st_size
    (events,) = (overfitted / "tensorboard").iterdir()
    assert events.read_bytes().count(b"step/box_loss") == 3


def test_a_run_resumes_with_its_own_settings(run, overfitted, phantom_table):
    folder = shutil.copytree(overfitted, Path("copy"))
    printed = run("train csv", phantom_table, "--snapshot", folder / "last.keras")
    assert "1 of 1 epochs are done" in printed
    assert load_optimizer_state(folder / "last.keras")[0] == 240
    printed = run("train csv", phantom_table, "--snapshot copy/last.keras --steps 9", status=2)
    assert "cannot change its steps_per_epoch" in printed


@pytest.mark.slow
def test_six_columns_and_two_classes_fine_tune_without_attributes(run, phantom_table):
    images = [image for image in read_annotations(phantom_table) if image.lesions]
    with open("six.csv", "w", newline="") as file:
        for image, name in zip(images, ("benign", "malignant"), strict=False):
            csv.writer(file).writerow([image.path, *image.boxes[0], name])
    Path("classes.csv").write_text("malignant,0\nbenign,1\n")
    printed = run(
        "train --weights bundled --freeze-backbone --tile-size 64 csv six.csv classes.csv",
        "--epochs 1 --steps 2 --batch-size 2",
    )
    assert "training a resnet18 with 2 images on " in printed
    snapshot = Path("snapshots/run-1/last.keras")
    marks = Detector.load(snapshot).detect(images[0].path, score_threshold=0)
    assert read_manifest(snapshot, DetectorSettings).settings.classes == ("malignant", "benign")
    assert {mark.class_name for mark in marks} == {"benign", "malignant"}
    assert {(mark.birads, mark.density) for mark in marks} == {(None, None)}
    before, after = load_network(DETECTOR_SNAPSHOT), load_network(snapshot)
    for name, same in (("resnet_conv1", True), ("P3", False)):
        kernels = (network.get_layer(name).get_weights()[0] for network in (before, after))
        assert np.array_equal(*kernels) == same


def test_an_old_run_is_not_overwritten_unasked(run, overfitted, phantom_table):
    printed = run("train csv", phantom_table, "--snapshot-path", overfitted, status=2)
    assert "holds a run already" in printed


def test_a_patient_in_both_sets_is_refused(run, phantom_table):
    printed = run("train csv", phantom_table, "--val-annotations", phantom_table, status=2)
    assert "phantom-01, phantom-02" in printed


def test_all_bad_rows_are_reported_before_any_work(run):
    Path("a.csv").write_text("x.png,9,0,5,5,mass\ngone.png,0,0,5,5,mass\n")
    printed = run("train csv a.csv", status=2)
    assert "line 1: x2 (5) is not greater than x1 (9)" in printed
    assert "line 2: gone.png does not exist" in printed
    assert not Path("snapshots").exists()


def test_keras_retinanets_flags_reach_the_run_or_say_why_not(planned):
    config = Path(__file__).parents[2] / "data/config.ini"
    flags = """--preset martins2019 --imagenet-weights --backbone resnet34 --batch-size 2
        --multi-gpu-force --initial-epoch 1 --epochs 3 --steps 7 --lr 0.01 --optimizer-clipnorm 2
        --tensorboard-dir tb --tensorboard-freq batch --no-snapshots --no-evaluation
        --random-transform --image-min-side 500 --weighted-average --compute-val-loss
        --reduce-lr-patience 4 --reduce-lr-factor 0.3 --group-method ratio --multiprocessing
        --workers 3 --max-queue-size 9"""
    kept = planned(flags, "--config", config)
    settings, recipe, schedule = vars(kept.training.plan).values()
    assert (settings.backbone, settings.anchors.levels) == ("resnet34", (2, 3, 4, 5))
    assert (settings.preparation.scale(1000, 2000), recipe.geometry.flip) == (0.5, True)
    assert (schedule.batch_size, schedule.total_steps, schedule.learning_rate) == (2, 21, 0.01)
    assert (schedule.clip_norm, schedule.plateau_patience, schedule.plateau_factor) == (2, 4, 0.3)
    assert tuple(vars(kept.run.options).values())[:7] == (False, 1, np.inf, 3, 9, Path("tb"), 1)
    assert (kept.training.imagenet, kept.training.froc) == (True, False)
    idle = "multi-gpu-force multiprocessing group-method compute-val-loss weighted-average"
    assert all(f"note: --{flag} " in kept.printed for flag in idle.split())


@pytest.mark.parametrize(
    ("flags", "sharpen"),
    [
        ("", False),
        ("--sharpen --no-resize", True),
        ("--weights bundled --image-min-side 500", True),
        ("--weights bundled --no-sharpen", False),
    ],
)
def test_sharpening_follows_its_flag_or_else_the_first_weights(planned, flags, sharpen):
    assert planned(flags).training.plan.settings.preparation.sharpen == sharpen


def test_a_gpu_that_is_not_there_is_an_error(run, phantom_table):
    assert "needs 100 GPU(s)" in run("train csv", phantom_table, "--gpu 99", status=2)


def test_an_augmentation_that_would_spoil_boxes_is_refused_with_the_reason(run, phantom_table):
    printed = run("train csv", phantom_table, "--augment shear+cutout", status=2)
    assert "can hide a whole mass" in printed


@pytest.mark.slow
def test_a_short_run_from_the_bundled_model_refits_the_second_stage(run, phantom_table):
    run("train csv", phantom_table, "--weights bundled --tile-size 64 --epochs 1 --steps 1")
    snapshot = Path("snapshots/run-1/last.keras")
    before, after = (
        read_manifest(file, DetectorSettings).settings.second_stage
        for file in (DETECTOR_SNAPSHOT, snapshot)
    )
    assert after.encoder == before.encoder
    assert 0.99 < np.corrcoef(after.heads.mass.weights, before.heads.mass.weights)[0, 1] < 1
    image = next(image for image in read_annotations(phantom_table) if image.lesions)
    best = Detector.load(snapshot).detect(image.path, score_threshold=0)[0]
    assert 0 < best.malignancy < best.score

    finished = snapshot.read_bytes()
    run("train csv", phantom_table, "--snapshot", snapshot)
    assert snapshot.read_bytes() == finished


@pytest.mark.parametrize(
    ("flags", "has_one"),
    [
        ("", True),
        ("--weights bundled", True),
        ("--weights bundled --no-second-stage", False),
        ("--no-weights", False),
        ("--preset martins2019", False),
    ],
)
def test_only_the_compact_preset_with_trained_weights_gets_a_second_stage(planned, flags, has_one):
    assert bool(planned(flags).training.encoder) == has_one


@pytest.mark.parametrize(
    ("flags", "is_frozen"),
    [
        ("", False),
        ("--freeze-batch-norm", True),
        ("--preset martins2019", True),
        ("--preset martins2019 --no-freeze-batch-norm", False),
        ("--preset martins2019 --no-weights", False),
    ],
)
def test_the_papers_preset_keeps_the_statistics_of_trained_weights(planned, flags, is_frozen):
    assert planned(flags).training.plan.recipe.freeze_batch_norm == is_frozen


@pytest.mark.slow
def test_frozen_batch_normalisation_stays_while_the_kernels_learn(run, phantom_table):
    run(
        "train csv",
        phantom_table,
        "--weights bundled --freeze-batch-norm --no-second-stage --tile-size 64",
        "--epochs 1 --steps 2 --batch-size 2",
    )
    networks = load_network(DETECTOR_SNAPSHOT), load_network(Path("snapshots/run-1/last.keras"))
    for name, same in (("resnet_bn1", True), ("resnet_conv1", False)):
        weights = (network.get_layer(name).get_weights() for network in networks)
        assert np.array_equal(*weights) == same


@pytest.mark.parametrize(
    ("flags", "is_tuned"),
    [("--imagenet-weights", False), ("--weights bundled", True), ("--encoder bundled", True)],
)
def test_a_run_has_seen_whom_its_encoder_has_seen(planned, flags, is_tuned):
    kept = planned(flags)
    assert bool(kept.training.encoder.adapters) == bool(kept.run.seen_before) == is_tuned


@pytest.mark.slow
def test_a_run_tunes_the_encoder_and_fits_the_heads_to_it(run, tmp_path):
    table = write_phantoms(tmp_path / "phantoms", patients=5)
    brief = "--weights bundled --tile-size 64 --epochs 1 --steps 1"
    assert "has none" in run("train csv", table, "--no-second-stage --encoder-steps 2", status=2)
    run("train csv", table, brief, "--encoder-steps 2 --snapshot-path run")
    before, after = map(EncoderWeights.from_snapshot, (DETECTOR_SNAPSHOT, Path("run/last.keras")))
    stage = read_manifest(Path("run/last.keras"), DetectorSettings).settings.second_stage
    assert stage.encoder == after.digest != before.digest
    assert after.plain().digest == before.plain().digest
    assert not Path("run/encoder/last.keras").exists()
    image = next(image for image in read_annotations(table) if image.lesions)
    best = Detector.load("run/last.keras").detect(image.path, score_threshold=0)[0]
    assert best.box == pytest.approx(image.lesions[0].box, abs=15)
