"""A fingerprint of the breast itself, whatever canvas it lies on.

A print lists where the tissue's most distinct spots lie, within a frame around the breast. It holds
no grey level, so no picture can be made from it. Two prints are of one picture if many spots
coincide once a frame is turned, shifted and stretched. Small figures of spots, in a k-d tree, say
which pairs are worth trying, much as star charts are matched.
"""

import base64
from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from mammo_retina.imaging.breast import Survey
from mammo_retina.imaging.mammogram import Pixels

# Rows of x and y, in pixels of the frame and counted from its centre.
Spots = NDArray[np.float32]

# Model files hold prints, so these first constants must not change. A coordinate fits in a byte.
_SIDE = 256
# The frame reaches this many standard deviations of the breast's area from its centre.
_REACH = 2.0
_SPOT_SIZE, _FEWEST_SPOTS, _MOST_SPOTS = 3.5, 48, 96
# A print is the spots' x and y, the most distinct first, in base64. Three spots are 8 characters.
PRINT_PATTERN = "^([A-Za-z0-9+/]{8}){16,32}$"
# Shares of the breast's grey range.
_FAINT_TEXTURE, _NO_TEXTURE = 0.02, 0.0005
_SMALLEST_THUMBNAIL = 96

# How many spots coincide in a copy. benchmarks/copies.py shows the margin on either side.
LEAST_SHARED = 28
# So many of the most distinct spots each make a figure with their nearest neighbours.
_CORNERS, _NEIGHBOURS = 48, 3
# In pixels: how far a figure may move in the frame, and how much its shape may change.
_DRIFT, _WARP = 32, 3
_NEAREST_FIGURES, _LEAST_FIGURES, _BLOCK = 8, 3, 256
# In pixels: how close spots must be to count as one, in each round of aligning.
_TOLERANCES = (5, 3, 2, 1.5)
_TURNS = np.array(
    [np.diag(signs)[::order] for signs in product((1, -1), repeat=2) for order in (1, -1)],
    np.float32,
)


def breast_print(survey: Survey) -> str:
    """The print as text, or nothing for a tiny picture or a plain drawing."""
    if max(survey.thumbnail.shape) < _SMALLEST_THUMBNAIL:
        return ""
    tissue, inside = _framed(survey.thumbnail, survey.whole)
    # Breasts share their outline, so the skin must not count.
    core = cv2.erode(inside, np.ones((17, 17)), borderValue=(0,)).view(bool)
    if not core.any():
        return ""
    smooth = cv2.GaussianBlur(tissue / (np.ptp(tissue[core]) or np.inf), (0, 0), _SPOT_SIZE)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    energy = cv2.blur(xx**2 + yy**2 + 2 * xy**2, (31, 31))
    if np.median(energy[core]) < _NO_TEXTURE**2:
        return ""
    # The Hessian's determinant peaks on bright and dark spots alike, and not along edges.
    distinct = (xx * yy - xy**2) / (energy + _FAINT_TEXTURE**2)
    peaks = core & (distinct > 0) & (distinct == cv2.dilate(distinct, np.ones((7, 7))))
    spots = np.argwhere(peaks)[np.argsort(-distinct[peaks], kind="stable")[:_MOST_SPOTS], ::-1]
    if len(spots) < _FEWEST_SPOTS:
        return ""
    return base64.b64encode(spots[: len(spots) // 3 * 3].astype(np.uint8).tobytes()).decode()


def same_breasts(first: Sequence[str], second: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The places of prints, one from each list, that are of one picture.

    Of a picture's very many copies in `second`, only some are given.
    """
    return ((i, j) for i, j, shared in candidates(first, second) if shared >= LEAST_SHARED)


def candidates(first: Sequence[str], second: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """The places of prints that have figures in common, and how many spots the two share."""
    from scipy.spatial import KDTree  # Slow to import, and `predict` has no use for it.

    asked, held = blocks(first), blocks(second)
    if not (asked and held):
        return
    theirs = np.concatenate([_features(_figures([second[n] for n in block])) for block in held])
    tree, columns = KDTree(theirs, 32, balanced_tree=False), np.concatenate(held).tolist()
    for rows in asked:
        ours = _figures([first[n] for n in rows])[:, None] @ _TURNS[:, None]
        _, near = tree.query(
            _features(ours), _NEAREST_FIGURES, p=np.inf, distance_upper_bound=1, workers=-1
        )
        row, turn, corner = np.unravel_index(np.nonzero(near < tree.n)[0], ours.shape[:3])
        column, their_corner = np.divmod(near[near < tree.n], _CORNERS)
        pairs = np.ravel_multi_index((row, turn, column), (*ours.shape[:2], len(columns)))
        for votes in _repeated(pairs):
            i, j = rows[row[votes[0]]], columns[column[votes[0]]]
            one, other = _spots(first[i]) @ _TURNS[turn[votes[0]]], _spots(second[j])
            yield i, j, _shared_spots(one, other, corner[votes], their_corner[votes])


def _framed(picture: Pixels, body: Pixels) -> tuple[Pixels, Pixels]:
    """Both, cut to the breast's frame. Unlike a bounding box, moments ignore a stray corner."""
    mask = body.view(np.uint8)
    area = cv2.moments(mask)
    centre = np.array([area["m10"], area["m01"]]) / area["m00"]
    reach = _REACH * np.sqrt(np.array([area["mu20"], area["mu02"]]) / area["m00"])
    step = 2 * reach / _SIDE
    to_picture = np.column_stack([np.diag(step), centre - reach + step / 2])
    size, back = (_SIDE, _SIDE), cv2.WARP_INVERSE_MAP
    smoothly, edge = back | cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    return (
        cv2.warpAffine(picture, to_picture, size, flags=smoothly, borderMode=edge),
        cv2.warpAffine(mask, to_picture, size, flags=back | cv2.INTER_NEAREST),
    )


def blocks(prints: Sequence[str], size: int = _BLOCK) -> list[list[int]]:
    """The places of those that are not empty, a block at a time."""
    places = [place for place, text in enumerate(prints) if text]
    return [places[start : start + size] for start in range(0, len(places), size)]


def _repeated(values: Pixels) -> Iterator[Pixels]:
    """The places of each value that occurs `_LEAST_FIGURES` times or more."""
    order = np.argsort(values, kind="stable")
    _, starts, counts = np.unique(values[order], return_index=True, return_counts=True)
    for start, count in np.column_stack([starts, counts])[counts >= _LEAST_FIGURES]:
        yield order[start : start + count]


def _spots(text: str) -> Spots:
    places = np.frombuffer(base64.b64decode(text), np.uint8).reshape(-1, 2)
    return places.astype(np.float32) - (_SIDE - 1) / 2


def _squared_distances(one: Spots, other: Spots) -> Spots:
    across, down = (one[..., :, None, axis] - other[..., None, :, axis] for axis in (0, 1))
    return across * across + down * down


def _figures(prints: Sequence[str]) -> Spots:
    """For each print and corner: the corner's place, and the steps to its nearest neighbours."""
    corners = np.stack([_spots(text)[:_CORNERS] for text in prints])
    apart = _squared_distances(corners, corners)
    apart[apart == 0] = np.inf
    rows = [corners]
    for _ in range(_NEIGHBOURS):
        nearest = apart.argmin(axis=-1, keepdims=True)
        np.put_along_axis(apart, nearest, np.inf, axis=-1)
        rows.append(np.take_along_axis(corners, nearest, axis=1) - corners)
    return np.stack(rows, axis=2)


def _features(figures: Spots) -> Spots:
    """A row for each figure, in which a copy's figure differs by less than 1 everywhere."""
    slack = np.array([[_DRIFT]] + [[_WARP]] * _NEIGHBOURS, np.float32)
    return (figures / slack).reshape(-1, 2 * len(slack))


def _shared_spots(one: Spots, other: Spots, ours: Pixels, theirs: Pixels) -> int:
    """Align two prints, starting from the spots `ours` and `theirs`, and count what coincides."""
    for tolerance in _TOLERANCES:
        if not len(ours):
            break
        here, there = one[ours].mean(axis=0), other[theirs].mean(axis=0)
        a, b = one[ours] - here, other[theirs] - there
        # Least squares on each axis. The constant holds the stretch near 1 while spots are few.
        stretch = ((a * b).sum(axis=0) + 400) / ((a * a).sum(axis=0) + 400)
        apart = _squared_distances((one - here) * stretch.clip(0.7, 1.4) + there, other)
        ours, theirs = np.nonzero(apart < tolerance**2)
    return min(len(set(ours)), len(set(theirs)))
