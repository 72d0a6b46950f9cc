"""Lesion masks: telling one from a picture, cleaning it, drawing it from an outline, saving it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mammo_retina.domain.boxes import Box
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.orientation import Size
from mammo_retina.imaging.pictures import save_mask

# JPEG ringing leaves some grey along a mask's edge. Tissue is grey nearly all over.
MAX_GREY_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class LesionMask:
    """Only the part inside the box is held, since one image can have dozens of masks."""

    patch: Pixels
    left: int
    top: int

    @classmethod
    def of(cls, pixels: Pixels) -> "LesionMask | None":
        """The non-zero part of an 8-bit image, if it has any."""
        left, top, width, height = cv2.boundingRect(pixels)
        patch = (pixels[top : top + height, left : left + width] > 0).astype(np.uint8)
        return cls(patch, left, top) if width else None

    @property
    def box(self) -> Box:
        height, width = self.patch.shape
        return self.left, self.top, self.left + width, self.top + height

    def on_image(self, size: Size) -> Pixels:
        pixels = np.zeros(size[::-1], np.uint8)
        height, width = self.patch.shape
        pixels[self.top : self.top + height, self.left : self.left + width] = self.patch * 255
        return pixels

    def save(self, path: Path, size: Size) -> None:
        save_mask(path, self.on_image(size))


def as_binary(pixels: Pixels) -> Pixels | None:
    """0 and 255 if the pixels are a white shape on black, or None if they are a picture."""
    white = float(pixels.max())
    sample = pixels[::2, ::2]
    grey_share = np.mean((sample > 0.1 * white) & (sample < 0.9 * white))
    if grey_share > MAX_GREY_SHARE or pixels.min() > 0.1 * white:
        return None
    return (pixels > white / 2).astype(np.uint8) * 255


def without_specks(mask: LesionMask) -> tuple[LesionMask, list[int]]:
    """The largest connected part, and the areas of the others."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.patch, connectivity=8)
    largest, *specks = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")
    left, top, width, height, _ = map(int, stats[largest])
    patch = (labels[top : top + height, left : left + width] == largest).astype(np.uint8)
    areas = [int(stats[speck, cv2.CC_STAT_AREA]) for speck in specks]
    return LesionMask(patch, mask.left + left, mask.top + top), areas


def resized(binary: Pixels, size: Size) -> Pixels:
    return cv2.resize(binary, size, interpolation=cv2.INTER_NEAREST_EXACT)


def filled(outlines: Iterable[ArrayLike], size: Size) -> LesionMask | None:
    """The pixels on and inside outlines of (x, y) points, if any of them is in the image."""
    pixels = np.zeros(size[::-1], np.uint8)
    for outline in outlines:
        cv2.fillPoly(pixels, [np.floor(outline).astype(np.int32).reshape(-1, 2)], 1)
    return LesionMask.of(pixels)
