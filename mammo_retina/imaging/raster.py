"""PNG, JPEG, PGM and the like, through Pillow. EXIF orientation is never applied."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from mammo_retina.errors import InputError
from mammo_retina.imaging.header import (
    MAX_PIXELS,
    ImageHeader,
    NotAnImageError,
    check_extent,
    decoding,
    known_orientation,
)
from mammo_retina.imaging.mammogram import Pixels, one_channel, working_type
from mammo_retina.imaging.pictures import is_our_picture

_FORMATS = ("PNG", "JPEG", "JPEG2000", "PPM", "BMP", "WEBP", "GIF")


def read_raster_header(path: Path) -> ImageHeader:
    with _opened(path) as image:
        return ImageHeader(*image.size, orientation=_orientation(image))


def read_raster(path: Path) -> tuple[ImageHeader, Pixels]:
    with _opened(path) as image:
        header = ImageHeader(*image.size, orientation=_orientation(image))
        if _pillow_would_rescale(image):
            pixels = _read_with_opencv(path)
        else:
            pixels = np.array(image if image.mode in ("L", "I;16") else image.convert("L"))
        return header, working_type(pixels)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    with decoding(path):
        try:
            image = Image.open(path, formats=_FORMATS)
        except Image.DecompressionBombError as error:
            raise InputError(f"{path} is above the limit of {MAX_PIXELS:,} pixels") from error
        with image:
            if is_our_picture(image):
                raise NotAnImageError(f"{path} is a picture drawn by mammo-retina")
            check_extent(path, *image.size, getattr(image, "n_frames", 1))
            yield image


def _orientation(image: ImageFile.ImageFile) -> int:
    """A PNG's own `getexif` would decode the pixels. Damaged EXIF data does not spoil them."""
    try:
        return known_orientation(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
    except (SyntaxError, ValueError, struct.error):
        return 1


def _pillow_would_rescale(image: ImageFile.ImageFile) -> bool:
    """It cuts 16-bit colour to 8 bits, and stretches a 12-bit PGM one pixel at a time."""
    deep_colour = image.mode.startswith("RGB") and any(";16B" in str(t.args) for t in image.tile)
    return deep_colour or image.format == "PPM"


def _read_with_opencv(path: Path) -> Pixels:
    # From memory, because OpenCV cannot open every non-ASCII path.
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    return pixels if pixels.ndim == 2 else one_channel(pixels[..., 2::-1])
