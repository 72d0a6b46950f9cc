"""Dask workers that cannot work, in this process and on loopback."""

import importlib
import threading
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster
from PIL import Image

import mammo_retina as mr
from mammo_retina.errors import InputError
from mammo_retina.options.models import ModelOptions
from mammo_retina.workflows import cluster

LOCAL = {
    "protocol": "tcp://",
    "host": cluster.LOOPBACK,
    "dashboard_address": f"{cluster.LOOPBACK}:0",
    "worker_dashboard_address": f"{cluster.LOOPBACK}:0",
    "scheduler_kwargs": {"dashboard": False},
}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(cluster, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "IDLE_LIMIT_SECONDS", 1)


class Unimportable:
    """Pickles as an object does whose class the worker cannot import."""

    def score_image(self, image):
        return 0.5

    def __reduce__(self):
        return importlib.import_module, ("only_on_the_client",)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Unimportable(), "a worker cannot load Unimportable .*only_on_the_client"),
        (SimpleNamespace(score_image=abs, lock=threading.Lock()), "cannot be sent to workers"),
    ],
)
def test_a_model_that_cannot_reach_a_worker_ends_the_run(tmp_path, model, cause):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    with (
        LocalCluster(n_workers=1, processes=False, memory_limit=0, **LOCAL) as workers,
        pytest.raises(InputError, match=cause),
    ):
        mr.predict(tmp_path / "a.png", model=model, scheduler=workers.scheduler_address)


def test_a_cluster_without_workers_ends_the_run():
    with (
        LocalCluster(n_workers=0, **LOCAL) as empty,
        Client(empty) as client,
        pytest.raises(InputError, match="no worker is running"),
    ):
        cluster._first_done(client, [client.submit(abs, -1)])


def test_a_cluster_whose_workers_stay_paused_ends_the_run_and_says_why(caplog):
    with (
        LocalCluster(n_workers=1, processes=False, memory_limit="1MB", **LOCAL) as workers,
        Client(workers) as client,
    ):
        while "paused" not in {w["status"] for w in client.scheduler_info()["workers"].values()}:
            threading.Event().wait(0.05)
        with pytest.raises(InputError, match="larger --memory-limit"):
            cluster._first_done(client, [client.submit(abs, -1)])

    assert caplog.text.count("Dask has paused 1 worker(s) for lack of memory; waiting") == 1


@pytest.mark.slow
def test_local_workers_have_no_limit_to_be_paused_at():
    with cluster._client(ModelOptions(workers=1)) as client:
        (worker,) = client.scheduler_info()["workers"].values()

    assert not worker["memory_limit"]
