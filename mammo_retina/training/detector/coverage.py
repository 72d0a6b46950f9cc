"""How well the anchors fit the lesions, for `debug` and for a check before training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.boxes import areas, clip, iou, sizes
from mammo_retina.training.detector.recipe import Plan

if TYPE_CHECKING:
    from mammo_retina.training.detector.generator import TileGenerator

SAMPLED_IMAGES = 20


@dataclass(frozen=True)
class Coverage:
    """How well the anchors fit one lesion, at the working size."""

    image: AnnotatedImage
    lesion: Lesion
    width: float
    height: float
    best_iou: float
    positive_anchors: int
    share_in_crop: float

    @property
    def is_outside_breast(self) -> bool:
        return self.share_in_crop < 0.5

    @property
    def fits(self) -> bool:
        return bool(self.positive_anchors) and not self.is_outside_breast


def anchor_coverage(tiles: "TileGenerator", image_index: int) -> list[Coverage]:
    image, prepared = tiles.images[image_index], tiles.load_prepared(image_index)
    boxes = prepared.transform.apply(image.boxes)
    overlaps = iou(boxes, tiles.generate_anchors(prepared.pixels.shape))
    columns = np.column_stack(
        [
            sizes(boxes),
            overlaps.max(axis=1),
            (overlaps >= tiles.plan.recipe.positive_iou).sum(axis=1),
            areas(clip(boxes, *prepared.pixels.shape[::-1])) / areas(boxes),
        ]
    )
    return [
        Coverage(image, lesion, width, height, best, int(positives), share)
        for lesion, (width, height, best, positives, share) in zip(
            image.lesions, columns.tolist(), strict=True
        )
    ]


def sampled_coverage(tiles: "TileGenerator") -> list[Coverage]:
    """The coverage of each class in up to `SAMPLED_IMAGES` of its images, evenly spread."""
    coverage: list[Coverage] = []
    for name in tiles.plan.settings.classes:
        having = [
            index
            for index, image in enumerate(tiles.images)
            if any(lesion.class_name == name for lesion in image.lesions)
        ]
        for index in having[:: len(having) // SAMPLED_IMAGES + 1]:
            coverage += (c for c in anchor_coverage(tiles, index) if c.lesion.class_name == name)
    return coverage


def misfit_warnings(coverage: Sequence[Coverage], plan: Plan) -> Iterator[str]:
    """A warning for each class in which no anchor fits most boxes."""
    anchors = plan.settings.anchors
    smallest, largest = (end(anchors.sizes) * end(anchors.scales) for end in (min, max))
    for name in plan.settings.classes:
        boxes = [c for c in coverage if c.lesion.class_name == name and not c.is_outside_breast]
        misfits = [box for box in boxes if not box.fits]
        if len(misfits) > len(boxes) / 2:
            width, height = median(m.width for m in misfits), median(m.height for m in misfits)
            yield (
                f"no anchor fits {len(misfits)} of {len(boxes)} measured boxes of the class "
                f"{name}, so it will be learnt badly. They are about {width:.0f} x {height:.0f} px "
                f"at the working size, and the anchors {smallest:.0f} to {largest:.0f} px. Change "
                "the anchors with --config, or the working size with --image-min-side and "
                "--image-max-side"
            )
