"""An element's value in a plain form. One that is absent or odd is empty, and raises nothing."""

import math
import re
from typing import Any

from pydicom import Dataset, uid
from pydicom.datadict import keyword_dict
from pydicom.multival import MultiValue

_EMPTY = Dataset()


def text(header: Dataset, keyword: str) -> str:
    return str(_value(header, keyword) or "").strip()


def words(header: Dataset, *keywords: str) -> str:
    """The letters and digits of these elements, as capitalised words with one space between."""
    stated = " ".join(text(header, keyword) for keyword in keywords)
    return " ".join(re.findall(r"[^\W_]+", stated.upper()))


def is_yes(header: Dataset, keyword: str) -> bool:
    return words(header, keyword) in ("YES", "Y")


def numbers(header: Dataset, keyword: str) -> list[float]:
    """An element's values; none if it is absent, empty or not numeric."""
    try:
        value = _value(header, keyword)
        values = [float(v) for v in (value if isinstance(value, MultiValue | list) else [value])]
    except (TypeError, ValueError):
        return []
    return values if all(map(math.isfinite, values)) else []


def first_number(header: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(header, keyword)), None)


def items(header: Dataset, keyword: str) -> list[Dataset]:
    return list(_value(header, keyword) or ())


def first_item(header: Dataset, keyword: str) -> Dataset:
    return next(iter(_value(header, keyword) or ()), _EMPTY)


def sop_class(header: Dataset) -> uid.UID:
    return uid.UID(text(header, "SOPClassUID") or announced_class(header))


def announced_class(header: Dataset) -> str:
    return text(header.file_meta, "MediaStorageSOPClassUID")


def _value(header: Dataset, keyword: str) -> Any:
    """As `header.get(keyword)`, which is slow to find that an element is absent."""
    tag = keyword_dict[keyword]
    return header[tag].value if tag in header.keys() else None  # noqa: SIM118
