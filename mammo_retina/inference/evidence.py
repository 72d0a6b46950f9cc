"""What one view shows before the breast's other views are considered: a closer look at its best
candidates, and where they lie."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.boxes import Boxes, areas, centres
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.imaging.tiles import Tile
from mammo_retina.inference.engine import Engine
from mammo_retina.inference.merging import Candidates
from mammo_retina.inference.pairing import Placement
from mammo_retina.inference.whole_breast import Overview
from mammo_retina.model_files.second_stage import Cropping

Embeddings = NDArray[np.float32]

NO_EMBEDDINGS: Embeddings = np.empty((0, 0), np.float32)
SMALLEST_CROP = 16
# Each crop is stretched between these percentiles of its own greys.
STRETCH = (1, 99.5)


@dataclass(frozen=True, eq=False)
class Evidence:
    """One view's candidates, with their embeddings and positions.

    Attributes:
        candidates: In the file's coordinates, best first, with the detector's calibrated scores.
        embeddings: A row for each of the first few candidates.
        overview: What the whole-breast network made of the view, if the model has one.
    """

    candidates: Candidates
    embeddings: Embeddings
    placement: Placement
    overview: Overview | None = None


def look_closer(
    encoder: Engine, cropping: Cropping, prepared: PreparedImage, found: Candidates
) -> Evidence:
    """Embed the strong candidates, and always the best."""
    strong = max(int((found.scores >= cropping.min_score).sum()), 1)
    crops = cut_crops(prepared, found.boxes[: min(strong, cropping.max_candidates)], cropping)
    return Evidence(found, embed(encoder, crops, cropping), Placement.of(found.boxes, prepared))


def cut_crops(prepared: PreparedImage, boxes: Boxes, cropping: Cropping) -> list[Pixels]:
    """A square of the prepared image around each box, which is in the file's coordinates."""
    working = prepared.transform.apply(boxes)
    sides = np.maximum(np.sqrt(areas(working)) * cropping.reach, SMALLEST_CROP).round()
    corners = (centres(working) - sides[:, None] / 2).round()
    return [
        Tile(x, y, side, side).cut(prepared.pixels, prepared.air)
        for x, y, side in np.column_stack([corners, sides]).astype(int).tolist()
    ]


def embed(encoder: Engine, crops: list[Pixels], cropping: Cropping) -> Embeddings:
    """One crop at a time, since int8 takes its ranges from the batch and results would vary."""
    rows = [encoder(encoder_input(crop, cropping.side))[0][0] for crop in crops]
    return np.array(rows, np.float32) if rows else NO_EMBEDDINGS


def encoder_input(crop: Pixels, side: int) -> Pixels:
    """A batch of one crop, with greys of 0 to 1."""
    interpolation = cv2.INTER_AREA if len(crop) > side else cv2.INTER_CUBIC
    resized = cv2.resize(crop, (side, side), interpolation=interpolation)
    low, high = np.percentile(resized, STRETCH)
    stretched = np.clip((resized - low) / (high - low + 1e-3), 0, 1)
    return np.asarray(stretched[None, :, :, None], np.float32)
