"""The coded concepts, and the items, that our DICOM objects share."""

import hashlib
import re
from collections.abc import Mapping

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import Collection, codes
from pydicom.sr.coding import Code

from mammo_retina.domain.detection import is_mass
from mammo_retina.domain.result import assumption_in_words
from mammo_retina.imaging.dicom_view import MODIFIER_CODES, VIEW_CODES
from mammo_retina.reporting.dicom.series import PRODUCT


def _by_name(table: Mapping[str, tuple[str, str]], group: Collection) -> dict[str, Code]:
    """The codes of a context group, under our names for them."""
    names = {value: name for name, (value, _) in table.items()}
    return {names[code.value]: code for code in group.concepts.values() if code.value in names}


PRIVATE_SCHEME = "99MAMMORETINA"

# A mark's estimates are continuous, and the standard codes only whole categories.
ESTIMATES = {
    "birads": Code("EST-BIRADS", PRIVATE_SCHEME, "Model estimate of BI-RADS"),
    "density": Code("EST-DENSITY", PRIVATE_SCHEME, "Model estimate of breast density"),
}
# Each of the standard's summaries (CID 6047) says "with findings" or "without findings".
SCORES_ONLY = Code("SCORES-ONLY", PRIVATE_SCHEME, "Scores only; findings were not searched for")
ENGLISH = hd.sr.CodedConcept("en-US", "RFC5646", "English (United States)")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
# pydicom's wording of these has a zero-width space, which would force a report into UTF-8.
INDIVIDUAL_IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")
OVERALL_ANALYSIS = Code("111234", "DCM", "Overall Impression / Recommendation Analysis")
MARK_COLOUR = hd.color.CIELabColor(84, 6, 84)  # Amber.
LATERALITIES = {"L": codes.SCT.Left, "R": codes.SCT.Right}
BREASTS = {"L": codes.SCT.LeftBreast, "R": codes.SCT.RightBreast}
VIEWS = _by_name(VIEW_CODES, codes.cid4014)
MODIFIERS = _by_name(MODIFIER_CODES, codes.cid4015)
# An exam's BI-RADS density, in CID 6000.
COMPOSITIONS = {
    "A": codes.SCT.AlmostEntirelyFat,
    "B": codes.SCT.ScatteredFibroglandularDensities,
    "C": codes.SCT.HeterogeneouslyDense,
    "D": codes.SCT.ExtremelyDense,
}

_FINDINGS: dict[str, Code] = {
    "mass": codes.SCT.MammographicBreastMass,
    "calcification": codes.SCT.CalcificationOfBreast,
    "calcification cluster": codes.SCT.CalcificationCluster,
    "architectural distortion": codes.SCT.ArchitecturalDistortionOfBreast,
    "distortion": codes.SCT.ArchitecturalDistortionOfBreast,
    "asymmetry": codes.SCT.AsymmetricBreastTissue,
    "focal asymmetry": codes.SCT.FocalAsymmetricBreastTissue,
}
SELECTED_REGION: Code = codes.DCM.SelectedRegion
_DENSITY: Code = codes.SCT.MammographyBreastDensity
_CALCIFICATION = r"calcif|\b(micro)?calcs?\b"
# By the words in a class's name. The first that fits counts.
_SINGLE_IMAGE_FINDINGS: dict[str, Code] = {
    r"\bmass(es)?\b|asymmetr": _DENSITY,
    "individual calcif": codes.SCT.IndividualCalcification,
    _CALCIFICATION: codes.SCT.CalcificationCluster,
    "distortion": codes.SCT.ArchitecturalDistortionOfBreast,
    "axillary lymph node": codes.SCT.AxillaryLymphNode,
    "intramammary lymph node": codes.SCT.IntramammaryLymphNode,
    "skin lesion": codes.SCT.SkinLesion,
    "skin retraction": codes.SCT.SkinRetractionOfBreast,
    "skin thickening": codes.SCT.SkinThickeningOfBreast,
    "trabecular thickening": codes.SCT.TrabecularThickeningOfBreast,
}


def finding_type(class_name: str) -> Code:
    """The standard's finding (CID 6054) if the class names one, else a private code."""
    if known := _FINDINGS.get(_plain(class_name)):
        return known
    digest = hashlib.sha256(class_name.encode()).hexdigest()
    return Code(f"CLASS-{digest[:10]}", PRIVATE_SCHEME, class_name)


def single_image_finding_type(class_name: str) -> Code:
    """The finding in CID 6014, or else its "selected region", which takes a description.

    The group has no mass or asymmetry. What one view shows is a density, which workstations draw.
    """
    name = _plain(class_name)
    kinds = (kind for words, kind in _SINGLE_IMAGE_FINDINGS.items() if re.search(words, name))
    return next(kinds, SELECTED_REGION)


def composite_feature_type(class_name: str) -> Code:
    """The finding in CID 6016 for marks in two views of one breast.

    An asymmetry stays a density, since TID 4005 keeps its codes for marks in both breasts.
    """
    kind = single_image_finding_type(class_name)
    return _FINDINGS["mass"] if kind == _DENSITY and is_mass(class_name) else kind


def is_soft_tissue(class_name: str) -> bool:
    """Whether a class is known to be of something other than calcifications."""
    return single_image_finding_type(class_name) != SELECTED_REGION and not re.search(
        _CALCIFICATION, _plain(class_name)
    )


def _plain(class_name: str) -> str:
    return " ".join(re.findall("[^\\W_]+", class_name.lower()))


def percentage(probability: float) -> float:
    """To eight significant digits, since screening's probabilities are small and must rank."""
    return float(f"{100.0 * float(probability):.8g}")


def breast_cancer_score(
    side: str, score: float, prevalence: float | None, relationship: hd.sr.RelationshipTypeValues
) -> Dataset:
    """A calculated value, as in TID 4002. Without a side, it is that of the whole exam."""
    item = hd.sr.NumContentItem(
        codes.DCM.ProbabilityOfCancer, percentage(score), codes.UCUM.Percent, None, relationship
    )
    modifies = hd.sr.RelationshipTypeValues.HAS_CONCEPT_MOD
    children: list[Dataset] = [
        *([hd.sr.CodeContentItem(codes.SCT.Laterality, BREASTS[side], modifies)] if side else []),
        hd.sr.CodeContentItem(codes.DCM.Derivation, codes.SCT.Estimated, modifies),
    ]
    if prevalence:
        basis = f"It {assumption_in_words(prevalence)}."
        inferred = hd.sr.RelationshipTypeValues.INFERRED_FROM
        children.append(hd.sr.TextContentItem(codes.DCM.CalculationDescription, basis, inferred))
    return with_children(item, *children)


def breast_composition(density: str, relationship: hd.sr.RelationshipTypeValues) -> Dataset:
    """TID 4007, from a density of A to D."""
    return hd.sr.CodeContentItem(codes.SCT.BreastComposition, COMPOSITIONS[density], relationship)


def with_children(item: Dataset, *children: Dataset) -> Dataset:
    """Set a content item's children. highdicom's own setter refuses links and unnamed items."""
    if children:
        item.add_new("ContentSequence", "SQ", list(children))
    return item


def scale_unit(lowest: int, highest: int) -> Code:
    return Code(f"{{{lowest}:{highest}}}", "UCUM", f"range: {lowest}:{highest}")


def private_scheme() -> hd.coding_schemes.CodingSchemeIdentificationItem:
    return hd.coding_schemes.CodingSchemeIdentificationItem(
        PRIVATE_SCHEME, name=f"{PRODUCT} concepts", responsible_organization=PRODUCT
    )
