"""Laying the command line's flags over a preset or a model's own settings."""

from argparse import Namespace
from dataclasses import replace
from typing import Any, TypeVar

from mammo_retina.augment.appearance import Appearance
from mammo_retina.augment.geometry import Geometry
from mammo_retina.augment.named import for_detection, parse_names
from mammo_retina.cli.notes import note
from mammo_retina.errors import InputError
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.imaging.tiles import Tiling
from mammo_retina.model_files.anchor_config import read_anchor_config
from mammo_retina.model_files.settings import BACKBONES, DetectorSettings
from mammo_retina.training.detector.recipe import RANDOM_APPEARANCE, RANDOM_GEOMETRY, Plan

Record = TypeVar("Record", bound=Any)


def updated(record: Record, **values: Any) -> Record:
    """A copy of a dataclass with those of the values that were given."""
    return replace(record, **{name: value for name, value in values.items() if value is not None})


def with_preparation(settings: DetectorSettings, args: Namespace) -> DetectorSettings:
    sides = args.image_min_side or args.image_max_side
    if args.no_resize and sides:
        raise InputError("--no-resize contradicts --image-min-side and --image-max-side")
    sizing = settings.preparation
    if args.no_resize:
        sizing = Preparation(fixed_scale=1)
    elif sides:  # The side that is not given takes keras-retinanet's default.
        sizing = Preparation(args.image_min_side or 800, args.image_max_side or 1333)
    sharpen = settings.preparation.sharpen if args.sharpen is None else args.sharpen
    return replace(settings, preparation=replace(sizing, sharpen=sharpen))


def with_architecture(settings: DetectorSettings, args: Namespace) -> DetectorSettings:
    if args.backbone not in (None, *BACKBONES):
        raise InputError(f"--backbone {args.backbone} is not one of: {', '.join(BACKBONES)}")
    anchors = args.config and read_anchor_config(args.config, settings.anchors)
    return updated(settings, backbone=args.backbone, anchors=anchors)


def check_architecture(settings: DetectorSettings, args: Namespace) -> None:
    """A trained model's backbone and anchors are fixed, so the flags can only agree with them."""
    asked = with_architecture(settings, args)
    for flag, name in (("backbone", "backbone"), ("config", "anchors")):
        if getattr(asked, name) != getattr(settings, name):
            raise InputError(f"--{flag} contradicts the model, which has {getattr(settings, name)}")
        if getattr(args, flag):
            note(f"--{flag} is not needed: the model's file carries its {name}")


def with_merging(settings: DetectorSettings, args: Namespace) -> DetectorSettings:
    merging = updated(
        settings.merging,
        rescore=False if args.no_rescore else None,
        nms_threshold=args.nms_threshold,
        max_detections=args.max_detections,
    )
    if merging.rescore != settings.merging.rescore:
        note("--no-rescore: the calibration and the default threshold were fitted with rescoring")
    return updated(settings, merging=merging, tiled=args.tiled, flip=args.flip)


def with_tile_options(plan: Plan, args: Namespace) -> Plan:
    settings = with_preparation(with_architecture(plan.settings, args), args)
    if args.tile_size:
        if args.tile_size % 32:
            raise InputError(f"--tile-size {args.tile_size} is not a multiple of 32")
        settings = replace(settings, tiling=Tiling(args.tile_size, args.tile_size // 2))
    recipe = plan.recipe
    if args.random_transform:
        recipe = replace(recipe, geometry=RANDOM_GEOMETRY, appearance=RANDOM_APPEARANCE)
    elif args.random_transform is not None:
        recipe = replace(recipe, geometry=Geometry(), appearance=Appearance())
    if args.augment is not None:
        recipe = replace(recipe, augment=parse_names(args.augment))
        for_detection(recipe.augment)
    return Plan(settings, recipe, updated(plan.schedule, seed=args.seed))
