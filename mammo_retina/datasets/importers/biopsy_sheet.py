"""A hospital's sheet of results: a row for each breast or biopsy, and no boxes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.datasets.cells import UNKNOWN, parse_density, yes_or_no
from mammo_retina.datasets.layout import ALIASES, letters
from mammo_retina.datasets.row_keys import KEYS, RowKeys, key_column, parse_keys, parse_sides
from mammo_retina.datasets.table import Cell, Row, Table, column_name, read_table
from mammo_retina.errors import InputError

RESULT = "biopsy_result"

_HEADINGS = {
    RESULT: "(?:final)?(?:biopsy|bx|path(?:ology)?|histo(?:patho)?logy)"
    "(?:result|outcome|diagnosis)s?|(?:final)?(?:pathology|histo(?:patho)?logy)",
    "cancer": "(?:has|is)?(?:cancer|malignant|malignancy)(?:yn|yesno|01|10)?",
    "density": "(?:breast|acr|birads)*density(?:category|ad)?|acr",
    "breast_birads": "(?:breast)?birads(?:category|assessment|score)?|assessment",
}
# These stand in only where no heading is plainer: beside "Exam date", "Date" may be the biopsy's.
_VAGUE_HEADINGS = {
    "study_date": ("date",),
    "side": ("breast",),
    RESULT: ("result", "results", "outcome", "diagnosis", "biopsy", "label"),
}

_MALIGNANT_WORDS = (
    r"malign(ant|ancy)?|malig|cancer|carcinomas?|adenocarcinoma|sarcoma|angiosarcoma|lymphoma"
    r"|invasive|infiltrating|invasion|metasta\w+|dcis|idc|ilc|imc|idca|b5[a-c]?"
)
_MALIGNANT = re.compile(rf"\b({_MALIGNANT_WORDS})\b")
_BENIGN = re.compile(
    r"\b(benign|normal|b2|fibroadenomas?|fibrocystic|cysts?|fibrosis|adenosis|fat necrosis|pash"
    r"|hamartoma|lipoma|mastitis|abscess|duct ectasia|apocrine metaplasia|udh"
    r"|usual ductal hyperplasia|(intraductal )?papilloma)\b"
)
_WORRY = rf"((in situ |ductal |lobular )*({_MALIGNANT_WORDS}|atypia) ?(in situ ?)?)+"
_DENIED = re.compile(
    r"\b(no|non|not|without|neg(ative)? for|free of) ?((evidence|signs?) (of|for) )?"
    rf"{_WORRY}((or|and) {_WORRY})*|\b{_WORRY}(free|negative|absent|not (seen|identified))$"
)
_HEDGED = re.compile(
    r"\?|\b(susp\w*|possibl\w+|probabl\w+|(un)?likely|favou?r\w*|uncertain|indeterminate|equivocal"
    r"|inconclusive|borderline|cannot|exclud\w+|rule[ds]? out|r o|history|hx|previous|prior|pending"
    r"|await\w*|insufficient|inadequate|discordant|vs|versus|potential"
    r"|pre ?(malignant|cancer\w*))\b"
)
_ANY_CANCER = re.compile(r"(?<!invasive )(?<!in situ )(malignan|cancer|carcinoma(?! in situ))")
# Phrases whose words would mislead one by one.
_REWORDED = {
    r"lobular carcinoma in situ": "lcis",
    r"non ?(invasive|infiltrating)": "in situ",
    r"in situ (or|nor) invasive|invasive (or|nor) in situ": "",
    r" +": " ",
}
_HIGH_RISK = re.compile(r"\b(high risk|atypi\w+|adh|alh|fea|lcis|b3|b4|radial scar|phyllodes)\b")
_NEGATION = re.compile(r"\b(no|not|non|without|neg|negative)\b")


@dataclass(frozen=True, eq=False)
class SheetRow:
    """A row of the sheet, parsed.

    Attributes:
        sides: L, R, both, or neither if the cell names none.
        cancer: None if the result is missing or neither benign nor malignant.
        columns: What goes into the table beside its breast's images.
    """

    cells: Row
    keys: RowKeys
    sides: str
    cancer: bool | None
    density: int | None
    columns: dict[str, Cell]

    @property
    def line(self) -> int:
        return self.cells.line


@dataclass(frozen=True)
class Sheet:
    """`doubts` has the line and cause of each cell that was taken as unknown."""

    table: Table
    rows: Sequence[SheetRow]
    doubts: Sequence[tuple[int, str]]


def read_sheet(path: Path) -> Sheet:
    vague = [heading for headings in _VAGUE_HEADINGS.values() for heading in headings]
    table = read_table(path, ("side", RESULT), vague, header_needs=(), naming=_column_of)
    if table.layout.header is None:
        raise InputError(
            f"{path} has no header, such as MRN;Accession;Exam date;Side;Biopsy result"
        )
    has = f"it has {', '.join(filter(None, table.layout.header.cells))}"
    column = {name: _chosen(table, name) for name in _VAGUE_HEADINGS}
    result = "cancer" if "cancer" in table.columns else column[RESULT]
    lacking = {
        "MRN, Accession or StudyInstanceUID": set(KEYS).isdisjoint(table.columns),
        "Side": not column["side"],
        "Biopsy result or Cancer": not result,
    }
    if missing := [name for name, lacks in lacking.items() if lacks]:
        raise InputError(f"{path} needs a column {'; and '.join(missing)}; {has}")
    if not table.rows:
        raise InputError(f"{path} holds no rows")
    _refuse_codes(table, result)

    used = {*KEYS, *column.values(), "cancer", "density"}
    # Another column must not pass for one that the importer writes, such as `view` or `source`.
    others = [c for c in table.columns if c not in used and column_name(c) not in ALIASES]
    others += [c for c in table.columns if c == "breast_birads"]
    doubts: list[tuple[int, str]] = []
    rows = [_sheet_row(row, column, result, others, doubts) for row in table.rows]
    return Sheet(table, rows, doubts)


def parse_result(text: str) -> bool | None:
    """Whether a result says cancer. One that hedges, or says both or neither, is unknown."""
    if (plain := yes_or_no(text, cancer=True)) is not None:
        return plain
    words = " ".join(re.findall(r"[^\W_]+|\?", text.lower()))
    for phrase, plainer in _REWORDED.items():
        words = re.sub(phrase, plainer, words)
    rest = _DENIED.sub(" ", words)
    if _HEDGED.search(words) or _NEGATION.search(re.sub(r"no special type|\w+ neg\w*", "", rest)):
        return None
    if _MALIGNANT.search(rest):
        return None if re.search(r"\b(benign|normal)\b", rest) else True
    if _HIGH_RISK.search(rest):
        return None
    # "No atypia" or "no invasive carcinoma" alone leaves open what was found.
    return False if _BENIGN.search(rest) or _ANY_CANCER.search(words) else None


def _column_of(heading: str) -> str:
    named = (name for name, forms in _HEADINGS.items() if re.fullmatch(forms, letters(heading)))
    return key_column(heading) or next(named, heading.lower())


def _chosen(table: Table, name: str) -> str:
    """The column that holds `name`, if there is any."""
    if name in table.columns:
        return name
    vague = [column for column in table.columns if letters(column) in _VAGUE_HEADINGS[name]]
    if len(vague) > 1:
        raise InputError(
            f"{table.path}: {' and '.join(vague)} could each be the {name.replace('_', ' ')}; "
            f"head the right one {name}"
        )
    return vague[0] if vague else ""


def _refuse_codes(table: Table, column: str) -> None:
    """Refuse numeric codes, since a sheet in which 2 means malignant uses 1 for benign."""
    for row in table.rows:
        if re.fullmatch(r"[2-9]([.,]0+)?", row[column]):
            raise InputError(
                f"{table.path}: the result on line {row.line} is {row[column]}, so the results "
                "seem to be codes; write malignant or benign, or 1 and 0"
            )


def _sheet_row(
    row: Row, column: dict[str, str], result: str, others: list[str], doubts: list[tuple[int, str]]
) -> SheetRow:
    keys = parse_keys(row, column["study_date"])
    cancer = parse_result(row[result])
    if cancer is None and row[result].lower() not in UNKNOWN:
        doubt = f"'{row[result]}' is not plainly benign or malignant, so it counts as unknown"
        doubts.append((row.line, doubt))
    try:
        density = parse_density(_density_category(row["density"]))
    except ValueError as error:
        density = None
        doubts.append((row.line, f"{error}, so it counts as unknown"))
    columns: dict[str, Cell] = {RESULT: row[column[RESULT]], **{c: row[c] for c in others}}
    sides = parse_sides(row[column["side"]])
    return SheetRow(row, keys, sides, cancer, density, columns)


def _density_category(text: str) -> str:
    """Reports give BI-RADS's words for a category, often after its letter."""
    words = ("fatty", "scattered", "heterogen", "extreme")
    named = [letter for letter, word in zip("abcd", words, strict=True) if word in text.lower()]
    return named[0] if len(named) == 1 else text
