"""A source image's header, completed so that a valid object can refer to it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.sr.coding import Code
from pydicom.valuerep import DA, TM, validate_value

from mammo_retina.digests import file_digest
from mammo_retina.imaging.dicom_grey import Voi, display_voi
from mammo_retina.imaging.dicom_header import pixel_spacing, read_dicom_header, salvage_header
from mammo_retina.imaging.dicom_values import first_item, numbers, text
from mammo_retina.imaging.dicom_view import modifier_items
from mammo_retina.imaging.header import decoding
from mammo_retina.reporting.dicom.series import derived_uid

# The standard wants these present, if only empty.
_REQUIRED = (
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_OPTIONAL = ("IssuerOfPatientID", "PatientAge", "StudyDescription")
_PERSONAL = (
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "PatientAge",
    "ReferringPhysicianName",
    "StudyDescription",
)
_DISPLAY = (
    "PhotometricInterpretation",
    "ICCProfile",
    "ModalityLUTSequence",
    "RescaleIntercept",
    "RescaleSlope",
    "PresentationLUTSequence",
    "PresentationLUTShape",
)
# Anonymisers put hashes and words where a UID belongs.
_USABLE_UID = re.compile(r"[\w.-]+", re.ASCII)
_DIRECTION = re.compile("[APRLHF]{1,3}")
_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


@dataclass(frozen=True)
class Source:
    """All that our objects need of an image, so that it can be reported on after its file is gone.

    Attributes:
        completed: The patient, the study and the image's UIDs, from which highdicom copies.
        has_study: Whether the study's UID is the file's own, and not one that we made up.
        spacing: The width and height of a pixel in mm.
        orientation: The patient's directions along a row and down a column, if they are valid.
        shows_both_breasts: Its laterality is B, as in a cleavage view.
        view_code: Its view as the header codes it.
        modifier_codes: That view's coded modifiers.
        made_on: Its content date and time. Each is empty if it has none.
        lossy_compression: What an image that is derived from this one must say of it.
        display: The elements that say how its values are shown, apart from the window.
        voi: A window or table that does not clip the breast, if that was asked for.
    """

    path: Path
    completed: Dataset
    has_study: bool
    spacing: tuple[float, float] | None
    orientation: tuple[str, ...]
    shows_both_breasts: bool
    view_code: Code | None
    modifier_codes: tuple[Code, ...]
    made_on: tuple[str, str]
    lossy_compression: Dataset
    display: Dataset
    voi: Voi | None

    @property
    def study_key(self) -> tuple[str, str]:
        """The patient is part of it because some anonymisers give every study the same UID."""
        patient = str(self.completed.PatientID or self.completed.PatientName)
        return self.completed.StudyInstanceUID, patient

    @property
    def personal_details(self) -> dict[str, str]:
        return {key: str(self.completed[key].value) for key in _PERSONAL if key in self.completed}

    def with_personal_details(self, details: Mapping[str, str]) -> "Source":
        completed = Dataset()
        completed.update({e.tag: e for e in self.completed if e.keyword not in _PERSONAL})
        for keyword, value in details.items():
            setattr(completed, keyword, value)
        return replace(self, completed=completed)


def read_source(path: Path, *, analysed: bool, with_voi: bool = False) -> Source:
    """An image that was not analysed may be of any kind, and may be cut short.

    Only `with_voi` makes it decode the pixels.
    """
    with decoding(path):
        header = read_dicom_header(path) if analysed else salvage_header(path)
        completed = _completed(path, header)
        is_grey = text(header, "PhotometricInterpretation").startswith("MONOCHROME")
        return Source(
            path,
            completed,
            has_study=text(header, "StudyInstanceUID") == completed.StudyInstanceUID,
            spacing=pixel_spacing(header),
            orientation=_orientation(header),
            shows_both_breasts=text(header, "ImageLaterality").upper() == "B",
            view_code=_code(first_item(header, "ViewCodeSequence")),
            modifier_codes=tuple(filter(None, map(_code, modifier_items(header)))),
            made_on=(_valid_value(header, "ContentDate"), _valid_value(header, "ContentTime")),
            lossy_compression=_lossy_compression(header),
            display=_display(header),
            voi=display_voi(path) if with_voi and is_grey else None,
        )


def _orientation(header: Dataset) -> tuple[str, ...]:
    stated = header.get("PatientOrientation") or ()
    directions = () if isinstance(stated, str) else tuple(str(d).upper() for d in stated)
    is_valid = len(directions) == 2 and all(map(_DIRECTION.fullmatch, directions))
    return directions if is_valid and directions[0] != directions[1] else ()


def _code(item: Dataset) -> Code | None:
    """A sequence's item, if it is a whole and valid code."""
    keywords = "CodeValue", "CodingSchemeDesignator", "CodeMeaning"
    value, scheme, meaning = (_valid_value(item, keyword) for keyword in keywords)
    return Code(value, scheme, meaning) if value and scheme and meaning else None


def _lossy_compression(header: Dataset) -> Dataset:
    """PS3.3 C.7.6.1.1.5."""
    stated = Dataset()
    syntax = text(header.file_meta, "TransferSyntaxUID")
    if text(header, "LossyImageCompression") in ("01", "1") or syntax in _ALWAYS_LOSSY:
        stated.LossyImageCompression = "01"
        if ratios := numbers(header, "LossyImageCompressionRatio"):
            stated.LossyImageCompressionRatio = [round(ratio, 3) for ratio in ratios]
        if method := _valid_value(header, "LossyImageCompressionMethod"):
            stated.LossyImageCompressionMethod = method
    return stated


def _display(header: Dataset) -> Dataset:
    display = Dataset()
    display.update({header[key].tag: header[key] for key in _DISPLAY if key in header})
    display.set_original_encoding(*header.original_encoding)  # For a table's byte order.
    return display


def _completed(path: Path, header: Dataset) -> Dataset:
    completed = Dataset()
    # An archive matches on the patient and the UIDs, so these stay even where they are invalid.
    completed.PatientID = header.get("PatientID") or ""
    # A lone delimiter is an empty name too, and DCMTK refuses a state whose name has no bytes.
    completed.PatientName = str(header.get("PatientName") or "^")
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(completed, keyword, _stated_uid(header, keyword) or _made_up_uid(path, keyword))
    completed.SOPClassUID = _image_class(header)
    for keyword in (*_REQUIRED, *_OPTIONAL):
        value = _valid_value(header, keyword)
        if value or keyword in _REQUIRED:
            setattr(completed, keyword, value)
    completed.Rows, completed.Columns = header.get("Rows"), header.get("Columns")
    completed.SamplesPerPixel = header.get("SamplesPerPixel") or 1
    # highdicom opens these wherever the class allows several frames, though the image has one.
    completed.SharedFunctionalGroupsSequence = [Dataset()]
    completed.PerFrameFunctionalGroupsSequence = []
    return completed


def _stated_uid(header: Dataset, keyword: str) -> str:
    stated = text(header, keyword)
    if keyword in ("SOPClassUID", "SOPInstanceUID"):
        stated = stated or text(header.file_meta, f"MediaStorage{keyword}")
    return stated if _USABLE_UID.fullmatch(stated) else ""


def _made_up_uid(path: Path, keyword: str) -> str:
    """The same wherever the file lies, and shared with no other, which may be another patient's."""
    return derived_uid(file_digest(path), keyword)


def _image_class(header: Dataset) -> str:
    """Readers refuse a reference to a class that they do not know as an image's."""
    stated = uid.UID(_stated_uid(header, "SOPClassUID"))
    is_known = "Image Storage" in stated.name and stated.keyword and not stated.is_retired
    return stated if is_known else uid.SecondaryCaptureImageStorage


def _valid_value(header: Dataset, keyword: str) -> str:
    """The element as the standard would have it written, or nothing if it cannot be."""
    representation = dictionary_VR(keyword)
    value = text(header, keyword)
    if keyword == "PatientSex":
        return value[0].upper() if value.upper() in ("F", "M", "O", "FEMALE", "MALE") else ""
    with suppress(ValueError):
        if representation == "DA":
            value = str(DA(re.sub(r"^(\d{4})[-./](\d\d)[-./](\d\d)$", r"\1\2\3", value)) or "")
        elif representation == "TM":
            value = str(TM(value.replace(":", "")) or "")
        validate_value(representation, value, config.RAISE)
        if value and value.isprintable() and header[keyword].VM == 1:
            return value
    return ""
