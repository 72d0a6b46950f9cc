"""The figures of one group of cases, with the counts that they rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mammo_retina.evaluation.bootstrap import Bootstrap, Estimate, ratio
from mammo_retina.evaluation.froc import FPPI_POINTS, FrocCurve
from mammo_retina.evaluation.ranking import Scores
from mammo_retina.evaluation.roc import CalibrationBin, RocCurve, roc_band, roc_curve

# A column and one of its values.
GroupName = tuple[str, str]
ALL: GroupName = ("all", "")
FPPI_NAMES = tuple(f"{point:g}" for point in FPPI_POINTS)


@dataclass(frozen=True)
class Measures:
    """Some metrics of one group, and the counts that they rest on, which are never weighted."""

    counts: Mapping[str, int]
    estimates: Mapping[str, Estimate]

    @property
    def lower_bounds(self) -> list[str]:
        """The estimates whose true value may be higher than was measured."""
        return []

    @property
    def is_empty(self) -> bool:
        sizes = ("images", "lesions", "positives", "negatives")
        return {count for name, count in self.counts.items() if name in sizes} == {0}

    @property
    def is_handful(self) -> bool:
        """Whether the patients are too few for a curve to mean anything."""
        return all(estimate.has_few_patients for estimate in self.estimates.values())

    def minus(self, other: "Measures") -> dict[str, Estimate]:
        """The paired difference from another model, in each figure that both have."""
        theirs = other.estimates
        return {name: one - theirs[name] for name, one in self.estimates.items() if name in theirs}


@dataclass(frozen=True)
class FrocMeasures(Measures):
    """`estimates` has the sensitivity at each of `FPPI_NAMES`, and their `mean`."""

    curve: FrocCurve
    band: Sequence[Estimate]
    # Marks that would continue the curve may have been dropped.
    cut_off: bool

    @property
    def last_fppi(self) -> float:
        return float(self.curve.fppi[-1])

    @property
    def lower_bounds(self) -> list[str]:
        """The estimates that lie past the end of the curve."""
        if not (self.cut_off and self.curve.sensitivity[-1] < 1):
            return []
        past = [name for name in FPPI_NAMES if float(name) > self.last_fppi]
        return [*past, "mean"] if past else []


@dataclass(frozen=True)
class RocMeasures(Measures):
    """The curve and its band are made only if they are drawn."""

    positives: Scores
    negatives: Scores
    bootstrap: Bootstrap
    calibration: Sequence[CalibrationBin]

    @property
    def curve(self) -> RocCurve:
        return roc_curve(self.positives, self.negatives)

    @property
    def share_with_cancer(self) -> float:
        return float(ratio(self.positives.sample.weight, self._weight))

    @property
    def mean_score(self) -> float:
        total = sum(one.values @ one.weights for one in (self.positives, self.negatives))
        return float(ratio(total, self._weight))

    @property
    def is_handful(self) -> bool:
        return self.estimates["auc"].has_few_patients

    @property
    def _weight(self) -> float:
        return self.positives.sample.weight + self.negatives.sample.weight

    @cached_property
    def band(self) -> list[Estimate]:
        return roc_band(self.positives, self.negatives, self.bootstrap)


@dataclass(frozen=True)
class PointMeasures(Measures):
    """The figures of calling every case positive whose score is `threshold` or more."""

    threshold: float


@dataclass(frozen=True)
class ReaderMeasures(PointMeasures):
    """A reader's figures, and the model's at her specificity, whose names start with `model_`.

    Attributes:
        added: By the share of exams, what recalling the model's highest scores as well would give.
    """

    added: Mapping[str, PointMeasures]

    def minus(self, other: Measures) -> dict[str, Estimate]:
        return {
            name: one for name, one in super().minus(other).items() if name.startswith("model_")
        }
