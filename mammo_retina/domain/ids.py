"""When two spellings are one ID or one source, and when a text is no ID at all."""

import re
import unicodedata
from functools import lru_cache

# What a spreadsheet makes of a long number, whose last digits are then lost.
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}([,. ']\d{3})+)([.,]0{1,2})?")
_BLANKED = (
    "anon(?:ym(?:ous|i[sz]ed|e|isiert)?|imo)?|deid(?:entified)?|pseudonymi[sz]ed|removed|redacted"
    "|hidden|masked|withheld|unknown|unk|none|null|nan|na|empty|blank|missing|dummy|default"
    "|not(?:available|applicable|known|given|provided|specified)|no(?:patient)?(?:id|name)|xxx"
    "|patient(?:id|name)"
)
_PLACEHOLDER = re.compile(f"(?:patient)?(?:(?:{_BLANKED})(?:patient|id|name)?){{1,3}}|x{{3,}}|")


@lru_cache(maxsize=256)
def is_placeholder(text: str) -> bool:
    """Whether a text, like `Anonymous`, only says that there is no ID or name. `Anon7` is an ID."""
    return bool(_PLACEHOLDER.fullmatch(_letters_and_digits(text)))


def same_id(one: str, other: str) -> bool:
    """Whether two IDs differ by no more than their case, or what a spreadsheet does to a number."""
    return one == other or loose_id(one) == loose_id(other)


def loose_id(identifier: str) -> str:
    """The form that all spellings of an ID share. Model files depend on this recipe."""
    if identifier.isascii() and identifier.isdigit():
        return identifier.lstrip("0") or "0"
    plain = unicodedata.normalize("NFKC", identifier).casefold()
    number = _NUMBER.fullmatch(plain)
    return re.sub(r"\D", "", number[1]).lstrip("0") or "0" if number else plain


def unless_rounded(identifier: str) -> str:
    """The ID, or nothing if a spreadsheet has turned it into the likes of 1.2E+11."""
    return "" if ROUNDED.fullmatch(identifier) else identifier


@lru_cache(maxsize=256)
def source_key(source: str) -> str:
    """The form that `St. Mary` and `ST MARY` share. Model files depend on this recipe."""
    return "" if is_placeholder(source) else _letters_and_digits(source)


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
