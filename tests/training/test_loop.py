import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pytest

from mammo_retina import InputError
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.networks.snapshot import load_network, load_optimizer_state
from tests.training import toy


def weights(folder):
    return np.concatenate([w.ravel() for w in load_network(folder / "last.keras").get_weights()])


def history(snapshot):
    return read_manifest(snapshot, DetectorSettings).provenance["history"]


@contextmanager
def toy_process(folder, epochs=3, devices=1, **environment):
    command = [sys.executable, toy.__file__, str(folder), str(epochs), str(devices)]
    with subprocess.Popen(command, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("straight")
    toy.train(folder, task=toy.ToyTask(merits=[0.1, 0.5, 0.3]))
    return folder


def test_the_best_snapshot_is_of_the_best_epoch(straight):
    assert history(straight / "best.keras")[-1]["epoch"] == 2
    assert history(straight / "last.keras")[-1]["epoch"] == 3


def test_a_resumed_run_ends_where_a_straight_one_does(straight, tmp_path):
    assert toy.train(tmp_path, time_limit_minutes=0).epochs_done == 1
    toy.train(tmp_path)
    assert np.array_equal(weights(tmp_path), weights(straight))
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 1 + 3


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_snapshot(tmp_path):
    with pytest.raises(InputError, match="the loss is nan at step 6"):
        toy.train(tmp_path, task=toy.ToyTask(poisoned_from=20))
    assert np.isfinite(weights(tmp_path)).all()


def test_an_earlier_run_is_replaced_only_once_a_new_snapshot_exists(straight, tmp_path):
    def files():
        return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    folder = shutil.copytree(straight, tmp_path / "run")
    before, options = files(), {"overwrite": True, "tensorboard_every": 1}
    with pytest.raises(InputError, match="the loss is nan at step 3"):
        toy.train(folder, task=toy.ToyTask(poisoned_from=8), **options)
    assert files() == before
    toy.train(folder, replace(toy.SCHEDULE, epochs=1), **options)
    assert len(history(folder / "last.keras")) == 1
    assert not (folder / "best.keras").exists()
    assert len(list((folder / "tensorboard").iterdir())) == 1


@pytest.mark.slow
def test_sigkill_while_saving_leaves_the_last_snapshot_loadable(tmp_path):
    with toy_process(tmp_path, epochs=10_000) as process:
        while not ((tmp_path / "last.keras").exists() and list(tmp_path.glob(".partial-*.keras"))):
            assert process.poll() is None
    assert process.returncode == -9
    assert np.isfinite(weights(tmp_path)).all()
    steps = load_optimizer_state(tmp_path / "last.keras")[0]
    assert steps == 4 * history(tmp_path / "last.keras")[-1]["epoch"]


@pytest.mark.slow
def test_two_devices_update_as_one_does(straight, tmp_path):
    with toy_process(tmp_path, devices=2) as process:
        assert process.wait(120) == 0
    np.testing.assert_allclose(weights(tmp_path), weights(straight), atol=1e-4)


@contextmanager
def two_workers(folder):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in (0, 1)]
    with ExitStack() as stack:
        yield [stack.enter_context(toy_process(folder, TF_CONFIG=json.dumps(c))) for c in configs]


@pytest.mark.slow
def test_two_workers_resume_after_one_dies_and_update_as_one_device_does(straight, tmp_path):
    with two_workers(tmp_path) as (chief, other):
        while not (tmp_path / "last.keras").exists():
            assert chief.poll() is None
        other.kill()
    assert history(tmp_path / "last.keras")[-1]["epoch"] < 3
    with two_workers(tmp_path) as workers:
        assert [worker.wait(120) for worker in workers] == [0, 0]
    np.testing.assert_allclose(weights(tmp_path), weights(straight), atol=1e-4)


def test_the_rate_warms_up_and_then_follows_a_cosine_or_plateaus():
    cosine = replace(toy.SCHEDULE, learning_rate=1)
    assert [cosine.rate(step, []) for step in (0, 1, 2, 7)] == pytest.approx([0.5, 1, 1, 0.5])
    plateau = replace(cosine, decay="plateau")
    losses = [3, 2, 2.5, 2.1, 1]
    assert [plateau.rate(9, losses[:n]) for n in (3, 4, 5)] == pytest.approx([1, 0.1, 0.1])
