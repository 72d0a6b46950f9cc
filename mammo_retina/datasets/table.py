"""Tables: read as people save them, written so that a spreadsheet runs nothing."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any

from mammo_retina.atomic import replacing
from mammo_retina.datasets.layout import Expected, Layout, find_layout
from mammo_retina.datasets.layout import column_name as column_name
from mammo_retina.datasets.limits import MAX_CELLS, MAX_ROWS, MAX_TEXTS, too_large
from mammo_retina.datasets.records import grids_of, guarded
from mammo_retina.errors import raise_row_errors

Cell = str | int | float | None

_PLAIN, _NEEDS_QUOTES = re.compile(r"[\w./][\w./-]*"), re.compile(r'[,"\r\n]')
# How a byte of a file's name that is not UTF-8 is written: \udcff for 0xFF.
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


class Row(Mapping[str, str]):
    """A row's cells by column. A column that it lacks reads as empty.

    It takes a quarter of a dict's memory, since the rows of a table share their `positions`.
    """

    __slots__ = ("_cells", "_positions", "layout", "line")

    def __init__(
        self, line: int, cells: Sequence[str], positions: Mapping[str, int], layout: Layout
    ) -> None:
        self.line, self._cells, self._positions, self.layout = line, cells, positions, layout

    def __getitem__(self, column: str) -> str:
        position = self._positions.get(column)
        return "" if position is None else self._cells[position]

    def __contains__(self, column: object) -> bool:
        return column in self._positions

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        return f"Row({self.line}, {dict(self)})"

    def get(self, column: str, default: Any = None) -> Any:
        position = self._positions.get(column)
        return default if position is None else self._cells[position]

    def with_cells(self, cells: Mapping[str, str]) -> "Row":
        changed = {**self, **cells}
        return Row(self.line, tuple(changed.values()), _positions(tuple(changed)), self.layout)


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, ...]
    rows: list[Row]
    layout: Layout
    # Of a table without a header: lines that go on past the columns known by position.
    overlong_lines: list[int]


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    header_needs: Sequence[str] | None = None,
    naming: Callable[[str], str] = column_name,
    as_written: bool = False,
) -> Table:
    """Read a table by its header or, without one, as the `required` then `optional` columns.

    A header must have all the `required` columns, unless `header_needs` asks for fewer. `naming`
    gives the column that a heading stands for. With `as_written`, it only finds the header, and
    each column keeps its own heading, or is `column 7` if it has none.
    """
    needed = required if header_needs is None else header_needs
    layout = find_layout(grids_of(path), Expected(required, optional, needed, naming, as_written))
    overlong: list[int] = []
    rows, cells = [], 0
    # Most cells repeat, so each text is held once.
    texts: dict[str, str] = {}
    for row in _rows(layout, overlong, lambda own: tuple(map(texts.setdefault, own, own))):
        rows.append(row)
        cells += len(row)
        if len(rows) > MAX_ROWS or cells > MAX_CELLS or len(texts) > MAX_TEXTS:
            limit = f"{MAX_ROWS:,} rows, {MAX_CELLS:,} cells and {MAX_TEXTS:,} different values"
            raise too_large(path, limit)
    return Table(path, tuple(_positions(layout.columns)), rows, layout, overlong)


def stream_rows(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """The rows of `read_table`, one at a time, for a table that may be too long to hold."""
    layout = find_layout(grids_of(path), Expected(required, optional, required, column_name))
    return _rows(layout, [], tuple)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Cell]]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(format_line(columns))
        file.writelines(format_line(map(row.get, columns)) for row in rows)


def format_line(values: Iterable[Cell]) -> str:
    cells = list(map(format_cell, values))
    if len(cells) > 1 and not _NEEDS_QUOTES.search("".join(cells)):
        return ",".join(cells) + "\n"
    line = io.StringIO()
    # The csv module quotes only those line breaks that its terminator holds.
    csv.writer(line, lineterminator="\r\n").writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


@lru_cache(maxsize=1024, typed=True)  # Most cells repeat.
def format_cell(value: Cell) -> str:
    """Text that a spreadsheet would run gets an apostrophe, which reading takes off."""
    if isinstance(value, str):
        return value if not value or _PLAIN.fullmatch(value) else guarded(value)
    if value is None or math.isnan(value):
        return ""
    is_whole = not isinstance(value, float) and isinstance(value, Integral)
    return f"{value:d}" if is_whole else f"{value:.10g}"


def relative_path(file: Path, table: Path) -> str:
    """How `table` names `file`. Links are resolved, since `..` is followed on the real disk."""
    target = os.path.join(os.path.realpath(file.parent), file.name)
    try:
        return os.path.relpath(target, os.path.realpath(table.parent)).replace(os.sep, "/")
    except ValueError:  # On another Windows drive.
        return Path(target).as_posix()


class PathResolver:
    """Turns a table's path cells into absolute paths that are equal where the file is the same."""

    def __init__(self, table: Path) -> None:
        self._base = table.parent
        self._folders: dict[str, Path] = {}
        self._files: dict[str, Path] = {}

    def __call__(self, cell: str) -> Path:
        if (file := self._files.get(cell)) is None:
            folder, name = os.path.split(self._unescaped(cell) if "\\" in cell else cell)
            if folder not in self._folders:
                self._folders[folder] = Path(os.path.realpath(self._base / folder))
            file = self._files[cell] = self._folders[folder] / name
        return file

    def _unescaped(self, cell: str) -> str:
        """A backslash separates folders, as on Windows, unless a file has it in its name."""
        with_bytes = _ESCAPED_BYTE.sub(lambda escape: chr(int(escape[1], 16)), cell)
        there = (name for name in (cell, with_bytes) if os.path.lexists(self._base / name))
        return next(there, with_bytes.replace("\\", "/"))


def _rows(
    layout: Layout, overlong: list[int], keep: Callable[[list[str]], Sequence[str]]
) -> Iterator[Row]:
    width, positions = len(layout.columns), _positions(layout.columns)
    for line, cells in layout.body():
        if len(cells) > width:
            if any(cells[width:]):
                overlong.append(line)
            del cells[width:]
        own = positions if len(cells) == width else _positions(layout.columns[: len(cells)])
        yield Row(line, keep(cells), own, layout)
    if layout.header:
        hint = f"; does a value hold an unquoted {layout.delimiter!r}?" if layout.delimiter else ""
        problems = [(line, f"more cells than headings{hint}") for line in overlong]
        raise_row_errors(layout.grid.path, problems)


@lru_cache
def _positions(columns: tuple[str, ...]) -> dict[str, int]:
    return {name: position for position, name in enumerate(columns) if name}
