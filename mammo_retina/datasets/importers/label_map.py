"""`label-map.csv`: the results that are not on the list, and what the user says they mean."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mammo_retina.datasets.importers.result_terms import (
    ONE_ZERO,
    YES_NO,
    Result,
    listed_result,
    spelling,
)
from mammo_retina.datasets.table import Cell, Row, read_table, write_table
from mammo_retina.errors import raise_row_errors

LABEL_MAP = "label-map.csv"
_COLUMNS = ("value", "cancer")
_ANSWERS = {**ONE_ZERO, **YES_NO, "blank": Result.BLANK}


@dataclass(frozen=True)
class LabelMap:
    """The answered rows of a map, and their results, each by its value's `spelling`."""

    rows: dict[str, Row] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)


def read_label_map(path: Path) -> LabelMap:
    answers, problems = LabelMap(), []
    for row in read_table(path, _COLUMNS).rows:
        if not row["cancer"]:
            continue
        value, answer = spelling(row["value"]), spelling(row["cancer"])
        result = _ANSWERS.get(answer) or listed_result(answer)
        if answer not in _ANSWERS and result is Result.BLANK:  # Such as n/a.
            result = Result.UNDECIDED
        if not value:
            problems.append((row.line, "the value is empty; an empty result is always unknown"))
        elif result is Result.UNLISTED:
            problems.append((row.line, f"cancer ({row['cancer']}) is not 1, 0, unknown or blank"))
        elif answers.results.setdefault(value, result) is not result:
            earlier = answers.rows[value].line
            problems.append((row.line, f"'{row['value']}' has another answer on line {earlier}"))
        else:
            answers.rows.setdefault(value, row)
    raise_row_errors(path, problems)
    return answers


def count_values(values: Iterable[str]) -> dict[str, int]:
    """How often each value occurs, the commonest first, and under its first spelling."""
    first: dict[str, str] = {}
    return dict(Counter(first.setdefault(spelling(v), v) for v in values).most_common())


def write_label_map(path: Path, waiting: Mapping[str, int], *earlier: LabelMap) -> None:
    """Write the values that wait, and below them all earlier answers, so that none is lost."""
    answered = {value: row for answers in earlier for value, row in answers.rows.items()}
    rows: list[dict[str, Cell]] = [
        {**answered.pop(spelling(value), {}), "value": value, "count": count}
        for value, count in waiting.items()
    ]
    rows += map(dict, answered.values())
    columns = dict.fromkeys([*_COLUMNS, "count", *(column for row in rows for column in row)])
    write_table(path, list(columns), rows)
