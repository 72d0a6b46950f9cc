"""The options that decide a detector's training tiles, which `train` and `debug` share."""

from dataclasses import replace

from mammo_retina.augment.appearance import Appearance
from mammo_retina.augment.geometry import Geometry
from mammo_retina.augment.named import for_detection, parse_names
from mammo_retina.errors import InputError
from mammo_retina.imaging.tiles import Tiling
from mammo_retina.model_files.overrides import updated, with_architecture, with_preparation
from mammo_retina.options.training import TileOptions
from mammo_retina.training.detector.recipe import RANDOM_APPEARANCE, RANDOM_GEOMETRY, Plan


def with_tile_options(plan: Plan, options: TileOptions) -> Plan:
    settings = with_preparation(with_architecture(plan.settings, options), options)
    settings = updated(settings, detector_scale=options.detector_scale)
    if side := options.tile_size:
        if side % 32:
            raise InputError(f"--tile-size {side} is not a multiple of 32")
        settings = replace(settings, tiling=Tiling(side, side // 2))
    recipe = plan.recipe
    if options.random_transform:
        recipe = replace(recipe, geometry=RANDOM_GEOMETRY, appearance=RANDOM_APPEARANCE)
    elif options.random_transform is not None:
        recipe = replace(recipe, geometry=Geometry(), appearance=Appearance())
    if options.augment is not None:
        recipe = replace(recipe, augment=parse_names(options.augment))
        for_detection(recipe.augment)
    schedule = updated(plan.schedule, seed=options.seed)
    return replace(plan, settings=settings, recipe=recipe, schedule=schedule)
