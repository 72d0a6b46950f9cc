"""Which column of a sheet of results plays which role. Where that is not plain, the user says."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise
from pathlib import Path

from mammo_retina.datasets.cells import UNKNOWN, yes_or_no
from mammo_retina.datasets.layout import letters
from mammo_retina.datasets.row_keys import KEYS, key_column, parse_sides
from mammo_retina.datasets.table import Row, Table, read_table
from mammo_retina.domain.identity import side_in
from mammo_retina.errors import InputError

RESULT, CANCER, SIDE, IMAGE = "biopsy_result", "cancer", "side", "image_id"
DIAGNOSIS_DATE, LAST_FOLLOW_UP = "diagnosis_date", "last_follow_up"

_BIOPSY = "(?:biopsy|bx|path(?:ology)?|histo(?:patho)?logy|cytology)"
_LESION = f"(?:{_BIOPSY}|cancer|tumou?r|surgery)"
_OUTCOME = "(?:results?|outcomes?|diagnos[ie]s|dx)"
_STAGE = r"(?:final|core|surg(?:ical|ery)|excision(?:al)?|first|second|2nd|other|additional|\d)*"
_CANCER = "(?:has|is)?(?:breast)?(?:cancer|malignant|malignancy)(?:yn|yesno|01|10|label)?"
_BIOPSY_SIDE = rf"(?:bside|{_LESION}(?:side|laterality)|(?:side|laterality)of{_LESION})(?:lr|\d)?"


def _date_of(event: str) -> str:
    return rf"(?:{event}\d?date|date(?:of)?{event})(?:\d|[dmy]{{6,8}})?"


# The headings of each role, as `letters`, beside those that `key_column` knows. A later pattern
# stands in only where no earlier one fits: beside "Exam date", "Date" may be the biopsy's.
_HEADINGS: dict[str, tuple[str, ...]] = {
    "patient_id": (),
    "study_id": ("examid",),
    "accession": (),
    IMAGE: ("(?:sop|image)?(?:instance)?uid", "(?:image|img|file)(?:path|name|file)?|path"),
    "study_date": ("date",),
    SIDE: (rf"{_BIOPSY_SIDE}|(?:side|laterality)\d+|breast",),
    "view": ("viewposition|projection",),
    CANCER: (_CANCER,),
    RESULT: (
        rf"(?!path$){_STAGE}(?:{_BIOPSY}\d?(?:{_OUTCOME}|severity)?|{_OUTCOME}){_STAGE}"
        "|label|(?:ground)?truth",
    ),
    DIAGNOSIS_DATE: (
        _date_of("(?:(?:cancer)?(?:diagnosis|dx)|cancer)") + "|diagnosed(?:on)?",
        _date_of("(?:biopsy|bx)"),
        _date_of(f"(?:{_BIOPSY}|procedure|specimen)"),
        _date_of("(?:surgery|operation)"),
    ),
    LAST_FOLLOW_UP: (
        "(?:date(?:of)?)?(?:last(?:known)?(?:followup|fu|contact|seen|visit)"
        "|endoffollowup|followup(?:end|until)|censor(?:ed|ing)?(?=date))(?:date)?",
    ),
    "density": ("(?:breast|acr|birads)*density(?:category|ad)?|acr",),
    "breast_birads": ("(?:breast)?birads(?:category|assessment|score)?|assessment",),
}
ROLES = tuple(_HEADINGS)
# These may have a column for each breast, as in "Left result" and "Right result".
_OF_EACH_SIDE = (CANCER, RESULT, DIAGNOSIS_DATE)
_UNHEADED = re.compile(r"column \d+")


@dataclass(frozen=True)
class SheetColumns:
    """A sheet under its own headings.

    Attributes:
        headings: The headings of each role that it has.
        named: The roles that the user has settled.
    """

    table: Table
    headings: Mapping[str, Sequence[str]]
    named: frozenset[str]

    @property
    def deciding(self) -> str:
        """The role from which labels are read."""
        return CANCER if CANCER in self.headings else RESULT

    @property
    def others(self) -> list[str]:
        """The headed columns that play no role."""
        taken = {heading for headings in self.headings.values() for heading in headings}
        return [c for c in self.table.columns if c not in taken and not _UNHEADED.fullmatch(c)]

    @property
    def names(self) -> dict[str, str]:
        """Each heading's name in what is written: its role, if it has one to itself."""
        roles = {
            headings[0]: role for role, headings in self.headings.items() if len(headings) == 1
        }
        return {heading: roles.get(heading, heading.lower()) for heading in self.table.columns}

    def cells(self, row: Row, role: str) -> list[str]:
        return [row[heading] for heading in self.headings.get(role, ())]

    def stated(self, row: Row, role: str, side: str | None = None) -> str:
        """The first of a role's cells that has a value, and is not of another `side`."""
        headings = self.headings.get(role, ())
        cells = (row[h] for h in headings if side is None or split_side(h)[0] in side)
        return next((cell for cell in cells if cell.lower() not in UNKNOWN), "")

    def means_cancer(self, heading: str) -> bool:
        return heading in self.headings.get(CANCER, ()) or _fits(_CANCER, split_side(heading)[1])

    def is_of_tissue(self, heading: str) -> bool:
        """Whether its results are a pathologist's. Under `Result`, they may be a reader's."""
        return self.means_cancer(heading) or bool(re.search(_BIOPSY, letters(heading)))


def read_columns(path: Path, named: Mapping[str, Sequence[str]]) -> SheetColumns:
    """`named` has the headings that the user gives for a role; an empty one turns the role off."""
    given = {letters(heading): role for role, headings in named.items() for heading in headings}

    def kind(heading: str) -> str:
        role = given.get(letters(heading)) or next((r for r in ROLES if _rank(r, heading)), "")
        is_key = role in (*KEYS, IMAGE)
        return "" if not heading else "key" if is_key else RESULT if role == CANCER else role

    table = read_table(path, ("key", RESULT), ROLES, header_needs=(), naming=kind, as_written=True)
    chosen = {role: _named(table, role, headings) for role, headings in named.items()}
    free = [c for c in table.columns if not any(c in headings for headings in chosen.values())]
    if chosen.get(RESULT):
        chosen.setdefault(CANCER, [])
    for role in ROLES:
        if role not in chosen:
            chosen[role] = _found(table, role, free, is_needed=not chosen.get(CANCER))
    headings = {role: chosen[role] for role in ROLES if chosen[role]}

    missing = []
    if headings.keys().isdisjoint([*KEYS, IMAGE]):
        missing.append(("MRN, Accession or StudyInstanceUID", "patient_id"))
    if headings.keys().isdisjoint([CANCER, RESULT]):
        missing.append(("Biopsy result or Cancer", RESULT))
    if missing:
        raise lacking(table, missing)
    if not table.rows:
        raise InputError(f"{path} holds no rows")
    _refuse_unheaded_results(table, [*chosen[CANCER], *chosen[RESULT]])
    return SheetColumns(table, headings, frozenset(named))


def lacking(table: Table, missing: Sequence[tuple[str, str]]) -> InputError:
    """The refusal of a sheet that lacks columns, each given by its usual headings and its role."""
    flags = " ".join(f"--column {role}=HEADING" for _, role in missing)
    needs = "; and ".join(usual for usual, _ in missing)
    return refusal(table, f"it needs a column {needs}. If it has one, name it with {flags}")


def refusal(table: Table, cause: str) -> InputError:
    headings = ", ".join(c for c in table.columns if not _UNHEADED.fullmatch(c))
    line = table.layout.header_line
    return InputError(f"{table.path}: {cause}. Its headings, on line {line}, are: {headings}")


def column_flags(role: str, headings: Iterable[str]) -> str:
    return " ".join(f"--column {shlex.quote(f'{role}={heading}')}" for heading in headings)


@lru_cache
def split_side(heading: str) -> tuple[str, str]:
    """Split a heading such as `Left result` or `cancer_R` into its side, if any, and the rest."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", heading)
    sides = [side for word in words if (side := side_in(word))]
    if len(sides) != 1:
        return "", heading
    return sides[0], " ".join(w for w in words if not side_in(w) and w.lower() != "breast")


def _fits(pattern: str, heading: str) -> bool:
    return bool(re.fullmatch(pattern, letters(heading)))


def _rank(role: str, heading: str) -> int:
    """How plainly a heading names a role, where higher is plainer and 0 is not at all."""
    patterns = _HEADINGS[role]
    heading = split_side(heading)[1] if role in _OF_EACH_SIDE else heading
    fits = [letters(heading) == letters(role), key_column(heading) == role]
    fits += (_fits(pattern, heading) for pattern in patterns)
    return len(fits) - fits.index(True) if any(fits) else 0


def _named(table: Table, role: str, headings: Sequence[str]) -> list[str]:
    if role not in ROLES:
        raise InputError(f"--column: '{role}' is no role; choose from {', '.join(ROLES)}")
    if role not in (SIDE, RESULT, CANCER) and not _is_one(role, headings):
        raise InputError(f"--column: {role} takes one heading")
    found = []
    for heading in filter(None, headings):
        alike = [column for column in table.columns if letters(column) == letters(heading)]
        if heading not in alike and len(alike) != 1:
            raise refusal(table, f"it has no column '{heading}', which --column names for {role}")
        found.append(heading if heading in alike else alike[0])
    return found


def _found(table: Table, role: str, free: Sequence[str], is_needed: bool) -> list[str]:
    """The columns whose headings name a role. Beside `Cancer`, no result is needed."""
    ranks = {heading: rank for heading in free if (rank := _rank(role, heading))}
    if role == SIDE:
        return _sides(table, list(ranks))
    if role == RESULT:
        return _results(table, list(ranks), is_needed)
    if role == CANCER:  # Of two that could be the label, the plainer heading is not enough.
        found = list(ranks)
        are_rivals = len({_stem(heading, ()) for heading in found}) > 1
    else:
        found = [heading for heading, rank in ranks.items() if rank == max(ranks.values())]
        are_rivals = not _is_one(role, found)
    if are_rivals:
        raise _rivalry(table, role, found)
    return found


def _is_one(role: str, headings: Sequence[str]) -> bool:
    """Whether there is one heading at most, or one for each breast."""
    sides = sorted(split_side(heading)[0] for heading in headings)
    return len(headings) <= 1 or (role in _OF_EACH_SIDE and sides == ["L", "R"])


def _sides(table: Table, headings: list[str]) -> list[str]:
    """The side of the biopsy comes before that of the finding. Two of one kind must agree."""
    sides = {heading: [parse_sides(row[heading]) for row in table.rows] for heading in headings}
    headings = [heading for heading in headings if any(sides[heading])] or headings[:1]
    of_biopsy = [heading for heading in headings if _fits(_BIOPSY_SIDE, heading)]
    of_finding = [heading for heading in headings if heading not in of_biopsy]
    for one, other in (*combinations(of_biopsy, 2), *combinations(of_finding, 2)):
        if any(a and b and a != b for a, b in zip(sides[one], sides[other], strict=True)):
            raise _rivalry(table, SIDE, [one, other])
    return of_biopsy + of_finding


def _results(table: Table, headings: list[str], is_needed: bool) -> list[str]:
    """Columns that differ only in their number, such as Pathology and Pathology 2, are all read."""

    def holds_results(heading: str) -> bool:
        values = {row[heading].lower() for row in table.rows} - UNKNOWN
        if letters(heading) in ("biopsy", "bx"):  # Yes or no says only that one was done.
            return any(yes_or_no(value, cancer=False) is None for value in values)
        return bool(values)

    numbers = [str(number) for number in range(1, len(headings) + 1)]
    headings = list(filter(holds_results, headings)) or (headings if is_needed else [])
    if len({_stem(heading, numbers) for heading in headings}) <= 1:
        return headings
    if is_needed:
        raise _rivalry(table, RESULT, headings)
    return []


def _refuse_unheaded_results(table: Table, read: Sequence[str]) -> None:
    """A result's heading that was merged over several columns leaves the others without one."""
    for left, right in pairwise(table.columns):
        if left in read and _UNHEADED.fullmatch(right) and any(row[right] for row in table.rows):
            raise refusal(table, f"the column after {left} holds values; give it a heading")


def _stem(heading: str, numbers: Collection[str]) -> tuple[bool, str]:
    """What the headings of one series share. A number such as a year makes a new series."""
    side, rest = split_side(heading)
    return bool(side), re.sub(r"\d+", lambda n: "" if n[0] in numbers else n[0], letters(rest))


def _rivalry(table: Table, role: str, rivals: Sequence[str]) -> InputError:
    advice = f"Choose with {column_flags(role, rivals[:1])}"
    if role in (RESULT, CANCER):
        advice += ", or repeat the flag to read several"
    elif role in (SIDE, DIAGNOSIS_DATE):
        advice += ". If they are of different biopsies, give each biopsy a row instead"
    return refusal(table, f"{' and '.join(rivals)} could each be the {role}. {advice}")
