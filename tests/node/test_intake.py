"""Objects that the node does not keep: volumes, and views that it has no room for."""

import errno
import shutil
import socket
import tracemalloc
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.dsutils import encode

from mammo_retina.node.intake import Intake, header_file
from mammo_retina.node.overview import overview
from mammo_retina.node.receiving import Listener
from tests.node.network import LOOPBACK, storescu, wait_until, write_study, write_volume
from tests.node.steps import changed, description, examine, fates, images, receive, summary, work

ALL_CLEAR, INCOMPLETE = "111241", "111243"
MEGABYTE = 10**6


@contextmanager
def listening(intake, megabytes):
    listener = Listener(LOOPBACK, 0, "MAMMORETINA", (), megabytes * MEGABYTE, None)
    with listener.listening(intake) as port:
        yield port


def sent_with_peak_memory(port, *files):
    tracemalloc.start()
    status, output = storescu(port, *files)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return status, output, peak


@pytest.mark.parametrize("cause", ["size", "little room", "no room"])
def test_a_refused_breast_is_no_all_clear_until_it_comes(
    spool, analyst, tmp_path, monkeypatch, cause
):
    _, files = write_study(tmp_path)
    right, left, intake = files[:2], files[2:], Intake(spool)
    receive(spool, *left)
    assert [summary(report) for report in work(spool, analyst)] == [ALL_CLEAR]

    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    refused = right
    with monkeypatch.context() as patch, listening(intake, 1) as port:
        if cause == "size":
            refused = [changed(file, PixelData=bytes(2 * MEGABYTE)) for file in right]
        else:
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=20 * MEGABYTE))
        if cause == "no room":
            patch.setattr(Path, "write_bytes", no_room)
        assert storescu(port, "--no-halt", *refused)[1].count("Refused: OutOfResources") == 2
    intake.catch_up()

    (report,) = work(spool, analyst)
    assert summary(report) == INCOMPLETE
    assert description(report).count("failed, not analysed: the node refused it") == 2
    assert list(spool.folder.glob("*/*")) == []
    assert b"Secret" not in (spool.folder / "spool.sqlite").read_bytes()
    receive(spool, *right)
    assert [summary(report) for report in work(spool, analyst)] == [ALL_CLEAR]


def test_a_view_without_a_study_uid_makes_its_exam_incomplete(spool, analyst, tmp_path):
    study, (right, *left) = write_study(tmp_path, ["RCC", "LCC", "LMLO"])
    with listening(Intake(spool), 1) as port:
        assert "CannotUnderstand" in storescu(port, *left, changed(right, StudyInstanceUID=""))[1]

    (report,) = work(spool, analyst)
    assert (report.StudyInstanceUID, summary(report)) == (study, INCOMPLETE)
    assert "Right CC: failed, not analysed: the node refused it" in description(report)


def test_a_transfer_that_breaks_off_is_no_all_clear_until_the_view_comes(spool, analyst, tmp_path):
    _, (right, *left) = write_study(tmp_path, ["RCC", "LCC", "LMLO"])
    image, sender = pydicom.dcmread(changed(right, PixelData=bytes(2 * MEGABYTE))), AE()
    sender.add_requested_context(image.SOPClassUID, image.file_meta.TransferSyntaxUID)

    def break_off(event):
        if len(event.pdu) > MEGABYTE:
            event.assoc.dul.socket.socket.shutdown(socket.SHUT_WR)

    with listening(Intake(spool), 5) as port:
        association = sender.associate(LOOPBACK, port, ae_title="MAMMORETINA")
        association.bind(evt.EVT_PDU_SENT, break_off)
        assert not association.send_c_store(image)
        wait_until(lambda: list(overview(spool.folder)))
    receive(spool, *left)

    (report,) = work(spool, analyst)
    assert summary(report) == INCOMPLETE
    assert "Right CC: failed, not analysed: its transfer" in description(report)
    receive(spool, right)
    assert [summary(report) for report in work(spool, analyst)] == [ALL_CLEAR]


def test_refusing_a_view_that_was_analysed_changes_nothing(spool, analyst, tmp_path, monkeypatch):
    _, files = write_study(tmp_path, ["RCC"])
    receive(spool, *files)
    work(spool, analyst)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=20 * MEGABYTE))
    with listening(Intake(spool), 1) as port:
        assert storescu(port, *files)[0] != 0

    assert work(spool, analyst) == []


@pytest.mark.parametrize("limit", [1, 200])
def test_a_volume_passes_without_being_held_or_stored(spool, analyst, tmp_path, limit):
    _, (first, last) = write_study(tmp_path, ["RCC", "RMLO"])
    volume = write_volume(first, frames=25)
    with listening(Intake(spool), limit) as port:
        status, output, peak = sent_with_peak_memory(port, first, volume, last)

    assert status == 0, output
    assert peak < volume.stat().st_size / 4
    assert sum(file.stat().st_size for file in images(spool)) < MEGABYTE
    (report,) = work(spool, analyst)
    assert fates(report) == ["Right CC: analysed", "Right MLO: analysed", "Right CC: unsuitable"]
    assert summary(report) == ALL_CLEAR


def test_a_view_over_the_limit_is_not_held_in_memory(spool, tmp_path):
    _, (file,) = write_study(tmp_path, ["RCC"])
    large = changed(file, Rows=5000, Columns=5000, PixelData=bytes(50 * MEGABYTE))
    with listening(Intake(spool), 1) as port:
        _, output, peak = sent_with_peak_memory(port, large)

    assert "Refused: OutOfResources" in output
    assert peak < large.stat().st_size / 4


def test_a_large_view_within_the_limit_arrives_whole(spool, tmp_path):
    _, (file,) = write_study(tmp_path, ["RCC"])
    pixels = bytes(range(250)) * 24_000
    with listening(Intake(spool), 7) as port:
        assert storescu(port, changed(file, Rows=2000, Columns=1500, PixelData=pixels))[0] == 0

    assert [pydicom.dcmread(kept).PixelData == pixels for kept in images(spool)] == [True]


def test_a_study_is_not_quiet_while_a_volume_arrives(spool, analyst, tmp_path, monkeypatch):
    _, (file,) = write_study(tmp_path, ["RCC"])
    receive(spool, file)
    examine(spool, analyst)
    spool._change("UPDATE studies SET quiet_since = quiet_since - 7200")
    intake, taken = Intake(spool), []
    monkeypatch.setattr(
        intake, "store_header", lambda *_: taken.append(spool.take_quiet_exam(3600)) or 0
    )
    with listening(intake, 200) as port:
        storescu(port, write_volume(file, frames=2))

    assert taken == [None]
    assert spool.take_quiet_exam(0)


@pytest.mark.parametrize("syntax", uid.UncompressedTransferSyntaxes)
def test_a_header_is_made_of_whole_elements_wherever_the_object_is_cut(tmp_path, syntax):
    _, (file,) = write_study(tmp_path, ["RCC"], TransferSyntaxUID=syntax)
    image = pydicom.dcmread(file)
    content = encode(image, syntax.is_implicit_VR, syntax.is_little_endian, syntax.is_deflated)
    for length in [*range(0, 1500, 53), len(content)]:
        made = header_file(content[:length], syntax, image.SOPClassUID, image.SOPInstanceUID)
        header = pydicom.dcmread(BytesIO(made))
        assert all(element == image[element.tag] for element in header)

    assert set(image.keys()) - set(header.keys()) == {0x7FE0_0010}
