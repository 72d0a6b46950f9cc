"""The one predictor: an exam goes in, and what became of each of its images comes out."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import islice, tee
from pathlib import Path

import cv2

from mammo_retina import __version__
from mammo_retina.digests import digest_of, file_digest, has_digest
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.imaging.inspection import Inspection
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.imaging.suitability import cautions
from mammo_retina.inference.loading import LoadedImage, Loader, Needs, Thumbnail, not_analysed
from mammo_retina.inference.model import ExaminedImage, Model
from mammo_retina.inference.outliner import Outliner
from mammo_retina.inference.own_model import OwnModel
from mammo_retina.inference.spec import PredictorSpec, is_code
from mammo_retina.inference.user_code import UserCode
from mammo_retina.inference.user_model import UserModel
from mammo_retina.model_files.bundled import OUTLINER_ONNX
from mammo_retina.prefetch import prefetch, usable_cores

# Each reader holds a full-size image, so more would cost memory for little time.
MAX_READERS = 2
# Beyond this many images of one exam, pixels are read again when they are needed. An anonymiser
# that gives every file the same patient and study makes one exam of a whole archive.
MAX_HELD_IMAGES = 16
NO_NEEDS = Needs()

_rebuilding = threading.Lock()


@dataclass(frozen=True, eq=False)
class Analysis:
    """An exam and its result, with what else was made of its images while they were decoded."""

    exam: Exam[Identified]
    result: ExamResult
    thumbnails: Mapping[Path, Thumbnail] = field(default_factory=dict)
    inspections: Mapping[Path, Inspection] = field(default_factory=dict)


class Predictor:
    """Runs any `Model` on exams, for the commands, the API, the node and a cluster's workers.

    Attributes:
        description: The model's, with a digest that also covers the release and our own options.
    """

    def __init__(self, spec: PredictorSpec, model: Model | None = None) -> None:
        """`model` takes the place of the one that `spec` names."""
        if spec.threads:
            cv2.setNumThreads(spec.threads)
        self.spec, self._model = spec, model or _open_model(spec)
        self.seen = self._model.seen
        self._loader = self._loader_for(outlines=spec.outline)
        outliner = spec.outline and file_digest(spec.outline_model or OUTLINER_ONNX)
        own = self._model.description
        digest = digest_of((__version__, own.digest, outliner, spec.force))
        self.description = replace(own, digest=digest)

    def __call__(self, exam: Exam[Identified]) -> ExamResult:
        """No image raises an error: one that cannot be analysed gets a status and a reason."""
        (analysis,) = self.analyse([exam])
        return analysis.result

    def analyse(
        self, exams: Iterable[Exam[Identified]], needs: Needs = NO_NEEDS
    ) -> Iterator[Analysis]:
        """Exam after exam, decoding the next images while the model sees this one."""
        loader = replace(self._loader, needs=self._loader.needs | needs)
        exams, ahead = tee(exams)
        vetted = (image for exam in ahead for image in loader.vet(exam))
        threads = self.spec.threads or usable_cores()
        loaded = prefetch(loader.load, vetted, MAX_READERS if threads > 1 else 0)
        for exam in exams:
            examined, kept = [], _Kept()
            for image in islice(loaded, len(exam.images)):
                examined.append(self._examine(image))
                kept.add(image)
            result = replace(self.judge(examined, kept.images), stray=exam.stray)
            yield kept.analysis(exam, self._with_outlines(result, kept.images))

    def examine(self, image: Identified) -> ExaminedImage | ImageResult:
        """The first half of an analysis, for a caller whose images arrive one by one."""
        (vetted,) = self._loader.vet(Exam((image,)))
        return self._examine(self._loader.load(vetted))

    def judge(
        self,
        images: Sequence[ExaminedImage | ImageResult],
        held: Mapping[Path, LoadedImage] | None = None,
    ) -> ExamResult:
        """The second half: an exam's examined images, together."""
        results = {image.path: image for image in images if isinstance(image, ImageResult)}
        examined = [image for image in images if isinstance(image, ExaminedImage)]
        results |= self._loader.ruled_out(examined, {i.path: i.header for i in examined})
        if suitable := [image for image in examined if image.path not in results]:
            try:
                judged = self._model.judge(suitable, lambda i: self._reloaded(i, held or {}))
            except Exception as error:
                judged = [not_analysed(image, error) for image in suitable]
            results |= {result.path: result for result in judged}
        stated = cautions([(image.identity, image.header) for image in examined])
        for image, caution in zip(examined, stated, strict=True):
            if caution and results[image.path].analysed:
                results[image.path] = replace(results[image.path], caution=caution)
        return self.description.exam_result([results[image.path] for image in images])

    def detect(
        self, image: Path | Mammogram, threshold: float | None = None, *, outline: bool = False
    ) -> list[Detection]:
        """The marks in one image, judged alone. What cannot be analysed raises an error.

        `threshold` replaces those of the model.
        """
        loaded = self._loader_for(outlines=outline).load_alone(image)
        (result,) = self._model.judge([self._examined(loaded)], lambda _: loaded)
        if not result.searched:
            raise InputError(f"{self.description.name} gives no marks; `predict` gives its scores")
        exam = self.description.exam_result([]) if threshold is None else ExamResult((), threshold)
        return exam.shown(self._outlined(result, loaded, exam) if outline else result)

    def confirms(self, exam: Exam[Identified], result: ExamResult) -> bool:
        """Whether an earlier result holds for the files as they are now.

        A result with a failed image never does, since the cause may have gone.
        """
        vetted = self._loader.vet(exam) if result.with_status(Status.UNSUITABLE) else exam.images
        return not result.with_status(Status.FAILED) and all(
            has_digest(image.path, then.file_digest)
            if then.analysed
            else isinstance(Loader(NO_NEEDS, self.spec.force).load(image), ImageResult)
            for image, then in zip(vetted, result.images, strict=True)
        )

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner.load(self.spec.outline_model or OUTLINER_ONNX, self.spec.threads)

    def _loader_for(self, *, outlines: bool) -> Loader:
        more = Needs(frozenset({self._outliner.preparation})) if outlines else NO_NEEDS
        return Loader(self._model.needs | more, self.spec.force)

    def _reloaded(self, image: Identified, held: Mapping[Path, LoadedImage]) -> LoadedImage:
        return held.get(image.path) or self._loader.read(image)

    def _examine(self, image: LoadedImage | ImageResult) -> ExaminedImage | ImageResult:
        if isinstance(image, ImageResult):
            return image
        try:
            return self._examined(image)
        except Exception as error:  # Such as a lack of memory, which must not stop the others.
            return not_analysed(image, error)

    def _examined(self, image: LoadedImage) -> ExaminedImage:
        header, evidence = image.content.header, self._model.examine(image)
        return ExaminedImage(image.path, image.identity, header, image.file_digest, evidence)

    def _with_outlines(self, result: ExamResult, held: Mapping[Path, LoadedImage]) -> ExamResult:
        def outlined(image: ImageResult) -> ImageResult:
            if not (self.spec.outline and result.shown(image)):
                return image
            try:
                loaded = self._reloaded(image, held)
            except InputError as error:
                return not_analysed(image, error)
            return self._outlined(image, loaded, result)

        return replace(result, images=tuple(map(outlined, result.images)))

    def _outlined(self, image: ImageResult, loaded: LoadedImage, exam: ExamResult) -> ImageResult:
        marks = []
        for mark in image.candidates:
            prepared = loaded.breast_around(mark.box, self._outliner.preparation)
            lowest = exam.threshold_of(mark.class_name)
            marks += self._outliner.outlined([mark], prepared, loaded.content.header, lowest)
        return replace(image, candidates=tuple(marks))


def revisit(exam: Exam[Identified], result: ExamResult, needs: Needs) -> Analysis:
    """An earlier result as a new analysis, for outputs that it did not have. No model runs."""
    kept = _Kept()
    for image, then in zip(exam.images, result.images, strict=True):
        if then.analysed and needs != NO_NEEDS:
            kept.add(Loader(needs, force=True).load(image))
    return kept.analysis(exam, result)


def rebuilt(spec: PredictorSpec, digest: str) -> Predictor:
    """Another process's predictor, built once in this one. `digest` is that of its description."""
    with _rebuilding:
        return _rebuilt(spec, digest)


@lru_cache(maxsize=2)
def _rebuilt(spec: PredictorSpec, digest: str) -> Predictor:
    predictor = Predictor(spec)
    if predictor.description.digest != digest:
        raise InputError(
            f"a worker's copy of {predictor.description.name} differs from ours; keep models on "
            "the shared disk, and do not change them during a run"
        )
    return predictor


def _open_model(spec: PredictorSpec) -> Model:
    if isinstance(spec.model, UserCode):
        return UserModel(spec.model, spec)
    if spec.model and is_code(spec.model):
        return UserModel(UserCode.from_file(spec.model), spec)
    return OwnModel(spec.model, spec)


class _Kept:
    """What is kept of an exam's images once the model has examined them."""

    def __init__(self) -> None:
        self.images: dict[Path, LoadedImage] = {}
        self._inspections: dict[Path, Inspection] = {}

    def add(self, image: LoadedImage | ImageResult) -> None:
        if isinstance(image, LoadedImage):
            if len(self.images) < MAX_HELD_IMAGES:
                self.images[image.path] = image
            if image.inspection:
                self._inspections[image.path] = image.inspection

    def analysis(self, exam: Exam[Identified], result: ExamResult) -> Analysis:
        thumbnails = {p: small for p, i in self.images.items() if (small := i.content.thumbnail)}
        return Analysis(exam, result, thumbnails, self._inspections)
