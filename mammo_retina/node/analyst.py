"""Examining images and writing reports, in a process that a file may kill without harm.

The records are pickles. They pass only between our two processes and through the private spool,
and are read only by the version that wrote them.
"""

import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset

from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.imaging.reading import image_digest
from mammo_retina.inference.model import ExaminedImage
from mammo_retina.node.tasks import Examination, QuietStudy, Report, ResultObject, SpooledImage
from mammo_retina.options.node import AnalysisOptions
from mammo_retina.reporting.dicom.results import write_dicom_results
from mammo_retina.reporting.dicom.source import Source, read_source
from mammo_retina.workflows.models import open_predictor

TIME_LIMIT_SECONDS = 120
OUTDATED = "another model or version examined it, and the node no longer has it; send it again"


class AnalystError(Exception):
    """A task raised an error, killed its process or took too long."""


class Analyst:
    """The work itself, which runs in the other process."""

    def __init__(self, options: AnalysisOptions, scratch: Path) -> None:
        self._options, self._scratch = options, scratch
        self._predictor = open_predictor(options)

    def version(self) -> str:
        """Records are of use to another analyst only if this is the same."""
        return f"{self._predictor.description.digest} {self._options.dicom}"

    def examine(self, image: SpooledImage) -> Examination:
        examined = self._predictor.examine(image)
        if isinstance(examined, ImageResult):
            return _not_analysed(examined)
        source = read_source(image.path, analysed=True, with_voi=self._options.dicom)
        return Examination(Status.ANALYSED, "", image_digest(image.path), _record(examined, source))

    def report(self, study: QuietStudy) -> Report:
        """Judge all the study's views together. Only a user's `score_exam` opens their files."""
        images: list[ExaminedImage | ImageResult] = []
        sources: dict[Path, Source | None] = {}
        for view, record in study.views:
            lost = ImageResult(view.path, view.identity, Status.FAILED, OUTDATED), None
            image, source = pickle.loads(record) if record else lost
            images.append(image)
            sources[image.path] = source and source.with_personal_details(study.personal_details)
        result = self._predictor.judge(images)
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            files = write_dicom_results(
                result,
                Path(folder),
                self._predictor.description,
                measurement_report=self._options.dicom,
                cad_sr=self._options.cad_sr,
                replaces=[_reference(study.uid, earlier) for earlier in study.replaces],
                sources=sources,
            )
            if not files.written:
                raise InputError(next(iter(files.failed.values()), "no view can be referred to"))
            outdated = [f"a view is left out: {OUTDATED}" for _, kept in study.views if not kept]
            unjudged = {
                judged.reason
                for image, judged in zip(images, result.images, strict=True)
                if isinstance(image, ExaminedImage) and judged.status is Status.FAILED
            }
            gaps = [*outdated, *sorted(unjudged), *files.failed.values()]
            return Report(list(map(_result_object, files.written)), gaps)


def failed_examination(image: SpooledImage, reason: str) -> Examination:
    """For an image that the analyst did not survive. Its header was read safely when it arrived."""
    return _not_analysed(ImageResult(image.path, image.identity, Status.FAILED, reason))


def _not_analysed(result: ImageResult) -> Examination:
    source = None
    with suppress(InputError, OSError):  # The report then names the view without referring to it.
        source = read_source(result.path, analysed=False)
    reason = result.reason.replace(str(result.path), "the file")
    return Examination(result.status, reason, "", _record(result, source))


def _record(image: ExaminedImage | ImageResult, source: Source | None) -> bytes:
    """It outlives the image, so the patient's name and other details are left out."""
    return pickle.dumps((image, source and source.with_personal_details({})))


def _reference(study_uid: str, earlier: ResultObject) -> Dataset:
    reference = Dataset()
    reference.StudyInstanceUID, reference.SeriesInstanceUID = study_uid, earlier.series
    reference.SOPClassUID, reference.SOPInstanceUID = earlier.sop_class, earlier.instance
    return reference


def _result_object(file: Path) -> ResultObject:
    header = pydicom.dcmread(file)
    uids = header.SOPClassUID, header.SeriesInstanceUID, header.SOPInstanceUID
    sop_class, series, instance = map(str, uids)
    return ResultObject(sop_class, series, instance, file.read_bytes())


class AnalystProcess:
    """Runs an `Analyst`'s methods in a child process, which ends when this process does."""

    def __init__(self, make_analyst: Callable[[], Analyst]) -> None:
        self._make_analyst = make_analyst
        self._process: multiprocessing.process.BaseProcess | None = None

    @property
    def is_alive(self) -> bool:
        return bool(self._process and self._process.is_alive())

    def start(self) -> str:
        """Load the model, and return the analyst's version."""
        self.stop()
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(self._make_analyst, theirs))
        self._process.start()
        theirs.close()
        try:
            return str(self._answer(None))
        except AnalystError as error:
            self.stop()
            raise InputError(f"the model cannot be loaded: {error}") from error

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None

    def examine(self, image: SpooledImage) -> Examination:
        examination: Examination = self._ask("examine", image)
        return examination

    def report(self, study: QuietStudy) -> Report:
        report: Report = self._ask("report", study)
        return report

    def _ask(self, method: str, argument: object) -> Any:
        with suppress(ConnectionError):  # It has died, which the answer shows.
            self._connection.send((method, argument))
        return self._answer(TIME_LIMIT_SECONDS)

    def _answer(self, seconds: float | None) -> Any:
        if not self._connection.poll(seconds):
            self.stop()
            raise AnalystError(f"its analysis took more than {seconds} seconds")
        try:
            error, answer = self._connection.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise AnalystError("the analysis crashed") from None
        if error:
            raise AnalystError(error)
        return answer


def _work(make_analyst: Callable[[], Analyst], connection: Connection) -> None:
    # The node decides when to stop: a signal to its whole group must not look like a crash.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")  # pydicom's quote values, such as a patient's name.
    try:
        analyst = make_analyst()
    except Exception as error:
        connection.send((_described(error), None))
        return
    with suppress(EOFError, ConnectionError):
        connection.send(("", analyst.version()))
        while True:
            method, argument = connection.recv()
            try:
                answer = "", getattr(analyst, method)(argument)
            except Exception as error:
                answer = _described(error), None
            connection.send(answer)


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError | OSError) else repr(error)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
