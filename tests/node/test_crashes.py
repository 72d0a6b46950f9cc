"""Files that kill the analysis, and kills of the node itself."""

import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pydicom
import pytest

from mammo_retina.node import process, serving
from mammo_retina.node.overview import overview
from mammo_retina.node.spool import open_spool
from tests.node.network import (
    LOOPBACK,
    Node,
    free_port,
    instances,
    storescu,
    wait_until,
    write_study,
)
from tests.node.steps import SEAL, description, receive, write_model
from tests.reporting.dicom.checkers import program
from tests.reporting.dicom.samples import evidence


@pytest.fixture(autouse=True)
def _fragile_analyst_importable(monkeypatch):
    """Also in the process that the node starts."""
    monkeypatch.syspath_prepend(Path(__file__).parent)


@contextmanager
def waiting_in_spool(folder, files):
    with open_spool(folder, SEAL) as spool:
        receive(spool, *files)
        yield spool


def serve_until_settled(folder, archive):
    from fragile_analyst import FragileAnalyst

    options = serving.ServeOptions(
        spool=folder,
        send_to=archive.address,
        port=0,
        quiet_time=0,
        model=write_model(folder.parent),
    )
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        node = pool.submit(serving.serve, options, stop, FragileAnalyst)
        try:
            wait_until(lambda: node.done() or all(s.state != "waiting" for s in overview(folder)))
        finally:
            stop.set()
        node.result()


def test_a_file_that_kills_the_analysis_is_set_aside_and_blocks_nothing(archive, tmp_path):
    study, files = write_study(tmp_path, ["RMLO", "RCC"])
    other, other_files = write_study(tmp_path, ["LCC"])
    with waiting_in_spool(tmp_path / "spool", files + other_files):
        pass
    serve_until_settled(tmp_path / "spool", archive)

    assert [report.StudyInstanceUID for report in archive.received] == [other, study]
    (report,) = archive.of(study)
    assert "Right MLO: failed, not analysed: the analysis crashed" in description(report)
    assert set(evidence(report)) == instances(files)
    assert instances((tmp_path / "spool" / "failed").iterdir()) == instances(files[:1])


@pytest.mark.slow
def test_a_report_that_fails_is_given_up_and_holds_up_no_other(archive, tmp_path, caplog):
    unwritable, files = write_study(tmp_path, ["RCC"], PatientID="unwritable")
    other, other_files = write_study(tmp_path, ["RCC"])
    with waiting_in_spool(tmp_path / "spool", files + other_files):
        pass
    serve_until_settled(tmp_path / "spool", archive)

    assert [report.StudyInstanceUID for report in archive.received] == [other]
    assert caplog.text.count(f"{unwritable}: no report could be written") == 1
    with open_spool(tmp_path / "spool", SEAL) as spool:
        assert spool.take_quiet_exam(-(10**9)) is None
    assert instances((tmp_path / "spool" / "images").iterdir()) == instances(files)


@pytest.mark.slow
def test_an_exam_whose_judging_hangs_gets_one_try_and_a_report(
    archive, tmp_path, monkeypatch, caplog
):
    study, files = write_study(tmp_path, ["RCC"], PatientID="hanging")
    with waiting_in_spool(tmp_path / "spool", files):
        pass
    monkeypatch.setattr(process, "TIME_LIMIT_SECONDS", 10)
    serve_until_settled(tmp_path / "spool", archive)

    (report,) = archive.of(study)
    assert "Right CC: failed, not analysed: the exam was not judged" in description(report)
    assert caplog.text.count("could not be judged") == 1


@pytest.mark.slow
def test_a_file_that_hangs_or_keeps_killing_the_node_is_set_aside(archive, tmp_path, monkeypatch):
    study, files = write_study(tmp_path, ["RCC", "RML"])
    with waiting_in_spool(tmp_path / "spool", files[:1]) as spool:
        for _ in range(serving.MOST_ATTEMPTS):
            spool.take_image()
        receive(spool, files[1])
    monkeypatch.setattr(process, "TIME_LIMIT_SECONDS", 10)
    serve_until_settled(tmp_path / "spool", archive)

    (report,) = archive.of(study)
    assert "Right CC: failed, not analysed: the node died 5 times" in description(report)
    assert "Right ML: failed, not analysed: its analysis took more than 10" in description(report)


@pytest.mark.slow
def test_kills_and_an_absent_archive_lose_nothing(tmp_path):
    studies = dict(write_study(tmp_path, ["RCC", "RMLO"]) for _ in range(8))
    port, stored = free_port(), tmp_path / "stored"
    node = Node(tmp_path, f"PACS@{LOOPBACK}:{port}", "--quiet-time=0.2")
    stored.mkdir()
    moments, unsent = random.Random(0), list(studies.values())

    def send():
        while unsent and storescu(node.port, *unsent[-1])[0] == 0:
            unsent.pop()

    def work_and_die():
        with ThreadPoolExecutor(1) as pool, node.running():
            pool.submit(send)
            time.sleep(moments.uniform(0.2, 1.2))

    work_and_die()
    work_and_die()
    with subprocess.Popen([program("storescp"), "-od", stored, str(port)]) as storescp:
        try:
            work_and_die()
            work_and_die()
            with node.running():
                send()
                assert [node.settled(study).state for study in studies] == ["done"] * len(studies)
                node.process.terminate()
                assert node.process.wait(60) == 0
        finally:
            storescp.kill()

    reports = [pydicom.dcmread(file) for file in stored.iterdir()]
    replaced = {
        element.value
        for report in reports
        for predecessor in report.get("PredecessorDocumentsSequence", ())
        for element in predecessor.iterall()
        if element.keyword == "ReferencedSOPInstanceUID"
    }
    current = [report for report in reports if report.SOPInstanceUID not in replaced]
    assert len(current) == len(studies)
    for report in current:
        assert set(evidence(report)) == instances(studies[report.StudyInstanceUID])
    assert list(node.spool.glob("*/*")) == []
