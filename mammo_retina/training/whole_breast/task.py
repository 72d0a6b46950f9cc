"""The whole-breast network as a task for the training loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import keras
import numpy as np
import tensorflow as tf

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.evaluation.roc import auc
from mammo_retina.inference.keras_engine import KerasEngine
from mammo_retina.inference.whole_breast import pooled_logit
from mammo_retina.model_files.breast import WHOLE_BREAST, BreastHead
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import Manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST
from mammo_retina.networks.whole_breast import learnt_weights
from mammo_retina.training.sources import Labelled, label_of, sources_of, with_both_labels
from mammo_retina.training.task import Batch, EpochResult
from mammo_retina.training.whole_breast.samples import Case, Samples, cases_of

# Stands for the logit of a patch that is left out of a pool.
_LEFT_OUT = -1e4


@dataclass(frozen=True)
class WholeBreastTask:
    """`manifest` and `others` are the rest of the model, which each snapshot carries unchanged."""

    network: keras.Model
    first: EncoderWeights
    samples: Samples
    validation: Sequence[Labelled]
    manifest: Manifest[DetectorSettings]
    others: Mapping[str, bytes]

    def batch(self, samples: range) -> Batch:
        """All the images' windows in one stack, since breasts differ in size."""
        inputs, masks = zip(*(self.samples[number] for number in samples), strict=True)
        owners = np.repeat(np.arange(len(inputs), dtype=np.int32), list(map(len, inputs)))
        return np.concatenate(inputs, dtype=np.float32), (owners, np.concatenate(masks))

    def losses(
        self, targets: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]
    ) -> dict[str, tf.Tensor]:
        total = tf.reduce_sum(image_losses(targets, outputs[0][..., 0]))
        return {"cancer_loss": total / self.samples.plan.schedule.batch_size}

    def assess(self) -> EpochResult:
        """Until the run's end fits the head, a snapshot's cancer score is this network's alone."""
        plan = self.samples.plan
        weights = learnt_weights(self.network, self.first, tunable=not plan.recipe.freeze_backbone)
        metrics = self._validated() if self.validation else {}
        alone = BreastHead({WHOLE_BREAST: (1,)})
        settings = replace(self.manifest.settings, whole_breast=plan.settings, breast_head=alone)
        manifest = replace(self.manifest, settings=settings)
        networks = {**self.others, BREAST: weights.packed}
        return EpochResult(manifest, metrics, metrics.get("val_auc_by_source"), networks=networks)

    def _validated(self) -> dict[str, float]:
        engine = KerasEngine(self.network)

        def logit(case: Case) -> float:
            sample = self.samples.plain(case)
            return pooled_logit(engine(sample.inputs.astype(np.float32))[0][sample.tissue])

        logits = np.array([fmean(map(logit, cases_of(breast))) for breast in self.validation])
        cancer = np.array([bool(label_of(breast)) for breast in self.validation])
        sources = sources_of(self.validation, self.samples.plan.recipe.confounder)
        return {
            "val_auc": auc(cancer, logits),
            "val_auc_by_source": auc_by_source(cancer, logits, sources),
        }


def image_losses(targets: Sequence[tf.Tensor], logits: tf.Tensor) -> tf.Tensor:
    """Each image's loss. Patches are pooled as `pooled_logit` pools them."""
    owners, masks = targets
    tissue, suspect, clear = tf.unstack(masks, 3, axis=-1)

    def total(values: tf.Tensor) -> tf.Tensor:
        by_window = tf.reduce_sum(tf.cast(values, tf.float32), axis=1)
        return tf.math.unsorted_segment_sum(by_window, owners, owners[-1] + 1)

    def pooled(mask: tf.Tensor) -> tf.Tensor:
        kept = tf.where(mask, logits, _LEFT_OUT)
        top = tf.math.unsorted_segment_max(tf.reduce_max(kept, axis=1), owners, owners[-1] + 1)
        top = tf.stop_gradient(top)
        odds = total(tf.exp(kept - tf.gather(top, owners)[:, None]))
        return top + tf.math.log(odds / total(tissue))

    missed = tf.where(total(suspect) > 0, tf.nn.softplus(-pooled(suspect)), 0)
    return missed + tf.where(total(clear) > 0, tf.nn.softplus(pooled(clear)), 0)


def auc_by_source(cancer: Floats, scores: Floats, sources: Indices) -> float:
    """The mean of the sources' own AUCs, by their numbers of cancers."""
    members = [sources == source for source in with_both_labels(sources, cancer > 0)]
    each = [auc(cancer[rows], scores[rows]) for rows in members]
    return float(np.average(each, weights=[cancer[rows].sum() for rows in members]))
