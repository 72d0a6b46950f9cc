"""Which view of which breast a DICOM image shows: by its codes, attributes and, last, its labels.

The tables give SNOMED CT's code and then the older SNOMED RT one. pydicom has them too, but is slow
to load them, so a test compares the two.
"""

import math
import re
from collections.abc import Iterator, Mapping

from pydicom import Dataset

from mammo_retina.domain.identity import (
    IMPLANT_DISPLACED,
    MAGNIFIED,
    OTHER_MODIFIER,
    PARTIAL,
    SPOT,
    VIEWS,
    ImageIdentity,
    modifiers_in,
    side_and_view_in,
    side_in,
    view_in,
)
from mammo_retina.imaging.dicom_values import first_item, first_number, is_yes, items, text, words

# PS3.16, CID 4014. XCC is retired.
VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "XCC": ("399265009", "R-102CF"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
}
SPECIMEN_CODES = ("127457009", "G-8310")
# CID 4015.
MODIFIER_CODES = {
    "anterior compression": ("441752004", "P2-00161"),
    "axillary tail": ("399011000", "R-102D1"),
    "axillary tissue": ("442580003", "R-40AB2"),
    "cleavage": ("399161006", "R-102D2"),
    IMPLANT_DISPLACED: ("399209000", "R-102D5"),
    "inframammary fold": ("442593008", "R-40ABE"),
    MAGNIFIED: ("399163009", "R-102D6"),
    "nipple in profile": ("442581004", "R-40AB3"),
    "rolled inferior": ("414493004", "R-102CA"),
    "rolled lateral": ("399197002", "R-102D3"),
    "rolled medial": ("399226006", "R-102D4"),
    "rolled superior": ("415670009", "R-102C9"),
    SPOT: ("399055006", "R-102D7"),
    "tangential": ("399110001", "R-102C2"),
}
# CID 6022.
BREAST_CODES = {"L": ("80248007", "T-04030"), "R": ("73056007", "T-04020")}

# Contact views are enlarged by up to about 1.1, and magnification stands by 1.5 to 2.
_MAGNIFIED_FROM = 1.3
# The descriptions of this image, and those that may be left over from another or serve a study.
OWN_LABELS = (
    "ViewPosition",
    "ViewName",
    "SeriesDescription",
    "AcquisitionDeviceProcessingDescription",
)
_OTHER_LABELS = ("ProtocolName", "BodyPartExamined", "PatientOrientation", "ImageComments")
# A longer comment is prose, which may speak of any view.
_LONGEST_COMMENT_WORDS = 4
_SPELLINGS = {
    # Beside the organ's name, a lone letter is a side.
    r"\bL(?= MAM| BREAST)|^(MAM\w*|BREAST) L$": "LEFT",
    r"\bR(?= MAM| BREAST)|^(MAM\w*|BREAST) R$": "RIGHT",
    "CRANIO ?CAUDAL": "CC",
    "CAUDO ?CRANIAL": "FB",
    "MEDI(O|AL) ?LATERAL ?OBLIQUE": "MLO",
    "MEDI(O|AL) ?LATERAL": "ML",
    "LATERO ?MEDIAL ?OBLIQUE": "LMO",
    "LATERO ?MEDIAL": "LM",
    "CC EXAGGERATED LATERALLY": "XCCL",
    "CC EXAGGERATED MEDIALLY": "XCCM",
    "CC EXAGGERATED|EXAGGERATED CC": "XCC",
}
# The ACR's abbreviations, as in LSMCC or R MLO AT.
_PREFIXES = {"S": SPOT, "M": MAGNIFIED}
_SUFFIXES = {
    "AC": "anterior compression",
    "AT": "axillary tail",
    "AX": "axillary tissue",
    "CV": "cleavage",
    "ID": IMPLANT_DISPLACED,
    "IMF": "inframammary fold",
    "NP": "nipple in profile",
    "RI": "rolled inferior",
    "RL": "rolled lateral",
    "RM": "rolled medial",
    "RS": "rolled superior",
    "TAN": "tangential",
}
_SUFFIX = "|".join(_SUFFIXES)
# Before a number, as in "CC ID 7" or "MLO AT 45", a suffix is an ordinary word.
_ABBREVIATED = re.compile(
    rf"\b([LR]??)([SM]{{0,2}}?)({'|'.join(VIEWS)})((?: ?(?:{_SUFFIX})(?! \d))*)\b"
)
_SUFFIX_ALONE = re.compile(r"\b(CV|IMF|TAN)\b|^(?:[LR] )?(AT)$")


def shown_view(header: Dataset) -> ImageIdentity:
    """The side, view and modifiers. The side is the breast's, and not the way that it faces."""
    stated = _stated_side(header)
    side = side_in(stated)
    view = _coded_view(header)
    modifiers = set(_modifiers(header))
    for label in _labels(header, OWN_LABELS + _OTHER_LABELS) if not (stated and view) else ():
        its_side, its_view = side_and_view_in(label)
        if len({side, its_side} - {""}) > 1 or len({view, its_view} - {""}) > 1:
            continue
        # B, for both breasts, is stated too.
        side = side if stated else side or its_side
        if its_view and not view:
            view = its_view
            modifiers.update(modifiers_in(label))
    view = view or view_in(text(header, "ViewPosition"))
    return ImageIdentity(side=side, view=view, modifiers=tuple(sorted(modifiers)))


def modifier_items(header: Dataset) -> list[Dataset]:
    """The standard nests them in the view's code, and some units do not."""
    holders = (first_item(header, "ViewCodeSequence"), header)
    return [item for holder in holders for item in items(holder, "ViewModifierCodeSequence")]


def magnification(header: Dataset) -> float:
    """The stated factor or, where that is absent or left at 1, the ratio of the distances."""
    stated = first_number(header, "EstimatedRadiographicMagnificationFactor") or 1
    to_detector = first_number(header, "DistanceSourceToDetector") or 0
    to_breast = first_number(header, "DistanceSourceToPatient") or math.inf
    # No stand enlarges three times: such a ratio comes from distances in different units.
    return next((factor for factor in (stated, to_detector / to_breast) if 1 < factor < 3), 1.0)


def _stated_side(header: Dataset) -> str:
    """L, R, B for both breasts, or nothing."""
    for keyword in ("ImageLaterality", "FrameLaterality", "Laterality"):
        if (stated := words(header, keyword)) == "B" or (stated := side_in(stated)):
            return stated
    return _name_of(first_item(header, "AnatomicRegionSequence"), BREAST_CODES)


def _coded_view(header: Dataset) -> str:
    item = first_item(header, "ViewCodeSequence")
    meaning = _spelled_out(words(item, "CodeMeaning"))
    return _name_of(item, VIEW_CODES) or side_and_view_in(meaning)[1]


def _modifiers(header: Dataset) -> Iterator[str]:
    for item in modifier_items(header):
        if name := _name_of(item, MODIFIER_CODES):
            yield name
        elif words(item, "CodeValue", "CodeMeaning"):
            yield from modifiers_in(text(item, "CodeMeaning")) or [OTHER_MODIFIER]
    part = text(header, "PartialViewDescription") or any(items(header, "PartialViewCodeSequence"))
    if is_yes(header, "PartialView") or (part and words(header, "PartialView") != "NO"):
        yield PARTIAL
    if magnification(header) >= _MAGNIFIED_FROM:
        yield MAGNIFIED
    meaning = words(first_item(header, "ViewCodeSequence"), "CodeMeaning")
    for label in (*_labels(header, OWN_LABELS), meaning, words(header, "PaddleDescription")):
        yield from modifiers_in(label)


def _name_of(item: Dataset, table: Mapping[str, tuple[str, str]]) -> str:
    value = text(item, "CodeValue")
    return next((name for name, known in table.items() if value in known), "")


def _labels(header: Dataset, keywords: tuple[str, ...]) -> Iterator[str]:
    for keyword in keywords:
        label = words(header, keyword)
        if label and (keyword != "ImageComments" or len(label.split()) <= _LONGEST_COMMENT_WORDS):
            yield _spelled_out(label)


def _spelled_out(label: str) -> str:
    """A label with its view abbreviated and its modifiers in full, such as `L CC spot`."""

    def in_full(match: re.Match[str]) -> str:
        side, prefixes, view, suffixes = match.groups()
        modifiers = [_PREFIXES[prefix] for prefix in prefixes]
        modifiers += (_SUFFIXES[suffix] for suffix in re.findall(_SUFFIX, suffixes))
        return " ".join([side, view, *modifiers]).strip()

    for spelling, usual in _SPELLINGS.items():
        label = re.sub(spelling, usual, label)
    label = _ABBREVIATED.sub(in_full, label)
    return _SUFFIX_ALONE.sub(lambda match: _SUFFIXES[match[1] or match[2]], label)
