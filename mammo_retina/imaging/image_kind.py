"""What a DICOM image is, from its own header. `suitability` adds what its exam and pixels show.

Each rule reads the standard's attributes first. Descriptions decide only what those leave open.
"""

import re

from pydicom import Dataset

from mammo_retina.domain.identity import VIEWS
from mammo_retina.imaging.dicom_values import (
    first_item,
    first_number,
    is_yes,
    items,
    numbers,
    sop_class,
    text,
    words,
)
from mammo_retina.imaging.dicom_view import OWN_LABELS, SPECIMEN_CODES
from mammo_retina.imaging.header import Acquisition

TOMOSYNTHESIS = "it is tomosynthesis, not a two-dimensional mammogram"

_RADIOGRAPHS = {"MG", "CR", "DX", "RG"}
_OTHER_MODALITY = re.compile(
    r"CT|MR|US|NM|PT|XA|RF|IO|PX|BMD|ES|XC|GM|SM|TG|DG|PA|BDUS|IVUS|IVOCT|OCT|OPT?|ECG|DOC|RT\w+"
)
_OTHER_CLASS = re.compile(
    r"\b(Ultrasound|US|CT|MR|PET|Positron|Nuclear|Angiographic|Radiofluoroscopic|VL|Intra-Oral)\b"
)
_BREAST = re.compile(r"BREAST|MAM|SEIN|SENO|BRUST|BORST|AXILL")
_UNSTATED = re.compile(r"|UNKNOWN|UNSPECIFIED|NONE|OTHER|N ?A|ANON.*|REMOVED|(SOFT ?)?TISSUE")
# Not the chest, which some plate readers write for every image.
_FAR_FROM_THE_BREAST = re.compile(
    r"HAND|FINGER|WRIST|ELBOW|SHOULDER|FOOT|ANKLE|KNEE|HIP|PELVIS|ABDOMEN|SPINE|SKULL|HEAD|EXTREMITY"
)
_GENERAL_RADIOGRAPHY_VIEWS = {"PA", "AP", "LL", "RL"}
_QUALITY_CONTROL = re.compile(r"\b(PHANTOM|FLAT ?FIELD|QC|QUALITY CONTROL)\b")
# A name or an ID of these words alone. One of them could be a pseudonym, so it takes two.
_TEST_OBJECT = re.compile(
    r"(PHANTOM|QC|QA|ACR|CIRS|GAMMEX|AEC|PHYSICS|ACCREDITATION|DAILY|WEEKLY|MONTHLY){2,}"
    r"|CDMAM|FLATFIELD|QUALITYCONTROL"
)
_BIOPSY = re.compile(r"STEREO|PREFIRE|POSTFIRE|POSTBIOPSY|POSTMARKER|TOMO SCOUT")
_CONTRAST = re.compile(r"SUBTRACT|RECOMBINED|HIGH ENERGY")
# The standard's word, and the makers' names for their products.
_SYNTHESISED = re.compile(
    r"GENERATED ?2D|(?<!TOMO)SYNTH(?!ESIS|ESE\b)|\b[CS] ?VIEW|V ?PREVIEW|(INSIGHT|INTELLIGENT) ?2D"
)
_NAMES_TOMOSYNTHESIS = re.compile(r"\bTOMO|DBT\b|3D\b")
_NAMES_ITS_PARTS = re.compile(r"\b(SLICE|SLAB|PLANES?\b|PROJ|RECON|VOL(UME)?\b)")
_SCREEN_SAVE = re.compile(r"SCREEN ?(SAVE|SHOT|CAP|GRAB|DUMP)|SNAP ?SHOT|SECURVIEW")
_ANNOTATED = re.compile(r"(?<!NO )(?<!WITHOUT )\b(ANNOTAT|MARK ?UP|KEY IMAGE)")
_IMPLANT = re.compile(r"(?<!\bNO )(?<!\bNON )(?<!WITHOUT )(?<!\bW O )\bIMPLANT")
# Conversion types (PS3.3 C.8.6.1). Not WSD, "workstation", which MATLAB writes on all of CBIS-DDSM.
_SCANNED_FILM, _DRAWING_OR_DOCUMENT = {"DF", "SI"}, {"DRW", "SD"}


def acquisition(header: Dataset, view: str) -> Acquisition:
    """`view` is the one that the header states."""
    sources = (text(s, "ReferencedSOPInstanceUID") for s in items(header, "SourceImageSequence"))
    return Acquisition(
        unsuitable=_why_unsuitable(header, view),
        raw=is_for_processing(header),
        implant=_has_implant(header),
        captured=_is_captured(header),
        colour=words(header, "PhotometricInterpretation").startswith(("RGB", "YBR", "PALETTE")),
        slice_position=tuple(_slice_position(header)),
        series_uid=text(header, "SeriesInstanceUID"),
        instance_uid=text(header, "SOPInstanceUID"),
        source_uids=tuple(filter(None, sources)),
    )


def is_for_processing(header: Dataset) -> bool:
    """Whether the pixels are the detector's raw signal, not yet made fit to be looked at."""
    intent = words(header, "PresentationIntentType")
    return intent == "FOR PROCESSING" or sop_class(header).name.endswith("For Processing")


def frame_count(header: Dataset) -> int:
    return int(first_number(header, "NumberOfFrames") or 1)


def _has_implant(header: Dataset) -> bool:
    if words(header, "BreastImplantPresent") in ("YES", "Y", "NO", "N"):
        return is_yes(header, "BreastImplantPresent")
    procedure = words(header, "ProtocolName", "StudyDescription")
    return bool(_IMPLANT.search(f"{_label(header)} {procedure}"))


def _slice_position(header: Dataset) -> list[float]:
    """Its number counts too, if anything else suggests a volume."""
    suggested = first_number(header, "SliceThickness") or _NAMES_TOMOSYNTHESIS.search(
        f"{_label(header)} {words(header, 'ProtocolName')}"
    )
    keywords = ["SliceLocation", "ImagePositionPatient", *(["InstanceNumber"] if suggested else [])]
    return [number for keyword in keywords for number in numbers(header, keyword)]


def _why_unsuitable(header: Dataset, view: str) -> str:
    modality, kind, typed = words(header, "Modality"), sop_class(header).name, _image_type(header)
    grounds = {
        f"its modality is {modality}": _OTHER_MODALITY.fullmatch(modality),
        f"its class is {kind}": modality not in _RADIOGRAPHS and _OTHER_CLASS.search(kind),
        TOMOSYNTHESIS: _is_tomosynthesis(header),
        "it is a screen save, which may show a reader's marks": _is_screen_save(header),
        "it is a specimen": _is_specimen(header, view),
        "it is a quality-control image": _is_quality_control(header),
        "it was taken to guide a biopsy": _BIOPSY.search(typed),
        "it is a contrast subtraction or high-energy image": _CONTRAST.search(typed),
    }
    reason = next((reason for reason, holds in grounds.items() if holds), "")
    return reason or _other_body_part(header, view)


def _is_tomosynthesis(header: Dataset) -> bool:
    """Slices or projections. The 2D view that is synthesised from them is a mammogram."""
    if words(header, "ConcatenationUID", "SOPInstanceUIDOfConcatenationSource"):
        return True
    if frame_count(header) == 1 and _is_synthesised(header):
        return False
    kind, label = sop_class(header).name, _derivation(header)
    if (
        re.search("Tomosynthesis|Breast Projection", kind)
        or re.search("TOMO|VOLUME", _image_type(header))
        or words(header, "VolumetricProperties") in ("VOLUME", "SAMPLED")
        or words(header, "VolumeBasedCalculationTechnique") not in ("", "NONE")
        or words(header, "TomoClass") == "TOMOSYNTHESIS"
        or first_number(header, "NumberOfTomosynthesisSourceImages")
        or first_number(header, "TomoLayerHeight")
    ):
        return True
    # Some units name every series after the exam, so the word alone does not overrule a 2D class.
    is_open = frame_count(header) > 1 or not ("Digital Mammography" in kind or "2D" in label)
    return bool(_NAMES_TOMOSYNTHESIS.search(label) and (is_open or _NAMES_ITS_PARTS.search(label)))


def _is_synthesised(header: Dataset) -> bool:
    typed = re.search("2D|GENERATED", _image_type(header))
    return bool(typed or _SYNTHESISED.search(_derivation(header)))


def _is_secondary_capture(header: Dataset) -> bool:
    return "Secondary Capture" in sop_class(header).name


def _is_captured(header: Dataset) -> bool:
    """Whether it was made from another image, and is not known to be a film or a synthesised view.

    A workstation may keep the mammogram's own class for a copy that it has drawn on.
    """
    drawn_on = "SECONDARY" in _image_type(header) and _is_marked(header)
    return (
        (_is_secondary_capture(header) or drawn_on)
        and words(header, "ConversionType") not in _SCANNED_FILM
        and not _is_synthesised(header)
    )


def _is_screen_save(header: Dataset) -> bool:
    """Units and films have their own burned-in labels, so those count only in a capture."""
    is_capture = _is_secondary_capture(header) and _is_captured(header)
    return bool((is_capture and _is_marked(header)) or _SCREEN_SAVE.search(_derivation(header)))


def _is_marked(header: Dataset) -> bool:
    return bool(
        is_yes(header, "BurnedInAnnotation")
        or words(header, "ConversionType") in _DRAWING_OR_DOCUMENT
        or _ANNOTATED.search(_derivation(header))
    )


def _is_specimen(header: Dataset, view: str) -> bool:
    return (
        text(first_item(header, "ViewCodeSequence"), "CodeValue") in SPECIMEN_CODES
        or "SPECIMEN" in f"{_image_type(header)} {_body_part(header)} {_label(header)}"
        or words(header, "ProtocolName").startswith("SPECIMEN")
        # A study of a localisation holds the breast's own views too.
        or ("SPECIMEN" in words(header, "StudyDescription").split() and view not in VIEWS)
    )


def _is_quality_control(header: Dataset) -> bool:
    names = (words(header, keyword) for keyword in ("PatientName", "PatientID"))
    return bool(
        is_yes(header, "QualityControlImage")
        or is_yes(header, "QualityControlSubject")
        or _QUALITY_CONTROL.search(f"{_image_type(header)} {_body_part(header)} {_label(header)}")
        or any(_TEST_OBJECT.fullmatch(re.sub("[^A-Z]", "", name)) for name in names)
    )


def _other_body_part(header: Dataset, view: str) -> str:
    part = _body_part(header)
    if _BREAST.search(part):
        return ""
    # A study of the "breast" may hold a chest radiograph, and one of mammography hardly does.
    procedure = words(header, "StudyDescription", "ProtocolName")
    is_worded_so = _BREAST.search(_label(header)) or re.search(r"\bMAM+O", procedure)
    mammographic = words(header, "Modality") == "MG" or view in VIEWS or is_worded_so
    if _FAR_FROM_THE_BREAST.search(part) or not (mammographic or _UNSTATED.fullmatch(part)):
        return f"its body part is {part}"
    if view in _GENERAL_RADIOGRAPHY_VIEWS and not mammographic:
        return f"it is a radiograph in the {view} view"
    return ""


def _image_type(header: Dataset) -> str:
    return words(header, "ImageType", "FrameType")


def _derivation(header: Dataset) -> str:
    """All the words that could say how it was made."""
    return f"{_image_type(header)} {_label(header)} {words(header, 'DerivationDescription')}"


def _body_part(header: Dataset) -> str:
    region = first_item(header, "AnatomicRegionSequence")
    return words(header, "BodyPartExamined") or words(region, "CodeMeaning")


def _label(header: Dataset) -> str:
    """The descriptions of this image, without those that its study's other images share."""
    meaning = words(first_item(header, "ViewCodeSequence"), "CodeMeaning")
    return f"{words(header, *OWN_LABELS)} {meaning}"
