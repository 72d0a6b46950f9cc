"""The crops that the encoder is tuned on: lesions, and the detector's false candidates."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mammo_retina.augment.appearance import Appearance
from mammo_retina.augment.geometry import Geometry, Warp
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Boxes, Floats, areas, centres, sizes
from mammo_retina.imaging.cache import PreparedCache
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.inference.evidence import SMALLEST_CROP, encoder_input
from mammo_retina.model_files.encoder_weights import PATCH
from mammo_retina.model_files.second_stage import Cropping
from mammo_retina.model_files.settings import ATTRIBUTE_MIDDLES
from mammo_retina.training.second_stage.samples import FALSE, Searched, jittered
from mammo_retina.training.task import Batch

# What is learnt of each crop, in the order of its targets.
ANSWERS = ("mass", "malignant", "birads")
MIDDLE_BIRADS, _ = ATTRIBUTE_MIDDLES
# A mass looks the same however it is turned. Turning blurs, so half the crops are only flipped.
GEOMETRIES = (Geometry(flip=True), Geometry(flip=True, max_degrees=180))
APPEARANCE = Appearance(gamma=0.5, local_contrast=0.2, blur=0.15, noise=0.3, clahe=0.3)
# Of an image's false candidates, the best this many are taught.
FALSE_CANDIDATES = 10
# The detector's own box stands for a lesion this often, so that a box's fit gives nothing away.
DETECTORS_BOX_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class _Subject:
    """`box` is in the file's coordinates, and `truth` is the index of a lesion or `FALSE`."""

    image: AnnotatedImage
    box: Boxes
    truth: int
    weight: float


class CropGenerator:
    """An endless, numbered sequence of crops. Each depends on the seed and its number alone.

    Every second one shows a lesion. The stronger a false candidate, the more often it is drawn.
    """

    def __init__(
        self, searched: Sequence[Searched], cache: PreparedCache, cropping: Cropping, seed: int
    ) -> None:
        self._cache, self._cropping, self._seed = cache, cropping, seed
        kinds = (
            [subject for each in searched for subject in subjects_of(each)]
            for subjects_of in (_lesions, _false_candidates)
        )
        self._kinds = [(kind, _cumulative_shares(kind)) for kind in kinds if kind]

    def batch(self, samples: range) -> Batch:
        """The crops, each one's `ANSWERS`, and how much of each patch is lesion; NaN if unknown."""
        crops, answers, patches = zip(*map(self._crop, samples), strict=True)
        return np.concatenate(crops), (np.array(answers, np.float32), np.stack(patches))

    def _crop(self, number: int) -> tuple[Pixels, Floats, Pixels]:
        random = np.random.default_rng([self._seed, number])
        subjects, shares = self._kinds[number % len(self._kinds)]
        subject = subjects[np.searchsorted(shares, random.uniform(0, shares[-1]))]
        prepared = self._cache.load(subject.image.path)
        box = prepared.transform.apply(jittered(subject.box, random))
        side = round(max(math.sqrt(areas(box)[0]) * self._cropping.reach, SMALLEST_CROP))
        on_pixels = (centres(box)[0] - side / 2).round() + side / 2
        warp = Warp(GEOMETRIES[random.integers(2)].draw(random), on_pixels, side)
        pixels = APPEARANCE(warp.pixels(prepared.pixels, prepared.air), prepared.air, random)

        cover = np.full((side, side), 0 if subject.image.is_fully_boxed else np.nan, np.float32)
        for boxes, value in ((subject.image.ignored_boxes, np.nan), (subject.image.boxes, 1)):
            _fill_ellipses(cover, warp.boxes(prepared.transform.apply(boxes)), value)
        grid = self._cropping.side // PATCH
        patches = cv2.resize(cover, (grid, grid), interpolation=cv2.INTER_AREA).reshape(-1, 1)
        return encoder_input(pixels, self._cropping.side), _answers(subject), patches


def _lesions(searched: Searched) -> list[_Subject]:
    image, subjects = searched.image, []
    for index in range(len(image.lesions)):
        hits = searched.found.boxes[searched.truth == index][:1]
        share = DETECTORS_BOX_SHARE * len(hits)
        subjects.append(_Subject(image, image.boxes[[index]], index, 1 - share))
        subjects += [_Subject(image, hit[None], index, share) for hit in hits]
    return subjects


def _false_candidates(searched: Searched) -> list[_Subject]:
    false = searched.found[np.flatnonzero(searched.truth == FALSE)[:FALSE_CANDIDATES]]
    return [
        _Subject(searched.image, box[None], FALSE, math.sqrt(score))
        for box, score in zip(false.boxes, false.scores, strict=True)
    ]


def _cumulative_shares(subjects: Sequence[_Subject]) -> Floats:
    """As for the detector's tiles, each source's share grows as the root of its size."""
    sources = [subject.image.source for subject in subjects]
    counts = Counter(sources)
    weights = [subject.weight for subject in subjects] / np.sqrt([counts[s] for s in sources])
    return np.cumsum(weights)


def _answers(subject: _Subject) -> Floats:
    if subject.truth == FALSE:
        return np.array([0, np.nan, np.nan])
    lesion = subject.image.lesions[subject.truth]
    return np.array([1, lesion.malignant, (lesion.birads or np.nan) - MIDDLE_BIRADS], np.float64)


def _fill_ellipses(canvas: Pixels, boxes: Boxes, value: float) -> None:
    """A mass is round, so the ellipse in its box is most of its outline."""
    for centre, size in zip(centres(boxes).tolist(), sizes(boxes).tolist(), strict=True):
        cv2.ellipse(canvas, (centre, size, 0), (value,), cv2.FILLED)
