"""Dask workers that are short of memory, in this process and on loopback."""

import threading

import pytest
from distributed import Client, LocalCluster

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


def test_a_cluster_whose_workers_stay_paused_ends_the_run_and_says_why(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "PAUSE_LIMIT_SECONDS", 1)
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
