"""The order in which an exam's views hang on the screen, and which way round."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from mammo_retina.domain.identity import VIEWS, ImageIdentity
from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.imaging.breast import find_breast
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.imaging.reading import read_header


@dataclass(frozen=True)
class Turn:
    """From stored pixels to the screen: swap the axes, then mirror left to right, then flip."""

    transposed: bool = False
    mirrored: bool = False
    flipped: bool = False


def upright(path: Path, identity: ImageIdentity, breast: Mammogram | None) -> Turn:
    """How to show an image, with a right breast facing left and a left one facing right.

    The header says which way is up. `breast` is a picture of the image, unless it has two.
    """
    header = read_header(path)
    tag = header.orientation
    turn = Turn(tag > 4, tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))
    faces_left = None
    if header.acquisition and (directions := _patient_orientation(path)):
        transposed = directions[1][0] in "AP"
        across, down = reversed(directions) if transposed else directions
        # The head is at the top or, in a view from above, the armpit.
        flipped = "H" in down or ("F" not in down and down[0] == identity.side)
        turn, faces_left = Turn(transposed, False, flipped), across[0] == "P"
    if not (breast and identity.side):
        return turn
    # A whole breast shows which way it faces. A spot view does not.
    if identity.is_standard or faces_left is None:
        pixels = breast.pixels.T.copy() if turn.transposed else breast.pixels
        faces_left = find_breast(replace(breast, pixels=pixels)).faces_left
    return replace(turn, mirrored=faces_left != (identity.side == "R"))


def _patient_orientation(path: Path) -> list[str]:
    """Where a DICOM image's rows and then its columns run to, if that fits a mammogram."""
    from mammo_retina.imaging.dicom_header import read_dicom_header
    from mammo_retina.imaging.dicom_values import text

    directions = re.findall("[A-Z]+", text(read_dicom_header(path), "PatientOrientation").upper())
    is_valid = len(directions) == 2 and set("".join(directions)) <= set("APRLHF")
    return directions if is_valid and sum(one[0] in "AP" for one in directions) == 1 else []


def hang(images: Sequence[ImageResult]) -> list[list[int]]:
    """Indices of the images in pairs of one view, right breast first. A pair may lack one.

    CC and MLO come first, then other standard views and repeats, then spot and magnified views,
    and last what is unsuitable. A failed view keeps its place, unless a repeat of it was analysed.
    """
    sides_by_view: dict[tuple[bool, tuple[str, ...], str], dict[str, list[int]]]
    sides_by_view = defaultdict(lambda: defaultdict(list))
    for index, image in sorted(enumerate(images), key=lambda entry: not entry[1].analysed):
        known = image.identity
        view = image.status is Status.UNSUITABLE, known.modifiers, known.view
        sides_by_view[view][known.side].append(index)

    ranked = []
    for (unsuitable, modifiers, name), sides in sides_by_view.items():
        place = VIEWS.index(name) if name in VIEWS else len(VIEWS)
        sideless = zip_longest(sides[""][::2], sides[""][1::2])
        for repeat, pair in enumerate([*zip_longest(sides["R"], sides["L"]), *sideless]):
            rank = unsuitable, modifiers, name not in VIEWS, repeat, place, name
            ranked.append((rank, [index for index in pair if index is not None]))
    return [pair for _, pair in sorted(ranked)]
