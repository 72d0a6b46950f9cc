"""CSV files and workbooks as records of text, and escaping cells that look like formulas."""

import csv
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mammo_retina.datasets.limits import MAX_LINES, MAX_RECORD_CHARACTERS, MAX_TABLE_MB, too_large
from mammo_retina.datasets.workbook import Extent, sheet_rows, visible_sheets
from mammo_retina.errors import InputError

# The first wins a tie. The comma is last, since it may be a decimal mark.
DELIMITERS = "\t;,"

_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_EXCEL_HINT = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=([^\r\n])"?[,; \t]*(?:[\r\n]|\Z)', re.I)
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
# Apostrophes that are there already get one more, so that reading can always take one off.
_UNSAFE_START = re.compile(r"'*[=+\-@\s]")
_UNSAFE_END = re.compile(r"\s'*\Z")
# A spreadsheet that splits at semicolons or tabs starts a cell there, even between our quotes.
_UNSAFE_INSIDE = re.compile(r"""([;\t\r\n])(?=['" ]*[=+\-@])""")
_GUARD_INSIDE = re.compile(r"""([;\t\r\n])'(?=['" ]*[=+\-@])""")


class Record(NamedTuple):
    line: int
    cells: list[str]


class MalformedRecordError(InputError):
    """A line cannot be split into cells, perhaps because another delimiter is the right one."""


@dataclass(frozen=True)
class Grid:
    """One way to read a file: split at a `delimiter`, or one `sheet` of a workbook."""

    path: Path
    delimiter: str = ""
    sheet: str = ""
    first_line: int = 1
    extent: Extent | None = None

    def records(self) -> Generator[Record, None, None]:
        """The records that hold any text, with their cells trimmed and unguarded."""
        raw = sheet_rows(self.path, self.sheet, self.extent) if self.extent else _csv_rows(self)
        with closing(raw):
            for line, untrimmed in raw:
                if line > MAX_LINES:
                    raise too_large(self.path, f"{MAX_LINES:,} lines")
                cells = list(map(str.strip, untrimmed))
                text = "".join(cells)
                if text and line >= self.first_line:
                    yield Record(line, list(map(unguarded, cells)) if "'" in text else cells)


def grids_of(path: Path) -> list[Grid]:
    """The ways in which a file could be a table."""
    with _reading(path):
        if path.stat().st_size > MAX_TABLE_MB * 10**6:
            raise too_large(path, f"{MAX_TABLE_MB} MB")
        with path.open("rb") as file:
            start = file.read(256)
    if start.startswith(_OLD_OFFICE):
        raise InputError(
            f"{path} is an .xls or password-protected workbook; save it as .xlsx or 'CSV UTF-8'"
        )
    if start.startswith(_ZIP):
        return [Grid(path, sheet=name, extent=e) for name, e in visible_sheets(path).items()]
    if hint := _EXCEL_HINT.match(start):
        return [Grid(path, chr(hint[1][0]), first_line=2)]
    return [Grid(path, delimiter) for delimiter in DELIMITERS]


def guarded(text: str) -> str:
    """An apostrophe goes before what could be a formula, and beside spaces that would be lost."""
    text = _UNSAFE_INSIDE.sub(r"\1'", text)
    if _UNSAFE_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = f"'{text}"
    return f"{text}'" if _UNSAFE_END.search(text) else text


def unguarded(cell: str) -> str:
    if _UNSAFE_END.search(cell):
        cell = cell.removesuffix("'")
    if _UNSAFE_START.match(cell):
        cell = cell.removeprefix("'")
    return _GUARD_INSIDE.sub(r"\1", cell)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def _csv_rows(grid: Grid) -> Generator[tuple[int, Iterable[str]], None, None]:
    spanned: list[str] = []
    first = 1

    def lines() -> Iterator[str]:
        length = 0
        while line := file.readline(MAX_RECORD_CHARACTERS + 1):
            length = len(line) + (length if spanned else 0)
            if length > MAX_RECORD_CHARACTERS:
                raise csv.Error
            spanned.append(line)
            yield line
        if spanned:  # The reader asks for more, so a quote is still open.
            raise csv.Error

    with _reading(grid.path), grid.path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(lines(), delimiter=grid.delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                if len(spanned) > 1:  # A stray quote can swallow rows up to the next one.
                    list(csv.reader(spanned, reader.dialect, strict=True))
                yield first, cells
                first += len(spanned)
                spanned.clear()
        except csv.Error as error:
            raise MalformedRecordError(
                f'{grid.path}: line {first} opens a quote (") that is not closed, or is too long'
            ) from error
