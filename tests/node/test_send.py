"""`send`, the addresses that both commands take, and TLS."""

import socket
import ssl
from argparse import Namespace
from contextlib import closing

import pydicom
import pytest

from mammo_retina.cli import serve
from mammo_retina.cli.main import main
from mammo_retina.errors import InputError
from mammo_retina.node import peers
from mammo_retina.node.intake import Intake
from mammo_retina.node.overview import overview
from mammo_retina.node.receiving import Listener
from mammo_retina.options.node import TlsOptions
from tests.node.network import LOOPBACK, Archive, instances, storescu, write_study
from tests.reporting.dicom.samples import OUTLINED, source, write


@pytest.fixture
def results(tmp_path):
    """Four objects of a run, and among them an image that must stay where it is."""
    written = write({source(tmp_path / "a.dcm"): [OUTLINED]}, tmp_path, cad_sr=True)
    source(written[0].with_name("image.dcm"))
    sent = instances(written)
    (tmp_path / "out").rename(tmp_path / "dicom")
    return sent


def tls_options(folder, name="ours"):
    files = {"tls_cert": f"{name}.pem", "tls_key": f"{name}.key", "tls_ca": "ours.pem"}
    return {option: folder / file for option, file in files.items()}


def test_a_run_s_results_are_sent_and_nothing_else(archive, results, tmp_path, capsys):
    assert main(["send", str(tmp_path), "--to", archive.address]) == 0

    assert {dataset.SOPInstanceUID for dataset in archive.received} == results
    assert "4 of 4 file(s) stored" in capsys.readouterr().out


def test_what_is_not_stored_is_named(archive, results, tmp_path, capsys):
    report = next(tmp_path.rglob("report.dcm"))
    report.write_bytes(report.read_bytes()[:-50])
    next(tmp_path.rglob("cad.dcm")).write_bytes(b"")
    assert main(["send", str(tmp_path), "--to", archive.address]) == 1
    errors = capsys.readouterr().err
    assert "cad.dcm was not sent" in errors
    assert "report.dcm was not sent" in errors

    archive.status = 0xA700
    assert main(["send", str(tmp_path), "--to", archive.address]) == 2
    assert capsys.readouterr().err.count("answered 0xA700") == 2


def test_an_archive_s_warning_is_shown(archive, results, tmp_path, capsys):
    archive.status = 0xB006
    assert main(["send", str(tmp_path), "--to", archive.address]) == 0

    printed = capsys.readouterr()
    assert printed.err.count("answered 0xB006 (Element Discarded)") == len(results)
    assert "4 of 4 file(s) stored" in printed.out


def test_the_node_refuses_to_start_on_windows(monkeypatch, tmp_path):
    monkeypatch.setattr(serve, "sys", Namespace(platform="win32"))
    with pytest.raises(InputError, match="not run on Windows"):
        serve.run(Namespace(spool=tmp_path, send_to="unused"))


def test_an_absent_archive_or_a_folder_without_results_is_an_error(results, tmp_path, capsys):
    with socket.socket() as not_listening:
        not_listening.bind((LOOPBACK, 0))
        address = f"PACS@{LOOPBACK}:{not_listening.getsockname()[1]}"
        assert main(["send", str(tmp_path), "--to", address]) == 2
        assert f"{address} cannot be reached" in capsys.readouterr().err
        assert main(["send", str(tmp_path / "typo"), "--to", address]) == 2
        assert "holds no DICOM results" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(peers, "find_spec", lambda _: None)

    assert main(["send", str(tmp_path), "--to", "unused"]) == 2
    assert main(["serve", "--spool", str(tmp_path), "--send-to", "unused"]) == 2
    assert capsys.readouterr().err.count("pip install 'mammo-retina[node]'") == 2


@pytest.mark.parametrize("text", ["PACS@localhost:104", "MY PACS@127.0.0.1:4242", "A@B@[::1]:1"])
def test_an_address_reads_back(text):
    assert str(peers.Archive.parse(text)) == text


@pytest.mark.parametrize(
    "text", ["localhost:104", "PACS@localhost", "P@h:65536", "X" * 17 + "@h:1"]
)
def test_a_bad_address_is_refused(text):
    with pytest.raises(InputError, match=r"AET@HOST:PORT|no AE title"):
        peers.Archive.parse(text)


def test_only_loopback_is_open_to_unnamed_callers():
    peers.check_exposure(LOOPBACK, ())
    peers.check_exposure("0.0.0.0", (peers.Caller.parse("PACS"),))
    with pytest.raises(InputError, match="--allow"):
        peers.check_exposure("0.0.0.0", ())


@pytest.mark.parametrize(("name", "status"), [("ours", 0), ("strangers", 2)])
def test_results_go_over_tls_only_to_a_trusted_archive(
    certificates, results, tmp_path, name, status
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / f"{name}.pem", certificates / f"{name}.key")
    with closing(Archive(context)) as archive:
        flags = ["--to", archive.address, f"--tls-ca={certificates / 'ours.pem'}"]
        assert main(["send", str(tmp_path), *flags]) == status

    assert len(archive.received) == (0 if status else len(results))


def test_images_come_over_tls_only_from_a_trusted_caller(certificates, spool, tmp_path):
    tls = peers.server_context(TlsOptions(**tls_options(certificates)))
    listener = Listener(LOOPBACK, 0, "MAMMORETINA", (), 10**6, tls)
    _, (file,) = write_study(tmp_path, ["RCC"])

    def as_(name):
        certificate, key, authority = tls_options(certificates, name).values()
        return "+tls", key, certificate, "+cf", authority, file

    with (
        listener.listening(Intake(spool)) as port,
        socket.create_connection((LOOPBACK, port)),  # A silent caller holds up no other.
    ):
        assert storescu(port, file)[0] != 0
        assert storescu(port, *as_("strangers"))[0] != 0
        assert list(overview(spool.folder)) == []
        status, output = storescu(port, *as_("ours"))
        assert status == 0, output
    (study,) = overview(spool.folder)
    assert study.uid == pydicom.dcmread(file).StudyInstanceUID
