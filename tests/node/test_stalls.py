"""Peers and models that stall. Every wait ends, and SIGTERM ends the node."""

import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pydicom
import pytest
from pynetdicom import evt
from pynetdicom.pdu import A_RELEASE_RQ, P_DATA_TF

from mammo_retina.node import peers, receiving, sending
from mammo_retina.node.intake import Intake
from mammo_retina.node.spool import open_spool
from mammo_retina.options.node import TlsOptions
from tests.node.network import LOOPBACK, Node, wait_until, write_study
from tests.node.steps import SEAL, write_model
from tests.reporting.dicom.samples import OUTLINED, source, write

# Far above the limits that these tests set, and below pynetdicom's own.
PATIENCE = 25


def trickle(connection, kind, seconds_apart, ended):
    """Announce a PDU of 65,536 bytes, and send one now and then."""
    with suppress(OSError):
        connection.sendall(bytes([kind, 0, 0, 1, 0, 0]))
        while not ended.wait(seconds_apart):
            connection.sendall(b"\0")


@contextmanager
def stalling_archive(seconds_apart=3600, tls=None):
    """Yields its address, and an event that is set once it has begun to answer a request."""
    answering, ended = threading.Event(), threading.Event()

    def answer():
        connection = server.accept()[0]
        with tls.wrap_socket(connection, server_side=True) if tls else connection as connection:
            connection.recv(65536)
            answering.set()
            trickle(connection, 2, seconds_apart, ended)

    with socket.create_server((LOOPBACK, 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        try:
            yield f"PACS@{LOOPBACK}:{server.getsockname()[1]}", answering
        finally:
            ended.set()


def deliver(address, report=None, tls=None):
    with sending.Sender(peers.Archive.parse(address), "US", tls).connected() as store:
        return store(report)


@pytest.mark.parametrize(("seconds_apart", "uses_tls"), [(3600, False), (0.1, False), (3600, True)])
def test_an_answer_that_never_ends_is_given_up(monkeypatch, certificates, seconds_apart, uses_tls):
    monkeypatch.setattr(sending, "ANSWER_SECONDS", 1)
    ours = theirs = None
    if uses_tls:
        ours = peers.client_context(TlsOptions(tls_ca=certificates / "ours.pem"))
        theirs = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        theirs.load_cert_chain(certificates / "ours.pem", certificates / "ours.key")
    with ThreadPoolExecutor(1) as pool, stalling_archive(seconds_apart, theirs) as (address, _):
        error = pool.submit(deliver, address, tls=ours).exception(PATIENCE)

    assert "did not answer within 1 s" in str(error)


@pytest.mark.parametrize("request_kind", [P_DATA_TF, A_RELEASE_RQ])
def test_a_stall_at_a_store_or_at_the_release_ends_too(
    archive, monkeypatch, tmp_path, request_kind
):
    monkeypatch.setattr(sending, "ANSWER_SECONDS", 4)
    report = pydicom.dcmread(write({source(tmp_path / "a.dcm"): [OUTLINED]}, tmp_path)[0])
    ended = threading.Event()

    def stall(event):
        if isinstance(event.pdu, request_kind):
            trickle(event.assoc.dul.socket.socket, 4, 0.1, ended)

    archive.server.bind(evt.EVT_PDU_RECV, stall)
    with ThreadPoolExecutor(1) as pool:
        try:
            error = pool.submit(deliver, archive.address, report).exception(PATIENCE)
        finally:
            ended.set()

    # An object that the archive has acknowledged is stored, whatever becomes of the release.
    assert type(error) is (ConnectionError if request_kind is P_DATA_TF else type(None))


def test_a_caller_that_trickles_is_cut_off(spool, monkeypatch):
    monkeypatch.setattr(receiving, "REQUEST_SECONDS", 1)
    listener, ended = receiving.Listener(LOOPBACK, 0, "US", (), 10**6, None), threading.Event()
    with (
        ThreadPoolExecutor(1) as pool,
        listener.listening(Intake(spool)) as port,
        socket.create_connection((LOOPBACK, port)) as caller,
    ):
        try:
            assert pool.submit(trickle, caller, 1, 0.1, ended).exception(PATIENCE) is None
        finally:
            ended.set()


def assert_stops_at_sigterm(node):
    node.process.terminate()
    assert node.process.wait(60) == 0
    assert "has not stopped" not in node.log
    assert "Traceback" not in node.log


def test_sigterm_ends_a_node_whose_archive_caller_and_model_all_stall(tmp_path):
    code = f"""import pathlib, time
def score_image(image):
    if image.view == "MLO":
        pathlib.Path({str(tmp_path / "stalled")!r}).touch()
        time.sleep(3600)
    return 0.1
"""
    with stalling_archive() as (address, answering):
        node = Node(tmp_path, address, "--quiet-time=0", model=write_model(tmp_path, code))
        with node.running(), socket.create_connection((LOOPBACK, node.port)) as caller:
            node.send(*write_study(tmp_path, ["RCC"])[1])
            wait_until(answering.is_set)
            node.send(*write_study(tmp_path, ["RMLO"])[1])
            wait_until((tmp_path / "stalled").exists)
            caller.sendall(bytes([1, 0, 0, 1, 0, 0]))
            assert_stops_at_sigterm(node)

    with open_spool(node.spool, SEAL) as spool:
        assert spool.take_image().attempts == 1
        assert spool.next_delivery()


@pytest.mark.slow
def test_sigterm_ends_a_node_whose_model_never_loads(archive, tmp_path):
    loading = tmp_path / "loading"
    code = f"import time\nopen({str(loading)!r}, 'w').close()\ntime.sleep(3600)\n"
    node = Node(tmp_path, archive.address, model=write_model(tmp_path, code))
    node.launch()
    try:
        wait_until(loading.exists)
        assert_stops_at_sigterm(node)
    finally:
        node.kill()


@pytest.mark.slow
def test_sigterm_ends_a_node_that_hangs_where_it_cannot_be_told(tmp_path):
    script = f"""import os, signal, sys, time
from mammo_retina.cli import main, serve
from mammo_retina.node import serving
serve.STOPPING_SECONDS = 0.1
serving.serve = lambda *_: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(3600))
main.main(["serve", "--spool", {str(tmp_path)!r}, "--send-to", "unused"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)

    assert (done.returncode, b"exits now" in done.stderr) == (0, True)
