"""The names that `export` gives to images and exams, by which a model's scores find their way back.

A name tells nothing of the patient. It changes with the original file, so that the scores of one
export never pass for those of another.
"""

import os
import re
from pathlib import Path

from mammo_retina.digests import digest_of
from mammo_retina.domain.exam import Identified
from mammo_retina.domain.identity import VIEWS

# The column of an export's table that holds an exam's place in NYU's list, as `3 of 120`.
NYU_INDEX = "nyu_index"

# The letters keep a spreadsheet from taking it for a number.
_EXPORT_ID = re.compile(r"img[0-9a-f]{16}(?=$|[_.])")
_PLACE = re.compile(r"(\d+) of (\d+)")


def export_id(original: Path) -> str:
    """An ID from the file's place, size and time, since joining scores must not decode pixels."""
    try:
        status = original.stat()
        version = status.st_size, status.st_mtime_ns
    except OSError:
        version = 0, 0
    return f"img{digest_of((os.path.abspath(original), version))[:16]}"


def export_name(image: Identified) -> str:
    """The exported file's name, without `.png`."""
    known = image.identity
    parts = export_id(image.path), known.side, known.view if known.view in VIEWS else ""
    return "_".join(filter(None, parts))


def export_id_in(name: str) -> str:
    """The ID that an exported file's name starts with. Any other name has none."""
    return found[0] if (found := _EXPORT_ID.match(name)) else ""


def format_place(index: int, exams: int) -> str:
    return f"{index} of {exams}"


def parse_place(cell: str) -> tuple[int, int] | None:
    """An exam's index, counted from 0, and the length of its list."""
    return (int(found[1]), int(found[2])) if (found := _PLACE.fullmatch(cell)) else None
