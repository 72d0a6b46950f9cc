"""Whether a picture is a negative, by evidence that a border or a label cannot affect.

White air suggests a negative, and the breast itself can overrule that either way. Each of its signs
is reversed in a negative, and a straight border adds to none. Their weights are those of a logistic
regression on training images of CBIS-DDSM, DMID and CDD-CESM, so their sum is a logit.
benchmarks/fit_polarity.py refits them, and benchmarks/finding_breasts.py counts the errors.
"""

from collections.abc import Mapping
from functools import cached_property

import cv2
import numpy as np

from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.pictures import shrunk

_SIDE = 384
# The share of the grey range, at each end, that counts as black or white.
_EXTREME = 0.04
WEIGHTS = {"outline": 2.7, "rise": 1.5, "skew": 10, "busy": 5, "ridges": 89, "broad ridges": 41}
# The curved outline of a whole breast, as `_curved_outline` measures it, and the least of any.
_WHOLE_OUTLINE, _SOME_OUTLINE = 0.4, 0.12
# A share of the picture. The core of a dense mass is white too, but smaller.
_LEAST_AIR = 0.125
# Of the grey range. Fainter detail is only the rounding of a smooth drawing.
_LEAST_TEXTURE = 0.002
# In a sample of training images, no skin line fell inward by this much.
_CLEAR_RISE = 0.2
# As logits. Conclusive evidence overrules the air or a header.
_SLIGHT, _CONCLUSIVE = 1, 4

POSITIVE, NEGATIVE = 1, -1


class PolarityEvidence:
    """What a picture shows of its polarity. The costly parts are measured only when needed."""

    def __init__(self, pixels: Pixels) -> None:
        picture = shrunk(pixels, _SIDE)
        darkest, brightest = np.percentile(picture[::2, ::2], [1, 99]).tolist()
        self._is_blank = brightest <= darkest
        self._picture = (picture - darkest) / (brightest - darkest or 1)
        self._black, self._white = self._picture < _EXTREME, self._picture > 1 - _EXTREME

    def polarities(
        self, *, stated_positive: bool = False, weights: Mapping[str, float] = WEIGHTS
    ) -> tuple[int, ...]:
        """`POSITIVE` or `NEGATIVE` or, where the evidence conflicts, both, the likelier first.

        A stated polarity is doubted only if the air is white.
        """
        has_white_air = _is_air(self._white) and self._white.mean() > self._black.mean()
        if self._is_blank or (stated_positive and not has_white_air):
            return (POSITIVE,)
        has_black_air = _is_air(self._black) and not has_white_air
        # Where the air and the slope from the skin agree, the texture is not needed.
        if has_black_air and self._rise > _CLEAR_RISE:
            return (POSITIVE,)
        looks_negative = has_white_air and self._rise < -_CLEAR_RISE
        if looks_negative and not stated_positive:
            return (NEGATIVE,)

        expected = NEGATIVE if has_white_air and not stated_positive else POSITIVE
        against = -expected * sum(weights[name] * sign for name, sign in self.signs.items())
        # Black air is the usual thing. Any other picture needs some evidence in its favour.
        needed = 0 if has_black_air else _SLIGHT
        has_no_evidence = against == 0
        if (-against >= needed or has_no_evidence) and not looks_negative:
            return (expected,)
        if against >= _CONCLUSIVE:
            return (-expected,)
        return (expected, -expected) if against < _CONCLUSIVE / 2 else (-expected, expected)

    @cached_property
    def signs(self) -> dict[str, float]:
        """The measurements that `WEIGHTS` names. Those of texture are absent if there is none."""
        outline = _curved_outline(self._black) - _curved_outline(self._white)
        return {"outline": outline, "rise": self._rise, **_texture(self._picture, self._depth)}

    @cached_property
    def _depth(self) -> Pixels:
        """Each pixel's distance from anything blank."""
        extreme = (self._black | self._white).view(np.uint8)
        blank = cv2.morphologyEx(extreme, cv2.MORPH_OPEN, np.ones((5, 5)))
        return cv2.distanceTransform(1 - blank, cv2.DIST_L2, 3).clip(max=_SIDE)

    @cached_property
    def _rise(self) -> float:
        return _rise_from_the_skin(self._picture, self._depth)


def _is_air(region: Pixels) -> bool:
    return bool(region.mean() > _LEAST_AIR and _curved_outline(region) > _SOME_OUTLINE)


def _texture(picture: Pixels, depth: Pixels) -> dict[str, float]:
    """The signs in the tissue, if there is enough of it."""
    signs: dict[str, float] = {}
    smooth, inside = cv2.GaussianBlur(picture, (0, 0), 1), _inside(depth)
    detail = picture - smooth
    # The upper quartile, since grey air is inside too.
    if inside.sum() > 500 and np.percentile(np.abs(detail[inside]), 75) > _LEAST_TEXTURE:
        signs["skew"], signs["busy"] = _bright_detail(detail, smooth, inside)
        signs["ridges"] = _ridges(smooth, inside)
        if (inside := _inside(depth[::2, ::2] / 2)).sum() > 200:
            coarse = cv2.GaussianBlur(cv2.pyrDown(picture), (0, 0), 1)
            signs["broad ridges"] = _ridges(coarse, inside)
    return signs


def _inside(depth: Pixels) -> Pixels:
    inside = np.zeros(depth.shape, bool)
    inside[6:-6, 6:-6] = depth[6:-6, 6:-6] > 6
    return inside


def _bright_detail(detail: Pixels, smooth: Pixels, inside: Pixels) -> tuple[float, float]:
    """Fine detail is skewed toward white, and is busiest where the picture is locally bright."""
    centred = detail - cv2.blur(detail, (9, 9))
    # Scaled by its neighbourhood, so that a label or a clip counts no more than a faint vessel.
    scaled = centred[inside] / np.sqrt(cv2.blur(centred**2, (15, 15))[inside].clip(0) + 1e-6)
    energy = np.log(cv2.blur(detail**2, (3, 3)).clip(0) + 1e-6)
    busy, bright = ((each - cv2.blur(each, (21, 21)))[inside] for each in (energy, smooth))
    correlation = np.mean(busy * bright) / (busy.std() * bright.std() + 1e-9)
    return float(np.mean(scaled * scaled * scaled)), float(correlation)


def _ridges(smooth: Pixels, inside: Pixels) -> float:
    """Vessels and fibres are thin bright lines, so ridges outnumber furrows."""
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    elongation = cv2.magnitude(xx - yy, 2 * xy)
    crest = cv2.blur(xx + yy, (15, 15)) - (xx + yy)
    energy = cv2.blur(crest**2 + elongation**2, (15, 15))
    return float(np.mean((crest * elongation)[inside] / (energy[inside] + 1e-6)))


def _rise_from_the_skin(picture: Pixels, depth: Pixels) -> float:
    """A breast thickens away from its skin, whatever the colour of what lies outside."""
    rim = (depth > 3) & (depth < 16)
    inward = sum(
        cv2.Sobel(picture, -1, *axis)[rim] * cv2.Sobel(depth, -1, *axis)[rim]
        for axis in ((1, 0), (0, 1))
    )
    return float(np.sign(inward).sum() / max(rim.sum(), 4 * _SIDE))


def _curved_outline(region: Pixels) -> float:
    """How much of a region's edge runs neither across nor down. Air's does, and a border's not."""
    solid = cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9)))
    soft = cv2.blur(solid.astype(np.float32), (5, 5))
    slanting = np.minimum(np.abs(cv2.Sobel(soft, -1, 1, 0)), np.abs(cv2.Sobel(soft, -1, 0, 1)))
    return min(float(slanting.sum()) / 8 / max(region.shape), _WHOLE_OUTLINE)
