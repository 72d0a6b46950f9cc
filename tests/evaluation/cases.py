"""Annotations and marks for tests that need no image."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.workflows.scoring import Evaluation, assess


def image(name, boxes=(), patient="", density=None, birads=None, class_name="mass"):
    lesions = tuple(Lesion(box, class_name, birads, 0, {}) for box in boxes)
    return AnnotatedImage(Path(name), lesions, ImageIdentity(patient), density, 0, {})


def mark(box, score, **attributes):
    return Detection(box, "mass", score, **attributes)


def random_case(seed, images=40):
    """Lesions far apart, with marks near them and elsewhere. No two scores are equal."""
    random = np.random.default_rng(seed)
    annotations, found = [], {}
    for index in range(images):
        boxes = [(200 * n, 0, 200 * n + 50, 50) for n in range(random.integers(3))]
        annotations.append(image(f"{index}.png", boxes, density=index % 4 + 1))
        near = [box for box in boxes for _ in range(random.integers(3))]
        found[annotations[-1].path] = [
            *(mark(tuple(box + random.uniform(-14, 14, 4)), random.beta(3, 2)) for box in near),
            *(mark((0, 300, 50, 350), random.beta(2, 3)) for _ in range(random.integers(7))),
        ]
    return annotations, found


def view(patient, side="L", name="CC", boxes=(), cancer=None, lesion_ids=(), study="", **columns):
    """One image of an exam. With `boxes=None` it is from a label table."""
    named = zip_longest(boxes or (), lesion_ids, fillvalue="")
    lesions = tuple(Lesion(box, "mass", None, 0, columns, lesion_id=one) for box, one in named)
    identity = ImageIdentity(str(patient), study, side=side, view=name)
    path = Path(f"{patient}{study}-{side}{name}.png")
    return AnnotatedImage(
        path, lesions, identity, None, 0, columns, cancer=cancer, label_only=boxes is None
    )


def predictions(pairs, name="model", threshold=0.5, **known):
    """Each annotated image comes with its marks, its breast's cancer score, or a status."""

    def result(annotated, said):
        analysed = ImageResult(annotated.path, annotated.identity, Status.ANALYSED)
        if isinstance(said, Status):
            return replace(analysed, status=said)
        if isinstance(said, list):
            return replace(analysed, candidates=tuple(said))
        return replace(analysed, cancer_score=float(said))

    exams = group_into_exams(result(*pair) for pair in pairs)
    return Predictions(name, [ExamResult(exam.images, threshold) for exam in exams], **known)


def scored(pairs, other=None, by=(), **known):
    """What `metrics.json` would hold. `other` is what a second model says of each image."""
    images = [annotated for annotated, _ in pairs]
    models = [predictions(pairs, **known)]
    models += [predictions(list(zip(images, other, strict=True)), "other")] if other else []
    assessment = assess(images, models, ScoringOptions(by=by))
    return Evaluation(assessment, {}).metrics
