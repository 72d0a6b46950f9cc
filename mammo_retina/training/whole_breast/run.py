"""A run of the whole-breast network, from checked labels to snapshots that are whole models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import keras
import msgspec
import numpy as np
import tensorflow as tf

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.imaging.cache import PreparedCache, fill_cache
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import ESTIMATES, describe, read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import open_snapshot
from mammo_retina.networks.snapshot import set_precision
from mammo_retina.networks.whole_breast import build_head, build_whole_breast, standardise_head
from mammo_retina.training.engines import frozen_blocks
from mammo_retina.training.loop import Trainer, is_chief
from mammo_retina.training.remembered import Memory
from mammo_retina.training.run import TRAINED_ON, Run
from mammo_retina.training.sources import breasts_in, label_of
from mammo_retina.training.whole_breast.head import FIRST_HEAD, HEAD_DATA, HeadTraining
from mammo_retina.training.whole_breast.recipe import WHOLE_BREAST_RUN, BreastPlan
from mammo_retina.training.whole_breast.samples import FrozenBlocks, Pairs, Samples
from mammo_retina.training.whole_breast.task import WholeBreastTask

# How many samples set the scale of a new head's input.
STANDARDISING_SAMPLES = 16
# Unless told otherwise, the head takes one image for this many samples of the run.
SAMPLES_PER_IMAGE, MIN_IMAGES = 4, 32


@dataclass(frozen=True)
class WholeBreastTraining:
    plan: BreastPlan
    first: EncoderWeights
    training: Sequence[AnnotatedImage]
    validation: Sequence[AnnotatedImage]
    head_images: int | None = None

    def __call__(self, run: Run) -> Trainer:
        assert run.source, "the detector comes from the first weights"
        plan, schedule = self.plan, self.plan.schedule
        keras.utils.set_random_seed(schedule.seed)
        cache = PreparedCache(run.store, plan.settings.preparation)
        samples = Samples(Pairs(self.training, plan.recipe.confounder, schedule.seed), cache, plan)
        # Where cancer is rare, most healthy images never get a turn, and need not be prepared.
        count = schedule.total_steps * schedule.batch_size
        drawn = (samples.pairs[number].image for number in range(count))
        used = [*{image.path: image for image in drawn}.values(), *self.validation]
        fill_cache(cache, used)
        on_gpu = bool(tf.config.get_visible_devices("GPU"))
        if plan.recipe.freeze_backbone:
            engine, origin = frozen_blocks(self.first, len(used), on_gpu)
            samples = replace(samples, frozen=FrozenBlocks(engine, Memory(run.store, origin)))

        source, model = read_manifest(run.source, DetectorSettings), open_snapshot(run.source)
        # A run that is given more epochs must fit its head again.
        earlier = {key: value for key, value in source.provenance.items() if key != HEAD_DATA}
        provenance = run.inherited(earlier) | {
            **run.describe(plan.recipe, self.training, self.validation),
            WHOLE_BREAST_RUN: msgspec.to_builtins(plan.settings),
            ESTIMATES: source.provenance.get(ESTIMATES, {}),
        }
        # A head that was fitted on these tables already would learn their noise a second time.
        is_continued = FIRST_HEAD in earlier and earlier[TRAINED_ON] == provenance[TRAINED_ON]
        provenance[FIRST_HEAD] = (
            earlier[FIRST_HEAD]
            if run.snapshot or is_continued
            else msgspec.to_builtins(source.settings.cancer_head)
        )
        validated = [each for each in breasts_in(self.validation) if label_of(each) is not None]
        task = WholeBreastTask(
            self._network(run, samples),
            self.first,
            samples,
            validated,
            describe(source.settings, provenance),
            {name: model.network(name) for name in model.readers},
        )
        trainer = run.train(task, schedule, provenance)
        finished = trainer.epochs_done >= schedule.epochs
        if finished and run.options.snapshots and is_chief(run.strategy):
            most = self.head_images or max(count // SAMPLES_PER_IMAGE, MIN_IMAGES)
            HeadTraining(self.training, self.validation, samples, most, on_gpu).add_to(
                run.folder.best if run.folder.best.exists() else run.folder.last
            )
        return trainer

    def _network(self, run: Run, samples: Samples) -> keras.Model:
        with run.strategy.scope():
            first = self.first
            network = (
                build_head(first) if samples.frozen else build_whole_breast(first, tunable=True)
            )
            if not first.head:
                standardise_head(network, _some_tokens(network, samples))
            set_precision(network, self.plan.recipe.precision)
        return network


def _some_tokens(network: keras.Model, samples: Samples) -> Pixels:
    """Those of the first samples' tissue."""
    some = (samples[number] for number in range(STANDARDISING_SAMPLES))
    tokens = np.asarray if samples.frozen else lambda windows: network(windows)[1].numpy()
    return np.concatenate([tokens(inputs)[masks[..., 0]] for inputs, masks in some], dtype="f4")
