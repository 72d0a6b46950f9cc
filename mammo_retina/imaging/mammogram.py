"""One image as the rest of the package sees it, whatever file it came from: one grey channel."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammo_retina.errors import InputError

Pixels = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Mammogram:
    """Grey pixels at their full depth, as stored (rows, columns), with dense tissue bright.

    Text that the file lacks is empty.

    Attributes:
        spacing_mm: The (width, height) of a pixel.
        polarity_known: A header has said which end of the grey scale is bright. Otherwise the
            pixels are examined, and a negative is turned back before it is analysed.
        digest: Equal for files that store the same pixel values.
        path: The file, in an image that a user's model is given.
    """

    pixels: Pixels
    spacing_mm: tuple[float, float] | None = None
    patient_id: str = ""
    study_id: str = ""
    side: str = ""
    view: str = ""
    polarity_known: bool = False
    digest: str = ""
    path: Path | None = None


def as_mammogram(image: Mammogram | Pixels) -> Mammogram:
    return image if isinstance(image, Mammogram) else Mammogram(image)


def pixel_digest(stored: Pixels) -> str:
    """Model files and readers' saved work hold these digests, so the recipe must not change."""
    digest = hashlib.sha256(b"%d %d " % stored.shape)
    digest.update(np.ascontiguousarray(stored, "<u2" if stored.dtype.kind == "u" else "<f4").data)
    return digest.hexdigest()[:32]


def one_channel(pixels: Pixels) -> Pixels:
    """Drop alpha, and take the luminance of RGB, which for grey saved as RGB is that grey."""
    if pixels.ndim == 2:
        return pixels
    first = pixels[..., 0]
    if pixels.shape[2] < 3 or all(np.array_equal(first, pixels[..., i]) for i in (1, 2)):
        return np.ascontiguousarray(first)
    return cv2.cvtColor(working_type(pixels[..., :3]), cv2.COLOR_RGB2GRAY)


def working_type(pixels: Pixels) -> Pixels:
    """uint8 or uint16 for whole numbers that fit once none is negative, or else float32."""
    if pixels.dtype.kind in "bu" and pixels.itemsize <= 2:
        return np.ascontiguousarray(pixels, np.uint8 if pixels.itemsize == 1 else np.uint16)
    if pixels.dtype.kind in "iu":
        black = min(0, int(pixels.min()))
        if int(pixels.max()) - black < 2**16:
            return np.subtract(pixels, black, dtype=np.int32, casting="unsafe").astype(np.uint16)
    return np.ascontiguousarray(pixels, np.float32)


def check_finite(path: Path, pixels: Pixels) -> None:
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(f"{path} holds pixels that are NaN or infinite")
