"""The last part of a training run: giving its finished detector a second stage."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Breast, group_into_exams
from mammo_retina.evaluation.calibration import class_thresholds
from mammo_retina.evaluation.matching import HitRule, match
from mammo_retina.imaging.cache import PreparedCache
from mammo_retina.inference.engine import Engine
from mammo_retina.inference.pipeline import Judgement, Pipeline
from mammo_retina.model_files.breast import MARKS_CANCER, BreastHead
from mammo_retina.model_files.encoder_weights import ENCODER, EncoderWeights
from mammo_retina.model_files.manifest import (
    ESTIMATES,
    MANIFEST,
    describe,
    read_manifest,
    write_members,
)
from mammo_retina.model_files.second_stage import Cropping, SecondStage
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.training.breast_head import LabelledBreasts, combined
from mammo_retina.training.detector.validation import (
    calibrated,
    estimate_errors,
    merge_both_ways,
)
from mammo_retina.training.engines import (
    MIN_IMAGES_FOR_INT8,
    detector_engine,
    encoder_engine,
    two_at_a_time,
)
from mammo_retina.training.run_folder import RunFolder
from mammo_retina.training.second_stage.crops import CropGenerator
from mammo_retina.training.second_stage.fitting import MIN_LESIONS, fit_second_stage
from mammo_retina.training.second_stage.samples import Sample, Sampler, Searched
from mammo_retina.training.second_stage.tuning import tune_encoder
from mammo_retina.training.sources import label_of

log = logging.getLogger(__name__)

# The key, in the provenance, of the second stage that a run started from.
FIRST_SECOND_STAGE = "first_second_stage"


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
        engine = detector_engine(
            snapshot, manifest.settings, self.cache, training if in_int8 else ()
        )
        detector = Pipeline(engine, manifest.settings)
        detector, searched, validated = self._searched(detector, training, validation)
        tuning = RunFolder(snapshot.parent).encoder
        encoder = self._tuned(searched, validated, tuning) if self.encoder_steps else self.encoder
        learnt, unseen = self._samples(encoder_engine(encoder, in_int8), searched, validated)

        heads, scoring = fit_second_stage(learnt, unseen, self.first)
        settings = detector.settings
        stage = SecondStage(encoder.digest, heads, scoring, self._cropping)
        settings, provenance = replace(settings, second_stage=stage), dict(manifest.provenance)
        provenance["second_stage_data"] = {"training": len(learnt), "validation": len(unseen)}
        if unseen:
            matched = [
                match(sample.image, found, HitRule())
                for breast, judgement in _judged(replace(detector, settings=settings), unseen)
                for sample, found in zip(breast.images, judgement.marks, strict=True)
            ]
            settings = settings.with_thresholds(class_thresholds(matched, settings.classes))
            provenance[ESTIMATES] = estimate_errors(matched)
        head = _breast_head(replace(detector, settings=settings), unseen, learnt)
        settings = replace(settings, breast_head=head)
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

    def _searched(
        self,
        detector: Pipeline,
        training: Sequence[AnnotatedImage],
        validation: Sequence[AnnotatedImage],
    ) -> tuple[Pipeline, list[Searched], list[Searched]]:
        """The detector's calibration comes first, since it decides which candidates get a look."""
        load = self.cache.load
        merged = two_at_a_time(
            lambda image: merge_both_ways(detector, load(image.path)), validation, "calibrating"
        )
        if validation:
            detector = replace(detector, settings=calibrated(detector, validation, merged))
        found = two_at_a_time(
            lambda image: detector.merged(load(image.path)), training, "searching"
        )
        found += [rescored for rescored, _ in merged]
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
        sampler, both = Sampler(encoder, self._cropping), [*training, *validation]

        def sample(number: int) -> Sample:
            random = np.random.default_rng([self.seed, number]) if number < len(training) else None
            return sampler(both[number], self.cache.load(both[number].image.path), random)

        samples = two_at_a_time(sample, range(len(both)), "cropping")
        return samples[: len(training)], samples[len(training) :]


def _judged(
    pipeline: Pipeline, samples: Sequence[Sample]
) -> list[tuple[Breast[Sample], Judgement]]:
    return [
        (breast, pipeline.judge([(s.identity, s.evidence) for s in breast.images], False))
        for exam in group_into_exams(samples)
        for breast in exam.breasts
    ]


def _breast_head(pipeline: Pipeline, *sets: Sequence[Sample]) -> BreastHead | None:
    """The marks' cancer score, calibrated on the first set with breasts of both kinds."""
    for samples in sets if pipeline.settings.marks_know_cancer else ():
        judged = [
            (Breast(breast.side, tuple(sample.image for sample in breast.images)), judgement)
            for breast, judgement in _judged(pipeline, samples)
        ]
        known = [
            (breast, judgement) for breast, judgement in judged if label_of(breast) is not None
        ]
        if len({label_of(breast) for breast, _ in known}) == 2:
            rows = [judgement.breast_features for _, judgement in known]
            breasts = LabelledBreasts.of(rows, [breast for breast, _ in known])
            return combined(breasts, [BreastHead({MARKS_CANCER: (1,)})])
    # With no breasts to say otherwise, the score is taken as one for even odds.
    return BreastHead({MARKS_CANCER: (1,)}) if pipeline.settings.marks_know_cancer else None
