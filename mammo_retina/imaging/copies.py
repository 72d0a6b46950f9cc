"""Knowing an image again: by its exact pixels, by its whole canvas, or by its breast.

The canvas's fingerprint is 256 signs of its coarse texture, far too little to show a picture. It
survives any grey curve, but no trimming. A `breast_print` survives trimming, padding and turning,
but not a grey curve that moves the skin line.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from mammo_retina.errors import InputError
from mammo_retina.imaging.breast import Survey, survey_of
from mammo_retina.imaging.breast_print import blocks, breast_print, same_breasts
from mammo_retina.imaging.mammogram import Mammogram, Pixels
from mammo_retina.imaging.pictures import resized
from mammo_retina.imaging.reading import read_mammogram
from mammo_retina.prefetch import prefetch, usable_cores
from mammo_retina.progress import with_progress

_SIDE = 96
# Lower frequencies describe the outline, which breasts share.
_FREQUENCIES = slice(12, 28)
# Shares of the grey range.
_FAINT_TEXTURE, _NO_TEXTURE = 0.004, 0.001
# The correlation of two fingerprints. benchmarks/copies.py shows the margin on either side.
LEAST_LIKENESS = 0.7
_BLOCK = 2048


@dataclass(frozen=True, slots=True)
class ImageKey:
    """All are empty for a file that cannot be read, and the last two for a plain drawing."""

    digest: str = ""
    fingerprint: str = ""
    breast_print: str = ""


# By path: the file's version, and its key.
_known_keys: dict[Path, tuple[tuple[int, ...], ImageKey]] = {}


def key_of(image: Mammogram, survey: Survey) -> ImageKey:
    return ImageKey(image.digest, fingerprint(image.pixels), breast_print(survey))


def remember_key(path: Path, key: ImageKey) -> None:
    """Spare `image_keys` a file that has been decoded for another reason."""
    _known_keys[path] = _version(path), key


def image_keys(paths: Sequence[Path]) -> list[ImageKey]:
    """Each file's key. A file is decoded for this only once in a process."""
    keys = prefetch(_key, paths, min(usable_cores(), 8))
    return list(with_progress(keys, "comparing images", len(paths)))


def altered_copies(
    first: Sequence[ImageKey], second: Sequence[ImageKey]
) -> Iterator[tuple[int, int]]:
    """The places of keys, one from each list, that are of one picture. A pair may come again."""
    yield from look_alikes(*([key.fingerprint for key in keys] for keys in (first, second)))
    yield from same_breasts(*([key.breast_print for key in keys] for keys in (first, second)))


def fingerprint(pixels: Pixels) -> str:
    """Model files hold these, so the recipe must not change."""
    if min(pixels.shape) < _SIDE:
        return ""
    small = resized(pixels, _SIDE, _SIDE)
    small = (small - small.min()) / (np.ptp(small) or 1)
    detail = small - cv2.GaussianBlur(small, (0, 0), 1.5)
    strength = np.sqrt(cv2.blur(detail**2, (5, 5)).clip(0))
    # Only texture is this wide. The edge of a plain shape is not.
    textured = (strength > _NO_TEXTURE).view(np.uint8)
    if not cv2.erode(textured, np.ones((19, 19)), borderValue=(0,)).any():
        return ""
    spectrum = cv2.dct(detail / (strength + _FAINT_TEXTURE))
    return np.packbits(spectrum[_FREQUENCIES, _FREQUENCIES] > 0).tobytes().hex()


def look_alikes(first: Sequence[str], second: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The places of each two fingerprints, one from each list, that are of one picture."""
    for rows, columns in product(blocks(first, _BLOCK), blocks(second, _BLOCK)):
        block = likeness([first[i] for i in rows], [second[j] for j in columns])
        for i, j in np.argwhere(block >= LEAST_LIKENESS).tolist():
            yield rows[i], columns[j]


def likeness(first: Sequence[str], second: Sequence[str]) -> Pixels:
    """From 0 to 1, for the best of a picture's mirror images and their negatives.

    Mirroring reverses the signs of every second column or row, and a negative reverses them all.
    """
    ours, theirs = _signs(first), _signs(second)
    plain, across, down, both = (
        _quarter(ours, row, column) @ _quarter(theirs, row, column).T
        for row, column in product((0, 1), repeat=2)
    )
    upright = np.abs(plain + down) + np.abs(across + both)
    upside_down = np.abs(plain - down) + np.abs(across - both)
    return np.asarray(np.maximum(upright, upside_down) / ours.shape[1])


def _quarter(signs: Pixels, row: int, column: int) -> Pixels:
    return signs.reshape(-1, 16, 16)[:, row::2, column::2].reshape(-1, 64)


def _signs(fingerprints: Sequence[str]) -> Pixels:
    """1 and -1, or a row of 0 where there is no fingerprint."""
    signs = np.zeros((len(fingerprints), 256), np.float32)
    for row, text in zip(signs, fingerprints, strict=True):
        if text:
            row[:] = np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)) * 2.0 - 1
    return signs


def _key(path: Path) -> ImageKey:
    version, key = _known_keys.get(path, (None, ImageKey()))
    if version != _version(path):
        key = ImageKey()
        with suppress(InputError, OSError):
            image = read_mammogram(path)
            key = key_of(image, survey_of(image))
            remember_key(path, key)
    return key


def _version(path: Path) -> tuple[int, ...]:
    """Changes when a file is rewritten or replaced, even by one of its size and date."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
