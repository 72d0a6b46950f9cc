"""What the training workflows share. Only the `start_` functions load TensorFlow."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mammo_retina.atomic import next_free, sole_writer, write_json
from mammo_retina.datasets.leakage import overlap, sharing_a_picture
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.errors import InputError, some_of
from mammo_retina.imaging.cache import open_store
from mammo_retina.model_files.manifest import is_backbone_file
from mammo_retina.model_files.overrides import updated
from mammo_retina.model_files.seen import Exposure, SeenRecord, read_seen
from mammo_retina.options.training import RunOptions, TrainOptions
from mammo_retina.training.run_folder import RunFolder
from mammo_retina.training.schedule import Schedule
from mammo_retina.workflows.run_record import RUN_RECORD, describe_run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from mammo_retina.training.run import Run

log = logging.getLogger(__name__)

# What a resumed run may change: its length, and the settings of its learning rate.
_FREE_ON_RESUMING = frozenset(
    {"epochs", "learning_rate", "clip_norm", "decay", "plateau_patience", "plateau_factor"}
)


@dataclass(frozen=True)
class TrainResult:
    """A training run, which may have stopped early at its time limit.

    Attributes:
        folder: Holds the snapshots and the logs.
        epochs: How many the run is to have.
        epochs_done: How many it has.
    """

    folder: Path
    epochs: int
    epochs_done: int
    _rows: Sequence[dict[str, float]] = field(repr=False)

    @property
    def finished(self) -> bool:
        return self.epochs_done >= self.epochs

    @property
    def best(self) -> Path:
        """The model to use: that of the best epoch or, without validation, of the last."""
        best = RunFolder(self.folder).best
        return best if best.exists() else self.last

    @property
    def last(self) -> Path:
        """The latest epoch with the optimizer's state, from which `snapshot=` resumes."""
        last = RunFolder(self.folder).last
        if not last.exists():
            raise InputError(f"{self.folder} holds no model, since this run saved no snapshot")
        return last

    @property
    def history(self) -> "pd.DataFrame":
        """What `log.csv` holds: a row for each epoch, with its losses and validation metrics."""
        import pandas as pd

        return pd.DataFrame(self._rows)

    def plot(self) -> "Figure":
        """The losses, the learning rate and the validation metrics, by epoch."""
        from mammo_retina.training.curves import plot_training

        return plot_training(self._rows)


def run_folder(path: Path | None, options: RunOptions) -> RunFolder:
    """By default, the folder of the run that is resumed, or else a new one."""
    path = path or (options.snapshot and options.snapshot.parent)
    folder = RunFolder(path or next_free(Path("snapshots", "run")))
    _refuse_to_mix_runs(folder, options)
    return folder


def leaked_into_validation(
    training: Sequence[AnnotatedImage],
    validation: Sequence[AnnotatedImage],
    options: RunOptions,
    seen_before: SeenRecord,
    needs: Literal["a box", "cancer"] = "a box",
) -> set[Path]:
    """The validation images to leave out, since this run or its first weights learn their patient.

    A patient or an identical image in both tables is a mistake in the split, and is refused.
    `needs` is what some validation image must have, to pick an epoch.
    """
    if shared := overlap(training, validation):
        problem = (
            f"{shared} are in both the training and the validation set, "
            "which inflates validation scores"
        )
        if not options.allow_patient_overlap:
            raise InputError(f"{problem}. Use `mammo-retina split`, or --allow-patient-overlap")
        log.warning(problem)
    if options.allow_patient_overlap:
        return set()
    seen = seen_before.seen_among(validation)
    learnt = {path for path, exposure in seen.items() if exposure is Exposure.TRAINING}
    useful = (i.path for i in validation if (i.cancer if needs == "cancer" else i.lesions))
    if learnt and learnt.issuperset(useful):
        log.warning(
            f"the first weights were trained on every validation patient with {needs}, so the "
            "log's validation scores are training scores, as `evaluate` will say"
        )
        learnt = set()
    if leaked := learnt | sharing_a_picture(validation, training):
        log.warning(
            "%d validation image(s) are left out, since the first weights were trained on their "
            "patients, or these have altered copies of training images: %s",
            len(leaked),
            some_of(sorted(path.name for path in leaked)),
        )
    return leaked


def seen_by_weights(weights: Path | None) -> SeenRecord:
    """Whom a run's first weights have seen. A backbone's file records nobody."""
    return read_seen(weights) if weights and not is_backbone_file(weights) else SeenRecord()


def with_schedule_options(schedule: Schedule, options: RunOptions) -> Schedule:
    schedule = updated(
        schedule,
        epochs=options.epochs,
        steps_per_epoch=options.steps,
        batch_size=options.batch_size,
        learning_rate=options.lr,
        seed=options.seed,
    )
    if options.snapshot:
        return schedule
    if (options.initial_epoch or 0) >= schedule.epochs:
        raise InputError(f"--initial-epoch leaves none of the {schedule.epochs} epochs to train")
    return updated(schedule, warmup_steps=min(schedule.warmup_steps, schedule.total_steps // 10))


def with_rate_options(schedule: Schedule, options: TrainOptions) -> Schedule:
    """With keras-retinanet's flags for the learning rate too."""
    on_plateau = options.reduce_lr_patience is not None or options.reduce_lr_factor is not None
    return updated(
        with_schedule_options(schedule, options),
        clip_norm=options.optimizer_clipnorm,
        decay="plateau" if on_plateau else None,
        plateau_patience=options.reduce_lr_patience,
        plateau_factor=options.reduce_lr_factor,
    )


def refuse_changes(saved: Any, asked: Any, snapshot: Path) -> None:
    """Compare the plan in a snapshot with the one that would resume it."""
    before, after = (vars(p.settings) | vars(p.recipe) | vars(p.schedule) for p in (saved, asked))
    if changed := [n for n in before if before[n] != after[n] and n not in _FREE_ON_RESUMING]:
        raise InputError(
            f"a resumed run cannot change its {', '.join(changed)}; "
            f"start a new one from the weights of {snapshot}"
        )


@contextmanager
def start_run(
    options: RunOptions,
    folder: RunFolder,
    weights: Path | None,
    what: str,
    schedule: Schedule,
    command: str | None = None,
) -> Iterator["Run"]:
    """Choose the devices, and hold the folder's lock and the prepared images until the end.

    With `command`, a new run also writes the record from which it can be repeated.
    """
    on_several_machines = "TF_CONFIG" in os.environ
    if on_several_machines and options.time_limit is not None:
        raise InputError("--time-limit cannot be used with TF_CONFIG: workers must stop together")
    seen_before = seen_by_weights(options.snapshot or weights)
    # TensorFlow leaves oneDNN off on AVX2, where it is faster for any batch but one of one tile.
    if schedule.batch_size > 1 and not on_several_machines:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

    from mammo_retina.networks.devices import distribution_strategy, select_gpus
    from mammo_retina.training.loop import LoopOptions, is_chief
    from mammo_retina.training.run import Run

    gpus = select_gpus(options.gpu, 1 if options.multi_gpu is None else options.multi_gpu or None)
    strategy = distribution_strategy(len(gpus))
    every = options.tensorboard_freq
    loop = LoopOptions(
        snapshots=not options.no_snapshots,
        initial_epoch=options.initial_epoch or 0,
        time_limit_minutes=math.inf if options.time_limit is None else options.time_limit,
        workers=options.workers,
        queue_size=options.max_queue_size,
        tensorboard_dir=options.tensorboard_dir,
        tensorboard_every=None if every == "epoch" else 1 if every == "batch" else every,
        overwrite=options.overwrite,
        on_first_epoch=_record_writer(command, options, folder) if command else None,
    )
    with ExitStack() as stack:
        if is_chief(strategy):
            stack.enter_context(sole_writer(folder.path))
            # Another run may have filled the folder while TensorFlow was loading.
            _refuse_to_mix_runs(folder, options)
        store = stack.enter_context(open_store(options.cache_dir))
        device = ", ".join(gpus) or "the CPU"
        log.info(f"training {what} on {device}: {schedule.total_steps} steps, into {folder.path}")
        yield Run(folder, store, loop, strategy, options.snapshot, weights, seen_before)


def start_tensorflow(gpu_indices: Sequence[int] | None) -> str:
    """For many small runs on one device, whose name is returned."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

    from mammo_retina.networks.devices import select_gpus

    return ", ".join(select_gpus(gpu_indices)) or "the CPU"


def _record_writer(
    command: str, options: RunOptions, folder: RunFolder
) -> Callable[[], None] | None:
    """The files are digested now, since the run may replace its own first weights."""
    if _resumes_in_place(folder, options):
        return None
    record = describe_run(folder.path, command, replace(options, time_limit=None))
    return partial(write_json, folder.path / RUN_RECORD, record)


def _resumes_in_place(folder: RunFolder, options: RunOptions) -> bool:
    return options.snapshot is not None and options.snapshot.resolve() == folder.last.resolve()


def _refuse_to_mix_runs(folder: RunFolder, options: RunOptions) -> None:
    if _resumes_in_place(folder, options):
        if options.overwrite:
            raise InputError("--overwrite would delete the snapshot that is being resumed")
    elif not options.overwrite:
        if any(file.exists() for file in (folder.last, folder.best, folder.log)):
            raise InputError(
                f"{folder.path} holds a run already. Resume it with --snapshot {folder.last}, "
                "choose another --snapshot-path, or replace it with --overwrite"
            )
        if (folder.path / RUN_RECORD).exists():
            raise InputError(
                f"{folder.path} holds another command's results; choose another folder"
            )
    elif options.no_snapshots and (folder.last.exists() or folder.best.exists()):
        raise InputError(
            f"--overwrite with --no-snapshots would leave no model in the place of {folder.path}'s"
        )
