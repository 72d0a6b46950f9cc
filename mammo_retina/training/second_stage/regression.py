"""Regressions that are drawn toward an earlier fit, so that a few samples change it only a little.

scikit-learn's can only be drawn toward zero.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.model_files.linear import Linear

# From answers and targets to each sample's loss and its slope.
Loss = Callable[[Floats, Floats], tuple[Floats, Floats]]

# Without a prior the bias is free, but must stay finite where all the labels are alike.
FREE_BIAS_PENALTY = 0.05
# A weight in a model's file has this many digits.
DIGITS = 6


def fit_logistic(
    features: ArrayLike,
    labels: ArrayLike,
    penalty: float,
    prior: Linear | None = None,
    groups: Indices | None = None,
) -> Linear:
    """The loss is summed over samples. `penalty` is on the standardised distance from `prior`.

    With `groups`, a number for each sample, each group has a free bias. Their mean is returned.
    """
    return _fit(_cross_entropy, features, labels, penalty, prior, groups)


def fit_least_squares(
    features: ArrayLike, targets: ArrayLike, penalty: float, prior: Linear | None = None
) -> Linear:
    return _fit(_squared_error, features, targets, penalty, prior)


def _cross_entropy(logits: Floats, labels: Floats) -> tuple[Floats, Floats]:
    return np.logaddexp(0, logits) - labels * logits, expit(logits) - labels


def _squared_error(answers: Floats, targets: Floats) -> tuple[Floats, Floats]:
    return (answers - targets) ** 2 / 2, answers - targets


def _fit(
    loss: Loss,
    features: ArrayLike,
    targets: ArrayLike,
    penalty: float,
    prior: Linear | None,
    groups: Indices | None = None,
) -> Linear:
    rows, wanted = np.asarray(features, np.float32), np.asarray(targets, np.float64)
    bias_penalty = penalty if prior and groups is None else FREE_BIAS_PENALTY
    prior = prior or Linear((0,) * rows.shape[-1])
    if not len(wanted):
        return prior
    before, mean = prior(rows), rows.mean(axis=0)
    # A feature that happens to vary little in a few samples must not get a huge weight.
    spread = np.sqrt(rows.var(axis=0) + 10 / len(rows))
    standardised = (rows - mean) / spread

    width = rows.shape[1]
    members = np.unique(np.zeros(len(rows)) if groups is None else groups, return_inverse=True)[1]

    def objective(change: Floats) -> tuple[float, Floats]:
        weights, biases = change[:width], change[width:]
        answers = before + standardised @ weights.astype(np.float32) + biases[members]
        losses, slopes = loss(answers, wanted)
        total = losses.sum() + (penalty * (weights**2).sum() + bias_penalty * (biases**2).sum()) / 2
        of_weights = slopes.astype(np.float32) @ standardised + penalty * weights
        return total, np.append(of_weights, np.bincount(members, slopes) + bias_penalty * biases)

    start = np.zeros(width + members.max() + 1)
    change = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    weights = change[:width] / spread
    return rounded(prior.weights + weights, prior.bias + change[width:].mean() - weights @ mean)


def rounded(weights: Floats, bias: float) -> Linear:
    *kept, bias = (float(f"{value:.{DIGITS}g}") for value in (*weights, bias))
    return Linear(tuple(kept), bias)
