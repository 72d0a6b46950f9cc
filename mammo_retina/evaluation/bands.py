"""Bands for a column of numbers, such as age."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np

from mammo_retina.datasets.cells import UNKNOWN
from mammo_retina.errors import InputError, some_of

# A column with no more values than this has a group for each.
MAX_PLAIN_VALUES = 10
_BANDS = re.compile(r"(.+):(each|-?\d+(?:\.\d+)?(?:, ?-?\d+(?:\.\d+)?)*)")
# DICOM writes an age as 061Y, and de-identified tables end theirs with 90+ or >89.
_NUMBER = re.compile(r"[<>≤≥]?=? ?(-?\d+(?:[.,]\d+)?) ?[+yY]?")
_NAMES_A_THING = re.compile(r"(^|[\W_])(site|cent(re|er)|machine|scanner|reader|fold|id|code)$")


def split_bands(column: str) -> tuple[str, list[float] | None]:
    """The name and the cuts in `age:50,60`. They are empty in `site:each`, and else None."""
    if not (given := _BANDS.fullmatch(column)):
        return column, None
    return given[1], [] if given[2] == "each" else sorted(set(map(float, given[2].split(","))))


def banded(column: str, texts: Counter[str], cuts: Sequence[float] | None) -> dict[str, str]:
    """Each text's band, from the lowest up. Empty if the column is to have no bands.

    Without `cuts`, a column of many numbers is cut at round ones. An unknown value has no band.
    """
    known = {text: _NUMBER.fullmatch(text) for text in texts if text.lower() not in UNKNOWN}
    numbers = {text: float(found[1].replace(",", ".")) for text, found in known.items() if found}
    if cuts and (words := known.keys() - numbers.keys()):
        raise InputError(f"--by {column} has bands, but {some_of(words)} is not a number")
    if cuts is None and len(numbers) == len(known) and not _NAMES_A_THING.search(column):
        cuts = _round_cuts(list(numbers.values()), [texts[text] for text in numbers])
    if not cuts:
        return {}
    names = _names(cuts, all(number.is_integer() for number in (*numbers.values(), *cuts)))
    ascending = sorted(numbers, key=numbers.__getitem__)
    bands = {text: names[bisect_right(cuts, numbers[text])] for text in ascending}
    return bands | dict.fromkeys(texts.keys() - bands.keys(), "")


def _round_cuts(values: Sequence[float], counts: Sequence[int]) -> list[float]:
    """Up to four multiples of 1, 2 or 5 times a power of ten, among the middle 90 % of values."""
    if len(set(values)) <= MAX_PLAIN_VALUES:
        return []
    low, high = np.quantile(values, [0.05, 0.95], weights=counts, method="inverted_cdf").tolist()
    if low == high:
        low, high = min(values), max(values)
    powers = count(math.floor(math.log10(high - low)) - 1)
    steps = (digit * 10.0**power for power in powers for digit in (1, 2, 5))
    step = next(step for step in steps if high // step - low // step <= 4)
    return [round(n * step, 12) for n in range(int(low // step) + 1, int(high // step) + 1)]


def _names(cuts: Sequence[float], are_whole: bool) -> list[str]:
    def between(low: float, high: float) -> str:
        if not are_whole:
            return f"{low:g} to under {high:g}"
        return f"{low:g} to {high - 1:g}" if high - low > 1 else f"{low:g}"

    inner = (between(low, high) for low, high in pairwise(cuts))
    return [f"under {cuts[0]:g}", *inner, f"{cuts[-1]:g} and over"]
