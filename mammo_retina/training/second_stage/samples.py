"""Embedding the candidates and lesions of annotated images, once for all the fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammo_retina.augment.appearance import Appearance
from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.boxes import Boxes, Indices, centres, contains, iou, sizes
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.evaluation.matching import HitRule
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.inference.engine import Engine
from mammo_retina.inference.evidence import (
    NO_EMBEDDINGS,
    Embeddings,
    Evidence,
    cut_crops,
    embed,
    look_closer,
)
from mammo_retina.inference.merging import Candidates
from mammo_retina.model_files.second_stage import Cropping

# What a candidate is on, where that is not the index of a lesion.
FALSE, UNKNOWN = -1, -2

# The heads also learn from altered crops, which stand for other scanners and other boxes.
OTHER_SCANNERS = Appearance(gamma=0.6, local_contrast=0.3, blur=0.3, noise=0.4, clahe=0.3)
COPIES_OF_A_LESION = 2
ALTERED_FALSE_CANDIDATES = 2
# Of each edge of a box, in sides of the box.
JITTER = 0.08


@dataclass(frozen=True, eq=False)
class Searched:
    """An image with the detector's candidates, whose scores are calibrated.

    Attributes:
        truth: For each candidate, the index of the lesion that it is on, `FALSE` or `UNKNOWN`.
    """

    image: AnnotatedImage
    found: Candidates
    truth: Indices

    @classmethod
    def of(cls, image: AnnotatedImage, found: Candidates, classes: Sequence[str]) -> "Searched":
        """A candidate that misses is false only where the table vouches for the background."""
        truth = np.full(len(found.scores), FALSE if image.is_fully_boxed else UNKNOWN)
        truth[contains(image.ignored_boxes, centres(found.boxes)).any(axis=1)] = UNKNOWN
        if image.lesions:
            labels = [classes.index(lesion.class_name) for lesion in image.lesions]
            overlaps = iou(found.boxes, image.boxes) * (found.labels[:, None] == labels)
            hits = overlaps.max(axis=1) > HitRule().iou_threshold
            truth[hits] = overlaps.argmax(axis=1)[hits]
        return cls(image, found, truth)


@dataclass(frozen=True, eq=False)
class Sample:
    """A searched image with what the encoder made of it.

    Attributes:
        altered: The embeddings of altered crops, which show what `altered_truth` says.
    """

    image: AnnotatedImage
    evidence: Evidence
    truth: Indices
    altered: Embeddings
    altered_truth: Indices

    @property
    def path(self) -> Path:
        return self.image.path

    @property
    def identity(self) -> ImageIdentity:
        return self.image.identity

    def lesions(self, truth: Indices) -> list[Lesion | None]:
        return [self.image.lesions[index] if index >= 0 else None for index in truth]


@dataclass(frozen=True)
class Sampler:
    encoder: Engine
    cropping: Cropping

    def __call__(
        self,
        searched: Searched,
        prepared: PreparedImage,
        random: np.random.Generator | None = None,
    ) -> Sample:
        """Without `random` there are no altered crops."""
        image, found, truth = searched.image, searched.found, searched.truth
        evidence = look_closer(self.encoder, self.cropping, prepared, found)
        looked = len(evidence.embeddings)
        if random is None:
            return Sample(image, evidence, truth, NO_EMBEDDINGS, truth[:0])

        lesions = np.arange(len(image.lesions)).repeat(COPIES_OF_A_LESION)
        false = np.flatnonzero(truth[:looked] == FALSE)[:ALTERED_FALSE_CANDIDATES]
        boxes = jittered(np.vstack([image.boxes[lesions], found.boxes[false]]), random)
        crops = [
            _altered(c, prepared.air, random) for c in cut_crops(prepared, boxes, self.cropping)
        ]
        altered = embed(self.encoder, crops, self.cropping)
        return Sample(image, evidence, truth, altered, np.append(lesions, truth[false]))


def jittered(boxes: Boxes, random: np.random.Generator) -> Boxes:
    shifts = random.normal(0, JITTER, boxes.shape).clip(-0.3, 0.3)
    return np.asarray(boxes + shifts * np.tile(sizes(boxes), 2))


def _altered(crop: Pixels, air: float, random: np.random.Generator) -> Pixels:
    """Top and bottom may swap, but the chest wall stays on the left."""
    turned = np.flipud(crop).copy() if random.random() < 0.5 else crop
    return OTHER_SCANNERS(turned, air, random)
