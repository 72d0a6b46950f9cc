"""What a model's file says of a breast as a whole: its head, and the whole-breast network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mammo_retina.domain.boxes import Floats
from mammo_retina.errors import InputError
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.model_files.linear import Linear

# The share of screening exams that have cancer.
SCREENING_PREVALENCE = 0.007

# The features' names. A formula never changes under its name: a new one gets a new name.
MARKS_CANCER, WHOLE_BREAST, EMBEDDING = "marks_cancer", "whole_breast", "mark_embedding"
BEST_SCORE, TOTAL_SCORE = "best_score", "total_score"
BEST_MASS, FIRST_MALIGNANT = "best_mass", "first_malignant"
# A minimum falls with the number of views, so only a head of format version 2 or 3 reads this.
LEAST_MALIGNANCY = "least_malignancy"
# Each is one number, and a mean over the breast's views.
SUMMARIES = (MARKS_CANCER, BEST_SCORE, TOTAL_SCORE, BEST_MASS, FIRST_MALIGNANT, WHOLE_BREAST)
FEATURES = (*SUMMARIES, LEAST_MALIGNANCY, EMBEDDING)

# By name, a vector for one breast or a row for each of several.
Features = Mapping[str, Floats]


@dataclass(frozen=True)
class BreastHead:
    """A logistic regression from a breast's named features to its cancer score.

    Attributes:
        prevalence: The share of exams with cancer that the score assumes. The weighted sum is
            then a log likelihood ratio. None for an older model, whose sum is the logit itself.
    """

    weights: Mapping[str, tuple[float, ...]] = field(hash=False)
    bias: float = 0.0
    prevalence: float | None = SCREENING_PREVALENCE

    def __post_init__(self) -> None:
        if unknown := set(self.weights) - set(FEATURES):
            raise InputError(f"this release has no feature '{min(unknown)}'; upgrade mammo-retina")

    @classmethod
    def sum_of(cls, terms: Sequence[tuple[float, "BreastHead"]]) -> "BreastHead":
        """The sum of some heads, each times its factor, at the first one's prevalence."""
        totals: dict[str, Floats] = {}
        for factor, head in terms:
            for name, weights in head.weights.items():
                totals[name] = totals.get(name, 0) + factor * np.array(weights)
        return cls(
            {name: tuple(total.tolist()) for name, total in totals.items()},
            float(sum(factor * head.bias for factor, head in terms)),
            terms[0][1].prevalence or SCREENING_PREVALENCE,
        )

    def __call__(self, features: Features) -> Floats:
        """The weighted sum, which ranks breasts."""
        sums = (features[name] @ np.array(weights) for name, weights in self.weights.items())
        return np.asarray(sum(sums) + self.bias)

    def logit(self, features: Features) -> Floats:
        if self.prevalence is None:
            return self(features)
        return np.asarray(self(features) + np.log(breast_odds(self.prevalence)))


def breast_odds(prevalence: float) -> float:
    """The odds of cancer in a breast. Nearly every exam with cancer has it in one of its two."""
    return prevalence / (2 - prevalence)


@dataclass(frozen=True)
class WholeBreast:
    """How the whole-breast network sees an image.

    Attributes:
        size: The breast's long side, in pixels.
        window: The side of the squares that it takes one at a time.
        density: From an image's texture to its density, if that was learnt and beat a constant.
        other_picture: From an image's texture to a number that is positive if it is no mammogram.
    """

    size: int
    window: int
    density: Linear | None = None
    other_picture: Linear | None = None

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.size, self.size)
