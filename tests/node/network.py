"""A node, an archive and senders, all on loopback, and studies to pass between them."""

import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, evt

from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.node.overview import overview
from tests.imaging.dicom_builder import write_dicom
from tests.reporting.dicom.checkers import run
from tests.reporting.dicom.orthanc import LOOPBACK, free_port

PATIENT = "Secret^Name"
VIEWS = ("RCC", "RMLO", "LCC", "LMLO")
# These tests are about plumbing, so the model sees tiny images and keeps any mark.
QUICK = {"image_max_side": 192, "score_threshold": 0.0, "max_detections": 2, "threads": 1}
QUICK_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]


def write_study(folder, views=VIEWS, **tags):
    """Returns the study's UID and its files."""
    study, files = tags.pop("StudyInstanceUID", None) or uid.generate_uid(), []
    # Without accessions, one patient's studies of one date could be one exam.
    tags = {"AccessionNumber": study[-12:]} | tags
    for seed, name in enumerate(views):
        pixels, _ = draw_phantom(
            np.random.default_rng(seed), name[0], name[1:], density=2, birads=5
        )
        known = {"StudyInstanceUID": study, "PatientName": PATIENT, "ImageLaterality": name[0]}
        path = folder / study / f"{name}-{uuid.uuid4().hex}.dcm"
        files.append(write_dicom(path, pixels[::3, ::3], ViewPosition=name[1:], **known | tags))
    return study, files


def write_volume(file, frames, **tags):
    """Tomosynthesis of the file's view, of 2 MB a frame."""
    view = pydicom.dcmread(file)
    shared = ("StudyInstanceUID", "PatientName", "AccessionNumber", "ImageLaterality")
    tags = {keyword: view[keyword].value for keyword in (*shared, "ViewPosition")} | {
        "SOPClassUID": uid.BreastTomosynthesisImageStorage,
        "ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "NONE"],
        "NumberOfFrames": frames,
        "PixelData": bytes(frames * 2 * 10**6),
        **tags,
    }
    return write_dicom(file.with_suffix(".tomo"), np.zeros((1000, 1000), np.uint16), **tags)


def instances(files):
    return {pydicom.dcmread(file).SOPInstanceUID for file in files}


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"still false after {seconds} s: {condition}")
        time.sleep(0.05)
    return result


def storescu(port, *arguments, caller="MODALITY"):
    """The exit status and the output of DCMTK's sender."""
    titles = ("-aet", caller, "-aec", "MAMMORETINA")
    status, lines = run("storescu", "-v", "-R", *titles, LOOPBACK, str(port), *arguments)
    return status, "\n".join(lines)


class Archive:
    """It keeps all that it is sent, in order, and answers with `status`."""

    def __init__(self, tls=None):
        self.received, self.status = [], 0
        self._entity = AE("PACS")
        self._entity.supported_contexts = AllStoragePresentationContexts
        handlers = [(evt.EVT_C_STORE, self._store)]
        self.server = self._entity.start_server((LOOPBACK, 0), False, tls, handlers)
        self.address = f"PACS@{LOOPBACK}:{self.server.server_address[1]}"

    def close(self):
        self._entity.shutdown()

    def of(self, study, kind=uid.MammographyCADSRStorage):
        return [d for d in self.received if (d.StudyInstanceUID, d.SOPClassUID) == (study, kind)]

    def _store(self, event):
        if not (status := self.status):
            event.dataset.file_meta = event.file_meta
            self.received.append(event.dataset)
        return status


class Node:
    """`mammo-retina serve`, in a process of its own."""

    def __init__(self, folder, send_to, *flags, model=None):
        self.spool, self.port, self._log = folder / "spool", free_port(), folder / "node.log"
        where = [f"--spool={self.spool}", f"--port={self.port}", f"--send-to={send_to}"]
        self._command = [
            sys.executable,
            "-m",
            "mammo_retina",
            "serve",
            *where,
            *([f"--model={model}"] if model else QUICK_FLAGS),
            *flags,
        ]
        self._log.touch()

    @property
    def log(self):
        return self._log.read_text()

    def launch(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stderr=log)

    def start(self):
        starts = self.log.count("listens on")
        self.launch()
        wait_until(lambda: self.log.count("listens on") > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def running(self):
        self.start()
        try:
            yield self
        finally:
            self.kill()

    def send(self, *arguments):
        status, output = storescu(self.port, *arguments)
        assert status == 0, output

    def settled(self, study):
        """The study's entry in the spool, once nothing is left to do for it."""

        def entry():
            return next((s for s in overview(self.spool) if s.uid == study), None)

        return wait_until(lambda: (found := entry()) and found.state != "waiting" and found)

    def images(self):
        return list((self.spool / "images").iterdir())
