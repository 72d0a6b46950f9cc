"""What an import counted on the way to its table, for a study's flow diagram."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from mammo_retina.atomic import write_json
from mammo_retina.digests import file_digest, has_digest

IMPORT_FLOW = "import_flow.json"


@dataclass(frozen=True)
class ImportFlow:
    """The counts of one import.

    Each dictionary has a count for each reason that applied. A reason is a short phrase in lower
    case, such as "followed for less than 12 months", and nothing is counted under two of them.

    Attributes:
        files: The image files that were found.
        files_excluded: The files that are not in the table.
        rows: The rows of the sheet of results; 0 without a sheet.
        rows_excluded: The rows that label no image.
        exams: The exams in the table.
        exams_unlabelled: The exams in the table of which no breast has a label.
        breasts: The breasts in the table, once for each exam.
        breasts_unlabelled: The breasts in the table that have no label.
    """

    files: int = 0
    files_excluded: dict[str, int] = field(default_factory=dict)
    rows: int = 0
    rows_excluded: dict[str, int] = field(default_factory=dict)
    exams: int = 0
    exams_unlabelled: dict[str, int] = field(default_factory=dict)
    breasts: int = 0
    breasts_unlabelled: dict[str, int] = field(default_factory=dict)

    @property
    def images(self) -> int:
        """The images in the table."""
        return self.files - sum(self.files_excluded.values())


@dataclass(frozen=True)
class _Stored:
    table_sha256: str
    flow: ImportFlow


def write_import_flow(table: Path, flow: ImportFlow) -> None:
    """Write the counts beside a table that is already written."""
    write_json(table.with_name(IMPORT_FLOW), _Stored(file_digest(table), flow))


def read_import_flow(table: Path) -> ImportFlow | None:
    """The counts of the import that wrote a table. None if there are none, or it has changed."""
    try:
        stored = msgspec.json.decode(table.with_name(IMPORT_FLOW).read_bytes(), type=_Stored)
    except (OSError, msgspec.DecodeError):
        return None
    return stored.flow if has_digest(table, stored.table_sha256) else None
