"""What the training loop needs to know of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import keras
import tensorflow as tf

from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import Manifest

Batch = tuple[Pixels, tuple[Pixels, ...]]


@dataclass(frozen=True)
class EpochResult:
    """The end of an epoch: metrics to log, and the manifest for its snapshot.

    The epoch of the highest `merit` gives the best snapshot. Without validation there is none.
    """

    manifest: Manifest[Any]
    metrics: dict[str, float]
    merit: float | None
    # The one that the second stage will start from, kept so that the run can be resumed.
    encoder: EncoderWeights | None = None
    # All the snapshot's networks by name, where the task's own is not the main one.
    networks: Mapping[str, bytes] | None = None


class Task(Protocol):
    @property
    def network(self) -> keras.Model: ...

    def batch(self, samples: range) -> Batch:
        """The inputs and targets of these samples. A number always gives the same sample."""

    def losses(
        self, targets: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]
    ) -> dict[str, tf.Tensor]:
        """This replica's share of each loss: summed over replicas, they are the whole batch's."""

    def assess(self) -> EpochResult:
        """Validate the network as it is now."""
