"""Training the whole-breast network beside a finished detector, from labels."""

import logging
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import msgspec

from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.errors import InputError
from mammo_retina.model_files.breast import WholeBreast
from mammo_retina.model_files.bundled import DETECTOR_SNAPSHOT
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import has_member, is_backbone_file, read_manifest
from mammo_retina.model_files.overrides import updated
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, open_snapshot
from mammo_retina.options.fields import flag
from mammo_retina.options.training import RunOptions, TrainOptions, WholeBreastOptions
from mammo_retina.training.sources import breasts_in, check_confounder, label_of
from mammo_retina.training.whole_breast.recipe import (
    SCHEDULE,
    SIZE,
    WHOLE_BREAST_RUN,
    BreastPlan,
    BreastRecipe,
)
from mammo_retina.workflows.first_weights import (
    encoder_file,
    first_encoder,
    seen_at_start,
    weights_file,
)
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

# The options of `train` that such a run takes, beside those of every run and its own.
_SHARED_WITH_THE_DETECTOR = (
    *("annotations", "classes", "add", "snapshot_path", "weights", "encoder", "freeze_backbone"),
    *("no_attributes", "random_transform", "second_stage_images", "optimizer_clipnorm"),
    *("reduce_lr_patience", "reduce_lr_factor"),
)


def train_whole_breast(training: Sequence[AnnotatedImage], options: TrainOptions) -> TrainResult:
    """Write snapshots that hold the first weights' detector, and a new cancer score."""
    _refuse_detector_options(options)
    weights = None if options.snapshot else weights_file(options) or DETECTOR_SNAPSHOT
    options = replace(options, weights=options.weights or (weights and Path("bundled")))
    source = options.snapshot or weights
    assert source
    if is_backbone_file(source):
        raise InputError(f"--weights must hold a detector, and {source} is only a backbone")
    first = _first_weights(source, options)
    plan = _plan(source, first, options)
    check_confounder(training, plan.recipe.confounder)
    _require_both_labels(training, [options.annotations, *options.add])
    validation = _validation_set(options, training)
    folder = run_folder(options.snapshot_path, options)
    what = f"the whole-breast network with {len(training)} images"
    with start_run(options, folder, weights, what, plan.schedule, "train") as run:
        from mammo_retina.training.whole_breast.run import WholeBreastTraining

        seen = run.seen_before | seen_by_weights(encoder_file(options))
        trainer = WholeBreastTraining(
            plan, first, training, validation, options.second_stage_images
        )(replace(run, seen_before=seen))
    return TrainResult(folder.path, plan.schedule.epochs, trainer.epochs_done, trainer.history)


def _refuse_detector_options(options: TrainOptions) -> None:
    if options.snapshot and options.weights:
        raise InputError("--snapshot and --weights contradict each other")
    own = [one.name for kind in (RunOptions, WholeBreastOptions) for one in fields(kind)]
    for one in fields(TrainOptions):
        is_taken = one.name in (*own, *_SHARED_WITH_THE_DETECTOR)
        if not is_taken and getattr(options, one.name) != one.default:
            raise InputError(
                f"{flag(one.name)} is for the detector, and this run trains the whole-breast "
                "network; --no-whole-breast trains the detector, from boxes"
            )


def _first_weights(source: Path, options: TrainOptions) -> EncoderWeights:
    """The whole-breast network of `--encoder` or the source, or else an encoder's first blocks."""
    chosen = None if options.snapshot else encoder_file(options)
    file = chosen or source
    if not is_backbone_file(file) and has_member(file, BREAST):
        own = EncoderWeights(open_snapshot(file).network(BREAST))
        if options.breast_blocks in (None, own.blocks):
            return own
        if not chosen:
            raise InputError(
                f"the whole-breast network of {source} has {own.blocks} blocks; for another "
                "number, start a new one with --encoder"
            )
    return first_encoder(options).first_blocks(options.breast_blocks or BreastRecipe.blocks)


def _plan(source: Path, first: EncoderWeights, options: TrainOptions) -> BreastPlan:
    manifest = read_manifest(source, DetectorSettings)
    earlier, provenance = manifest.settings.whole_breast, manifest.provenance
    if not options.snapshot:
        settings = WholeBreast(earlier.size if earlier else SIZE, first.side)
        return _with_options(BreastPlan(settings, BreastRecipe(first.blocks), SCHEDULE), options)
    if WHOLE_BREAST_RUN not in provenance:
        raise InputError(f"{source} is not of a whole-breast run; start one from it with --weights")
    saved = msgspec.convert({**provenance, "settings": provenance[WHOLE_BREAST_RUN]}, BreastPlan)
    plan = _with_options(saved, options)
    refuse_changes(saved, plan, source)
    return plan


def _with_options(plan: BreastPlan, options: TrainOptions) -> BreastPlan:
    recipe = updated(
        plan.recipe,
        freeze_backbone=options.freeze_backbone or None,
        random_transform=options.random_transform,
        confounder=options.confounder,
        learns_density=False if options.no_attributes else None,
        precision=options.precision,
    )
    settings = updated(plan.settings, size=options.breast_size)
    return BreastPlan(settings, recipe, with_rate_options(plan.schedule, options))


def _validation_set(
    options: TrainOptions, training: Sequence[AnnotatedImage]
) -> list[AnnotatedImage]:
    if not options.val_annotations:
        log.info("without --val-annotations no best epoch is picked and scores are not calibrated")
        return []
    validation = read_pooled(options.val_annotations)
    leaked = leaked_into_validation(
        training, validation, options, seen_at_start(options), needs="cancer"
    )
    validation = [image for image in validation if image.path not in leaked]
    _require_both_labels(validation, options.val_annotations)
    return validation


def _require_both_labels(images: Sequence[AnnotatedImage], tables: Sequence[Path]) -> None:
    labels = list(map(label_of, breasts_in(images)))
    if not (True in labels and False in labels):
        raise InputError(
            f"the whole-breast network needs breasts with cancer and without, but "
            f"{', '.join(map(str, tables))} gives {labels.count(True)} and {labels.count(False)}"
        )
