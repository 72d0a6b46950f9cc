"""A model that mammo-retina trained, behind the `Model` interface."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_retina.digests import digest_of, file_digest
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.result import ImageResult
from mammo_retina.imaging.header import unsuitable
from mammo_retina.inference.breast_features import packed
from mammo_retina.inference.evidence import Evidence
from mammo_retina.inference.loading import LoadedImage, Needs
from mammo_retina.inference.model import ExaminedImage, ModelDescription, Reload
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.inference.spec import PredictorSpec
from mammo_retina.inference.whole_breast import Overview
from mammo_retina.model_files.bundled import DETECTOR_ONNX
from mammo_retina.model_files.manifest import useful_estimates
from mammo_retina.model_files.overrides import (
    check_architecture,
    with_merging,
    with_preparation,
    with_prevalence,
    with_threshold,
)
from mammo_retina.model_files.seen import SeenRecord, read_seen
from mammo_retina.model_files.settings import ATTRIBUTE_SCALES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImageEvidence:
    """The evidence in one picture.

    Attributes:
        view: That of its breast, to be judged with the other views. None if it shows two breasts.
        apart: That of each of two breasts, and of the other polarity where that is in doubt. Each
            is judged alone.
        overviews: The whole-breast network's, for each breast under the likelier polarity.
    """

    view: Evidence | None
    apart: list[Evidence]
    overviews: list[Overview]


class OwnModel:
    """A snapshot or an ONNX export, with the user's options laid over its settings."""

    def __init__(self, file: Path | None, spec: PredictorSpec) -> None:
        self._file, self._spec = file or DETECTOR_ONNX, spec
        pipeline = Pipeline.load(self._file, spec.threads)
        check_architecture(pipeline.settings, spec)
        settings = with_preparation(with_merging(pipeline.settings, spec), spec)
        digest = file_digest(self._file)
        features_digest = digest_of((digest, settings, spec.single_view))[:16]
        settings = with_prevalence(with_threshold(settings, spec.score_threshold), spec.prevalence)
        self._pipeline = replace(pipeline, settings=settings)
        self.description = ModelDescription(
            file.name if file else "the bundled model",
            digest,
            digest_of((digest, settings, spec.single_view)),
            settings.classes,
            settings.threshold,
            useful_estimates(pipeline.manifest),
            settings.class_thresholds,
            settings.breast_head.prevalence if settings.breast_head else None,
            features_digest,
        )
        self.needs = Needs(settings.preparations)
        if not settings.calibration.fitted:
            name = self.description.name
            log.info("%s was not calibrated on validation data, so its scores only rank", name)

    def seen(self) -> SeenRecord:
        return read_seen(self._file)

    def examine(self, image: LoadedImage) -> ImageEvidence:
        breasts, other_polarity = (
            list(map(self._pipeline.examine_all, found))
            for found in (image.content.breasts, image.content.other_polarity)
        )
        overviews = [breast.overview for breast in breasts if breast.overview]
        if image.is_file and not self._spec.force and self._is_other_picture(overviews):
            raise unsuitable(image.path, "the model does not recognise it as a mammogram")
        if len(breasts) == 1:
            return ImageEvidence(breasts[0], other_polarity, overviews)
        return ImageEvidence(None, breasts + other_polarity, overviews)

    def judge(self, images: Sequence[ExaminedImage], reload: Reload) -> list[ImageResult]:
        breasts = Exam(tuple(images)).breasts
        return [result for breast in breasts for result in self._judge_breast(breast.images)]

    def _judge_breast(self, images: Sequence[ExaminedImage]) -> list[ImageResult]:
        views = [(image, image.evidence.view) for image in images if image.evidence.view]
        apart = [[(image, evidence)] for image in images for evidence in image.evidence.apart]
        marks: dict[Path, list[Detection]] = {image.path: [] for image in images}
        cancer_scores, features = [], b""
        prefix = _match_prefix(images)
        for group in filter(None, [views, *apart]):
            evidence = [(image.identity, evidence) for image, evidence in group]
            judgement = self._pipeline.judge(evidence, self._spec.single_view)
            cancer_scores.append(judgement.cancer_score)
            if judgement.breast_features and group is views:
                features = packed(judgement.breast_features, self.description.features_digest)
            for (image, _), found in zip(group, judgement.marks, strict=True):
                marks[image.path] += (
                    replace(mark, match_id=mark.match_id and prefix + mark.match_id)
                    for mark in found
                )
        return [
            image.result(
                candidates=tuple(sorted(marks[image.path], key=lambda mark: -mark.score)),
                cancer_score=max((s for s in cancer_scores if s is not None), default=None),
                breast_features=features if image is images[0] else b"",
                density_score=self._density(image.evidence),
                heat_maps=tuple(overview.heat_map for overview in image.evidence.overviews),
            )
            for image in images
        ]

    def _is_other_picture(self, overviews: Sequence[Overview]) -> bool:
        whole = self._pipeline.settings.whole_breast
        if not (whole and whole.other_picture):
            return False
        return bool(whole.other_picture([overview.texture for overview in overviews]).mean() > 0)

    def _density(self, evidence: ImageEvidence) -> float | None:
        whole = self._pipeline.settings.whole_breast
        if not (whole and whole.density):
            return None
        density = whole.density([overview.texture for overview in evidence.overviews]).mean()
        return round(float(density.clip(*ATTRIBUTE_SCALES["density"])), 2)


def _match_prefix(images: Sequence[Identified]) -> str:
    """Make a breast's `match_id`s unique in a table, and the same in every run."""
    return f"m{digest_of([(i.identity, i.path.name) for i in images]):.10}-"
