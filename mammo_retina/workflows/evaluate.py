"""`evaluate`: score a model or saved results against annotations, and perhaps compare two."""

import gc
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from mammo_retina.atomic import write_json
from mammo_retina.datasets.classes import read_classes
from mammo_retina.datasets.misplaced_boxes import misplaced_boxes
from mammo_retina.datasets.output_folder import OutputFolder, output_folder
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.datasets.results import BREASTS, DETECTIONS, ERRORS, IMAGES, RESULT_TABLES
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Exam
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.errors import SHOWN_REASONS, InputError, raise_row_errors, some_of
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.groups import check_columns
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.imaging.reading import read_header
from mammo_retina.inference.predictor import Analysis, Predictor
from mammo_retina.model_files.overrides import check_architecture
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.options.fields import flag
from mammo_retina.options.models import ArchitectureOverrides, ModelOptions
from mammo_retina.progress import with_progress
from mammo_retina.reporting.overlays import OVERLAYS, OverlayWriter, PictureNames
from mammo_retina.reporting.review import PAGE, PAGE_FILES
from mammo_retina.reporting.scored_tables import ScoredTables
from mammo_retina.workflows.models import BUNDLED, is_model, model_name, open_predictor
from mammo_retina.workflows.resuming import analyse_annotated
from mammo_retina.workflows.run_record import RUN_RECORD, RunRecord, describe_run
from mammo_retina.workflows.saved_results import SavedResults, read_saved_results, seen_by
from mammo_retina.workflows.scoring import (
    SCORE_FILES,
    SCORED_TABLES,
    Evaluation,
    assess,
    group_columns,
    write_review_page,
    write_scores,
)

log = logging.getLogger(__name__)

# The record's name in a folder whose `run.json` is that of the run being scored.
SECOND_RUN_RECORD = "run-evaluate.json"


# What gives the marks: a model to run, or the tables of an earlier run.
MarkSource = Predictor | SavedResults


def evaluate(options: EvaluateOptions) -> Evaluation:
    """Raises `InputError` if the tables cannot be used, or not one image could be analysed."""
    _check_options(options)
    with nullcontext() if _runs_a_model(options) else _without_garbage_collection():
        return _evaluate(options)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would scan a large study's millions of records again and again, in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _evaluate(options: EvaluateOptions) -> Evaluation:
    images = _read_truth(options)
    sources = _open_sources(options, images)
    for source in sources:
        images = source.identified(images) if isinstance(source, SavedResults) else images
    check_columns(images, group_columns(options))
    if not options.output_dir:
        assessment = _assess(images, sources, options, options.save_path)
        return _evaluation(assessment, sources, _record(Path(), sources, options))

    with _results_folder(options.output_dir, sources, options) as folder:
        # New overlays wait with the progress, so that a run that fails leaves the earlier ones.
        waiting = folder.in_progress / "0" / OVERLAYS if _draws_into_results(options) else None
        assessment = _assess(images, sources, options, waiting or options.save_path, folder)
        record = _record(folder.path, sources, options, assessment)
        evaluation = _evaluation(assessment, sources, record)
        folder.clear()
        if waiting:
            shutil.move(waiting, folder.path / OVERLAYS)
        write_json(folder.path / _record_name(folder), record)
        write_scores(folder.path, assessment, evaluation.metrics)
        tables = [IMAGES, BREASTS, *([ERRORS] if evaluation.errors else [])]
        # Without boxes to score them against, saved marks would only be copied.
        tables += [DETECTIONS] if assessment.card.scores_marks or not options.detections else []
        ScoredTables(assessment).write(folder.path, [t for t in tables if t in folder.names])
        if options.report:
            # A table has no threshold of its own, so the page picks one.
            thresholds = [
                one.settings.threshold if isinstance(one, Predictor) else options.score_threshold
                for one in sources
            ]
            truth = [options.annotations, *options.add]
            write_review_page(folder.path, assessment, truth, _classes(sources[0]), thresholds)
    return evaluation


def _check_options(options: EvaluateOptions) -> None:
    if options.save_path and options.no_overlays:
        raise InputError("--save-path contradicts --no-overlays")
    if options.report and not options.output_dir:
        raise InputError("--report writes files, so it needs an output_dir")
    if not _runs_a_model(options):
        for option in (*fields(ModelOptions), *fields(ArchitectureOverrides)):
            given = getattr(options, option.name) != option.default
            if given and option.name not in ("model", "max_detections"):
                log.info("%s has no effect on saved detections", flag(option.name))


def _runs_a_model(options: EvaluateOptions) -> bool:
    return not options.detections or bool(options.compare and is_model(options.compare))


def _read_truth(options: EvaluateOptions) -> list[AnnotatedImage]:
    images = read_pooled(
        [options.annotations, *options.add],
        classes=read_classes(options.classes) if options.classes else None,
        check_images=_runs_a_model(options),
        allow_unreadable=True,
    )
    if all(image.label_only and image.cancer is None for image in images):
        raise InputError(f"{options.annotations} has no boxes, and no image with a cancer label")
    if not _runs_a_model(options):
        _check_boxes_at_hand(
            Path("the pooled tables") if options.add else options.annotations, images
        )
    return images


def _check_boxes_at_hand(table: Path, images: Sequence[AnnotatedImage]) -> None:
    """Saved results need no images, but those that are at hand can show that boxes do not fit."""
    at_hand = []
    for image in (image for image in images if image.lesions and image.path.exists()):
        with suppress(InputError):
            at_hand.append((image, read_header(image.path)))
    raise_row_errors(table, misplaced_boxes(at_hand))


def _open_sources(options: EvaluateOptions, images: Sequence[AnnotatedImage]) -> list[MarkSource]:
    """The one to score, and then the one to compare it with."""

    def predictor(model: Path | None) -> Predictor:
        opened = open_predictor(options, model=model, score_threshold=options.score_threshold)
        check_architecture(opened.settings, options)
        return opened

    def saved(table: Path, model: Path | None = None) -> SavedResults:
        has_boxes = not all(image.label_only for image in images)
        results = read_saved_results(table, needs_every_mark=has_boxes or options.report)
        if not results.has_marks and (options.report or options.save_path):
            raise InputError(f"{table} has no marks for --report or --save-path to show")
        if model:
            results.origin = results.origin.with_model(model, table)
        return results

    sources: list[MarkSource] = [
        saved(options.detections, options.model) if options.detections else predictor(options.model)
    ]
    if second := options.compare:
        sources.append(predictor(second) if is_model(second) else saved(second))
    for source, name in zip(sources, _names(options), strict=True):
        _check_classes(name, _classes(source), images, options)
    return sources


def _names(options: EvaluateOptions) -> list[str]:
    """The files' names, with as much of their folders as it takes to tell two apart."""
    given = [options.detections or options.model or BUNDLED, *filter(None, [options.compare])]
    paths = [Path(os.fsencode(path).decode(errors="replace")) for path in given]
    names = list(map(model_name, paths))
    if len(set(names)) == len(names):
        return names
    first, second = (path.absolute().parts for path in paths)
    for depth in range(2, max(len(first), len(second)) + 1):
        if first[-depth:] != second[-depth:]:
            return [Path(*parts[-depth:]).as_posix() for parts in (first, second)]
    return [names[0], f"{names[0]} (again)"]


def _classes(source: MarkSource) -> tuple[str, ...]:
    return source.settings.classes if isinstance(source, Predictor) else source.classes


def _check_classes(
    name: str, classes: Sequence[str], images: Sequence[AnnotatedImage], options: EvaluateOptions
) -> None:
    annotated = {lesion.class_name for image in images for lesion in image.lesions}
    missing = annotated.difference(classes)
    if options.ignore_classes or not (classes and missing):
        return
    problem = f"{name} marks {some_of(classes)}, so it cannot hit {some_of(missing)}"
    if missing == annotated:
        raise InputError(f"{problem}. --ignore-classes lets any mark hit any lesion")
    log.warning(problem)


def _assess(
    images: Sequence[AnnotatedImage],
    sources: Sequence[MarkSource],
    options: EvaluateOptions,
    overlays: Path | None,
    folder: OutputFolder | None = None,
) -> Assessment:
    """Only the first source gets overlays."""
    draw = OverlayWriter(PictureNames([i.path for i in images], overlays)) if overlays else None
    predictions: list[Predictions] = []
    for source, name in zip(sources, _names(options), strict=True):
        drawn = None if predictions else draw
        if isinstance(source, Predictor):
            progress = folder.in_progress / str(len(predictions)) if folder else None
            results = analyse_annotated(source, images, drawn, options, progress)
            if folder and not any(result.with_status(Status.ANALYSED) for result in results):
                folder.forget_progress()
            made = Predictions(name, results, seen_by(source.model_file, images))
        else:
            made = source.predictions(images, name, options.score_threshold, options.max_detections)
            _draw_saved(images, made, drawn)
        _report_unanalysed(made, list_reasons=isinstance(source, Predictor))
        predictions.append(made)
    assessment = assess(images, predictions, options)
    if not assessment.card.sections:
        raise InputError(f"{predictions[0].name} has no marks, and no breast has a cancer label")
    return assessment


def _draw_saved(
    images: Sequence[AnnotatedImage], predictions: Predictions, draw: OverlayWriter | None
) -> None:
    if draw is None:
        return
    for image in with_progress(images, "drawing"):
        result = ExamResult((predictions.images[image.path],), predictions.thresholds[image.path])
        try:
            draw(Analysis(Exam((image,)), result))
        except (InputError, FileNotFoundError) as error:
            log.warning("no overlay: %s", error)


def _report_unanalysed(predictions: Predictions, *, list_reasons: bool) -> None:
    lost = [image for image in predictions.images.values() if not image.analysed]
    reasons = [
        image.reason if image.status is Status.FAILED else f"{image.path}: {image.reason}"
        for image in lost[:SHOWN_REASONS]
    ]
    if len(lost) == len(predictions.images):
        raise InputError(
            "\n  ".join([f"no image could be analysed by {predictions.name}", *reasons])
        )
    if lost and list_reasons:
        log.warning("\n  ".join([f"{len(lost)} image(s) failed or were unsuitable", *reasons]))


def _record(
    folder: Path,
    sources: Sequence[MarkSource],
    options: EvaluateOptions,
    assessment: Assessment | None = None,
) -> RunRecord:
    """Its `facts` let `--detections` score this run's `detections.csv` again."""
    facts: dict[str, Any] = {}
    if assessment:
        card = assessment.card
        cut_off = card.predictions.cut_off or card.rules.drops_marks
        facts = {
            "threshold": card.threshold,
            "cut_off": cut_off,
            "model_digest": _model_digest(sources[0]),
            "model_missing": card.predictions.model_missing,
        }
    return describe_run(folder, "evaluate", options, inputs=_saved_files(sources), facts=facts)


def _evaluation(
    assessment: Assessment, sources: Sequence[MarkSource], record: RunRecord
) -> Evaluation:
    run: dict[str, Any] = {}
    failed: set[Path] = set()
    keys = ("model_digest", "other_model_digest")
    for key, source, card in zip(keys, sources, assessment.cards, strict=False):
        run[key] = _model_digest(source)
        if isinstance(source, Predictor):
            failed |= {p for p, i in card.predictions.images.items() if i.status is Status.FAILED}
    run |= {"options": record.options, "versions": record.versions, "digests": record.digests}
    return Evaluation(assessment, run, len(failed))


def _model_digest(source: MarkSource) -> str | None:
    return source.model_digest if isinstance(source, Predictor) else source.origin.digest


def _saved_files(sources: Sequence[MarkSource]) -> list[Path]:
    return [file for source in sources if isinstance(source, SavedResults) for file in source.files]


@contextmanager
def _results_folder(
    path: Path, sources: Sequence[MarkSource], options: EvaluateOptions
) -> Iterator[OutputFolder]:
    """Saved results may be scored in their own folder, and then keep their tables and record."""
    inputs = [options.annotations, *options.add, *_saved_files(sources)]
    inputs += filter(None, (options.classes, options.config, options.model, options.compare))
    taken = {file.name for file in inputs if file.parent.resolve() == path.resolve()}
    names = [*SCORE_FILES, SECOND_RUN_RECORD if RUN_RECORD in taken else RUN_RECORD]
    names += [*SCORED_TABLES, ERRORS] if taken.isdisjoint(RESULT_TABLES) else []
    names += [OVERLAYS] if _draws_into_results(options) else []
    names += [PAGE, PAGE_FILES] if options.report else []
    with output_folder(path, names, overwrite=options.overwrite, inputs=inputs) as folder:
        folder.refuse_to_replace_inputs()
        yield folder


def _record_name(folder: OutputFolder) -> str:
    return RUN_RECORD if RUN_RECORD in folder.names else SECOND_RUN_RECORD


def _draws_into_results(options: EvaluateOptions) -> bool:
    return not (options.no_overlays or options.save_path or options.detections)
