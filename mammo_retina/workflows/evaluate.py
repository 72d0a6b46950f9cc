"""`evaluate`: score models and saved results against annotations, side by side."""

import gc
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from mammo_retina.atomic import write_json
from mammo_retina.datasets.classes import read_classes
from mammo_retina.datasets.import_flow import read_import_flow
from mammo_retina.datasets.misplaced_boxes import misplaced_boxes
from mammo_retina.datasets.output_folder import OutputFolder, output_folder
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.datasets.results import DETECTIONS, ERRORS, RESULT_TABLES
from mammo_retina.datasets.table import write_table
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Exam
from mammo_retina.domain.result import Status
from mammo_retina.errors import SHOWN_REASONS, InputError, raise_row_errors
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.exam_columns import Exams
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.imaging.copies import remember_key
from mammo_retina.imaging.reading import read_header
from mammo_retina.inference.predictor import Analysis, Predictor
from mammo_retina.inference.store import STORES, ResultStore, StoredExam
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.options.fields import flag
from mammo_retina.options.models import ArchitectureOverrides, ModelOptions
from mammo_retina.progress import with_progress
from mammo_retina.reporting.overlays import OVERLAYS, OverlayWriter, PictureNames
from mammo_retina.reporting.review import PAGE, PAGE_FILES
from mammo_retina.reporting.scored_tables import ScoredTables
from mammo_retina.workflows.analysis import finished_earlier, resume_exams
from mammo_retina.workflows.evaluate_sources import (
    Source,
    check_classes,
    classes_of,
    named_sources,
    open_sources,
)
from mammo_retina.workflows.exam_files import ExamFiles
from mammo_retina.workflows.models import NOTHING_IN_MEMORY, InMemory
from mammo_retina.workflows.review_page import tell_size_of_page, write_review_page
from mammo_retina.workflows.run_record import RUN_RECORD, RunRecord, describe_run
from mammo_retina.workflows.saved_results import SavedResults
from mammo_retina.workflows.saved_runs import write_index
from mammo_retina.workflows.scoring import (
    SCORE_FILES,
    SCORED_TABLES,
    Evaluation,
    assess,
    check_scoring,
    write_scores,
)

log = logging.getLogger(__name__)

# The record's name in a folder whose `run.json` is that of the run being scored.
SECOND_RUN_RECORD = "run-evaluate.json"
UNJOINED = "unjoined_scores.csv"


def evaluate(options: EvaluateOptions, in_memory: InMemory = NOTHING_IN_MEMORY) -> Evaluation:
    """Raises `InputError` if the tables cannot be used, or not one image could be analysed."""
    named = named_sources(options, in_memory)
    runs_a_model = any(source.is_run for source in named)
    _check_options(options, runs_a_model)
    with nullcontext() if runs_a_model else _without_garbage_collection():
        images = _read_truth(options, runs_a_model)
        sources, images, exams = open_sources(named, images, options, in_memory)
        check_scoring(images, options, exams)
        study = _Study(images, exams, sources, options)
        return study.into_folder(options.output_dir) if options.output_dir else study.in_memory()


@dataclass(frozen=True)
class _Study:
    """The annotated images, and the sources to score on them. The first is the headline."""

    images: Sequence[AnnotatedImage]
    exams: Exams
    sources: Mapping[str, Source]
    options: EvaluateOptions

    @property
    def _headline(self) -> Source:
        return next(iter(self.sources.values()))

    @property
    def _saved(self) -> dict[str, SavedResults]:
        return {name: one for name, one in self.sources.items() if isinstance(one, SavedResults)}

    @property
    def _draws_into_results(self) -> bool:
        options = self.options
        return isinstance(self._headline, Predictor) and not (
            options.no_overlays or options.save_path
        )

    def in_memory(self) -> Evaluation:
        models = self._predictions(self.options.save_path, None)
        assessment = self._assess(models)
        return self._evaluation(assessment, models, self._record(Path(), assessment))

    def into_folder(self, path: Path) -> Evaluation:
        options = self.options
        with self._results_folder(path) as folder:
            if options.report:
                tell_size_of_page(folder, self.images, options.small_report)
            # New overlays wait with the progress, so that a failed run leaves the earlier ones.
            waiting = folder.in_progress / OVERLAYS if self._draws_into_results else None
            models = self._predictions(waiting or options.save_path, folder)
            assessment = self._assess(models)
            record = self._record(path, assessment)
            evaluation = self._evaluation(assessment, models, record)
            folder.clear()
            if waiting:
                self._move_overlays(models[0], waiting, path / OVERLAYS)
            name = RUN_RECORD if RUN_RECORD in folder.names else SECOND_RUN_RECORD
            write_json(path / name, record)
            write_scores(path, assessment, evaluation.metrics, PAGE if options.report else "")
            self._write_tables(folder, assessment, evaluation.errors)
            if STORES in folder.names:
                self._write_stores(path, models)
            if options.report:
                # A table has no threshold of its own, so the page picks one.
                thresholds = [
                    s.description.threshold if isinstance(s, Predictor) else options.score_threshold
                    for s in self.sources.values()
                ]
                truth = [options.annotations, *options.add]
                classes, small = classes_of(self._headline), options.small_report
                write_review_page(path, assessment, truth, classes, thresholds, small=small)
        return evaluation

    def _predictions(self, overlays: Path | None, folder: OutputFolder | None) -> list[Predictions]:
        """Only the headline gets overlays. Models run first, since they inspect the images."""
        names = self._picture_names(overlays) if overlays else None
        made: dict[str, Predictions] = {}
        for name, source in self.sources.items():
            if isinstance(source, Predictor):
                drawn = names if source is self._headline else None
                files = ExamFiles(source.description, overlays=drawn, inspections=not made)
                made[name] = self._run(name, source, files, folder)
        for name, saved in self._saved.items():
            lowest, most = self.options.score_threshold, self.options.max_detections
            made[name] = saved.predictions(self.exams, name, lowest, most)
            _report_unanalysed(made[name], list_reasons=False)
            if names and saved is self._headline:
                _draw_saved(self.images, made[name], OverlayWriter(names))
        return [made[name] for name in self.sources]

    def _run(
        self, name: str, predictor: Predictor, files: ExamFiles, folder: OutputFolder | None
    ) -> Predictions:
        exams, digest = self.exams, predictor.description.digest
        store = finished = None
        if folder:
            store = ResultStore.of_model(digest, folder.path, folder.in_progress)
            published = ResultStore.of_model(digest, folder.path)
            finished = finished_earlier(predictor, exams, store, published)
        results = []
        with closing(resume_exams(predictor, exams, files, self.options, store, finished)) as run:
            for stored in run:
                results.append(stored.result)
                for path, inspection in stored.inspections:
                    remember_key(path, inspection.key)
                    if inspection.boxes_on_air:  # This raises an error that lists them all.
                        _read_tables(self.options, check_images=True, check_air=True)
        if folder and not any(result.with_status(Status.ANALYSED) for result in results):
            folder.forget_progress()
        seen = predictor.seen()
        exposures = seen.seen_among(self.images) if seen else None
        made = Predictions(name, results, exposures, ids_unchecked=seen.lacks_key)
        _report_unanalysed(made, list_reasons=True)
        if not predictor.description.classes:
            marked = {mark.class_name for i in made.images.values() for mark in i.candidates}
            check_classes(name, sorted(marked), self.images, self.options)
        return made

    def _assess(self, models: Sequence[Predictions]) -> Assessment:
        tables = dict.fromkeys(map(Path.resolve, (self.options.annotations, *self.options.add)))
        imports = list(filter(None, map(read_import_flow, tables)))
        assessment = assess(self.images, models, self.options, imports)
        if not any(card.sections for card in assessment.cards):
            raise InputError(f"{models[0].name} has no marks, and no breast has a cancer label")
        return assessment

    def _record(self, folder: Path, assessment: Assessment) -> RunRecord:
        """The record's `facts` let `--detections` score this run's tables again."""
        card = assessment.card
        facts = {
            "threshold": card.threshold,
            "class_thresholds": card.class_thresholds,
            "cut_off": card.predictions.cut_off or card.rules.drops_marks,
            "model_digest": _model_digest(self._headline),
            "model_missing": card.predictions.model_missing,
            "ids_unchecked": card.predictions.ids_unchecked,
        }
        tables = [file for saved in self._saved.values() for file in saved.files]
        return describe_run(folder, "evaluate", self.options, inputs=tables, facts=facts)

    def _evaluation(
        self, assessment: Assessment, models: Sequence[Predictions], record: RunRecord
    ) -> Evaluation:
        digests = map(_model_digest, self.sources.values())
        run: dict[str, Any] = dict(
            zip(("model_digest", "other_model_digest"), digests, strict=False)
        )
        run |= {"options": record.options, "versions": record.versions, "digests": record.digests}
        ran = (model for model in models if model.name not in self._saved)
        failed = {p for model in ran for p, i in model.images.items() if i.status is Status.FAILED}
        return Evaluation(assessment, run, len(failed))

    def _picture_names(self, folder: Path) -> PictureNames:
        return PictureNames([image.path for image in self.images], folder)

    def _move_overlays(self, model: Predictions, source: Path, target: Path) -> None:
        """Move this run's overlays alone. An interrupted run on other exams may have left more."""
        waiting, final = self._picture_names(source), self._picture_names(target)
        for image in (image for image in model.images.values() if image.searched):
            final(image.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(waiting(image.path), final(image.path))

    def _write_tables(self, folder: OutputFolder, assessment: Assessment, errors: int) -> None:
        # Without boxes to score them against, saved marks would only be copied.
        has_marks = assessment.card.scores_marks or isinstance(self._headline, Predictor)
        tables = [table for table in SCORED_TABLES if table != DETECTIONS or has_marks]
        tables += [ERRORS] if errors else []
        ScoredTables(assessment).write(folder.path, [t for t in tables if t in folder.names])
        unjoined: list[dict[str, Any]] = [
            {"model": name, "line": line, "reason": reason}
            for name, saved in self._saved.items()
            for line, reason in (saved.join.unjoined if saved.join else ())
        ]
        if unjoined:
            write_table(folder.path / UNJOINED, ("model", "line", "reason"), unjoined)
            log.info("%s says why each row did not join", folder.path / UNJOINED)

    def _write_stores(self, folder: Path, models: Sequence[Predictions]) -> None:
        for source, model in zip(self.sources.values(), models, strict=True):
            if isinstance(source, Predictor):
                store = ResultStore.of_model(source.description.digest, folder)
                for result in model.exams:
                    store.add(store.key(Exam(result.images)), StoredExam(result))
                if source is self._headline:
                    write_index(folder, store)

    @contextmanager
    def _results_folder(self, path: Path) -> Iterator[OutputFolder]:
        """Saved results may be scored in their own folder, and keep their tables and record."""
        options = self.options
        inputs = [options.annotations, *options.add, *options.compare]
        inputs += (file for saved in self._saved.values() for file in saved.files)
        inputs += filter(None, (options.classes, options.config, options.model))
        taken = {file.name for file in inputs if file.parent.resolve() == path.resolve()}
        names = [*SCORE_FILES, UNJOINED, SECOND_RUN_RECORD if RUN_RECORD in taken else RUN_RECORD]
        names += [*SCORED_TABLES, ERRORS, STORES] if taken.isdisjoint(RESULT_TABLES) else []
        names += [OVERLAYS] if self._draws_into_results else []
        names += [PAGE, PAGE_FILES] if options.report else []
        with output_folder(path, names, overwrite=options.overwrite, inputs=inputs) as folder:
            folder.refuse_to_replace_inputs()
            yield folder


def _check_options(options: EvaluateOptions, runs_a_model: bool) -> None:
    if options.save_path and options.no_overlays:
        raise InputError("--save-path contradicts --no-overlays")
    if options.report and not options.output_dir:
        raise InputError("--report writes files, so it needs an output_dir")
    for option in () if runs_a_model else (*fields(ModelOptions), *fields(ArchitectureOverrides)):
        given = getattr(options, option.name) != option.default
        if given and option.name not in ("model", "max_detections", "combine"):
            log.info("%s has no effect on saved results", flag(option.name))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would scan a large study's millions of records again and again, in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This makes them all old, or else the next collection would scan them at once.
            gc.freeze()
            gc.unfreeze()
            gc.enable()


def _read_truth(options: EvaluateOptions, runs_a_model: bool) -> list[AnnotatedImage]:
    """A model that runs finds boxes on air as it decodes. Saved results need no images."""
    images = _read_tables(options, check_images=runs_a_model, check_air=False)
    if all(image.label_only and image.cancer is None for image in images):
        raise InputError(f"{options.annotations} has no boxes, and no image with a cancer label")
    at_hand = []
    for image in () if runs_a_model else (i for i in images if i.lesions and i.path.exists()):
        with suppress(InputError):
            at_hand.append((image, read_header(image.path)))
    table = Path("the pooled tables") if options.add else options.annotations
    raise_row_errors(table, misplaced_boxes(at_hand))
    return images


def _read_tables(
    options: EvaluateOptions, *, check_images: bool, check_air: bool
) -> list[AnnotatedImage]:
    return read_pooled(
        [options.annotations, *options.add],
        classes=read_classes(options.classes) if options.classes else None,
        check_images=check_images,
        allow_unreadable=True,
        check_air=check_air,
    )


def _draw_saved(images: Sequence[AnnotatedImage], saved: Predictions, draw: OverlayWriter) -> None:
    for image in with_progress(images, "drawing"):
        result = replace(saved.exam_of[image.path], images=(saved.images[image.path],))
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


def _model_digest(source: Source) -> str | None:
    return source.description.file_digest if isinstance(source, Predictor) else source.origin.digest
