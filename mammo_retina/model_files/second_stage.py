"""The second stage as a model's file carries it: how to crop, and the weights of each regression.

`inference/second_stage.py` computes what each regression reads.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mammo_retina.domain.boxes import Floats


@dataclass(frozen=True)
class Linear:
    """A weighted sum of features, which is a logit wherever a probability is wanted."""

    weights: tuple[float, ...]
    bias: float = 0.0

    def __call__(self, features: ArrayLike) -> Floats:
        """`features` has one value for each weight along its last axis."""
        return np.asarray(np.asarray(features) @ np.array(self.weights) + self.bias)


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

    `site` is the cancer head that `adapt` has fitted, if any.
    """

    encoder: str
    heads: Heads
    scoring: Scoring = field(default_factory=Scoring)
    cropping: Cropping = field(default_factory=Cropping)
    site: Linear | None = None
