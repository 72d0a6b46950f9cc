"""The last part of a whole-breast run: the breast head, the density and the marks' threshold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.exam import patients_of
from mammo_retina.evaluation.bootstrap import numbered
from mammo_retina.evaluation.calibration import class_thresholds
from mammo_retina.evaluation.matching import HitRule, MatchedImage, match
from mammo_retina.imaging.cache import PreparedCache, Store, fill_cache
from mammo_retina.inference.keras_engine import KerasEngine
from mammo_retina.inference.pipeline import Judgement
from mammo_retina.inference.whole_breast import pooled_logit, texture_of
from mammo_retina.model_files.breast import (
    EMBEDDING,
    MARKS_CANCER,
    SUMMARIES,
    WHOLE_BREAST,
    BreastHead,
)
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.linear import Linear
from mammo_retina.model_files.manifest import MANIFEST, describe, read_manifest, write_members
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, open_snapshot
from mammo_retina.networks.whole_breast import build_head
from mammo_retina.training.breast_head import LabelledBreasts, adapted, combined
from mammo_retina.training.engines import frozen_blocks, marks_pipeline, two_at_a_time
from mammo_retina.training.remembered import Memory, remembered_evidence
from mammo_retina.training.sources import (
    Labelled,
    breasts_in,
    label_of,
    sources_of,
    with_both_labels,
)
from mammo_retina.training.whole_breast.density import fit_density
from mammo_retina.training.whole_breast.samples import FrozenBlocks, Samples, cases_of

log = logging.getLogger(__name__)

# The keys, in the provenance, of the head that a run started from, and of the numbers of breasts
# that its own was fitted on.
FIRST_HEAD, HEAD_DATA = "first_breast_head", "breast_head_data"
# The network is too sure of its training images, so they teach only the marks' part of the head.
OF_MARKS = tuple(name for name in SUMMARIES if name != WHOLE_BREAST)
# Under the detector's 0.25, since the rate differs between scanners and between samples of women.
MARKS_PER_HEALTHY_IMAGE, MIN_HEALTHY_IMAGES = 0.2, 100


@dataclass(frozen=True)
class Surveyed:
    """The whole-breast network's answers for a breast, as means over its views."""

    logit: float
    texture: Floats


@dataclass(frozen=True)
class HeadTraining:
    """About `max_images` of each set are used, of which up to half have cancer."""

    training: Sequence[AnnotatedImage]
    validation: Sequence[AnnotatedImage]
    samples: Samples
    max_images: int
    on_gpu: bool = False

    def add_to(self, snapshot: Path) -> None:
        """A snapshot whose head is fitted is left as it is, so a finished run can be resumed."""
        manifest = read_manifest(snapshot, DetectorSettings)
        if HEAD_DATA in manifest.provenance:
            return
        settings, recipe = manifest.settings, self.samples.plan.recipe
        training, validation = self._some_of(self.training), self._some_of(self.validation)
        graded = [breast for breast in training if recipe.learns_density and _grade(breast)]
        training = self._comparable(training) if settings.marks_know_cancer else []
        log.info("fitting the breast head on %d and %d breasts", len(training), len(validation))
        surveyed = self._surveyed(snapshot, [*graded, *validation])
        judged = judged_by_marks(
            snapshot, [*training, *validation], self.samples.cache.store, self.on_gpu
        )

        parts = [BreastHead({WHOLE_BREAST: (1,)})]
        if training:
            rows = [judgement.breast_features for judgement in judged[: len(training)]]
            learnt = LabelledBreasts.of(rows, training, recipe.confounder)
            parts.append(adapted(learnt, _first_of_marks(manifest.provenance), OF_MARKS))
        head = BreastHead.sum_of([(1 / len(parts), part) for part in parts])
        if validation:
            both = zip(judged[len(training) :], surveyed[len(graded) :], strict=True)
            rows = [{**j.breast_features, WHOLE_BREAST: np.array([s.logit])} for j, s in both]
            head = combined(LabelledBreasts.of(rows, validation, recipe.confounder), parts)

        assert settings.whole_breast
        whole = replace(settings.whole_breast, density=_density(graded, surveyed[: len(graded)]))
        # A detector that has learnt the training images makes too few marks on them.
        healthy = _healthy(validation, judged[len(training) :])
        if len(healthy) < MIN_HEALTHY_IMAGES:
            healthy += _healthy(training, judged[: len(training)])
        settings = with_raised_thresholds(settings, healthy)
        fitted = replace(settings, whole_breast=whole, breast_head=head)
        counts = {"training": len(training), "validation": len(validation), "graded": len(graded)}
        described = describe(fitted, {**manifest.provenance, HEAD_DATA: counts})
        write_members(snapshot, {MANIFEST: described.encode()})

    def _some_of(self, images: Sequence[AnnotatedImage]) -> list[Labelled]:
        """Breasts with cancer and without in turn, at random. At least one of each."""
        breasts = breasts_in(images)
        order = np.random.default_rng(self.samples.plan.schedule.seed).permutation(len(breasts))
        kinds = ([breasts[i] for i in order if label_of(breasts[i]) is k] for k in (True, False))
        in_turns = [breast for breast in chain(*zip_longest(*kinds)) if breast]
        fitting = np.cumsum([len(breast.images) for breast in in_turns]) <= self.max_images
        return in_turns[: max(int(fitting.sum()), 2)]

    def _comparable(self, breasts: Sequence[Labelled]) -> list[Labelled]:
        """A source with only one label teaches nothing but its own intercept."""
        sources = sources_of(breasts, self.samples.plan.recipe.confounder)
        mixed = with_both_labels(sources, np.array([label_of(each) for each in breasts], bool))
        return [breast for breast, its in zip(breasts, sources, strict=True) if its in mixed]

    def _surveyed(self, snapshot: Path, breasts: Sequence[Labelled]) -> list[Surveyed]:
        if not breasts:
            return []
        weights, samples = EncoderWeights(open_snapshot(snapshot).network(BREAST)), self.samples
        images = [image for breast in breasts for image in breast.images]
        fill_cache(samples.cache, images)
        if not samples.frozen:
            engine, origin = frozen_blocks(weights, len(images), self.on_gpu)
            frozen = FrozenBlocks(engine, Memory(samples.cache.store, origin))
            samples = replace(samples, frozen=frozen)
        head = KerasEngine(build_head(weights))

        def survey(breast: Labelled) -> Surveyed:
            views = [samples.plain(case).inputs.astype(np.float32) for case in cases_of(breast)]
            logit = fmean(pooled_logit(head(tokens)[0]) for tokens in views)
            return Surveyed(logit, np.mean([texture_of(t[:, 0]) for t in views], axis=0))

        return two_at_a_time(survey, breasts, "surveying", "breast")


def judged_by_marks(
    snapshot: Path, breasts: Sequence[Labelled], store: Store, on_gpu: bool
) -> list[Judgement]:
    images = [image for breast in breasts for image in breast.images]
    cache = PreparedCache(store, read_manifest(snapshot, DetectorSettings).settings.preparation)
    fill_cache(cache, images)
    pipeline, origin = marks_pipeline(snapshot, cache, images, on_gpu)
    memory = Memory(store, origin)

    def judge(breast: Labelled) -> Judgement:
        views = [
            (image.identity, remembered_evidence(memory, pipeline, cache.load(image.path)))
            for image in breast.images
        ]
        return pipeline.judge(views, single_view=False)

    return two_at_a_time(judge, breasts, "judging", "breast")


def _grade(breast: Labelled) -> int:
    return max(image.density or 0 for image in breast.images)


def _density(breasts: Sequence[Labelled], surveyed: Sequence[Surveyed]) -> Linear | None:
    patients = numbered(patients_of([breast.images[0] for breast in breasts]))
    grades = np.array([_grade(breast) for breast in breasts])
    return fit_density(np.array([each.texture for each in surveyed]), grades, patients)


def _healthy(breasts: Sequence[Labelled], judged: Sequence[Judgement]) -> list[MatchedImage]:
    """The label tables' images without cancer, with all their marks as false."""
    return [
        match(replace(image, label_only=False), marks, HitRule())
        for breast, judgement in zip(breasts, judged, strict=True)
        for image, marks in zip(breast.images, judgement.marks, strict=True)
        if image.label_only and not label_of(breast)
    ]


def with_raised_thresholds(
    settings: DetectorSettings, healthy: Sequence[MatchedImage]
) -> DetectorSettings:
    """None is lowered, since the images that set it would then get too many marks."""
    if len(healthy) < MIN_HEALTHY_IMAGES:
        return settings
    needed = class_thresholds(healthy, settings.classes, MARKS_PER_HEALTHY_IMAGE)
    raised = {name: max(value, settings.threshold_of(name)) for name, value in needed.items()}
    log.info("after %d healthy images the threshold is %.2f", len(healthy), min(raised.values()))
    return settings.with_thresholds(raised)


def _first_of_marks(provenance: dict[str, Any]) -> BreastHead:
    """The marks' part of the head that the run started from."""
    first = msgspec.convert(provenance[FIRST_HEAD], BreastHead)
    kept = {name: each for name, each in first.weights.items() if name in (*OF_MARKS, EMBEDDING)}
    return BreastHead(kept or {MARKS_CANCER: (1,)})
