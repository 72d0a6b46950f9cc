"""Tuning the encoder to tell lesions from false candidates, and cancers from benign lesions."""

import math
from collections import Counter
from collections.abc import Sequence

import keras
import tensorflow as tf

from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import describe, read_provenance
from mammo_retina.model_files.second_stage import Cropping
from mammo_retina.networks.encoder import build_tunable_encoder, tuned_weights
from mammo_retina.training.loop import LoopOptions, Trainer
from mammo_retina.training.run_folder import RunFolder
from mammo_retina.training.schedule import Schedule
from mammo_retina.training.second_stage.crops import ANSWERS, CropGenerator
from mammo_retina.training.task import Batch, EpochResult

BATCH_SIZE = 16
LEARNING_RATE = 5e-4
# A snapshot is saved at least this often.
MAX_EPOCH_STEPS = 250
VALIDATION_BATCHES = 20
# Some false candidates are masses that nobody boxed, so no answer is taught as certain.
LABEL_SMOOTHING = 0.05
BIRADS_WEIGHT = 0.25


def tune_encoder(
    first: EncoderWeights,
    training: CropGenerator,
    validation: CropGenerator | None,
    steps: int,
    folder: RunFolder,
) -> EncoderWeights:
    """It logs to `folder`, and goes on from the snapshot there if it was stopped."""
    epochs = math.ceil(steps / MAX_EPOCH_STEPS)
    schedule = Schedule(
        epochs,
        math.ceil(steps / epochs),
        BATCH_SIZE,
        LEARNING_RATE,
        warmup_steps=min(100, steps // 10),
        weight_decay=0.05,
        clip_norm=5,
    )
    task = _EncoderTask(first, training, validation)
    trainer = Trainer(task, schedule, folder, LoopOptions(), tf.distribute.get_strategy())
    if folder.last.exists():
        task.network.load_weights(folder.last)
        trainer.resume(folder.last, read_provenance(folder.last))
    trainer.run()
    return tuned_weights(task.network, first)


class _EncoderTask:
    """Its heads only teach the encoder. Those of the model are fitted afterwards."""

    def __init__(
        self, first: EncoderWeights, training: CropGenerator, validation: CropGenerator | None
    ) -> None:
        self.network = build_tunable_encoder(first, len(ANSWERS))
        self._cropping, self._validation = Cropping(first.side), validation
        self._training = training

    def batch(self, samples: range) -> Batch:
        return self._training.batch(samples)

    def losses(
        self, targets: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]
    ) -> dict[str, tf.Tensor]:
        mass, malignant, birads = zip(
            tf.unstack(targets[0], len(ANSWERS), 1), tf.unstack(outputs[0], axis=1), strict=True
        )
        return {
            "mass_loss": _cross_entropy(*mass),
            "malignant_loss": _cross_entropy(*malignant),
            "birads_loss": BIRADS_WEIGHT * _squared_error(*birads),
            "patch_loss": _cross_entropy(targets[1], outputs[1]),
        }

    def assess(self) -> EpochResult:
        means: Counter[str] = Counter()
        if self._validation:
            for start in range(0, VALIDATION_BATCHES * BATCH_SIZE, BATCH_SIZE):
                crops, targets = self._validation.batch(range(start, start + BATCH_SIZE))
                losses = self.losses(targets, self.network.predict_on_batch(crops))
                losses["loss"] = tf.add_n(list(losses.values()))
                means.update({f"val_{k}": float(v) / VALIDATION_BATCHES for k, v in losses.items()})
        return EpochResult(describe(self._cropping, {}), dict(means), merit=None)


def _cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    known, labels = _known(labels)
    smoothed = labels * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / 2
    return tf.reduce_mean(known * keras.ops.binary_crossentropy(smoothed, logits, from_logits=True))


def _squared_error(targets: tf.Tensor, answers: tf.Tensor) -> tf.Tensor:
    known, targets = _known(targets)
    return tf.reduce_mean(known * (answers - targets) ** 2)


def _known(targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """1 where a target is known, and the targets with 0 in the place of NaN."""
    unknown = tf.math.is_nan(targets)
    return tf.cast(~unknown, tf.float32), tf.where(unknown, 0.0, targets)
