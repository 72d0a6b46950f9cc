"""How the whole-breast network is trained."""

from dataclasses import dataclass

from mammo_retina.augment.appearance import Appearance
from mammo_retina.model_files.breast import WholeBreast
from mammo_retina.training.schedule import Schedule

# The key, in the provenance, of the settings that such a run began with.
WHOLE_BREAST_RUN = "whole_breast_run"
# Together these keep `predict` within 1.3 times the time that it takes without this network.
SIZE, BLOCKS = 420, 6
SCHEDULE = Schedule(
    epochs=10,
    steps_per_epoch=200,
    batch_size=8,
    learning_rate=1e-3,
    warmup_steps=50,
    weight_decay=0.05,
    clip_norm=5,
)
# Gain and offset vary less than the detector's, since density shows in them.
APPEARANCE = Appearance(
    gains=(0.85, 1.15),
    max_offset=0.15,
    gamma=0.6,
    local_contrast=0.3,
    blur=0.2,
    noise=0.3,
    clahe=0.25,
)


@dataclass(frozen=True)
class BreastRecipe:
    """Everything that shapes this network's training but is not needed to run it."""

    blocks: int = BLOCKS
    freeze_backbone: bool = False
    random_transform: bool = True
    confounder: str | None = None
    learns_density: bool = True
    precision: str = "float32"


@dataclass(frozen=True)
class BreastPlan:
    """All that decides the result of a run, apart from its data and first weights."""

    settings: WholeBreast
    recipe: BreastRecipe
    schedule: Schedule
