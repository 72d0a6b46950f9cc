"""From a prepared image to its detections: cut, run, merge, and map back to the file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mammo_retina.domain.boxes import Floats, as_boxes, centres, clip, contains, sizes
from mammo_retina.domain.detection import Detection, as_stored
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import Preparation, PreparedImage
from mammo_retina.imaging.tiles import Tile, tile_grid
from mammo_retina.imaging.transform import Transform
from mammo_retina.inference.engine import Engine, load_breast_engine, load_detector_engines
from mammo_retina.inference.evidence import NO_EMBEDDINGS, Evidence, look_closer
from mammo_retina.inference.merging import Candidates, merge
from mammo_retina.inference.pairing import Placement
from mammo_retina.inference.second_stage import BreastReader, View, sigmoid
from mammo_retina.inference.whole_breast import survey
from mammo_retina.model_files.breast import WHOLE_BREAST, Features
from mammo_retina.model_files.manifest import Manifest, describe
from mammo_retina.model_files.settings import ATTRIBUTE_MIDDLES, ATTRIBUTE_SCALES, DetectorSettings

# Air around the breast, so that the chest wall looks as it does in training tiles.
MARGIN = 16
# The backbone's stride. Other sizes would misalign the pyramid's levels.
SIZE_STEP = 32
# One pass of a ResNet-50 over this many pixels takes about 2 GB.
MAX_ONE_PASS_PIXELS = 6_000_000
# How many images set the ranges of an int8 export.
INT8_IMAGES = 32
# However few marks the user wants, the second stage chooses them from this many.
MIN_JUDGED = 100


def tiles_for(prepared: PreparedImage, settings: DetectorSettings) -> list[Tile]:
    """The windows that the network sees: one over the whole breast, or a grid."""
    height, width = prepared.pixels.shape
    if settings.tiled or width * height > MAX_ONE_PASS_PIXELS:
        return tile_grid(width, height, settings.tiling, MARGIN)
    padded = (math.ceil((side + 2 * MARGIN) / SIZE_STEP) * SIZE_STEP for side in (width, height))
    return [Tile(-MARGIN, -MARGIN, *padded)]


def middle_window(prepared: PreparedImage, settings: DetectorSettings) -> Pixels:
    """A batch like those that the network sees."""
    prepared = prepared.scaled(settings.detector_scale)
    tiles = tiles_for(prepared, settings)
    return tiles[len(tiles) // 2].cut(prepared.pixels, prepared.air)[None, :, :, None]


@dataclass(frozen=True)
class Judgement:
    """The marks of each view of a breast, best first, and the probability that it has cancer.

    `breast_features` are what a breast head can read. There are none without a cancer score.
    """

    marks: list[list[Detection]]
    cancer_score: float | None = None
    breast_features: Features = field(default_factory=dict)


@dataclass(frozen=True)
class Pipeline:
    """A model at work. `settings` are its file's, with the user's overrides."""

    engine: Engine
    settings: DetectorSettings
    encoder: Engine | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    whole_breast: Engine | None = None

    @classmethod
    def load(cls, model: Path, threads: int | None = None) -> "Pipeline":
        engine, encoder, manifest = load_detector_engines(model, threads)
        whole = load_breast_engine(model, threads) if manifest.settings.whole_breast else None
        return cls(engine, manifest.settings, encoder, manifest.provenance, whole)

    @property
    def manifest(self) -> Manifest[DetectorSettings]:
        return describe(self.settings, self.provenance)

    def __call__(self, prepared: PreparedImage) -> list[Detection]:
        """Every candidate of an image that is judged alone, best first."""
        return self.judge([(ImageIdentity(), self.examine(prepared))], single_view=True).marks[0]

    def examine_all(self, forms: Mapping[Preparation, PreparedImage]) -> Evidence:
        """All the work on one image's pixels, given in each of the settings' `preparations`."""
        evidence, whole = self.examine(forms[self.settings.preparation]), self.settings.whole_breast
        if not (whole and self.whole_breast):
            return evidence
        overview = survey(self.whole_breast, forms[whole.preparation], whole.window)
        return replace(evidence, overview=overview)

    def examine(self, prepared: PreparedImage) -> Evidence:
        """The work on one image's pixels that its marks need."""
        found = self.calibrated(self.merged(prepared))
        if self.encoder and self.settings.second_stage:
            return look_closer(self.encoder, self.settings.second_stage.cropping, prepared, found)
        return Evidence(found, NO_EMBEDDINGS, Placement.of(found.boxes, prepared))

    def judge(
        self, views: Sequence[tuple[ImageIdentity, Evidence]], single_view: bool
    ) -> Judgement:
        """One breast's views together or, with `single_view`, each without the others' support."""
        stage, head = self.settings.second_stage, self.settings.cancer_head
        features: dict[str, Floats] = {}
        if stage:
            seen = [View.of(*view, stage.heads) for view in views]
            reader = BreastReader(stage.scoring, seen, single_view)
            marks = [self._revised(reader, view) for view in range(len(views))]
            if self.settings.marks_know_cancer:
                features = reader.breast_features(len(stage.heads.mass.weights))
        else:
            marks = [self.detections(evidence.candidates) for _, evidence in views]
        if logits := [evidence.overview.logit for _, evidence in views if evidence.overview]:
            features[WHOLE_BREAST] = np.mean(logits, keepdims=True)
        if not head or not features.keys() >= head.weights.keys():
            return Judgement(marks)
        return Judgement(marks, as_stored(float(sigmoid(head.logit(features)))), features)

    def calibrated(self, merged: Candidates) -> Candidates:
        return replace(merged, scores=self.settings.calibration(merged.scores))

    def merged(self, prepared: PreparedImage) -> Candidates:
        """One candidate for each mass, with its raw score from `merge`."""
        merging = self.settings.merging
        if self.settings.second_stage:
            merging = replace(merging, max_detections=max(merging.max_detections, MIN_JUDGED))
        return merge(self.unmerged(prepared), merging)

    def unmerged(self, prepared: PreparedImage) -> Candidates:
        """Every anchor's box that scores above the floor, in the file's coordinates."""
        prepared = prepared.scaled(self.settings.detector_scale)
        tiles = tiles_for(prepared, self.settings)
        found = Candidates.joined([self._candidates(prepared, tile) for tile in tiles])
        height, width = prepared.pixels.shape
        boxes = prepared.transform.inverse().apply(clip(found.boxes, width, height)).round(1)
        # Adding zero turns the -0.0 of a mirrored edge into 0.0.
        return replace(found, boxes=boxes + 0.0)[sizes(boxes).min(axis=1) >= 1]

    def detections(self, merged: Candidates) -> list[Detection]:
        return [
            Detection(
                tuple(box),
                self.settings.classes[label],
                as_stored(score),
                *self._attributes(offsets),
            )
            for box, score, label, offsets in zip(
                merged.boxes.tolist(), merged.scores, merged.labels, merged.attributes, strict=True
            )
        ]

    def _revised(self, reader: BreastReader, view: int) -> list[Detection]:
        """The detector's marks with the second stage's answers, in their new order."""
        birads, marks, knows_cancer = reader.birads[view], [], self.settings.marks_know_cancer
        for place, mark in enumerate(self.detections(reader.views[view].evidence.candidates)):
            revised = replace(
                mark,
                score=as_stored(reader.scores[view][place]),
                malignancy=as_stored(reader.malignancies[view][place]) if knows_cancer else None,
                birads=_on_scale(birads[place], "birads") if place < len(birads) else mark.birads,
                match_id=reader.match_ids[view][place],
            )
            marks.append(revised)
        return sorted(marks, key=lambda mark: -mark.score)[: self.settings.merging.max_detections]

    def _attributes(self, offsets: Floats) -> tuple[float | None, float | None]:
        """BI-RADS and density, of which a model may have learnt both, one or neither."""
        known = {
            name: _on_scale(offset + middle, name)
            for name, offset, middle in zip(
                ATTRIBUTE_SCALES, offsets, ATTRIBUTE_MIDDLES, strict=False
            )
            if name in self.settings.attributes
        }
        return known.get("birads"), known.get("density")

    def _candidates(self, prepared: PreparedImage, tile: Tile) -> Candidates:
        window = tile.cut(prepared.pixels, prepared.air)
        found = self._answers(window)
        if self.settings.flip:
            flipped = self._answers(np.flipud(window).copy())
            upright = Transform(scale_y=-1, shift_y=tile.height).apply(flipped.boxes)
            found = Candidates.joined([found, replace(flipped, boxes=upright)])
            if self.settings.merging.rescore:  # Its sum becomes a mean, so the calibration holds.
                found = replace(found, scores=found.scores / 2)
        found = replace(found, boxes=tile.to_image.apply(found.boxes))
        if self.settings.merging.sum_over_tiles:
            return found
        return found[contains(as_boxes(tile.core), centres(found.boxes))[:, 0]]

    def _answers(self, window: Pixels) -> Candidates:
        boxes, scores, *attributes = (out[0] for out in self.engine(window[None, :, :, None]))
        anchors, labels = np.nonzero(scores > self.settings.merging.candidate_floor)
        found = Candidates(
            as_boxes(boxes[anchors]),
            scores[anchors, labels].astype(np.float64),
            labels,
            attributes[0][anchors].astype(np.float64) if attributes else np.empty((len(labels), 0)),
        )
        return found[sizes(found.boxes).min(axis=1) > 0]


def _on_scale(value: float, attribute: str) -> float:
    return round(float(np.clip(value, *ATTRIBUTE_SCALES[attribute])), 2)
