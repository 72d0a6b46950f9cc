"""Training a model: check everything that can be checked, and only then load TensorFlow."""

import logging
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import msgspec
import numpy as np

from mammo_retina.datasets.annotations import (
    ATTRIBUTES,
    attributes_of,
    has_only_labels,
    read_annotation_table,
)
from mammo_retina.datasets.classes import read_annotated_classes
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.errors import InputError
from mammo_retina.model_files.manifest import (
    is_backbone_file,
    read_manifest,
    read_provenance,
)
from mammo_retina.model_files.overrides import updated
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.options.fields import flag
from mammo_retina.options.training import TrainOptions, WholeBreastOptions
from mammo_retina.training.detector.recipe import FINE_TUNING_RATE, PRESETS, Plan
from mammo_retina.training.whole_breast.recipe import WHOLE_BREAST_RUN
from mammo_retina.workflows.first_weights import (
    encoder_file,
    first_encoder,
    seen_at_start,
    weights_file,
)
from mammo_retina.workflows.tile_options import with_tile_options
from mammo_retina.workflows.train_whole_breast import train_whole_breast
from mammo_retina.workflows.training_run import (
    TrainResult,
    leaked_into_validation,
    refuse_changes,
    run_folder,
    seen_by_weights,
    start_run,
    with_rate_options,
)

log = logging.getLogger(__name__)


def train(options: TrainOptions) -> TrainResult:
    """Train a detector or the whole-breast network on the options' tables, or resume a run."""
    if _is_for_the_whole_breast(options):
        return train_whole_breast(read_pooled([options.annotations, *options.add]), options)
    training, classes = read_annotated_classes(options.annotations, options.classes, options.add)
    plan = plan_for(options, training, classes)
    validation = validation_set(options, training, plan.settings.classes)
    return train_on(training, validation, plan, options, command="train")


def _is_for_the_whole_breast(options: TrainOptions) -> bool:
    """As the flag says, or else as the resumed run was, or else if the first table has no box."""
    if options.whole_breast is not None:
        return options.whole_breast
    if options.snapshot:
        return WHOLE_BREAST_RUN in read_provenance(options.snapshot)
    return has_only_labels(read_annotation_table(options.annotations))


def train_on(
    training: Sequence[AnnotatedImage],
    validation: Sequence[AnnotatedImage],
    plan: Plan,
    options: TrainOptions,
    command: str | None = None,
) -> TrainResult:
    """Train on images that have been read and checked, such as those of one fold."""
    folder = run_folder(options.snapshot_path, options)
    _explain_idle_options(options, bool(validation))
    if not any(image.lesions or image.is_fully_boxed for image in training):
        raise InputError("no training image has a box or is normal, so there is nothing to learn")
    encoder = first_encoder(options) if plan.recipe.fits_second_stage else None
    what = f"a {plan.settings.backbone} with {len(training)} images"
    with start_run(options, folder, weights_file(options), what, plan.schedule, command) as run:
        from mammo_retina.training.detector.run import DetectorTraining

        trainer = DetectorTraining(
            plan,
            training,
            validation,
            imagenet=not options.no_weights,
            froc=not options.no_evaluation,
            validation_loss=options.compute_val_loss,
            weighted_average=options.weighted_average,
            encoder=encoder,
            second_stage_images=options.second_stage_images,
        )(replace(run, seen_before=run.seen_before | seen_by_weights(encoder_file(options))))
    return TrainResult(folder.path, plan.schedule.epochs, trainer.epochs_done, trainer.history)


def plan_for(
    options: TrainOptions, images: Sequence[AnnotatedImage], classes: tuple[str, ...]
) -> Plan:
    """What the options ask for, over the preset's plan or that of the first weights."""
    for one in fields(WholeBreastOptions):
        if getattr(options, one.name):
            raise InputError(
                f"{flag(one.name)} is for the whole-breast network; this run trains the detector"
            )
    starts = ("snapshot", "weights", "imagenet_weights", "no_weights")
    if len(given := [flag(name) for name in starts if getattr(options, name)]) > 1:
        raise InputError(f"{' and '.join(given)} contradict each other")
    if options.snapshot:
        return _resumed_plan(options.snapshot, options, classes)
    plan, weights = PRESETS[options.preset or "compact"], weights_file(options)
    if weights and not is_backbone_file(weights):
        source = read_manifest(weights, DetectorSettings).settings
        if source.whole_breast:
            log.info(
                "the whole-breast network is not kept; train it after this run with --encoder %s",
                options.weights,
            )
        schedule = replace(plan.schedule, learning_rate=FINE_TUNING_RATE)
        settings = plan.settings if options.preset else source.detector_alone()
        # A model of the paper's preset stays as the paper has it.
        recipe = replace(plan.recipe, fits_second_stage=not settings.merging.sum_over_tiles)
        plan = Plan(settings, recipe, schedule)
    if options.no_weights:
        # Random weights come with no statistics to keep.
        recipe = replace(plan.recipe, freeze_batch_norm=False)
        if not options.encoder:
            recipe = replace(recipe, fits_second_stage=False)
        plan = replace(plan, recipe=recipe)
    known = np.isfinite([row for image in images for row in attributes_of(image)]).T
    attributes = tuple(name for name, seen in zip(ATTRIBUTES, known, strict=True) if seen.any())
    plan = replace(
        plan, settings=replace(plan.settings.with_classes(classes), attributes=attributes)
    )
    return _with_options(plan, options)


def _resumed_plan(snapshot: Path, options: TrainOptions, classes: tuple[str, ...]) -> Plan:
    """The snapshot's own plan. Only the length of the run and its learning rate may change."""
    manifest = read_manifest(snapshot, DetectorSettings)
    if WHOLE_BREAST_RUN in manifest.provenance:
        raise InputError(f"{snapshot} is of a whole-breast run; train its detector with --weights")
    if "schedule" not in manifest.provenance:
        raise InputError(f"{snapshot} is not of a run; start a new one from it with --weights")
    settings = manifest.settings.uncalibrated().detector_alone()
    saved = msgspec.convert({**manifest.provenance, "settings": settings}, Plan)
    if unknown := set(classes) - set(settings.classes):
        raise InputError(f"{snapshot} has no class {min(unknown)}; start anew with --weights")
    plan = _with_options(saved, options)
    refuse_changes(saved, plan, snapshot)
    for name in ("preset", "initial_epoch"):
        if getattr(options, name) is not None:
            log.info("%s is not used: a resumed run takes it from the snapshot", flag(name))
    return plan


def _with_options(plan: Plan, options: TrainOptions) -> Plan:
    plan = with_tile_options(plan, options)
    attributes = () if options.no_attributes else None
    recipe = updated(
        plan.recipe,
        freeze_backbone=options.freeze_backbone or None,
        freeze_batch_norm=options.freeze_batch_norm,
        shuffle=options.group_method and options.group_method != "none",
        box_weight=options.box_weight,
        precision=options.precision,
        fits_second_stage=False if options.no_second_stage else None,
        encoder_steps=options.encoder_steps,
    )
    if recipe.encoder_steps and not recipe.fits_second_stage:
        raise InputError("--encoder-steps tunes the second stage, and this run has none")
    settings = updated(plan.settings.uncalibrated(), attributes=attributes)
    return Plan(settings, recipe, with_rate_options(plan.schedule, options))


def validation_set(
    options: TrainOptions, training: Sequence[AnnotatedImage], classes: Sequence[str]
) -> list[AnnotatedImage]:
    if not options.val_annotations:
        log.info("without --val-annotations no best epoch is picked and scores are not calibrated")
        return []
    validation = read_pooled(options.val_annotations, classes=classes)
    leaked = leaked_into_validation(training, validation, options, seen_at_start(options))
    validation = [image for image in validation if image.path not in leaked]
    if not any(image.lesions for image in validation):
        tables = ", ".join(map(str, options.val_annotations))
        raise InputError(f"there is no box in {tables}, so nothing can pick the best epoch")
    return validation


def _explain_idle_options(options: TrainOptions, validated: bool) -> None:
    if options.group_method == "ratio":
        log.info("--group-method ratio is the same as random here, since all tiles are square")
    if options.no_evaluation and validated:
        log.info("with --no-evaluation no best epoch is picked, and only a second stage calibrates")
    if options.compute_val_loss and not validated:
        log.info("--compute-val-loss has no effect without --val-annotations")
    if options.weighted_average and (options.no_evaluation or not validated):
        log.info("--weighted-average has no effect without the evaluation after each epoch")
