"""Cross-validation: every patient is scored by a model that has not seen her."""

import logging
import math
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from mammo_retina.atomic import replacing, sole_writer
from mammo_retina.datasets.classes import read_annotated_classes
from mammo_retina.datasets.output_folder import OutputFolder, output_folder
from mammo_retina.datasets.table import write_table
from mammo_retina.digests import digest_of
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.errors import InputError
from mammo_retina.evaluation.groups import check_columns
from mammo_retina.inference.store import STORES, ResultStore
from mammo_retina.model_files.seen import Exposure, read_seen
from mammo_retina.options.cross_validate import UNUSABLE, CrossValidateOptions
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.options.fields import flag
from mammo_retina.options.models import ModelOptions
from mammo_retina.training.detector.recipe import Plan
from mammo_retina.training.folds import Fold, new_folds, read_folds, write_folds
from mammo_retina.training.run_folder import RunFolder
from mammo_retina.workflows.analysis import resume_exams
from mammo_retina.workflows.exam_files import ExamFiles
from mammo_retina.workflows.first_weights import encoder_file, seen_at_start, weights_file
from mammo_retina.workflows.models import open_predictor
from mammo_retina.workflows.run_record import (
    RUN_RECORD,
    RunRecord,
    describe_run,
    read_run_record,
    write_run_record,
)
from mammo_retina.workflows.scoring import (
    SCORE_FILES,
    SCORED_TABLES,
    Evaluation,
    group_columns,
    score_results,
)
from mammo_retina.workflows.train import plan_for, train_on, validation_set

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

SPLITS, SPREAD, FOLDS = "splits.csv", "folds.csv", "fold-*"
# A fold's store gets this name once it holds every exam.
FOLD_RESULTS = "results.jsonl"
_POOLED_FILES = (SPREAD, *SCORE_FILES, *SCORED_TABLES)
# These may differ between the machines and the stages of one cross-validation.
_WITHOUT_EFFECT_ON_MODELS = frozenset(
    {
        *("output_dir", "snapshot_path", "overwrite", "fold", "time_limit", "cache_dir"),
        *("gpu", "multi_gpu", "workers", "max_queue_size", "tensorboard_dir", "tensorboard_freq"),
        *(field.name for field in fields(ScoringOptions)),
    }
)


@dataclass(frozen=True)
class CrossValidation:
    """The pooled scores and their spread over folds are there once no fold is `unfinished`."""

    folder: Path
    unfinished: list[int]
    evaluation: Evaluation | None = None
    spread: "pd.DataFrame | None" = None

    @property
    def errors(self) -> int:
        return self.evaluation.errors if self.evaluation else 0


def cross_validate(options: CrossValidateOptions) -> CrossValidation:
    """Run the folds that are left, or only `fold`. Whichever call finishes the last pools them."""
    _check(options)
    images, classes = read_annotated_classes(options.annotations, options.classes, options.add)
    check_columns(images, [column for column in group_columns(options) if column != "fold"])
    plan = plan_for(options, images, classes)
    given = validation_set(options, images, classes) if options.val_annotations else []
    _warn_of_seen_patients(options, images)
    job = _Job(options, images, plan, given)
    if options.fold:
        with _shared_folder(options) as output:
            folds = job.folds(output)
        job.run([folds[options.fold - 1]])
        with _shared_folder(options):
            return job.pool(folds)
    with _folder(options) as output:
        folds = job.folds(output)
        job.run(folds)
        result = job.pool(folds)
        if result.unfinished and output.overwrite and output.moved_to:
            output.overwrite = False
            log.info("the run is unfinished, so the earlier results stay in %s", output.moved_to)
        return result


@dataclass(frozen=True)
class _Job:
    options: CrossValidateOptions
    images: Sequence[AnnotatedImage]
    plan: Plan
    # From `--val-annotations`. Without it, each fold sets some of its training patients aside.
    given_validation: Sequence[AnnotatedImage]

    @cached_property
    def _settings(self) -> dict[str, object]:
        return _deciding(describe_run(self.options.folder, "cross-validate", self.options))

    @property
    def _digest(self) -> str:
        return digest_of(sorted(self._settings.items()))

    def folds(self, output: OutputFolder) -> list[Fold]:
        """The stored folds of this cross-validation, or else new ones."""
        options, splits = self.options, output.path / SPLITS
        if splits.exists() and not options.overwrite:
            if _deciding(read_run_record(output.path / RUN_RECORD)) != self._settings:
                raise InputError(
                    f"{output.path} holds a cross-validation of other tables or settings; "
                    "choose another --output-dir, or replace it with --overwrite"
                )
            output.resume()
            return read_folds(splits, self.images, options.folds)
        seed, own_validation = self.plan.schedule.seed, not self.given_validation
        folds = new_folds(self.images, options.folds, seed, validation=own_validation)
        for earlier in filter(Path.is_dir, output.path.glob(FOLDS)):
            with sole_writer(earlier):  # Refuses while another machine is running that fold.
                pass
        output.clear()
        self._write_record()
        write_folds(splits, self.images, folds)
        return folds

    def run(self, folds: Sequence[Fold]) -> None:
        """Train and score those that are unfinished, within the one time limit."""
        limit = self.options.time_limit
        deadline = time.monotonic() + 60 * (math.inf if limit is None else limit)
        for fold in (fold for fold in folds if not self._results_file(fold).exists()):
            log.info("fold %d of %d", fold.number, self.options.folds)
            minutes = None if limit is None else max(deadline - time.monotonic(), 0) / 60
            model = self._train(fold, minutes)
            if model:
                with sole_writer(model.parent):
                    self._predict(fold, model)
            if not model or time.monotonic() > deadline:
                return

    def pool(self, folds: Sequence[Fold]) -> CrossValidation:
        options, folder = self.options, self.options.folder
        if unfinished := [fold.number for fold in folds if not self._results_file(fold).exists()]:
            return CrossValidation(folder, unfinished)
        exams: list[ExamResult] = []
        exposures: dict[Path, Exposure] = {}
        for fold in folds:
            exams += self._stored_results(fold)
            run = RunFolder(folder / fold.name)
            exposures |= read_seen(run.best if run.best.exists() else run.last).seen_among(
                fold.test
            )
        for stale in (file for pattern in _POOLED_FILES for file in folder.glob(pattern)):
            (shutil.rmtree if stale.is_dir() else Path.unlink)(stale)
        evaluation = score_results(
            [_in_fold(image, fold) for fold in folds for image in fold.test],
            exams,
            replace(options, by=(*options.by, "fold")),
            name=f"{options.folds}-fold cross-validation",
            exposures=exposures,
            folder=folder,
            run={"folds": options.folds, "digest": self._digest},
        )
        evaluation.errors = sum(i.status is Status.FAILED for exam in exams for i in exam.images)
        spread = _spread(evaluation.table)
        write_table(folder / SPREAD, list(spread.columns), spread.to_dict("records"))
        self._write_record()
        return CrossValidation(folder, [], evaluation, spread)

    def _train(self, fold: Fold, minutes: float | None) -> Path | None:
        """The fold's model, unless time ran out. Its test images have no part in this."""
        options, run = self.options, RunFolder(self.options.folder / fold.name)
        options = replace(
            options,
            snapshot_path=run.path,
            overwrite=False,
            time_limit=minutes,
            tensorboard_dir=options.tensorboard_dir and options.tensorboard_dir / fold.name,
        )
        if run.last.exists():
            options = replace(
                options, snapshot=run.last, weights=None, imagenet_weights=False, no_weights=False
            )
        elif run.best.exists():  # It was killed between its first two snapshots.
            options = replace(options, overwrite=True)
        result = train_on(
            fold.training, self.given_validation or fold.validation, self.plan, options
        )
        return result.best if result.finished else None

    def _predict(self, fold: Fold, model: Path) -> None:
        options = ModelOptions(model=model, gpu=self.options.gpu)
        predictor, exams = open_predictor(options), group_into_exams(fold.test)
        store = ResultStore.of_model(predictor.description.digest, model.parent)
        files = ExamFiles(predictor.description)
        results = list(resume_exams(predictor, exams, files, options, store))
        # Keyed by place and not by path, since another machine may pool the folds.
        with replacing(self._results_file(fold)) as scratch:
            finished, digest = ResultStore(scratch, model.parent), fold.digest(self._digest)
            for place, stored in enumerate(results):
                finished.add(f"{digest:.16}-{place}", stored)
        shutil.rmtree(model.parent / STORES)

    def _stored_results(self, fold: Fold) -> Iterator[ExamResult]:
        file, digest = self._results_file(fold), fold.digest(self._digest)
        store = ResultStore(file, file.parent)
        for place, exam in enumerate(group_into_exams(fold.test)):
            if not (stored := store.get(f"{digest:.16}-{place}")):
                raise InputError(
                    f"{file.parent} belongs to another cross-validation or split, or is damaged; "
                    "move it away to run that fold again"
                )
            yield stored.result.at_paths_of(exam)

    def _results_file(self, fold: Fold) -> Path:
        return self.options.folder / fold.name / FOLD_RESULTS

    def _write_record(self) -> None:
        whole = replace(self.options, fold=None, time_limit=None)
        write_run_record(whole.folder, "cross-validate", whole)


def _check(options: CrossValidateOptions) -> None:
    for name, reason in UNUSABLE.items():
        if getattr(options, name):
            raise InputError(f"{flag(name)} cannot be used here: {reason}")
    if options.fold and options.fold > options.folds:
        raise InputError(f"there is no --fold {options.fold} among {options.folds} folds")
    if options.fold and options.overwrite:
        raise InputError("--overwrite would remove the other folds too, so leave out --fold")
    if "TF_CONFIG" in os.environ:
        raise InputError("TF_CONFIG cannot be used here: give each machine a --fold of its own")


def _warn_of_seen_patients(options: CrossValidateOptions, images: Sequence[AnnotatedImage]) -> None:
    if seen := len(seen_at_start(options).seen_among(images)):
        log.warning(
            "the first weights have seen the patients of %d of the %d images, so no fold can give "
            "an honest score for them. They are trained on, but scored apart",
            seen,
            len(images),
        )


def _deciding(record: RunRecord) -> dict[str, object]:
    """The options that decide the models, where they are not at their defaults.

    Files count by their content, since other machines may hold them under other paths.
    """

    def by_content(value: object) -> object:
        if isinstance(value, list | tuple):
            return tuple(map(by_content, value))
        return record.digests.get(value, value) if isinstance(value, str) else value

    defaults = {field.name: field.default for field in fields(CrossValidateOptions)}
    return {"files": sorted(record.digests.values())} | {
        name: by_content(value)
        for name, value in record.options.items()
        if name not in _WITHOUT_EFFECT_ON_MODELS and by_content(value) != defaults.get(name)
    }


def _folder(options: CrossValidateOptions) -> AbstractContextManager[OutputFolder]:
    names = (RUN_RECORD, SPLITS, FOLDS, *_POOLED_FILES)
    inputs = [options.annotations, *options.add, *options.val_annotations]
    inputs += filter(None, [weights_file(options), encoder_file(options)])
    return output_folder(options.folder, names, overwrite=options.overwrite, inputs=inputs)


@contextmanager
def _shared_folder(options: CrossValidateOptions) -> Iterator[OutputFolder]:
    """The machines that each run a fold need the folder only briefly, so they wait their turn."""
    options.folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(options.folder / ".turn.lock"), _folder(options) as output:
        yield output


def _in_fold(image: AnnotatedImage, fold: Fold) -> AnnotatedImage:
    """With a `fold` column in each of its rows, to score by."""
    cell = {"fold": str(fold.number)}
    lesions = tuple(replace(lesion, columns={**lesion.columns, **cell}) for lesion in image.lesions)
    return replace(image, lesions=lesions, columns={**image.columns, **cell})


def _spread(table: "pd.DataFrame") -> "pd.DataFrame":
    """For each metric: its value in each fold, and their mean and standard deviation."""
    of_folds = table[table["column"] == "fold"]
    values = of_folds.pivot_table("value", ["cohort", "section", "metric"], "group", sort=False)
    spread = values.add_prefix("fold_").assign(mean=values.mean(axis=1), sd=values.std(axis=1))
    return spread.rename_axis(columns=None).reset_index()
