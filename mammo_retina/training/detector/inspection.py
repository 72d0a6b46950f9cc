"""Seeing what the detector will be taught, before training it."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_retina.domain.boxes import as_boxes
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import DARKEST
from mammo_retina.imaging.tiles import tile_grid
from mammo_retina.inference.pipeline import MARGIN
from mammo_retina.reporting.overlays import BLUE, GREEN, YELLOW, draw_boxes, draw_text
from mammo_retina.training.detector.generator import TileGenerator
from mammo_retina.training.detector.targets import POSITIVE, LabelledTile, assign_anchors

SAMPLE_ROWS, SAMPLE_COLUMNS = 3, 2
VIOLET = (190, 120, 255)


@dataclass(frozen=True)
class TileSheet:
    """The prepared image under its grid of tiles, beside training tiles drawn from it.

    Masses are blue, or yellow where a tile's edge cuts off so much that they are ignored.
    Ignored regions are violet, and positive anchors green.
    """

    tiles: TileGenerator
    anchors: bool
    annotations: bool
    name: bool

    def __call__(self, image_index: int) -> Pixels:
        image = self.tiles.images[image_index]
        random = np.random.default_rng([self.tiles.plan.schedule.seed, image_index])
        # The last row shows background tiles.
        near = (SAMPLE_ROWS - 1) * SAMPLE_COLUMNS if image.lesions else 0
        masses = [
            place % len(image.lesions) if place < near else None
            for place in range(SAMPLE_ROWS * SAMPLE_COLUMNS)
        ]
        samples = [self._tile(self.tiles.tile_of(image_index, mass, random)) for mass in masses]
        grid = np.vstack(
            [
                np.hstack(samples[at : at + SAMPLE_COLUMNS])
                for at in range(0, len(samples), SAMPLE_COLUMNS)
            ]
        )
        sheet = np.hstack([self._overview(image_index, len(grid)), grid])
        if self.name:
            draw_text(sheet, image.path.name, 4, 18, YELLOW)
        return sheet

    def _overview(self, image_index: int, rows: int) -> Pixels:
        prepared = self.tiles.load_prepared(image_index)
        height, width = prepared.pixels.shape
        scale = rows / height
        size = min(max(1, round(width * scale)), 4 * rows), rows
        picture = cv2.resize(_rgb(prepared.pixels), size, interpolation=cv2.INTER_AREA)
        stretch = np.tile([size[0] / width, scale], 2)
        grid = tile_grid(width, height, self.tiles.plan.settings.tiling, MARGIN)
        windows = as_boxes([(t.x, t.y, t.x + t.width, t.y + t.height) for t in grid])
        draw_boxes(picture, windows * stretch, (130, 130, 130), thickness=1)
        if self.annotations:
            image = self.tiles.images[image_index]
            for boxes, colour in ((image.ignored_boxes, VIOLET), (image.boxes, BLUE)):
                draw_boxes(picture, prepared.transform.apply(boxes) * stretch, colour)
        return picture

    def _tile(self, tile: LabelledTile) -> Pixels:
        picture = _rgb(tile.pixels)
        assignment = assign_anchors(self.tiles.anchors, tile, self.tiles.plan.recipe)
        if self.anchors:
            draw_boxes(picture, self.tiles.anchors[assignment.states == POSITIVE], GREEN, 1)
        if self.annotations:
            draw_boxes(picture, tile.ignored, VIOLET)
            draw_boxes(picture, tile.boxes[assignment.taught], BLUE)
            draw_boxes(picture, tile.boxes[~assignment.taught], YELLOW)
        return np.pad(picture, ((2, 2), (2, 2), (0, 0)), constant_values=255)


def _rgb(standardised: Pixels) -> Pixels:
    grey = np.clip((standardised - DARKEST) * 40, 0, 255).astype(np.uint8)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
