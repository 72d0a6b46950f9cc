"""A patient's name and birth date, which tell two women apart and are never written down."""

import hmac
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mammo_retina.domain.ids import is_placeholder

Details = tuple[str, str]


@dataclass(frozen=True)
class Person:
    """A name and a birth date, held in memory only. Either may be unknown.

    The class has no dataclass fields on purpose. So `repr`, `==`, `asdict`, JSON and pickle all see
    an empty `Person`, and no table, store or record can give the details away, even as a hash.
    """

    _details = ("", "")

    @classmethod
    def of(cls, name: str, birth_date: str) -> "Person":
        """A person from DICOM's text. Case, accents and the order of names do not count."""
        digits = re.sub(r"\D", "", birth_date)
        return cls.from_sealed((_plain_name(name), digits if digits.strip("0") else ""))

    @classmethod
    def from_sealed(cls, details: Sequence[str]) -> "Person":
        """A person from what `sealed` gave. Compare her only with others sealed by the same key."""
        person = cls()
        object.__setattr__(person, "_details", tuple(details))
        return person

    def sealed(self, key: bytes) -> Details:
        """Keyed digests of the details, which may be stored wherever the key is not."""
        name, born = (
            text and hmac.digest(key, text.encode(errors="replace"), "sha256")[:8].hex()
            for text in self._details
        )
        return name, born

    def differs_from(self, other: "Person") -> bool:
        """Whether both have a name or both a birth date, and these differ."""
        pairs = zip(self._details, other._details, strict=True)
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)

    def __bool__(self) -> bool:
        return any(self._details)

    def __reduce__(self) -> tuple[type["Person"], tuple[()]]:
        return Person, ()


def people_among(persons: Sequence[Person]) -> list[int]:
    """Number the different people from 0, in the order in which they first appear.

    A missing name or birth date is filled in where only one fits. An entry that could be either of
    two people gets a number of its own.
    """
    stated = [person._details for person in persons]
    if len(distinct := set(stated)) == 1:
        return [0] * len(stated)
    names: dict[str, set[str]] = defaultdict(set)
    births: dict[str, set[str]] = defaultdict(set)
    for name, born in distinct:
        names[born] |= {name} - {""}
        births[name] |= {born} - {""}
    filled = {
        (name, born): (
            name or _only(names[born] | names[""]),
            born or _only(births[name] | births[""]),
        )
        for name, born in distinct - {("", "")}
    }
    known = set(filled.values())
    filled["", ""] = known.pop() if len(known) == 1 else ("", "")
    numbers: dict[Details, int] = {}
    return [numbers.setdefault(filled[details], len(numbers)) for details in stated]


def _only(values: set[str]) -> str:
    return min(values) if len(values) == 1 else ""


def _plain_name(name: str) -> str:
    # After an equals sign, DICOM repeats the name in another script.
    written = next((form for form in name.split("=") if form.strip("^ ")), "")
    if is_placeholder(written):
        return ""
    parts = re.split(r"[\s^,-]+", unicodedata.normalize("NFKD", written).casefold())
    return " ".join(sorted(filter(None, ("".join(filter(str.isalnum, part)) for part in parts))))
