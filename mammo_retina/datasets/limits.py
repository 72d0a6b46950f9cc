"""How large a table may be. These limits hold the memory for reading one to about 2 GB."""

from pathlib import Path

from mammo_retina.errors import InputError

MAX_TABLE_MB = 500
MAX_LINES = 3_000_000
MAX_RECORD_CHARACTERS = 1_000_000
# Of a table that is held in memory. Empty rows do not count, and empty cells do.
MAX_ROWS, MAX_CELLS, MAX_TEXTS = 600_000, 20_000_000, 4_000_000
# A workbook's sheets are read row by row, but its other parts are held whole.
MAX_WORKBOOK_PARTS_MB = 100
MAX_SHEET_COLUMNS = 16_384  # Excel's own.
MAX_MERGES = 1_000_000


def too_large(path: Path, limit: str) -> InputError:
    return InputError(f"{path} is above the limit of {limit} for a table")
