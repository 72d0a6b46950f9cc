"""One model's predictions on a cohort, scored in every way, overall and for each group."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.boxes import Indices
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.evaluation.bootstrap import RESAMPLES, Bootstrap
from mammo_retina.evaluation.cancer import CancerScores
from mammo_retina.evaluation.case_scores import CaseScores
from mammo_retina.evaluation.cohort import Cohort
from mammo_retina.evaluation.froc import sensitivities, weighted_curve
from mammo_retina.evaluation.groups import MAX_RESAMPLED_GROUPS, Group, Grouping
from mammo_retina.evaluation.matching import HitRule, MatchedImage, match
from mammo_retina.evaluation.measures import ALL as ALL
from mammo_retina.evaluation.measures import (
    FPPI_NAMES,
    FrocMeasures,
    GroupName,
    Measures,
    RocMeasures,
)
from mammo_retina.evaluation.precision import (
    MAP_IOU,
    ClassPrecision,
    as_one_class,
    average_precisions,
    mean_precision_estimate,
)
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.evaluation.ranking import MISSED, Scores


@dataclass(frozen=True)
class Rules:
    """The choices that a user has.

    Attributes:
        lowest_score: Marks below this are dropped before matching.
        cancer_threshold: A breast or an exam is called positive from this score on.
        readers: The columns of readers' recalls.
        weight: The column of each exam's sampling weight, if there is one.
        prevalence: The share of exams with cancer that the cohort is weighted to.
    """

    hit: HitRule = field(default_factory=HitRule)
    map_iou: float = MAP_IOU
    lowest_score: float = -math.inf
    cancer_threshold: float | None = None
    readers: tuple[str, ...] = ()
    weight: str = ""
    prevalence: float | None = None

    @property
    def drops_marks(self) -> bool:
        return self.lowest_score not in (-math.inf, 0)

    @property
    def is_weighted(self) -> bool:
        return bool(self.weight or self.prevalence)


M = TypeVar("M", bound=Measures)
# Exam figures are flagged once random scores would get an AUC this far from 0.5.
_CHANCE_MARGIN = 0.02


class Scorecard:
    """Each section maps `ALL`, and then each group, to its measures.

    A section is empty where the truth cannot give it: the FROC needs boxes, and AUC needs labels.
    It is also empty where the model cannot: the FROC needs marks, and `breast` breast scores.
    """

    def __init__(
        self,
        cohort: Cohort,
        predictions: Predictions,
        rules: Rules,
        grouping: Grouping,
        scores: CaseScores,
    ) -> None:
        self.cohort, self.predictions, self.rules = cohort, predictions, rules
        self.grouping, self.scores = grouping, scores
        self.results = [predictions.images[image.path] for image in cohort.images]
        self.is_analysed = np.array([result.analysed for result in self.results], bool)
        self._everything = Group(np.arange(len(cohort.images)), np.arange(len(cohort.lesions)))
        self.scores_marks = cohort.has_boxes and predictions.has_marks
        self.cancer = CancerScores(
            cohort, scores, grouping, rules.cancer_threshold, rules.prevalence is not None
        )

    @property
    def name(self) -> str:
        return self.predictions.name

    @cached_property
    def matched(self) -> list[MatchedImage]:
        """One for each image of the cohort. An image that was not analysed has no marks."""
        return [
            match(image, result.marks(self.rules.lowest_score), self.rules.hit)
            for image, result in zip(self.cohort.images, self.results, strict=True)
        ]

    @cached_property
    def froc(self) -> dict[GroupName, FrocMeasures]:
        return self._by_group(self._froc) if self.scores_marks else {}

    @property
    def froc_of_nothing(self) -> FrocMeasures:
        return self._froc(Group(), 0)

    @cached_property
    def either_view(self) -> dict[GroupName, FrocMeasures]:
        return self._by_group(self._either_view) if self.scores_marks else {}

    @cached_property
    def operating_point(self) -> dict[GroupName, Measures]:
        return self._by_group(self._operating_point) if self.scores_marks else {}

    @property
    def breast(self) -> dict[GroupName, RocMeasures]:
        return self.cancer.breast

    @property
    def exam(self) -> dict[GroupName, RocMeasures]:
        return self.cancer.exam

    @cached_property
    def chance_exam_auc(self) -> float:
        """The exam AUC of random breast scores: 0.5, unless one class has more breasts analysed."""
        return self.cancer.chance_exam_auc(self.cohort.breast_of_image[self.is_analysed])

    @property
    def exams_are_unfair(self) -> bool:
        return abs(self.chance_exam_auc - 0.5) > _CHANCE_MARGIN

    @cached_property
    def class_precisions(self) -> dict[str, ClassPrecision]:
        matched = self.matched if self.scores_marks else []
        if self.rules.hit.ignore_classes:
            matched = list(map(as_one_class, matched))
        weights = self.cohort.weight_of_image[: len(matched)]
        return average_precisions(matched, self.rules.map_iou, RESAMPLES, weights)

    @cached_property
    def precision(self) -> dict[GroupName, Measures]:
        means = {
            name: mean_precision_estimate(self.class_precisions, weighted=weighted)
            for name, weighted in (("mean", False), ("weighted_mean", True))
        }
        return {ALL: Measures({}, means)} if self.scores_marks else {}

    @cached_property
    def attributes(self) -> dict[str, Measures]:
        """The errors of BI-RADS and density on the lesions that were hit.

        The baseline always guesses those lesions' own median, the best that any constant can do.
        """
        if not self.scores_marks:
            return {}
        rows = defaultdict(list)
        for image, m in enumerate(self.matched):
            for mark, claim in zip(m.marks, m.claims, strict=True) if m.image.lesions else ():
                if claim is not None:
                    rows["birads"].append((image, m.image.lesions[claim].birads, mark.birads))
                    rows["density"].append((image, m.image.density, mark.density))
        errors = {}
        for name, of_hits in rows.items():
            # BI-RADS 0 is no point on the scale.
            if known := [row for row in of_hits if row[1] and row[2] is not None]:
                images, truth, guess = np.array(known, np.float64).T
                hits = self._images[images.astype(np.intp)]
                median = np.quantile(truth, 0.5, weights=hits.weights, method="inverted_cdf")
                bootstrap, _ = self._searched(self._everything, RESAMPLES)
                error, baseline = bootstrap.means(
                    hits.mean_of(np.abs(guess - truth)), hits.mean_of(np.abs(median - truth))
                )
                means = {"mean_absolute_error": error, "median_baseline_error": baseline}
                errors[name] = Measures({"lesions": len(known)}, means)
        return errors

    @cached_property
    def sections(self) -> dict[str, Mapping[GroupName, Measures]]:
        """Every metric, by where `metrics.json` has it."""
        sections: dict[str, Mapping[GroupName, Measures]] = {
            **self.cancer.sections,
            "froc": self.froc,
            "either_view": self.either_view,
            "operating_point": self.operating_point,
            "map": self.precision,
            **{f"attributes.{name}": {ALL: errors} for name, errors in self.attributes.items()},
        }
        return {name: section for name, section in sections.items() if section}

    @cached_property
    def threshold(self) -> float:
        """NaN if the images have different ones, as those of several folds do."""
        return _if_same({exam.threshold for exam in self._exams})

    @cached_property
    def class_thresholds(self) -> dict[str, float]:
        """Empty unless the classes have their own. NaN as for `threshold`."""
        names = sorted({name for exam in self._exams for name in exam.class_thresholds})
        return {name: _if_same({e.threshold_of(name) for e in self._exams}) for name in names}

    def _by_group(self, measure: Callable[[Group, int], M]) -> dict[GroupName, M]:
        everything = self._everything
        measures = {ALL: measure(everything, RESAMPLES)}
        whole = len(everything.images), len(everything.lesions), None
        for column, groups in self.grouping.of_lesions.items():
            resamples = RESAMPLES if len(groups) <= MAX_RESAMPLED_GROUPS else 0
            for value, group in groups.items():
                is_everything = (len(group.images), len(group.lesions), group.mark_class) == whole
                measures[column, value] = (
                    measures[ALL] if is_everything else measure(group, resamples)
                )
        return measures

    def _froc(self, group: Group, resamples: int) -> FrocMeasures:
        return self._froc_of(self._lesions[group.lesions], group, resamples)

    def _either_view(self, group: Group, resamples: int) -> FrocMeasures:
        shared, unpaired = self.cohort.pairing
        # A hit on a mass in one view does not find the calcification of the other.
        boxes = group.lesions if group.mark_class else self._everything.lesions
        lesions = self._best_of_views(boxes)[np.unique(shared[group.lesions])]
        measures = self._froc_of(lesions, group, resamples)
        count = int(np.isin(group.lesions, unpaired).sum())
        return replace(measures, counts={**measures.counts, "unpaired_lesions": count})

    def _froc_of(self, lesions: Scores, group: Group, resamples: int) -> FrocMeasures:
        bootstrap, images = self._searched(group, resamples)
        searched = self._images[images]
        on_images = _among(images, len(self.results))[self._image_of_false_mark]
        false_marks = self._false_marks[on_images & self._is_of_class(group.mark_class)]
        estimates = sensitivities(lesions, false_marks, searched, bootstrap)
        names = (*FPPI_NAMES, "mean")
        return FrocMeasures(
            {"images": len(images), "lesions": len(lesions), "patients": len(bootstrap.patients)},
            dict(zip(names, estimates, strict=False)),
            weighted_curve(lesions, false_marks, searched.sample.weight),
            estimates[len(names) :],
            self.predictions.cut_off or self.rules.drops_marks,
        )

    def _operating_point(self, group: Group, resamples: int) -> Measures:
        """What a user sees who keeps the marks from their class's threshold on."""
        cohort, shown = self.cohort, self._false_marks_shown[group.mark_class]
        bootstrap, images = self._searched(group, resamples)
        normals = images[cohort.is_normal[images]]
        exams = np.unique(cohort.exam_of_image[images])
        exams = exams[self._is_normal_exam[exams]]
        marked = np.bincount(cohort.exam_of_image, shown, cohort.exam_count)[exams] > 0
        normal_exams = Scores(self.scores.exams, cohort.patient_of_exam, cohort.weight_of_exam)[
            exams
        ]
        items = {
            "sensitivity": self._lesions[group.lesions].share_of(self._is_found[group.lesions]),
            "fppi": self._images[images].mean_of(shown[images]),
            "marks_per_normal_image": self._images[normals].mean_of(shown[normals]),
            "normal_exams_marked": normal_exams.share_of(marked),
        }
        counts = {"normal_images": len(normals), "normal_exams": len(exams)}
        return Measures(counts, dict(zip(items, bootstrap.means(*items.values()), strict=True)))

    def _searched(self, group: Group, resamples: int) -> tuple[Bootstrap, Indices]:
        """The patients whose lesions count, and the images on which false marks could be made."""
        boxed = group.images[self.cohort.is_boxed[group.images]]
        bootstrap = self.cohort.bootstrap(self.cohort.patient_of_image[boxed], resamples)
        return bootstrap, boxed[self.is_analysed[boxed]]

    @cached_property
    def _images(self) -> Scores:
        """Each image's patient and weight. The scores are only placeholders."""
        cohort = self.cohort
        return Scores(np.zeros(len(cohort.images)), cohort.patient_of_image, cohort.weight_of_image)

    @cached_property
    def _exams(self) -> list[ExamResult]:
        return [self.predictions.exam_of[image.path] for image in self.cohort.images]

    @cached_property
    def _shown(self) -> list[MatchedImage]:
        """Matched anew, since a hidden mark of one class must not take the lesion of another's."""
        return [
            match(m.image, list(filter(exam.shows, m.marks)), self.rules.hit)
            for m, exam in zip(self.matched, self._exams, strict=True)
        ]

    @cached_property
    def _is_found(self) -> NDArray[np.bool_]:
        return np.array([score > MISSED for m in self._shown for score in m.lesion_scores], bool)

    @cached_property
    def _lesions(self) -> Scores:
        scores = np.array([score for m in self.matched for score in m.lesion_scores], np.float64)
        return replace(self._images[self.cohort.image_of_lesion], values=scores)

    def _best_of_views(self, boxes: Indices) -> Scores:
        """For each lesion, counted once, the best hit on those of its boxes that are given."""
        shared, _ = self.cohort.pairing
        _, first_boxes = np.unique(shared, return_index=True)
        best = np.full(len(first_boxes), MISSED)
        np.maximum.at(best, shared[boxes], self._lesions.values[boxes])
        return replace(self._lesions[first_boxes], values=best)

    @cached_property
    def _image_of_false_mark(self) -> Indices:
        counts = np.array([m.claims.count(None) for m in self.matched], np.intp)
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def _false_marks(self) -> Scores:
        scores = np.array([score for m in self.matched for score in m.false_scores], np.float64)
        return replace(self._images[self._image_of_false_mark], values=scores)

    @cached_property
    def _class_of_false_mark(self) -> NDArray[np.object_]:
        return np.array([mark.class_name for m in self.matched for mark in m.false_marks], object)

    def _is_of_class(self, name: str | None) -> NDArray[np.bool_]:
        """Whether each false mark is of the class. None stands for any class."""
        return np.asarray(name is None or self._class_of_false_mark == name)

    @cached_property
    def _false_marks_shown(self) -> Mapping[str | None, Indices]:
        """By class, and under None for all, how many false marks are shown in each image."""
        counts: dict[str | None, Indices] = defaultdict(
            lambda: np.zeros(len(self.results), np.intp)
        )
        for image, matched in enumerate(self._shown):
            for mark in matched.false_marks:
                counts[None][image] += 1
                counts[mark.class_name][image] += 1
        return counts

    @cached_property
    def _is_normal_exam(self) -> NDArray[np.bool_]:
        """An exam with a failed view is not normal, since the view might have been marked."""
        failed = np.array([result.status is Status.FAILED for result in self.results], bool)
        others = self.cohort.exam_of_image[~self.cohort.is_normal | failed]
        return ~_among(others, self.cohort.exam_count)


def _if_same(values: set[float]) -> float:
    return float(*values) if len(values) == 1 else math.nan


def _among(members: Indices, length: int) -> NDArray[np.bool_]:
    mask = np.zeros(length, bool)
    mask[members] = True
    return mask
