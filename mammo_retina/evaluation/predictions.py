"""What a model, or a table of its results, says of the images that are scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Breast
from mammo_retina.domain.result import BreastResult, ExamResult, ImageResult
from mammo_retina.model_files.seen import Exposure


@dataclass(frozen=True)
class Predictions:
    """A result for every annotated image, whether it was analysed or not.

    Attributes:
        name: That of the model's file, or of the table.
        seen: The images of patients that the model was trained or tuned on; None if not known.
        cut_off: Weaker marks may have been dropped, so the curves may end early.
        mass_scores: By image, its breast's mass score where the marks cannot give it.
        model_missing: One of our models made these, and could not be asked whom it has seen.
        join: For a table of scores, the `counts` of its `JoinedScores`.
    """

    name: str
    exams: Sequence[ExamResult]
    seen: Mapping[Path, Exposure] | None = None
    cut_off: bool = False
    mass_scores: Mapping[Path, float] = field(default_factory=dict)
    model_missing: bool = False
    join: Mapping[str, int] | None = None

    @cached_property
    def images(self) -> dict[Path, ImageResult]:
        return {image.path: image for exam in self.exams for image in exam.images}

    @cached_property
    def thresholds(self) -> dict[Path, float]:
        """By image, the score from which marks are shown. Folds each have their own."""
        return {image.path: exam.threshold for exam in self.exams for image in exam.images}

    @cached_property
    def has_marks(self) -> bool:
        """Whether the model looked for lesions, even if it found none."""
        return any(image.searched for image in self.images.values())

    @cached_property
    def scores_whole_exams(self) -> bool:
        return any(image.exam_score is not None for image in self.images.values())

    @property
    def scores_breasts(self) -> bool:
        """False for a model that gives one score for the whole exam."""
        return self._has_cancer_scores or not self.scores_whole_exams

    @property
    def ranked_by(self) -> str:
        """The column of `breasts.csv`, or else of `exams.csv`, that ranks the cases."""
        by_cancer_score = self._has_cancer_scores or self.scores_whole_exams
        return "cancer_score" if by_cancer_score else "mass_score"

    def score_of(self, breast: Breast[AnnotatedImage]) -> float | None:
        """The score that ranks a breast, or None if it has none."""
        views = [view for image in breast.images if (view := self.images[image.path]).analysed]
        if self._has_cancer_scores:
            given = [view.cancer_score for view in views if view.cancer_score is not None]
        elif self.mass_scores:
            given = [self.mass_scores[view.path] for view in views if view.path in self.mass_scores]
        else:
            return BreastResult(breast.side, tuple(views), complete=False).mass_score
        # They differ only if the run that wrote them took these views for separate breasts.
        return fmean(given) if len(set(given)) > 1 else next(iter(given), None)

    @cached_property
    def _has_cancer_scores(self) -> bool:
        return any(image.cancer_score is not None for image in self.images.values())
