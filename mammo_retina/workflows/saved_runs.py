"""Finding the results behind a table: its run's store or, without one, the tables beside it."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mammo_retina.atomic import write_json
from mammo_retina.datasets.detections import read_detections
from mammo_retina.datasets.results import (
    BREASTS,
    CANDIDATES,
    DETECTIONS,
    ERRORS,
    EXAMS,
    IMAGES,
)
from mammo_retina.datasets.run_tables import (
    Marks,
    read_listed_images,
    thresholds_of,
    with_cancer_scores,
)
from mammo_retina.datasets.score_tables import holds_scores
from mammo_retina.datasets.table import PathResolver, read_table
from mammo_retina.digests import file_digest, has_digest
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status, classes_in
from mammo_retina.errors import InputError
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.inference.store import STORES, ResultStore
from mammo_retina.workflows.result_origin import origin_of, origin_of_lone_table
from mammo_retina.workflows.run_record import RUN_RECORD, RunRecord, read_run_record
from mammo_retina.workflows.saved_results import SavedResults

log = logging.getLogger(__name__)

INDEX = Path(STORES, "index.json")
_MARK_TABLES, _SCORE_TABLES = (DETECTIONS, CANDIDATES), (BREASTS, EXAMS)


@dataclass(frozen=True)
class _Index:
    """The store that a finished run's tables were drawn from, and the digest of each table."""

    store: str
    tables: dict[str, str]


def write_index(folder: Path, store: ResultStore) -> None:
    tables = (folder / name for name in (*_MARK_TABLES, *_SCORE_TABLES))
    digests = {table.name: file_digest(table) for table in tables if table.is_file()}
    write_json(folder / INDEX, _Index(store.file.name, digests))


def read_saved(table: Path, *, needs_every_mark: bool = True) -> SavedResults | None:
    """The results that a table stands for, or None for a table of scores that must be joined.

    Without `needs_every_mark`, those marks are left out that no breast's score rests on.
    """
    index = _read_index(table.parent)
    if index and table.name in index.tables:
        if has_digest(table, index.tables[table.name]):
            return _from_store(table, index, needs_every_mark)
        log.warning(
            "%s has changed since its run, so the rest of that run is not used. To score the "
            "run's own results, name another of its tables",
            table,
        )
    elif table.name in (*_MARK_TABLES, *_SCORE_TABLES) and (
        listed := read_listed_images(table.with_name(IMAGES))
    ):
        try:
            return _from_tables(table, listed, needs_every_mark)
        except InputError as error:
            log.warning("a file beside %s is not of its run, and is not used: %s", table, error)
    return None if holds_scores(table) else _from_marks(table)


def _read_index(folder: Path) -> _Index | None:
    try:
        index = msgspec.json.decode((folder / INDEX).read_bytes(), type=_Index)
    except (OSError, msgspec.DecodeError):
        return None
    return index if (folder / STORES / index.store).is_file() else None


def _from_store(table: Path, index: _Index, needs_every_mark: bool) -> SavedResults:
    exams: Iterable[ExamResult] = (
        stored.result for stored in ResultStore(table.parent / STORES / index.store, table.parent)
    )
    if table.name in _SCORE_TABLES or not needs_every_mark:
        exams = (replace(e, images=tuple(map(_with_best_marks, e.images))) for e in exams)
    saved = SavedResults.of_run(table, exams, origin_of(table, _record_beside(table)))
    saved.files = _files_of_run(table)
    return _without_marks(saved) if table.name in _SCORE_TABLES else saved


def _from_tables(
    table: Path, listed: dict[Path, ImageResult], needs_every_mark: bool
) -> SavedResults:
    """Raises `InputError` if the tables beside this one list other images or other marks."""
    record = _record_beside(table)
    images, mass_scores = with_cancer_scores(listed, table.parent)
    saved = SavedResults(table, images, _files_of_run(table), origin_of(table, record))
    saved.mass_scores = mass_scores
    marks: Marks = {} if table.name in _SCORE_TABLES else read_detections(table)
    if not marks:
        saved.images = {path: replace(one, scores_only=True) for path, one in images.items()}
        return saved
    if marks.keys() != {path for path, image in listed.items() if image.analysed}:
        raise InputError(f"{table.with_name(IMAGES)} lists other images")

    facts = record.facts if record else {}
    is_cut = not record or record.command == "predict" or record.options.get("score_threshold")
    saved.cut_off = table.name == DETECTIONS and facts.get("cut_off", bool(is_cut))
    saved.threshold = facts.get("threshold") or None
    by_class = facts.get("class_thresholds") or {}
    saved.class_thresholds = {name: own for name, own in by_class.items() if own is not None}
    candidates = table.with_name(CANDIDATES)
    # That table is long. Unless every mark is needed, the mass scores stand in for it.
    if (
        saved.cut_off
        and candidates.is_file()
        and (needs_every_mark or not any(mass_scores.values()))
    ):
        lowest = thresholds_of(marks, everything := read_detections(candidates), candidates)
        if saved.threshold is None and not saved.class_thresholds:
            saved.threshold = min(lowest.values(), default=None)
            saved.class_thresholds = lowest if len(lowest) > 1 else {}
        marks, saved.cut_off = everything, False
    elif mass_scores:
        log.info("the breasts' scores are taken from %s", table.with_name(BREASTS))
    saved.mass_scores = mass_scores if saved.cut_off else {}
    saved.images = {path: _marked(image, marks) for path, image in images.items()}
    return saved


def _from_marks(table: Path) -> SavedResults:
    """Any tool's detections. Release 0.1 listed its failed images beside them."""
    marks = read_detections(table)
    images = {p: _marked(ImageResult(p, ImageIdentity(), Status.ANALYSED), marks) for p in marks}
    if table.name == DETECTIONS and (errors := table.with_name(ERRORS)).is_file():
        resolve = PathResolver(errors)
        with suppress(InputError):
            for row in read_table(errors, ("path", "error")).rows:
                path = resolve(row["path"])
                failed = ImageResult(path, ImageIdentity(), Status.FAILED, row["error"])
                images.setdefault(path, failed)
    return SavedResults(
        table,
        images,
        [table],
        origin_of_lone_table(table),
        cut_off=table.name != CANDIDATES,
        # A table with rows for images without marks would have had one for any that it lacks.
        lists_every_image=not all(marks.values()),
    )


def _marked(image: ImageResult, marks: Marks) -> ImageResult:
    best_first = sorted(marks.get(image.path, ()), key=lambda mark: -mark.score)
    return replace(image, candidates=tuple(best_first))


def _with_best_marks(image: ImageResult) -> ImageResult:
    """Keep the best mark of each class."""
    best = {mark.class_name: mark for mark in reversed(image.candidates)}
    return _marked(image, {image.path: list(best.values())})


def _without_marks(saved: SavedResults) -> SavedResults:
    """What a run's `breasts.csv` or `exams.csv` holds of its results."""
    exams = [ExamResult(exam.images, 0) for exam in group_into_exams(saved.images.values())]
    marked = Predictions(saved.table.name, exams)
    mass_scores = {
        image.path: score
        for exam in exams
        for breast in exam.breasts
        if (score := marked.mark_score(breast.images)) is not None
        for image in breast.images
    }
    classes = tuple(sorted(classes_in(saved.images.values())))
    images = {
        path: replace(image, candidates=(), scores_only=True, classes=classes)
        for path, image in saved.images.items()
    }
    return replace(saved, images=images, mass_scores=mass_scores)


def _record_beside(table: Path) -> RunRecord | None:
    file = table.with_name(RUN_RECORD)
    return read_run_record(file) if file.is_file() else None


def _files_of_run(table: Path) -> list[Path]:
    names = (*_MARK_TABLES, *_SCORE_TABLES, IMAGES, RUN_RECORD)
    return [file for file in map(table.with_name, names) if file.is_file()]
