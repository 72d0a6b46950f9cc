"""How well a predicted mask agrees with the true one."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from mammo_retina.domain.boxes import Box
from mammo_retina.evaluation.bootstrap import Bootstrap, Items, numbered
from mammo_retina.evaluation.intervals import Fraction, Method, Sample
from mammo_retina.imaging.mammogram import Pixels


def dice(predicted: Pixels, truth: Pixels) -> float:
    """1 for two empty masks."""
    total = np.count_nonzero(predicted) + np.count_nonzero(truth)
    return 2 * np.count_nonzero(np.logical_and(predicted, truth)) / total if total else 1.0


def outline_scores(predicted: Pixels, truth: Pixels) -> dict[str, float]:
    x, y, width, height = cv2.boundingRect(np.logical_or(predicted, truth).astype(np.uint8))
    predicted, truth = (mask[y : y + height, x : x + width] > 0 for mask in (predicted, truth))
    agreement = dice(predicted, truth)
    return {
        "dice": agreement,
        "iou": agreement / (2 - agreement),
        "boundary_distance_px": boundary_distance(predicted, truth),
    }


def image_scores(predicted: Pixels, truth: Pixels) -> dict[str, float]:
    return outline_scores(predicted, truth) | {
        "pixel_error": float(np.mean((predicted > 0) != (truth > 0))),
        "rand_error": rand_error(predicted, truth),
    }


def boundary_distance(first: Pixels, second: Pixels) -> float:
    """The mean distance from a pixel of either boundary to the other; NaN for an empty mask."""
    if not (first.any() and second.any()):
        return np.nan
    edges = [_boundary(mask) for mask in (first, second)]
    distances = [
        cv2.distanceTransform(1 - other, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[edge > 0]
        for edge, other in zip(edges, reversed(edges), strict=True)
    ]
    return float(np.concatenate(distances).mean())


def rand_error(predicted: Pixels, truth: Pixels) -> float:
    """1 minus the F-score of "these two pixels are in one object", over the true objects' pixels.

    Such a pixel that is predicted as background counts as an object of its own.
    """
    inside = truth > 0
    found, true = (_objects(mask)[inside].astype(np.int64) for mask in (predicted, truth))
    if not len(true):
        return np.nan
    found[found == 0] = found.max() + 1 + np.arange(np.count_nonzero(found == 0))
    both, one, other = (
        np.sum(np.unique(labels, return_counts=True)[1].astype(np.float64) ** 2)
        for labels in (found * (true.max() + 1) + true, found, true)
    )
    return float(1 - 2 * both / (one + other))


def ellipse_in(box: Box, shape: tuple[int, ...]) -> Pixels:
    """The baseline: what a box says of a mass without a look at the image."""
    x1, y1, x2, y2 = box
    x = (2 * np.arange(shape[1], dtype=np.float32) + 1 - x1 - x2) / (x2 - x1)
    y = (2 * np.arange(shape[0], dtype=np.float32) + 1 - y1 - y2) / (y2 - y1)
    inside: Pixels = x**2 <= 1 - y[:, None] ** 2
    return inside


def summarise(scores: Sequence[Mapping[str, float]], patients: Sequence[str]) -> dict[str, Any]:
    """Each score's mean over the masks where it is defined, and its interval over patients."""
    owners = numbered(patients)
    bootstrap, means = Bootstrap.of(owners), {}
    for name in scores[0]:
        values = np.array([row[name] for row in scores])
        defined = ~np.isnan(values)
        weights, kind = np.ones(defined.sum()), Method if name.endswith("_px") else Fraction
        method = kind.of(Sample.of(owners[defined], weights))
        (means[name],) = bootstrap.means(Items(owners[defined], values[defined], weights, method))
    return {
        **{name: mean.value for name, mean in means.items()},
        "interval": {name: list(mean.interval) for name, mean in means.items()},
    }


def _boundary(mask: Pixels) -> Pixels:
    padded = np.pad(mask > 0, 1).astype(np.uint8)
    edge: Pixels = padded - cv2.erode(padded, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return edge


def _objects(mask: Pixels) -> Pixels:
    return cv2.connectedComponents((mask > 0).astype(np.uint8), connectivity=4)[1]
