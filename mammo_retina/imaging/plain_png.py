"""A mammogram as other groups' models take it: 16 bits, with dense tissue bright."""

from pathlib import Path

import cv2
import numpy as np

from mammo_retina.atomic import replacing
from mammo_retina.imaging.breast import MARGIN, THUMBNAIL_SIDE, find_breast, tissue_mask
from mammo_retina.imaging.formats import Format, format_of
from mammo_retina.imaging.header import decoding
from mammo_retina.imaging.mammogram import Mammogram, Pixels, check_finite
from mammo_retina.imaging.pictures import shrunk
from mammo_retina.imaging.reading import read_pixels

WHITE = 2**16 - 1
# Air lies below this share of the way from its usual level to the tissue's.
_BRIGHTEST_AIR = 0.25


def read_greys(path: Path, *, windowed: bool) -> Mammogram:
    """An image's grey levels, with or without the window that a DICOM file stores."""
    if windowed or format_of(path) is not Format.DICOM:
        header, _, pixels = read_pixels(path)
        return Mammogram(pixels, polarity_known=header.polarity_known)
    # pydicom is slow to import.
    from mammo_retina.imaging.dicom_decoding import stored_pixels
    from mammo_retina.imaging.dicom_grey import apply_voi
    from mammo_retina.imaging.dicom_header import read_described

    dataset, header = read_described(path)
    stored = stored_pixels(path, dataset)
    check_finite(path, stored)
    with decoding(path):
        return Mammogram(apply_voi(dataset, stored, None), polarity_known=header.polarity_known)


def full_range(image: Mammogram) -> tuple[Pixels, bool]:
    """The whole picture as a positive from 0 to `WHITE`, and whether its breast faces left."""
    breast = find_breast(image)
    levels = breast.image.pixels[:, ::-1] if breast.image.mirrored else breast.image.pixels
    scaled = levels.astype(np.float32)
    scaled *= WHITE / (float(scaled.max()) or 1)
    return np.rint(scaled, out=scaled).astype(np.uint16), breast.faces_left


def with_black_air(positive: Pixels) -> Pixels:
    """Set the air to exactly 0. Only what is both dark and clear of the breast is changed."""
    thumbnail = shrunk(positive, THUMBNAIL_SIDE)
    tissue = tissue_mask(thumbnail)
    reach = 2 * round(MARGIN * max(thumbnail.shape)) + 1
    near = cv2.dilate(tissue.astype(np.uint8), np.ones((reach, reach)))
    if near.all():
        return positive
    air = float(np.median(thumbnail[near == 0]))
    brightest = air + _BRIGHTEST_AIR * (float(thumbnail[tissue].mean()) - air)
    near = cv2.resize(near, positive.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.where((near == 0) & (positive <= brightest), np.uint16(0), positive)


def save_png(path: Path, pixels: Pixels) -> None:
    """Write the pixels alone: no header's text, and no tag that would keep us from reading it."""
    _, encoded = cv2.imencode(".png", pixels)
    with replacing(path) as scratch:
        encoded.tofile(scratch)
