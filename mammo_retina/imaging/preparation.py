"""From a mammogram to the network's input: cropped, facing right, scaled and standardised.

Training and prediction share these steps, and give the same pixels for a picture of one breast.
With several breasts, training (`prepare`) keeps them in one picture, so that no box is lost, while
prediction (`prepare_breast`) takes each alone. Only prediction tries a doubtful polarity both ways.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from mammo_retina.errors import InputError
from mammo_retina.imaging.breast import BreastRegion, find_breasts
from mammo_retina.imaging.mammogram import Mammogram, Pixels
from mammo_retina.imaging.pictures import resized
from mammo_retina.imaging.sharpness import sharpened
from mammo_retina.imaging.transform import Transform

# In standard deviations of the breast. Digital air is far darker than film's, so it is clipped.
DARKEST, BRIGHTEST = -3.0, 6.0


@dataclass(frozen=True)
class Preparation:
    """The working size, by keras-retinanet's rule but on the breast instead of the canvas.

    The short side becomes `min_side` unless the long one would pass `max_side`.
    A `fixed_scale` replaces that rule.
    """

    min_side: int = 800
    max_side: int = 800
    fixed_scale: float | None = None
    # Give a blurred image, such as an enlarged one, the usual amount of fine detail.
    sharpen: bool = False

    def __post_init__(self) -> None:
        if min(self.min_side, self.max_side) < 1:
            raise InputError(f"image sides must be positive, not {self.min_side}, {self.max_side}")

    def scale(self, width: int, height: int) -> float:
        short, long = sorted((width, height))
        return self.fixed_scale or min(self.min_side / short, self.max_side / long)


@dataclass(frozen=True, eq=False)
class PreparedImage:
    """Standardised pixels, the map from file coordinates to them, and the value of air."""

    pixels: Pixels
    transform: Transform
    air: float

    def scaled(self, factor: float) -> "PreparedImage":
        if factor == 1:
            return self
        height, width = self.pixels.shape
        columns, rows = (max(1, round(side * factor)) for side in (width, height))
        transform = self.transform.then(Transform(columns / width, rows / height))
        return PreparedImage(resized(self.pixels, columns, rows), transform, self.air)


def prepare(image: Mammogram | Pixels, preparation: Preparation) -> PreparedImage:
    """One picture of all the tissue, for training. Several breasts stay where they lie in it."""
    largest, *others = sorted(find_breasts(image), key=lambda breast: -breast.pixels.size)
    if not others:
        return prepare_breast(largest, [preparation])[preparation]
    boxes = np.array([breast.box for breast in (largest, *others)])
    (x1, y1), (x2, y2) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    together = replace(largest, box=(x1, y1, x2, y2))
    at_its_scale = replace(preparation, fixed_scale=preparation.scale(*largest.pixels.shape[::-1]))
    return prepare_breast(together, [at_its_scale])[at_its_scale]


def prepare_breast(
    breast: BreastRegion, preparations: Collection[Preparation]
) -> dict[Preparation, PreparedImage]:
    """Prepare one breast for several models. Equal working sizes share all but the sharpening."""
    sizings = {each: replace(each, sharpen=False) for each in preparations}
    plain = {sizing: _standardised(breast, sizing) for sizing in set(sizings.values())}
    return {
        each: _sharpened(plain[sizing]) if each.sharpen else plain[sizing]
        for each, sizing in sizings.items()
    }


def _sharpened(plain: PreparedImage) -> PreparedImage:
    return replace(plain, pixels=sharpened(plain.pixels, plain.air).clip(plain.air, BRIGHTEST))


def _standardised(breast: BreastRegion, preparation: Preparation) -> PreparedImage:
    """Crop to the breast, put the chest wall on the left, scale, and standardise over tissue."""
    x1, y1, x2, y2 = breast.box
    scale = preparation.scale(x2 - x1, y2 - y1)
    width, height = max(1, round((x2 - x1) * scale)), max(1, round((y2 - y1) * scale))
    scale_x, scale_y = width / (x2 - x1), height / (y2 - y1)

    if breast.faces_left:
        transform = Transform(-scale_x, scale_y, x2 * scale_x, -y1 * scale_y)
    else:
        transform = Transform(scale_x, scale_y, -x1 * scale_x, -y1 * scale_y)

    scaled, greys = resized(breast.pixels, width, height), breast.greys
    air = max((greys.air - greys.mean) / greys.spread, DARKEST)
    standardised = np.clip((scaled - greys.mean) / greys.spread, air, BRIGHTEST)
    return PreparedImage(standardised, transform, air)
