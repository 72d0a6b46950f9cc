"""Reading any supported file into a `Mammogram`.

The DICOM and TIFF readers are imported when first needed, which takes longer than reading a PNG.
"""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError
from mammo_retina.imaging.formats import Format, format_of
from mammo_retina.imaging.header import ImageHeader, NotAnImageError, UnsuitableError
from mammo_retina.imaging.mammogram import Mammogram, Pixels, pixel_digest, working_type
from mammo_retina.imaging.raster import read_raster, read_raster_header

__all__ = [
    "ImageHeader",
    "NotAnImageError",
    "UnsuitableError",
    "copy_key",
    "image_digest",
    "read_header",
    "read_identity",
    "read_mammogram",
    "read_pixels",
    "read_size",
]


def read_mammogram(path: str | os.PathLike[str]) -> Mammogram:
    """Read a DICOM, PNG, TIFF, JPEG or PGM file, or raise `InputError` with the cause.

    The pixels are uint8, uint16 or float32. They are never rotated or mirrored.
    """
    header, stored, pixels = read_pixels(Path(path))
    known = header.identity
    return Mammogram(
        np.require(pixels, requirements="W"),
        header.spacing_mm,
        known.patient_id,
        known.study_id,
        known.side,
        known.view,
        header.polarity_known,
        pixel_digest(working_type(stored)),
    )


def image_digest(path: str | os.PathLike[str]) -> str:
    """Equal for the same pixel values under any name, header or lossless format. It decodes."""
    return read_mammogram(path).digest


def copy_key(path: Path) -> str:
    """Equal for copies of one image. A file that is absent or unreadable is a copy of nothing."""
    try:
        return image_digest(path)
    except InputError:
        return str(path)


def read_identity(path: str | os.PathLike[str]) -> ImageIdentity:
    """What a header says of whose view this is, even if the file is damaged. It never raises."""
    with suppress(InputError):
        if format_of(Path(path)) is Format.DICOM:
            from mammo_retina.imaging.dicom_header import salvage_identity

            return salvage_identity(Path(path))
    return ImageIdentity()


def read_header(path: str | os.PathLike[str]) -> ImageHeader:
    """All that `read_mammogram` gives but the pixels, without decoding them."""
    file = Path(path)
    match format_of(file):
        case Format.DICOM:
            from mammo_retina.imaging.dicom_header import read_described

            return read_described(file)[1]
        case Format.TIFF:
            from mammo_retina.imaging.tiff import read_tiff_header

            return read_tiff_header(file)
        case Format.RASTER:
            return read_raster_header(file)


def read_dicom_channels(path: Path) -> Pixels:
    """A DICOM image's stored values, with their colour if it has any."""
    from mammo_retina.imaging.dicom_decoding import stored_channels
    from mammo_retina.imaging.dicom_header import read_dicom_header

    return stored_channels(path, read_dicom_header(path))


def read_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Width and height, from the header alone."""
    header = read_header(path)
    return header.width, header.height


def read_pixels(path: Path) -> tuple[ImageHeader, Pixels, Pixels]:
    """The header, the stored values, and the grey levels that they stand for."""
    match format_of(path):
        case Format.DICOM:
            from mammo_retina.imaging.dicom_decoding import stored_pixels
            from mammo_retina.imaging.dicom_grey import grey_pixels
            from mammo_retina.imaging.dicom_header import read_described

            dataset, header = read_described(path)
            stored = stored_pixels(path, dataset)
            return header, stored, grey_pixels(path, dataset, stored)
        case Format.TIFF:
            from mammo_retina.imaging.tiff import read_tiff

            header, pixels = read_tiff(path)
        case Format.RASTER:
            header, pixels = read_raster(path)
    return header, pixels, pixels
