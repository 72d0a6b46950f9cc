"""Finding each breast among air, labels, tape and borders."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.boxes import Boxes, PixelBox, clip
from mammo_retina.imaging.mammogram import Mammogram, Pixels, as_mammogram
from mammo_retina.imaging.montage import dividing_line
from mammo_retina.imaging.pictures import shrunk
from mammo_retina.imaging.polarity import NEGATIVE, PolarityEvidence
from mammo_retina.imaging.standard_form import StandardForm, standard_form

Mask = NDArray[np.bool_]

THUMBNAIL_SIDE = 256
# Thin fat at the skin is as dark as film fog, so the crop reaches this much past what is found.
MARGIN = 0.03
# Dark fat has this much of the texture of brighter tissue, and lies this far above air.
_FAT_TEXTURE, _DARKEST_FAT = 0.25, 0.015
_MOST_CUT_OFF = 0.02
# A scanned film's white edges cover less than this. They stay, as in the training images.
_SMALLEST_SURROUND = 0.08
# Enough for the four views of an exam in a row.
_MOST_DIVISIONS = 3


@dataclass(frozen=True)
class Greys:
    """The mean and standard deviation of a breast's tissue, and the level of the air around it."""

    mean: float
    spread: float
    air: float


@dataclass(frozen=True, eq=False)
class BreastRegion:
    """Where a breast lies in a file, and its grey levels.

    Attributes:
        image: The whole picture, with any white surround turned to air.
        greys: In the levels of `image`.
    """

    box: PixelBox
    faces_left: bool
    image: StandardForm
    greys: Greys

    @property
    def pixels(self) -> Pixels:
        """The levels within `box`, with the chest wall on the left."""
        crop = _cut(self.image.pixels, self.image.other_box(self.box))
        return crop if self.faces_left == self.image.mirrored else crop[:, ::-1]

    @property
    def mean(self) -> float:
        """The tissue's mean in the file's own values."""
        return self.image.black + self.image.step * self.greys.mean

    @property
    def spread(self) -> float:
        """The tissue's standard deviation in the file's own values. Below 0 for a negative."""
        return self.image.step * self.greys.spread


def find_breasts(image: Mammogram | Pixels) -> list[BreastRegion]:
    """Each breast in a picture; there is nearly always one. An image without air is all breast."""
    return survey_of(image).breasts()


def find_breasts_either_way(
    image: Mammogram | Pixels,
) -> tuple[list[BreastRegion], list[BreastRegion]]:
    """The breasts under the likelier polarity and, only if that is in doubt, under the other."""
    likelier, *other = (survey.breasts() for survey in surveys_of(as_mammogram(image)))
    return likelier, other[0] if other else []


def find_breast(image: Mammogram | Pixels) -> BreastRegion:
    """The largest breast in a picture."""
    return max(find_breasts(image), key=lambda breast: breast.pixels.size)


def tissue_mask(positive: Pixels) -> Mask:
    """The breast, in a picture with dense tissue bright that is no larger than a thumbnail."""
    height, width = positive.shape
    return Survey(StandardForm(positive), (0, 0, width, height)).body


def survey_of(image: Mammogram | Pixels) -> "Survey":
    """The survey under the likelier polarity."""
    return next(surveys_of(as_mammogram(image)))


class Survey:
    """Where the tissue lies in a part of an image, found on a thumbnail.

    Making one reads every pixel, so preparation, the check of boxes and the fingerprint share it.
    """

    def __init__(self, image: StandardForm, frame: PixelBox) -> None:
        self.image, self.frame = image, frame
        self.thumbnail = shrunk(_cut(image.pixels, frame), THUMBNAIL_SIDE)
        self.air = float(np.percentile(self.thumbnail, 2))
        self.bright = _brighter_than_air(self.thumbnail, self.air)
        self.tissue = _with_dark_fat(self.thumbnail, self.air, self.bright)

    def part(self, box: PixelBox) -> "Survey":
        return Survey(self.image, inside_blank_borders(self.image.pixels, box))

    @cached_property
    def whole(self) -> Mask:
        """The largest region of tissue, with its dark fat."""
        return _largest_body(self.tissue)

    @cached_property
    def body(self) -> Mask:
        """The largest bright region or, if a crop to that would cut off dark fat, all of it."""
        bright, whole = _largest_body(self.bright), self.whole
        height, width = bright.shape
        x1, y1, x2, y2 = _box_around(bright, width, height)
        return bright if whole[y1:y2, x1:x2].sum() > (1 - _MOST_CUT_OFF) * whole.sum() else whole

    def breasts(self) -> list[BreastRegion]:
        return _breasts_in(self, _MOST_DIVISIONS)

    def lies_on_air(self, boxes: Boxes) -> Mask:
        """For each box, whether nothing in it or near it is brighter than air."""
        near_tissue = cv2.dilate(self.tissue.view(np.uint8), np.ones((5, 5)))
        near_tissue = near_tissue[:, ::-1] if self.image.mirrored else near_tissue
        left, top, right, bottom = self.image.other_box(self.frame)
        height, width = near_tissue.shape
        scale = [width / (right - left), height / (bottom - top)] * 2
        cells = clip((boxes - [left, top] * 2) * scale, width, height)
        corners = np.hstack([np.floor(cells[:, :2]), np.ceil(cells[:, 2:])]).astype(int)
        return np.array([not near_tissue[y1:y2, x1:x2].any() for x1, y1, x2, y2 in corners], bool)

    def breast(self) -> BreastRegion:
        body = self.body
        left, top, right, bottom = self.frame
        x1, y1, x2, y2 = _box_around(body, right - left, bottom - top)
        box = (left + x1, top + y1, left + x2, top + y2)
        tissue = self.thumbnail[body].astype(np.float64)
        return BreastRegion(
            self.image.other_box(box),
            _faces_left(body, self.thumbnail - self.air) != self.image.mirrored,
            self.image,
            Greys(float(tissue.mean()), _spread(tissue), self.air),
        )


def surveys_of(image: Mammogram) -> Iterator[Survey]:
    """One for each polarity that the image may have, the likelier first."""
    pixels, (height, width) = image.pixels, image.pixels.shape
    frame = inside_blank_borders(pixels, (0, 0, width, height))
    evidence = PolarityEvidence(_cut(pixels, frame))
    for sign in evidence.polarities(stated_positive=image.polarity_known):
        standard = standard_form(pixels, frame, negative=sign == NEGATIVE)
        yield _without_white_surround(Survey(standard, standard.other_box(frame)))


def _without_white_surround(survey: Survey) -> Survey:
    pixels, frame = survey.image.pixels, survey.frame
    surround = _white_surround(survey.thumbnail, survey.air)
    if surround is None:
        return survey
    painted = pixels.copy()
    inner = _cut(painted, frame)
    enlarged = cv2.resize(surround, inner.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    inner[enlarged.view(bool)] = survey.air
    return Survey(replace(survey.image, pixels=painted), inside_blank_borders(painted, frame))


def _breasts_in(survey: Survey, divisions: int) -> list[BreastRegion]:
    line = dividing_line(survey.thumbnail, _opened(survey.tissue)) if divisions else None
    if line is None:
        return [survey.breast()]
    left, top, right, bottom = survey.frame
    if line.vertical:
        x = round(left + line.position * (right - left))
        parts = (left, top, x, bottom), (x, top, right, bottom)
    else:
        y = round(top + line.position * (bottom - top))
        parts = (left, top, right, y), (left, y, right, bottom)
    return [breast for box in parts for breast in _breasts_in(survey.part(box), divisions - 1)]


def _cut(pixels: Pixels, box: PixelBox) -> Pixels:
    return pixels[box[1] : box[3], box[0] : box[2]]


def _white_surround(thumbnail: Pixels, air: float) -> Pixels | None:
    """1 on bright, even bands and masks, if the picture has much of them.

    They reach a corner. Unlike saturated muscle, they are rectangles or end in a step.
    """
    span = float(np.percentile(thumbnail, 99)) - air
    if span <= 0:
        return None
    levels = (thumbnail - air) / span
    counts, edges = np.histogram(levels, 55, (0.5, 1.05))
    deviation = np.abs(levels - edges[counts.argmax()] - 0.005)
    even = cv2.morphologyEx((deviation < 0.025).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    if even.mean() < _SMALLEST_SURROUND:
        return None
    _, labels, stats, _ = cv2.connectedComponentsWithStats(even)
    rows, columns = (np.r_[: side // 16 + 1, -(side // 16 + 1) : 0] for side in labels.shape)
    surround: Pixels = np.zeros_like(even)
    for label in set(labels[np.ix_(rows, columns)].ravel().tolist()) - {0}:
        region = (labels == label).view(np.uint8)
        beyond = cv2.dilate(region, np.ones((7, 7))) > cv2.dilate(region, np.ones((5, 5)))
        _, _, width, height, area = stats[label]
        if area > 0.9 * width * height or np.sum(deviation[beyond] > 0.2) > beyond.sum() / 2:
            surround |= region
    is_surround = _SMALLEST_SURROUND < surround.mean() < 0.95
    return cv2.dilate(surround, np.ones((3, 3))) if is_surround else None


def _spread(tissue: NDArray[np.float64]) -> float:
    """Resizing leaves rounding noise in a blank image, which must not be blown up into texture."""
    spread = float(tissue.std())
    return spread if spread > 1e-6 * abs(tissue.mean()) else 1.0


def inside_blank_borders(pixels: Pixels, box: PixelBox) -> PixelBox:
    """What is left of a box once rows and columns of one value are peeled off, layer by layer."""
    left, top, right, bottom = box
    while True:
        inner = pixels[top:bottom, left:right]
        rows = np.flatnonzero(inner.max(axis=1) > inner.min(axis=1))
        columns = np.flatnonzero(inner.max(axis=0) > inner.min(axis=0))
        if min(len(rows), len(columns)) < 2:
            return left, top, right, bottom
        height, width = int(rows[-1] - rows[0]) + 1, int(columns[-1] - columns[0]) + 1
        if (height, width) == inner.shape:
            return left, top, right, bottom
        left, top = left + int(columns[0]), top + int(rows[0])
        right, bottom = left + width, top + height


def _with_dark_fat(thumbnail: Pixels, air: float, bright: Mask) -> Mask:
    """Fat can be nearly as dark as air, above all in a digital image. But it has texture."""
    body = _largest_body(bright)
    smooth = cv2.blur(thumbnail, (3, 3))
    texture = cv2.medianBlur(np.abs(smooth - cv2.blur(smooth, (5, 5))), 5)
    textured = cv2.blur(texture, (5, 5)) > _FAT_TEXTURE * np.median(texture[body])
    fat = textured & (smooth > air + _DARKEST_FAT * (smooth[body].max() - air))
    closed = cv2.morphologyEx((fat | body).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
    tissue: Mask = bright | closed.view(bool)
    return tissue


def _brighter_than_air(thumbnail: Pixels, air: float) -> Mask:
    span = float(np.percentile(thumbnail, 99)) - air
    if span <= 0:
        return np.ones(thumbnail.shape, bool)
    levels = np.clip((thumbnail - air) / span * 255, 0, 255).round().astype(np.uint8)
    otsu, _ = cv2.threshold(levels, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    # Otsu's level cuts through fat; the skin line lies much closer to the air.
    fog = np.median(levels[levels <= otsu])
    tissue: Mask = levels > fog + 0.3 * (otsu - fog)
    return tissue


def _opened(tissue: Mask) -> Pixels:
    """Without the film's bright edges, and detached from any label that touches the skin."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))
    return cv2.morphologyEx(
        tissue.view(np.uint8), cv2.MORPH_OPEN, disc, borderType=cv2.BORDER_CONSTANT, borderValue=0
    )


def _largest_body(tissue: Mask) -> Mask:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(_opened(tissue))
    if count < 2:
        return np.ones(tissue.shape, bool)
    body: Mask = labels == 1 + np.argmax(stats[1:, cv2.CC_STAT_AREA])
    return body


def _box_around(body: Mask, width: int, height: int) -> PixelBox:
    """With its margin, in a picture of this size."""
    margin = round(MARGIN * max(cv2.boundingRect(body.view(np.uint8))[2:]))
    x1, x2 = _extent(np.max(body, axis=0), margin, width)
    y1, y2 = _extent(np.max(body, axis=1), margin, height)
    return x1, y1, x2, y2


def _extent(occupied: Mask, margin: int, length: int) -> tuple[int, int]:
    """The span of the occupied cells in pixels. Whole numbers keep a mirror image's the same."""
    cells = np.flatnonzero(occupied)
    start, end = max(int(cells[0]) - margin, 0), min(int(cells[-1]) + 1 + margin, len(occupied))
    return start * length // len(occupied), -(-end * length // len(occupied))


def _faces_left(body: Mask, brightness: Pixels) -> bool:
    """The chest wall is on the side where the breast is taller or, if neither is, thicker."""
    heights = body.sum(axis=0)[body.any(axis=0)]
    quarter = max(1, len(heights) // 4)
    left, right = heights[:quarter].sum(), heights[-quarter:].sum()
    if max(left, right) > 1.15 * min(left, right):
        return bool(right > left)
    weights = (body * brightness).sum(axis=0, dtype=np.float64)[body.any(axis=0)]
    return bool(weights @ np.linspace(-1, 1, len(weights)) > 0)
