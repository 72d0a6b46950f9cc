"""How well a score tells breasts with cancer from those without."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mammo_retina.domain.annotation import AnnotatedImage, has_cancer
from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.evaluation.bootstrap import Bootstrap, Estimate, estimate, ratio
from mammo_retina.evaluation.intervals import Area, Method, Proportion
from mammo_retina.evaluation.ranking import (
    ROUNDING,
    Ranking,
    Scores,
    in_rows,
    rows_reaching,
    rows_up_to,
)

ROC_METRICS = (
    *("auc", "sensitivity_at_90_specificity", "specificity_at_90_sensitivity"),
    "average_precision",
)
# Sensitivity is given at this specificity, and specificity at this sensitivity.
TARGET = 0.9
# The false positive rates at which a plot's band is estimated.
BAND_RATES = np.linspace(0, 1, 41) ** 2
MAX_BINS, MIN_PER_BIN = 10, 10


@dataclass(frozen=True)
class CalibrationBin:
    """Cases with similar scores, and the share of them that have cancer."""

    cases: int
    mean_score: float
    observed: Estimate


@dataclass(frozen=True, eq=False)
class RocCurve:
    """What calling each distinct score or more positive gives, from no case down to every case.

    `true` and `false` are the weights of the positives and negatives that are called positive.
    """

    thresholds: Floats
    true: Floats
    false: Floats

    @property
    def sensitivity(self) -> Floats:
        return ratio(self.true, self.true[-1])

    @property
    def false_rate(self) -> Floats:
        return ratio(self.false, self.false[-1])

    @property
    def precision(self) -> Floats:
        return ratio(self.true, self.true + self.false)

    @property
    def recall_rate(self) -> Floats:
        return ratio(self.true + self.false, self.true[-1] + self.false[-1])


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The probability that a positive outscores a negative, with ties as a half.

    It is NaN without both kinds.
    """
    positive, values = np.asarray(labels, bool), np.asarray(scores, np.float64)
    if positive.all() or not positive.any():
        return math.nan
    negatives = np.sort(values[~positive])
    below = np.searchsorted(negatives, values[positive], "left")
    not_above = np.searchsorted(negatives, values[positive], "right")
    return float((below + not_above).mean() / 2 / len(negatives))


def breast_auc(images: Iterable[AnnotatedImage], scores: Mapping[Path, float]) -> float:
    """The AUC over labelled breasts, each with the mean of the scores that its images have."""
    labels, means = [], []
    for breast in (breast for exam in group_into_exams(images) for breast in exam.breasts):
        label = has_cancer(image.cancer for image in breast.images)
        scored = [scores[image.path] for image in breast.images if image.path in scores]
        if label is not None and scored:
            labels.append(label)
            means.append(np.mean(scored))
    return auc(labels, means)


def roc_curve(positives: Scores, negatives: Scores) -> RocCurve:
    thresholds = np.append(np.inf, np.unique(np.append(positives.values, negatives.values))[::-1])
    return RocCurve(
        thresholds, positives.weight_from(thresholds), negatives.weight_from(thresholds)
    )


def roc_estimates(positives: Scores, negatives: Scores, bootstrap: Bootstrap) -> list[Estimate]:
    """An estimate for each of `ROC_METRICS`."""
    ranking = Ranking(positives, negatives, bootstrap)
    negatives_of = bootstrap.totals(negatives.patients, negatives.weights)

    def statistic(draws: Floats) -> Floats:
        new, tied = ranking.positives_at(draws), ranking.negatives_at(draws)
        true, false = np.cumsum(new, axis=0), ranking.negatives_from(draws)
        all_true, all_false = true[-1], negatives_of @ draws
        outscored = all_false - false + tied / 2
        area = ratio((new * outscored).sum(axis=0), all_true * all_false).clip(0, 1)
        found = in_rows(true, rows_up_to(false, (1 - TARGET) * all_false))
        alarms = in_rows(false, rows_reaching(true, TARGET * all_true))
        precisions = np.nansum(new * ratio(true, true + false), axis=0)
        figures = ratio(found, all_true), 1 - ratio(alarms, all_false), ratio(precisions, all_true)
        return np.where(np.isnan(area), np.nan, np.vstack([area, *figures]))

    sick, healthy = positives.sample, negatives.sample
    area = Area.under_roc(sick, healthy)
    precision = Proportion.of(sick).between(sick, healthy, sick.weight)
    methods: tuple[Method, ...] = (
        area,
        Proportion.of(sick).beyond_threshold(healthy, TARGET),
        Proportion.of(healthy).beyond_threshold(sick, TARGET),
        precision.limited_by(area.patients, area.freedom),
    )
    return list(map(estimate, bootstrap.values(statistic), methods))


def roc_band(positives: Scores, negatives: Scores, bootstrap: Bootstrap) -> list[Estimate]:
    """The sensitivity at each of `BAND_RATES`."""
    ranking = Ranking(positives, negatives, bootstrap)
    negatives_of = bootstrap.totals(negatives.patients, negatives.weights)

    def statistic(draws: Floats) -> Floats:
        new, tied = ranking.positives_at(draws), ranking.negatives_at(draws)
        true, false = np.cumsum(new, axis=0), ranking.negatives_from(draws)
        return _along_the_curve(true, false, new, tied, negatives_of @ draws)

    area = Area.under_roc(positives.sample, negatives.sample)
    method = Proportion.of(positives.sample).limited_by(area.patients, area.freedom)
    return [estimate(row, method) for row in bootstrap.values(statistic)]


def brier_score(scores: Scores, labels: Floats, bootstrap: Bootstrap) -> Estimate:
    """The mean squared error. It rests on the rarer class, which holds much of that error."""
    errors = scores.mean_of((scores.values - labels) ** 2)
    classes = scores[labels == 1].sample, scores[labels == 0].sample
    area, heaviest = Area.under_roc(*classes), max(one.case_weight for one in classes)
    method = Method(area.patients, area.freedom, largest=heaviest / (scores.sample.weight or 1))
    return bootstrap.means(errors._replace(method=method))[0]


def calibration_bins(scores: Scores, labels: Floats, bootstrap: Bootstrap) -> list[CalibrationBin]:
    """Bins of about equal weight, from low scores to high. Equal scores share a bin."""
    count = int(np.clip(len(scores) // MIN_PER_BIN, 1, MAX_BINS))
    ascending = scores[np.argsort(scores.values)]
    reached = np.cumsum(ascending.weights)
    # With equal weights, these edges divide the cases as `np.quantile` does.
    ranks = np.arange(1, count) / count * (reached[-1] - ascending.weights.min())
    edges = ascending.values[np.searchsorted(reached, ranks * (1 + ROUNDING), "right")]
    _, bins = np.unique(np.searchsorted(edges, scores.values), return_inverse=True)
    members = [(scores[bins == n], labels[bins == n]) for n in range(bins.max() + 1)]
    classes = scores[labels == 1].sample, scores[labels == 0].sample
    shares = bootstrap.means(*(inside.share_of(sick, classes) for inside, sick in members))
    return [
        CalibrationBin(len(inside), float(np.average(inside.values, weights=inside.weights)), share)
        for (inside, _), share in zip(members, shares, strict=True)
    ]


def _along_the_curve(
    true: Floats, false: Floats, tied_true: Floats, tied_false: Floats, all_false: Floats
) -> Floats:
    """Sensitivity at `BAND_RATES` in each resample. Tied scores make a sloping stretch."""
    band = np.empty((len(BAND_RATES), len(all_false)))
    # Each threshold's stretch of the curve runs from before its ties to after them.
    x = np.stack([(false - tied_false).T, false.T], axis=-1).reshape(len(all_false), -1)
    y = np.stack([(true - tied_true).T, true.T], axis=-1).reshape(len(all_false), -1)
    for resample, total in enumerate(all_false):
        band[:, resample] = np.interp((BAND_RATES + ROUNDING) * total, x[resample], y[resample])
    return ratio(band, np.where(all_false, true[-1], 0))
