"""Laying a user's choices over a preset or a model's settings. None leaves a setting as it is."""

import logging
from dataclasses import replace
from typing import Any, TypeVar

from mammo_retina.errors import InputError
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.model_files.anchor_config import read_anchor_config
from mammo_retina.model_files.settings import BACKBONES, DetectorSettings
from mammo_retina.options.models import (
    ArchitectureOverrides,
    MergingOverrides,
    PreparationOverrides,
)

log = logging.getLogger(__name__)

Dataclass = TypeVar("Dataclass", bound=Any)


def updated(record: Dataclass, **values: Any) -> Dataclass:
    """A copy of a dataclass with those of the values that were given."""
    return replace(record, **{name: value for name, value in values.items() if value is not None})


def with_preparation(settings: DetectorSettings, chosen: PreparationOverrides) -> DetectorSettings:
    sides = chosen.image_min_side or chosen.image_max_side
    if chosen.no_resize and sides:
        raise InputError("--no-resize contradicts --image-min-side and --image-max-side")
    # A size that the user names is the one that the detector sees.
    sizing, scale = settings.preparation, settings.detector_scale
    if chosen.no_resize:
        sizing, scale = Preparation(fixed_scale=1), 1.0
    elif sides:  # The side that is not given takes keras-retinanet's default.
        sizing = Preparation(chosen.image_min_side or 800, chosen.image_max_side or 1333)
        scale = 1.0
    sharpen = settings.preparation.sharpen if chosen.sharpen is None else chosen.sharpen
    return replace(settings, preparation=replace(sizing, sharpen=sharpen), detector_scale=scale)


def with_architecture(
    settings: DetectorSettings, chosen: ArchitectureOverrides
) -> DetectorSettings:
    if chosen.backbone not in (None, *BACKBONES):
        raise InputError(f"--backbone {chosen.backbone} is not one of: {', '.join(BACKBONES)}")
    anchors = chosen.config and read_anchor_config(chosen.config, settings.anchors)
    return updated(settings, backbone=chosen.backbone, anchors=anchors)


def check_architecture(settings: DetectorSettings, chosen: ArchitectureOverrides) -> None:
    """A trained model's backbone and anchors are fixed, so the flags can only agree with them."""
    asked = with_architecture(settings, chosen)
    for flag, name in (("backbone", "backbone"), ("config", "anchors")):
        if getattr(asked, name) != getattr(settings, name):
            raise InputError(f"--{flag} contradicts the model, which has {getattr(settings, name)}")
        if getattr(chosen, flag):
            log.info("--%s is not needed: the model's file carries its %s", flag, name)


def with_threshold(settings: DetectorSettings, threshold: float | None) -> DetectorSettings:
    """A user's threshold holds for every class."""
    if threshold is None:
        return settings
    return replace(settings, threshold=threshold, class_thresholds={})


def with_prevalence(settings: DetectorSettings, prevalence: float | None) -> DetectorSettings:
    """Only a breast head is known apart from the share of cancers that it was fitted on."""
    if prevalence is None or not settings.breast_head:
        return settings
    return replace(settings, breast_head=replace(settings.breast_head, prevalence=prevalence))


def with_merging(settings: DetectorSettings, chosen: MergingOverrides) -> DetectorSettings:
    settings = settings.without_rescoring() if chosen.no_rescore else settings
    merging = updated(
        settings.merging, nms_threshold=chosen.nms_threshold, max_detections=chosen.max_detections
    )
    return updated(settings, merging=merging, tiled=chosen.tiled, flip=chosen.flip)
