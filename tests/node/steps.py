"""The node's steps one by one, without a network or a second process."""

import io
import re
from contextlib import contextmanager

import pydicom
from pydicom.sr.codedict import codes

from mammo_retina.node.analyst import Analyst, failed_examination
from mammo_retina.node.intake import SUCCESS, Intake
from mammo_retina.node.spool import open_spool
from mammo_retina.options.node import AnalysisOptions
from tests.reporting.dicom.samples import values

SEAL = b"a key that lies elsewhere"
MARKS_NOTHING = "classes = ['mass']\ndef score_image(image):\n    return []\n"


@contextmanager
def opened(folder):
    with open_spool(folder, SEAL) as spool:
        spool.resume("first model")
        yield spool


def write_model(folder, code=MARKS_NOTHING):
    (folder / "model.py").write_text(code)
    return folder / "model.py"


def analyst_of(folder, code=MARKS_NOTHING):
    return Analyst(AnalysisOptions(model=write_model(folder, code), threads=1), folder)


def description(report):
    return values(report, codes.DCM.ImpressionDescription)[0]


def summary(report):
    return values(report, codes.DCM.CADProcessingAndFindingsSummary)[0]


def receive(spool, *files):
    assert [Intake(spool).store(file.read_bytes()) for file in files] == [SUCCESS] * len(files)


def examine(spool, analyst):
    while image := spool.take_image():
        refused = image.refusal and failed_examination(image, image.refusal)
        spool.record(image, refused or analyst.examine(image))


def work(spool, analyst):
    """Do all that is waiting, and return the reports that were delivered."""
    examine(spool, analyst)
    while study := spool.take_quiet_exam(0):
        spool.queue_report(study, analyst.report(study))
    reports = []
    while due := spool.next_delivery():
        for number, content in due[2].items():
            reports.append(pydicom.dcmread(io.BytesIO(content)))
            spool.delivered(due[0], number)
    return reports


def changed(file, **tags):
    dataset = pydicom.dcmread(file)
    dataset.update(tags)
    dataset.save_as(copy := file.with_name(f"changed-{file.name}"))
    return copy


def fates(report):
    lines = description(report).splitlines()
    return [line.split(",")[0] for line in lines if re.match(r"(Right|Left) [A-Z]+:", line)]


def images(spool):
    return list((spool.folder / "images").iterdir())
