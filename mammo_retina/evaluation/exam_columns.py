"""The columns that say something of a whole exam: a reader's recall, and a sampling weight."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mammo_retina.datasets.cells import UNKNOWN, parse_number, yes_or_no
from mammo_retina.datasets.table import Row
from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.exam import Exam
from mammo_retina.errors import InputError, raise_row_errors

Exams = Sequence[Exam[AnnotatedImage]]

_TABLE = Path("the annotations")
_RECALL_WORDS = {"recall": True, "recalled": True, "no recall": False, "not recalled": False}


def check_exam_columns(exams: Exams, readers: Sequence[str], weight: str) -> None:
    """Raise `InputError` for a column that cannot be used, before any model has run."""
    columns = set[str]().union(*(image.columns for exam in exams for image in exam.images))
    for flag, column in (*(("--reader", one) for one in readers), ("--weight", weight)):
        if column and column not in columns:
            known = ", ".join(sorted(columns))
            raise InputError(f"{flag}: the table has no column {column}; it has {known}")
    for column in readers:
        recalls = recalls_of(exams, column)
        if np.isnan(recalls).any() and 0 not in recalls:
            raise InputError(
                f"--reader {column}: an empty cell means that she did not read the exam, and no "
                "exam has a 0. Write 0 for those that she did not recall"
            )
    if weight:
        weights_of(exams, weight)


def recalls_of(exams: Exams, column: str) -> Floats:
    """1 if any of an exam's rows is recalled, NaN if none has a value, and else 0."""
    recalls, problems = [], []
    for exam in exams:
        recall = math.nan
        for line, text, _ in _cells(exam, column):
            if (flag := _RECALL_WORDS.get(text.lower(), yes_or_no(text, cancer=False))) is None:
                problems.append((line, f"{column} ({text}) is not 1, 0 or empty"))
            recall = float(bool(flag) or recall == 1)
        recalls.append(recall)
    raise_row_errors(_TABLE, problems)
    return np.array(recalls, np.float64)


def weights_of(exams: Exams, column: str) -> Floats:
    """Each exam's weight, which must be above 0, and the same in those rows that have one."""
    weights, problems = [], []
    for exam in exams:
        try:
            weights.append(_weight(exam, column))
        except ValueError as error:
            problems.append((exam.images[0].line, str(error)))
    raise_row_errors(_TABLE, problems)
    return np.array(weights, np.float64)


def _weight(exam: Exam[AnnotatedImage], column: str) -> float:
    rows = {text: row for _, text, row in _cells(exam, column)}
    given = {parse_number(r, column) if isinstance(r, Row) else float(t) for t, r in rows.items()}
    if len(given) != 1:
        found = " and ".join(rows) or "none"
        raise ValueError(f"an exam needs one {column}, and this row's exam has {found}")
    if (weight := given.pop()) <= 0:
        raise ValueError(f"{column} ({weight:g}) is not above 0")
    return weight


def _cells(exam: Exam[AnnotatedImage], column: str) -> Iterator[tuple[int, str, object]]:
    """The line, the cell and the whole row, for each of the exam's rows that has a value."""
    for image in exam.images:
        rows: tuple[AnnotatedImage | Lesion, ...] = (image, *image.lesions, *image.ignored)
        for row in rows:
            if (text := row.columns.get(column, "")).lower() not in UNKNOWN:
                yield row.line, text, row.columns
