"""How a detector is trained, and the two presets."""

from dataclasses import dataclass, field

from mammo_retina.augment.appearance import Appearance
from mammo_retina.augment.geometry import Geometry
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.imaging.tiles import Tiling
from mammo_retina.model_files.settings import Anchors, Calibration, DetectorSettings, Merging
from mammo_retina.training.schedule import Schedule

# For a run that starts from a trained detector.
FINE_TUNING_RATE = 1e-4
RANDOM_GEOMETRY = Geometry(flip=True, max_degrees=20, scales=(0.8, 1.4))
RANDOM_APPEARANCE = Appearance(
    gains=(0.75, 1.35),
    max_offset=0.35,
    gamma=0.5,
    local_contrast=0.2,
    blur=0.2,
    noise=0.3,
    clahe=0.3,
)


@dataclass(frozen=True)
class Recipe:
    """Everything that shapes the training of a detector but is not needed to run it."""

    near_mass_share: float = 0.75
    shuffle: bool = True
    geometry: Geometry = field(default_factory=Geometry)
    appearance: Appearance = field(default_factory=Appearance)
    # Names of operations that follow those two.
    augment: tuple[str, ...] = ()
    positive_iou: float = 0.5
    negative_iou: float = 0.4
    # Smooth L1 bends at 1 / sigma ** 2.
    box_sigma: float = 3.0
    # Against the class loss.
    box_weight: float = 1.0
    attribute_weight: float = 0.2
    freeze_backbone: bool = False
    freeze_batch_norm: bool = False
    precision: str = "float32"
    # Once the detector is trained.
    fits_second_stage: bool = False
    # How many steps its encoder is tuned for.
    encoder_steps: int = 0


@dataclass(frozen=True)
class Plan:
    """All that decides the result of a run, apart from its data and first weights."""

    settings: DetectorSettings
    recipe: Recipe
    schedule: Schedule


COMPACT = Plan(
    DetectorSettings(
        classes=("mass",),
        attributes=("birads", "density"),
        backbone="resnet18",
        channels=64,
        anchors=Anchors(levels=(3, 4, 5), sizes=(28, 56, 112), ratios=(0.7, 1, 1.4)),
        preparation=Preparation(min_side=800, max_side=800),
        tiling=Tiling(size=288, overlap=144),
        tiled=False,
        # For a run without validation: the threshold falls near the bundled model's.
        calibration=Calibration(intercept=-3.7),
    ),
    Recipe(
        geometry=RANDOM_GEOMETRY,
        appearance=RANDOM_APPEARANCE,
        positive_iou=0.45,
        negative_iou=0.3,
        fits_second_stage=True,
    ),
    Schedule(
        epochs=6,
        steps_per_epoch=300,
        batch_size=8,
        learning_rate=6e-4,
        warmup_steps=100,
        weight_decay=0.05,
        clip_norm=5,
    ),
)

MARTINS_2019 = Plan(
    DetectorSettings(
        classes=("mass",),
        attributes=("birads", "density"),
        backbone="resnet50",
        channels=256,
        anchors=Anchors(),
        preparation=Preparation(fixed_scale=0.5),
        tiling=Tiling(size=512, overlap=256),
        tiled=True,
        # Under a lower floor, thousands of faint boxes on dense tissue outvote a small mass.
        merging=Merging(candidate_floor=0.25, sum_over_tiles=True),
        # For a run without validation: the fit of one run on CBIS-DDSM, rounded.
        calibration=Calibration(slope=1.1, intercept=-3.6),
    ),
    # The statistics of four tiles vary so much that a network trained on them predicts badly.
    Recipe(box_sigma=1, attribute_weight=1, freeze_batch_norm=True),
    Schedule(
        epochs=40,
        steps_per_epoch=1000,
        batch_size=4,
        learning_rate=1e-4,
        warmup_steps=500,
        decay="plateau",
        clip_norm=5,
    ),
)

PRESETS = {"compact": COMPACT, "martins2019": MARTINS_2019}
