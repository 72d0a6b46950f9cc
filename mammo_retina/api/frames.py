"""The tables that a workflow has written, as DataFrames."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mammo_retina.datasets.cells import BOX_COLUMNS
from mammo_retina.datasets.table import PathResolver, read_table

_NUMBERS = (*BOX_COLUMNS, "cancer", "line")


@dataclass(frozen=True, repr=False, eq=False)
class WrittenTables:
    """`tables` has the path of each annotation table in `folder`, by its name without `.csv`."""

    folder: Path
    tables: Mapping[str, Path]

    def frame(self, name: str) -> pd.DataFrame:
        """Read one of `tables`, with absolute paths, and with identifiers as text."""
        if name not in self.tables:
            raise KeyError(f"there is no table {name!r}, only {list(self.tables)}")
        return read_frame(self.tables[name])


def read_frame(file: Path, required: Sequence[str] = ("path",)) -> pd.DataFrame:
    """Read a table. Its paths become absolute, and its empty cells missing values."""
    table = read_table(file, required)
    rows = [[row[column] or None for column in table.columns] for row in table.rows]
    frame = pd.DataFrame(rows, columns=list(table.columns))
    if "path" in required:
        resolve = PathResolver(file)
        for column in frame.columns.intersection(["path", "mask_path"]):
            frame[column] = frame[column].map(lambda cell: str(resolve(cell)), na_action="ignore")
    for column in frame.columns.intersection(list(_NUMBERS)):
        with suppress(ValueError):  # A user's own table may have `yes` and `no` for `cancer`.
            frame[column] = pd.to_numeric(frame[column])
    return frame


def read_listing(file: Path, required: Sequence[str]) -> pd.DataFrame:
    """Read a table of problems, which is written only if there are any."""
    return read_frame(file, required) if file.exists() else pd.DataFrame(columns=list(required))
