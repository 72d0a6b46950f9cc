"""The second stage as a model's file carries it: how to crop, and the weights of each regression.

`inference/second_stage.py` computes what each regression reads.
"""

from dataclasses import dataclass, field

from mammo_retina.model_files.breast import (
    BEST_MASS,
    BEST_SCORE,
    EMBEDDING,
    FIRST_MALIGNANT,
    LEAST_MALIGNANCY,
    MARKS_CANCER,
    TOTAL_SCORE,
    BreastHead,
)
from mammo_retina.model_files.linear import Linear

# What the first weights of `SecondStage.site` read. The embedding follows.
_SITE_SUMMARIES = (
    MARKS_CANCER,
    LEAST_MALIGNANCY,
    BEST_SCORE,
    TOTAL_SCORE,
    BEST_MASS,
    FIRST_MALIGNANT,
)


@dataclass(frozen=True)
class Cropping:
    """Which candidates get a second look, and how much of their surroundings it takes in."""

    # In pixels, as the encoder takes it.
    side: int = 140
    # The side of a crop, in sides of its box.
    reach: float = 2.0
    # Looking at every candidate would take longer than finding them.
    max_candidates: int = 5
    min_score: float = 0.02


@dataclass(frozen=True)
class Heads:
    """Regressions on a crop's embedding. One is None if no training table had its labels."""

    mass: Linear
    malignant: Linear | None = None
    birads: Linear | None = None


@dataclass(frozen=True)
class Scoring:
    """From the detector's score, the heads and the other view to calibrated probabilities.

    The defaults pass the detector's score through. They are where a first fit starts.
    """

    alone: Linear = Linear((1, 0, 0))
    same_mass: Linear = Linear((0, 0))
    paired: Linear = Linear((1, 0))
    malignant: Linear = Linear((1, 0))
    cancer: Linear = Linear((1,))


@dataclass(frozen=True)
class SecondStage:
    """`encoder` is a digest of the encoder's weights, without which the heads mean nothing.

    `site` is the cancer head that `adapt` fitted in format versions 2 and 3, if any.
    """

    encoder: str
    heads: Heads
    scoring: Scoring = field(default_factory=Scoring)
    cropping: Cropping = field(default_factory=Cropping)
    site: Linear | None = None

    @property
    def own_head(self) -> BreastHead:
        """The cancer score of a model that has no breast head, under the features' names."""
        if not self.site:
            return BreastHead({MARKS_CANCER: (1,)}, prevalence=None)
        named = zip(_SITE_SUMMARIES, self.site.weights, strict=False)
        weights: dict[str, tuple[float, ...]] = {name: (weight,) for name, weight in named}
        weights[EMBEDDING] = self.site.weights[len(_SITE_SUMMARIES) :]
        return BreastHead(weights, self.site.bias, prevalence=None)
