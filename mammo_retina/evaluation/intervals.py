"""Turning an estimate and its variance into a 95 % interval that holds with few cancers.

A variance from five cancers is often far too small, and is 0 if all were found. So each kind of
figure has a method that knows how such a figure varies. `benchmarks/interval_coverage.py` checks
them all.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, gammaincinv, ndtri, stdtr, stdtrit

from mammo_retina.domain.boxes import Floats, Indices

Interval = tuple[float, float]

# A figure that rests on fewer patients gets no interval and no p-value.
MIN_PATIENTS = 5
NO_INTERVAL = (math.nan, math.nan)

_TAIL = 0.025
_Z = float(ndtri(1 - _TAIL))
_TINY = 1e-12


@dataclass(frozen=True)
class Sample:
    """The size of a set of weighted cases, such as the breasts with cancer.

    An effective number is Kish's: that many equal weights would give as precise a mean.
    """

    patients: int = 0
    effective_patients: float = 0
    effective_cases: float = 0
    weight: float = 0

    @classmethod
    def of(cls, patients: Indices, weights: Floats) -> "Sample":
        if not len(patients):
            return cls()
        totals, weight = np.bincount(patients, weights), float(weights.sum())
        of_patients, of_cases = (weight**2 / float(np.square(w).sum()) for w in (totals, weights))
        return cls(int(np.count_nonzero(totals)), of_patients, of_cases, weight)

    @property
    def case_weight(self) -> float:
        """The weight to expect of one more case."""
        return self.weight / self.effective_cases if self.patients else 0.0


@dataclass(frozen=True)
class Method:
    """For a mean that cannot be negative: Fay and Feuer's gamma interval, widened by Student's t.

    Attributes:
        patients: How many the figure rests on, such as those with a lesion for a sensitivity.
        freedom: The degrees of freedom of its variance.
        largest: The most that one more case could add to the mean, if that is known.
    """

    patients: float = 0
    freedom: float = 1
    largest: float = field(default=0, kw_only=True)

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(sample.patients, _freedom(sample.effective_patients))

    def limited_by(self, patients: float, freedom: float) -> Self:
        return replace(
            self, patients=min(self.patients, patients), freedom=min(self.freedom, freedom)
        )

    def beyond_threshold(self, sample: Sample, share: float) -> Self:
        """For a figure at the threshold that cuts this share off a sample.

        Only the patients on the smaller side say where that threshold lies.
        """
        smaller = min(share, 1 - share) + _TINY
        return self.limited_by(sample.patients * smaller, 2 * sample.effective_patients * smaller)

    def interval(self, value: float, variance: float) -> Interval:
        if value <= 0 or variance <= (_TINY * value) ** 2:
            return NO_INTERVAL
        scale = variance / value * (_t(self.freedom) / _Z) ** 2
        added = max(scale, self.largest)
        upper_scale = (scale * value + added**2) / (value + added)
        high = upper_scale * gammaincinv((value + added) / upper_scale, 1 - _TAIL)
        return scale * gammaincinv(value / scale, _TAIL), high

    def of_difference(self, value: float, other: "Method") -> "Difference":
        """The method for this figure, which is near `value`, minus another of its kind."""
        return Difference(self.patients, self.freedom).limited_by(other.patients, other.freedom)


@dataclass(frozen=True)
class Fraction(Method):
    """For a mean of values from 0 to 1, such as Dice: the beta interval of equal variance."""

    def interval(self, value: float, variance: float) -> Interval:
        if not 0 < value < 1 or variance <= _TINY**2:
            return NO_INTERVAL
        step = variance / (value * (1 - value)) * (_t(self.freedom) / _Z) ** 2
        return _beta_interval(value, step, step)


@dataclass(frozen=True)
class Proportion(Method):
    """Korn and Graubard's interval: Clopper and Pearson's, for the effective number of cases.

    Attributes:
        up: The weight of one more case that counts, as a share of the whole.
        down: That of one more case that does not. The two differ for a PPV in an enriched cohort.
        cases_per_patient: If the variance says nothing, a patient's cases count as one.
        is_binomial: Each patient is one trial of equal weight, so the variance is known.
    """

    up: float = 1
    down: float = 1
    cases_per_patient: float = 1
    is_binomial: bool = False

    @classmethod
    def of(cls, sample: Sample) -> Self:
        if not sample.patients:
            return cls()
        step, patients = 1 / sample.effective_cases, sample.effective_patients
        return cls(
            sample.patients, _freedom(patients), step, step, sample.effective_cases / patients
        )

    @classmethod
    def counted(cls, sample: Sample) -> Self:
        """For a plain count of cases, at no threshold that was itself estimated."""
        is_binomial = all(
            math.isclose(effective, sample.patients)
            for effective in (sample.effective_cases, sample.effective_patients)
        )
        return replace(cls.of(sample), is_binomial=is_binomial)

    def between(self, counting: Sample, others: Sample, weight: float) -> Self:
        """For the share that one class makes up of cases of this total weight."""
        if not (weight and counting.patients and others.patients):
            return self
        return replace(self, up=counting.case_weight / weight, down=others.case_weight / weight)

    def interval(self, value: float, variance: float) -> Interval:
        value = min(max(value, 0), 1)
        step, design_effect = self._step(value), self.cases_per_patient
        if not self.is_binomial and _TINY < value < 1 - _TINY and variance > _TINY**2:
            doubt = max(1, _t(self.freedom) / _t(_freedom(1 / step))) ** 2
            design_effect = max(1, doubt * variance / (value * (1 - value) * step))
        return _beta_interval(value, self.up * design_effect, self.down * design_effect)

    def of_difference(self, value: float, other: Method) -> "Difference":
        step = self._step(value) * self.cases_per_patient
        return replace(super().of_difference(value, other), step=step, pseudo_square=1)

    def _step(self, value: float) -> float:
        return (1 - value) * self.up + value * self.down


@dataclass(frozen=True)
class Area(Method):
    """For an AUC: Newcombe's score interval, widened where the resamples vary more than it assumes.

    Attributes:
        positives: The effective number of patients with cancer; and `negatives`, of those without.
    """

    positives: float = 1
    negatives: float = 1

    @classmethod
    def under_roc(cls, positives: Sample, negatives: Sample) -> "Area":
        sizes = positives.effective_patients, negatives.effective_patients
        return cls(min(positives.patients, negatives.patients), _freedom(min(sizes)), *sizes)

    def interval(self, value: float, variance: float) -> Interval:
        assumed = self._variance(value)
        reach = _Z**2 * (max(1, variance / assumed) if assumed > _TINY else 1)

        def excess(area: float) -> float:
            return (area - value) ** 2 - reach * self._variance(area)

        inside = min(max(value, 1e-9), 1 - 1e-9)
        low = brentq(excess, 0, inside) if value > 1e-9 else 0.0
        return low, brentq(excess, inside, 1) if value < 1 - 1e-9 else 1.0

    def of_difference(self, value: float, other: Method) -> "Difference":
        # Two chance rankings of one cancer differ with a variance of 1/6.
        step = 1 / max(min(self.positives, self.negatives), 1)
        return replace(super().of_difference(value, other), step=step, pseudo_square=1 / 6)

    def _variance(self, area: float) -> float:
        shape = (1 - area) / (2 - area) + area / (1 + area)
        pairs, mean_size = self.positives * self.negatives, (self.positives + self.negatives) / 2
        return area * (1 - area) * (1 + (mean_size - 1) * shape) / pairs


@dataclass(frozen=True)
class Difference(Method):
    """A paired t interval, with Bonett and Price's two added patients, one in favour of each side.

    They keep a few patients who happen to agree from passing for certainty.

    Attributes:
        step: One patient's share of the figure; 0 adds none.
        pseudo_square: The square of the difference in each added patient.
        least_p_value: That of another test of the same hypothesis, which must agree.
    """

    step: float = 0
    pseudo_square: float = 0
    least_p_value: float = 0

    def interval(self, value: float, variance: float) -> Interval:
        centre, error = self._adjusted(value, variance)
        half, limit = _t(self.freedom) * error, 1.0 if self.step else math.inf
        ends = [value, centre - half, centre + half] + [0.0] * (self.least_p_value >= 2 * _TAIL)
        return max(-limit, min(ends)), min(limit, max(ends))

    def p_value(self, value: float, variance: float) -> float:
        centre, error = self._adjusted(value, variance)
        if error <= _TINY:
            return 1.0 if abs(value) <= _TINY else math.nan
        return max(float(2 * stdtr(self.freedom, -abs(centre) / error)), self.least_p_value)

    def _adjusted(self, value: float, variance: float) -> tuple[float, float]:
        """The mean and its standard error, once the two patients are added."""
        grown = 1 + 2 * self.step
        added = 2 * self.step**2 * (self.pseudo_square + value**2 / grown)
        return value / grown, math.sqrt(variance + added) / grown


def _beta_interval(share: float, up: float, down: float) -> Interval:
    """Clopper and Pearson's interval, where a success weighs `up` and a failure `down`."""
    successes, failures = share / up, (1 - share) / down

    def weighed(bound: float) -> float:
        return float(bound * up / (bound * up + (1 - bound) * down))

    low = weighed(betaincinv(successes, failures + 1, _TAIL)) if share > _TINY else 0.0
    high = weighed(betaincinv(successes + 1, failures, 1 - _TAIL)) if share < 1 - _TINY else 1.0
    return min(low, share), max(high, share)


def _freedom(patients: float) -> float:
    return max(patients - 1, 1)


def _t(freedom: float) -> float:
    return float(stdtrit(max(freedom, 1), 1 - _TAIL))
