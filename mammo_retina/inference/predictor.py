"""The one predictor: an exam goes in, and what became of each of its images comes out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, tee
from pathlib import Path

import cv2

from mammo_retina.digests import digest_of, file_digest
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.imaging.header import ImageHeader
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.inference.evidence import Evidence
from mammo_retina.inference.loading import LoadedImage, Loader, Thumbnail, not_analysed
from mammo_retina.inference.outliner import Outliner
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.model_files.bundled import DETECTOR_ONNX, OUTLINER_ONNX
from mammo_retina.model_files.overrides import updated, with_merging, with_preparation
from mammo_retina.options.models import MergingOverrides, PreparationOverrides
from mammo_retina.prefetch import prefetch, usable_cores

# Each reader holds a full-size image, so more would cost memory for little time.
MAX_READERS = 2
# Beyond this many images of one exam, pixels are read again when they are needed. An anonymiser
# that gives every file the same patient and study makes one exam of a whole archive.
MAX_HELD_IMAGES = 16


@dataclass(frozen=True, kw_only=True)
class PredictorSpec(PreparationOverrides, MergingOverrides):
    """All that it takes to build a predictor. It is small and pickles, to be sent to a worker.

    A model of None is the bundled one, wherever the worker has installed it.
    """

    model: Path | None = None
    outline: bool = False
    outline_model: Path | None = None
    score_threshold: float | None = None
    single_view: bool = False
    force: bool = False
    threads: int | None = None


@dataclass(frozen=True, eq=False)
class Analysis:
    """An exam and its result, with small copies of the images that were still in memory."""

    exam: Exam[Identified]
    result: ExamResult
    thumbnails: Mapping[Path, Thumbnail] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ExaminedImage:
    """An image after the network's pass: the evidence of each breast in it, and no pixels."""

    path: Path
    identity: ImageIdentity
    header: ImageHeader
    evidence: list[Evidence]


class Predictor:
    """The commands, the Python API, the DICOM node and a cluster's workers all call this.

    Attributes:
        digest: Changes with the models and with every option that can change a result.
    """

    def __init__(self, spec: PredictorSpec) -> None:
        self.spec = spec
        self.model_file = spec.model or DETECTOR_ONNX
        if spec.threads:
            cv2.setNumThreads(spec.threads)
        pipeline = Pipeline.load(self.model_file, spec.threads)
        settings = with_preparation(with_merging(pipeline.settings, spec), spec)
        self.settings = updated(settings, threshold=spec.score_threshold)
        self.pipeline = replace(pipeline, settings=self.settings)

        self._loader = Loader(self._preparations(spec.outline), spec.force)

        files = [self.model_file, *([spec.outline_model or OUTLINER_ONNX] if spec.outline else [])]
        digests = [file_digest(file) for file in files]
        self.model_digest = digests[0]
        self.digest = digest_of((digests, self.settings, spec.single_view, spec.force))

    @property
    def name(self) -> str:
        return self.spec.model.name if self.spec.model else "the bundled model"

    def __call__(self, exam: Exam[Identified]) -> ExamResult:
        """No image raises an error: one that cannot be analysed gets a status and a reason."""
        (analysis,) = self.analyse([exam])
        return analysis.result

    def analyse(
        self, exams: Iterable[Exam[Identified]], *, thumbnails: bool = False
    ) -> Iterator[Analysis]:
        """Exam after exam, decoding the next images while the network sees this one."""
        loader = replace(self._loader, thumbnails=thumbnails)
        exams, ahead = tee(exams)
        vetted = (image for exam in ahead for image in loader.vet(exam))
        threads = self.spec.threads or usable_cores()
        loaded = prefetch(loader.load, vetted, MAX_READERS if threads > 1 else 0)
        for exam in exams:
            examined = []
            held: dict[Path, LoadedImage] = {}
            for image in islice(loaded, len(exam.images)):
                examined.append(self._examine(image))
                if isinstance(image, LoadedImage) and len(held) < MAX_HELD_IMAGES:
                    held[image.path] = image
            pictures = {p: small for p, i in held.items() if (small := i.content.thumbnail)}
            result = replace(self.judge(examined), stray=exam.stray)
            yield Analysis(exam, self._with_outlines(result, held), pictures)

    def examine(self, image: Identified) -> ExaminedImage | ImageResult:
        """The first half of an analysis, for a caller whose images arrive one by one."""
        (vetted,) = self._loader.vet(Exam((image,)))
        return self._examine(self._loader.load(vetted))

    def judge(self, images: Sequence[ExaminedImage | ImageResult]) -> ExamResult:
        """The second half: an exam's examined images, together. It opens no file."""
        results = {image.path: image for image in images if isinstance(image, ImageResult)}
        examined = [image for image in images if isinstance(image, ExaminedImage)]
        results |= self._loader.ruled_out(examined, {i.path: i.header for i in examined})
        for breast in Exam(tuple(i for i in examined if i.path not in results)).breasts:
            results |= {result.path: result for result in self._judge_breast(breast.images)}
        return ExamResult(tuple(results[image.path] for image in images), self.settings.threshold)

    def detect(self, image: Path | Mammogram, outline_from: float | None = None) -> list[Detection]:
        """Every candidate in one image, judged alone. What cannot be analysed raises an error."""
        loader = replace(self._loader, preparations=self._preparations(outline_from is not None))
        loaded = loader.load_alone(image)
        (result,) = self._judge_breast([self._examined(loaded)])
        if outline_from is not None:
            result = self._outlined(result, loaded, outline_from)
        return list(result.candidates)

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner.load(self.spec.outline_model or OUTLINER_ONNX, self.spec.threads)

    def _preparations(self, outlines: bool) -> frozenset[Preparation]:
        own = self.settings.preparation
        return frozenset({own, self._outliner.preparation if outlines else own})

    def _examine(self, image: LoadedImage | ImageResult) -> ExaminedImage | ImageResult:
        if isinstance(image, ImageResult):
            return image
        try:
            return self._examined(image)
        except Exception as error:  # Such as a lack of memory, which must not stop the others.
            return not_analysed(image, error)

    def _examined(self, image: LoadedImage) -> ExaminedImage:
        found = image.content.breasts + image.content.other_polarity
        breasts = [breast[self.settings.preparation] for breast in found]
        evidence = list(map(self.pipeline.examine, breasts))
        return ExaminedImage(image.path, image.identity, image.content.header, evidence)

    def _judge_breast(self, images: Sequence[ExaminedImage]) -> list[ImageResult]:
        """A breast's views, together. Each half of a picture of two breasts is judged alone."""
        groups = [[(image, image.evidence[0]) for image in images if len(image.evidence) == 1]]
        groups += [[(i, half)] for i in images if len(i.evidence) > 1 for half in i.evidence]
        marks: dict[Path, list[Detection]] = {image.path: [] for image in images}
        cancer_scores = []
        prefix = _match_prefix(images)
        for group in filter(None, groups):
            views = [(image.identity, evidence) for image, evidence in group]
            judgement = self.pipeline.judge(views, self.spec.single_view)
            cancer_scores.append(judgement.cancer_score)
            for (image, _), found in zip(group, judgement.marks, strict=True):
                marks[image.path] += (
                    replace(mark, match_id=mark.match_id and prefix + mark.match_id)
                    for mark in found
                )
        return [
            ImageResult(
                image.path,
                image.identity,
                Status.ANALYSED,
                candidates=tuple(sorted(marks[image.path], key=lambda mark: -mark.score)),
                size=(image.header.width, image.header.height),
                cancer_score=max((s for s in cancer_scores if s is not None), default=None),
            )
            for image in images
        ]

    def _with_outlines(self, result: ExamResult, held: Mapping[Path, LoadedImage]) -> ExamResult:
        def outlined(image: ImageResult) -> ImageResult:
            if not (self.spec.outline and image.marks(result.threshold)):
                return image
            try:
                loaded = held.get(image.path) or self._loader.read(image)
            except InputError as error:
                return not_analysed(image, error)
            return self._outlined(image, loaded, result.threshold)

        return replace(result, images=tuple(map(outlined, result.images)))

    def _outlined(self, image: ImageResult, loaded: LoadedImage, lowest: float) -> ImageResult:
        marks = []
        for mark in image.candidates:
            prepared = loaded.breast_around(mark.box, self._outliner.preparation)
            marks += self._outliner.outlined([mark], prepared, loaded.content.header, lowest)
        return replace(image, candidates=tuple(marks))


def _match_prefix(images: Sequence[Identified]) -> str:
    """Makes a breast's `match_id`s unique in a table. It is the same in every run."""
    return f"m{digest_of([(i.identity, i.path.name) for i in images]):.10}-"
