"""One model's figures for cancer: for breasts and exams, against readers, and in triage."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.evaluation.bootstrap import RESAMPLES, Bootstrap
from mammo_retina.evaluation.case_scores import CaseScores, on_the_correct_side
from mammo_retina.evaluation.cohort import Cohort
from mammo_retina.evaluation.groups import MAX_RESAMPLED_GROUPS, UNKNOWN, Grouping
from mammo_retina.evaluation.measures import (
    ALL,
    GroupName,
    Measures,
    PointMeasures,
    ReaderMeasures,
    RocMeasures,
)
from mammo_retina.evaluation.ranking import Flags, Scores
from mammo_retina.evaluation.roc import ROC_METRICS, brier_score, calibration_bins, roc_estimates
from mammo_retina.evaluation.screening import Screening, at_threshold

M = TypeVar("M", bound=Measures)


@dataclass(frozen=True, eq=False)
class _Cases:
    """Breasts or exams. A score or a label may be NaN."""

    scores: Scores
    labels: Floats
    case_of_image: Indices

    @cached_property
    def usable(self) -> Flags:
        return np.asarray(~np.isnan(self.labels) & ~np.isnan(self.scores.values))

    @cached_property
    def are_probabilities(self) -> bool:
        scores = self.scores.values[self.usable]
        return bool(np.all((scores >= 0) & (scores <= 1)))


@dataclass(frozen=True, eq=False)
class CancerScores:
    """Each section maps `ALL` and then each group, or each reader or workload, to its measures.

    Attributes:
        threshold: An operating point that was chosen beforehand.
        prevalence_is_known: The weights were scaled to a given share of cancers.
    """

    cohort: Cohort
    scores: CaseScores
    grouping: Grouping
    threshold: float | None = None
    prevalence_is_known: bool = False

    @property
    def sections(self) -> dict[str, Mapping[GroupName, Measures]]:
        added = {
            (f"{reader} with top", share): measures
            for (_, reader), of_reader in self.readers.items()
            for share, measures in of_reader.added.items()
        }
        return {
            "cancer.breast": self.breast,
            "cancer.breast.at_threshold": self.breast_at_threshold,
            "cancer.exam": self.exam,
            "cancer.exam.correct_side": self.correct_side,
            "cancer.exam.at_threshold": self.exam_at_threshold,
            "screening.readers": self.readers,
            "screening.added": added,
            "screening.triage": self.triage,
        }

    @cached_property
    def breast(self) -> dict[GroupName, RocMeasures]:
        return self._ranked(self._breasts)

    @cached_property
    def exam(self) -> dict[GroupName, RocMeasures]:
        return self._ranked(self._exams)

    @cached_property
    def breast_at_threshold(self) -> dict[GroupName, PointMeasures]:
        return self._at_threshold(self._breasts)

    @cached_property
    def exam_at_threshold(self) -> dict[GroupName, PointMeasures]:
        return self._at_threshold(self._exams)

    @cached_property
    def correct_side(self) -> dict[GroupName, RocMeasures]:
        """The exams' figures if a cancer counts only by the score of its own breast."""
        cohort, breasts = self.cohort, self.scores.breasts
        if breasts is None or not cohort.has_labels:
            return {}
        cases = self._as_exams(on_the_correct_side(cohort, breasts, self.scores.exams))
        return {ALL: self._roc(cases, np.arange(cohort.exam_count), RESAMPLES)}

    @cached_property
    def readers(self) -> dict[GroupName, ReaderMeasures]:
        measures = {}
        for reader, recalls in self.cohort.recalls.items() if self.cohort.has_labels else ():
            read = self._exams.usable & ~np.isnan(recalls)
            unread = int(np.count_nonzero(self._exams.usable & ~read))
            screening = self._screening(read)
            measures["reader", reader] = screening.against_reader(recalls[read] == 1, unread)
        return measures

    @cached_property
    def triage(self) -> dict[GroupName, PointMeasures]:
        labels = self._exams.labels[self._exams.usable]
        if not (0 in labels and 1 in labels):
            return {}
        points = self._screening(self._exams.usable).triage()
        return {("workload", share): measures for share, measures in points.items()}

    def chance_exam_auc(self, analysed_breasts: Indices) -> float:
        """The highest of k random scores beats the highest of n with a chance of k / (k + n)."""
        cohort, exams = self.cohort, self._exams
        counts = np.bincount(
            cohort.exam_of_breast[np.unique(analysed_breasts)], minlength=cohort.exam_count
        )
        classes = [exams.usable & (exams.labels == label) & (counts > 0) for label in (1, 0)]
        if not all(map(np.any, classes)):
            return math.nan
        sick, healthy = (np.bincount(counts[c], cohort.weight_of_exam[c])[1:] for c in classes)
        k, n = np.ogrid[1 : len(sick) + 1, 1 : len(healthy) + 1]
        return float(sick @ (k / (k + n)) @ healthy / (sick.sum() * healthy.sum()))

    @cached_property
    def _breasts(self) -> _Cases | None:
        if self.scores.breasts is None:
            return None
        cohort = self.cohort
        weights = cohort.weight_of_exam[cohort.exam_of_breast]
        scores = Scores(self.scores.breasts, cohort.patient_of_breast, weights)
        return _Cases(scores, cohort.label_of_breast, cohort.breast_of_image)

    @cached_property
    def _exams(self) -> _Cases:
        return self._as_exams(self.scores.exams)

    def _as_exams(self, values: Floats) -> _Cases:
        cohort = self.cohort
        scores = Scores(values, cohort.patient_of_exam, cohort.weight_of_exam)
        return _Cases(scores, cohort.label_of_exam, cohort.exam_of_image)

    def _screening(self, chosen: Flags) -> Screening:
        exams, labels, bootstrap = self._scored(self._exams, np.flatnonzero(chosen), RESAMPLES)
        return Screening(exams, labels == 1, bootstrap, self.prevalence_is_known)

    def _ranked(self, cases: _Cases | None) -> dict[GroupName, RocMeasures]:
        """One kind of cancer among all negatives says nothing of calibration."""
        section = self._by_group(cases, self._roc)
        for group in (group for group in section if group[0] in self.grouping.of_cancers):
            ranking = {name: section[group].estimates[name] for name in ROC_METRICS}
            section[group] = replace(section[group], estimates=ranking, calibration=[])
        return section

    def _by_group(
        self, cases: _Cases | None, measure: Callable[[_Cases, Indices, int], M]
    ) -> dict[GroupName, M]:
        if not (cases and self.cohort.has_labels):
            return {}
        count = len(cases.scores)
        measures = {ALL: measure(cases, np.arange(count), RESAMPLES)}
        for column, groups in self.grouping.of_cases.items():
            resamples = RESAMPLES if len(groups) <= MAX_RESAMPLED_GROUPS else 0
            for value, members in self._members(cases, column):
                if len(members) == count:
                    measures[column, value] = measures[ALL]
                elif cases.usable[members].any():
                    measures[column, value] = measure(cases, members, resamples)
        return measures

    def _members(self, cases: _Cases, column: str) -> Iterator[tuple[str, Indices]]:
        """Each group's cases. One with a known value is not also in `UNKNOWN`."""
        cohort, known = self.cohort, np.zeros(len(cases.scores), bool)
        is_kind = column in self.grouping.of_cancers
        has_cancer = cohort.label_of_breast[cohort.breast_of_image] == 1
        for value, group in self.grouping.of_cases[column].items():
            images = group.images[has_cancer[group.images]] if is_kind else group.images
            members = np.unique(cases.case_of_image[images])
            members = members[~known[members]] if value == UNKNOWN else members
            known[members] = True
            if is_kind and len(members):
                members = np.union1d(members, np.flatnonzero(cases.labels == 0))
            yield value, members

    def _scored(
        self, cases: _Cases, members: Indices, resamples: int
    ) -> tuple[Scores, Floats, Bootstrap]:
        scored = members[cases.usable[members]]
        scores = cases.scores[scored]
        return scores, cases.labels[scored], self.cohort.bootstrap(scores.patients, resamples)

    def _roc(self, cases: _Cases, members: Indices, resamples: int) -> RocMeasures:
        scores, labels, bootstrap = self._scored(cases, members, resamples)
        positives, negatives = scores[labels == 1], scores[labels == 0]
        named = dict(zip(ROC_METRICS, roc_estimates(positives, negatives, bootstrap), strict=True))
        bins = []
        if cases.are_probabilities:
            named["brier_score"] = brier_score(scores, labels, bootstrap)
            bins = calibration_bins(scores, labels, bootstrap) if len(scores) else []
        counts = {
            "positives": len(positives),
            "negatives": len(negatives),
            "patients": len(bootstrap.patients),
            "without_score": int(np.count_nonzero(~np.isnan(cases.labels[members]))) - len(scores),
        }
        return RocMeasures(counts, named, positives, negatives, bootstrap, bins)

    def _at_threshold(self, cases: _Cases | None) -> dict[GroupName, PointMeasures]:
        if (threshold := self.threshold) is None:
            return {}

        def measure(cases: _Cases, members: Indices, resamples: int) -> PointMeasures:
            scores, labels, bootstrap = self._scored(cases, members, resamples)
            return at_threshold(scores, labels == 1, threshold, bootstrap)

        return self._by_group(cases, measure)
