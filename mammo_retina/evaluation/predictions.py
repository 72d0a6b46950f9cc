"""What a model, or a table of its results, says of the images that are scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.detection import is_mass
from mammo_retina.domain.exam import Breast
from mammo_retina.domain.result import BreastResult, ExamResult, ImageResult, classes_in
from mammo_retina.model_files.seen import Exposure


@dataclass(frozen=True)
class Predictions:
    """A result for every annotated image, whether it was analysed or not.

    Attributes:
        name: That of the model's file, or of the table.
        seen: The images of patients that the model was trained or tuned on; None if not known.
        cut_off: Weaker marks may have been dropped, so the curves may end early.
        mass_scores: By image, its breast's `mark_score` where the marks cannot give it.
        model_missing: One of our models made these, and could not be asked whom it has seen.
        ids_unchecked: The key to the IDs that it has seen is missing, so `seen` may be too few.
        join: For a table of scores, the `counts` of its `JoinedScores`.
    """

    name: str
    exams: Sequence[ExamResult]
    seen: Mapping[Path, Exposure] | None = None
    cut_off: bool = False
    mass_scores: Mapping[Path, float] = field(default_factory=dict)
    model_missing: bool = False
    ids_unchecked: bool = False
    join: Mapping[str, int] | None = None

    @cached_property
    def images(self) -> dict[Path, ImageResult]:
        return {image.path: image for exam in self.exams for image in exam.images}

    @cached_property
    def exam_of(self) -> dict[Path, ExamResult]:
        """By image, the exam that holds its thresholds. Folds each have their own."""
        return {image.path: exam for exam in self.exams for image in exam.images}

    @cached_property
    def classes(self) -> set[str]:
        """What the model says that it searched for or, if it does not say, has marked."""
        return classes_in(self.images.values())

    @cached_property
    def marks_masses(self) -> bool:
        """False if the model has classes, and none of them is a mass."""
        return not self.classes or any(map(is_mass, self.classes))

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
        """What ranks the cases. `mark_score` is that of the best marks, whatever their class."""
        if self._has_cancer_scores or self.scores_whole_exams:
            return "cancer_score"
        return "mass_score" if self.marks_masses else "mark_score"

    def score_of(self, breast: Breast[AnnotatedImage]) -> float | None:
        """The score that ranks a breast, or None if it has none."""
        views = [view for image in breast.images if (view := self.images[image.path]).analysed]
        if not self._has_cancer_scores:
            return self.mark_score(views)
        return _shared([view.cancer_score for view in views if view.cancer_score is not None])

    def mark_score(self, views: Sequence[ImageResult]) -> float | None:
        """A breast's score from its marks: from the masses alone, if the model marks masses."""
        if given := self.mass_scores:
            return _shared([given[view.path] for view in views if view.path in given])
        breast = BreastResult("", tuple(views), complete=False)
        return breast.mark_score(masses_only=self.marks_masses, unmarked=self._unmarked)

    @cached_property
    def _unmarked(self) -> float:
        """The score of a view without marks. Among scores such as logits, 0 would rank high."""
        lowest = min((m.score for i in self.images.values() for m in i.candidates), default=0.0)
        return lowest - 1 if lowest < 0 else 0.0

    @cached_property
    def _has_cancer_scores(self) -> bool:
        return any(image.cancer_score is not None for image in self.images.values())


def _shared(scores: Sequence[float]) -> float | None:
    """The views' scores differ only if the run that wrote them took them for separate breasts."""
    return fmean(scores) if len(set(scores)) > 1 else next(iter(scores), None)
