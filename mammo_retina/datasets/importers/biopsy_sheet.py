"""A hospital's sheet of results: a row for each exam, breast, biopsy or image, and no boxes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from mammo_retina.datasets.cells import parse_density
from mammo_retina.datasets.importers.label_map import LabelMap
from mammo_retina.datasets.importers.result_terms import (
    LETTERS,
    ONE_ZERO,
    POSITIVE,
    YES_NO,
    Result,
    listed_result,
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
    lacking,
    read_columns,
    split_side,
)
from mammo_retina.datasets.layout import ALIASES, column_name
from mammo_retina.datasets.row_keys import KEYS, RowKeys, parse_sides
from mammo_retina.datasets.table import Row
from mammo_retina.domain.identity import identity_in_name


@dataclass(frozen=True, eq=False)
class SheetRow:
    """A row of the sheet, parsed. Its image, view and dates are as they are written.

    Attributes:
        sides: L, R, both, or neither.
        is_of_exam: Its side is left empty, as in the row of a normal exam.
        is_flagged: Its result is from a column such as Cancer, which wins over the words.
        words: Its biopsy result, as it is written.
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
    is_flagged: bool
    words: str
    unlisted: Sequence[str]
    diagnosis_date: str
    last_follow_up: str
    density: int | None
    columns: dict[str, str]

    @property
    def line(self) -> int:
        return self.cells.line

    @property
    def may_be_cancer(self) -> bool:
        return self.result in (Result.CANCER, Result.UNLISTED)

    @property
    def names_exam(self) -> bool:
        """Whether it names more than its patient."""
        return bool(self.keys.study_id or self.keys.accession or self.keys.date or self.image)


@dataclass(frozen=True)
class Sheet:
    """A parsed sheet. `doubts` has the line and cause of each density that was taken as unknown."""

    columns: SheetColumns
    rows: Sequence[SheetRow]
    doubts: Sequence[tuple[int, str]]

    @property
    def path(self) -> Path:
        return self.columns.table.path


def read_sheet(path: Path, named: Mapping[str, Sequence[str]], answers: LabelMap) -> Sheet:
    columns = read_columns(path, named)
    parser = _RowParser(columns, answers)
    rows = [row for cells in columns.table.rows for row in parser.rows(cells)]
    has_side = not columns.headings.keys().isdisjoint([SIDE, IMAGE])
    if not has_side and any(row.result is Result.CANCER and not row.sides for row in rows):
        raise lacking(columns.table, [("Side, to say which breast has the cancer", SIDE)])
    return Sheet(columns, rows, parser.doubts)


class _RowParser:
    def __init__(self, columns: SheetColumns, answers: LabelMap) -> None:
        self.doubts: list[tuple[int, str]] = []
        self._columns = columns
        of_results = [h for role in (CANCER, RESULT) for h in columns.headings.get(role, ())]
        self._readers = {heading: _reader(columns, heading, answers) for heading in of_results}
        self._side_of = {heading: split_side(heading)[0] for heading in of_results}
        self._sides = dict.fromkeys(self._side_of[h] for h in columns.headings[columns.deciding])
        # Another column must not pass for one that the importer writes, such as `source`.
        self._kept = {c.lower(): c for c in columns.others if column_name(c) not in ALIASES}
        for heading in columns.headings.get("breast_birads", ()):
            self._kept["breast_birads"] = heading

    def rows(self, row: Row) -> Iterator[SheetRow]:
        """Parse a row. With the likes of `Left result` and `Right result`, it counts as two."""
        stated = partial(self._columns.stated, row)
        keys = RowKeys(*(_key(stated(role)) for role in (*KEYS, "study_date")))
        density = self._density(row)
        for side in self._sides:
            flags, results = (self._results(row, role, side) for role in (CANCER, RESULT))
            deciding = flags or results
            sides = side or self._sides_of(row, set(deciding.values()))
            yield SheetRow(
                cells=row,
                keys=keys,
                image=stated(IMAGE),
                sides=sides,
                is_of_exam=not stated(SIDE),
                view=stated("view"),
                result=weightiest(deciding.values()),
                is_flagged=bool(flags),
                words="; ".join(row[heading] for heading in results),
                unlisted=[row[h] for h, result in deciding.items() if result is Result.UNLISTED],
                diagnosis_date=stated(DIAGNOSIS_DATE, sides or None),
                last_follow_up=stated(LAST_FOLLOW_UP),
                density=density,
                columns={name: row[h] for name, h in self._kept.items() if row[h]},
            )

    def _results(self, row: Row, role: str, side: str) -> dict[str, Result]:
        """The results that are not blank, by their headings."""
        headings = (h for h in self._columns.headings.get(role, ()) if self._side_of[h] == side)
        results = {heading: self._readers[heading](row[heading]) for heading in headings}
        return {heading: read for heading, read in results.items() if read is not Result.BLANK}

    def _sides_of(self, row: Row, results: set[Result]) -> str:
        if not (side := self._columns.stated(row, SIDE)):
            return identity_in_name(Path(self._columns.stated(row, "view"))).side
        sides = parse_sides(side)
        # A finding in both breasts does not say in which one the cancer was found.
        is_in_doubt = len(results) > 1 or side != self._columns.cells(row, SIDE)[0]
        return "" if sides == "LR" and Result.CANCER in results and is_in_doubt else sides

    def _density(self, row: Row) -> int | None:
        try:
            return parse_density(_density_category(self._columns.stated(row, "density")))
        except ValueError as error:
            self.doubts.append((row.line, f"{error}, so it counts as unknown"))
            return None


def _reader(columns: SheetColumns, heading: str, answers: LabelMap) -> Callable[[str], Result]:
    """How one column is read: by the user's answers, then by its heading, then by the list."""
    values = set(map(spelling, {row[heading] for row in columns.table.rows}))
    own: dict[str, Result] = {}
    if columns.means_cancer(heading):
        own |= YES_NO
        # Where there is a 2, the numbers are codes, and 1 may well mean benign.
        if all(value in ONE_ZERO for value in values if re.fullmatch(r"-?\d+", value)):
            own |= ONE_ZERO
    # Likewise, beside other letters, M and B are codes.
    if any(len(value) == 1 and value.isalpha() for value in values - LETTERS):
        own |= dict.fromkeys(LETTERS, Result.UNLISTED)
    # A positive screening exam is one that was recalled.
    if not columns.is_of_tissue(heading):
        own |= dict.fromkeys(POSITIVE, Result.UNLISTED)
    own |= answers.results
    return cache(lambda text: own.get(spelling(text)) or listed_result(text))


def _key(cell: str) -> str:
    """An ID or a date. A ditto mark is none."""
    return cell.removeprefix("'") if any(map(str.isalnum, cell)) else ""


def _density_category(text: str) -> str:
    """Reports give BI-RADS's words for a category, often after its letter."""
    words = ("fatty", "scattered", "heterogen", "extreme")
    named = [letter for letter, word in zip("abcd", words, strict=True) if word in text.lower()]
    return named[0] if len(named) == 1 else text
