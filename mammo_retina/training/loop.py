"""The training loop, for any model: epochs, validation, snapshots and resuming."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import tensorflow as tf
from tqdm.auto import tqdm

from mammo_retina import __version__
from mammo_retina.datasets.output_folder import OutputFolder
from mammo_retina.datasets.table import write_table
from mammo_retina.errors import InputError
from mammo_retina.networks.snapshot import assemble_snapshot, load_optimizer_state, save_snapshot
from mammo_retina.prefetch import prefetch
from mammo_retina.training.curves import History, plot_training, save_plot
from mammo_retina.training.run_folder import RUN_FILES, RunFolder
from mammo_retina.training.schedule import Schedule
from mammo_retina.training.step import Stepper
from mammo_retina.training.task import EpochResult, Task

log = logging.getLogger(__name__)

# After each epoch. The log file has the other metrics too.
_ANNOUNCED = (
    *("epoch", "loss", "val_loss", "val_sensitivity_mean", "val_dice_mean"),
    *("val_auc", "val_auc_by_source", "seconds"),
)


@dataclass(frozen=True)
class LoopOptions:
    """What may differ between the stages of one run without changing its result."""

    snapshots: bool = True
    initial_epoch: int = 0
    time_limit_minutes: float = math.inf
    workers: int = 1
    queue_size: int = 4
    tensorboard_dir: Path | None = None
    # In steps; None for epochs alone.
    tensorboard_every: int | None = None
    # For one run of many: no plot, and no line for each epoch.
    brief: bool = False
    # The folder's earlier run stays whole until this one's first epoch is saved.
    overwrite: bool = False
    # Called when the first epoch is saved, and so the folder has become this run's.
    on_first_epoch: Callable[[], None] | None = None


class _Events:
    """TensorBoard's scalars. Nothing is written before the first `flush`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: Any = None
        self._waiting: list[tuple[str, int, Mapping[str, float]]] = []

    def add(self, unit: str, count: int, metrics: Mapping[str, float]) -> None:
        self._waiting.append((unit, count, metrics))

    def flush(self) -> None:
        self._writer = self._writer or tf.summary.create_file_writer(str(self._folder))
        for unit, count, metrics in self._waiting:
            with self._writer.as_default(count):
                for name, value in metrics.items():
                    tf.summary.scalar(f"{unit}/{name}", value)
        self._waiting.clear()
        self._writer.flush()


class Trainer:
    def __init__(
        self,
        task: Task,
        schedule: Schedule,
        folder: RunFolder,
        options: LoopOptions,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.history: list[dict[str, float]] = []
        self._task, self._schedule, self._folder, self._options = task, schedule, folder, options
        self._stepper = Stepper(task, schedule, strategy)
        self._chief = is_chief(strategy)
        self._events = _Events(options.tensorboard_dir or folder.tensorboard)
        self._replacing, self._on_first_epoch = options.overwrite, options.on_first_epoch

    @property
    def epochs_done(self) -> int:
        return int(self.history[-1]["epoch"]) if self.history else self._options.initial_epoch

    def resume(self, snapshot: Path, provenance: dict[str, Any]) -> None:
        """Data order and learning rate follow from the step, so this is all the state there is."""
        self._stepper.state = load_optimizer_state(snapshot)
        self.history = provenance["history"]

    def run(self) -> None:
        """Train to the end, or to the last epoch that fits in the time limit."""
        schedule = self._schedule
        if self._chief and self.history and not self._replacing:
            # A kill may have come between the snapshot and the log.
            _write_log(self._folder.log, self.history)
        deadline = time.monotonic() + 60 * self._options.time_limit_minutes
        with tqdm(
            total=schedule.total_steps,
            initial=self.epochs_done * schedule.steps_per_epoch,
            unit="step",
            smoothing=0,
            mininterval=1,
            leave=not self._options.brief,
            disable=not self._chief,
        ) as progress:
            for epoch in range(self.epochs_done, schedule.epochs):
                started = time.monotonic()
                progress.set_description(f"epoch {epoch + 1}/{schedule.epochs}")
                metrics = self._train_epoch(epoch, progress)
                if self._chief:
                    self._finish_epoch({"epoch": epoch + 1, **metrics}, self._task.assess())
                    self._report()
                else:
                    self.history.append({"epoch": epoch + 1, **metrics})
                if 2 * time.monotonic() - started > deadline:
                    break
        # A worker that left during the chief's last validation would be reported as crashed.
        self._stepper.wait_for_other_workers()

    def _report(self) -> None:
        _write_log(self._folder.log, self.history)
        self._events.add("epoch", self.epochs_done, self.history[-1])
        self._events.flush()
        if not self._options.brief:
            save_plot(plot_training(self.history), self._folder.plot)
            row = self.history[-1]
            log.info(", ".join(f"{name} {row[name]:.4g}" for name in _ANNOUNCED if name in row))

    def _train_epoch(self, epoch: int, progress: "tqdm[Any]") -> dict[str, float]:
        schedule, options = self._schedule, self._options
        steps = range(epoch * schedule.steps_per_epoch, (epoch + 1) * schedule.steps_per_epoch)
        batches = prefetch(self._stepper.load, steps, options.workers, options.queue_size)
        earlier_losses = [row["loss"] for row in self.history]
        totals: Counter[str] = Counter()
        started, computing = time.monotonic(), 0.0
        for done, (step, batch) in enumerate(zip(steps, batches, strict=True), start=1):
            rate = schedule.rate(step, earlier_losses)
            before = time.monotonic()
            losses = self._stepper(batch, rate)
            computing += time.monotonic() - before
            if not math.isfinite(losses["loss"]):
                raise InputError(
                    f"the loss is {losses['loss']} at step {step + 1}, so training stopped. "
                    "Earlier snapshots are intact. Try a lower --lr"
                )
            totals.update(losses)
            progress.set_postfix(loss=f"{totals['loss'] / done:.3f}", refresh=False)
            progress.update()
            if self._chief and options.tensorboard_every and done % options.tensorboard_every == 0:
                self._events.add("step", step + 1, {**losses, "learning_rate": rate})
                if not self._replacing:
                    self._events.flush()
        seconds = time.monotonic() - started
        means = {name: total / len(steps) for name, total in totals.items()}
        waiting = 1 - computing / seconds
        return {**means, "learning_rate": rate, "seconds": seconds, "input_wait_share": waiting}

    def _finish_epoch(self, metrics: dict[str, float], result: EpochResult) -> None:
        merit = result.merit
        earlier = [row["merit"] for row in self.history if "merit" in row]
        row = {**metrics, **result.metrics, **({} if merit is None else {"merit": merit})}
        self.history.append({name: value for name, value in row.items() if not math.isnan(value)})
        is_best = merit is not None and merit >= max(earlier, default=-math.inf)
        if self._replacing:
            output = OutputFolder(self._folder.path, RUN_FILES, overwrite=True)
            with output.staging() as stage:
                self._save(RunFolder(stage), result, is_best)
                output.publish(stage)
        else:
            self._save(self._folder, result, is_best)
        self._replacing = False
        if self._on_first_epoch:
            self._on_first_epoch()
            self._on_first_epoch = None

    def _save(self, folder: RunFolder, result: EpochResult, is_best: bool) -> None:
        if not self._options.snapshots:
            return
        provenance = {
            **result.manifest.provenance,
            "version": __version__,
            "schedule": msgspec.to_builtins(self._schedule),
            "history": self.history,
        }
        manifest = replace(result.manifest, provenance=provenance)
        # Save the best first: a run killed between the two then repeats this epoch, and loses none.
        for path, state in [(folder.best, [])] * is_best + [(folder.last, self._stepper.state)]:
            if result.networks:
                assemble_snapshot(path, result.networks, manifest, state)
            else:
                save_snapshot(path, self._task.network, manifest, state, encoder=result.encoder)


def _write_log(path: Path, history: History) -> None:
    """Write the log afresh from the history, which the snapshot keeps."""
    write_table(path, list({name: 0 for row in history for name in row}), history)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this is the one worker that validates and writes."""
    return not strategy.cluster_resolver or bool(strategy.extended.should_checkpoint)
