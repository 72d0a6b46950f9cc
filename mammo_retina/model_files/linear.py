"""A fitted regression, as a model's file carries it."""

from dataclasses import dataclass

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
