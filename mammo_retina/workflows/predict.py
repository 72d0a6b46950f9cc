"""`predict`: marks and breast scores for files, folders and tables, written exam by exam."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from pathlib import Path

from mammo_retina.datasets.exams import is_table, list_exams
from mammo_retina.datasets.output_folder import OutputFolder, output_folder, recorded_names
from mammo_retina.datasets.results import ERRORS, RESULT_TABLES, ResultTables
from mammo_retina.digests import digest_of
from mammo_retina.domain.exam import Exam, ImageFile
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.errors import SHOWN_REASONS, InputError, some_of
from mammo_retina.inference.journal import FinishedExam, Journal, exam_key
from mammo_retina.inference.predictor import Analysis, Predictor
from mammo_retina.options.fields import flag
from mammo_retina.options.predict import PredictOptions
from mammo_retina.reporting.dicom.model import ModelDescription
from mammo_retina.reporting.overlays import OVERLAYS, PictureNames
from mammo_retina.reporting.review import PAGE, PAGE_FILES
from mammo_retina.workflows.analysis import analyse_exams
from mammo_retina.workflows.exam_files import DICOM, MASKS, ExamFiles
from mammo_retina.workflows.models import open_predictor
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record

log = logging.getLogger(__name__)

Exams = Sequence[Exam[ImageFile]]

JOURNAL = ".journal"


@dataclass
class PredictionSummary:
    """Counts of what a run did. Unlike the results themselves, they do not grow with the run."""

    threshold: float
    tables: ResultTables
    exams: int = 0
    marks: int = 0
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

    def add(self, finished: FinishedExam) -> None:
        result = finished.result
        self.exams += 1
        self.marks += sum(len(image.marks(result.threshold)) for image in result.images)
        self.dicom_files += sum(file.suffix == ".dcm" for file in finished.files)
        self.not_dicom += finished.not_dicom
        self.images.update(image.status for image in result.images)
        self.output_errors += len(finished.output_errors)
        self.failures += (image.reason for image in result.with_status(Status.FAILED))
        self.failures += (cause for _, cause in finished.output_errors)
        self.refusals += (f"{i.path}: {i.reason}" for i in result.with_status(Status.UNSUITABLE))
        del self.failures[SHOWN_REASONS:], self.refusals[SHOWN_REASONS:]


def predict(
    options: PredictOptions, on_result: Callable[[ExamResult], object] = lambda _: None
) -> PredictionSummary:
    """Analyse every exam, and hand each result to `on_result`. No result is kept here.

    Raises `InputError` if not one image could be analysed.
    """
    exams = _exams(options)
    predictor = open_predictor(
        options,
        score_threshold=options.score_threshold,
        outline=options.outline,
        outline_model=options.outline_model,
    )
    summary = PredictionSummary(predictor.settings.threshold, ResultTables(predictor.spec.outline))
    if options.output_dir:
        files = _exam_files(options.output_dir.absolute(), exams, predictor, options)
        summary.tables = ResultTables(
            predictor.spec.outline, files.masks.numbered if files.masks else None
        )
        finished = _into_folder(exams, predictor, files, summary.tables, options)
    else:
        results = analyse_exams(predictor, exams, attrgetter("result"), options)
        finished = (FinishedExam(result) for result in results)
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


def _exam_files(
    folder: Path, exams: Exams, predictor: Predictor, options: PredictOptions
) -> ExamFiles:
    images = [image.path for exam in exams for image in exam.images]
    return ExamFiles(
        folder,
        ModelDescription.of(predictor),
        overlays=None if options.no_overlays else PictureNames(images, folder / OVERLAYS),
        masks=PictureNames(images, folder / MASKS) if predictor.spec.outline else None,
        measurement_report=options.dicom,
        cad_sr=options.cad_sr,
        previews=options.report,
    )


def _into_folder(
    exams: Exams,
    predictor: Predictor,
    files: ExamFiles,
    tables: ResultTables,
    options: PredictOptions,
) -> Generator[FinishedExam, None, None]:
    """Write each exam's outputs, and then yield it."""
    wanted = {
        OVERLAYS: files.overlays,
        MASKS: files.masks,
        DICOM: options.dicom or options.cad_sr,
        PAGE: options.report,
        PAGE_FILES: options.report,
    }
    names = [*RESULT_TABLES, JOURNAL, RUN_RECORD, *(name for name in wanted if wanted[name])]
    inputs = [*options.paths, *filter(None, (options.model, options.outline_model))]
    sources = list(filter(is_table, options.paths))
    keys = [exam_key(exam, predictor.digest) for exam in exams]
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
        journal, earlier = _journals(folder, _run_digest(files), keys, exams, predictor)
        done = {key for key in keys if _reusable(earlier, key)}
        if len(done) < len(keys):
            folder.clear_derived()
        facts = {"threshold": predictor.settings.threshold}
        write_run_record(folder.path, "predict", options, facts=facts)
        writer = stack.enter_context(tables.writing(folder.path))
        page = None
        if options.report:
            from mammo_retina.reporting.review.report import ReviewReport

            classes = predictor.settings.classes
            review = ReviewReport(
                folder.path, model=predictor.name, classes=classes, tables=sources
            )
            page = stack.enter_context(review)

        if done:
            log.info("%d exam(s) were analysed by an earlier run into this folder", len(done))
        rest = [exam for exam, key in zip(exams, keys, strict=True) if key not in done]
        fresh = analyse_exams(predictor, rest, files, options, thumbnails=bool(files.overlays))
        stack.enter_context(closing(fresh))
        for exam, key in zip(exams, keys, strict=True):
            kept = earlier.get(key) if key in done else None
            if kept and earlier is journal and _is_still_written(kept):
                finished = kept
            else:
                finished = files(Analysis(exam, kept.result)) if kept else next(fresh)
                journal.add(key, finished)
            writer.add(finished.result, finished.output_errors)
            if page:
                page.add(finished.result)
            yield finished


def _journals(
    folder: OutputFolder, run: str, keys: Sequence[str], exams: Exams, predictor: Predictor
) -> tuple[Journal, Journal]:
    """The journal to write to, and the one to take finished exams from.

    They are one if this run continues the folder's: it writes the same outputs, for the same exams
    or for more. Otherwise the earlier results make way.
    """
    journal = Journal(folder.path / JOURNAL)
    if journal.run == run and journal.keys() <= set(keys):
        return journal, journal
    if folder.earlier_results():
        known = filter(None, (_reusable(journal, key) for key in keys))
        _require_one_analysed(chain(known, map(FinishedExam, map(predictor, exams))))
    folder.clear()
    journal = Journal.start(folder.path / JOURNAL, run)
    return journal, Journal(folder.moved_to / JOURNAL) if folder.moved_to else journal


def _run_digest(files: ExamFiles) -> str:
    """Changes with whatever decides which files an exam gets, and where."""
    roots = [names and names.root for names in (files.overlays, files.masks)]
    outputs = files.measurement_report, files.cad_sr, files.previews
    return digest_of((files.folder, files.model.digest, roots, outputs))


def _require_one_analysed(outcomes: Iterable[FinishedExam]) -> None:
    """A run that will fail altogether must not displace the results of one that did not."""
    summary = PredictionSummary(threshold=0, tables=ResultTables())
    for finished in outcomes:
        summary.add(finished)
        if summary.images[Status.ANALYSED]:
            return
    raise _nothing_analysed(summary)


def _reusable(journal: Journal, key: str) -> FinishedExam | None:
    """An exam with a failed image is analysed again, since the cause may have gone."""
    finished = journal.get(key)
    return None if finished and finished.result.with_status(Status.FAILED) else finished


def _is_still_written(finished: FinishedExam) -> bool:
    return not finished.output_errors and all(file.exists() for file in finished.files)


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
