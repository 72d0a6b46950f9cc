"""One form for an image and its inverted, mirrored or deeper copies.

The bundled network works in 8-bit integers, where a change in the last bit of its input can move a
score by 0.02. So storage is undone in whole numbers, before any arithmetic that rounds.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_retina.domain.boxes import PixelBox
from mammo_retina.imaging.mammogram import Pixels, working_type


@dataclass(frozen=True, eq=False)
class StandardForm:
    """An image with dense tissue bright, levels counted from 0, and its brighter half on the left.

    Attributes:
        black: The file's value for level 0.
        step: The change in the file's value from one level to the next. Below 0 for a negative.
        mirrored: `pixels` are the file's from right to left.
    """

    pixels: Pixels
    black: float = 0
    step: float = 1
    mirrored: bool = False

    def other_box(self, box: PixelBox) -> PixelBox:
        """Map a box from the file's coordinates to those of `pixels`, or back."""
        (x1, y1, x2, y2), width = box, self.pixels.shape[1]
        return (width - x2, y1, width - x1, y2) if self.mirrored else box


def standard_form(pixels: Pixels, frame: PixelBox, *, negative: bool) -> StandardForm:
    """Undo an image's storage. `frame` is the part whose halves are compared."""
    black = (pixels.max() if negative else pixels.min()).item()
    levels = working_type(pixels)
    if negative:
        levels = levels.max() - levels
    elif lowest := levels.min():
        levels = levels - lowest
    if (step := _common_step(levels)) > 1:
        levels = levels // step
    x1, y1, x2, y2 = frame
    mirrored = _is_brighter_on_the_right(levels[y1:y2, x1:x2])
    return StandardForm(
        cv2.flip(levels, 1) if mirrored else levels, black, -step if negative else step, mirrored
    )


def _common_step(levels: Pixels) -> int:
    """The greatest common divisor: 257 for 8 bits stretched to 16, say, but mostly 1."""
    if levels.dtype.kind == "f" or np.gcd.reduce(levels[::16, ::16], axis=None) == 1:
        return 1
    counts = cv2.calcHist([levels], [0], None, [2**16], [0, 2**16])
    return int(np.gcd.reduce(np.flatnonzero(counts))) or 1


def _is_brighter_on_the_right(levels: Pixels) -> bool:
    rows, half = levels[::8], levels.shape[1] // 2
    left, right = (each[:, :half].sum(dtype=np.float64) for each in (rows, rows[:, ::-1]))
    return bool(right > left)
