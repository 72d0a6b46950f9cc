"""Counting the true and false positives above each score, which every curve here is made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.evaluation.bootstrap import Bootstrap, Items, Statistic
from mammo_retina.evaluation.intervals import Method, Proportion, Sample

# The score of a lesion that no mark hit. No threshold reaches it.
MISSED = -np.inf
# Sums of weights are rounded, so a rate within this of a limit is at the limit.
ROUNDING = 1e-10

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Scores:
    """The scores of some lesions, marks or breasts, with each one's patient and sampling weight."""

    values: Floats
    patients: Indices
    given_weights: Floats | None = None

    def __getitem__(self, chosen: Indices | Flags) -> "Scores":
        return Scores(self.values[chosen], self.patients[chosen], self.weights[chosen])

    def __len__(self) -> int:
        return len(self.values)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.given_weights is None else self.given_weights

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.patients, self.weights)

    def mean_of(self, values: ArrayLike) -> Items:
        """For `Bootstrap.means`: the mean of a value that each of these has."""
        return Items(self.patients, values, self.weights, Method.of(self.sample))

    def share_of(self, flags: ArrayLike, classes: tuple[Sample, Sample] | None = None) -> Items:
        """For `Bootstrap.means`: the share of these that are flagged.

        Where the flag is the label, `classes` are all the cases with the flag and all without.
        """
        method = Proportion.counted(self.sample)
        if classes:
            method = method.between(*classes, self.sample.weight)
        return Items(self.patients, flags, self.weights, method)

    def weight_from(self, thresholds: Floats) -> Floats:
        """The total weight of the scores that reach each threshold."""
        order = np.argsort(-self.values)
        totals = np.append(0, np.cumsum(self.weights[order]))
        return np.asarray(totals[np.searchsorted(-self.values[order], -thresholds, "right")])


class Ranking:
    """Weighted counts in each resample (columns) at each threshold (rows), from infinity down.

    The thresholds are only the positives' scores, since sensitivity changes nowhere else.
    """

    def __init__(self, positives: Scores, negatives: Scores, bootstrap: Bootstrap) -> None:
        ascending = np.unique(positives.values[positives.values > MISSED])
        length = len(ascending) + 1

        def counter(scores: Scores) -> Statistic:
            # The row of the highest threshold that each score reaches.
            rows = length - np.searchsorted(ascending, scores.values, "right")
            return bootstrap.counter(rows, scores.patients, scores.weights, length)

        self.positives_at = counter(positives)
        self.negatives_at = counter(negatives[np.isin(negatives.values, ascending)])
        self._new_negatives = counter(negatives)

    def negatives_from(self, draws: Floats) -> Floats:
        """The weight of the negatives that score each threshold or more."""
        return np.cumsum(self._new_negatives(draws), axis=0)


def last_within(rates: Floats, limits: ArrayLike) -> Indices:
    """Where a rising rate is last at or below each limit."""
    return np.asarray(np.searchsorted(rates, np.add(limits, ROUNDING), side="right")) - 1


def values_within(values: Floats, rates: Floats, limits: ArrayLike) -> Floats:
    """For each resample, the value at the last threshold whose rate keeps within each limit."""
    reach = np.add(limits, ROUNDING)
    rows = [column.searchsorted(reach, "right") for column in np.ascontiguousarray(rates.T)]
    return np.take_along_axis(values, np.transpose(rows) - 1, axis=0)


def rows_up_to(counts: Floats, limit: Floats) -> Indices:
    """For each resample, the last row in which a rising count is at or below its limit."""
    return np.asarray(np.count_nonzero(counts <= limit * (1 + ROUNDING), axis=0) - 1)


def rows_reaching(counts: Floats, target: Floats) -> Indices:
    """For each resample, the first row in which a rising count reaches its target."""
    return np.asarray(np.argmax(counts >= target * (1 - ROUNDING), axis=0))


def in_rows(counts: Floats, rows: Indices) -> Floats:
    """Each resample's count in its own row."""
    return counts[rows, np.arange(len(rows))]
