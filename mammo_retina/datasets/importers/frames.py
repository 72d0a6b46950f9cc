"""From the picture on which a source drew its boxes to the pixels as they are stored."""

import sys
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mammo_retina.datasets.importers import masks
from mammo_retina.datasets.importers.masks import LesionMask
from mammo_retina.datasets.misplaced_boxes import same_shape
from mammo_retina.domain.boxes import Box, as_boxes
from mammo_retina.imaging.header import ImageHeader
from mammo_retina.imaging.orientation import Size, turned_size, unturned_boxes, unturned_pixels

DrawnOn = Literal["stored", "shown"]


@dataclass(frozen=True)
class Frame:
    """A picture of the size `drawn`, which shows the `stored` pixels under an EXIF `orientation`.

    `refusal` says why no box can be placed, if none can, and `damage` why the file is unreadable.
    """

    drawn: Size
    stored: Size
    orientation: int = 1
    refusal: str = ""
    damage: str = ""
    # Viewers turn the file, whichever picture the boxes were drawn on.
    is_shown_turned: bool = False

    @property
    def unturned(self) -> Size:
        return turned_size(self.drawn, self.orientation)

    def box(self, drawn: Box) -> Box:
        if self.orientation == 1 and self.drawn == self.stored:
            return drawn
        unturned = unturned_boxes(as_boxes(drawn), self.unturned, self.orientation)
        x1, y1, x2, y2 = (unturned[0] * np.tile(np.divide(self.stored, self.unturned), 2)).tolist()
        return x1, y1, x2, y2

    def mask(self, drawn: LesionMask) -> LesionMask | None:
        if self.orientation == 1 and self.drawn == self.stored:
            return drawn
        pixels = unturned_pixels(drawn.on_image(self.drawn), self.orientation)
        return LesionMask.of(masks.resized(pixels, self.stored))

    def changes(self) -> list[str]:
        """What placing does to the boxes, for the log."""
        changes = []
        if self.orientation != 1:
            changes.append(
                f"boxes turned back from the view of EXIF orientation {self.orientation}"
            )
        if self.unturned != self.stored:
            changes.append(f"boxes scaled from {_text(self.unturned)} to {_text(self.stored)} px")
        return changes


# For a file whose size cannot be read: its boxes stay as they were drawn.
UNKNOWN_SIZE = sys.maxsize, sys.maxsize
UNKNOWN_FRAME = Frame(UNKNOWN_SIZE, UNKNOWN_SIZE)


def find_frame(
    header: ImageHeader, stated: Size | None, drawn_on: DrawnOn | None, stretched: bool
) -> Frame:
    """`stated` is the image's size as the source gives it. The last two are the user's flags."""
    frame = _fitting_frame(header, stated, drawn_on, stretched)
    return replace(frame, is_shown_turned=header.orientation != 1)


def _fitting_frame(
    header: ImageHeader, stated: Size | None, drawn_on: DrawnOn | None, stretched: bool
) -> Frame:
    stored = header.width, header.height
    shown = turned_size(stored, header.orientation)
    fits_stored = stated is None or same_shape(stated, stored)
    fits_shown = stated is None or same_shape(stated, shown)
    if header.orientation != 1 and drawn_on is None:
        # Some tools state the stored size and still draw on the turned view, so it proves nothing.
        if fits_stored or not fits_shown:
            refusal = (
                f"its EXIF orientation is {header.orientation}, so some tools show it turned; say "
                "which picture the boxes were drawn on, with --drawn-on shown or --drawn-on stored"
            )
            return Frame(stated or stored, stored, refusal=refusal)
        drawn_on = "shown"
    orientation = header.orientation if drawn_on == "shown" else 1
    size = turned_size(stored, orientation)
    if stated is None or same_shape(stated, size):
        return Frame(stated or size, stored, orientation)
    if fits_stored or fits_shown:  # The size is that of the other picture, as EXIF turns it.
        return Frame((stated[1], stated[0]), stored, orientation)
    refusal = (
        f"its boxes are for {_text(stated)} px, and it has another aspect ratio, {_text(size)} px; "
        "if this copy was only stretched, and not cropped, padded or turned, pass --stretched"
    )
    return Frame(stated, stored, orientation, "" if stretched else refusal)


def _text(size: Size) -> str:
    return f"{size[0]} x {size[1]}"
