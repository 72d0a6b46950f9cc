"""Everything but the weights that a detector needs, as its file carries it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mammo_retina.domain.boxes import Floats
from mammo_retina.errors import InputError
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.imaging.tiles import Tiling
from mammo_retina.model_files.breast import BreastHead, WholeBreast
from mammo_retina.model_files.second_stage import SecondStage

BACKBONES = ("resnet18", "resnet34", "resnet50", "resnet101")
# The ends of each attribute's scale. The subnet predicts the distance from the middle.
ATTRIBUTE_SCALES = {"birads": (1, 6), "density": (1, 4)}
ATTRIBUTE_MIDDLES = np.mean(list(ATTRIBUTE_SCALES.values()), axis=1)


@dataclass(frozen=True)
class Anchors:
    """A size for each pyramid level, and the shapes that every position tries."""

    levels: tuple[int, ...] = (3, 4, 5, 6, 7)
    sizes: tuple[float, ...] = (32, 64, 128, 256, 512)
    ratios: tuple[float, ...] = (0.5, 1, 2)
    scales: tuple[float, ...] = (1, 2 ** (1 / 3), 2 ** (2 / 3))

    def __post_init__(self) -> None:
        runs = [tuple(range(first, last + 1)) for first in (2, 3) for last in (5, 6, 7)]
        if self.levels not in runs:
            raise InputError(f"levels must run from 2 or 3 to 5, 6 or 7, not {self.levels}")
        if len(self.sizes) != len(self.levels):
            raise InputError(f"{len(self.sizes)} sizes do not fit {len(self.levels)} levels")
        shapes = (*self.sizes, *self.ratios, *self.scales)
        if not self.per_position or not all(0 < value < math.inf for value in shapes):
            raise InputError("anchors need sizes, ratios and scales that are positive")

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(2**level for level in self.levels)

    @property
    def per_position(self) -> int:
        return len(self.ratios) * len(self.scales)


@dataclass(frozen=True)
class Merging:
    """How the anchors' boxes become marks."""

    candidate_floor: float = 0.05
    rescore: bool = True
    # None keeps every rescored candidate.
    nms_threshold: float | None = 0.1
    # Where tiles overlap, keep all their candidates instead of those of the most central tile.
    sum_over_tiles: bool = False
    max_detections: int = 100


@dataclass(frozen=True)
class Calibration:
    """From a merged box's raw score to a probability: a logistic curve in the score's log."""

    slope: float = 1.0
    intercept: float = -1.0
    fitted: bool = False

    def __call__(self, raw_scores: Floats) -> Floats:
        scores: Floats = 1 / (1 + np.exp(-self.slope * np.log(raw_scores) - self.intercept))
        return scores


# For models that have none of their own: the fit of the first bundled model, rounded.
TYPICAL_PLAIN_CALIBRATION = Calibration(slope=3.6, intercept=2.4)


@dataclass(frozen=True)
class DetectorSettings:
    classes: tuple[str, ...]
    # Those of BI-RADS and density that the third subnet has learnt. Without any it is left out.
    attributes: tuple[str, ...]
    backbone: str
    # Of the feature pyramid and the subnets.
    channels: int
    anchors: Anchors
    preparation: Preparation
    tiling: Tiling
    tiled: bool
    # The detector sees the prepared image at this scale. The second stage keeps all its detail.
    detector_scale: float = 1.0
    # Also run the network on each window flipped vertically, which takes twice as long.
    flip: bool = False
    merging: Merging = field(default_factory=Merging)
    calibration: Calibration = field(default_factory=Calibration)
    # Takes the place of `calibration` under `--no-rescore`.
    plain_calibration: Calibration = TYPICAL_PLAIN_CALIBRATION
    threshold: float = 0.5
    second_stage: SecondStage | None = None
    # Each class's own threshold, where they differ. `threshold` is then the lowest.
    class_thresholds: Mapping[str, float] = field(default_factory=dict, hash=False)
    whole_breast: WholeBreast | None = None
    breast_head: BreastHead | None = None

    @property
    def preparations(self) -> frozenset[Preparation]:
        """The forms in which the model's networks take an image."""
        whole = [self.whole_breast.preparation] if self.whole_breast else []
        return frozenset([self.preparation, *whole])

    @property
    def marks_know_cancer(self) -> bool:
        return bool(self.second_stage and self.second_stage.heads.malignant)

    @property
    def cancer_head(self) -> BreastHead | None:
        """What gives the cancer score, if the model has one."""
        stage = self.second_stage if self.marks_know_cancer else None
        return self.breast_head or (stage.own_head if stage else None)

    def without_breast(self) -> "DetectorSettings":
        """Without the whole-breast network and the breast head."""
        return replace(self, whole_breast=None, breast_head=None)

    def detector_alone(self) -> "DetectorSettings":
        """For a run that changes the detector, after which all else must be fitted again."""
        return replace(self.without_breast(), second_stage=None)

    def threshold_of(self, class_name: str) -> float:
        return self.class_thresholds.get(class_name, self.threshold)

    def with_thresholds(self, by_class: Mapping[str, float]) -> "DetectorSettings":
        own = dict(by_class) if len(set(by_class.values())) > 1 else {}
        return replace(self, threshold=min(by_class.values()), class_thresholds=own)

    def with_classes(self, classes: tuple[str, ...]) -> "DetectorSettings":
        """For a run that starts from this model. A class that stays keeps its threshold."""
        kept = {name: self.threshold_of(name) for name in classes}
        return replace(self, classes=classes).with_thresholds(kept)

    def uncalibrated(self) -> "DetectorSettings":
        """For new weights: an earlier fit is only a guess until validation renews it."""
        return replace(self, calibration=replace(self.calibration, fitted=False))

    def without_rescoring(self) -> "DetectorSettings":
        """Plain NMS gives far lower raw scores. Its own calibration keeps the threshold valid."""
        if not self.merging.rescore:
            return self
        merging = replace(self.merging, rescore=False)
        return replace(self, merging=merging, calibration=self.plain_calibration)
