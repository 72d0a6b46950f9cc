"""Exams' results as tables: a row for each mark, each image, each breast and each exam."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mammo_retina.datasets.cells import BOX_COLUMNS
from mammo_retina.datasets.detections import OUTLINE_SIZES
from mammo_retina.datasets.table import Cell, format_line, relative_path, write_table
from mammo_retina.domain.detection import Detection, Outline
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status

if TYPE_CHECKING:
    import pandas as pd

ResultRow = dict[str, Cell | Path]

DETECTIONS, CANDIDATES = "detections.csv", "candidates.csv"
IMAGES, BREASTS, EXAMS, ERRORS = "images.csv", "breasts.csv", "exams.csv", "errors.csv"
RESULT_TABLES = (DETECTIONS, CANDIDATES, IMAGES, BREASTS, EXAMS, ERRORS)

_VISIT = ("study_date", "accession", "source")
_IDENTITY = ("patient_id", "study_id", "side", "view", "modifiers", *_VISIT)
_identity_values = attrgetter(*_IDENTITY)
_MARK = ("class_name", "score", "birads", "density")
_BREAST_SCORES = ("mass_score", "cancer_score")
_ASSUMED = "assumed_prevalence"
_FRACTIONAL = {
    "density_score",
    _ASSUMED,
    *BOX_COLUMNS,
    *_MARK[1:],
    "malignancy",
    *OUTLINE_SIZES,
    *_BREAST_SCORES,
    "cancer",
}


@dataclass(frozen=True)
class ResultTables:
    """Each table's columns and rows.

    Attributes:
        outlines: Whether marks have the columns of an outline.
        mask_file: Where the mask of an image's first, second, ... mark is, if masks are written.
    """

    outlines: bool = False
    mask_file: Callable[[Path, int], Path] | None = None

    def columns(self, table: str) -> tuple[str, ...]:
        outline = (*OUTLINE_SIZES, "mask_path", "outline") if self.outlines else ()
        marks = ("path", *BOX_COLUMNS, *_MARK, *outline, "malignancy", "match_id", *_IDENTITY)
        breast = ("patient_id", "study_id", "side", "views", "complete", *_BREAST_SCORES)
        exam = ("patient_id", "study_id", "study_date", "accession", "complete", "cancer_score")
        return {
            DETECTIONS: marks,
            CANDIDATES: marks,
            IMAGES: ("path", *_IDENTITY, "status", "reason", "file_digest", "caution"),
            BREASTS: (*breast, *_VISIT, "first_image", _ASSUMED),
            EXAMS: (*exam, "density", "density_score", "source", "first_image", _ASSUMED),
            ERRORS: ("path", "error"),
        }[table]

    def rows(self, table: str, result: ExamResult) -> Iterator[ResultRow]:
        if table in (BREASTS, EXAMS):
            yield from _breast_rows(result) if table == BREASTS else [_exam_row(result)]
            return
        for image in result.images:
            shared: ResultRow = {"path": image.path, **_identity_cells(image.identity)}
            if table == IMAGES:
                outcome = {"status": image.status.value, "reason": image.reason}
                yield {
                    **shared,
                    **outcome,
                    "file_digest": image.file_digest,
                    "caution": image.caution,
                }
            elif table == ERRORS and image.status is Status.FAILED:
                yield shared | {"error": image.reason}
            elif table != ERRORS and image.searched:
                shown = result.shown(image)
                # Masks are numbered among the marks that are shown, in either table.
                numbers = {id(mark): number for number, mark in enumerate(shown, start=1)}
                marks = shown if table == DETECTIONS else image.candidates
                cells = [self._mark_cells(image, numbers.get(id(mark)), mark) for mark in marks]
                yield from (shared | mark for mark in cells or [{}])

    def frame(self, table: str, results: Iterable[ExamResult]) -> "pd.DataFrame":
        """With absolute paths. Empty cells are missing values, and identifiers stay text."""
        rows = (row for result in results for row in self.rows(table, result))
        return as_frame(rows, self.columns(table))

    @contextmanager
    def writing(
        self, folder: Path, tables: Sequence[str] = RESULT_TABLES
    ) -> Iterator["TableWriter"]:
        """Start these tables in a folder. `errors.csv` appears only once it has a row."""
        with ExitStack() as files:
            yield TableWriter(self, folder, tables, files)

    def _mark_cells(self, image: ImageResult, number: int | None, mark: Detection) -> ResultRow:
        cells: ResultRow = dict(zip(BOX_COLUMNS, mark.box, strict=True))
        cells |= {name: getattr(mark, name) for name in (*_MARK, "malignancy", "match_id")}
        if mark.outline:
            cells |= _outline_cells(mark.outline)
            if self.mask_file and number:
                cells["mask_path"] = self.mask_file(image.path, number)
        return cells


class TableWriter:
    """Flushes each exam's rows at once, so that an interrupted run keeps them."""

    def __init__(
        self, layout: ResultTables, folder: Path, tables: Sequence[str], files: ExitStack
    ) -> None:
        self._layout, self._folder, self._tables, self._closing = layout, folder, tables, files
        self._files: dict[str, TextIO] = {}
        for table in tables:
            if table == ERRORS:
                (folder / table).unlink(missing_ok=True)
            else:
                self._open(table)

    def add(self, result: ExamResult, output_errors: Iterable[tuple[Path, str]] = ()) -> None:
        """`output_errors` are images that were analysed, but for which some output failed."""
        for table in self._tables:
            self._append(table, self._layout.rows(table, result))
        self._append(ERRORS, ({"path": path, "error": why} for path, why in output_errors))

    def _append(self, table: str, rows: Iterable[Mapping[str, Cell | Path]]) -> None:
        path, columns = self._folder / table, self._layout.columns(table)
        names: dict[Path, str] = {}

        def cell(value: Cell | Path) -> Cell:
            if not isinstance(value, Path):
                return value
            return names.get(value) or names.setdefault(value, relative_path(value, path))

        if lines := [format_line(cell(row.get(column)) for column in columns) for row in rows]:
            file = self._files.get(table) or self._open(table)
            file.write("".join(lines))
            file.flush()

    def _open(self, table: str) -> TextIO:
        path = self._folder / table
        write_table(path, self._layout.columns(table), [])
        file = path.open("a", encoding="utf-8", errors="backslashreplace", newline="")
        self._files[table] = self._closing.enter_context(file)
        return file


def as_frame(rows: Iterable[ResultRow], columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    values = [
        [str(v) if isinstance(v, Path) else None if v == "" else v for v in map(row.get, columns)]
        for row in rows
    ]
    kinds = {c: float if c in _FRACTIONAL else int if c == "complete" else "str" for c in columns}
    if "density_score" in kinds:  # An exam's density is a letter, and a mark's a number.
        kinds["density"] = "str"
    return pd.DataFrame(values, columns=columns).astype(kinds)


def write_errors(table: Path, causes: Iterable[tuple[Path, str]]) -> None:
    """`errors.csv` for a command that writes none of the other tables."""
    rows = ({"path": relative_path(file, table), "error": cause} for file, cause in causes)
    write_table(table, ResultTables().columns(ERRORS), rows)


def _breast_rows(result: ExamResult) -> Iterator[ResultRow]:
    visit = _identity_cells(result.identity)
    for breast in result.breasts:
        views = (
            "+".join([image.identity.view or "unknown", *image.identity.modifiers]).replace(
                " ", "-"
            )
            for image in breast.analysed
        )
        yield visit | {
            "side": breast.side,
            "views": " ".join(sorted(views)),
            "complete": int(breast.complete),
            "mass_score": breast.mass_score,
            "cancer_score": breast.cancer_score,
            "first_image": breast.images[0].path,
            _ASSUMED: result.prevalence,
        }


def _exam_row(result: ExamResult) -> ResultRow:
    return _identity_cells(result.identity) | {
        "complete": int(result.complete),
        "cancer_score": result.cancer_score,
        "density": result.density,
        "density_score": result.density_score,
        "first_image": result.images[0].path,
        _ASSUMED: result.prevalence,
    }


def _identity_cells(identity: ImageIdentity) -> ResultRow:
    cells = zip(_IDENTITY, _identity_values(identity), strict=True)
    return dict(cells, modifiers=", ".join(identity.modifiers))


def _outline_cells(outline: Outline) -> ResultRow:
    points = " ".join(f"{x} {y}" for x, y in outline.points)
    return {name: getattr(outline, name) for name in OUTLINE_SIZES} | {"outline": points}
