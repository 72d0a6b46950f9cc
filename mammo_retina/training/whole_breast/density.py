"""Grading density by a ridge regression on the whole-breast network's pooled tokens."""

import logging

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.model_files.linear import Linear
from mammo_retina.training.second_stage.regression import rounded

log = logging.getLogger(__name__)

FOLDS = 5
# On standardised features. Chosen by cross-validation on the bundled model's data.
PENALTY = 1000.0
MAX_STRETCH = 2.0


def fit_density(textures: Floats, grades: Indices, patients: Indices) -> Linear | None:
    """None unless it beats a constant on patients who were left out. `grades` are from 1 to 4."""
    if len(set(patients)) < FOLDS or len(set(grades)) < 2:
        return None
    centre, spread = textures.mean(axis=0), textures.std(axis=0) + 1e-6
    rows, mean, ridge = (textures - centre) / spread, grades.mean(), Ridge(PENALTY)
    held_out = cross_val_predict(ridge, rows, grades, groups=patients, cv=GroupKFold(FOLDS))
    # A regression draws toward the mean, and would seldom say A or D.
    stretch = min(grades.std() / max(held_out.std(), 1e-6), MAX_STRETCH)
    kappa = density_kappa(grades, mean + stretch * (held_out - mean))
    log.info("density: cross-validated kappa %.2f, on %d breasts", kappa, len(grades))
    if kappa <= 0:
        return None
    weights = stretch * ridge.fit(rows, grades).coef_ / spread
    return rounded(weights, mean - weights @ centre)


def density_kappa(grades: Indices, scores: Floats) -> float:
    """Linear-weighted, and 0 for a constant."""
    said = np.floor(scores + 0.5).clip(1, 4).astype(int)
    return float(cohen_kappa_score(grades, said, labels=[1, 2, 3, 4], weights="linear"))
