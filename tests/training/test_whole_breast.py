import tarfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mammo_retina as mr
from mammo_retina.cli.main import main
from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.evaluation.matching import HitRule, match
from mammo_retina.evaluation.roc import auc
from mammo_retina.imaging.cache import FolderStore
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.imaging.transform import Transform
from mammo_retina.model_files.breast import EMBEDDING, WholeBreast
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.seen import Exposure, read_seen
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, open_model
from mammo_retina.networks.whole_breast import LAYERS
from mammo_retina.training.detector.recipe import COMPACT
from mammo_retina.training.remembered import Memory
from mammo_retina.training.whole_breast.density import density_kappa, fit_density
from mammo_retina.training.whole_breast.head import with_raised_thresholds
from mammo_retina.training.whole_breast.recipe import SCHEDULE, BreastPlan, BreastRecipe
from mammo_retina.training.whole_breast.samples import FROZEN_FORMS, FrozenBlocks, Pairs, Samples

RELEASED = Path(__file__).parents[1] / "released/models/format-3.tar.xz"


def labelled(number, cancer, source="", lesions=(), **columns):
    identity = ImageIdentity(patient_id=str(number), side="L", source=source)
    known = {"cancer": cancer, "label_only": not lesions}
    return AnnotatedImage(Path(f"{number}.png"), lesions, identity, None, 0, columns, **known)


def test_half_the_samples_have_cancer_on_every_machine_however_rare_it_is():
    images = [labelled(n, n % 200 == 0, machine="old") for n in range(1000)]
    images += [labelled(n, n % 2 == 0, machine="new") for n in range(1000, 1010)]
    images += [labelled(n, True, machine="only cancers") for n in range(2000, 2010)]
    images.append(labelled(3000, None, machine="old"))
    pairs = Pairs(images, "machine", seed=0)
    drawn = [pairs[number].image for number in range(200)]
    kinds = Counter((image.columns["machine"], image.cancer) for image in drawn)
    assert kinds == {
        (machine, cancer): 50 for machine in ("old", "new") for cancer in (True, False)
    }
    assert len({image.path for image in drawn if not image.cancer}) > 45


def test_a_box_says_which_patches_show_the_cancer_wherever_they_are_shifted_to():
    pixels = np.zeros((150, 90), np.float32)
    pixels[20:50, 40:70] = 4

    class Cache:
        def load(self, _):
            return PreparedImage(pixels, Transform(-0.5, 0.5, 90, 0), -3)

    cancer = Lesion((40, 40, 100, 100), "mass", None, 0, {}, malignant=True)
    benign = replace(cancer, box=(100, 200, 160, 260), malignant=False)
    pairs = Pairs([labelled(0, True, lesions=(cancer, benign)), labelled(1, False)], None, 0)
    samples = Samples(pairs, Cache(), BreastPlan(WholeBreast(150, 56), BreastRecipe(), SCHEDULE))
    drawn = [samples[number] for number in range(0, 20, 2)]
    for windows, masks in drawn:
        greys = windows.reshape(-1, 4, 14, 4, 14).mean(axis=(2, 4)).reshape(-1, 16)
        _, suspect, clear = np.moveaxis(masks, -1, 0)
        assert greys[clear].max() < 0.7 < greys[suspect].max()
        assert 4 <= suspect.sum() <= 16
    assert len({masks.tobytes() for _, masks in drawn}) > 5
    assert np.array_equal(samples[2][0], drawn[1][0])
    assert not samples[1][1][..., 1].any()


def test_frozen_blocks_run_once_for_each_form_of_an_image(tmp_path):
    calls = []

    class Cache:
        def load(self, path):
            return PreparedImage(np.full((50, 40), int(path.stem), np.float32), Transform(), -3)

    def blocks(window):
        calls.append(window)
        return [np.zeros((1, 16, 1)), np.full((1, 16, 3), window.mean())]

    def drawn(origin):
        pairs = Pairs([labelled(0, True), labelled(1, False)], None, 0)
        plan = BreastPlan(WholeBreast(50, 56), BreastRecipe(), SCHEDULE)
        frozen = FrozenBlocks(blocks, Memory(FolderStore(tmp_path), origin))
        return {Samples(pairs, Cache(), plan, frozen)[n][0].tobytes() for n in range(40)}

    first = drawn("one network")
    count = len(calls)
    assert len(first) == 2 * FROZEN_FORMS <= count < 12
    assert (drawn("one network"), len(calls)) == (first, count)
    assert (drawn("another"), len(calls)) == (first, 2 * count)


def test_density_reaches_the_ends_of_its_scale_and_is_not_learnt_from_nothing():
    random, patients = np.random.default_rng(0), np.arange(300)
    grades = random.choice([1, 2, 3, 4], 300, p=[0.1, 0.4, 0.4, 0.1])
    textures = grades[:, None] + random.normal(0, 1.5, (300, 20))
    scores = fit_density(textures, grades, patients)(textures)
    assert density_kappa(grades, scores) > 0.7
    assert np.mean(abs(scores - 2.5) > 1) > 0.12
    assert fit_density(np.ones((300, 20)), grades, patients) is None


@pytest.mark.parametrize(
    ("images", "before", "after"), [(100, 0.3, 0.795), (100, 0.9, 0.9), (99, 0.3, 0.3)]
)
def test_enough_healthy_images_raise_the_threshold_and_never_lower_it(images, before, after):
    marks = [mr.Detection((0, 0, 9, 9), "mass", number / 100) for number in range(images)]
    normal = replace(labelled(0, False), label_only=False)
    healthy = [match(normal, [mark], HitRule()) for mark in marks]
    settings = with_raised_thresholds(replace(COMPACT.settings, threshold=before), healthy)
    assert settings.threshold == pytest.approx(after)


def write_labels(name, count, seed):
    """Half-ellipses. A cancer is a bright disc, and a dense breast is coarse."""
    random, rows = np.random.default_rng(seed), ["path,patient_id,side,view,cancer,density"]
    y, x = np.mgrid[:160, :100]
    for number in range(count):
        cancer, dense = number % 2, number // 2 % 2
        texture = random.normal(0, 12, (40, 25)).repeat(4, 0).repeat(4, 1)
        grey = 110 - x / 3 + (texture if dense else random.normal(0, 3, x.shape))
        spot = np.hypot(x - random.integers(15, 45), y - random.integers(50, 110)) < 10
        grey = (grey + 110 * cancer * spot) * (np.hypot(x / 80, y / 75 - 1.07) < 1)
        Image.fromarray(grey.clip(0, 255).astype(np.uint8)).save(f"{name}-{number}.png")
        rows.append(f"{name}-{number}.png,{name}-{number},L,CC,{cancer},{'AD'[dense]}")
    Path(f"{name}.csv").write_text("\n".join(rows))


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Labels, and a miniature model of the last release to start from."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(RELEASED) as archive:
        archive.extractall(filter="data")
    write_labels("train", 24, 0)
    write_labels("val", 12, 1)
    return {
        "weights": "format-3/model.keras",
        "breast_size": 140,
        "breast_blocks": 1,
        "allow_patient_overlap": True,  # The half-ellipses all look alike.
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--tile-size 64", "--tile-size is for the detector"),
        ("--confounder machine", "no image has a value under 'machine'"),
        ("--no-whole-breast", "holds no box"),
        ("--val-annotations healthy.csv --allow-patient-overlap", "healthy.csv gives 0 and 12"),
        ("--whole-breast --snapshot format-3/model.keras", "is not of a whole-breast run"),
    ],
)
def test_what_cannot_be_trained_is_refused(tables, capsys, flags, message):
    Path("healthy.csv").write_text(Path("val.csv").read_text().replace("CC,1", "CC,0"))
    assert main(f"train csv train.csv {flags}".split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [True, False])
def test_labels_alone_give_a_whole_model_that_finds_cancer_and_grades_density(tables, frozen):
    # At the rate that suits a head alone, tuned blocks forget the texture that shows density.
    tables |= {"freeze_backbone": frozen, "lr": 1e-2 if frozen else 2e-3}
    run = mr.train("train.csv", val_annotations="val.csv", epochs=1, steps=80, **tables)
    assert run.history["val_auc"].max() > 0.9
    assert main(f"convert-model {run.best} model.onnx".split()) == 0
    write_labels("new", 12, 2)
    new = mr.read_annotations("new.csv")
    exported = mr.predict("new.csv", model="model.onnx", score_threshold=0, output_dir="out")
    assert auc([image.cancer for image in new], exported.exams["cancer_score"]) > 0.9
    assert auc([image.density == 4 for image in new], exported.exams["density_score"]) > 0.9
    assert set(exported.exams["assumed_prevalence"]) == {0.007}

    first = new[0].path
    snapshot = mr.predict(first, model=run.best).exams["cancer_score"][0]
    assert snapshot == pytest.approx(exported.exams["cancer_score"][0], rel=0.01)
    before, after = (
        mr.predict(first, model=model).candidates["score"].tolist()
        for model in ("format-3/model.onnx", "model.onnx")
    )
    assert after == pytest.approx(before, abs=1e-3)
    trained_on = mr.read_annotations("train.csv")
    assert set(read_seen(Path("model.onnx")).exposures(trained_on)) == {Exposure.TRAINING}


@pytest.mark.slow
def test_a_second_stage_on_the_same_table_does_not_fit_the_marks_head_again(tables):
    def marks_head(table, weights):
        flags = tables | {"weights": weights, "freeze_backbone": True, "epochs": 1, "steps": 2}
        last = mr.train(table, **flags).last
        return last, read_manifest(last, DetectorSettings).settings.breast_head.weights[EMBEDDING]

    first, once = marks_head("train.csv", tables["weights"])
    assert marks_head("train.csv", first)[1] == pytest.approx(once)
    assert marks_head("val.csv", first)[1] != marks_head("val.csv", tables["weights"])[1]


@pytest.mark.slow
def test_a_detector_without_the_network_takes_it_from_the_encoders_file(tables):
    def network(run):
        return EncoderWeights(open_model(run.last).network(BREAST))

    flags = tables | {"freeze_backbone": True, "epochs": 1, "steps": 3}
    taught = mr.train("train.csv", lr=0.1, **flags)
    joined = mr.train("train.csv", lr=0, encoder=taught.last, **flags)
    assert network(taught).head[f"{LAYERS[-1]}.kernel"].any()
    np.testing.assert_equal(network(joined).head, network(taught).head)


@pytest.mark.slow
def test_a_resumed_run_ends_as_one_that_never_stopped(tables):
    schedule = {"epochs": 2, "steps": 3, "batch_size": 2}
    whole = mr.train("train.csv", **schedule, **tables)
    stopped = mr.train("train.csv", time_limit=0, **schedule, **tables)
    assert stopped.epochs_done == 1
    with pytest.raises(mr.InputError, match="cannot change its size"):
        mr.train("train.csv", snapshot=stopped.last, breast_size=280)
    resumed = mr.train("train.csv", snapshot=stopped.last)
    expected, reached = (
        EncoderWeights(open_model(run.last).network(BREAST)).unpacked() for run in (whole, resumed)
    )
    for name, array in expected.items():
        np.testing.assert_allclose(reached[name], array, atol=2e-5, err_msg=name)
