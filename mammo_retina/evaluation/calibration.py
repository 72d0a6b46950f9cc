"""Fitting a detector's confidence and its default threshold on validation data."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from mammo_retina.evaluation.froc import froc_curve
from mammo_retina.evaluation.matching import HitRule, MatchedImage, match
from mammo_retina.model_files.settings import Calibration

MARKS_PER_NORMAL = 0.25
MIN_NORMALS = 10
OPERATING_FPPI = 0.5


def fit_calibration(matched: Sequence[MatchedImage]) -> Calibration:
    """Platt scaling of raw scores. Keep the default if higher scores are not more often hits."""
    scores = [mark.score for image in matched for mark in image.marks]
    hits = [claim is not None for image in matched for claim in image.claims]
    if all(hits) or not any(hits):
        return Calibration()
    fit = LogisticRegression().fit(np.log(scores)[:, None], hits)
    slope, intercept = float(fit.coef_[0, 0]), float(fit.intercept_[0])
    return Calibration(slope, intercept, fitted=True) if slope > 0.01 else Calibration()


def class_thresholds(
    matched: Sequence[MatchedImage], classes: Sequence[str], per_normal: float = MARKS_PER_NORMAL
) -> dict[str, float]:
    """The `default_threshold` of each class, from that class's marks alone."""

    def of_class(one: MatchedImage, name: str) -> MatchedImage:
        return match(one.image, [mark for mark in one.marks if mark.class_name == name], HitRule())

    return {
        name: default_threshold([of_class(m, name) for m in matched], per_normal)
        for name in classes
    }


def default_threshold(
    matched: Sequence[MatchedImage], per_normal: float = MARKS_PER_NORMAL
) -> float:
    """The score that gives `per_normal` marks on a normal image or, with too few, `OPERATING_FPPI`.

    It lies halfway between two marks' scores.
    """
    curve, limit = froc_curve([m for m in matched if m.image.is_normal]), per_normal
    normals = sum(m.image.is_normal for m in matched)
    if normals < MIN_NORMALS or curve.fppi[-1] <= limit:
        curve, limit = froc_curve(matched), OPERATING_FPPI
    if len(curve.thresholds) == 1:
        return 0.5
    steps = np.append(curve.thresholds.clip(max=1), 0)
    last = np.flatnonzero(curve.fppi <= limit)[-1]
    return float(steps[last : last + 2].mean())
