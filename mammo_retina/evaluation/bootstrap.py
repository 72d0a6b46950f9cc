"""Intervals and p-values from resampling patients, whose images are not independent.

A statistic takes weights, with a row for each patient and a column for each resample, which say
how often she was drawn. So one matrix product serves many resamples.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from mammo_retina.domain.boxes import Floats, Indices

RESAMPLES = 1000
# With fewer patients, resamples repeat each other and the interval is far too narrow.
MIN_PATIENTS = 5
NO_INTERVAL = (math.nan, math.nan)

Statistic = Callable[[Floats], Floats]

_Z = 1.959964
_VALUES_AT_ONCE = 3_000_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """A metric's value, and its values in the resamples. One that is undefined is NaN.

    Attributes:
        patients: How many it rests on, such as those with a lesion for a sensitivity.
        is_share: It is a proportion, such as a sensitivity or an AUC.
        is_difference: It is one model's figure minus another's.
    """

    value: float
    samples: Floats
    patients: int
    is_share: bool = False
    is_difference: bool = False

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95 % percentile interval, or NaN if there are too few patients for one.

        If all resamples agree, as when every lesion was found, it has no width. A share then
        gets Wilson's interval, and a rate gets none.
        """
        low, high = self.percentiles
        if math.isnan(low):
            return NO_INTERVAL
        agree = math.isclose(low, high, abs_tol=1e-12)
        if self.is_share and (agree or self.value in (0, 1)):
            wilson_low, wilson_high = _wilson_interval(self.value, self.patients)
            return min(low, wilson_low), max(high, wilson_high)
        return NO_INTERVAL if agree and not self.is_difference else (low, high)

    @property
    def percentiles(self) -> tuple[float, float]:
        """The plain percentile interval, as for one point of a band."""
        if not len(samples := self._defined_samples):
            return NO_INTERVAL
        low, high = np.percentile(samples, [2.5, 97.5]).tolist()
        return low, high

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of 0. The least that it can be is 2 / (RESAMPLES + 1)."""
        if not len(samples := self._defined_samples):
            return math.nan
        smaller_tail = min(np.sum(samples <= 1e-12), np.sum(samples >= -1e-12))
        return min(1.0, float(2 * (smaller_tail + 1) / (len(samples) + 1)))

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference, for estimates on the same patients, which get the same draws."""
        paired = min(len(self.samples), len(other.samples))
        samples = self.samples[:paired] - other.samples[:paired]
        patients = min(self.patients, other.patients)
        return Estimate(self.value - other.value, samples, patients, is_difference=True)

    @property
    def _defined_samples(self) -> Floats:
        samples = self.samples if self.patients >= MIN_PATIENTS else self.samples[:0]
        return samples[~np.isnan(samples)]


UNDEFINED = Estimate(math.nan, np.empty(0), 0)


class Items(NamedTuple):
    """Values to average, such as 1 for each lesion that was found, and the patient of each."""

    patients: Indices
    values: ArrayLike
    are_shares: bool = False


@dataclass(frozen=True)
class Bootstrap:
    """Resamples of some patients, given by their distinct numbers in ascending order."""

    patients: Indices
    resamples: int = RESAMPLES

    @classmethod
    def of(cls, patients: ArrayLike, resamples: int = RESAMPLES) -> "Bootstrap":
        distinct = np.unique(np.asarray(patients, np.intp))
        return cls(distinct, resamples if len(distinct) >= MIN_PATIENTS else 0)

    def totals(self, patients: Indices, values: ArrayLike = 1.0) -> Floats:
        """Each patient's sum of `values`. Times the weights, it is the sum in each resample."""
        each = np.broadcast_to(np.asarray(values, np.float64), patients.shape)
        return np.bincount(self._places(patients), each, len(self.patients)).astype(np.float64)

    def counter(self, bins: Indices, patients: Indices, length: int) -> Statistic:
        """A statistic that counts the items in each of `length` bins. Later bins are dropped."""
        kept = bins < length
        cells = bins[kept], self._places(patients[kept])
        counts = csr_array((np.ones(len(cells[0])), cells), (length, len(self.patients)))
        return lambda weights: np.asarray(counts @ weights)

    def estimates(self, statistic: Statistic, patients: int) -> list[Estimate]:
        """An estimate for each share that the statistic returns, resting on so many patients."""
        rows = self._evaluate(statistic, self.resamples if patients >= MIN_PATIENTS else 0)
        return [Estimate(float(row[0]), row[1:], patients, is_share=True) for row in rows]

    def means(self, *items: Items) -> list[Estimate]:
        """The mean value of each set of items."""
        sums = csr_array([self.totals(one.patients, v) for one in items for v in (one.values, 1)])

        def statistic(weights: Floats) -> Floats:
            totals = sums @ weights
            return ratio(totals[::2], totals[1::2])

        return [
            Estimate(float(row[0]), row[1:], len(np.unique(one.patients)), one.are_shares)
            for one, row in zip(items, self._evaluate(statistic, self.resamples), strict=True)
        ]

    @cached_property
    def _weights(self) -> NDArray[np.uint8]:
        """The first column counts every patient once. Equally many patients get equal draws."""
        random, patients = np.random.default_rng(0), len(self.patients)
        weights = np.ones((self.resamples + 1, patients), np.uint8)
        for row in weights[1:]:
            row[:] = np.bincount(random.integers(patients, size=patients), minlength=patients)
        return np.ascontiguousarray(weights.T)

    def _evaluate(self, statistic: Statistic, resamples: int) -> Floats:
        weights = self._weights[:, : resamples + 1]
        step = max(1, _VALUES_AT_ONCE // max(1, len(self.patients)))
        parts = (weights[:, start : start + step] for start in range(0, resamples + 1, step))
        return np.hstack([statistic(part.astype(np.float64)) for part in parts])

    def _places(self, patients: Indices) -> Indices:
        return np.searchsorted(self.patients, patients)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN where the denominator is 0."""
    return np.asarray(np.divide(numerator, np.where(denominator, denominator, np.nan)))


def numbered(names: Sequence[str]) -> Indices:
    """A number for each name, which does not depend on their order."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([numbers[name] for name in names], np.intp)


def _wilson_interval(share: float, trials: int) -> tuple[float, float]:
    spread = _Z**2 / trials
    half = math.sqrt(max(0, spread * share * (1 - share)) + spread**2 / 4)
    low, high = ((share + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))
