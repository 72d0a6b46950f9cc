"""The interface of a model. Ours is one implementation, and a user's Python code another.

Reading, suitability, failures, resuming and output belong to the predictor, and are the same for
every model.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from mammo_retina.domain.exam import Identified
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.imaging.header import ImageHeader
from mammo_retina.inference.loading import LoadedImage, Needs
from mammo_retina.model_files.seen import SeenRecord

# Gives an examined image's pixels again: from memory if they are still held, or else from its file.
Reload = Callable[[Identified], LoadedImage]


@dataclass(frozen=True)
class ModelDescription:
    """What outputs say of a model. Nothing here depends on the machine or the time.

    Attributes:
        name: Shown to a reader, so it holds no path.
        file_digest: The SHA-256 of the model's file.
        digest: Changes with the model, and with every option that can change a result.
        classes: What the model searches for. Empty if it marks nothing, or does not say.
        threshold: The score from which a mark is shown, unless its class has its own.
        estimates: Those of `birads` and `density` that are shown to beat a constant.
        class_thresholds: Each class's own threshold, where they differ. `threshold` is the lowest.
        prevalence: The share of exams with cancer that its scores assume, if that is known.
        features_digest: Changes with whatever can change a breast's features.
    """

    name: str
    file_digest: str
    digest: str
    classes: tuple[str, ...] = ()
    threshold: float = 0.0
    estimates: frozenset[str] = frozenset()
    class_thresholds: Mapping[str, float] = field(default_factory=dict, hash=False)
    prevalence: float | None = None
    features_digest: str = ""

    def exam_result(self, images: Iterable[ImageResult]) -> ExamResult:
        """An exam's result, with this model's classes, thresholds and prevalence."""
        stated = tuple(replace(i, classes=self.classes) if i.searched else i for i in images)
        return ExamResult(
            stated,
            self.threshold,
            class_thresholds=self.class_thresholds,
            prevalence=self.prevalence,
        )


@dataclass(frozen=True, eq=False)
class ExaminedImage:
    """An image, and the `evidence` that a model took from it."""

    path: Path
    identity: ImageIdentity
    header: ImageHeader
    file_digest: str
    evidence: Any

    def result(self, **findings: Any) -> ImageResult:
        """The result of this image once it is analysed. `findings` are fields of `ImageResult`."""
        return ImageResult(
            self.path,
            self.identity,
            Status.ANALYSED,
            size=(self.header.width, self.header.height),
            file_digest=self.file_digest,
            **findings,
        )


class Model(Protocol):
    """A model works in two halves, since the DICOM node gets an exam's images one by one."""

    @property
    def description(self) -> ModelDescription: ...

    @property
    def needs(self) -> Needs:
        """The form in which `examine` takes an image."""

    def seen(self) -> SeenRecord:
        """The patients that the model was trained or tuned on. Empty if that is not known."""

    def examine(self, image: LoadedImage) -> object:
        """Take the evidence from one image. It must pickle, and hold no pixels.

        An error fails this image alone.
        """

    def judge(self, images: Sequence[ExaminedImage], reload: Reload) -> list[ImageResult]:
        """Give a result for each of an exam's images, in any order. An error fails them all."""
