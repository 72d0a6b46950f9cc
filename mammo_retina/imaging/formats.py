"""Telling what kind of file a path is, by its first bytes and not by its name."""

import re
from enum import Enum
from pathlib import Path

from mammo_retina.errors import InputError
from mammo_retina.imaging.header import NotAnImageError, damaged

IMAGE_SUFFIXES = frozenset(
    {".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".jp2", ".tif", ".tiff", ".pgm", ".ppm", ".bmp"}
    | {".webp", ".gif"}
)
# Such a file may well be a view of an exam, so it fails instead of being passed over.
_UNREAD_IMAGE = re.compile(r"\.(avif|hei[cf]|j2k|jls|jxl|ljpeg)$", re.IGNORECASE)
_PREAMBLE = 128
# Old archives leave the preamble out, and start with a low-numbered element of group 2 or 8.
_BARE_DICOM = re.compile(rb"[\x02\x08]\x00[\x00-\x20]\x00([A-Z]{2}|.\x00\x00\x00)", re.DOTALL)
_TIFF = re.compile(rb"II[*+]\x00|MM\x00[*+]")
_RASTER = re.compile(
    rb"\x89PNG|\xff\xd8\xff|P[2356]\s+[#\d]|BM.{4}\x00{4}|\x00{3}\x0cjP  "
    rb"|GIF8[79]a|RIFF.{4}WEBP",
    re.DOTALL,
)
# What macOS leaves beside `a.png`, as `._a.png`, in archives and on memory sticks.
_APPLE_DOUBLE = b"\x00\x05\x16\x07"


class Format(Enum):
    DICOM = "DICOM"
    TIFF = "TIFF"
    RASTER = "PNG, JPEG, JPEG 2000, PGM, BMP, WebP or GIF"


def format_of(path: Path) -> Format:
    """A file of no known format is a damaged image if its name promises one, and else no image."""
    start = _first_bytes(path)
    if start[_PREAMBLE:] == b"DICM" or _BARE_DICOM.match(start):
        return Format.DICOM
    if _TIFF.match(start):
        return Format.TIFF
    if _RASTER.match(start):
        return Format.RASTER
    expected = "not " + ", ".join(known.value for known in Format)
    if not start.startswith(_APPLE_DOUBLE):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            raise damaged(path, f"its content is {expected}" if start else "it is empty")
        if _UNREAD_IMAGE.search(path.name):
            raise InputError(f"{path} is in a format that is not read; convert it to DICOM or PNG")
    raise NotAnImageError(f"{path} is {expected if start else 'empty'}")


def _first_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
            raise NotAnImageError(f"{path} is not a file")
        with path.open("rb") as file:
            return file.read(_PREAMBLE + 4)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
