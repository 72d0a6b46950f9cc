"""What `evaluate` is to score: models to run and saved results, each under a name."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_retina.datasets.score_tables import ScoreJoiner
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.errors import InputError, some_of
from mammo_retina.evaluation.exam_columns import Exams
from mammo_retina.inference.predictor import Predictor
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows.models import (
    BUNDLED,
    InMemory,
    is_model,
    is_users,
    model_name,
    open_predictor,
)
from mammo_retina.workflows.saved_results import SavedResults
from mammo_retina.workflows.saved_runs import read_saved

log = logging.getLogger(__name__)

Source = Predictor | SavedResults


@dataclass(frozen=True)
class NamedSource:
    """A model or a table as the user named it, and what the outputs are to call it."""

    name: str
    path: Path
    is_run: bool


def named_sources(options: EvaluateOptions, in_memory: InMemory) -> list[NamedSource]:
    """The headline comes first. The bundled model is that only if no table or model is named."""

    def is_run(path: Path) -> bool:
        is_saved = isinstance(in_memory.get(path), SavedResults)
        return not is_saved and (is_model(path) or is_users(path))

    scores = options.scores or {}
    first = options.detections or options.model or (None if scores else BUNDLED)
    paths = [*filter(None, [first]), *options.compare]
    names = _distinct_names(paths, taken=list(scores))
    named = [NamedSource(n, path, is_run(path)) for n, path in zip(names, paths, strict=True)]
    tables = [NamedSource(name, path, False) for name, path in scores.items()]
    if not first:
        return tables + named
    return [replace(named[0], is_run=not options.detections), *named[1:], *tables]


def open_sources(
    named: Sequence[NamedSource],
    images: list[AnnotatedImage],
    options: EvaluateOptions,
    in_memory: InMemory,
) -> tuple[dict[str, Source], list[AnnotatedImage], Exams]:
    """The sources by name, the images with what saved runs know of them, and their exams."""
    shows_marks = options.report or options.save_path
    needs_every_mark = bool(shows_marks) or not all(image.label_only for image in images)
    saved: dict[str, SavedResults | None] = {}
    for one in (one for one in named if not one.is_run):
        given = in_memory.get(one.path)
        if given is not None and not isinstance(given, SavedResults):
            raise InputError(f"{one.name} is no table, and nothing that `predict` returned")
        saved[one.name] = results = (
            replace(given, table=one.path)
            if isinstance(given, SavedResults)
            else read_saved(one.path, needs_every_mark=needs_every_mark)
        )
        images = results.identified(images) if results else images

    sources: dict[str, Source] = {}
    exams = group_into_exams(images)
    join = ScoreJoiner(exams)
    for one in named:
        if one.is_run:
            sources[one.name] = open_predictor(options, in_memory, model=one.path)
        else:
            results = saved[one.name] or SavedResults.of_scores(
                one.path, images, join(one.path, options.combine)
            )
            if one is named[0] and options.detections and options.model:
                results.origin = results.origin.with_model(options.model, one.path)
            sources[one.name] = results.at_prevalence(options.prevalence)
        check_classes(one.name, classes_of(sources[one.name]), images, options)
    return sources, images, exams


def classes_of(source: Source) -> tuple[str, ...]:
    return source.description.classes if isinstance(source, Predictor) else source.classes


def check_classes(
    name: str, classes: Sequence[str], images: Sequence[AnnotatedImage], options: EvaluateOptions
) -> None:
    """Refuse a model whose marks could hit no lesion, and warn of one that must miss some."""
    annotated = {lesion.class_name for image in images for lesion in image.lesions}
    missing = annotated.difference(classes)
    if options.ignore_classes or not (classes and missing):
        return
    problem = f"{name} marks {some_of(classes)}, so it cannot hit {some_of(missing)}"
    if missing == annotated:
        raise InputError(f"{problem}. --ignore-classes lets any mark hit any lesion")
    log.warning(problem)


def _distinct_names(given: Sequence[Path], taken: list[str]) -> list[str]:
    """The files' names, with as much of their folders as it takes to tell them apart."""
    paths = [Path(os.fsencode(path).decode(errors="replace")) for path in given]
    names: list[str] = []
    for path in paths:
        parts, name = path.absolute().parts, model_name(path)
        namesakes = {other.absolute().parts for other in paths if model_name(other) == name}
        depths = range(1, len(parts) + 1)
        depth = next((d for d in depths if sum(n[-d:] == parts[-d:] for n in namesakes) == 1), 1)
        name = Path(*parts[-depth:]).as_posix() if depth > 1 else name
        while name in (*names, *taken):
            name += " (again)"
        names.append(name)
    return names
