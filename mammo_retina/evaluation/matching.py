"""Deciding which marks hit which lesions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import as_boxes, centres, contains, iou
from mammo_retina.domain.detection import Detection, DetectionsByImage
from mammo_retina.evaluation.ranking import MISSED


@dataclass(frozen=True)
class HitRule:
    """A mark hits a lesion of its class if their IoU passes the threshold, strictly.

    With `centre_in_box`, it hits if its centre lies in the lesion's box. With `ignore_classes`,
    it may hit a lesion of any class.
    """

    iou_threshold: float = 0.2
    centre_in_box: bool = False
    ignore_classes: bool = False

    def __str__(self) -> str:
        near = "centre in box" if self.centre_in_box else f"IoU > {self.iou_threshold:g}"
        return f"{near}, any class" if self.ignore_classes else near


@dataclass(frozen=True, slots=True)
class MatchedImage:
    """`claims[i]` is the index of the lesion that `marks[i]` hit, or None for a false mark.

    `ignored_marks` are neither hits nor false, and are not among `marks`.
    """

    image: AnnotatedImage
    marks: list[Detection]
    claims: list[int | None]
    ignored_marks: list[Detection] = field(default_factory=list)

    @property
    def all_marks(self) -> list[Detection]:
        return _best_first([*self.marks, *self.ignored_marks]) if self.ignored_marks else self.marks

    @property
    def lesion_scores(self) -> list[float]:
        """For each lesion, the score of the mark that hit it, or `MISSED`."""
        if not self.image.lesions:
            return []
        hits = {claim: mark.score for mark, claim in zip(self.marks, self.claims, strict=True)}
        return [hits.get(lesion, MISSED) for lesion in range(len(self.image.lesions))]

    @property
    def false_marks(self) -> list[Detection]:
        return [mark for mark, claim in zip(self.marks, self.claims, strict=True) if claim is None]

    @property
    def false_scores(self) -> list[float]:
        return [mark.score for mark in self.false_marks]


def match(image: AnnotatedImage, detections: Sequence[Detection], rule: HitRule) -> MatchedImage:
    """In score order, each mark claims the free lesion that it overlaps most.

    A mark that claims none is ignored if its centre lies in an ignored region. So is every mark
    on an image of a label table, which does not say where its lesions are.
    """
    marks = _best_first(detections)
    if image.label_only:
        return MatchedImage(image, [], [], marks)
    claims = _claims(image, marks, rule)
    if not image.ignored:
        return MatchedImage(image, marks, claims)
    matched = MatchedImage(image, [], [])
    for mark, claim, inside in zip(marks, claims, in_ignored_region(image, marks), strict=True):
        if inside and claim is None:
            matched.ignored_marks.append(mark)
        else:
            matched.marks.append(mark)
            matched.claims.append(claim)
    return matched


def match_all(
    images: Sequence[AnnotatedImage], found: DetectionsByImage, rule: HitRule
) -> list[MatchedImage]:
    """An image without an entry has no marks. The images of a label table are left out."""
    return [match(i, found.get(i.path, []), rule) for i in images if not i.label_only]


def in_ignored_region(image: AnnotatedImage, marks: Sequence[Detection]) -> list[bool]:
    """Whether each mark's centre lies in one."""
    if not image.ignored:
        return [False] * len(marks)
    points = centres(as_boxes([mark.box for mark in marks]))
    return [any(row) for row in contains(image.ignored_boxes, points).tolist()]


def _best_first(marks: Sequence[Detection]) -> list[Detection]:
    # Ties go by position, so that the order of a table's rows cannot matter.
    return sorted(marks, key=lambda mark: (-mark.score, mark.box))


def _claims(image: AnnotatedImage, marks: Sequence[Detection], rule: HitRule) -> list[int | None]:
    claims: list[int | None] = [None] * len(marks)
    if not (marks and image.lesions):
        return claims
    boxes, truth = as_boxes([mark.box for mark in marks]), image.boxes
    overlaps = iou(boxes, truth)
    near = contains(truth, centres(boxes)) if rule.centre_in_box else overlaps > rule.iou_threshold
    taken = set()
    rows, columns = np.nonzero(near)
    pairs = zip(rows.tolist(), (-overlaps[rows, columns]).tolist(), columns.tolist(), strict=True)
    for mark, _, lesion in sorted(pairs):
        same_class = marks[mark].class_name == image.lesions[lesion].class_name
        if (same_class or rule.ignore_classes) and claims[mark] is None and lesion not in taken:
            claims[mark] = lesion
            taken.add(lesion)
    return claims
