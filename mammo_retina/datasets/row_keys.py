"""The cells by which a row of someone else's table names its patient, exam and breast."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from mammo_retina.datasets.cells import UNKNOWN
from mammo_retina.datasets.layout import letters
from mammo_retina.datasets.table import Row

KEYS = ("patient_id", "study_id", "accession")

# In a heading, these do not change what it means: "Accession #", "Accession no.", "Acc Nr".
_NUMBERED = "(?:id|no|nr|num|number|identifier)?"
_EXAM = "(?:exam(?:ination)?|study|mammo(?:gram|graphy)?|imaging|screening|acquisition|service)"
_HEADINGS = {
    "patient_id": f"(?:patient|pt|pat|subject)?(?:mrn|medicalrecord){_NUMBERED}|pid"
    f"|(?:patient|pt|pat|subject){_NUMBERED}|(?:hospital|record|chart|nhs)(?:no|number)",
    "accession": f"{_EXAM}?acc(?:ession)?{_NUMBERED}",
    "study_date": f"(?:{_EXAM}date|dateof{_EXAM})(?:[dmy]{{6,8}})?",
    "side": "(?:breast|biopsy|bx|lesion)?(?:side|laterality)(?:lr|rl)?|lr|rl|left(?:or)?right",
    "study_id": "study(?:uid|instanceuid|id)?",
}
_SIDES = {
    "L": r"l|lt|lft|left",
    "R": r"r|rt|rgt|right",
    "LR": r"b|bl|b l|bil|bilat|bilateral|both|lr|rl"
    r"|(l|lt|left) (and )?(r|rt|right)|(r|rt|right) (and )?(l|lt|left)",
}


class RowKeys(NamedTuple):
    """A row's identifiers and date, as they are written. Those that it lacks are empty."""

    patient_id: str = ""
    study_id: str = ""
    accession: str = ""
    date: str = ""


def key_column(heading: str) -> str:
    """One of `KEYS`, `study_date` or `side`, if the heading stands for it, and else nothing."""
    named = (name for name, forms in _HEADINGS.items() if re.fullmatch(forms, letters(heading)))
    return next(named, "")


def parse_keys(row: Row, date_column: str) -> RowKeys:
    cells = [row[name] for name in (*KEYS, date_column)]
    return RowKeys(*["" if cell.lower() in UNKNOWN else cell.removeprefix("'") for cell in cells])


@lru_cache
def parse_sides(text: str) -> str:
    """L, R, LR for both, or nothing if the cell names no side."""
    found = re.findall(r"[a-z]+|\?", unicodedata.normalize("NFKC", text).lower())
    words = " ".join(word for word in found if not word.startswith("breast"))
    return next((sides for sides, names in _SIDES.items() if re.fullmatch(names, words)), "")
