"""A hospital's sheet of results: a row for each exam, breast, biopsy or image, and no boxes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mammo_retina.datasets.cells import parse_density
from mammo_retina.datasets.importers.label_map import LabelMap
from mammo_retina.datasets.importers.result_terms import (
    ONE_ZERO,
    YES_NO,
    Result,
    listed_result,
    names_a_cancer,
    spelling,
    weightiest,
)
from mammo_retina.datasets.importers.sheet_columns import (
    CANCER,
    DIAGNOSIS_DATE,
    IMAGE,
    LAST_FOLLOW_UP,
    RESULT,
    SIDE,
    SheetColumns,
    column_flags,
    lacking,
    read_columns,
    refusal,
)
from mammo_retina.datasets.layout import ALIASES, column_name, letters
from mammo_retina.datasets.row_keys import KEYS, RowKeys, parse_sides
from mammo_retina.datasets.table import Row

Reader = Callable[[str], Result]


@dataclass(frozen=True, eq=False)
class SheetRow:
    """A row of the sheet, parsed. Its image, view and dates are as they are written.

    Attributes:
        sides: L, R, both, or neither.
        is_of_exam: Its side is left empty, as in the row of a normal exam.
        words: Its result, as it is written.
        unlisted: Those of its results that wait on the label map.
        columns: What goes into the table beside its breast's images.
    """

    cells: Row
    keys: RowKeys
    image: str
    sides: str
    is_of_exam: bool
    view: str
    result: Result
    words: str
    unlisted: Sequence[str]
    diagnosis_date: str
    last_follow_up: str
    density: int | None
    columns: dict[str, str]

    @property
    def line(self) -> int:
        return self.cells.line


@dataclass(frozen=True)
class Sheet:
    """`doubts` has the line and cause of each density that was taken as unknown."""

    columns: SheetColumns
    rows: Sequence[SheetRow]
    doubts: Sequence[tuple[int, str]]

    @property
    def path(self) -> Path:
        return self.columns.table.path


def read_sheet(path: Path, named: Mapping[str, Sequence[str]], answers: LabelMap) -> Sheet:
    columns = read_columns(path, named)
    readers = {h: _reader(columns, h, answers) for h in columns.headings[columns.deciding]}
    # Another column must not pass for one that the importer writes, such as `source`.
    kept = {c.lower(): c for c in columns.others if column_name(c) not in ALIASES}
    kept |= dict(zip(["breast_birads"], columns.headings.get("breast_birads", ()), strict=False))
    doubts: list[tuple[int, str]] = []
    rows = [_sheet_row(row, columns, readers, kept, doubts) for row in columns.table.rows]
    has_side = not columns.headings.keys().isdisjoint([SIDE, IMAGE])
    if not has_side and any(row.result is Result.CANCER for row in rows):
        raise lacking(columns.table, [("Side, to say which breast has the cancer", SIDE)])
    if columns.named.isdisjoint([RESULT, CANCER]):
        _refuse_cancers_elsewhere(columns, rows)
    return Sheet(columns, rows, doubts)


def _reader(columns: SheetColumns, heading: str, answers: LabelMap) -> Reader:
    """How one column is read: by the user's answers, then by its heading, then by the list."""
    own: dict[str, Result] = {}
    if columns.means_cancer(heading) or letters(heading) == letters(RESULT):
        own |= YES_NO
    if columns.means_cancer(heading):
        values = map(spelling, {row[heading] for row in columns.table.rows})
        # Where there is a 2, the numbers are codes, and 1 may well mean benign.
        if all(value in ONE_ZERO for value in values if re.fullmatch(r"-?\d+", value)):
            own |= ONE_ZERO
    own |= answers.results
    return cache(lambda text: own.get(spelling(text)) or listed_result(text))


def _sheet_row(
    row: Row,
    columns: SheetColumns,
    readers: Mapping[str, Reader],
    kept: Mapping[str, str],
    doubts: list[tuple[int, str]],
) -> SheetRow:
    results = {heading: read(row[heading]) for heading, read in readers.items()}
    result = weightiest(results.values())
    side = columns.stated(row, SIDE)
    sides = parse_sides(side)
    if sides == "LR" and result.cancer and side != columns.cells(row, SIDE)[0]:
        sides = ""  # The finding is bilateral, and the side of its biopsy is not given.
    try:
        density = parse_density(_density_category(columns.stated(row, "density")))
    except ValueError as error:
        density = None
        doubts.append((row.line, f"{error}, so it counts as unknown"))
    keys = (columns.stated(row, role).removeprefix("'") for role in (*KEYS, "study_date"))
    return SheetRow(
        cells=row,
        keys=RowKeys(*keys),
        image=columns.stated(row, IMAGE),
        sides=sides,
        is_of_exam=not side,
        view=columns.stated(row, "view"),
        result=result,
        words="; ".join(filter(None, columns.cells(row, RESULT))),
        unlisted=[row[heading] for heading, read in results.items() if read is Result.UNLISTED],
        diagnosis_date=columns.stated(row, DIAGNOSIS_DATE),
        last_follow_up=columns.stated(row, LAST_FOLLOW_UP),
        density=density,
        columns={name: row[heading] for name, heading in kept.items() if row[heading]},
    )


def _refuse_cancers_elsewhere(columns: SheetColumns, rows: Sequence[SheetRow]) -> None:
    """A column that names a cancer where the result does not may be a second result."""
    role, is_cancer = columns.deciding, cache(names_a_cancer)
    read = columns.headings[role]
    unread = [heading for heading in columns.table.columns if heading not in read]
    for row in (row for row in rows if row.result not in (Result.CANCER, Result.UNLISTED)):
        if heading := next((heading for heading in unread if is_cancer(row.cells[heading])), ""):
            raise refusal(
                columns.table,
                f"on line {row.line}, {heading} says '{row.cells[heading]}', but "
                f"{' and '.join(read)} gives no cancer. Pass {column_flags(role, read)} to leave "
                f"{heading} unread, and add {column_flags(role, [heading])} to read it too",
            )


def _density_category(text: str) -> str:
    """Reports give BI-RADS's words for a category, often after its letter."""
    words = ("fatty", "scattered", "heterogen", "extreme")
    named = [letter for letter, word in zip("abcd", words, strict=True) if word in text.lower()]
    return named[0] if len(named) == 1 else text
