"""Average precision as keras-retinanet computes it, without loading TensorFlow."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Floats, as_boxes, iou
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import patients_of
from mammo_retina.evaluation.bootstrap import (
    UNDEFINED,
    Bootstrap,
    Estimate,
    estimate,
    numbered,
    ratio,
)
from mammo_retina.evaluation.intervals import Proportion, Sample
from mammo_retina.evaluation.matching import MatchedImage, in_ignored_region
from mammo_retina.evaluation.ranking import Ranking, Scores

MAP_IOU = 0.5


@dataclass(frozen=True)
class ClassPrecision:
    estimate: Estimate
    lesions: int
    # The total sampling weight of those lesions.
    weight: float

    @property
    def average_precision(self) -> float:
        return self.estimate.value


def average_precisions(
    matched: Sequence[MatchedImage],
    iou_threshold: float = MAP_IOU,
    resamples: int = 0,
    weights: Floats | None = None,
) -> dict[str, ClassPrecision]:
    """Pascal VOC's all-point average precision of each annotated class.

    Unlike in the FROC, a mark whose best lesion is taken does not try another. `weights` has
    each image's sampling weight.
    """
    each = [1.0] * len(matched) if weights is None else weights.tolist()
    boxed = [(m, weight) for m, weight in zip(matched, each, strict=True) if not m.image.label_only]
    patients = numbered(patients_of([m.image for m, _ in boxed]))
    outcomes, lesions = defaultdict(list), defaultdict(list)
    for (m, weight), patient in zip(boxed, patients.tolist(), strict=True):
        marks = m.all_marks
        hits, ignored = _hits(m.image, marks, iou_threshold), in_ignored_region(m.image, marks)
        for mark, hit, inside in zip(marks, hits, ignored, strict=True):
            if hit or not inside:
                outcomes[mark.class_name].append((mark.score, hit, patient, weight))
        for lesion in m.image.lesions:
            lesions[lesion.class_name].append((patient, weight))
    bootstrap = Bootstrap.of(patients, resamples)
    return {
        name: _class_precision(outcomes[name], owners, bootstrap)
        for name, owners in sorted(lesions.items())
    }


def mean_average_precision(classes: Mapping[str, ClassPrecision], *, weighted: bool) -> float:
    return mean_precision_estimate(classes, weighted=weighted).value


def mean_precision_estimate(classes: Mapping[str, ClassPrecision], *, weighted: bool) -> Estimate:
    """The mean over the classes. Its count of patients is that of the rarest class."""
    if not classes:
        return UNDEFINED
    weights = [entry.weight for entry in classes.values()] if weighted else None
    estimates = [entry.estimate for entry in classes.values()]
    resamples = min(len(one.samples) for one in estimates)
    rows = [np.append(one.value, one.samples[:resamples]) for one in estimates]
    mean = np.average(rows, axis=0, weights=weights)
    # Pooled, the classes vary less than the rarest does alone.
    methods = sorted((one.method for one in estimates), key=lambda method: method.patients)
    return estimate(mean, methods[-1].limited_by(methods[0].patients, methods[0].freedom))


def as_one_class(matched: MatchedImage) -> MatchedImage:
    """With its lesions and marks all of the class `any`."""
    lesions = tuple(replace(one, class_name="any") for one in matched.image.lesions)
    marks, ignored = (
        [replace(mark, class_name="any") for mark in some]
        for some in (matched.marks, matched.ignored_marks)
    )
    return MatchedImage(replace(matched.image, lesions=lesions), marks, matched.claims, ignored)


def _hits(image: AnnotatedImage, marks: Sequence[Detection], iou_threshold: float) -> list[bool]:
    if not (marks and image.lesions):
        return [False] * len(marks)
    same_class = [[mark.class_name == one.class_name for one in image.lesions] for mark in marks]
    overlaps = iou(as_boxes([mark.box for mark in marks]), image.boxes)
    overlaps = np.where(same_class, overlaps, -1)
    hits, taken = [], set()
    for best, overlap in zip(overlaps.argmax(1).tolist(), overlaps.max(1).tolist(), strict=True):
        hits.append(overlap >= iou_threshold and best not in taken)
        if hits[-1]:
            taken.add(best)
    return hits


def _class_precision(
    outcomes: Sequence[tuple[float, bool, int, float]],
    owners: Sequence[tuple[int, float]],
    bootstrap: Bootstrap,
) -> ClassPrecision:
    """Each lesion has its patient and weight, and each mark its score and whether it hit too."""
    scores, hit, patients, weights = np.array(outcomes, np.float64).reshape(-1, 4).T
    # Tied marks count one after the other, as in keras-retinanet.
    order = np.argsort(-scores, kind="stable")
    ranks = -np.arange(len(order), dtype=np.float64)
    marks = Scores(ranks, patients[order].astype(np.intp), weights[order])
    ranking = Ranking(marks[hit[order] > 0], marks[hit[order] == 0], bootstrap)
    patients, weights = np.array(owners, np.float64).T
    lesions_of = bootstrap.totals(patients.astype(np.intp), weights)

    def statistic(draws: Floats) -> Floats:
        new = ranking.positives_at(draws)
        true = np.cumsum(new, axis=0)
        precision = np.nan_to_num(ratio(true, true + ranking.negatives_from(draws)))
        envelope = np.maximum.accumulate(precision[::-1], axis=0)[::-1]
        return ratio((new * envelope).sum(axis=0), lesions_of @ draws)[None]

    lesions = Sample.of(patients.astype(np.intp), weights)
    area = estimate(bootstrap.values(statistic)[0], Proportion.of(lesions))
    return ClassPrecision(area, len(owners), lesions.weight)
