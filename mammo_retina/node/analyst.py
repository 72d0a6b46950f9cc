"""Examining images and writing reports. `AnalystProcess` runs this in a process of its own.

The records are pickles. They pass only between our two processes and through the private spool,
and are read only by the version that wrote them.
"""

import pickle
import tempfile
from contextlib import suppress
from pathlib import Path

import pydicom
from pydicom import Dataset

from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.imaging.reading import image_digest
from mammo_retina.inference.model import ExaminedImage
from mammo_retina.node.tasks import Examination, QuietExam, Report, ResultObject, SpooledImage
from mammo_retina.options.node import AnalysisOptions
from mammo_retina.reporting.dicom.results import write_dicom_results
from mammo_retina.reporting.dicom.source import Source, read_source
from mammo_retina.workflows.models import open_predictor

OUTDATED = "another model or version examined it, and the node no longer has it; send it again"
DELETED = "the model reads the views together, and the node has deleted some; send them all again"


class Analyst:
    """The model, and what the node does with it."""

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
        digest = image_digest(image.path)
        return Examination(Status.ANALYSED, "", digest, _record(examined, source))

    def report(self, exam: QuietExam) -> Report:
        """Judge all the exam's views together. Only a user's `score_exam` opens their files."""
        images, sources = _from_records(exam)
        result = self._predictor.judge([_failed(image, exam.failure) for image in images])
        unjudged = {
            image.path
            for image, judged in zip(images, result.images, strict=True)
            if isinstance(image, ExaminedImage) and judged.status is Status.FAILED
        }
        deleted = [str(path) for path in unjudged if not path.exists()]
        if any(path in image.reason for image in result.images for path in deleted):
            result = self._predictor.judge([_failed(image, DELETED) for image in images])
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            files = write_dicom_results(
                result,
                Path(folder),
                self._predictor.description,
                measurement_report=self._options.dicom,
                cad_sr=self._options.cad_sr,
                replaces=[_reference(r) for study in exam.studies for r in study.replaces],
                sources=sources,
            )
            if not files.written:
                raise InputError(next(iter(files.failed.values()), "no view can be referred to"))
            records = (record for study in exam.studies for _, record in study.views)
            outdated = [f"a view is left out: {OUTDATED}" for record in records if not record]
            reasons = {image.reason for image in result.images if image.path in unjudged}
            gaps = [*outdated, *sorted(reasons), *files.failed.values()]
            return Report(list(map(_result_object, files.written)), gaps)


def failed_examination(image: SpooledImage, reason: str) -> Examination:
    """For an image that was refused, or killed the analyst. Its header was read safely before."""
    return _not_analysed(ImageResult(image.path, image.identity, Status.FAILED, reason))


def _not_analysed(result: ImageResult) -> Examination:
    source = None
    with suppress(InputError, OSError):  # The report then names the view without referring to it.
        if (stated := read_source(result.path, analysed=False)).has_study:
            source = stated
    reason = result.reason.replace(str(result.path), "the file")
    return Examination(result.status, reason, "", _record(result, source))


def _record(image: ExaminedImage | ImageResult, source: Source | None) -> bytes:
    """Pickle what outlives the image, without the patient's name and other details."""
    return pickle.dumps((image, source and source.with_personal_details({})))


def _from_records(
    exam: QuietExam,
) -> tuple[list[ExaminedImage | ImageResult], dict[Path, Source | None]]:
    # A study that was delivered has lost its details, and takes the woman's from the first.
    first = exam.studies[0].personal_details
    hers = {keyword: first[keyword] if keyword.startswith("Patient") else "" for keyword in first}
    images, sources = [], {}
    for study in exam.studies:
        details = study.personal_details or hers
        for view, record in study.views:
            lost = ImageResult(view.path, view.identity, Status.FAILED, OUTDATED), None
            image, source = pickle.loads(record) if record else lost
            images.append(image)
            sources[image.path] = source and source.with_personal_details(details)
    return images, sources


def _failed(image: ExaminedImage | ImageResult, reason: str) -> ExaminedImage | ImageResult:
    """An examined image as failed, if there is a reason."""
    if reason and isinstance(image, ExaminedImage):
        return ImageResult(image.path, image.identity, Status.FAILED, reason)
    return image


def _reference(earlier: ResultObject) -> Dataset:
    reference = Dataset()
    reference.StudyInstanceUID, reference.SeriesInstanceUID = earlier.study_uid, earlier.series
    reference.SOPClassUID, reference.SOPInstanceUID = earlier.sop_class, earlier.instance
    return reference


def _result_object(file: Path) -> ResultObject:
    header = pydicom.dcmread(file)
    keywords = "StudyInstanceUID", "SOPClassUID", "SeriesInstanceUID", "SOPInstanceUID"
    study, sop_class, series, instance = (str(header[keyword].value) for keyword in keywords)
    return ResultObject(study, sop_class, series, instance, file.read_bytes())
