"""The truth of a study, numbered as patients, exams, breasts, images and lesions."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage, Lesion, has_cancer
from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.domain.exam import group_into_exams, patients_of
from mammo_retina.errors import InputError
from mammo_retina.evaluation.bootstrap import Bootstrap, numbered
from mammo_retina.evaluation.exam_columns import recalls_of, weights_of
from mammo_retina.evaluation.ranking import Flags


class Cohort:
    """An array named `x_of_y` has an entry for each y, which is the number of its x.

    Attributes:
        recalls: By the column of each of the `readers`, 1 for each exam that she recalled, 0 for
            each that she did not, and NaN where the table does not say.
        weight_of_exam: Each exam's sampling weight, from the column `weight`, or else 1.
    """

    def __init__(
        self, images: Iterable[AnnotatedImage], readers: Sequence[str] = (), weight: str = ""
    ) -> None:
        grouped = group_into_exams(images)
        self.recalls = {column: recalls_of(grouped, column) for column in readers}
        self.weight_of_exam = weights_of(grouped, weight) if weight else np.ones(len(grouped))
        exams = [exam.breasts for exam in grouped]
        self.breasts = [breast for breasts in exams for breast in breasts]
        self.images = [image for breast in self.breasts for image in breast.images]
        self.lesions = [lesion for image in self.images for lesion in image.lesions]
        self.exam_count = len(exams)

        self.exam_of_breast = _parents(map(len, exams))
        self.breast_of_image = _parents(len(breast.images) for breast in self.breasts)
        self.exam_of_image = self.exam_of_breast[self.breast_of_image]
        self.image_of_lesion = _parents(len(image.lesions) for image in self.images)

        self.patient_of_image = numbered(patients_of(self.images))
        self.patient_of_breast = self.patient_of_image[_firsts(self.breast_of_image)]
        self.patient_of_exam = self.patient_of_image[_firsts(self.exam_of_image)]
        self.patient_of_lesion = self.patient_of_image[self.image_of_lesion]

        self.is_boxed = np.array([not image.label_only for image in self.images], bool)
        self.is_normal = np.array([image.is_normal for image in self.images], bool)
        labels = [has_cancer(image.cancer for image in breast.images) for breast in self.breasts]
        # 1 for cancer, 0 for none, and NaN where that is unknown.
        self.label_of_breast = np.array(labels, np.float64)
        self.label_of_exam = np.full(self.exam_count, np.nan)
        np.fmax.at(self.label_of_exam, self.exam_of_breast, self.label_of_breast)
        self._bootstraps: dict[tuple[bytes, int], Bootstrap] = {}

    @property
    def has_boxes(self) -> bool:
        return bool(self.is_boxed.any())

    @property
    def has_labels(self) -> bool:
        return not np.isnan(self.label_of_breast).all()

    @property
    def weight_of_image(self) -> Floats:
        return self.weight_of_exam[self.exam_of_image]

    def weigh_to(self, prevalence: float, scored: Flags) -> None:
        """Scale the weights so that this share of the scored exams has cancer."""
        weights, labels = self.weight_of_exam, self.label_of_exam
        sick, healthy = (weights[scored & (labels == label)].sum() for label in (1, 0))
        if not (sick and healthy):
            raise InputError("--prevalence needs scored exams with cancer and without")
        weights[labels == 1] *= prevalence * (sick + healthy) / sick
        weights[labels == 0] *= (1 - prevalence) * (sick + healthy) / healthy

    def bootstrap(self, patients: Indices, resamples: int) -> Bootstrap:
        """Many metrics rest on the same patients, whose resamples are then drawn only once."""
        new = Bootstrap.of(patients, resamples)
        return self._bootstraps.setdefault((new.patients.tobytes(), resamples), new)

    @cached_property
    def pairing(self) -> tuple[Indices, Indices]:
        """For each lesion, a number that its boxes in other views share; and the unpaired ones."""
        numbers: dict[tuple[int, object], int] = {}
        shared: list[int] = []
        unpaired = []
        for place, breast in enumerate(self.breasts):
            views = [image.lesions for image in breast.images]
            for name in _names_across_views(views):
                if name is None:
                    unpaired.append(len(shared))
                key = place, len(shared) if name is None else name
                shared.append(numbers.setdefault(key, len(numbers)))
        return np.array(shared, np.intp), np.array(unpaired, np.intp)


def _names_across_views(views: Sequence[Sequence[Lesion]]) -> list[str | None]:
    """What pairs each lesion of a breast with its boxes in other views, or None if nothing does."""
    names = [lesion.lesion_id for lesions in views for lesion in lesions]
    if len(set(filter(None, names))) < 2 and all(len(lesions) < 2 for lesions in views):
        return [""] * len(names)
    return [name or None for name in names]


def _parents(sizes: Iterable[int]) -> Indices:
    counts = np.fromiter(sizes, np.intp)
    return np.repeat(np.arange(len(counts)), counts)


def _firsts(parents: Indices) -> Indices:
    return np.flatnonzero(np.diff(parents, prepend=-1))
