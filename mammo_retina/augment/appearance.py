"""Random changes to a standardised tile that stand for other scanners and their processing."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import BRIGHTEST, DARKEST


@dataclass(frozen=True)
class Appearance:
    """Gain and offset vary every tile. Each of the other changes has the probability given.

    `local_contrast` is an unsharp mask, as in scanners, and `clahe` is what many data sets apply.
    """

    gains: tuple[float, float] = (1.0, 1.0)
    max_offset: float = 0.0
    gamma: float = 0.0
    local_contrast: float = 0.0
    blur: float = 0.0
    noise: float = 0.0
    clahe: float = 0.0

    def __call__(self, tile: Pixels, air: float, random: np.random.Generator) -> Pixels:
        if self.clahe and random.random() < self.clahe:
            tile = _equalised(tile, air, _log_uniform(random, 50, 200), random.uniform(1, 3))
        if random.random() < self.gamma:
            tile = _bend_greys(tile, air, _log_uniform(random, 0.55, 1.8))
        if random.random() < self.local_contrast:
            tile = _unsharp_mask(tile, _log_uniform(random, 2, 40), random.uniform(0.3, 1.5))
        if random.random() < self.blur:
            tile = cv2.GaussianBlur(tile, (0, 0), random.uniform(0.5, 2))
        if random.random() < self.noise:
            tile = tile + random.standard_normal(tile.shape, np.float32) * random.uniform(0, 0.3)
        gain = _log_uniform(random, *self.gains)
        offset = random.uniform(-self.max_offset, self.max_offset)
        return np.clip(tile * gain + offset, DARKEST, BRIGHTEST)


def _bend_greys(tile: Pixels, air: float, gamma: float) -> Pixels:
    """A gamma curve that keeps the mean grey and its contrast, as standardising would."""
    depth = max(-air, 1.0)
    bent: Pixels = (np.maximum(tile / depth + 1, 0) ** gamma - 1) * (depth / gamma)
    return bent


def _equalised(tile: Pixels, air: float, cell: float, limit: float) -> Pixels:
    """CLAHE in cells of about this many pixels. The tissue keeps its mean and its spread."""
    tissue = tile > air + 0.05  # The cache's float16 rounds air up or down.
    if not tissue.any():
        return tile
    greys = np.interp(tile, (air, tile.max()), (0, 255)).round().astype(np.uint8)
    grid = [math.ceil(side / cell) for side in tile.shape[::-1]]
    changed = cv2.createCLAHE(limit, grid).apply(greys).astype(np.float32)
    before, after = tile[tissue], changed[tissue]
    matched = (changed - after.mean()) * before.std() / (after.std() + 1e-6) + before.mean()
    return np.where(tissue, np.maximum(matched, air), tile)


def _unsharp_mask(tile: Pixels, radius: float, amount: float) -> Pixels:
    width = 2 * round(2 * radius) + 1
    sharpened: Pixels = tile + amount * (tile - cv2.stackBlur(tile, (width, width)))
    return sharpened


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
