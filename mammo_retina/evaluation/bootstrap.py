"""The variance of any figure, from resampling patients, whose images are not independent.

A statistic takes draws, with a row for each patient and a column for each resample, which say
how often she was drawn. So one matrix product serves many resamples.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.evaluation.intervals import (
    MIN_PATIENTS,
    NO_INTERVAL,
    Difference,
    Interval,
    Method,
)
from mammo_retina.prefetch import prefetch, usable_cores

RESAMPLES = 1000
# Above this many patients, resampling is most of a study's time, and fewer resamples are drawn.
MANY_PATIENTS, RESAMPLES_OF_MANY = 5000, 200

Statistic = Callable[[Floats], Floats]

_VALUES_AT_ONCE, _MAX_THREADS = 500_000, 4
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Estimate:
    """A metric's value, and its values in the resamples. One that is undefined is NaN.

    Attributes:
        scale: A known factor by which the figure that `method` is for was multiplied.
    """

    value: float
    samples: Floats
    method: Method
    scale: float = 1

    @property
    def has_few_patients(self) -> bool:
        return self.method.patients < MIN_PATIENTS

    @property
    def is_difference(self) -> bool:
        return isinstance(self.method, Difference)

    @cached_property
    def interval(self) -> Interval:
        """The 95 % interval, or NaN if there are too few patients for one."""
        if math.isnan(self._variance):
            return NO_INTERVAL
        low, high = self.method.interval(self.value / self.scale, self._variance)
        return float(low * self.scale), float(high * self.scale)

    @property
    def p_value(self) -> float:
        """Of a difference: two-sided, and under 0.05 just when the interval leaves out 0."""
        if math.isnan(self._variance) or not isinstance(self.method, Difference):
            return math.nan
        return self.method.p_value(self.value / self.scale, self._variance)

    def if_confirmed_by(self, other: "Estimate") -> "Estimate":
        """This difference, significant only if another test of the same hypothesis is too."""
        if not isinstance(self.method, Difference) or math.isnan(other.p_value):
            return self
        return replace(self, method=replace(self.method, least_p_value=other.p_value))

    def times(self, factor: float) -> "Estimate":
        if not factor > 0:
            return UNDEFINED
        return replace(self, value=self.value * factor, samples=self.samples * factor, scale=factor)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference, for estimates on the same patients, which get the same draws."""
        paired = min(len(self.samples), len(other.samples))
        samples = self.samples[:paired] - other.samples[:paired]
        method = self.method.of_difference(
            (self.value + other.value) / 2 / self.scale, other.method
        )
        return Estimate(self.value - other.value, samples, method, self.scale)

    @cached_property
    def _variance(self) -> float:
        samples = self.samples[~np.isnan(self.samples)]
        if self.has_few_patients or len(samples) < 2 or math.isnan(self.value):
            return math.nan
        return float(samples.var(ddof=1)) / self.scale**2


UNDEFINED = Estimate(math.nan, np.empty(0), Method())


class Items(NamedTuple):
    """Values to average, such as 1 for each lesion that was found, with each one's patient."""

    patients: Indices
    values: ArrayLike
    weights: Floats
    method: Method


@dataclass(frozen=True)
class Bootstrap:
    """Resamples of some patients, given by their distinct numbers in ascending order."""

    patients: Indices
    resamples: int = RESAMPLES

    @classmethod
    def of(cls, patients: ArrayLike, resamples: int = RESAMPLES) -> "Bootstrap":
        distinct = np.flatnonzero(np.bincount(np.asarray(patients, np.intp)))
        if len(distinct) > MANY_PATIENTS:
            resamples = min(resamples, RESAMPLES_OF_MANY)
        return cls(distinct, resamples if len(distinct) >= MIN_PATIENTS else 0)

    def totals(self, patients: Indices, values: Floats) -> Floats:
        """Each patient's sum of `values`. Times the draws, it is the sum in each resample."""
        return np.bincount(self._places(patients), values, len(self.patients)).astype(np.float64)

    def counter(self, bins: Indices, patients: Indices, weights: Floats, length: int) -> Statistic:
        """A statistic that sums the weights in each of `length` bins. Later bins are dropped."""
        kept = bins < length
        cells = bins[kept], self._places(patients[kept])
        counts = csr_array((weights[kept], cells), (length, len(self.patients)))
        return lambda draws: np.asarray(counts @ draws)

    def values(self, statistic: Statistic) -> Floats:
        """A row for each figure that the statistic returns: its value, and then its resamples'."""
        threads = min(usable_cores(), _MAX_THREADS) if len(self._draws) > 1 else 0
        parts = prefetch(lambda part: statistic(part.astype(np.float64)), self._draws, threads)
        # The products are small, so BLAS's threads would only wait for each other.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            return np.hstack(list(parts))

    def means(self, *items: Items) -> list[Estimate]:
        """The weighted mean of each set of items."""
        sums = np.array(
            [
                self.totals(one.patients, one.weights * np.asarray(values))
                for one in items
                for values in (one.values, 1)
            ]
        )
        totals = self.values(lambda draws: sums @ draws)
        means = ratio(totals[::2], totals[1::2])
        return [estimate(row, one.method) for one, row in zip(items, means, strict=True)]

    @cached_property
    def _draws(self) -> list[NDArray[np.uint8]]:
        """In parts, whose first column counts each patient once. Equal sizes get equal draws."""
        random, patients = np.random.default_rng(0), len(self.patients)
        draws = np.ones((self.resamples + 1, patients), np.uint8)
        for row in draws[1:]:
            row[:] = np.bincount(random.integers(patients, size=patients), minlength=patients)
        step = max(1, _VALUES_AT_ONCE // max(1, patients))
        return [draws[at : at + step].T.copy() for at in range(0, len(draws), step)]

    def _places(self, patients: Indices) -> Indices:
        return np.searchsorted(self.patients, patients)


def estimate(row: Floats, method: Method) -> Estimate:
    """From a row of `Bootstrap.values`."""
    return Estimate(float(row[0]), row[1:], method)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN where the denominator is 0."""
    return np.asarray(np.divide(numerator, np.where(denominator, denominator, np.nan)))


def numbered(names: Sequence[str]) -> Indices:
    """A number for each name, which does not depend on their order."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([numbers[name] for name in names], np.intp)
