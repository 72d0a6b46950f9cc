import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mammo_retina import Detection, InputError, read_annotations
from mammo_retina.atomic import sole_writer
from mammo_retina.cli.main import main
from mammo_retina.datasets.phantoms import write_phantoms
from mammo_retina.inference.loading import Needs
from mammo_retina.inference.model import ModelDescription
from mammo_retina.inference.predictor import Predictor
from mammo_retina.inference.spec import PredictorSpec
from mammo_retina.model_files.manifest import MANIFEST, Manifest
from mammo_retina.model_files.seen import Exposure, SeenRecord, read_seen
from mammo_retina.options.checking import checked
from mammo_retina.options.cross_validate import CrossValidateOptions
from mammo_retina.workflows import cross_validate as module
from mammo_retina.workflows.cross_validate import cross_validate
from mammo_retina.workflows.training_run import TrainResult


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Six patients with two small views each, and a bright mass in every view."""
    folder, rows = tmp_path_factory.mktemp("six"), ["path,x1,y1,x2,y2,class_name,patient_id"]
    for number in range(12):
        pixels = np.zeros((80, 80), np.uint8)
        pixels[5:75, :50] = np.random.default_rng(number).integers(110, 130, (70, 50))
        pixels[30:44, 15:29] = 250
        Image.fromarray(pixels).save(folder / f"{number}.png")
        rows.append(f"{number}.png,15,30,29,44,mass,p{number // 2}")
    (folder / "annotations.csv").write_text("\n".join(rows))
    return folder / "annotations.csv"


class FakeModel:
    needs, seen = Needs(), SeenRecord

    def __init__(self, file):
        self.description = ModelDescription(file.name, "", str(file), ("mass",), 0.5)
        found = file.parent.name != "fold-1"
        self.marks = (Detection((15, 30, 29, 44), "mass", 0.9),) * found

    def examine(self, image):
        return None

    def judge(self, images, reload):
        return [image.result(candidates=self.marks) for image in images]


@pytest.fixture
def trainings(tmp_path, monkeypatch):
    """In the place of networks: fold 1's model finds nothing, and the others find every mass."""

    def train_on(training, validation, plan, options):
        trainings.append((options.snapshot_path.name, training, validation))
        with sole_writer(options.snapshot_path):
            seen = trainings.inherited.adding(training, validation)
            with zipfile.ZipFile(options.snapshot_path / "last.keras", "w") as archive:
                archive.writestr(MANIFEST, Manifest("", {}, seen.stored_in({})).encode())
        return TrainResult(options.snapshot_path, 1, 1, [])

    def open_predictor(options):
        return Predictor(PredictorSpec(force=True), FakeModel(options.model))

    class Trainings(list):
        inherited = SeenRecord()

    trainings = Trainings()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(module, "train_on", train_on)
    monkeypatch.setattr(module, "open_predictor", open_predictor)
    return trainings


def run(table, **options):
    given = {"annotations": table, "output_dir": "cv", "folds": 3, **options}
    return cross_validate(checked(CrossValidateOptions, given))


def test_folds_run_apart_and_pool_what_each_model_has_not_seen(table, trainings):
    assert run(table, fold=2).unfinished == [1, 3]
    moved = shutil.copytree(table.parent, "elsewhere") + "/annotations.csv"
    assert run(moved, fold=3, output_dir="other-machine").unfinished == [1, 2]
    shutil.copytree("other-machine/fold-3", "cv/fold-3")
    result = run(table)
    assert [name for name, *_ in trainings] == ["fold-2", "fold-3", "fold-1"]

    splits = pd.read_csv("cv/splits.csv").drop(columns="path").drop_duplicates()
    assert len(splits) == 6
    assert ((splits == "test").sum(axis=1) == 1).all()
    for name, *sets in trainings:
        roles = splits.groupby(name.replace("-", "_"))["patient_id"].agg(set)
        assert [{i.patient_id for i in images} for images in sets] == [roles.train, roles.val]

    spread = result.spread.set_index(["section", "metric"]).loc["froc", "mean_sensitivity"]
    assert list(spread[["fold_1", "fold_2", "fold_3"]]) == [0, 1, 1]
    assert (spread["mean"], spread["sd"]) == pytest.approx((2 / 3, 3**-0.5))
    metrics = json.loads(Path("cv/metrics.json").read_text())
    assert (metrics["title"], metrics["froc"]["all"]["images"]) == (None, 12)
    assert metrics["froc"]["all"]["mean_sensitivity"] == pytest.approx(2 / 3)


def test_patients_that_the_first_weights_have_seen_are_scored_apart(table, trainings):
    trainings.inherited = SeenRecord().adding(read_annotations(table)[:1])
    metrics = run(table).evaluation.metrics
    assert (metrics["froc"]["all"]["images"], metrics["seen"]["froc"]["all"]["images"]) == (10, 2)


def test_folds_of_other_settings_or_in_use_are_refused(table, trainings):
    run(table, fold=1)
    with pytest.raises(InputError, match="other tables or settings"):
        run(table, lr=0.5)
    with sole_writer(Path("cv/fold-2")):
        assert run(table, fold=3).unfinished == [2]
        with pytest.raises(InputError, match="another run is writing"):
            run(table, overwrite=True)
    run(table, fold=2, lr=0.5, output_dir="other")
    shutil.copytree("other/fold-2", "cv/fold-2", dirs_exist_ok=True)
    with pytest.raises(InputError, match="fold-2 belongs to another"):
        run(table)
    with pytest.raises(InputError, match="--no-evaluation cannot be used"):
        run(table, no_evaluation=True)


def test_a_cross_validation_that_release_0_2_began_goes_on(table, trainings):
    shutil.copytree(table.parent, "six")
    shutil.copytree(Path(__file__).parents[1] / "released/results-0.2/cross-validated", "cv")
    assert run("six/annotations.csv", lr=0.01).unfinished == []
    with pytest.raises(InputError, match="other tables or settings"):
        run("six/annotations.csv")


@pytest.mark.slow
def test_a_stopped_cross_validation_resumes_to_its_scores(tmp_path, capsys):
    table = write_phantoms(tmp_path / "phantoms", patients=6)
    command = f"""cross-validate csv {table} --folds 2 --weights bundled --freeze-backbone
        --epochs 2 --steps 1 --batch-size 1 --tile-size 64 --output-dir {tmp_path}""".split()
    assert main([*command, "--time-limit", "0"]) == 0
    assert "not finished: 1, 2" in capsys.readouterr().out
    assert main(command) == 0
    assert "Mean sensitivity over the folds" in capsys.readouterr().out
    assert list(pd.read_csv(tmp_path / "fold-1/log.csv")["epoch"]) == [1, 2]
    assert len(pd.read_csv(tmp_path / "images.csv").query("status == 'analysed'")) == 24
    exposures = read_seen(tmp_path / "fold-1/best.keras").exposures(read_annotations(table))
    roles = {"train": Exposure.TRAINING, "val": Exposure.VALIDATION, "test": Exposure.UNSEEN}
    assert exposures == [roles[role] for role in pd.read_csv(tmp_path / "splits.csv")["fold_1"]]
