"""Running a predictor over many exams, in this process or on a cluster."""

from collections.abc import Callable, Generator, Sequence
from importlib.util import find_spec
from typing import TypeVar

from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.errors import InputError
from mammo_retina.inference.predictor import Analysis, Predictor
from mammo_retina.options.models import ModelOptions
from mammo_retina.prefetch import prefetch
from mammo_retina.progress import with_progress

Outcome = TypeVar("Outcome")


def analyse_exams(
    predictor: Predictor,
    exams: Sequence[Exam[Identified]],
    finish: Callable[[Analysis], Outcome],
    options: ModelOptions,
    *,
    thumbnails: bool = False,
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

        task = ExamTask(predictor.spec, predictor.digest, finish, thumbnails)
        outcomes = run_on_cluster(task, exams, options, predictor.settings.threshold)
    else:
        analyses = predictor.analyse(exams, thumbnails=thumbnails)
        outcomes = prefetch(finish, analyses, workers=0 if options.threads == 1 else 1, ahead=1)
    yield from with_progress(outcomes, "analysing", len(exams), unit="exam")
