"""The last part of a training run: giving its finished detector a second stage."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.evaluation.calibration import class_thresholds
from mammo_retina.evaluation.matching import HitRule, match
from mammo_retina.imaging.cache import PreparedCache
from mammo_retina.inference.engine import Engine, OnnxEngine
from mammo_retina.inference.keras_engine import KerasEngine
from mammo_retina.inference.pipeline import INT8_IMAGES, Pipeline, middle_window
from mammo_retina.model_files.encoder_weights import ENCODER, EncoderWeights
from mammo_retina.model_files.manifest import (
    ESTIMATES,
    MANIFEST,
    Manifest,
    describe,
    read_manifest,
    write_members,
)
from mammo_retina.model_files.second_stage import Cropping, SecondStage
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.networks.encoder import build_encoder
from mammo_retina.networks.export import detector_graph, encoder_graph
from mammo_retina.networks.retinanet import with_box_decoding
from mammo_retina.networks.snapshot import load_network
from mammo_retina.progress import with_progress
from mammo_retina.training.detector.validation import (
    calibrated,
    estimate_errors,
    merge_both_ways,
)
from mammo_retina.training.run_folder import RunFolder
from mammo_retina.training.second_stage.crops import CropGenerator
from mammo_retina.training.second_stage.fitting import MIN_LESIONS, fit_second_stage
from mammo_retina.training.second_stage.samples import Sample, Sampler, Searched
from mammo_retina.training.second_stage.tuning import tune_encoder

log = logging.getLogger(__name__)

# The key, in the provenance, of the second stage that a run started from.
FIRST_SECOND_STAGE = "first_second_stage"
# From this many images on, exporting to int8 first is quicker than running TensorFlow on a CPU.
MIN_IMAGES_FOR_INT8 = 300


@dataclass(frozen=True)
class SecondStageTraining:
    """`first` is the second stage to start from. At most `max_images` of each set are used."""

    encoder: EncoderWeights
    first: SecondStage | None
    training: Sequence[AnnotatedImage]
    validation: Sequence[AnnotatedImage]
    cache: PreparedCache
    max_images: int
    seed: int
    encoder_steps: int = 0
    on_gpu: bool = False

    def add_to(self, snapshot: Path) -> None:
        """A snapshot that has one already is left as it is, so a finished run can be resumed."""
        manifest = read_manifest(snapshot, DetectorSettings)
        if manifest.settings.second_stage:
            return
        training, validation = self._some_of(self.training), self._some_of(self.validation)
        lesions = sum(len(image.lesions) for image in training)
        if lesions < (1 if self.first else MIN_LESIONS):
            log.info("%d boxes are too few to fit a second stage, so the model has none", lesions)
            return
        log.info("fitting the second stage on %d training images", len(training))
        in_int8 = not self.on_gpu and len(training) >= MIN_IMAGES_FOR_INT8
        detector = self._detector(snapshot, manifest, training if in_int8 else ())
        detector, searched, validated = self._searched(detector, training, validation)
        tuning = RunFolder(snapshot.parent).encoder
        encoder = self._tuned(searched, validated, tuning) if self.encoder_steps else self.encoder
        learnt, unseen = self._samples(_engine(encoder, in_int8), searched, validated)

        heads, scoring = fit_second_stage(learnt, unseen, self.first)
        settings = detector.settings
        stage = SecondStage(encoder.digest, heads, scoring, self._cropping)
        settings, provenance = replace(settings, second_stage=stage), dict(manifest.provenance)
        provenance["second_stage_data"] = {"training": len(learnt), "validation": len(unseen)}
        if unseen:
            marks = _judged(replace(detector, settings=settings), unseen)
            matched = [match(s.image, found, HitRule()) for s, found in marks]
            settings = settings.with_thresholds(class_thresholds(matched, settings.classes))
            provenance[ESTIMATES] = estimate_errors(matched)
        members = {MANIFEST: describe(settings, provenance).encode(), ENCODER: encoder.packed}
        write_members(snapshot, members)
        tuning.last.unlink(missing_ok=True)

    @property
    def _cropping(self) -> Cropping:
        return self.first.cropping if self.first else Cropping(self.encoder.side)

    def _some_of(self, images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
        """Whole exams, at random. Up to half of the images are kept for exams with a box."""
        if len(images) <= self.max_images:
            return list(images)
        exams = group_into_exams(images)
        shuffled = [
            exams[i].images for i in np.random.default_rng(self.seed).permutation(len(exams))
        ]
        boxed = [exam for exam in shuffled if any(image.lesions for image in exam)]
        reserved = [image for exam in boxed for image in exam][: self.max_images // 2]
        everything = [*reserved, *(image for exam in shuffled for image in exam)]
        return list({image.path: image for image in everything}.values())[: self.max_images]

    def _detector(
        self,
        snapshot: Path,
        manifest: Manifest[DetectorSettings],
        int8_images: Sequence[AnnotatedImage],
    ) -> Pipeline:
        """In int8 if there are images to set its ranges."""
        network, settings = load_network(snapshot), manifest.settings
        if not int8_images:
            return Pipeline(KerasEngine(with_box_decoding(network, settings.anchors)), settings)
        chosen = np.random.default_rng(0).permutation(len(int8_images))[:INT8_IMAGES]
        examples = (middle_window(self.cache.load(int8_images[i].path), settings) for i in chosen)
        graph = detector_graph(network, settings, examples).SerializeToString()
        return Pipeline(OnnxEngine(snapshot, graph=graph), settings)

    def _searched(
        self,
        detector: Pipeline,
        training: Sequence[AnnotatedImage],
        validation: Sequence[AnnotatedImage],
    ) -> tuple[Pipeline, list[Searched], list[Searched]]:
        """The detector's calibration comes first, since it decides which candidates get a look."""
        merged = [
            merge_both_ways(detector, self.cache.load(image.path))
            for image in with_progress(validation, "calibrating")
        ]
        if validation:
            detector = replace(detector, settings=calibrated(detector, validation, merged))
        found = [
            detector.merged(self.cache.load(image.path))
            for image in with_progress(training, "searching")
        ] + [rescored for rescored, _ in merged]
        searched = [
            Searched.of(image, detector.calibrated(candidates), detector.settings.classes)
            for image, candidates in zip([*training, *validation], found, strict=True)
        ]
        return detector, searched[: len(training)], searched[len(training) :]

    def _tuned(
        self, training: Sequence[Searched], validation: Sequence[Searched], folder: RunFolder
    ) -> EncoderWeights:
        log.info("tuning the encoder: %d steps, into %s", self.encoder_steps, folder.path)
        learnt, unseen = (
            CropGenerator(searched, self.cache, self._cropping, self.seed)
            for searched in (training, validation)
        )
        return tune_encoder(
            self.encoder, learnt, unseen if validation else None, self.encoder_steps, folder
        )

    def _samples(
        self, encoder: Engine, training: Sequence[Searched], validation: Sequence[Searched]
    ) -> tuple[list[Sample], list[Sample]]:
        sample = Sampler(encoder, self._cropping)
        randoms = [np.random.default_rng([self.seed, number]) for number in range(len(training))]
        both = zip_longest([*training, *validation], randoms)
        samples = [
            sample(searched, self.cache.load(searched.image.path), random)
            for searched, random in with_progress(both, "cropping", len(training) + len(validation))
        ]
        return samples[: len(training)], samples[len(training) :]


def _engine(encoder: EncoderWeights, in_int8: bool) -> Engine:
    if in_int8:
        return OnnxEngine(Path(ENCODER), graph=encoder_graph(encoder, True).SerializeToString())
    return KerasEngine(build_encoder(encoder))


def _judged(
    pipeline: Pipeline, samples: Sequence[Sample]
) -> Iterator[tuple[Sample, list[Detection]]]:
    for exam in group_into_exams(samples):
        for breast in exam.breasts:
            views = [(sample.identity, sample.evidence) for sample in breast.images]
            judgement = pipeline.judge(views, single_view=False)
            yield from zip(breast.images, judgement.marks, strict=True)
