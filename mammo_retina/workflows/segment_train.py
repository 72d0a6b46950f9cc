"""Training a U-Net: check everything that can be checked, and only then load TensorFlow."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from mammo_retina.datasets.mask_tables import MaskedRow, MaskTable, read_mask_table
from mammo_retina.errors import InputError, raise_row_errors
from mammo_retina.model_files.bundled import OUTLINER_SNAPSHOT
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.overrides import updated
from mammo_retina.model_files.seen import SeenRecord
from mammo_retina.model_files.unet_settings import UNetSettings
from mammo_retina.options.segment import SegmentTrainOptions
from mammo_retina.prefetch import prefetch
from mammo_retina.progress import with_progress
from mammo_retina.training.unet.recipe import PRESETS, UNetPlan
from mammo_retina.workflows.models import model_file
from mammo_retina.workflows.training_run import (
    TrainResult,
    leaked_into_validation,
    refuse_changes,
    run_folder,
    seen_by_weights,
    start_run,
    with_schedule_options,
)

log = logging.getLogger(__name__)


def segment_train(options: SegmentTrainOptions) -> TrainResult:
    """Train a U-Net on a table of masks, or resume a run."""
    training = _checked_masks([options.annotations])
    weights = options.model and model_file(options.model, OUTLINER_SNAPSHOT)
    plan = _plan(training, weights, options)
    validation = _validation_set(training, options, seen_by_weights(weights))
    folder = run_folder(options.output_dir, options)
    what = f"a U-Net with {len(training.rows)} masks"
    with start_run(options, folder, weights, what, plan.schedule, "segment-train") as run:
        from mammo_retina.training.unet.task import train_unet

        trainer = train_unet(plan, training, validation, run)
    return TrainResult(folder.path, plan.schedule.epochs, trainer.epochs_done, trainer.history)


def read_masks(path: Path) -> MaskTable:
    table = read_mask_table(path)
    if table.without_mask:
        log.info("%d row(s) of %s have no mask, and are skipped", table.without_mask, path)
    return table


def _plan(training: MaskTable, weights: Path | None, options: SegmentTrainOptions) -> UNetPlan:
    plan = PRESETS[options.preset or "compact"]
    if not training.has_boxes:
        plan = replace(plan, settings=replace(plan.settings, preparation=None))
    source = options.snapshot or weights
    if not source:
        return _with_options(plan, options)

    manifest = read_manifest(source, UNetSettings)
    if bool(manifest.settings.preparation) != training.has_boxes:
        kind = "patches around boxes" if manifest.settings.preparation else "whole images"
        raise InputError(f"{source} was trained on {kind}, unlike {options.annotations}")
    settings = replace(manifest.settings, threshold=UNetSettings.threshold)
    if options.snapshot:
        saved = msgspec.convert({**manifest.provenance, "settings": settings}, UNetPlan)
        plan = _with_options(saved, options)
        refuse_changes(saved, plan, source)
        if options.preset:
            log.info("--preset is not used: a resumed run takes it from the snapshot")
        return plan
    gentler = replace(plan.schedule, learning_rate=plan.schedule.learning_rate / 5)
    plan = _with_options(UNetPlan(settings, plan.recipe, gentler), options)
    if replace(plan.settings, tile=settings.tile) != settings:
        raise InputError(f"the network's flags contradict {source}, which has {settings}")
    return plan


def _with_options(plan: UNetPlan, options: SegmentTrainOptions) -> UNetPlan:
    settings = updated(
        plan.settings,
        depth=options.depth,
        width=options.width,
        padded=options.padded,
        batch_norm=options.batch_norm,
        tile=options.tile_size,
    )
    recipe = updated(plan.recipe, precision=options.precision)
    return UNetPlan(settings, recipe, with_schedule_options(plan.schedule, options))


def _validation_set(
    training: MaskTable, options: SegmentTrainOptions, seen: SeenRecord
) -> MaskTable:
    if not options.val_annotations:
        log.info("without --val-annotations no best epoch is picked and the threshold stays at 0.5")
        return MaskTable([], 0)
    validation = _checked_masks(options.val_annotations)
    if any(bool(row.lesion) != training.has_boxes for row in validation.rows):
        raise InputError("the training and validation tables must all have boxes, or none")
    leaked = leaked_into_validation(training.images, validation.images, options, seen)
    return replace(validation, rows=[r for r in validation.rows if r.image.path not in leaked])


def _checked_masks(paths: Sequence[Path]) -> MaskTable:
    """Every mask is read, so that a broken or misplaced one stops the run now and not hours in."""

    def problem(row: MaskedRow) -> tuple[int, str] | None:
        try:
            row.read_mask()
        except InputError as error:
            return row.line, str(error)
        return None

    tables = {path: read_masks(path) for path in paths}
    for path, table in tables.items():
        results = with_progress(prefetch(problem, table.rows, workers=2), "masks", len(table.rows))
        raise_row_errors(path, list(filter(None, results)))
    rows = [row for table in tables.values() for row in table.rows]
    return MaskTable(rows, sum(table.without_mask for table in tables.values()))
