"""One update of the weights, the same on one device as on many."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from mammo_retina.errors import InputError
from mammo_retina.training.schedule import Schedule
from mammo_retina.training.task import Batch, Task


class Stepper:
    """Keras's `fit` fails across machines, so the step is ours. The network must have been built
    in the strategy's scope."""

    def __init__(self, task: Task, schedule: Schedule, strategy: tf.distribute.Strategy) -> None:
        self._task, self._schedule, self._strategy = task, schedule, strategy
        self._replicas = strategy.num_replicas_in_sync
        if schedule.batch_size % self._replicas:
            raise InputError(
                f"a batch of {schedule.batch_size} does not divide among {self._replicas} devices"
            )
        self._local_replicas = [
            int(replica)
            for replica in strategy.experimental_local_results(
                strategy.experimental_distribute_values_from_function(
                    lambda context: context.replica_id_in_sync_group
                )
            )
        ]
        for layer in task.network.layers:
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.synchronized = self._replicas > 1
        with strategy.scope():
            self._optimizer = _optimizer(task.network, schedule)
        # Batches of whole breasts differ in size, and must not each be traced anew.
        self._step = tf.function(self._distributed_step, autograph=False, reduce_retracing=True)

    def load(self, step: int) -> dict[int, Batch]:
        """The parts of a step's batch that this machine's replicas train on. Thread-safe."""
        share = self._schedule.batch_size // self._replicas
        starts = {r: step * self._schedule.batch_size + r * share for r in self._local_replicas}
        return {r: self._task.batch(range(start, start + share)) for r, start in starts.items()}

    def __call__(self, parts: dict[int, Batch], learning_rate: float) -> dict[str, float]:
        """Train on what `load` gave, and return the losses."""
        batch = self._strategy.experimental_distribute_values_from_function(
            lambda context: tf.nest.map_structure(
                tf.constant, parts[int(context.replica_id_in_sync_group)]
            )
        )
        self._optimizer.learning_rate = learning_rate
        return {name: float(loss) for name, loss in self._step(batch).items()}

    def wait_for_other_workers(self) -> None:
        def head_count() -> tf.Tensor:
            return self._strategy.reduce("SUM", self._strategy.run(tf.ones, ((),)), None)

        if self._strategy.cluster_resolver:
            float(tf.function(head_count, autograph=False)())

    @property
    def state(self) -> list[NDArray[Any]]:
        return [np.asarray(variable.numpy()) for variable in self._optimizer.variables]

    @state.setter
    def state(self, values: Sequence[NDArray[Any]]) -> None:
        for variable, value in zip(self._optimizer.variables, values, strict=True):
            variable.assign(value)

    def _distributed_step(self, batch: Any) -> dict[str, tf.Tensor]:
        losses = self._strategy.run(self._replica_step, (batch,))
        return {name: self._strategy.reduce("SUM", loss, None) for name, loss in losses.items()}

    def _replica_step(self, batch: Any) -> dict[str, tf.Tensor]:
        inputs, targets = batch
        network = self._task.network
        with tf.GradientTape() as tape:
            outputs = [
                tf.cast(o, tf.float32) for o in tf.nest.flatten(network(inputs, training=True))
            ]
            losses = self._task.losses(targets, outputs)
            total = tf.add_n(list(losses.values()))
            scaled = self._optimizer.scale_loss(total + self._penalty(network))
        gradients = tape.gradient(scaled, network.trainable_weights)
        if self._replicas > 1:
            # Keras clips before it sums over replicas. Handing each an equal share of the sum,
            # under a limit that is shared out likewise, clips the whole batch's gradient.
            gradients = tf.distribute.get_replica_context().all_reduce("MEAN", gradients)
        self._optimizer.apply(gradients, network.trainable_weights)
        return {"loss": total, **losses}

    def _penalty(self, network: keras.Model) -> tf.Tensor | float:
        """Papers that state a weight decay for SGD mean one that passes through the momentum."""
        if self._schedule.momentum is None or not self._schedule.weight_decay:
            return 0.0
        squares = tf.add_n([tf.nn.l2_loss(weight) for weight in network.trainable_weights])
        return self._schedule.weight_decay * squares / self._replicas


def _optimizer(network: keras.Model, schedule: Schedule) -> keras.Optimizer:
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    rate, clip = schedule.learning_rate, schedule.clip_norm / replicas or None
    if schedule.momentum is None:
        optimizer = keras.optimizers.AdamW(rate, schedule.weight_decay, global_clipnorm=clip)
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    else:
        optimizer = keras.optimizers.SGD(rate, schedule.momentum, global_clipnorm=clip)
    if any(layer.compute_dtype == "float16" for layer in network.layers):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(network.trainable_weights)
    return optimizer
