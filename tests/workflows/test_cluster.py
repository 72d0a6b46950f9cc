import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from mammo_retina.cli.main import main
from mammo_retina.datasets.exams import list_exams
from mammo_retina.datasets.phantoms import write_phantoms
from mammo_retina.domain.result import Status
from mammo_retina.options.models import ModelOptions
from mammo_retina.workflows.analysis import analyse_exams
from mammo_retina.workflows.models import open_predictor

pytestmark = pytest.mark.slow

TABLES = ("detections.csv", "candidates.csv", "images.csv", "breasts.csv")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("exams"), patients=5)


@pytest.fixture(scope="module")
def expected(table):
    return predicted(table, "alone")


@pytest.fixture(scope="module")
def scheduler():
    """A real `dask scheduler` with two `dask worker` processes, all on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1"]
    with ExitStack() as stack:
        for role in (["scheduler", "--port", str(port)], worker, worker):
            process = subprocess.Popen([sys.executable, "-m", "dask", *role, *local])
            stack.callback(process.wait, 30)
            stack.callback(process.terminate)
        yield address


def predicted(table, name, *flags):
    folder = table.parent / name
    assert main(["predict", str(table), "--outline", "--output-dir", str(folder), *flags]) == 0
    pictures = sorted(file.relative_to(folder) for file in folder.rglob("*.png"))
    return [(folder / each).read_text() for each in TABLES], pictures


def killing(always, once, marker):
    """Kills its worker every time for one patient, and once for another."""

    def finish(analysis):
        patient, analysed = analysis.result.identity.patient_id, analysis.result.images[0].analysed
        if analysed and (patient == always or (patient == once and marker.exists())):
            if patient == once:
                marker.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return analysis.result

    return finish


def test_local_workers_give_the_tables_of_one_process(table, expected):
    assert predicted(table, "workers", "--workers", "2") == expected


def test_a_cluster_gives_the_tables_of_one_process(table, expected, scheduler):
    assert predicted(table, "cluster", "--scheduler", scheduler) == expected


def test_a_worker_with_another_release_is_refused(table, scheduler, monkeypatch, capsys):
    monkeypatch.setattr("mammo_retina.workflows.cluster.version", lambda _: str(os.getpid()))
    output = f"--output-dir={table.parent / 'refused'}"
    assert main(["predict", str(table), output, "--scheduler", scheduler]) == 2
    assert "install the same release" in capsys.readouterr().err


def test_evaluate_scores_the_same_on_a_cluster(table, scheduler):
    for name, flags in (("here", []), ("there", ["--scheduler", scheduler])):
        assert (
            main(["evaluate", "csv", str(table), f"--output-dir={table.parent / name}", *flags])
            == 0
        )
    for name in ("detections.csv", "breasts.csv"):
        assert (table.parent / "here" / name).read_text() == (
            table.parent / "there" / name
        ).read_text()


def test_a_killed_client_resumes(table, expected, scheduler, capsys):
    folder = table.parent / "killed"
    command = ["predict", table, "--outline", "--output-dir", folder, "--scheduler", scheduler]
    client = subprocess.Popen([sys.executable, "-m", "mammo_retina", *command])
    breasts = folder / "breasts.csv"
    while client.poll() is None and not (breasts.exists() and breasts.read_text().count("\n") > 1):
        time.sleep(0.01)
    client.kill()
    assert client.wait() == -signal.SIGKILL
    assert predicted(table, "killed", "--scheduler", scheduler) == expected
    assert "by an earlier run" in capsys.readouterr().err


def test_only_an_exam_that_always_kills_its_worker_fails(table, tmp_path):
    options, exams = ModelOptions(workers=2, image_max_side=256), list_exams([table])
    predictor, marker = open_predictor(options), tmp_path / "not yet killed"
    marker.touch()
    results = list(
        analyse_exams(predictor, exams, killing("phantom-02", "phantom-04", marker), options)
    )
    assert not marker.exists()
    assert {image.status for image in results.pop(1).images} == {Status.FAILED}
    assert results == [predictor(exam) for exam in (exams[0], *exams[2:])]


def test_local_workers_listen_on_loopback_alone(table):
    options, own = ModelOptions(workers=1), psutil.Process()
    earlier = set(own.children(recursive=True))  # Such as another test's browser.
    outcomes = analyse_exams(open_predictor(options), list_exams([table]), id, options)
    next(outcomes)
    family = {own, *own.children(recursive=True)} - earlier
    sockets = [s for p in family if p.status() != "zombie" for s in p.net_connections()]
    outcomes.close()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
