"""What validation images decide: an epoch's metrics, the calibration and the default threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import keras
import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.evaluation.calibration import class_thresholds, fit_calibration
from mammo_retina.evaluation.froc import FPPI_POINTS, froc_curve
from mammo_retina.evaluation.groups import froc_curves_by
from mammo_retina.evaluation.matching import HitRule, MatchedImage, match
from mammo_retina.evaluation.precision import average_precisions, mean_average_precision
from mammo_retina.imaging.cache import PreparedCache
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.inference.keras_engine import KerasEngine
from mammo_retina.inference.merging import Candidates, merge
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.networks.retinanet import with_box_decoding
from mammo_retina.progress import with_progress

# With fewer estimates than this, beating a constant shows nothing.
MIN_ESTIMATES = 20

Errors = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Validated:
    """The settings with a fitted calibration and threshold, and what was measured."""

    settings: DetectorSettings
    metrics: dict[str, float]
    estimate_errors: Errors


class FrocCallback:
    """Scores the network, with the weights that it has at each call."""

    def __init__(
        self,
        network: keras.Model,
        settings: DetectorSettings,
        images: Sequence[AnnotatedImage],
        cache: PreparedCache,
        *,
        weighted_average: bool = False,
    ) -> None:
        self._network, self._settings = with_box_decoding(network, settings.anchors), settings
        self._images = [image for image in images if not image.label_only]
        self._cache, self._weighted_average = cache, weighted_average

    def __call__(self) -> Validated:
        pipeline = Pipeline(KerasEngine(self._network), self._settings)
        merged = [
            merge_both_ways(pipeline, self._cache.load(image.path))
            for image in with_progress(self._images, "validating")
        ]
        pipeline = replace(pipeline, settings=calibrated(pipeline, self._images, merged))
        matched = _matched(pipeline, self._images, [pipeline.calibrated(m) for m, _ in merged])
        curve = froc_curve(matched)
        precisions = average_precisions(matched)
        metrics = {
            "val_sensitivity_mean": curve.mean_sensitivity,
            **{f"val_sensitivity_at_{fppi}": curve.sensitivity_at(fppi) for fppi in FPPI_POINTS},
            **{
                f"val_density_{density}_mean": of_density.mean_sensitivity
                for density, of_density in froc_curves_by(matched, "density").items()
            },
            "val_mAP": mean_average_precision(precisions, weighted=self._weighted_average),
        }
        thresholds = class_thresholds(matched, pipeline.settings.classes)
        settings = pipeline.settings.with_thresholds(thresholds)
        return Validated(settings, metrics, estimate_errors(matched))


def merge_both_ways(pipeline: Pipeline, prepared: PreparedImage) -> tuple[Candidates, Candidates]:
    """An image's candidates as the model merges them, and as `--no-rescore` does."""
    unmerged, merging = pipeline.unmerged(prepared), pipeline.settings.merging
    return merge(unmerged, merging), merge(unmerged, replace(merging, rescore=False))


def calibrated(
    pipeline: Pipeline,
    images: Sequence[AnnotatedImage],
    merged: Sequence[tuple[Candidates, Candidates]],
) -> DetectorSettings:
    """The settings with a calibration for each way of merging."""
    own, plain = (
        fit_calibration(_matched(pipeline, images, found)) for found in zip(*merged, strict=True)
    )
    settings = replace(pipeline.settings, calibration=own)
    return replace(settings, plain_calibration=plain) if plain.fitted else settings


def estimate_errors(matched: Sequence[MatchedImage]) -> Errors:
    """The mean error of BI-RADS and density on the hits, beside that of always the median."""
    hits = [
        (mark, each.image, each.image.lesions[claim])
        for each in matched
        for mark, claim in zip(each.marks, each.claims, strict=True)
        if claim is not None
    ]
    errors = {}
    for name, pairs in (
        ("birads", [(mark.birads, lesion.birads) for mark, _, lesion in hits]),
        ("density", [(mark.density, image.density) for mark, image, _ in hits]),
    ):
        if len(known := list(filter(all, pairs))) >= MIN_ESTIMATES:
            estimates, truth = np.array(known, np.float64).T
            errors[name] = {
                "error": float(np.abs(estimates - truth).mean()),
                "constant_error": float(np.abs(np.median(truth) - truth).mean()),
            }
    return errors


def _matched(
    pipeline: Pipeline, images: Sequence[AnnotatedImage], found: Sequence[Candidates]
) -> list[MatchedImage]:
    marks = map(pipeline.detections, found)
    return [match(image, each, HitRule()) for image, each in zip(images, marks, strict=True)]
