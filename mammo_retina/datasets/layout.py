"""Finding a table's delimiter and header, and what its headings mean."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from mammo_retina.datasets.records import Grid, MalformedRecordError, Record
from mammo_retina.errors import InputError

HEADER_SEARCH_ROWS = 30
ALIASES = {
    "path": "image imagepath imgpath imagefile imagename file filename filepath",
    "x1": "xmin left",
    "y1": "ymin top",
    "x2": "xmax right",
    "y2": "ymax bottom",
    "class_name": "class label name category",
    "birads": "assessment",
    "density": "breastdensity acr",
    "patient_id": "patient mrn",
    "score": "confidence",
    "side": "laterality",
    "view": "viewposition",
    "mask_path": "mask",
    "study_id": "study studyuid studyinstanceuid",
    **dict.fromkeys(("exam_id", "person_number"), ""),
    "study_date": "examdate",
    "accession": "accessionnumber accessionno",
    **dict.fromkeys(("pathology", "subtlety", "modifiers", "source", "cancer", "ignore"), ""),
    **dict.fromkeys(("label_only", "lesion_id", "other_findings", "breast_birads"), ""),
    **dict.fromkeys(("malignancy", "match_id", "drawn_on", "damaged_file"), ""),
}
# 1,234 and 1.234 are each a fraction in one country and a thousand times more in another.
FRACTION_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_FRACTION = re.compile(r"[-+]?\d+([.,])\d+")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


def letters(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", heading.lower())


_KNOWN = {
    alias: column
    for column, aliases in ALIASES.items()
    for alias in (letters(column), *aliases.split())
}


def column_name(heading: str) -> str:
    """The name that a heading is known by here, whatever its case and punctuation."""
    return _KNOWN.get(letters(heading), heading.lower())


@dataclass(frozen=True)
class Expected:
    """The columns of a kind of table.

    Attributes:
        required: The first columns of a table without a header.
        optional: The columns that may follow them there.
        header_needs: What a header must have.
        naming: Gives the column that a heading stands for.
        as_written: The table always has a header, and its columns keep their headings. `naming`
            then serves only to find that header.
    """

    required: Sequence[str]
    optional: Sequence[str]
    header_needs: Sequence[str]
    naming: Callable[[str], str]
    as_written: bool = False


@dataclass(frozen=True, eq=False)
class Layout:
    """How a table is saved. `columns` has the name of each position, with or without a header."""

    grid: Grid
    header: Record | None
    columns: tuple[str, ...]
    # Only these are evidence of the decimal mark: an ID or a note may look like a number.
    numeric: tuple[int, ...]
    # A workbook's other visible sheets that hold anything.
    unread_sheets: tuple[str, ...] = ()
    _is_decimal: dict[str, bool] = field(default_factory=dict)

    @property
    def delimiter(self) -> str:
        """Empty for a workbook."""
        return self.grid.delimiter

    @property
    def header_line(self) -> int | None:
        return self.header.line if self.header else None

    def body(self) -> Iterator[Record]:
        if self.header is None:
            return self.grid.records()
        start, headings = self.header
        # Tables that were joined end to end repeat their header.
        return (r for r in self.grid.records() if r.line > start and r.cells != headings)

    def is_decimal_mark(self, mark: str) -> bool:
        """Whether some number, such as 0.5 or 12,25, can only have it as a decimal mark."""
        if mark not in self._is_decimal:
            usual = mark == "." and self.delimiter in (",", "")
            self._is_decimal[mark] = self._shows(mark) or (usual and not self._shows(","))
        return self._is_decimal[mark]

    def _shows(self, mark: str) -> bool:
        cells = (cells[i] for _, cells in self.body() for i in self.numeric if i < len(cells))
        fractions = filter(None, (_FRACTION.fullmatch(cell) for cell in cells if mark in cell))
        return any(not FRACTION_OR_THOUSANDS.fullmatch(number[0]) for number in fractions)


class _Fit(NamedTuple):
    """How much a way of reading the file looks like a table. Earlier fields count for more."""

    required: int
    known: int
    numbers: int
    separators: int
    records: int


def find_layout(grids: Sequence[Grid], expected: Expected) -> Layout:
    """Choose the delimiter or the sheet that shows a header, or else the most numbers."""
    tops = {grid: _top(grid) for grid in grids}
    grid = max(grids, key=lambda grid: _fit(tops[grid], expected))
    top = tops[grid] or list(islice(grid.records(), 1))
    try:
        if not top:
            raise ValueError("the file is empty")
        header = _header(top, expected)
        columns = _columns(header, expected) if header else (*expected.required, *expected.optional)
        if grid.sheet:
            _check_one_sheet(tops, _fit(top, expected), expected)
    except ValueError as error:
        raise InputError(f"{grid.path}: {error}") from error
    asked = {*expected.required, *expected.optional}
    numeric = tuple(place for place, column in enumerate(columns) if column in asked)
    unread = tuple(other.sheet for other in grids if tops[other] and other.sheet != grid.sheet)
    return Layout(grid, header, columns, numeric, unread)


def _top(grid: Grid) -> list[Record]:
    top: list[Record] = []
    with suppress(MalformedRecordError), closing(grid.records()) as records:
        top.extend(islice(records, HEADER_SEARCH_ROWS))
    return top


def _fit(top: Sequence[Record], expected: Expected) -> _Fit:
    named = max((_named(record, expected) for record in top), default=(0, 0))
    separators = sum(len(record.cells) - 1 for record in top)
    return _Fit(*named, sum(map(_numbers, top)), separators, len(top))


def _check_one_sheet(tops: dict[Grid, list[Record]], best: _Fit, expected: Expected) -> None:
    """A second sheet of the same table, say for another year, must not be lost in silence."""
    fits = {grid.sheet: _fit(top, expected) for grid, top in tops.items() if top}
    if best.known:
        rivals = [name for name, fit in fits.items() if fit.known and fit.required == best.required]
    else:
        rivals = [name for name, fit in fits.items() if fit.numbers]
    if len(rivals) > 1:
        raise ValueError(
            f"the workbook's sheets {' and '.join(rivals)} could each be the table; "
            "put all its rows on one sheet, and hide or delete the others"
        )


def _header(top: Sequence[Record], expected: Expected) -> Record | None:
    header = max(top, key=lambda record: _named(record, expected))
    if any(_named(header, expected)):
        if row := next((r for r in top[: top.index(header)] if _numbers(r) >= 4), None):
            raise ValueError(f"line {row.line} holds data, but the header is on line {header.line}")
        if expected.as_written:
            _refuse_second_header(top, header, expected)
        return header
    if expected.as_written:
        return max(top, key=lambda record: len(set(record.cells) - {""}) - _numbers(record))
    if max(len(record.cells) for record in top) < len(expected.required):
        raise ValueError(
            f"expected the columns {', '.join(expected.required)}, "
            "separated by commas, semicolons or tabs"
        )
    return None


def _refuse_second_header(top: Sequence[Record], header: Record, expected: Expected) -> None:
    """A key's heading that is merged over two rows has headings beside it in both."""
    for other in (r for r in top if abs(r.line - header.line) == 1 and r.cells != header.cells):
        shared = (a for a, b in zip(header.cells, other.cells, strict=False) if a == b)
        if expected.required[0] in map(expected.naming, shared):
            lines = " and ".join(map(str, sorted([header.line, other.line])))
            raise ValueError(f"the headings take lines {lines}; put them on one")


def _named(record: Record, expected: Expected) -> tuple[int, int]:
    """How many required and known columns a record names, or 0 if it seems to be data."""
    names = set(map(expected.naming, set(record.cells)))
    required = len(names.intersection(expected.required))
    known = len(names.intersection([*expected.required, *expected.optional, *ALIASES]))
    is_header = known >= min(2, len(expected.required)) and (required > 1 or _numbers(record) < 4)
    return (required, known) if is_header else (0, 0)


def _numbers(record: Record) -> int:
    return sum(1 for cell in record.cells if _NUMBER.fullmatch(cell))


def _columns(header: Record, expected: Expected) -> tuple[str, ...]:
    if expected.as_written:
        return tuple(_numbered([h or f"column {n}" for n, h in enumerate(header.cells, start=1)]))
    # Beside `class_name`, a column headed `name` or `label` is something else.
    spelled_out = {name for name in ALIASES if letters(name) in map(letters, header.cells)}
    columns = tuple(
        heading.lower() if name in spelled_out and letters(heading) != letters(name) else name
        for heading, name in zip(header.cells, map(expected.naming, header.cells), strict=True)
    )
    if missing := [name for name in expected.header_needs if name not in columns]:
        raise ValueError(
            f"the header on line {header.line} lacks {', '.join(missing)}; "
            f"it has {', '.join(filter(None, header.cells))}"
        )
    for name, count in Counter(columns).items():
        if count > 1 and (name in ALIASES or name in expected.required):
            rivals = [h for h, column in zip(header.cells, columns, strict=True) if column == name]
            raise ValueError(
                f"{' and '.join(rivals)} on line {header.line} could each be {name}; "
                "give that heading to one of them alone"
            )
    return tuple(_numbered(columns))


def _numbered(columns: Sequence[str]) -> Iterator[str]:
    """A second column of `notes` is `notes 2`, so that neither is lost."""
    seen: Counter[str] = Counter()
    for name in columns:
        count = seen[name.lower()] = seen[name.lower()] + 1
        while count > 1 and f"{name} {count}" in columns:
            count = seen[name.lower()] = count + 1
        yield f"{name} {count}" if name and count > 1 else name
