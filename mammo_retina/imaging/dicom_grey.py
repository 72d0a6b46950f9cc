"""From a DICOM file's stored values to grey levels in which dense tissue is bright (PS3.3 C.11).

The transforms keep their input's units where they can, so that a plain file comes out unchanged.
They are worked out once for each possible value, and then looked up for each pixel. The VOI
functions of pydicom and highdicom rescale to floats, so they serve only to check these in tests.
"""

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from mammo_retina.imaging.breast import THUMBNAIL_SIDE, tissue_mask
from mammo_retina.imaging.dicom_decoding import stored_pixels
from mammo_retina.imaging.dicom_header import read_dicom_header
from mammo_retina.imaging.dicom_values import first_number, numbers, text
from mammo_retina.imaging.header import decoding
from mammo_retina.imaging.image_kind import is_for_processing
from mammo_retina.imaging.mammogram import Pixels, check_finite

log = logging.getLogger(__name__)

Levels = NDArray[np.float64]

WHITE = 2**16 - 1
# The shares of the breast that a window may turn black and white. Makers' own windows hide the
# skin, but what is white may be a mass.
MOST_BLACK, MOST_WHITE = 0.15, 0.01
# In pixels. A smaller image holds no breast by which to judge its window.
_SMALLEST_BREAST = 128


@dataclass(frozen=True)
class Window:
    """`function` is LINEAR, LINEAR_EXACT or SIGMOID."""

    center: float
    width: float
    function: str = "LINEAR"

    def apply(self, levels: Levels) -> tuple[Levels, float, float]:
        """The windowed levels, and those of black and white."""
        if self.function == "SIGMOID":
            return (1 + np.tanh(2 * (levels - self.center) / self.width)) / 2, 0, 1
        black = self.center - self.width / 2
        white = black + (self.width if self.function == "LINEAR_EXACT" else max(self.width - 1, 1))
        if self.width >= 256:  # Rounding the ends keeps the levels integers, and does not show.
            black, white = math.floor(black), math.ceil(white)
        return levels.clip(black, white), black, white


class LookupTable(NamedTuple):
    """`first` is the input value that maps to the first of the `entries`."""

    first: int
    entries: Levels

    def apply(self, levels: Levels) -> tuple[Levels, float, float]:
        """The levels that are looked up, and those of black and white."""
        places = np.rint(levels - self.first).clip(0, len(self.entries) - 1).astype(np.intp)
        return self.entries[places], self.entries.min(), self.entries.max()


# A "values of interest" transform, which picks the range of levels to show.
Voi = Window | LookupTable


def grey_pixels(path: Path, header: Dataset, stored: Pixels) -> Pixels:
    check_finite(path, stored)
    with decoding(path):
        voi = _usable_voi(header, stored)
        if voi is None and _stored_vois(header):
            log.info("%s: its window would hide part of the breast, so it is not applied", path)
        if is_for_processing(header):
            log.warning("%s is a raw image, a kind that the bundled model has not seen", path)
        return apply_voi(header, stored, voi)


def display_voi(path: Path) -> Voi | None:
    """How a viewer should window a file, in the units that its modality transform gives.

    That is its first table or window that does not clip the breast, or a window over its pixels
    if all of them do, or None if it stores none. The pixels are decoded to tell.
    """
    header = read_dicom_header(path)
    with decoding(path):
        if not _stored_vois(header):
            return None
        stored = stored_pixels(path, header)
        if usable := _usable_voi(header, stored):
            return usable
        real = stored[~_padding(header, stored)]
        real = real if real.size else stored.ravel()
        # A label or a blanked corner on the dark side must not take up the range.
        sample = np.append(real[:: real.size // THUMBNAIL_SIDE**2 | 1], [real.min(), real.max()])
        levels = _modality(header, sample.astype(np.float64))
        low, high = np.percentile(levels, [0, 99] if is_inverse(header) else [1, 100]).tolist()
        return Window((low + high + 1) / 2, high - low + 1)


def apply_voi(header: Dataset, stored: Pixels, voi: Voi | None) -> Pixels:
    """Every grey-level transform of the header, with `voi` as the one that windows."""
    if stored.itemsize > 2:
        pixels = _grey(header, stored.astype(np.float64), voi).astype(np.float32)
    else:
        pixels = _looked_up(stored, _whole_numbers(_grey(header, _all_levels(header, stored), voi)))
    if not numbers(header, "PixelPaddingValue"):
        return pixels
    real = ~_padding(header, stored)
    darkest = cv2.minMaxLoc(pixels, real.view(np.uint8))[0]
    return np.where(real, pixels, pixels.dtype.type(darkest))


def lookup_table(header: Dataset, keyword: str) -> LookupTable | None:
    """The first table of a sequence."""
    return next(iter(_lookup_tables(header, keyword)), None)


def _lookup_tables(header: Dataset, keyword: str) -> list[LookupTable]:
    tables = []
    for item in header.get(keyword) or ():
        data = item.get("LUTData")
        if not data or not item.get("LUTDescriptor"):
            continue
        count, first, _declared_bits = item.LUTDescriptor
        count = count % 2**16 or 2**16
        if isinstance(data, bytes):
            word = ">u2" if header.original_encoding[1] is False else "<u2"
            data = np.frombuffer(data, word if len(data) >= 2 * count else "u1")
        tables.append(LookupTable(first, np.asarray(data, np.float64)[:count]))
    return tables


def _stored_vois(header: Dataset) -> list[Voi]:
    """Tables before windows, as viewers prefer them."""
    function = text(header, "VOILUTFunction").upper()
    function = function if function in ("SIGMOID", "LINEAR_EXACT") else "LINEAR"
    pairs = zip(numbers(header, "WindowCenter"), numbers(header, "WindowWidth"), strict=False)
    windows = [Window(center, width, function) for center, width in pairs if width > 0]
    return [*_lookup_tables(header, "VOILUTSequence"), *windows]


def _usable_voi(header: Dataset, stored: Pixels) -> Voi | None:
    """The file's first table or window that does not clip the breast."""
    candidates = _stored_vois(header)
    if not candidates:
        return None
    sample = _sample(stored)
    levels = _modality(header, sample.astype(np.float64))
    if isinstance(first := candidates[0], Window) and np.array_equal(
        first.apply(levels)[0], levels
    ):
        return first
    if min(stored.shape) < _SMALLEST_BREAST:
        return next(
            (v for v in candidates if np.ptp(v.apply(levels)[0]) or not np.ptp(levels)), None
        )
    tissue = levels[tissue_mask(apply_voi(header, sample, None))]
    return next((voi for voi in candidates if not _clips(voi, tissue, is_inverse(header))), None)


def _clips(voi: Voi, tissue: Levels, inverse: bool) -> bool:
    """Tissue that was saturated before it was stored is not the window's doing."""
    inner = tissue[(tissue > tissue.min()) & (tissue < tissue.max())]
    shown, low, high = voi.apply(inner)
    step = (high - low) / 512
    at_ends = [np.sum(shown <= low + step), np.sum(shown >= high - step)]
    black, white = reversed(at_ends) if inverse else at_ends
    return bool(black > MOST_BLACK * inner.size or white > MOST_WHITE * inner.size)


def _sample(stored: Pixels) -> Pixels:
    step = math.ceil(max(stored.shape) / THUMBNAIL_SIDE)
    return np.ascontiguousarray(stored[::step, ::step])


def _looked_up(stored: Pixels, table: Pixels) -> Pixels:
    """Most files' transforms change nothing, and then the pixels need not be touched."""
    if table.dtype == stored.dtype:
        used = np.arange(int(stored.max()) + 1)
        if np.array_equal(table[used], used):
            return stored
    return cv2.LUT(stored.view(f"u{stored.itemsize}"), table)


def _all_levels(header: Dataset, stored: Pixels) -> Levels:
    """Every value that a pixel can have, in the place that the value indexes."""
    count = 2 ** int(header.BitsStored)
    lowest = -count // 2 if stored.dtype.kind == "i" else 0
    levels = np.arange(2 ** (8 * stored.itemsize)).astype(stored.dtype).astype(np.float64)
    return levels.clip(min(lowest, int(stored.min())), max(lowest + count - 1, int(stored.max())))


def _grey(header: Dataset, levels: Levels, voi: Voi | None) -> Levels:
    levels = _modality(header, levels)
    if is_for_processing(header):
        return _attenuation(header, levels)
    levels, black, white = voi.apply(levels) if voi else (levels, levels.min(), levels.max())
    inverse = is_inverse(header)
    if table := lookup_table(header, "PresentationLUTSequence"):
        levels = table.apply((levels - black) * ((len(table.entries) - 1) / (white - black or 1)))[
            0
        ]
        inverse ^= bool(table.entries[0] > table.entries[-1])  # A falling table has inverted them.
    return levels.max() - levels if inverse else levels


def is_inverse(header: Dataset) -> bool:
    """Whether the lowest value is shown white. However many tags say so, it is one inversion."""
    table = lookup_table(header, "PresentationLUTSequence")
    shape = text(header, "PresentationLUTShape").upper()
    falls = bool(table.entries[0] > table.entries[-1]) if table else shape == "INVERSE"
    return falls or text(header, "PhotometricInterpretation") == "MONOCHROME1"


def _modality(header: Dataset, levels: Levels) -> Levels:
    if table := lookup_table(header, "ModalityLUTSequence"):
        return table.apply(levels)[0]
    slope = first_number(header, "RescaleSlope") or 1
    return levels * slope + (first_number(header, "RescaleIntercept") or 0)


def _attenuation(header: Dataset, levels: Levels) -> Levels:
    """Tissue weakens the beam exponentially, so its thickness goes with minus the logarithm."""
    sign = first_number(header, "PixelIntensityRelationshipSign")
    rises_with_the_beam = sign > 0 if sign else is_inverse(header)
    signal = levels if rises_with_the_beam else levels.max() - levels
    if text(header, "PixelIntensityRelationship").upper() != "LOG":
        signal = np.log1p(signal.clip(0))
    return float(signal.max()) - signal


def _whole_numbers(levels: Levels) -> Pixels:
    """Count from black, and stretch over 16 bits unless the levels fit as they are."""
    levels = levels - levels.min()
    if levels.max() > WHITE or (levels % 1).any():
        levels = np.rint(levels * (WHITE / levels.max()))
    return np.asarray(levels, np.uint8 if len(levels) <= 256 and levels.max() < 256 else np.uint16)


def _padding(header: Dataset, stored: Pixels) -> NDArray[np.bool_]:
    value = numbers(header, "PixelPaddingValue")
    if not value:
        return np.zeros(stored.shape, bool)
    # The cast mends a value that was written unsigned for signed pixels, or the reverse.
    ends = np.array(value + numbers(header, "PixelPaddingRangeLimit"), int).astype(stored.dtype)
    padding: NDArray[np.bool_] = (stored >= ends.min()) & (stored <= ends.max())
    return padding
