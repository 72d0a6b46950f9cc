"""A detector's training run, from checked annotations to snapshots."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import msgspec
import tensorflow as tf

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.imaging.cache import PreparedCache, fill_cache
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import Manifest, is_backbone_file, read_manifest
from mammo_retina.model_files.second_stage import SecondStage
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.networks.resnet import ResNetBackbone, backbone_layers, load_timm_weights
from mammo_retina.networks.retinanet import build_retinanet, transfer_weights
from mammo_retina.networks.snapshot import load_network, set_precision
from mammo_retina.training.detector.coverage import misfit_warnings, sampled_coverage
from mammo_retina.training.detector.generator import TileGenerator
from mammo_retina.training.detector.recipe import Plan
from mammo_retina.training.detector.task import DetectorTask
from mammo_retina.training.detector.validation import FrocCallback
from mammo_retina.training.loop import Trainer, is_chief
from mammo_retina.training.run import Run
from mammo_retina.training.second_stage.run import FIRST_SECOND_STAGE, SecondStageTraining

log = logging.getLogger(__name__)

# Unless told otherwise, the second stage takes one image for this many tiles of the run.
TILES_PER_IMAGE, MIN_IMAGES = 4, 32


@dataclass(frozen=True)
class DetectorTraining:
    plan: Plan
    training: Sequence[AnnotatedImage]
    validation: Sequence[AnnotatedImage]
    # Where the run has no source of weights.
    imagenet: bool = False
    froc: bool = True
    validation_loss: bool = False
    weighted_average: bool = False
    # For the second stage, if the run is to have one.
    encoder: EncoderWeights | None = None
    second_stage_images: int | None = None

    def __call__(self, run: Run) -> Trainer:
        keras.utils.set_random_seed(self.plan.schedule.seed)
        tiles = TileGenerator([i for i in self.training if not i.label_only], self.plan, run.store)
        with run.strategy.scope():
            network, provenance = self._network(run)
        provenance |= run.describe(self.plan.recipe, self.training, self.validation)
        fill_cache(tiles.cache, [*self.training, *self.validation])
        for warning in misfit_warnings(sampled_coverage(tiles), self.plan):
            log.warning("%s", warning)
        callback = FrocCallback(
            network,
            self.plan.settings,
            self.validation,
            tiles.cache,
            weighted_average=self.weighted_average,
        )
        task = DetectorTask(
            network,
            tiles,
            provenance,
            callback if self.validation and self.froc else None,
            self.validation if self.validation_loss else (),
            self.encoder,
        )
        trainer = run.train(task, self.plan.schedule, provenance)
        finished = trainer.epochs_done >= self.plan.schedule.epochs
        if self.encoder and finished and run.options.snapshots and is_chief(run.strategy):
            self._add_second_stage(run, self.encoder, provenance, tiles.cache)
        return trainer

    def _add_second_stage(
        self, run: Run, encoder: EncoderWeights, provenance: dict[str, Any], cache: PreparedCache
    ) -> None:
        schedule, steps = self.plan.schedule, self.plan.recipe.encoder_steps
        first = msgspec.convert(provenance.get(FIRST_SECOND_STAGE), SecondStage | None)
        heads_still_fit = first and first.encoder == encoder.digest and not steps
        # So that a short run stays short.
        in_proportion = max(
            schedule.total_steps * schedule.batch_size // TILES_PER_IMAGE, MIN_IMAGES
        )
        SecondStageTraining(
            encoder,
            first if heads_still_fit else None,
            self.training,
            self.validation,
            cache,
            self.second_stage_images or in_proportion,
            schedule.seed,
            steps,
            on_gpu=bool(tf.config.get_visible_devices("GPU")),
        ).add_to(run.folder.best if run.folder.best.exists() else run.folder.last)

    def _network(self, run: Run) -> tuple[keras.Model, dict[str, Any]]:
        """The network with its first weights, and the provenance of those."""
        settings, recipe, source = self.plan.settings, self.plan.recipe, run.source
        network = build_retinanet(settings)
        provenance: dict[str, Any] = {"started_from": "random weights"}
        if source and not is_backbone_file(source):
            manifest = read_manifest(source, DetectorSettings)
            fresh = transfer_weights(load_network(source), network, manifest.settings, settings)
            if fresh:
                log.info("layers that are not in %s start afresh: %s", source, ", ".join(fresh))
            provenance = self._inherited(run, manifest)
        elif source or self.imagenet:
            load_timm_weights(
                network, source or ResNetBackbone(settings.backbone).download_imagenet()
            )
            provenance = {"started_from": "backbone weights from a file" if source else "ImageNet"}
        for layer in backbone_layers(network):
            is_norm = isinstance(layer, keras.layers.BatchNormalization)
            layer.trainable = not (recipe.freeze_backbone or (is_norm and recipe.freeze_batch_norm))
        set_precision(network, recipe.precision)
        return network, provenance

    def _inherited(self, run: Run, source: Manifest[DetectorSettings]) -> dict[str, Any]:
        """Each epoch's snapshot notes the second stage to start from, so that a run can resume."""
        if run.snapshot:
            return source.provenance
        earlier = {k: v for k, v in source.provenance.items() if k != FIRST_SECOND_STAGE}
        provenance = run.inherited(earlier)
        if source.settings.second_stage and source.settings.classes == self.plan.settings.classes:
            provenance[FIRST_SECOND_STAGE] = msgspec.to_builtins(source.settings.second_stage)
        return provenance
