"""The detector as a task for the training loop: its batches, its losses and its validation."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf
from keras_retinanet.losses import focal, smooth_l1

from mammo_retina.augment.appearance import Appearance
from mammo_retina.augment.geometry import Geometry
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.inference.keras_engine import KerasEngine
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import ESTIMATES, describe
from mammo_retina.training.detector.generator import TileGenerator
from mammo_retina.training.detector.recipe import Recipe
from mammo_retina.training.detector.targets import POSITIVE
from mammo_retina.training.detector.validation import FrocCallback
from mammo_retina.training.task import Batch, EpochResult


class DetectorTask:
    def __init__(
        self,
        network: keras.Model,
        tiles: TileGenerator,
        provenance: dict[str, Any],
        froc_callback: FrocCallback | None = None,
        loss_images: Sequence[AnnotatedImage] = (),
        encoder: EncoderWeights | None = None,
    ) -> None:
        """The loss is also measured on plain tiles of `loss_images`, the same in every epoch."""
        self.network, self._encoder = network, encoder
        self._tiles, self._provenance, self._froc_callback = tiles, provenance, froc_callback
        plain = replace(tiles.plan.recipe, geometry=Geometry(), appearance=Appearance(), augment=())
        plan = replace(tiles.plan, recipe=plain)
        self._loss_tiles = TileGenerator(
            [i for i in loss_images if i.is_fully_boxed], plan, tiles.cache.store
        )

    def batch(self, samples: range) -> Batch:
        return self._tiles.compute_input_output(samples)

    def losses(
        self, targets: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]
    ) -> dict[str, tf.Tensor]:
        return detector_losses(targets, outputs, self._tiles.plan.recipe)

    def assess(self) -> EpochResult:
        settings, metrics = self._tiles.plan.settings, self._validation_losses()
        provenance = {**self._provenance, ESTIMATES: {}}
        if self._froc_callback:
            validated = self._froc_callback()
            settings, provenance[ESTIMATES] = validated.settings, validated.estimate_errors
            metrics |= validated.metrics
        merit = metrics.get("val_sensitivity_mean")
        return EpochResult(describe(settings, provenance), metrics, merit, self._encoder)

    def _validation_losses(self) -> dict[str, float]:
        batches = len(self._loss_tiles.groups)
        engine = KerasEngine(self.network)
        means: Counter[str] = Counter()
        for index in range(batches):
            inputs, targets = self._loss_tiles[index]
            outputs = [tf.constant(output) for output in engine(inputs)]
            losses = self.losses([tf.constant(target) for target in targets], outputs)
            losses["loss"] = tf.add_n(list(losses.values()))
            means.update({f"val_{name}": float(loss) / batches for name, loss in losses.items()})
        return dict(means)


def detector_losses(
    targets: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor], recipe: Recipe
) -> dict[str, tf.Tensor]:
    """keras-retinanet's two, and a third for the attributes."""
    box_loss = _replica_share(smooth_l1(recipe.box_sigma), targets[0], outputs[0])
    losses = {
        "class_loss": _replica_share(focal(alpha=0.25, gamma=2.0), targets[1], outputs[1]),
        "box_loss": recipe.box_weight * box_loss,
    }
    if len(outputs) > 2:
        each = [
            _replica_share(smooth_l1(sigma=1.0), target, output[..., None])
            for target, output in zip(
                tf.unstack(targets[2], axis=2), tf.unstack(outputs[2], 2, axis=2), strict=True
            )
        ]
        losses["attribute_loss"] = recipe.attribute_weight * tf.add_n(each)
    return losses


def _replica_share(
    loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], target: tf.Tensor, output: tf.Tensor
) -> tf.Tensor:
    """The stock losses divide by their own positive anchors; this divides by the whole batch's."""
    own = tf.reduce_sum(tf.cast(target[..., -1] == POSITIVE, tf.float32))
    total = tf.distribute.get_replica_context().all_reduce("SUM", own)
    return loss(target, output) * tf.maximum(own, 1) / tf.maximum(total, 1)
