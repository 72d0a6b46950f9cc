"""Running a predictor over many exams, in this process or on a cluster, and resuming that."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from typing import TypeVar

from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.errors import InputError
from mammo_retina.inference.loading import Needs
from mammo_retina.inference.predictor import NO_NEEDS, Analysis, Predictor, revisit
from mammo_retina.inference.store import ResultStore, StoredExam
from mammo_retina.options.models import ModelOptions
from mammo_retina.prefetch import prefetch, usable_cores
from mammo_retina.progress import with_progress
from mammo_retina.workflows.exam_files import ExamFiles

log = logging.getLogger(__name__)

Outcome = TypeVar("Outcome")
Exams = Sequence[Exam[Identified]]


def finished_earlier(
    predictor: Predictor, exams: Exams, *stores: ResultStore
) -> dict[str, ResultStore]:
    """By key, the exams whose result in one of these stores still holds, and that store."""

    def holder(exam: Exam[Identified]) -> tuple[str, ResultStore] | None:
        for store in stores:
            stored = store.get(key := store.key(exam))
            if stored and predictor.confirms(exam, stored.result):
                return key, store
        return None

    stores = tuple(store for store in stores if store.keys())
    holders = prefetch(holder, exams if stores else (), min(usable_cores(), 4))
    return dict(filter(None, with_progress(holders, "checking", len(exams), unit="exam")))


def resume_exams(
    predictor: Predictor,
    exams: Exams,
    files: ExamFiles,
    options: ModelOptions,
    store: ResultStore | None = None,
    finished: Mapping[str, ResultStore] | None = None,
) -> Generator[StoredExam, None, None]:
    """Each exam's result, in order, once its files are written and it is in the store.

    The model does not run on the exams that `finished_earlier` gives; by default, on those that
    the store holds. Without a store, nothing is kept.
    """
    if store is None:
        yield from analyse_exams(predictor, exams, files, options, files.needs)
        return
    finished = finished_earlier(predictor, exams, store) if finished is None else finished
    if finished:
        log.info("%d exam(s) were analysed by an earlier run into this folder", len(finished))
    keys = list(map(store.key, exams))
    rest = [exam for exam, key in zip(exams, keys, strict=True) if key not in finished]
    with closing(analyse_exams(predictor, rest, files, options, files.needs)) as fresh:
        for exam, key in zip(exams, keys, strict=True):
            earlier = finished[key].get(key) if key in finished else None
            if earlier and finished[key] is store and files.are_written(exam, earlier):
                yield _as_of(exam, earlier)
                continue
            if earlier:
                stored = files(revisit(exam, _as_of(exam, earlier).result, files.needs))
            else:
                stored = next(fresh)
            store.add(key, stored)
            yield stored


def analyse_exams(
    predictor: Predictor,
    exams: Exams,
    finish: Callable[[Analysis], Outcome],
    options: ModelOptions,
    needs: Needs = NO_NEEDS,
) -> Generator[Outcome, None, None]:
    """What `finish` makes of each exam's analysis, in the exams' order.

    `finish` writes the exam's own files, such as overlays. It runs where the exam was analysed, so
    it and its outcome must pickle, and its paths must be absolute.
    """
    if options.workers and options.scheduler:
        raise InputError("give either --workers, for local processes, or --scheduler")
    if options.workers or options.scheduler:
        if not find_spec("distributed"):
            raise InputError("--workers and --scheduler need Dask: install the extra 'cluster'")
        from mammo_retina.workflows.cluster import ExamTask, run_on_cluster

        task = ExamTask(predictor.spec, predictor.description, finish, needs)
        outcomes = run_on_cluster(task, exams, options)
    else:
        analyses = predictor.analyse(exams, needs)
        outcomes = prefetch(finish, analyses, workers=0 if options.threads == 1 else 1, ahead=1)
    yield from with_progress(outcomes, "analysing", len(exams), unit="exam")


def _as_of(exam: Exam[Identified], stored: StoredExam) -> StoredExam:
    return replace(stored, result=stored.result.at_paths_of(exam))
