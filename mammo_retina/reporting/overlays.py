"""Boxes drawn on images: truth in blue and detections in red, as in Martins 2019.

A heat map lies under them, in amber.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Boxes, Floats, as_boxes
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.heat_map import HeatMap
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.pictures import for_display, save_picture
from mammo_retina.imaging.reading import read_mammogram
from mammo_retina.imaging.transform import Transform
from mammo_retina.inference.loading import THUMBNAIL_SIDE, Thumbnail
from mammo_retina.inference.predictor import Analysis

OVERLAYS = "overlays"

Colour = tuple[int, int, int]

BLUE, RED, GREEN, YELLOW = (60, 140, 255), (255, 60, 60), (60, 220, 110), (240, 200, 60)
AMBER, _HOTTEST_OPACITY = (255, 150, 0), 0.6
# File systems allow 255, and a mask adds its number.
_LONGEST_NAME_BYTES = 240
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.5


def draw_overlay(
    thumbnail: Thumbnail,
    marks: Sequence[Detection],
    truth: Boxes | None = None,
    heat_maps: Sequence[HeatMap] = (),
) -> Pixels:
    grey, transform = thumbnail
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    for heat_map in heat_maps:
        picture = with_heat(picture, heat_map, transform)
    if truth is not None:
        draw_boxes(picture, transform.apply(truth), BLUE)
    boxes = transform.apply(as_boxes([mark.box for mark in marks]))
    draw_boxes(picture, boxes, RED)
    for mark, (x, y, _, _) in zip(marks, boxes, strict=True):
        if mark.outline:
            draw_outline(picture, transform.points(np.array(mark.outline.points)))
        draw_text(picture, f"{mark.class_name} {mark.score:.2f}", x, y - 6, RED)
    return picture


def with_heat(picture: Pixels, heat_map: HeatMap, transform: Transform) -> Pixels:
    """The picture under an amber wash. `transform` leads to it from the file's coordinates."""
    x1, y1, x2, y2 = transform.apply(as_boxes(heat_map.box))[0]
    rows, columns = heat_map.grid.shape
    across, down = (x2 - x1) / columns, (y2 - y1) / rows
    # OpenCV counts from pixel centres, and we from pixel edges.
    matrix = np.array([[across, 0, x1 + (across - 1) / 2], [0, down, y1 + (down - 1) / 2]])
    by_patch = heat_map.grid.astype(np.float32) * (_HOTTEST_OPACITY / 255)
    opacity = cv2.warpAffine(by_patch, matrix, picture.shape[1::-1])
    wash = cv2.merge([np.full(opacity.shape, level, np.uint8) for level in AMBER])
    return cv2.blendLinear(wash, picture, opacity, 1 - opacity)


def draw_boxes(picture: Pixels, boxes: Boxes, colour: Colour, thickness: int = 2) -> None:
    for x1, y1, x2, y2 in boxes.clip(-1e6, 1e6).round().astype(int).tolist():
        cv2.rectangle(picture, (x1, y1), (x2 - 1, y2 - 1), colour, thickness)


def draw_outline(picture: Pixels, points: Floats) -> None:
    # In sixteenths of a pixel, from pixel centres.
    line = ((points - 0.5) * 16).round().astype(np.int32)
    cv2.polylines(picture, [line], True, YELLOW, 1, cv2.LINE_AA, shift=4)


def draw_text(picture: Pixels, text: str, x: float, y: float, colour: Colour) -> None:
    """Write on a dark ground, moved in from the picture's edge if need be."""
    (width, height), _ = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
    x, y = int(max(0, min(x, picture.shape[1] - width))), int(max(y, height + 2))
    cv2.rectangle(picture, (x - 1, y - height - 2), (x + width, y + 3), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)


class PictureNames:
    """Names that mirror the sources' folders and keep their suffixes, so that none collide."""

    def __init__(self, sources: Sequence[Path], folder: Path) -> None:
        self._folder = folder.absolute()
        self.root = os.path.commonpath({source.parent for source in sources} or {folder})

    def __call__(self, source: Path, *, flatten: bool = False) -> Path:
        relative = f"{source.relative_to(self.root).as_posix()}.png"
        path = self._folder / (
            relative.replace("+", "++").replace("/", "+_") if flatten else relative
        )
        name = os.fsencode(path.name)
        if len(name) <= _LONGEST_NAME_BYTES:
            return path
        start = name[: _LONGEST_NAME_BYTES - 21].decode(errors="ignore")
        return path.with_name(f"{start}-{hashlib.sha256(name).hexdigest():.16}.png")

    def numbered(self, source: Path, number: int) -> Path:
        """For one of several pictures of a source."""
        path = self(source)
        return path.with_stem(f"{path.stem}-{number}")


@dataclass(frozen=True)
class OverlayWriter:
    """Draws each searched image of an exam with its marks and, if it is annotated, its lesions."""

    names: PictureNames

    def __call__(self, analysis: Analysis) -> list[Path]:
        written = []
        for image, result in zip(analysis.exam.images, analysis.result.images, strict=True):
            if result.searched:
                thumbnail = analysis.thumbnails.get(image.path) or _read_thumbnail(image.path)
                truth = image.boxes if isinstance(image, AnnotatedImage) else None
                marks = analysis.result.shown(result)
                written.append(self.names(image.path))
                save_picture(written[-1], draw_overlay(thumbnail, marks, truth, result.heat_maps))
        return written


def _read_thumbnail(path: Path) -> Thumbnail:
    return for_display(read_mammogram(path).pixels, THUMBNAIL_SIDE)
