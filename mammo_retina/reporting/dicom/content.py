"""What the objects of one study say: its views, their numbered marks, and the exam's outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from mammo_retina.domain.boxes import Box
from mammo_retina.domain.detection import Detection, thresholds_in_words
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.inference.model import ModelDescription
from mammo_retina.reporting.dicom import concepts
from mammo_retina.reporting.dicom.series import derived_uid, short_text
from mammo_retina.reporting.dicom.source import Source

SIDES = {"R": "Right", "L": "Left"}


@dataclass(frozen=True)
class NumberedMark:
    """A detection as all of a study's objects know it, with its box cut at the image's edge.

    DICOM counts (column, row) from the first pixel's outer corner, as our boxes do.
    """

    detection: Detection
    box: Box
    number: int
    tracking_uid: str

    @property
    def class_name(self) -> str:
        return short_text(self.detection.class_name) or "finding"

    @property
    def name(self) -> str:
        return f"{self.class_name} {self.number}"

    @property
    def polyline(self) -> NDArray[np.float64]:
        """The box as five points, the last being the first."""
        x1, y1, x2, y2 = self.box
        return np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)], np.float64)


@dataclass(frozen=True)
class ReportedView:
    """An image that DICOM objects can refer to, whatever became of it."""

    result: ImageResult
    source: Source
    marks: list[NumberedMark]


@dataclass(frozen=True)
class StudyContent:
    """The `views` of an exam that file under one DICOM study.

    The outcome is that of the whole exam, which may have views elsewhere, or views whose headers
    are unreadable. Otherwise a part could be reported as clear when the whole is not.
    """

    exam: ExamResult
    views: Sequence[ReportedView]
    model: ModelDescription

    @property
    def is_incomplete(self) -> bool:
        return bool(self.exam.missing)

    @property
    def cautioned(self) -> list[ImageResult]:
        """The analysed images that are outside what the model knows, and so are not cleared."""
        return [image for image in self.exam.images if image.caution]

    @property
    def is_scores_only(self) -> bool:
        return not self.searched and any(image.analysed for image in self.exam.images)

    @property
    def summary(self) -> Code:
        """The CAD Processing and Findings Summary (PS3.16, CID 6047)."""
        analysed = self.exam.with_status(Status.ANALYSED)
        marked = any(self.exam.shown(image) for image in analysed)
        if not marked and any(image.scores_only for image in analysed):
            return concepts.SCORES_ONLY
        outcomes: dict[tuple[bool, bool], Code] = {
            (False, False): codes.DCM.AllAlgorithmsSucceededWithoutFindings,
            (False, True): codes.DCM.AllAlgorithmsSucceededWithFindings,
            (True, False): codes.DCM.NotAllAlgorithmsSucceededWithoutFindings,
            (True, True): codes.DCM.NotAllAlgorithmsSucceededWithFindings,
        }
        nothing: Code = codes.DCM.NoAlgorithmsSucceededWithoutFindings
        in_doubt = self.is_incomplete or bool(self.cautioned)
        return outcomes[in_doubt, marked] if analysed else nothing

    def title(self, kind: str) -> str:
        """For the series' description, which may be all that a viewer shows of the outcome."""
        if not self.exam.with_status(Status.ANALYSED):
            return "NOT ANALYSED"
        if self.is_incomplete:
            return f"INCOMPLETE {kind}"
        return f"CAUTION {kind}" if self.cautioned else kind

    @property
    def algorithm_parameters(self) -> str:
        model = short_text(f"{self.model.name} ({self.model.file_digest:.12})")
        own = {short_text(name): value for name, value in self.exam.class_thresholds.items()}
        scores = thresholds_in_words(self.exam.threshold, own)
        return f"{model}, scores from {scores}" if self.searched else model

    @property
    def searched(self) -> list[ImageResult]:
        return [image for image in self.exam.images if image.searched]

    @property
    def classes(self) -> list[str]:
        """What the model searches for or, if it does not say, what it has marked here."""
        marked = sorted({mark.class_name for view in self.views for mark in view.marks})
        return [short_text(name) for name in self.model.classes] or marked or ["finding"]

    @property
    def cancer_scores(self) -> list[tuple[str, float]]:
        """Those scores that DICOM can hold as a probability, each with its side."""
        return [(side, score) for side, score in self.scores if 0 <= score <= 1]

    @property
    def scores(self) -> list[tuple[str, float]]:
        """The score of each breast with an analysed view here or, without a side, the exam's."""
        here = {view.result.path for view in self.views}
        of_exam = {("", i.exam_score) for i in self.exam.images if i.exam_score is not None}
        return [*of_exam] or [
            (breast.side, breast.cancer_score)
            for breast in self.exam.breasts
            if breast.side
            and breast.cancer_score is not None
            and any(image.path in here for image in breast.analysed)
        ]


def view_label(identity: ImageIdentity) -> str:
    """Such as `Right CC` or `Left MLO (magnified, spot)`."""
    label = f"{SIDES.get(identity.side, 'Unknown side,')} {identity.view or 'unknown view'}"
    return f"{label} ({', '.join(identity.modifiers)})" if identity.modifiers else label


def numbered_marks(
    source: Source, detections: Sequence[Detection], numbers: Iterator[int], model: ModelDescription
) -> list[NumberedMark]:
    for mark in detections:
        if not (0 <= mark.score <= 1 and 0 <= (mark.malignancy or 0) <= 1):
            raise InputError(f"a mark on {source.path} has a score outside 0 to 1")
    boxes = [_inside(source, detection.box) for detection in detections]
    instance = source.completed.SOPInstanceUID
    return [
        NumberedMark(detection, box, next(numbers), derived_uid(model.digest, instance, box, rank))
        for rank, (detection, box) in enumerate(zip(detections, boxes, strict=True))
    ]


def _inside(source: Source, box: Box) -> Box:
    """DICOM has no coordinates beyond the image."""
    width, height = source.completed.Columns, source.completed.Rows
    x1, y1, x2, y2 = np.clip(np.array(box, np.float64), 0, (width, height) * 2).tolist()
    if not (x1 < x2 and y1 < y2):
        raise InputError(f"the box {box} lies outside {source.path}, which is {width} x {height}")
    return x1, y1, x2, y2
