"""Reading a table of scores, ours or another tool's, into rows of one form."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from mammo_retina.datasets.cells import BOX_COLUMNS, UNKNOWN, parse_number
from mammo_retina.datasets.exporting.names import export_id_in
from mammo_retina.datasets.layout import Expected, column_name, find_layout, letters
from mammo_retina.datasets.records import grids_of
from mammo_retina.datasets.row_keys import KEYS, RowKeys, key_column, parse_keys, parse_sides
from mammo_retina.datasets.table import Row, Table, read_table
from mammo_retina.domain.identity import identity_in_name, view_in
from mammo_retina.errors import InputError, raise_row_errors

Level = Literal["image", "breast", "exam"]

# The first that holds a number is taken. The last two are NYU's and Mirai's.
_SCORES = ("cancer_score", "score", "mass_score", "malignant_pred", "1_year_risk")
_NYU_SIDES = {"left_malignant": "L", "right_malignant": "R"}
_NUMERIC = (*_SCORES, *_NYU_SIDES, "cancer")
_FILES = ("path", "image_index", "image_id")
_UID, _FIRST_IMAGE = "sop_instance_uid", "first_image"
_MIRAI_KEY, _RSNA_KEY = "patient_exam_id", "prediction_id"
_BOXES = {*BOX_COLUMNS, "bbox", "box"}
_NAMES = {letters(name): name for name in (*_NUMERIC, *_FILES, _FIRST_IMAGE, _MIRAI_KEY, _RSNA_KEY)}
_NAMES |= dict.fromkeys(("sopinstanceuid", "instanceuid", "sopuid"), _UID)


class ScoreRow(NamedTuple):
    """One score, and all that its row says of whose it is.

    Attributes:
        file: The path or name of the image, or of any image of the breast or exam.
        place: The exam's index in NYU's list, for a table that has nothing else.
    """

    line: int
    score: float | None
    keys: RowKeys = RowKeys()
    sides: str = ""
    view: str = ""
    file: str = ""
    uid: str = ""
    place: int | None = None


_SUBJECT = attrgetter(*(name for name in ScoreRow._fields if name not in ("line", "score")))


@dataclass(frozen=True)
class ScoreTable:
    """`column` is the heading that the scores were taken from."""

    path: Path
    level: Level
    column: str
    rows: Sequence[ScoreRow]

    @property
    def subjects(self) -> Hashable:
        """All that says whose the scores are. A row's path counts from the table's folder."""
        folder = self.path.parent if any(row.file for row in self.rows) else None
        return self.level, folder, tuple(map(_SUBJECT, self.rows))


def holds_scores(table: Path) -> bool:
    """Whether a table's columns are those of scores, and not of boxes. Only its top is read."""
    layout = find_layout(grids_of(table), Expected((), _NUMERIC, (), _column_of))
    columns = layout.columns if layout.header else ()
    return bool(_score_columns(columns)) and _BOXES.isdisjoint(columns)


def means_something_among_scores(heading: str) -> bool:
    """Whether a table of scores would read this column: as a score, a box, or whose row it is."""
    return letters(heading) in {*_NAMES, *_BOXES} or bool(key_column(heading))


def read_score_table(path: Path) -> ScoreTable:
    table = read_table(path, (), _NUMERIC, naming=_column_of)
    column, level = _score_column(table), _level(table)
    rows: list[ScoreRow] = []
    problems = []
    for position, row in enumerate(table.rows):
        try:
            rows += _nyu_breasts(row, position) if column in _NYU_SIDES else [_parse(row, column)]
        except ValueError as error:
            problems.append((row.line, str(error)))
    raise_row_errors(path, problems)
    return ScoreTable(path, level, ", ".join(_NYU_SIDES) if column in _NYU_SIDES else column, rows)


def _column_of(heading: str) -> str:
    if name := _NAMES.get(letters(heading)) or key_column(heading):
        return name
    name = column_name(heading)
    return name if name in ("path", "view", "score", *_BOXES) else heading.lower()


def _score_columns(columns: Sequence[str]) -> list[str]:
    """Anywhere but in an entry to RSNA's challenge, `cancer` is the truth and no score."""
    usable = (*_SCORES, *_NYU_SIDES, *(["cancer"] if _RSNA_KEY in columns else []))
    return [name for name in usable if name in columns]


def _score_column(table: Table) -> str:
    if table.layout.header is None:
        raise InputError(f"{table.path} has no header, such as patient_id,side,cancer_score")
    if not _BOXES.isdisjoint(table.columns):
        raise InputError(f"{table.path} holds boxes, not a score for each image, breast or exam")
    if not (columns := _score_columns(table.columns)):
        raise InputError(f"{table.path} needs a column cancer_score or score; {_headings(table)}")
    for column in columns:
        if any(row[column].lower() not in UNKNOWN for row in table.rows):
            return column
    raise InputError(f"{table.path} has no score in its column {' or '.join(columns)}")


def _level(table: Table) -> Level:
    columns = set(table.columns)
    if columns.isdisjoint({*_FILES, _UID, _FIRST_IMAGE, *KEYS, _MIRAI_KEY, _RSNA_KEY, *_NYU_SIDES}):
        raise InputError(
            f"{table.path} needs a column that says whose each score is: path, sop_instance_uid, "
            f"accession, study_id or patient_id; {_headings(table)}"
        )
    if not columns.isdisjoint({*_FILES, _UID, "view"}):
        return "image"
    return "exam" if columns.isdisjoint({"side", _RSNA_KEY, *_NYU_SIDES}) else "breast"


def _headings(table: Table) -> str:
    return f"it has {', '.join(table.columns)}"


def _parse(row: Row, column: str) -> ScoreRow:
    keys, sides = _keys(row), parse_sides(row["side"])
    file = next(filter(None, map(row.get, (*_FILES, _FIRST_IMAGE))), "")
    if key := row[_RSNA_KEY]:
        if not (breast := re.fullmatch(r"(.+)[_-]([LR])", key, re.IGNORECASE)):
            raise ValueError(f"{_RSNA_KEY} ({key}) is not a patient and a side, such as 10008_L")
        keys, sides = keys._replace(patient_id=breast[1]), breast[2].upper()
    if key := row[_MIRAI_KEY]:
        patient, tab, exam = key.partition("\t")
        if not tab:
            raise ValueError(f"{_MIRAI_KEY} ({key}) is not two IDs with a tab between them")
        # `export` names an exam after one of its images.
        keys, file = keys._replace(patient_id=patient, study_id=exam), export_id_in(exam)
        keys = RowKeys() if file else keys
    if view := row["view"]:
        sides, view = sides or identity_in_name(Path(view)).side, view_in(view)
    return ScoreRow(row.line, _score(row, column), keys, sides, view, file, row[_UID])


def _nyu_breasts(row: Row, position: int) -> Iterator[ScoreRow]:
    """The models in NYU's collection differ in whether they number their rows."""
    keys, index = _keys(row), row.get("index", str(position))
    if not index.isdecimal():
        raise ValueError(f"index ({index}) is not a whole number")
    place = None if any(keys) else int(index)
    for column, side in _NYU_SIDES.items():
        yield ScoreRow(row.line, _score(row, column), keys, side, place=place)


def _keys(row: Row) -> RowKeys:
    return parse_keys(row, "study_date" if "study_date" in row else "date")


def _score(row: Row, column: str) -> float | None:
    return None if row[column].lower() in UNKNOWN else parse_number(row, column)
