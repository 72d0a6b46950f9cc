"""A DICOM file's header: whether it is of an image that we read, and what it says of it."""

import math
import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue

from mammo_retina.domain.identity import (
    IMPLANT_DISPLACED,
    MAGNIFIED,
    SPOT,
    VIEWS,
    ImageIdentity,
    modifiers_in,
    side_in,
    view_in,
)
from mammo_retina.domain.person import Person
from mammo_retina.imaging.dicom_file import BEFORE_PIXELS, read_up_to
from mammo_retina.imaging.formats import Format, format_of
from mammo_retina.imaging.header import (
    MAX_PIXELS,
    Acquisition,
    ImageHeader,
    NotAnImageError,
    check_bytes,
    check_extent,
    damaged,
    decoding,
    unsuitable,
)
from mammo_retina.imaging.image_kind import is_tomosynthesis, unsuitable_kind

# PS3.16, CID 4014, by SNOMED CT code and by the older SNOMED RT code.
_VIEW_CODES = {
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
_SPECIMEN_CODES = {"127457009", "G-8310"}
# CID 4015, likewise.
_MODIFIER_CODES = {
    SPOT: ("399055006", "R-102D7"),
    MAGNIFIED: ("399163009", "R-102D6"),
    IMPLANT_DISPLACED: ("399209000", "R-102D5"),
}
# A name or an ID of these words alone. One of them could be a pseudonym, so it takes two.
_TEST_OBJECT = re.compile(
    r"(PHANTOM|QC|QA|ACR|CIRS|GAMMEX|AEC|PHYSICS|ACCREDITATION|DAILY|WEEKLY|MONTHLY){2,}"
    r"|CDMAM|FLATFIELD|QUALITYCONTROL"
)
# Contact views are enlarged by up to about 1.1, and magnification stands by 1.5 to 2.
_MAGNIFIED_FROM = 1.3
# The last tags of the image's description, of the study's and of the patient's.
_IDENTITY_ENDS = (BEFORE_PIXELS, 0x0020_0062, 0x0020_000D, 0x0010_0020)
_EMPTY = Dataset()
_FRAME_KEYWORDS = frozenset(
    """FrameLaterality FrameType AnatomicRegionSequence SourceImageSequence PixelSpacing
    ImagerPixelSpacing EstimatedRadiographicMagnificationFactor DistanceSourceToDetector
    DistanceSourceToPatient RescaleSlope RescaleIntercept WindowCenter WindowWidth VOILUTFunction
    VOILUTSequence""".split()  # noqa: SIM905
)


def read_dicom_header(path: Path) -> Dataset:
    return read_described(path)[0]


def read_described(path: Path) -> tuple[Dataset, ImageHeader]:
    """Everything before the pixel data of a single two-dimensional image, and what that says.

    Raises `NotAnImageError` for any other kind of file, `UnsuitableError` for tomosynthesis and
    other modalities' volumes and films, and `InputError` if it is damaged or too large.
    """
    if format_of(path) is not Format.DICOM:
        raise NotAnImageError(f"{path} is not DICOM")
    with decoding(path):
        header = read_up_to(path, BEFORE_PIXELS)
        _check_is_image(path, header)
        _lift_functional_groups(header)
        # pydicom parses a value when first asked for it, so a damaged one shows here.
        made = _acquisition(header)
        described = _image_header(header, made)
        reason = unsuitable_kind(described)
        too_large = made.frames > 1 or described.width * described.height > MAX_PIXELS
        if reason and (too_large or is_tomosynthesis(made)):
            raise unsuitable(path, reason)
        check_extent(path, int(header.Columns), int(header.Rows), made.frames)
        check_bytes(path, pixel_bytes(header))
    return header, described


def salvage_header(path: Path) -> Dataset:
    """The header of any DICOM file, up to where it is damaged. It never raises."""
    return _salvaged(path)[0]


def salvage_identity(path: Path) -> ImageIdentity:
    return _salvaged(path)[1]


def pixel_bytes(header: Dataset) -> int:
    """The size of the decoded image."""
    samples = first_number(header, "SamplesPerPixel") or 1
    cell = math.ceil((first_number(header, "BitsAllocated") or 16) / 8)
    return int(header.Rows * header.Columns * samples * cell)


def pixel_spacing(header: Dataset) -> tuple[float, float] | None:
    """The (width, height) of a pixel in mm: in the breast if known, or else at the detector."""
    calibrated, at_detector = (_spacing(header, k) for k in ("PixelSpacing", "ImagerPixelSpacing"))
    # A PixelSpacing that repeats the detector's has not been corrected (PS3.3 10.7.1.1).
    if at_detector is None or calibrated not in (None, at_detector):
        return calibrated
    magnification = _magnification(header)
    return at_detector[0] / magnification, at_detector[1] / magnification


def side(header: Dataset) -> str:
    """L, R or nothing. It says which breast this is, and not which way it faces."""
    keywords = ("ImageLaterality", "FrameLaterality", "Laterality")
    return next(filter(None, (side_in(text(header, keyword)) for keyword in keywords)), "")


def view(header: Dataset) -> str:
    """CC, MLO and so on, or nothing."""
    item = _first_item(header, "ViewCodeSequence")
    coded = (name for name, known in _VIEW_CODES.items() if text(item, "CodeValue") in known)
    worded = view_in(text(item, "CodeMeaning"))
    return next(coded, worded if worded in VIEWS else view_in(text(header, "ViewPosition")))


def is_for_processing(header: Dataset) -> bool:
    """Whether the pixels are the detector's raw signal, not yet made fit to be looked at."""
    intent = text(header, "PresentationIntentType").upper()
    return intent == "FOR PROCESSING" or _sop_class(header).name.endswith("For Processing")


def text(header: Dataset, keyword: str) -> str:
    return str(_value(header, keyword) or "").strip()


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


def _value(header: Dataset, keyword: str) -> Any:
    """As `header.get(keyword)`, which is slow to find that an element is absent."""
    tag = keyword_dict[keyword]
    return header[tag].value if tag in header.keys() else None  # noqa: SIM118


def _first_item(header: Dataset, keyword: str) -> Dataset:
    return next(iter(_value(header, keyword) or ()), _EMPTY)


def _salvaged(path: Path) -> tuple[Dataset, ImageIdentity]:
    for last_tag in _IDENTITY_ENDS:
        # Bad bytes surface as a dozen unrelated types.
        with suppress(Exception):
            header = read_up_to(path, last_tag)
            _drop_cut_values(header)
            _lift_functional_groups(header)
            return header, _identity(header)
    nothing = Dataset()
    nothing.file_meta = FileMetaDataset()
    return nothing, ImageIdentity()


def _drop_cut_values(header: Dataset) -> None:
    """Half a UID would name another study."""
    for raw in list(header.elements()):
        if isinstance(raw, RawDataElement) and len(raw.value or b"") < raw.length:
            del header[raw.tag]


def _lift_functional_groups(header: Dataset) -> None:
    """Copy what a multi-frame class says of its first frame to where a plain image says it."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        for macro in _first_item(header, groups):
            if macro.VR == "SQ" and macro.keyword:
                for element in next(iter(macro.value), ()):
                    if element.keyword in _FRAME_KEYWORDS and not header.get(element.keyword):
                        header[element.tag] = element


def _image_header(header: Dataset, made: Acquisition) -> ImageHeader:
    return ImageHeader(
        width=header.Columns,
        height=header.Rows,
        spacing_mm=pixel_spacing(header),
        identity=_identity(header),
        polarity_known=text(header, "PhotometricInterpretation").startswith("MONOCHROME"),
        acquisition=made,
    )


def _identity(header: Dataset) -> ImageIdentity:
    return ImageIdentity(
        patient_id=text(header, "PatientID"),
        study_id=text(header, "StudyInstanceUID"),
        study_date=_study_date(header),
        accession=text(header, "AccessionNumber"),
        side=side(header),
        view=view(header),
        modifiers=_modifiers(header),
        person=_person(header),
    )


def _person(header: Dataset) -> Person:
    """A name that repeats the ID says nothing more. CBIS-DDSM gives each view its own of both."""
    name = text(header, "PatientName")
    is_the_id = name.rstrip("^") == text(header, "PatientID")
    return Person.of("" if is_the_id else name, text(header, "PatientBirthDate"))


def _study_date(header: Dataset) -> str:
    try:
        return date.fromisoformat(re.sub(r"[./]", "-", text(header, "StudyDate"))).isoformat()
    except ValueError:
        return ""


def _modifiers(header: Dataset) -> tuple[str, ...]:
    holders = (_first_item(header, "ViewCodeSequence"), header)
    items = [item for holder in holders for item in holder.get("ViewModifierCodeSequence") or ()]
    codes = {text(item, "CodeValue") for item in items}
    found = {name for name, known in _MODIFIER_CODES.items() if codes.intersection(known)}
    wording = [text(header, k) for k in ("ViewPosition", "SeriesDescription", "PaddleDescription")]
    for words in wording + [text(item, "CodeMeaning") for item in items]:
        found.update(modifiers_in(words))
    if _magnification(header) >= _MAGNIFIED_FROM:
        found.add(MAGNIFIED)
    return tuple(sorted(found))


def _magnification(header: Dataset) -> float:
    """The stated factor or, where that is absent or left at 1, the ratio of the distances."""
    stated = first_number(header, "EstimatedRadiographicMagnificationFactor") or 1
    to_detector = first_number(header, "DistanceSourceToDetector") or 0
    to_breast = first_number(header, "DistanceSourceToPatient") or math.inf
    # No stand enlarges three times: such a ratio comes from distances in different units.
    return next((factor for factor in (stated, to_detector / to_breast) if 1 < factor < 3), 1.0)


def _acquisition(header: Dataset) -> Acquisition:
    coded_view = _first_item(header, "ViewCodeSequence")
    region = text(_first_item(header, "AnatomicRegionSequence"), "CodeMeaning")
    wording = [text(header, "SeriesDescription"), text(header, "ViewPosition")]
    sources = header.get("SourceImageSequence") or ()
    return Acquisition(
        modality=text(header, "Modality").upper(),
        storage_class=_sop_class(header).name,
        image_type=" ".join(_words(header, "ImageType") + _words(header, "FrameType")),
        body_part=(text(header, "BodyPartExamined") or region).upper(),
        description=" ".join([*wording, text(coded_view, "CodeMeaning")]).upper().strip(),
        procedure=f"{text(header, 'StudyDescription')} {text(header, 'ProtocolName')}".upper(),
        frames=int(first_number(header, "NumberOfFrames") or 1),
        specimen=text(coded_view, "CodeValue") in _SPECIMEN_CODES
        or _words(header, "ProtocolName")[:1] == ["SPECIMEN"]
        # A study of a localisation holds the breast's own views too.
        or ("SPECIMEN" in _words(header, "StudyDescription") and view(header) not in VIEWS),
        quality_control="YES"
        in _words(header, "QualityControlImage") + _words(header, "QualityControlSubject")
        or _is_named_as_a_test_object(header),
        raw=is_for_processing(header),
        instance_uid=text(header, "SOPInstanceUID"),
        source_uids=tuple(filter(None, (text(s, "ReferencedSOPInstanceUID") for s in sources))),
    )


def _is_named_as_a_test_object(header: Dataset) -> bool:
    """Such as ACR^PHANTOM or daily_qc_2."""
    names = (text(header, keyword).upper() for keyword in ("PatientName", "PatientID"))
    return any(_TEST_OBJECT.fullmatch(re.sub(r"[^A-Z]", "", name)) for name in names)


def _words(header: Dataset, keyword: str) -> list[str]:
    return re.findall(r"[\w-]+", text(header, keyword).upper())


def _spacing(header: Dataset, keyword: str) -> tuple[float, float] | None:
    """DICOM gives the distance between rows, which is a pixel's height, first."""
    values = numbers(header, keyword)
    return (values[-1], values[0]) if values and min(values) > 0 else None


def _sop_class(header: Dataset) -> uid.UID:
    return uid.UID(text(header, "SOPClassUID") or _announced_class(header))


def _announced_class(header: Dataset) -> str:
    return text(header.file_meta, "MediaStorageSOPClassUID")


def _check_is_image(path: Path, header: Dataset) -> None:
    kind = _sop_class(header)
    has_size = header.get("Rows") and header.get("Columns")
    # A segmentation has a size too, so a class that the standard names is taken at its word.
    other_kind = "Storage" in kind.name and "Image Storage" not in kind.name
    # A class that was cut short looks private, but then differs from its copy at the file's start.
    private = kind.is_private and kind == text(header, "SOPClassUID") == _announced_class(header)
    if other_kind or (private and kind and not has_size):
        raise NotAnImageError(f"{path} holds no image; it is DICOM of the class {kind.name}")
    if not has_size:
        raise damaged(path, "its DICOM header gives no image size")
