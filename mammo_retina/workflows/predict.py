"""`predict`: marks and breast scores for files, folders and tables, written exam by exam."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from mammo_retina.datasets.exams import is_table, list_exams
from mammo_retina.datasets.output_folder import OutputFolder, output_folder, recorded_names
from mammo_retina.datasets.results import ERRORS, RESULT_TABLES, ResultTables
from mammo_retina.domain.exam import Exam, ImageFile
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.errors import SHOWN_REASONS, InputError, some_of
from mammo_retina.inference.model import ModelDescription
from mammo_retina.inference.predictor import Predictor
from mammo_retina.inference.store import STORES, ResultStore, StoredExam
from mammo_retina.options.fields import flag
from mammo_retina.options.predict import PredictOptions
from mammo_retina.reporting.overlays import OVERLAYS, PictureNames
from mammo_retina.reporting.review import PAGE, PAGE_FILES
from mammo_retina.workflows.analysis import finished_earlier, resume_exams
from mammo_retina.workflows.exam_files import DICOM, MASKS, ExamFiles
from mammo_retina.workflows.models import NOTHING_IN_MEMORY, InMemory, open_predictor
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record
from mammo_retina.workflows.saved_runs import INDEX, write_index

log = logging.getLogger(__name__)

Exams = Sequence[Exam[ImageFile]]


@dataclass
class PredictionSummary:
    """Counts of what a run did. Unlike the results themselves, they do not grow with the run."""

    model: ModelDescription
    tables: ResultTables
    exams: int = 0
    marks: int = 0
    searched_images: int = 0
    dicom_files: int = 0
    not_dicom: int = 0
    images: Counter[Status] = field(default_factory=Counter)
    output_errors: int = 0
    # The first few reasons why an image was not analysed, or its output was not written.
    failures: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    @property
    def errors(self) -> int:
        return self.images[Status.FAILED] + self.output_errors

    def add(self, finished: StoredExam) -> None:
        result = finished.result
        self.exams += 1
        self.marks += sum(len(result.shown(image)) for image in result.images)
        self.searched_images += sum(image.searched for image in result.images)
        self.dicom_files += sum(file.suffix == ".dcm" for file in finished.files)
        self.not_dicom += finished.not_dicom
        self.images.update(image.status for image in result.images)
        self.output_errors += len(finished.output_errors)
        self.failures += (image.reason for image in result.with_status(Status.FAILED))
        self.failures += (cause for _, cause in finished.output_errors)
        self.refusals += (f"{i.path}: {i.reason}" for i in result.with_status(Status.UNSUITABLE))
        del self.failures[SHOWN_REASONS:], self.refusals[SHOWN_REASONS:]


def predict(
    options: PredictOptions,
    on_result: Callable[[ExamResult], object] = lambda _: None,
    in_memory: InMemory = NOTHING_IN_MEMORY,
) -> PredictionSummary:
    """Analyse every exam, and hand each result to `on_result`. No result is kept here.

    Raises `InputError` if not one image could be analysed.
    """
    exams = _exams(options)
    predictor = open_predictor(options, in_memory)
    files = _exam_files(exams, predictor.description, options)
    tables = ResultTables(options.outlines, files.masks.numbered if files.masks else None)
    summary = PredictionSummary(predictor.description, tables)
    if options.output_dir:
        finished = _into_folder(exams, predictor, files, tables, options)
    else:
        finished = resume_exams(predictor, exams, files, options)
    with closing(finished):
        for exam in finished:
            summary.add(exam)
            on_result(exam.result)
    _report_problems(summary, options)
    return summary


def _exams(options: PredictOptions) -> Exams:
    for name in ("report", "dicom", "cad_sr"):
        if getattr(options, name) and not options.output_dir:
            raise InputError(f"{flag(name)} writes files, so it needs an output_dir")
    named = some_of(list(map(str, options.paths)))
    if not any(map(os.path.exists, options.paths)):
        raise InputError(f"{named}: no such file or folder")
    exams = list_exams(options.paths, skip_folder=_is_our_output)
    if not exams:
        raise InputError(f"there is no image in {named}")
    return exams


def _is_our_output(folder: Path) -> bool:
    """Skip our own output folders, so that a rerun does not take masks for input."""
    has_our_name = folder.name in (OVERLAYS, MASKS, DICOM, PAGE_FILES)
    return has_our_name and folder.name in recorded_names(folder.parent)


def _exam_files(exams: Exams, model: ModelDescription, options: PredictOptions) -> ExamFiles:
    if not options.output_dir:
        return ExamFiles(model)
    folder, images = options.output_dir.absolute(), [i.path for exam in exams for i in exam.images]
    return ExamFiles(
        model,
        folder,
        overlays=None if options.no_overlays else PictureNames(images, folder / OVERLAYS),
        masks=PictureNames(images, folder / MASKS) if options.outlines else None,
        measurement_report=options.dicom,
        cad_sr=options.cad_sr,
        previews=options.report,
        small_previews=options.small_report,
    )


def _into_folder(
    exams: Exams,
    predictor: Predictor,
    files: ExamFiles,
    tables: ResultTables,
    options: PredictOptions,
) -> Generator[StoredExam, None, None]:
    """Write each exam's outputs, and then yield it."""
    wanted = {
        OVERLAYS: files.overlays,
        MASKS: files.masks,
        DICOM: options.dicom or options.cad_sr,
        PAGE: options.report,
        PAGE_FILES: options.report,
    }
    names = [*RESULT_TABLES, STORES, RUN_RECORD, *(name for name in wanted if wanted[name])]
    inputs = [*options.paths, *filter(None, (options.model, options.outline_model))]
    sources = list(filter(is_table, options.paths))
    model = predictor.description
    with ExitStack() as stack:
        folder = stack.enter_context(
            output_folder(
                files.folder,
                names,
                overwrite=options.overwrite,
                inputs=inputs,
                other_names=wanted.keys(),
            )
        )
        folder.refuse_to_replace_inputs()
        store, finished = _stores(folder, exams, predictor, files)
        if len(finished) < len(exams):
            folder.clear_derived()
        (folder.path / INDEX).unlink(missing_ok=True)
        facts = {"threshold": model.threshold, "class_thresholds": model.class_thresholds}
        write_run_record(folder.path, "predict", options, facts=facts)
        writer = stack.enter_context(tables.writing(folder.path))
        page = None
        if options.report:
            from mammo_retina.reporting.review.report import ReviewReport

            page = ReviewReport(
                folder.path,
                model=model.name,
                classes=model.classes,
                tables=sources,
                small=options.small_report,
            )
            stack.enter_context(page).tell_disk_space([i for exam in exams for i in exam.images])
        run = resume_exams(predictor, exams, files, options, store, finished)
        for stored in stack.enter_context(closing(run)):
            writer.add(stored.result, stored.output_errors)
            if page:
                page.add(stored.result)
            yield stored
        write_index(folder.path, store)


def _stores(
    folder: OutputFolder, exams: Exams, predictor: Predictor, files: ExamFiles
) -> tuple[ResultStore, Mapping[str, ResultStore]]:
    """The store to write to, and where each finished exam is. Another run's results make way."""
    digest = predictor.description.digest
    store = ResultStore.of_model(digest, folder.path)
    finished = finished_earlier(predictor, exams, store)
    if _continues(store, finished, exams, files):
        folder.resume()
        return store, finished
    if folder.earlier_results():
        known = (stored.result for stored in map(store.get, finished) if stored)
        _require_one_analysed(chain(known, map(predictor, exams)), predictor.description)
    folder.clear()
    moved = ResultStore.of_model(digest, folder.path, folder.moved_to)
    return ResultStore.of_model(digest, folder.path), dict.fromkeys(finished, moved)


def _continues(
    store: ResultStore, finished: Mapping[str, ResultStore], exams: Exams, files: ExamFiles
) -> bool:
    """Whether this run writes the same outputs as the stored one, for the same exams or more."""
    by_key = {key: exam for exam in exams if (key := store.key(exam)) in store}
    if not by_key or by_key.keys() != store.keys():
        return False
    return all(
        stored.outputs == files.digest(exam)
        and (key in finished or stored.result.with_status(Status.FAILED))
        for key, exam in by_key.items()
        if (stored := store.get(key))
    )


def _require_one_analysed(results: Iterable[ExamResult], model: ModelDescription) -> None:
    """A run that will fail altogether must not displace the results of one that did not."""
    summary = PredictionSummary(model, ResultTables())
    for result in results:
        summary.add(StoredExam(result))
        if summary.images[Status.ANALYSED]:
            return
    raise _nothing_analysed(summary)


def _report_problems(summary: PredictionSummary, options: PredictOptions) -> None:
    if not summary.images[Status.ANALYSED]:
        raise _nothing_analysed(summary)
    if unsuitable := summary.images[Status.UNSUITABLE]:
        heading = f"{unsuitable} unsuitable image(s) were not analysed"
        log.info("\n  ".join([heading, *summary.refusals]))
    if summary.errors:
        listed = f"; {options.output_dir / ERRORS} lists them" if options.output_dir else ""
        log.warning("\n  ".join([f"{summary.errors} file(s) failed{listed}", *summary.failures]))
    if summary.not_dicom:
        log.warning(
            "DICOM output can only refer to DICOM images, so it leaves out %d other image(s)",
            summary.not_dicom,
        )


def _nothing_analysed(summary: PredictionSummary) -> InputError:
    hint = "; --force analyses unsuitable ones" if summary.refusals else ""
    lines = [f"no image could be analysed{hint}", *summary.failures, *summary.refusals]
    return InputError("\n  ".join(lines))
