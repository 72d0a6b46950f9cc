"""Checking that no column of a sheet which is left unread could change a label.

Prose is searched here for the names of cancers, but only to ask the user, and never for a label.
"""

import re
from collections.abc import Iterator, Sequence

from mammo_retina.datasets.cells import UNKNOWN, yes_or_no
from mammo_retina.datasets.dates import date_readings
from mammo_retina.datasets.importers.biopsy_sheet import Sheet, SheetRow
from mammo_retina.datasets.importers.result_terms import Result, plain_result
from mammo_retina.datasets.importers.sheet_columns import (
    CANCER,
    DIAGNOSIS_DATE,
    LAST_FOLLOW_UP,
    RESULT,
    SIDE,
    column_flags,
    refusal,
    split_side,
)
from mammo_retina.datasets.row_keys import parse_sides
from mammo_retina.errors import InputError

Doubt = tuple[int, str]

_TUMOUR = (
    "[ck]ar[cz]inom|sarcom|lymphom|invasive|infiltrating|in.?situ|paget"
    "|(?<![a-z0-9])(?:dcis|idc|ilc|b5[a-c]?|c50|d05)(?![a-z0-9])"
)
_NAMES_TUMOUR = re.compile(_TUMOUR, re.I)
_NAMES_CANCER = re.compile(rf"{_TUMOUR}|cancer|malig|metasta|upgrad|\bca\b", re.I)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")

# What a heading is about. Under one of risk, a cancer is a relative's, a past one or an estimate.
_OF_RISK = re.compile("family|history|hx|risk|score|prob", re.I)
_OF_RESULTS = re.compile(
    "biops|bx|path|histo(?!ry)|cytol|result|outcome|diagnos|dx|surg|excis|final|follow|registry",
    re.I,
)
_OF_OUTCOME = re.compile("outcome|registry|truth", re.I)
_OF_DIAGNOSIS = re.compile("cancer|diagnos|dx|interval|^date$", re.I)
_OF_FOLLOW_UP = re.compile("follow|censor", re.I)
_OF_TIME = re.compile("date|day|month|year|time|when|^age", re.I)
_OF_BIRTH = re.compile("birth|born|dob|d.o.b", re.I)


def check_unread_columns(sheet: Sheet) -> list[Doubt]:
    """Refuse a second result, side or date of diagnosis, unless `--column` has settled that role.

    Returns the line and cause of what is only worth a look.
    """
    columns = sheet.columns
    doubts = list(_unread_times(sheet))
    if SIDE not in columns.named:
        _refuse_other_sides(sheet)
    if DIAGNOSIS_DATE not in columns.named:
        _refuse_other_dates(sheet)
    if columns.named.isdisjoint([RESULT, CANCER]):
        _refuse_benign_cancers(sheet)
        for heading in columns.table.columns:
            if heading not in columns.headings[columns.deciding]:
                doubts += _check_for_results(sheet, heading)
    return doubts


def _check_for_results(sheet: Sheet, heading: str) -> Iterator[Doubt]:
    """Look in one column for signs of a cancer that the row's own result does not give."""
    if _OF_RISK.search(heading) and not _OF_RESULTS.search(heading):
        return
    rows = _stated(sheet.rows, heading)
    results = {cell: plain_result(cell) for cell in {row.cells[heading] for row in rows}}
    suspect = _suspect_cells(heading, results)
    is_of_cancer = _NAMES_CANCER.search(heading) and not _OF_RISK.search(heading)
    is_of_outcome = is_of_cancer or _OF_OUTCOME.search(heading)
    is_diagnosis_date = heading in sheet.columns.headings.get(DIAGNOSIS_DATE, ())
    # A woman's date of diagnosis is often repeated in her other rows.
    repeated = {(row.keys.patient_id, row.cells[heading]) for row in rows if row.may_be_cancer}
    worth_a_look = []
    for row in (row for row in rows if not row.may_be_cancer):
        cell = row.cells[heading]
        is_new = (row.keys.patient_id, cell) not in repeated
        is_ticked = is_of_outcome and yes_or_no(cell, cancer=bool(is_of_cancer))
        is_marked = is_ticked or (is_of_cancer and is_new and _is_date(cell))
        is_negative = row.result is Result.NO_CANCER
        # Beside a 0 under Cancer, prose is what the user has already read.
        is_in_doubt = is_negative and cell in suspect and not row.is_flagged
        if results[cell] is Result.CANCER or is_marked or is_in_doubt:
            raise _second_result(sheet, row, heading)
        if is_diagnosis_date:
            worth_a_look += [row] if is_new and _OF_DIAGNOSIS.search(heading) else []
        elif is_negative and results[cell] is Result.UNLISTED and _NAMES_CANCER.search(cell):
            worth_a_look.append(row)
    for row in worth_a_look[:1]:
        cause = f"{heading} may speak of a cancer in {len(worth_a_look):,} row(s) that give none"
        yield row.line, f"{cause}, as with '{row.cells[heading]}'"


def _suspect_cells(heading: str, results: dict[str, Result]) -> set[str]:
    """Choose those of a column's values that would put a benign result in doubt."""
    kinds = set(results.values())
    open_cells = {cell for cell, result in results.items() if result is not Result.NO_CANCER}
    has_terms = kinds != {Result.UNLISTED} or any(map(_NAMES_CANCER.search, results))
    if Result.CANCER in kinds or (has_terms and _OF_RESULTS.search(heading)):
        return open_cells
    return {
        cell
        for cell in open_cells
        if _NAMES_TUMOUR.search(cell)
        or (results[cell] is Result.UNDECIDED and Result.NO_CANCER in kinds)
    }


def _refuse_benign_cancers(sheet: Sheet) -> None:
    """A 1 under Cancer may be the woman's, and not that of this row's benign breast."""
    flagged = [row for row in sheet.rows if row.is_flagged and row.result is Result.CANCER]
    benign = {words for words in {r.words for r in flagged} if plain_result(words).cancer is False}
    borne_out = {(row.keys, row.sides) for row in flagged if row.words not in benign}
    for row in (row for row in flagged if (row.keys, row.sides) not in borne_out):
        heading = next(h for h in sheet.columns.headings[RESULT] if row.cells[h] == row.words)
        raise _second_result(sheet, row, heading)


def _second_result(sheet: Sheet, row: SheetRow, heading: str) -> InputError:
    role = sheet.columns.deciding
    read = sheet.columns.headings[role]
    says = ", ".join(f"{name} says '{row.cells[name]}'" for name in read)
    return refusal(
        sheet.columns.table,
        f"on line {row.line}, {says}, but {heading} says '{row.cells[heading]}'. "
        f"Pass {column_flags(role, read)} to take the labels from there alone, "
        f"and add {column_flags(role, [heading])} to read that as a result too",
    )


def _refuse_other_sides(sheet: Sheet) -> None:
    """A side that differs from a cancer's may be the side of its biopsy."""
    read = sheet.columns.headings.get(SIDE, ())
    cancers = [row for row in sheet.rows if row.may_be_cancer and row.sides] if read else []
    for heading in sheet.columns.others if cancers else ():
        holds_sides = all(parse_sides(row.cells[heading]) for row in _stated(sheet.rows, heading))
        for row in _stated([r for r in cancers if holds_sides or r.sides == "LR"], heading):
            side = split_side(row.cells[heading])[0]
            if side in ("L", "R") and side != row.sides:
                raise refusal(
                    sheet.columns.table,
                    f"on line {row.line}, {' and '.join(read)} and {heading} give different "
                    f"sides. Name the side of the result with {column_flags(SIDE, [heading])} "
                    f"or {column_flags(SIDE, read)}",
                )


def _refuse_other_dates(sheet: Sheet) -> None:
    """A cancer without a date may be years from the exam, as another column would show."""
    undated = [row for row in sheet.rows if row.may_be_cancer and not row.diagnosis_date]
    read = sheet.columns.headings.get(DIAGNOSIS_DATE, [""])
    for heading in (h for h in sheet.columns.others if not _OF_BIRTH.search(h)):
        is_of_diagnosis = _OF_DIAGNOSIS.search(heading) and not _OF_RISK.search(heading)
        rows = _stated([row for row in undated if is_of_diagnosis or not row.names_exam], heading)
        cells = [row.cells[heading] for row in rows]
        is_of_time = _OF_TIME.search(heading) or all(map(_YEAR.search, cells))
        for row, cell in zip(rows, cells, strict=True):
            if _is_date(cell) or (is_of_time and (_YEAR.search(cell) or date_readings(cell))):
                raise refusal(
                    sheet.columns.table,
                    f"on line {row.line}, {heading} ({cell}) may date the result. Pass "
                    f"{column_flags(DIAGNOSIS_DATE, [heading])}, "
                    f"{column_flags('study_date', [heading])} or, if it is neither, "
                    f"{column_flags(DIAGNOSIS_DATE, read)}",
                )


def _unread_times(sheet: Sheet) -> Iterator[Doubt]:
    """Point to the likes of `Days to diagnosis`, which a user may expect to count."""
    columns = sheet.columns
    for role, about in ((DIAGNOSIS_DATE, _OF_DIAGNOSIS), (LAST_FOLLOW_UP, _OF_FOLLOW_UP)):
        for heading in columns.others if role not in (*columns.named, *columns.headings) else ():
            if about.search(heading) and _OF_TIME.search(heading):
                cause = f"{heading} changes no label; dates do, with --column {role}=HEADING"
                yield columns.table.layout.header_line or 1, cause


def _stated(rows: Sequence[SheetRow], heading: str) -> list[SheetRow]:
    return [row for row in rows if row.cells[heading].lower() not in UNKNOWN]


def _is_date(cell: str) -> bool:
    """Whether a cell is a date under any heading. A bare number may be an ID."""
    return len(re.findall(r"\d+|[^\W\d_]+", cell)) > 2 and bool(date_readings(cell))
