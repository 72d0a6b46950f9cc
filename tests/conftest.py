import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from mammo_retina.cli.main import main
from mammo_retina.datasets.phantoms import write_phantoms
from mammo_retina.training.detector.recipe import COMPACT, PRESETS

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Fixed here, so that it does not depend on which test loads TensorFlow first.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each worker makes its own fixtures, so tests that share costly ones stay together."""
    for item in items:
        group = "overfitted" if "overfitted" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A worker cannot send a captured log that names a file whose name is not UTF-8."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MAMMO_RETINA_DATA"):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("MAMMO_RETINA_DATA does not name the folder of real data")
    return Path(os.environ["MAMMO_RETINA_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    os.environ["MAMMO_RETINA_KEYS"] = str(tmp_path_factory.mktemp("keys"))
    os.environ["MAMMO_RETINA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def phantom_table(tmp_path_factory):
    """annotations.csv of two patients: eight images, four of them with a mass."""
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=2)


def learn_by_heart(table, folder, seed=0):
    """Train from random weights until the phantoms' masses and attributes are learnt.

    Small images leave little tissue to mistake for a mass, and get anchors to match. The
    attributes weigh more than in the preset, under which they are the last thing learnt.
    """
    anchors = folder.with_suffix(".ini")
    anchors.write_text("[anchor_parameters]\nsizes = 12 24 48\n")
    command = f"""train csv {table} --val-annotations {table} --allow-patient-overlap
        --no-weights --no-random-transform --config {anchors} --image-max-side 192
        --tile-size 128 --batch-size 4 --epochs 1 --steps 240 --lr 1e-3 --seed {seed}
        --compute-val-loss --tensorboard-freq 80 --snapshot-path {folder}"""
    plan = replace(COMPACT, recipe=replace(COMPACT.recipe, attribute_weight=3))
    with patch.dict(PRESETS, compact=plan):
        assert main(command.split()) == 0
    return folder


@pytest.fixture(scope="session")
def overfitted(phantom_table, tmp_path_factory):
    """The folder of a run that has learnt the phantoms by heart."""
    return learn_by_heart(phantom_table, tmp_path_factory.mktemp("run"))
