"""The sheets of an .xlsx workbook, as rows of the text that a spreadsheet shows.

openpyxl reads the values. When it streams, it knows neither the merged cells nor how far the
values reach, and it holds a row whole, however long. So each sheet's XML is surveyed first.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.parsers import expat
from zipfile import ZipFile

from mammo_retina.datasets import limits
from mammo_retina.datasets.limits import too_large
from mammo_retina.errors import InputError

# A table without a header is read by position, so its empty columns matter.
_POSITIONAL_COLUMNS = 16


class Extent:
    """Where a sheet's values and merged cells lie. Rows and columns count from 1.

    Attributes:
        merges: By first row, the first column and the last row of each range of several rows.
    """

    def __init__(self, path: Path, archive: ZipFile, part: str) -> None:
        self.last_row = 0
        self.merges: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._path = path
        self._filled_columns: set[int] = set()
        self._row = self._cells_in_row = self._stored_cells = self._filled_rows = self._merged = 0
        # A cell that does not state its place follows the one before.
        self._reference, self._cells_after_reference = "", 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._element
        with archive.open(part) as xml:
            parser.ParseFile(xml)
        self._check(self.last_row, limits.MAX_LINES, "lines")
        self._check(self.columns[-1], limits.MAX_SHEET_COLUMNS, "cells in a row")
        self._check(self._filled_rows * len(self.columns), limits.MAX_CELLS, "cells")

    @property
    def columns(self) -> list[int]:
        """The columns to read. Those between a table and a stray value far to its right are not."""
        first = range(1, min(max(self._filled_columns, default=1), _POSITIONAL_COLUMNS) + 1)
        return sorted(self._filled_columns.union(first))

    def _element(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                self._cells_in_row += 1
                self._cells_after_reference += 1
                if "r" in attributes:
                    self._reference, self._cells_after_reference = attributes["r"], 0
                self._check(self._cells_in_row, limits.MAX_SHEET_COLUMNS, "cells in a row")
            case "v" | "is":
                self._filled_columns.add(_column(self._reference) + self._cells_after_reference)
                self._filled_rows += self._row != self.last_row
                self.last_row = self._row
            case "row":
                self._row = int(float(attributes.get("r", self._row + 1)))
                self._stored_cells += self._cells_in_row
                self._reference, self._cells_after_reference, self._cells_in_row = "", 0, 0
                self._check(self._stored_cells, limits.MAX_CELLS, "cells")
            case "mergeCell":
                self._merged += 1
                self._check(self._merged, limits.MAX_MERGES, "merged ranges")
                rows = list(map(int, re.findall(r"\d+", attributes["ref"])))
                if len(set(rows)) > 1:
                    self.merges[rows[0]].append((_column(attributes["ref"]), rows[1]))

    def _check(self, count: int, limit: int, things: str) -> None:
        if count > limit:
            raise too_large(self._path, f"{limit:,} {things}")


def visible_sheets(path: Path) -> dict[str, Extent]:
    with _readable(path), ZipFile(path) as archive:
        sizes = {part.filename: part.file_size for part in archive.infolist()}
        if sum(sizes.values()) > limits.MAX_TABLE_MB * 10**6:
            raise too_large(path, f"{limits.MAX_TABLE_MB} MB, unpacked,")
        sheets = [part for part in sizes if "worksheets/" in part and part.endswith(".xml")]
        held = sum(sizes[part] for part in sizes.keys() - sheets)
        if held > limits.MAX_WORKBOOK_PARTS_MB * 10**6:
            raise too_large(path, f"{limits.MAX_WORKBOOK_PARTS_MB} MB of text and styles")
        # Before loading, which already parses any sheet that does not state its size.
        extents = {part: Extent(path, archive, part) for part in sheets}
        with _workbook(path) as book:
            parts = {
                s.title: s._worksheet_path for s in book.worksheets if s.sheet_state == "visible"
            }
        return {name: extents.get(p) or Extent(path, archive, p) for name, p in parts.items()}


def sheet_rows(
    path: Path, name: str, extent: Extent
) -> Generator[tuple[int, list[str]], None, None]:
    """Each row's number and cells. A merged cell holds for every row that it spans."""
    columns = extent.columns
    place_of = {column: place for place, column in enumerate(columns)}
    spanning: dict[int, tuple[int, str]] = {}
    with _readable(path), _workbook(path) as book:
        rows = book[name].iter_rows(1, max(extent.last_row, 1), 1, columns[-1])
        for line, row in enumerate(rows, start=1):
            cells = [_as_shown(row[column - 1]) for column in columns]
            # A row with nothing of its own only makes the row above look taller.
            if any(cells):
                spanning = {place: span for place, span in spanning.items() if line <= span[0]}
                for place, (_, text) in spanning.items():
                    cells[place] = text
            for column, last_row in extent.merges.get(line, ()):
                if column in place_of:
                    spanning[place_of[column]] = last_row, cells[place_of[column]]
            yield line, cells


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged archive surfaces as many unrelated types.
        raise InputError(
            f"{path} is a workbook or archive that cannot be read ({error}); "
            "save it as .xlsx or 'CSV UTF-8'"
        ) from error


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    # From an open file, since openpyxl judges a path by its suffix.
    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            yield book


def _column(reference: str) -> int:
    """The number of the first column in the likes of `B7` and `B7:C9`; 0 for no reference."""
    number = 0
    for letter in reference.partition(":")[0].rstrip("0123456789").upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _as_shown(cell: Any) -> str:
    """A number with the format 000000 keeps its leading zeros, and a date is YYYY-MM-DD."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.date().isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        padded = re.fullmatch("0+", cell.number_format)
        return f"{value:0{len(padded[0]) if padded else 1}.0f}"
    return str(value)
