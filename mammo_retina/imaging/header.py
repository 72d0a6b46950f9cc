"""What is known of an image file before it is decoded, and the grounds for not decoding it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError
from mammo_retina.imaging.mammogram import Mammogram

# The largest detectors and film scans have about 40 million. Pillow objects from 89 million.
MAX_PIXELS = 80_000_000
MAX_BYTES = 4 * MAX_PIXELS
_UNSUITABLE = " cannot be analysed: "


class NotAnImageError(InputError):
    """The file is of some other kind, such as a report. A walk through a folder passes over it."""


class UnsuitableError(InputError):
    """The file is whole, but of a kind that cannot be analysed even by force: tomosynthesis, say.

    `reason` is the cause without the file's name.
    """

    @property
    def reason(self) -> str:
        return str(self).rpartition(_UNSUITABLE)[2]


@dataclass(frozen=True, slots=True)
class Acquisition:
    """What kind of image a DICOM header describes. The node keeps this, so it holds no description.

    Attributes:
        unsuitable: Why the header alone rules the image out, as a clause. Empty if it does not.
        raw: The pixels are the detector's signal, "for processing".
        implant: The breast has one, whether or not this view shows it.
        captured: A secondary capture, which may be a converted mammogram or a copy of a screen.
        colour: It is stored in colour, though its pixels may all be grey.
        slice_position: Where it lies in a volume, if it could be a slice of one.
        source_uids: The instances from which this one was made.
    """

    unsuitable: str = ""
    raw: bool = False
    implant: bool = False
    captured: bool = False
    colour: bool = False
    slice_position: tuple[float, ...] = ()
    series_uid: str = ""
    instance_uid: str = ""
    source_uids: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ImageHeader:
    """Text that the file lacks is empty.

    Attributes:
        spacing_mm: The (width, height) of a pixel.
        polarity_known: The file says which end of its grey scale is bright.
        orientation: The EXIF or TIFF tag, 1 to 8. Viewers turn the picture unless it is 1.
        acquisition: None unless the file is DICOM.
    """

    width: int
    height: int
    spacing_mm: tuple[float, float] | None = None
    identity: ImageIdentity = field(default_factory=ImageIdentity)
    polarity_known: bool = False
    orientation: int = 1
    acquisition: Acquisition | None = None


def header_of(image: Mammogram) -> ImageHeader:
    height, width = image.pixels.shape
    identity = ImageIdentity(image.patient_id, image.study_id, side=image.side, view=image.view)
    return ImageHeader(width, height, image.spacing_mm, identity, image.polarity_known)


def known_orientation(tag: object) -> int:
    """Viewers ignore a value that the EXIF and TIFF standards do not define."""
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else 1


def unsuitable(path: Path, reason: str) -> UnsuitableError:
    return UnsuitableError(f"{path}{_UNSUITABLE}{reason}")


def check_extent(path: Path, width: int, height: int, frames: int = 1) -> None:
    if frames > 1:
        raise InputError(f"{path} holds {frames} frames; expected one mammogram in a file")
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path} is {width} x {height} px, above the limit of {MAX_PIXELS:,} pixels"
        )


def check_bytes(path: Path, decoded_size: int) -> None:
    """Many channels, wide samples or huge tiles can make an image of few pixels large."""
    if decoded_size > MAX_BYTES:
        raise InputError(
            f"{path} decodes to {decoded_size:,} bytes, above the limit of {MAX_BYTES:,}"
        )


def damaged(path: Path, cause: object) -> InputError:
    """The error for a file that should be an image, on one line whatever a library said."""
    return InputError(f"{path} is damaged or cut short: {' '.join(str(cause).split())}")


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Blame the file for what its parser raises: bad bytes surface as a dozen unrelated types."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise damaged(path, str(error) or type(error).__name__) from error
