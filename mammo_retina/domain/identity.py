"""Whose image a file is, and which view of which breast it shows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, reduce
from operator import attrgetter
from pathlib import Path
from typing import Any

from mammo_retina.domain.ids import is_placeholder, same_id, source_key, unless_rounded
from mammo_retina.domain.person import Person

# In the order in which they hang.
VIEWS = ("CC", "MLO", "ML", "LM", "LMO", "XCC", "XCCL", "XCCM", "FB", "SIO", "ISO")
STANDARD_VIEWS = frozenset({"CC", "MLO"})
OBLIQUE_OR_LATERAL = frozenset({"MLO", "ML", "LM", "LMO"})
SPOT, MAGNIFIED, IMPLANT_DISPLACED = "spot", "magnified", "implant displaced"
PARTIAL, OTHER_MODIFIER = "partial", "other modifier"

_SIDES = {"R": "R", "RT": "R", "RIGHT": "R", "L": "L", "LT": "L", "LEFT": "L"}
_SPELLED_OUT_VIEWS = {"CRANIOCAUDAL": "CC", "MEDIOLATERALOBLIQUE": "MLO", "MEDIOLATERAL": "ML"}
# The 14 view modifiers of DICOM (CID 4015), a part of a view, and a code that is not among them.
_MODIFIER_WORDS = {
    SPOT: "spot(?: compression)?",
    MAGNIFIED: "mag(?:nified|nification)?",
    IMPLANT_DISPLACED: "implant displaced|eklund",
    "anterior compression": "anterior compression",
    "axillary tail": "axillary tail",
    "axillary tissue": "axillary tissue",
    "cleavage": "cleavage",
    "inframammary fold": "infra mammary fold",
    "nipple in profile": "nipple in profile",
    "rolled inferior": "rolled inferior(?:ly)?",
    "rolled lateral": "rolled lateral(?:ly)?",
    "rolled medial": "rolled medial(?:ly)?",
    "rolled superior": "rolled superior(?:ly)?",
    "tangential": "tangential",
    PARTIAL: "partial(?: view)?",
    OTHER_MODIFIER: "other modifier|rolled(?! (?:inf|lat|med|sup))",
}
# Unlike \b, these take an underscore for the end of a word.
_START, _END = r"(?<![^\W_])", r"(?![^\W_])[\W_]*"
_MODIFIERS = {
    name: re.compile(f"{_START}(?:{words}){_END}".replace(" ", r"[\W_]?"), re.IGNORECASE)
    for name, words in _MODIFIER_WORDS.items()
}
_ANY_MODIFIER = re.compile(
    f"{_START}(?:{'|'.join(_MODIFIER_WORDS.values())})".replace(" ", r"[\W_]?"), re.IGNORECASE
)
# A side, a view or both, as in RIGHT, mlo or LCC. RCCID is a right CC with the implant displaced.
_SIDE_OR_VIEW = re.compile(
    rf"{_START}(?=[a-z])({'|'.join(_SIDES)})?(?:({'|'.join(VIEWS)})(ID)?)?{_END}", re.IGNORECASE
)
_DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True, slots=True)
class ImageIdentity:
    """What a table, a header or a file's name says about an image. What it does not say is empty.

    A placeholder, such as `Anonymous`, is no ID. Results store this class, and their keys are
    digests of its `repr`, so a new field needs a default and must stay out of that.

    Attributes:
        study_date: As YYYY-MM-DD.
        side: L or R: the breast, and not the way that it faces.
        view: CC, MLO and so on.
        modifiers: What makes this no standard view, such as `SPOT`.
        source: The data set, where a table states it.
        name_stem: The folder and name that the file shares with its exam's other views.
        person_number: 1, 2 and so on where one visit's images are of several women; otherwise 0.
        person: The header's name and birth date, which are lost when the identity is stored.
    """

    patient_id: str = ""
    study_id: str = ""
    study_date: str = ""
    accession: str = ""
    side: str = ""
    view: str = ""
    modifiers: tuple[str, ...] = ()
    source: str = ""
    name_stem: str = ""
    person_number: int = field(default=0, repr=False)
    person: Person = field(default=Person(), repr=False)

    def __post_init__(self) -> None:
        for name in _IDS:
            if (value := getattr(self, name)) and is_placeholder(value):
                object.__setattr__(self, name, "")

    def __setstate__(self, facts: list[Any]) -> None:
        """Unpickle. The node's spools hold identities from before the last fields were added."""
        ImageIdentity.__init__(self, *facts)

    @property
    def study(self) -> str:
        """What tells this visit from the patient's others."""
        return self.study_id or self.accession or self.study_date

    @property
    def is_standard(self) -> bool:
        return not self.modifiers

    def or_else(self, other: "ImageIdentity") -> "ImageIdentity":
        """This identity, with the facts that it lacks taken from `other`."""
        pairs = zip(_facts(self), _facts(other), strict=True)
        return ImageIdentity(*[ours or theirs for ours, theirs in pairs])

    @classmethod
    def of_exam(cls, images: Iterable["ImageIdentity"]) -> "ImageIdentity":
        """The first that any of an exam's images states of each fact, but for the views'."""
        facts = zip(_OF_EXAM, zip(*map(_exam_facts, images), strict=True), strict=True)
        return cls(**{name: next(filter(None, values), values[0]) for name, values in facts})

    def contradictions(self, other: "ImageIdentity") -> list[str]:
        """The names of the facts that both state, and state differently."""
        pairs = zip(_FACT_NAMES, _facts(self), _facts(other), strict=True)
        return [
            name for name, ours, theirs in pairs if ours and theirs and _differ(name, ours, theirs)
        ]


_IDS = ("patient_id", "study_id", "accession")
_FACT_NAMES = tuple(fact.name for fact in fields(ImageIdentity))
_OF_EXAM = tuple(name for name in _FACT_NAMES if name not in ("side", "view", "modifiers"))
_facts, _exam_facts = attrgetter(*_FACT_NAMES), attrgetter(*_OF_EXAM)


def _differ(fact: str, ours: Any, theirs: Any) -> bool:
    if fact in _IDS:
        return not same_id(ours, theirs)
    if fact == "source":
        return source_key(ours) != source_key(theirs)
    return bool(ours.differs_from(theirs) if fact == "person" else ours != theirs)


def identify(
    path: Path, table: ImageIdentity | None = None, header: ImageIdentity | None = None
) -> ImageIdentity:
    """Take each fact from the table, or else the header, or else the file's name.

    An ID that a spreadsheet has respelt or rounded, such as 41270 for 0041270, is the header's.
    """
    for name in _IDS if table and header else ():
        written, kept = getattr(table, name), getattr(header, name)
        if table and written and kept and (same_id(written, kept) or not unless_rounded(written)):
            table = replace(table, **{name: kept})
    return reduce(ImageIdentity.or_else, filter(None, (table, header, identity_in_name(path))))


def identity_in_name(path: Path) -> ImageIdentity:
    """What a name such as `P_00018_RIGHT_CC.jpg` or `12-lmlo-spot.png` says."""
    stem = path.stem
    # No digit tells a side or a view, and most names differ in nothing else.
    side, view, modifiers = _shown_in(stem.translate(_DIGITS_AS_ZEROS))
    if not (side or view):
        return ImageIdentity()
    for pattern in (_SIDE_OR_VIEW, *(_MODIFIERS[name] for name in modifiers)):
        stem = pattern.sub("", stem)
    stem = stem.strip("-_. ")
    shared = path.as_posix().removesuffix(path.name) + stem if stem else path.parent.as_posix()
    return ImageIdentity(side=side, view=view, modifiers=modifiers, name_stem=shared)


@lru_cache
def _shown_in(name: str) -> tuple[str, str, tuple[str, ...]]:
    return *side_and_view_in(name), modifiers_in(name)


def side_and_view_in(text: str) -> tuple[str, str]:
    """The side and the view that a label names. Each is empty if it names none, or several."""
    words = _SIDE_OR_VIEW.findall(text)
    views = {view.upper() for _, view, _ in words if view}
    # Without a view, a lone R or L could stand for anything.
    sides = {_SIDES[side.upper()] for side, _, _ in words if len(side) > 2 or (side and views)}
    side, view = (found.pop() if len(found) == 1 else "" for found in (sides, views))
    return side, view


def side_in(text: str) -> str:
    """L or R from the likes of `left` and `Rt`, and otherwise nothing."""
    return _SIDES.get(text.strip().upper(), "")


def view_in(text: str) -> str:
    """The view in the likes of `mlo`, `RCC` and `CC spot`. An unknown one is kept, in capitals."""
    views = {view.upper() for _, view, _ in _SIDE_OR_VIEW.findall(text) if view}
    if len(views) == 1:
        return str(views.pop())
    return _SPELLED_OUT_VIEWS.get(re.sub(r"[\W_]", "", text.upper()), text.strip().upper())


def modifiers_in(text: str) -> tuple[str, ...]:
    """The modifiers that a view's description or a file's name mentions."""
    patterns = _MODIFIERS.items() if _ANY_MODIFIER.search(text) else ()
    found = {name for name, pattern in patterns if pattern.search(text)}
    if any(displaced for _, _, displaced in _SIDE_OR_VIEW.findall(text)):
        found.add(IMPLANT_DISPLACED)
    return tuple(sorted(found))
