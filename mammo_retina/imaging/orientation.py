"""From the picture that a viewer shows, turned by its EXIF orientation, to the stored pixels."""

import numpy as np

from mammo_retina.domain.boxes import Boxes
from mammo_retina.imaging.mammogram import Pixels

# Width and height.
Size = tuple[int, int]

# To undo an orientation, swap the axes and then mirror.
_SWAPPED, _MIRRORED_X, _MIRRORED_Y = {5, 6, 7, 8}, {2, 3, 7, 8}, {3, 4, 6, 7}


def turned_size(size: Size, orientation: int) -> Size:
    """The shown size from the stored one, or the other way round."""
    return (size[1], size[0]) if orientation in _SWAPPED else size


def unturned_boxes(shown: Boxes, stored: Size, orientation: int) -> Boxes:
    corners = np.reshape(shown, (-1, 2, 2))[..., :: -1 if orientation in _SWAPPED else 1]
    mirrored = [orientation in _MIRRORED_X, orientation in _MIRRORED_Y]
    return np.sort(np.where(mirrored, stored - corners, corners), axis=1).reshape(-1, 4)


def unturned_pixels(shown: Pixels, orientation: int) -> Pixels:
    pixels = shown.T if orientation in _SWAPPED else shown
    pixels = pixels[::-1] if orientation in _MIRRORED_Y else pixels
    return np.ascontiguousarray(pixels[:, ::-1] if orientation in _MIRRORED_X else pixels)
