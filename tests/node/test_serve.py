"""One running node, fed by DCMTK."""

import stat
from contextlib import closing

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.sr.codedict import codes

from mammo_retina.cli.main import main
from tests.imaging.dicom_builder import write_dicom
from tests.node.network import (
    LOOPBACK,
    PATIENT,
    QUICK_FLAGS,
    Archive,
    Node,
    instances,
    storescu,
    wait_until,
    write_study,
    write_volume,
)
from tests.node.steps import changed, description
from tests.reporting.dicom.checkers import assert_conformant, run
from tests.reporting.dicom.samples import evidence, values


@pytest.fixture(scope="module")
def archive():
    with closing(Archive()) as listening:
        yield listening


@pytest.fixture(scope="module")
def node(archive, tmp_path_factory):
    callers = [f"--allow=MODALITY@{LOOPBACK}", "--allow=ELSEWHERE@127.0.0.2"]
    flags = ["--quiet-time=0.3", "--max-size=1", "--dicom", *callers]
    with Node(tmp_path_factory.mktemp("node"), archive.address, *flags).running() as running:
        yield running


def saved(dataset, folder):
    path = folder / f"{dataset.SOPInstanceUID}.dcm"
    dataset.save_as(path, enforce_file_format=True)
    return path


def test_a_study_is_reported_as_predict_would_and_leaves_the_spool(node, archive, tmp_path):
    study, files = write_study(tmp_path)
    node.send(*files)

    assert node.settled(study).state == "done"
    report = archive.of(study)[-1]
    assert_conformant([saved(report, tmp_path)])
    assert (report.PatientName, set(evidence(report))) == (PATIENT, instances(files))
    assert archive.of(study, uid.ComprehensiveSRStorage)
    out = tmp_path / "out"
    flags = ["--cad-sr", "--no-overlays", f"--output-dir={out}", *QUICK_FLAGS]
    assert main(["predict", *map(str, files), *flags]) == 0
    predicted = pydicom.dcmread(next(out.rglob("cad.dcm")))
    assert values(report, codes.DCM.CertaintyOfFinding)
    assert report.ContentSequence == predicted.ContentSequence

    wait_until(lambda: not node.images())
    assert stat.S_IMODE(node.spool.stat().st_mode) == 0o700
    assert "Secret" not in node.log
    wait_until(lambda: b"Secret" not in (node.spool / "spool.sqlite").read_bytes())


def test_a_late_view_gives_a_report_on_all_views_that_replaces_the_first(node, archive, tmp_path):
    study, (early, late) = write_study(tmp_path, ["RCC", "RMLO"])
    node.send(early)
    node.settled(study)
    wait_until(lambda: not node.images())
    node.send(late)
    node.settled(study)

    first, second = archive.of(study)
    assert set(evidence(second)) == instances([early, late])
    (series,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert [r.ReferencedSOPInstanceUID for r in series.ReferencedSOPSequence] == [
        first.SOPInstanceUID
    ]
    states = archive.of(study, uid.GrayscaleSoftcopyPresentationStateStorage)[-2:]
    assert [state.PatientName for state in states] == [PATIENT] * 2
    assert_conformant([saved(dataset, tmp_path) for dataset in (second, *states)])


def test_a_study_sent_again_and_our_own_output_give_no_report(node, archive, tmp_path):
    study, (file,) = write_study(tmp_path, ["RCC"])
    node.send(file)
    node.settled(study)
    ours = [saved(d, tmp_path) for d in archive.received if study == d.StudyInstanceUID]
    node.send(file, *ours)
    node.send("--propose-implicit", file)

    assert node.settled(study).views == 1
    assert len([d for d in archive.received if study == d.StudyInstanceUID]) == len(ours) == 3


@pytest.mark.parametrize(
    ("syntax", "proposal"),
    [
        (uid.ExplicitVRBigEndian, "--propose-big"),
        (uid.DeflatedExplicitVRLittleEndian, "--propose-deflated"),
        (uid.RLELossless, "--propose-rle"),
        (uid.JPEG2000Lossless, "--propose-j2k-lossless"),
    ],
)
def test_other_encodings_and_classes_are_analysed(node, archive, tmp_path, syntax, proposal):
    tags = {"TransferSyntaxUID": syntax, "SOPClassUID": uid.SecondaryCaptureImageStorage}
    study, files = write_study(tmp_path, ["RCC"], **tags)
    node.send(proposal, *files)

    assert node.settled(study).notes == []
    assert values(archive.of(study)[0], codes.DCM.SummaryOfDetections) == ["111222"]


def test_a_damaged_view_is_set_aside_and_reported(node, archive, tmp_path, capsys):
    study, (sound, damaged) = write_study(tmp_path, ["RCC", "RMLO"])
    dataset = pydicom.dcmread(damaged)
    dataset.PixelData = dataset.PixelData[:100]
    node.send(saved(dataset, tmp_path), sound)

    assert node.settled(study).state == "failed"
    assert values(archive.of(study)[-1], codes.DCM.CADProcessingAndFindingsSummary) == ["111244"]
    (aside,) = wait_until(lambda: list((node.spool / "failed").iterdir()))
    assert main(["spool", str(node.spool)]) == 0
    printed = capsys.readouterr().out
    assert "0 waiting, 1 failed" in printed
    assert f"{aside}: the file is damaged" in printed

    node.send(damaged)
    assert node.settled(study).state == "done"
    assert values(archive.of(study)[-1], codes.DCM.CADProcessingAndFindingsSummary) == ["111242"]
    wait_until(lambda: not aside.exists())


def test_a_refused_report_is_sent_again_and_its_images_wait(node, archive, tmp_path):
    study, files = write_study(tmp_path, ["RCC"])
    archive.status = 0xA700
    try:
        node.send(*files)
        wait_until(lambda: f"{study}: {archive.address} answered 0xA700" in node.log)
        assert len(node.images()) == 1
    finally:
        archive.status = 0

    assert node.settled(study).state == "done"
    assert len(archive.of(study)) == 1


def test_what_cannot_be_taken_gets_a_status_and_the_next_object_still_can(node, tmp_path):
    pixels = np.zeros((1500, 1000), np.uint16)
    large = write_dicom(tmp_path / "large.dcm", pixels, PatientID="large")
    no_study = write_dicom(tmp_path / "a.dcm", np.zeros((8, 8), np.uint16), StudyInstanceUID=None)
    study, files = write_study(tmp_path, ["RCC"])
    _, output = storescu(node.port, "--no-halt", large, no_study, *files)

    answers = [line.split("(")[-1] for line in output.splitlines() if "Store Response" in line]
    assert answers == ["Refused: OutOfResources)", "Error: CannotUnderstand)", "Success)"]
    assert node.settled(study).state == "done"


def test_a_refused_view_is_in_the_report_and_a_volume_stops_no_sender(node, archive, tmp_path):
    study, (first, last, large) = write_study(tmp_path, ["LCC", "LMLO", "RCC"])
    large = changed(large, Rows=1500, Columns=1000, PixelData=bytes(3 * 10**6))
    status, _ = storescu(node.port, first, write_volume(first, frames=2), last, large)

    assert status != 0
    assert node.settled(study).state == "failed"
    text = description(archive.of(study)[-1])
    assert "Left CC: analysed" in text
    assert "Left MLO: analysed" in text
    assert "Right CC: failed, not analysed: the node refused it" in text


def test_an_archive_s_warning_is_logged_and_listed(node, archive, tmp_path):
    study, files = write_study(tmp_path, ["RCC"])
    archive.status = 0xB000
    try:
        node.send(*files)
        (note,) = node.settled(study).notes
    finally:
        archive.status = 0

    assert "stored with a warning" in note
    assert "0xB000" in note
    assert f"{study}: {note}" in node.log


@pytest.mark.parametrize(
    ("caller", "called", "accepted"),
    [
        ("MODALITY", "MAMMORETINA", True),
        ("STRANGER", "MAMMORETINA", False),
        ("ELSEWHERE", "MAMMORETINA", False),
        ("MODALITY", "OTHER", False),
    ],
)
def test_only_named_callers_get_an_echo(node, caller, called, accepted):
    status, lines = run("echoscu", "-aet", caller, "-aec", called, LOOPBACK, str(node.port))

    assert (status == 0, "Association Rejected" not in "".join(lines)) == (accepted, accepted)
