"""Free-response ROC: the share of lesions found against false positives per image (FPPI)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.detection import Detection
from mammo_retina.errors import InputError, some_of
from mammo_retina.evaluation.bootstrap import Bootstrap, Estimate, estimate, ratio
from mammo_retina.evaluation.intervals import Proportion
from mammo_retina.evaluation.matching import HitRule, MatchedImage, match_all
from mammo_retina.evaluation.ranking import (
    MISSED,
    Ranking,
    Scores,
    last_within,
    values_within,
)

FPPI_POINTS = (0.25, 0.5, 1, 1.25, 1.64, 2, 4)
# Where a plot's band is estimated. The curve is steepest at its start.
BAND_FPPI = 4.1 * np.linspace(0, 1, 41) ** 2


@dataclass(frozen=True, eq=False)
class FrocCurve:
    """One operating point for each distinct score, from no marks at all down to every mark."""

    thresholds: Floats
    fppi: Floats
    sensitivity: Floats

    def sensitivity_at(self, fppi: float) -> float:
        """That of the last operating point at or below `fppi`; NaN if there is no lesion."""
        return float(self.sensitivity[last_within(self.fppi, fppi)])

    def threshold_at(self, fppi: float) -> float:
        """The lowest score that keeps within `fppi`; infinite if no score does."""
        return float(self.thresholds[last_within(self.fppi, fppi)])

    @property
    def mean_sensitivity(self) -> float:
        """The mean over 0.25, 0.5, 1, 1.25, 1.64, 2 and 4 FPPI, which is steadier than any one."""
        return float(np.mean([self.sensitivity_at(point) for point in FPPI_POINTS]))


def curve_of(lesions: Floats, false_marks: Floats, images: int) -> FrocCurve:
    """From the score at which each lesion was hit, or `MISSED`, and those of the false marks."""
    hit, false = (Scores(one, np.zeros(len(one), np.intp)) for one in (lesions, false_marks))
    return weighted_curve(hit, false, images)


def weighted_curve(lesions: Scores, false_marks: Scores, images: float) -> FrocCurve:
    """As `curve_of`, where `images` is their total weight."""
    scores = np.unique(np.append(lesions.values[lesions.values > MISSED], false_marks.values))
    thresholds = np.append(np.inf, scores[::-1])
    fppi = false_marks.weight_from(thresholds) / (images or 1)
    found = lesions.weight_from(np.append(thresholds, MISSED))
    return FrocCurve(thresholds, fppi, ratio(found[:-1], found[-1]))


def froc_curve(matched: Sequence[MatchedImage]) -> FrocCurve:
    boxed = [m for m in matched if not m.image.label_only]
    lesions = np.array([score for m in boxed for score in m.lesion_scores])
    false_marks = np.array([score for m in boxed for score in m.false_scores])
    return curve_of(lesions, false_marks, len(boxed))


def sensitivities(
    lesions: Scores, false_marks: Scores, images: Scores, bootstrap: Bootstrap
) -> list[Estimate]:
    """Sensitivity at each of `FPPI_POINTS`, then their mean, and then at each of `BAND_FPPI`.

    `images` are those that were analysed.
    """
    ranking = Ranking(lesions, false_marks, bootstrap)
    lesions_of, images_of = (bootstrap.totals(s.patients, s.weights) for s in (lesions, images))
    limits, points = np.append(FPPI_POINTS, BAND_FPPI), len(FPPI_POINTS)

    def statistic(draws: Floats) -> Floats:
        hits, searched = np.cumsum(ranking.positives_at(draws), axis=0), images_of @ draws
        fppi = ranking.negatives_from(draws) / np.where(searched, searched, 1)
        found = ratio(values_within(hits, fppi, limits), lesions_of @ draws)
        return np.insert(found, points, found[:points].mean(axis=0), axis=0)

    method = Proportion.of(lesions.sample)
    return [estimate(row, method) for row in bootstrap.values(statistic)]


def froc(
    annotations: Sequence[AnnotatedImage],
    detections: Mapping[Any, Sequence[Detection]],
    *,
    iou_threshold: float = 0.2,
) -> FrocCurve:
    """The share of lesions found, against false marks per image.

    Args:
        annotations: The truth, from `read_annotations`.
        detections: The marks of each image, by its path as text or as a `Path`. An image in which
            nothing was found needs an empty list.
        iou_threshold: A mark hits a lesion if their intersection over union is above this.

    Raises:
        InputError: An image has no entry, or the annotations are labels without boxes.
    """
    images = [image for image in annotations if not image.label_only]
    if annotations and not images:
        raise InputError("a FROC needs boxes, and these annotations are labels without any")
    found = {Path(path): list(marks) for path, marks in detections.items()}
    if spelt_otherwise := [image.path for image in images if image.path not in found]:
        by_file = {path.resolve(): marks for path, marks in found.items()}
        found |= {p: by_file[p.resolve()] for p in spelt_otherwise if p.resolve() in by_file}
    if missing := [str(image.path) for image in images if image.path not in found]:
        raise InputError(
            f"the detections have no entry for {some_of(missing)}; "
            "give an empty list for an image in which nothing was found"
        )
    return froc_curve(match_all(images, found, HitRule(iou_threshold)))
