"""An image's pixels at their full depth, in the form in which the page can load them.

A page on disk may not read the pixels of an image file, but it may run a script. So the pixels are
scripts: ever larger copies of the whole image and then, unless the largest is the original, the
original in tiles. `page/picture.js` reads them.
"""

import base64
from contextlib import suppress
from itertools import product
from pathlib import Path

import cv2
import msgspec
import numpy as np
from imagecodecs import deflate_encode

from mammo_retina.atomic import replacing, write_json
from mammo_retina.digests import digest_of
from mammo_retina.domain.boxes import PixelBox
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError
from mammo_retina.imaging.breast import find_breasts
from mammo_retina.imaging.mammogram import Mammogram, Pixels
from mammo_retina.imaging.reading import read_mammogram
from mammo_retina.prefetch import usable_cores
from mammo_retina.reporting.review.hanging import Turn, upright

# The long sides of the reduced copies. One that would be nearly the original is the original.
COPY_SIDES, NEARLY = (1024, 2048), 1.25
REDUCED_BITS = 10
TILE_SIDE = 768
_LEVELS = 2**16
# Part of each preview's name, so that one in an older format is not taken up.
_FORMAT = 3


class Patch(msgspec.Struct, frozen=True, array_like=True):
    """A script with the pixels of one `box` of the image. `scale` is 1 for the original's."""

    file: str
    box: PixelBox
    scale: float


class Preview(msgspec.Struct, frozen=True):
    """Every file of a preview begins with its `name`. `size` is that of the original."""

    name: str
    digest: str
    size: tuple[int, int]
    spacing: tuple[float, float] | None
    turn: Turn
    breasts: int
    copies: list[Patch]
    tiles: list[Patch]


def preview_threads() -> int:
    """Few, since each holds a full-size mammogram."""
    return min(4, usable_cores())


def write_preview(folder: Path, image: Path, identity: ImageIdentity, *, small: bool) -> Preview:
    """Write the copies and, unless `small`, the tiles. An unchanged file is read only once.

    Raises `InputError` if the file cannot be read.
    """
    try:
        stat = image.stat()
    except FileNotFoundError as error:
        raise InputError(f"{image} was not at hand when this page was written") from error
    except OSError as error:
        raise InputError(f"{image} cannot be read: {error.strerror}") from error
    name = digest_of((_FORMAT, image, stat.st_size, stat.st_mtime_ns, identity, small))[:32]
    record = folder / f"{name}.json"
    with suppress(OSError, msgspec.DecodeError):
        preview = msgspec.json.decode(record.read_bytes(), type=Preview)
        if all((folder / patch.file).exists() for patch in preview.copies + preview.tiles):
            return preview

    mammogram = read_mammogram(image)
    breasts = find_breasts(mammogram)
    levels = _levels(mammogram.pixels, is_negative=breasts[0].spread < 0)
    reduced = _copies(levels)
    height, width = levels.shape
    # The page opens on the whole range, apart from single pixels that the first copy evens out.
    shown = int(reduced[0].min()), max(int(reduced[0].max()), int(reduced[0].min()) + 1)

    copies: list[Patch] = []
    tiles: list[Patch] = []
    for copy in reduced:
        scale = max(copy.shape) / max(height, width)
        copies.append(Patch(f"{name}-{len(copies)}.js", (0, 0, width, height), scale))
        _write_patch(folder / copies[-1].file, copy, shown)
    if copies[-1].scale < 1 and not small:
        for y, x in product(range(0, height, TILE_SIDE), range(0, width, TILE_SIDE)):
            right, bottom = min(x + TILE_SIDE, width), min(y + TILE_SIDE, height)
            tiles.append(Patch(f"{name}-{x}-{y}.js", (x, y, right, bottom), 1))
            _write_patch(folder / tiles[-1].file, levels[y:bottom, x:right], shown)

    single = Mammogram(reduced[0], polarity_known=True) if len(breasts) == 1 else None
    shape = (width, height), mammogram.spacing_mm, upright(image, identity, single), len(breasts)
    preview = Preview(name, mammogram.digest, *shape, copies, tiles)
    write_json(record, preview)
    return preview


def _levels(pixels: Pixels, *, is_negative: bool) -> Pixels:
    """Sixteen bits with dense tissue bright, as the detector sees it."""
    levels = pixels.max() - pixels if is_negative else pixels - pixels.min()
    if levels.dtype.kind == "f":
        levels = np.rint(levels * ((_LEVELS - 1) / (levels.max() or 1)))
    return np.asarray(levels, np.uint16)


def _copies(levels: Pixels) -> list[Pixels]:
    """From the smallest up. Each is made from the next larger one, which is quicker."""
    # Lower bits would cost much disk space, and hold only noise.
    spare_bits = max(int(levels.max()).bit_length() - REDUCED_BITS, 0)
    copies: list[Pixels] = []
    source = levels
    for side in reversed(COPY_SIDES):
        scale = side / max(levels.shape)
        if scale * NEARLY >= 1:
            copies = [levels]
            continue
        height, width = (max(1, round(length * scale)) for length in levels.shape)
        source = cv2.resize(source, (width, height), interpolation=cv2.INTER_AREA)
        copies.insert(0, np.asarray(source, np.uint16) >> spare_bits << spare_bits)
    return copies


def _write_patch(path: Path, pixels: Pixels, shown: tuple[int, int]) -> None:
    """Pixels are indices into the levels in use, since a scan often uses one level in sixteen."""
    is_used = cv2.calcHist([pixels], [0], None, [_LEVELS], [0, _LEVELS]).ravel() > 0
    levels = np.flatnonzero(is_used).astype(np.uint16)
    if len(levels) == 1:  # Such as air. The page stretches one pixel over the patch.
        pixels = pixels[:1, :1]
    patch = {
        "levels": _pack(levels),
        "black": shown[0],
        "white": shown[1],
        "size": pixels.shape[::-1],
        "indices": _pack(cv2.LUT(pixels, np.cumsum(is_used, dtype=np.uint16) - 1)),
    }
    with replacing(path) as scratch:
        scratch.write_bytes(b"document.currentScript.patch = %b;\n" % msgspec.json.encode(patch))


def _pack(values: Pixels) -> str:
    """The steps between neighbours, with their low bytes before their high ones, deflated.

    The sign is moved to the lowest bit, so that a small step down has a high byte of zero too.
    """
    steps = np.diff(values.ravel(), prepend=np.uint16(0)).view(np.int16)
    signed = ((steps << 1) ^ (steps >> 15)).view(np.uint16)
    planes = np.concatenate([signed.astype(np.uint8), (signed >> 8).astype(np.uint8)])
    return base64.b64encode(deflate_encode(planes.tobytes(), level=1)).decode()
