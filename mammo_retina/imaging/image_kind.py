"""The rules of `suitability` that need only one header.

The DICOM reader applies them too, so as to refuse tomosynthesis without decoding it.
"""

import re

from mammo_retina.domain.identity import VIEWS
from mammo_retina.imaging.header import Acquisition, ImageHeader

_RADIOGRAPHS = {"MG", "CR", "DX", "RG"}
_OTHER_MODALITY = re.compile(
    r"CT|MR|US|NM|PT|XA|RF|IO|PX|BMD|ES|XC|GM|SM|TG|DG|PA|BDUS|IVUS|IVOCT|OCT|OPT?|ECG|DOC|RT\w+"
)
_OTHER_CLASS = re.compile(
    r"\b(Ultrasound|US|CT|MR|PET|Positron|Nuclear|Angiographic|Radiofluoroscopic|VL|Intra-Oral)\b"
)
_BREAST = re.compile(r"BREAST|MAM|SEIN|SENO|BRUST|BORST|AXILL")
_UNSTATED = re.compile(r"|UNKNOWN|UNSPECIFIED|NONE|OTHER|N/?A|ANON\w*|REMOVED|(SOFT ?)?TISSUE")
# Not the chest, which some plate readers write for every image.
_FAR_FROM_THE_BREAST = re.compile(
    r"HAND|FINGER|WRIST|ELBOW|SHOULDER|FOOT|ANKLE|KNEE|HIP|PELVIS|ABDOMEN|SPINE|SKULL|HEAD|EXTREMITY"
)
_GENERAL_RADIOGRAPHY_VIEWS = {"PA", "AP", "LL", "RL"}
_QUALITY_CONTROL = re.compile(r"\b(PHANTOM|FLAT[ _-]?FIELD|QC|QUALITY CONTROL)\b")
_BIOPSY = re.compile(r"STEREO|PREFIRE|POSTFIRE|POSTBIOPSY|POSTMARKER|TOMO_SCOUT")
_CONTRAST = re.compile(r"SUBTRACT|RECOMBINED|HIGH_ENERGY")
# The standard's word, and the makers' names for their products.
_SYNTHESISED = re.compile(
    r"GENERATED|SYNTH(?!ESIS|ESE\b)|\b[CS][ _-]?VIEW|V[ _-]?PREVIEW|(INSIGHT|INTELLIGENT)[ _-]?2D"
)


def unsuitable_kind(header: ImageHeader) -> str:
    """What one header alone shows: another modality or body part, a specimen and so on."""
    made = header.acquisition
    if made is None:
        return ""
    grounds = {
        "it is tomosynthesis, not a two-dimensional mammogram": is_tomosynthesis(made),
        f"its modality is {made.modality}": _OTHER_MODALITY.fullmatch(made.modality),
        f"its class is {made.storage_class}": made.modality not in _RADIOGRAPHS
        and _OTHER_CLASS.search(made.storage_class),
        "it is a specimen": made.specimen
        or "SPECIMEN" in made.description + made.body_part + made.image_type,
        "it is a quality-control image": made.quality_control
        or _QUALITY_CONTROL.search(f"{made.description} {made.body_part} {made.image_type}"),
        "it was taken to guide a biopsy": _BIOPSY.search(made.image_type),
        "it is a contrast subtraction or high-energy image": _CONTRAST.search(made.image_type),
    }
    reason = next((reason for reason, holds in grounds.items() if holds), "")
    return reason or _other_body_part(made, header.identity.view)


def is_tomosynthesis(made: Acquisition) -> bool:
    """Slices or projections. The 2D view that is synthesised from them is a mammogram."""
    typed = "TOMO" in made.image_type or ("VOLUME" in made.image_type and made.modality == "MG")
    projections = "Breast Projection" in made.storage_class
    if made.frames > 1:
        return projections or "Tomosynthesis" in made.storage_class or "TOMO" in made.image_type
    if "2D" in made.image_type or _SYNTHESISED.search(f"{made.image_type} {made.description}"):
        return False
    return projections or typed


def _other_body_part(made: Acquisition, view: str) -> str:
    if _BREAST.search(made.body_part):
        return ""
    # A study of the "breast" may hold a chest radiograph, and one of mammography hardly does.
    is_worded_so = _BREAST.search(made.description) or re.search(r"\bMAM+O", made.procedure)
    mammographic = made.modality == "MG" or view in VIEWS or is_worded_so
    stated = not _UNSTATED.fullmatch(made.body_part)
    if _FAR_FROM_THE_BREAST.search(made.body_part) or (stated and not mammographic):
        return f"its body part is {made.body_part}"
    if view in _GENERAL_RADIOGRAPHY_VIEWS and not mammographic:
        return f"it is a radiograph in the {view} view"
    return ""
