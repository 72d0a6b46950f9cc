"""Results that no model has to make again: those of one of our runs, or another tool's table."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mammo_retina.datasets.score_tables import JoinedScores
from mammo_retina.digests import has_digest
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.ids import same_id
from mammo_retina.domain.result import ExamResult, ImageResult, Status, classes_in
from mammo_retina.errors import SHOWN_REASONS, InputError
from mammo_retina.evaluation.exam_columns import Exams
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.imaging.reading import read_identity
from mammo_retina.model_files.breast import breast_odds
from mammo_retina.prefetch import prefetch, usable_cores
from mammo_retina.progress import with_progress
from mammo_retina.workflows.result_origin import Origin

log = logging.getLogger(__name__)


@dataclass
class SavedResults:
    """A result for each image that a run or a table names.

    Attributes:
        table: What the user named.
        files: The tables that were read.
        threshold: That of the run, if it is known.
        class_thresholds: Those of the run's classes, where they differ.
        cut_off: Marks below some threshold may be missing.
        lists_every_image: An image that it lacks was not analysed, rather than without marks.
        mass_scores: By image, its breast's `mark_score` where the marks cannot give it.
        join: How a table of scores was joined to the annotations.
        prevalence: The share of exams with cancer that the run's cancer scores assume, if known.
    """

    table: Path
    images: Mapping[Path, ImageResult]
    files: list[Path] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)
    threshold: float | None = None
    class_thresholds: Mapping[str, float] = field(default_factory=dict)
    cut_off: bool = False
    lists_every_image: bool = True
    mass_scores: Mapping[Path, float] = field(default_factory=dict)
    join: JoinedScores | None = None
    prevalence: float | None = None

    @classmethod
    def of_run(cls, table: Path, exams: Iterable[ExamResult], origin: Origin) -> "SavedResults":
        images: dict[Path, ImageResult] = {}
        saved = cls(table, images, origin=origin)
        for exam in exams:
            images |= {image.path: image for image in exam.images}
            saved.threshold, saved.class_thresholds = exam.threshold, exam.class_thresholds
            saved.prevalence = exam.prevalence
        return saved

    @classmethod
    def of_scores(
        cls, table: Path, images: Sequence[AnnotatedImage], join: JoinedScores
    ) -> "SavedResults":
        """A table with a score for each image, breast or exam, joined to these images."""
        by_mass = join.column == "mass_score"
        kind = "exam_score" if join.level == "exam" else "cancer_score"
        results = {}
        for image in images:
            if (value := join.by_image.get(image.path)) is not None:
                score: dict[str, Any] = {} if by_mass else {kind: value}
                results[image.path] = ImageResult(
                    image.path, image.identity, Status.ANALYSED, scores_only=True, **score
                )
        return cls(table, results, [table], mass_scores=join.by_image if by_mass else {}, join=join)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({m.class_name for i in self.images.values() for m in i.candidates}))

    def at_prevalence(self, prevalence: float | None) -> "SavedResults":
        """With the cancer scores that the run would have given at this prevalence, if it can."""
        if not (prevalence and self.prevalence) or prevalence == self.prevalence:
            return self
        factor = breast_odds(prevalence) / breast_odds(self.prevalence)

        def moved(image: ImageResult) -> ImageResult:
            score = image.cancer_score
            return replace(image, cancer_score=score and score / (score + (1 - score) / factor))

        images = {path: moved(image) for path, image in self.images.items()}
        return replace(self, images=images, prevalence=prevalence)

    def identified(self, images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
        """Add what the run read in the headers, since the files may no longer be at hand.

        Raises `InputError` if a path now holds another image, or is another patient's.
        """
        doubts = prefetch(self._doubt, images, min(usable_cores(), 4))
        if problems := list(filter(None, with_progress(doubts, "checking files", len(images)))):
            heading = (
                f"{len(problems):,} result(s) of {self.table} are not of the images that are now "
                "at their paths; run the model on these again"
            )
            raise InputError("\n  ".join([heading, *problems[:SHOWN_REASONS]]))

        def completed(image: AnnotatedImage) -> AnnotatedImage:
            then = self.images.get(image.path)
            identity = image.identity.or_else(then.identity) if then else image.identity
            if identity == image.identity:
                return image
            return replace(image, identity=replace(identity, source=image.identity.source))

        return list(map(completed, images))

    def predictions(
        self, exams: Exams, name: str, threshold: float | None, most: int | None
    ) -> Predictions:
        """`threshold` replaces the table's own, and `most` limits an image's marks."""
        images = [image for exam in exams for image in exam.images]
        if not self.join:
            self._check_coverage(images)
        classes = tuple(sorted(classes_in(self.images.values())))
        results = [tuple(self._result(i, most, classes) for i in exam.images) for exam in exams]
        marks = (mark for exam in results for image in exam for mark in image.candidates)
        lowest = min((mark.score for mark in marks), default=0.0)
        by_class = self.class_thresholds if threshold is None else {}
        threshold = next(one for one in (threshold, self.threshold, lowest) if one is not None)
        return Predictions(
            name,
            [
                ExamResult(exam, threshold, class_thresholds=by_class, prevalence=self.prevalence)
                for exam in results
            ],
            self.origin.seen_among(images),
            cut_off=self.cut_off,
            mass_scores=self.mass_scores,
            model_missing=self.origin.missing,
            ids_unchecked=self.origin.ids_unchecked,
            join=self.join.counts if self.join else None,
        )

    def _doubt(self, image: AnnotatedImage) -> str:
        """Why the result at an image's path is not that image's, if it is not."""
        if not (then := self.images.get(image.path)):
            return ""
        if then.file_digest and image.path.is_file():
            is_same = has_digest(image.path, then.file_digest)
            return "" if is_same else f"{image.path} has changed since that run"
        was, now = then.identity.patient_id, image.patient_id
        # The annotations may give a pseudonym, while the header keeps the ID that the run read.
        if not (was and now) or same_id(was, now) or was == read_identity(image.path).patient_id:
            return ""
        return f"{image.path} was of patient {was} in that run, and is now of {now}"

    def _result(
        self, image: AnnotatedImage, most: int | None, classes: tuple[str, ...]
    ) -> ImageResult:
        path, identity = image.path, image.identity
        if then := self.images.get(path):
            if then.identity is identity and not (then.candidates or classes):
                return then
            candidates = then.candidates[:most]
            return replace(then, identity=identity, candidates=candidates, classes=classes)
        reason = f"{path.name} has no result in {self.table.name}" * self.lists_every_image
        reason = f"{path.name} is damaged" if image.damaged else reason
        status = Status.FAILED if reason else Status.ANALYSED
        return ImageResult(path, identity, status, reason, classes=classes)

    def _check_coverage(self, images: Sequence[AnnotatedImage]) -> None:
        shared = sum(image.path in self.images for image in images)
        if self.images and not shared:
            raise InputError(
                f"{self.table} names none of the images that are annotated: it has "
                f"{next(iter(self.images))}, where the annotations have {images[0].path}. "
                "A relative path counts from its table's folder"
            )
        if absent := len(images) - shared:
            fate = "not analysed" if self.lists_every_image else "having no marks"
            log.info(
                "%d annotated image(s) are not in %s, and count as %s", absent, self.table, fate
            )
        if foreign := len(self.images) - shared:
            log.warning(
                "%d image(s) of %s are not annotated, and are left out", foreign, self.table
            )
