"""From the boxes of many anchors to one mark for each place."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.boxes import Boxes, Floats, Indices, areas, intersections, iou
from mammo_retina.model_files.settings import Merging

# Merging compares pairs, so an untrained network's flood of candidates is cut to the best.
MAX_CANDIDATES = 3000
# Neighbours are rescored in groups of this many, and this many groups lie side by side.
_GROUP_SIZE, _GROUPS_ACROSS = 64, 6


@dataclass(frozen=True)
class Candidates:
    boxes: Boxes
    scores: Floats
    labels: Indices
    # A column for each attribute, or none.
    attributes: Floats

    def __getitem__(self, rows: Indices | NDArray[np.bool_]) -> "Candidates":
        return Candidates(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def joined(parts: list["Candidates"]) -> "Candidates":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Candidates(*map(np.concatenate, columns))


def merge(candidates: Candidates, merging: Merging) -> Candidates:
    """Rescore, suppress, and give each survivor the attributes that its neighbours vote for.

    The result is in descending order of score.
    """
    best = candidates[np.argsort(-candidates.scores, kind="stable")[:MAX_CANDIDATES]]
    scores = rescore_by_overlap(best) if merging.rescore else best.scores
    kept = suppress(best, scores, merging)
    votes = _agreement(best[kept], best) * best.scores
    attributes = np.einsum("kc,ca->ka", votes / votes.sum(axis=1, keepdims=True), best.attributes)
    return Candidates(best.boxes[kept], scores[kept], best.labels[kept], attributes)


def rescore_by_overlap(candidates: Candidates) -> Floats:
    """Add to each score those of its neighbours, weighted by IoU (Martins 2019, eq. 5.1).

    Many anchors agree on a real mass and few on a chance texture. Results can exceed 1.
    """
    rescored = np.empty(len(candidates.scores))
    for label in np.unique(candidates.labels):
        same = candidates.labels == label
        rescored[same] = _overlap_sums(candidates.boxes[same], candidates.scores[same])
    return rescored


def _overlap_sums(boxes: Boxes, scores: Floats) -> Floats:
    """Most pairs lie far apart, so each group is compared only with what touches it."""
    # Single precision, by columns, takes half the time.
    boxes, scores = np.asfortranarray(boxes, np.float32), scores.astype(np.float32)
    sums = np.empty(len(scores))
    for group in _groups_of_neighbours(boxes):
        extent = np.append(boxes[group, :2].min(axis=0), boxes[group, 2:].max(axis=0))
        is_near = intersections(extent[None], boxes)[0] > 0
        near = np.asfortranarray(boxes[is_near])
        shared = intersections(boxes[group], near)
        overlaps = shared / (areas(boxes[group])[:, None] + areas(near) - shared)
        sums[group] = np.einsum("gn,n->g", overlaps, scores[is_near])
    return sums


def _groups_of_neighbours(boxes: Boxes) -> Iterator[Indices]:
    strips = math.ceil(len(boxes) / (_GROUP_SIZE * _GROUPS_ACROSS))
    for strip in np.array_split(np.argsort(boxes[:, 1]), strips):
        from_the_left = strip[np.argsort(boxes[strip, 0])]
        yield from np.array_split(from_the_left, math.ceil(len(strip) / _GROUP_SIZE))


def suppress(candidates: Candidates, scores: Floats, merging: Merging) -> Indices:
    """Greedy non-maximum suppression, across classes: the indices that remain, best first."""
    waiting = np.argsort(-scores, kind="stable")
    if merging.nms_threshold is None:
        return waiting[: merging.max_detections]
    kept: list[int] = []
    while len(waiting) and len(kept) < merging.max_detections:
        kept.append(waiting[0])
        overlaps = iou(candidates.boxes[waiting[:1]], candidates.boxes[waiting[1:]])
        waiting = waiting[1:][overlaps[0] <= merging.nms_threshold]
    return np.array(kept, np.intp)


def _agreement(first: Candidates, second: Candidates) -> Floats:
    """IoU between candidates of one class, and 0 between others."""
    overlaps: Floats = iou(first.boxes, second.boxes) * (first.labels[:, None] == second.labels)
    return overlaps
