"""A user's `score_image` or `score_exam`, behind the `Model` interface.

All that her code returns is checked, so that a slip in it fails an exam and never clears one.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from mammo_retina.digests import digest_of
from mammo_retina.domain.boxes import as_boxes, clip, sizes
from mammo_retina.domain.detection import Detection, as_stored
from mammo_retina.domain.exam import Exam
from mammo_retina.domain.identity import side_in
from mammo_retina.domain.result import ImageResult
from mammo_retina.errors import InputError
from mammo_retina.imaging.header import ImageHeader
from mammo_retina.inference.loading import LoadedImage, Needs, not_analysed
from mammo_retina.inference.model import ExaminedImage, ModelDescription, Reload
from mammo_retina.inference.spec import PredictorSpec
from mammo_retina.inference.user_code import UserCode
from mammo_retina.model_files.seen import SeenRecord

# `score_exam` gets an exam's pixels all at once. An anonymiser can make one exam of an archive.
MAX_EXAM_IMAGES = 32
_COMBINE: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "max": max}


@dataclass(frozen=True)
class _Answer:
    """What `score_image` said of an image, or why that cannot be used."""

    score: float | None = None
    marks: tuple[Detection, ...] | None = None
    failure: str = ""


class UserModel:
    """The code may also state the `classes` that it marks, and a `threshold` for all or each."""

    needs = Needs(pixels=True)

    def __init__(self, code: UserCode, spec: PredictorSpec) -> None:
        self._code, self._spec = code, spec
        methods = [name for name in ("score_image", "score_exam") if hasattr(code.target, name)]
        if len(methods) != 1:
            raise InputError(
                f"{code.name} must have either score_image(image) or score_exam(images); "
                "see docs/other-models.md"
            )
        self._reads_exams = methods == ["score_exam"]
        try:
            classes = getattr(code.target, "classes", ())
            classes = tuple(map(_class_name, [classes] if isinstance(classes, str) else classes))
            stated = getattr(code.target, "threshold", 0)
            by_class = _by_class(stated, classes) if isinstance(stated, Mapping) else {}
            threshold = min(by_class.values()) if by_class else _number(stated, "its threshold")
        except (TypeError, ValueError) as error:
            raise InputError(f"{code.name}: {error}") from error
        classes = classes or tuple(by_class)
        if spec.score_threshold is not None:
            threshold, by_class = spec.score_threshold, {}
        options = spec.combine, spec.max_detections
        digest = digest_of((code.digest, classes, threshold, by_class, *options))
        self.description = ModelDescription(
            code.name, code.digest, digest, classes, threshold, class_thresholds=by_class
        )

    def seen(self) -> SeenRecord:
        return SeenRecord()

    def examine(self, image: LoadedImage) -> _Answer:
        if self._reads_exams:
            return _Answer()
        try:
            answer = self._code.target.score_image(image.mammogram())
            return self._checked(answer, image.content.header)
        except (Exception, SystemExit) as error:
            cause = self._code.cause(error)
            return _Answer(failure=f"{self._code.name} failed on {image.path}: {cause}")

    def judge(self, images: Sequence[ExaminedImage], reload: Reload) -> list[ImageResult]:
        if self._reads_exams:
            return self._judge_together(images, reload)
        if failure := next((i.evidence.failure for i in images if i.evidence.failure), ""):
            raise InputError(failure)
        results: list[ImageResult] = []
        for breast in Exam(tuple(images)).breasts:
            scores = [i.evidence.score for i in breast.images if i.evidence.score is not None]
            score = as_stored(_COMBINE[self._spec.combine](scores)) if scores else None
            results += (
                image.result(
                    candidates=image.evidence.marks or (),
                    scores_only=image.evidence.marks is None,
                    cancer_score=score,
                )
                for image in breast.images
            )
        return results

    def _judge_together(self, images: Sequence[ExaminedImage], reload: Reload) -> list[ImageResult]:
        name = self._code.name
        if len(images) > MAX_EXAM_IMAGES:
            raise InputError(
                f"the exam of {images[0].path} has {len(images):,} images, and score_exam takes "
                f"at most {MAX_EXAM_IMAGES}"
            )
        mammograms = [reload(image).mammogram() for image in images]
        try:
            answer = self._code.target.score_exam(mammograms)
            if not isinstance(answer, Mapping):
                score = _number(answer, "the exam's score")
                return [image.result(exam_score=score, scores_only=True) for image in images]
            scores = _by_side(answer, {image.identity.side for image in images})
        except (Exception, SystemExit) as error:
            cause = f"{name} failed on the exam of {images[0].path}: {self._code.cause(error)}"
            raise InputError(cause) from error
        return [
            image.result(cancer_score=scores[image.identity.side], scores_only=True)
            if image.identity.side
            else not_analysed(
                image, InputError(f"{name} scores by side, and {image.path} has none")
            )
            for image in images
        ]

    def _checked(self, answer: Any, image: ImageHeader) -> _Answer:
        if isinstance(answer, tuple | list) and all(isinstance(a, Detection) for a in answer):
            return _Answer(marks=self._marks(answer, image))
        if isinstance(answer, tuple | list) and len(answer) == 2:
            score, marks = sorted(answer, key=lambda part: isinstance(part, tuple | list))
            if isinstance(marks, tuple | list) and all(isinstance(m, Detection) for m in marks):
                return _Answer(_number(score, "the score"), self._marks(marks, image))
        if isinstance(answer, tuple | list):
            raise InputError("it must return a number, a list of mr.Detection, or both as a pair")
        return _Answer(_number(answer, "the score"))

    def _marks(self, marks: Sequence[Detection], image: ImageHeader) -> tuple[Detection, ...]:
        checked = [_mark(mark, image) for mark in marks]
        classes = self.description.classes
        if classes and (others := {mark.class_name for mark in checked}.difference(classes)):
            raise InputError(f"it marked '{min(others)}', which is not among its classes")
        return tuple(sorted(checked, key=lambda mark: -mark.score)[: self._spec.max_detections])


def _by_class(thresholds: Mapping[Any, Any], classes: Sequence[str]) -> dict[str, float]:
    given = {_class_name(k): _number(v, f"the threshold of {k}") for k, v in thresholds.items()}
    if classes and given.keys() != set(classes):
        raise InputError(
            f"its threshold names {sorted(given)}, and must name its classes, {sorted(classes)}"
        )
    return given


def _by_side(answer: Mapping[Any, Any], sides: set[str]) -> dict[str, float]:
    """The scores of the breasts that the exam has. One that it lacks may have any value."""
    given = {side_in(str(key)): value for key, value in answer.items()}
    return {side: _number(given.get(side), f"the score of side {side}") for side in sides - {""}}


def _mark(mark: Detection, image: ImageHeader) -> Detection:
    """A mark in plain numbers, cut at the image's edge."""
    x1, y1, x2, y2 = corners = [_number(value, "a box's coordinate") for value in mark.box]
    box = clip(as_boxes(corners), image.width, image.height)
    if sizes(box).min() <= 0 or sizes(box).max() <= 1:
        raise InputError(
            f"the box ({x1:g}, {y1:g}, {x2:g}, {y2:g}) is not x1, y1, x2, y2 in the pixels of an "
            f"image of {image.width} x {image.height}"
        )
    optional: dict[str, Any] = {
        name: _number(value, f"a mark's {name}")
        for name in ("birads", "density", "malignancy")
        if (value := getattr(mark, name)) is not None
    }
    return replace(
        mark,
        box=tuple(box[0].tolist()),
        class_name=_class_name(mark.class_name),
        score=_number(mark.score, "a mark's score"),
        match_id=None if mark.match_id is None else str(mark.match_id),
        **optional,
    )


def _class_name(name: object) -> str:
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f"a class must have a name, such as 'mass', and not be {name!r}")
    return name.strip().lower()


def _number(value: Any, what: str) -> float:
    """A finite number from Python's, or from an array or a tensor of one element."""
    try:
        number = float(value.item() if hasattr(value, "item") else value + 0.0)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} is {value!r:.80}, which is no finite number")
    return as_stored(number)
