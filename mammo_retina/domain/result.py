"""What a model made of an exam, including the views that it could not judge."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from statistics import fmean

from mammo_retina.domain.detection import Detection, is_mass
from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.heat_map import HeatMap
from mammo_retina.domain.identity import OBLIQUE_OR_LATERAL, VIEWS, ImageIdentity

RAW, IMPLANT = "raw", "implant"
# What each word of an image's `caution` tells a reader.
CAUTIONS = {
    RAW: 'a raw ("for processing") image',
    IMPLANT: "a breast with an implant",
}


class Status(StrEnum):
    ANALYSED = "analysed"
    # Readable, but nothing that the model should judge, such as a specimen or an ultrasound image.
    UNSUITABLE = "unsuitable"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class ImageResult:
    """What became of one image.

    Attributes:
        reason: Why it was not analysed.
        candidates: Every mark, best first, whatever the threshold.
        size: The width and height of an analysed image.
        cancer_score: The probability that its breast has cancer, from all that breast's views.
        exam_score: The score of a model that gives one for the whole exam, and none for a breast.
        scores_only: The model marks nothing, so the lack of marks is no finding.
        file_digest: The SHA-256 of the file that was analysed, where that is known.
        breast_features: What `adapt` fits a cancer score on. Only a breast's first view has them.
        classes: What the model searched for. Empty if it does not say.
        caution: Why an analysed image is outside what the model knows: `raw`, `implant`, or both
            as `raw, implant`. A lack of marks is then no all-clear.
        density_score: The density that this image shows, on a continuous scale from 1 to 4.
        heat_maps: Where the whole-breast network saw signs of cancer, for each breast it shows.
    """

    path: Path
    identity: ImageIdentity
    status: Status
    reason: str = ""
    candidates: tuple[Detection, ...] = ()
    size: tuple[int, int] | None = None
    cancer_score: float | None = None
    exam_score: float | None = None
    scores_only: bool = False
    file_digest: str = ""
    breast_features: bytes = field(default=b"", repr=False)
    classes: tuple[str, ...] = ()
    caution: str = ""
    density_score: float | None = None
    heat_maps: tuple[HeatMap, ...] = ()

    @property
    def analysed(self) -> bool:
        return self.status is Status.ANALYSED

    @property
    def searched(self) -> bool:
        """Whether a model looked for lesions in this image."""
        return self.analysed and not self.scores_only

    @property
    def caution_in_words(self) -> str:
        """Such as `a breast with an implant`. Empty if there is no caution."""
        return " of ".join(CAUTIONS.get(word, word) for word in self.caution.split(", "))

    def marks(self, threshold: float) -> list[Detection]:
        return [mark for mark in self.candidates if mark.score >= threshold]


@dataclass(frozen=True, slots=True)
class BreastResult:
    """One breast's scores, which are None where no view was analysed or the model has none.

    Attributes:
        complete: A standard CC and a standard oblique or lateral view were analysed, and no image
            that could be of this breast failed.
    """

    side: str
    images: tuple[ImageResult, ...]
    complete: bool

    @property
    def analysed(self) -> list[ImageResult]:
        return [image for image in self.images if image.analysed]

    @property
    def mass_score(self) -> float | None:
        """The `mark_score` of masses. None if the model is known not to search for them."""
        classes = {name for image in self.images for name in image.classes}
        return None if classes and not any(map(is_mass, classes)) else self.mark_score()

    def mark_score(self, *, masses_only: bool = True, unmarked: float = 0.0) -> float | None:
        """The mean over its views of the best candidate's score, whatever the threshold.

        A view without a candidate scores `unmarked`.
        """

        def best(image: ImageResult) -> float:
            counted = (m for m in image.candidates if not masses_only or is_mass(m.class_name))
            return max((mark.score for mark in counted), default=unmarked)

        scores = [best(image) for image in self.images if image.searched]
        return fmean(scores) if scores else None

    @property
    def cancer_score(self) -> float | None:
        return next((image.cancer_score for image in self.analysed), None)


@dataclass(frozen=True, slots=True)
class ExamResult:
    """Every image of an exam. Each output is drawn from this, so that none can claim more.

    Attributes:
        threshold: The score from which a mark is shown, unless its class has its own.
        stray: A failed file that could be a view which the exam lacks. It is listed apart, since
            it could be another exam's too.
        class_thresholds: Each class's own threshold, where they differ. `threshold` is the lowest.
        prevalence: The share of exams with cancer that its cancer scores assume, if that is known.
    """

    images: tuple[ImageResult, ...]
    threshold: float
    stray: Path | None = None
    class_thresholds: Mapping[str, float] = field(default_factory=dict, hash=False)
    prevalence: float | None = None

    def threshold_of(self, class_name: str) -> float:
        return self.class_thresholds.get(class_name, self.threshold)

    def shows(self, mark: Detection) -> bool:
        return mark.score >= self.threshold_of(mark.class_name)

    def shown(self, image: ImageResult) -> list[Detection]:
        """The image's marks that reach their class's threshold, best first."""
        return list(filter(self.shows, image.candidates))

    def level(self, mark: Detection) -> float:
        """A mark's score, shifted so that its class's threshold falls on `threshold`."""
        own = self.threshold_of(mark.class_name)
        return mark.score if own == self.threshold else self.threshold + (mark.score - own)

    @property
    def identity(self) -> ImageIdentity:
        return Exam(self.images).identity

    @property
    def breasts(self) -> list[BreastResult]:
        """An image of unknown side stands for a breast only if it was analysed."""
        failed_sides = {image.identity.side for image in self.with_status(Status.FAILED)}
        return [
            BreastResult(
                breast.side,
                breast.images,
                _has_both_views(breast.images) and failed_sides.isdisjoint({breast.side, ""}),
            )
            for breast in Exam(self.images).breasts
            if breast.side or breast.images[0].analysed
        ]

    @property
    def cancer_score(self) -> float | None:
        """The model's score for the whole exam, or else the highest of its breasts."""
        scores = (s for i in self.images for s in (i.exam_score, i.cancer_score) if s is not None)
        return max(scores, default=None)

    @property
    def density_score(self) -> float | None:
        """The mean over its images, from 1 to 4. Spot views and the like count only if alone."""
        graded = [(i.identity, i.density_score) for i in self.images if i.density_score]
        scores = [score for known, score in graded if known.is_standard] or [s for _, s in graded]
        return round(fmean(scores), 2) if scores else None

    @property
    def density(self) -> str:
        """The BI-RADS category, A to D. Empty if the model grades no density."""
        return "ABCD"[int(self.density_score - 0.5)] if self.density_score else ""

    @property
    def complete(self) -> bool:
        """Whether both breasts are complete, and no view is missing."""
        sides = {breast.side for breast in self.breasts if breast.complete}
        return sides == {"L", "R"} and not self.missing

    @property
    def missing(self) -> list[ImageResult]:
        """The images that failed, and unsuitable views, such as blank ones, that none replaces.

        The view of a raw twin or a copy was analysed, and an ultrasound image is no view.
        """
        analysed = [image.identity for image in self.images if image.analysed]
        views, sides = {(i.side, i.view, i.modifiers) for i in analysed}, {i.side for i in analysed}

        def leaves_gap(lost: ImageIdentity) -> bool:
            if lost.view in VIEWS:
                return (lost.side, lost.view, lost.modifiers) not in views
            return bool(lost.side) and lost.side not in sides

        lost = [i for i in self.images if i.status is Status.FAILED or leaves_gap(i.identity)]
        if self.stray:
            lost.append(ImageResult(self.stray, ImageIdentity(), Status.FAILED))
        return lost

    def at_paths_of(self, exam: Exam[Identified]) -> "ExamResult":
        """This result for the same exam, whose files may now lie elsewhere."""
        images = (
            replace(result, path=image.path, identity=image.identity)
            for result, image in zip(self.images, exam.images, strict=True)
        )
        return replace(self, images=tuple(images), stray=exam.stray)

    def with_status(self, status: Status) -> list[ImageResult]:
        return [image for image in self.images if image.status is status]


def assumption_in_words(prevalence: float) -> str:
    """What must be said of a cancer score wherever it is shown, after its name."""
    return f"assumes that {prevalence * 1000:g} in 1,000 exams have cancer"


def classes_in(images: Iterable[ImageResult]) -> set[str]:
    """The classes that the model says it searched for or, if it does not say, has marked."""
    return {n for i in images for n in i.classes or (mark.class_name for mark in i.candidates)}


def _has_both_views(images: Sequence[ImageResult]) -> bool:
    views = {i.identity.view for i in images if i.analysed and i.identity.is_standard}
    return "CC" in views and not views.isdisjoint(OBLIQUE_OR_LATERAL)
