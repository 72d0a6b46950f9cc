import os
from pathlib import Path

import pytest
from hypothesis import settings

from mammo_retina.cli.main import main
from mammo_retina.datasets.phantoms import write_phantoms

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


@pytest.fixture(scope="session")
def overfitted(phantom_table, tmp_path_factory):
    """The folder of a run that has learnt the phantoms by heart, from random weights."""
    folder = tmp_path_factory.mktemp("run")
    # Smaller masses miss the anchors, and what smaller tiles teach may fail on the whole image.
    command = f"""train csv {phantom_table} --val-annotations {phantom_table}
        --allow-patient-overlap --no-weights --no-random-transform --image-max-side 448
        --tile-size 128 --batch-size 4 --epochs 1 --steps 300 --lr 1e-3 --compute-val-loss
        --tensorboard-freq 100 --snapshot-path {folder}"""
    assert main(command.split()) == 0
    return folder
