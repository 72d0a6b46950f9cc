"""A DICOM file's header: whether it is of an image that we read, and what it says of it."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from pydicom import Dataset, FileMetaDataset
from pydicom.dataelem import RawDataElement

from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.person import Person
from mammo_retina.imaging.dicom_file import BEFORE_PIXELS, read_up_to
from mammo_retina.imaging.dicom_values import (
    announced_class,
    first_item,
    first_number,
    numbers,
    sop_class,
    text,
)
from mammo_retina.imaging.dicom_view import magnification, shown_view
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
from mammo_retina.imaging.image_kind import (
    TOMOSYNTHESIS,
    acquisition,
    frame_count,
)

# The last tags of the image's description, of the study's and of the patient's.
_IDENTITY_ENDS = (BEFORE_PIXELS, 0x0020_0062, 0x0020_000D, 0x0010_0020)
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
        identity, frames = _identity(header), frame_count(header)
        made = acquisition(header, identity.view)
        described = _image_header(header, identity, made)
        too_large = frames > 1 or described.width * described.height > MAX_PIXELS
        if made.unsuitable and (too_large or made.unsuitable == TOMOSYNTHESIS):
            raise unsuitable(path, made.unsuitable)
        check_extent(path, int(header.Columns), int(header.Rows), frames)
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
    factor = magnification(header)
    return at_detector[0] / factor, at_detector[1] / factor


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
        for macro in first_item(header, groups):
            if macro.VR == "SQ" and macro.keyword:
                for element in next(iter(macro.value), ()):
                    if element.keyword in _FRAME_KEYWORDS and not header.get(element.keyword):
                        header[element.tag] = element


def _image_header(header: Dataset, identity: ImageIdentity, made: Acquisition) -> ImageHeader:
    return ImageHeader(
        width=header.Columns,
        height=header.Rows,
        spacing_mm=pixel_spacing(header),
        identity=identity,
        polarity_known=text(header, "PhotometricInterpretation").startswith("MONOCHROME"),
        acquisition=made,
    )


def _identity(header: Dataset) -> ImageIdentity:
    return replace(
        shown_view(header),
        patient_id=text(header, "PatientID"),
        study_id=text(header, "StudyInstanceUID"),
        study_date=_study_date(header),
        accession=text(header, "AccessionNumber"),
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


def _spacing(header: Dataset, keyword: str) -> tuple[float, float] | None:
    """DICOM gives the distance between rows, which is a pixel's height, first."""
    values = numbers(header, keyword)
    return (values[-1], values[0]) if values and min(values) > 0 else None


def _check_is_image(path: Path, header: Dataset) -> None:
    kind = sop_class(header)
    has_size = header.get("Rows") and header.get("Columns")
    # A segmentation has a size too, so a class that the standard names is taken at its word.
    other_kind = "Storage" in kind.name and "Image Storage" not in kind.name
    # A class that was cut short looks private, but then differs from its copy at the file's start.
    private = kind.is_private and kind == text(header, "SOPClassUID") == announced_class(header)
    if other_kind or (private and kind and not has_size):
        raise NotAnImageError(f"{path} holds no image; it is DICOM of the class {kind.name}")
    if not has_size:
        raise damaged(path, "its DICOM header gives no image size")
