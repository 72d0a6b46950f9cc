"""The values in a table's cells. Each parser raises `ValueError` with the cause."""

import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from mammo_retina.datasets.dates import date_readings, orders_shown
from mammo_retina.datasets.layout import FRACTION_OR_THOUSANDS, Layout
from mammo_retina.datasets.table import PathResolver, Row
from mammo_retina.domain.boxes import Box
from mammo_retina.domain.identity import (
    ImageIdentity,
    identity_in_name,
    modifiers_in,
    side_in,
    view_in,
)
from mammo_retina.imaging.formats import IMAGE_SUFFIXES

BOX_COLUMNS = ("x1", "y1", "x2", "y2")
UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", "-", "?"}
NO_FINDING = {*UNKNOWN, "normal", "no finding", "no mass", "negative"}
# 1 where `source` is only the name of a pooled table's folder, which never separates patients.
SOURCE_IS_FOLDER = "source_is_folder"
# What labelling tools call the angle of a box, or of the view that it was drawn on.
ANGLES = ("rotation", "angle", "image_rotation")
FRACTIONS = "under a pixel; are these fractions of the image size? Give pixels"
_DATE_WITH_SLASHES = re.compile(r"\d\d?/\d\d?/\d{4}")
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "x"), True),
    **dict.fromkeys(("false", "f", "no", "n"), False),
}
_CANCER_WORDS = {
    **dict.fromkeys(("cancer", "positive", "pos"), True),
    **dict.fromkeys(("no cancer", "negative", "neg", "normal", "healthy"), False),
}
_BIRADS = re.compile(r"(?:bi[-_ ]?rads)?[-_: ]*([0-6]|i{1,3}|iv|vi?)(?:[.,]0+| ?[abc])?")
_DENSITY = re.compile(r"(?:density|acr|bi[-_ ]?rads)?[-_: ]*([0-4a-d]|i{1,3}|iv)(?:[.,]0+)?")
_RANKS = {
    numeral: rank
    for numerals in ("1 2 3 4 5 6", "i ii iii iv v vi", "a b c d")
    for rank, numeral in enumerate(numerals.split(), 1)
}
# Thousands that are set apart by a space or an apostrophe, or that a decimal mark follows.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([\s']\d{3}([.,]\d+)?|,\d{3}\.\d+|\.\d{3},\d+)")
_GROUP_MARK = re.compile(r"[\s']|[.,](?=\d{3}[.,])")


def parse_number(row: Row, column: str) -> float:
    text = row[column]
    if not text:
        raise ValueError(f"{column} is empty")
    doubtful = text[-4:-3] in (".", ",") and FRACTION_OR_THOUSANDS.fullmatch(text)
    if doubtful and not row.layout.is_decimal_mark(doubtful[1]):
        raise ValueError(
            f"{column} ({text}) is ambiguous: is '{doubtful[1]}' a decimal mark or a thousands "
            f"separator? Write {text}0 or {text.replace(doubtful[1], '')}"
        )
    number = _as_float(text)
    if not math.isfinite(number):
        raise ValueError(f"{column} ({text}) is not a number")
    return number


def parse_box(row: Row) -> Box | None:
    """The row's box, or None in the row of an image without any."""
    if not row["path"]:
        raise ValueError("the path is empty")
    if "class_name" not in row and len(row) < len(BOX_COLUMNS):
        raise ValueError("too few columns; an image without a box is written as path,,,,,")
    if row["x1"].lower() in UNKNOWN and all(row[c].lower() in UNKNOWN for c in BOX_COLUMNS):
        if row["class_name"].lower() in NO_FINDING:
            return None
        raise ValueError(f"there is a class ({row['class_name']}) but no box")
    x1, y1, x2, y2 = box = tuple([parse_number(row, column) for column in BOX_COLUMNS])
    for axis, start, end in (("x", x1, x2), ("y", y1, y2)):
        if end <= start:
            if is_in_fractions(box):
                raise ValueError(f"the box is {FRACTIONS}")
            raise ValueError(
                f"{axis}2 ({end:g}) is not greater than {axis}1 ({start:g}); "
                "are these columns width and height?"
            )
    _refuse_angles(row)
    if not row["class_name"]:
        raise ValueError("class_name is empty; a box needs a name after it, such as mass")
    return x1, y1, x2, y2


def _refuse_angles(row: Row) -> None:
    for column in ANGLES:
        if row[column] and is_turned(row[column]):
            raise ValueError(
                f"{column} is {row[column]}, but a box must be upright in the stored image; "
                "if the column means something else, rename it"
            )


def stated_size(cells: Mapping[str, str], box: Box) -> tuple[int, int] | None:
    """The size of the picture that a box was drawn on, if `width` and `height` can only be that."""
    width, height = (
        _as_float(cells.get(f"image_{side}") or cells.get(side, "")) for side in ("width", "height")
    )
    x1, y1, x2, y2 = box
    holds_box = 1 <= x2 <= width < math.inf and 1 <= y2 <= height < math.inf
    is_the_boxs = width <= x2 - x1 + 1 and height <= y2 - y1 + 1
    return (round(width), round(height)) if holds_box and not is_the_boxs else None


def is_turned(angle: str) -> bool:
    """Whether a labelling tool's angle, in degrees or radians, is anything but none."""
    return angle.lower() not in UNKNOWN and _as_float(angle.rstrip("°")) % 360 != 0


def is_in_fractions(box: Sequence[float]) -> bool:
    """A box in fractions of the image may overhang it a little."""
    return min(box) > -0.5 and max(box) < 1.5


def notes_among_paths(
    doubtful: Sequence[str], certain: Sequence[str], resolve: PathResolver
) -> list[str]:
    """The `doubtful` path cells that are titles or footnotes, judged by how the `certain` look.

    A spreadsheet pads such a line with commas, so that it reads as an image without a box.
    """
    if not (unusual := [cell for cell in doubtful if _suffix(cell) not in IMAGE_SUFFIXES]):
        return []
    usual = certain or [cell for cell in doubtful if _suffix(cell) in IMAGE_SUFFIXES]
    usual = usual or [cell for cell in doubtful if _top_folder(cell) is not None]
    suffixes = set(map(_suffix, usual)) - {""}
    tops = {"..", ".", *map(_top_folder, usual)} - {None}
    without_suffix = [cell for cell in usual if _suffix(cell) not in IMAGE_SUFFIXES]
    spaces_are_usual = any(" " in cell for cell in without_suffix)
    bare_is_usual = not usual or None in map(_top_folder, without_suffix)

    def is_note(cell: str) -> bool:
        top = _top_folder(cell)
        if _suffix(cell) in suffixes or top in tops:
            return False
        is_prose = (" " in cell and not spaces_are_usual) or _DATE_WITH_SLASHES.fullmatch(cell)
        return bool(is_prose or (top is None and not bare_is_usual))

    return [cell for cell in unusual if is_note(cell) and not os.path.lexists(resolve(cell))]


def _suffix(cell: str) -> str:
    return os.path.splitext(cell)[1].lower()


def _top_folder(cell: str) -> str | None:
    top, separator, _ = cell.replace("\\", "/").partition("/")
    return top if separator else None


def parse_identity(row: Row) -> ImageIdentity:
    """What a row says of its image's patient, study, side and view."""
    side, view, modifiers = _side_and_view(row["side"], row["view"], row["modifiers"])
    return ImageIdentity(
        patient_id=_stated(row["patient_id"]),
        study_id=_stated(row["study_id"]) or _stated(row["exam_id"]),
        study_date=_iso_date(_stated(row["study_date"]), row.layout),
        accession=_stated(row["accession"]),
        side=side,
        view=view,
        modifiers=modifiers,
        source="" if row[SOURCE_IS_FOLDER] == "1" else row["source"],
        person_number=int(number) if (number := row["person_number"]).isdecimal() else 0,
    )


def parse_flag(row: Row, column: str) -> bool | None:
    """Yes or no, however it is written, and None for an empty cell."""
    text = row[column]
    if text.lower() in UNKNOWN:
        return None
    if (flag := yes_or_no(text, cancer=column == "cancer")) is None:
        raise ValueError(f"{column} ({text}) is not 1, 0 or empty")
    return flag


@lru_cache
def yes_or_no(text: str, *, cancer: bool) -> bool | None:
    """Whether there is `cancer` may also be written as a pathology, or as positive and negative."""
    flag = _FLAGS.get(text.lower(), {1.0: True, 0.0: False}.get(_as_float(text)))
    return (
        _CANCER_WORDS.get(text.lower(), parse_pathology(text)) if cancer and flag is None else flag
    )


@lru_cache
def parse_pathology(text: str) -> bool | None:
    """Whether it says malignant or benign. Anything else, such as `atypical`, is unknown."""
    words = re.sub(r"[\s_-]+", " ", text.lower()).strip(" .")
    if words in ("malignant", "malignancy", "malign", "malig", "m"):
        return True
    return (
        False
        if re.fullmatch(r"b|benign( \(?(with|without|w/o|no) call ?back\)?)?", words)
        else None
    )


@lru_cache
def _side_and_view(side: str, view: str, modifiers: str) -> tuple[str, str, tuple[str, ...]]:
    """A view such as `RCC` gives the side too."""
    in_view = identity_in_name(Path(view)).side
    return side_in(side) or in_view, view_in(_stated(view)), modifiers_in(f"{view} {modifiers}")


def _stated(text: str) -> str:
    return "" if text.lower() in UNKNOWN else text


def _iso_date(text: str, layout: Layout) -> str:
    """YYYY-MM-DD. An ambiguous date stays as written, which still tells visits apart."""
    if not text:
        return ""
    readings = date_readings(text)
    if len(set(readings.values())) > 1:
        orders = _date_orders(layout)
        return readings[min(orders)] if len(orders) == 1 else text
    return min(readings.values(), default=text)


@lru_cache(maxsize=4)
def _date_orders(layout: Layout) -> set[str]:
    column = layout.columns.index("study_date")
    return orders_shown(cells[column] for _, cells in layout.body() if column < len(cells))


@lru_cache
def parse_birads(text: str) -> int | None:
    """0 to 6, where 0 ("incomplete") is no point on the scale. 4a, 4b and 4c are 4."""
    if text.lower() in UNKNOWN:
        return None
    if match := _BIRADS.fullmatch(text.lower()):
        return _RANKS.get(match[1], 0)
    raise ValueError(f"birads ({text}) is not a BI-RADS category from 0 to 6")


@lru_cache
def parse_density(text: str) -> int | None:
    """1 to 4, from a number or a letter. 0 means unknown, as in CBIS-DDSM."""
    if text.lower() in UNKNOWN:
        return None
    if match := _DENSITY.fullmatch(text.lower()):
        return _RANKS.get(match[1])
    raise ValueError(f"density ({text}) is not 1 to 4 or A to D")


def _as_float(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if _GROUPED.fullmatch(text):
        text = _GROUP_MARK.sub("", text)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
