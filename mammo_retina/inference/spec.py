"""All that it takes to build a predictor."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mammo_retina.inference.user_code import UserCode
from mammo_retina.options.models import (
    ArchitectureOverrides,
    MergingOverrides,
    PreparationOverrides,
)


@dataclass(frozen=True, kw_only=True)
class PredictorSpec(PreparationOverrides, MergingOverrides, ArchitectureOverrides):
    """A model and the user's options. It pickles, to be sent to a worker.

    Attributes:
        model: None is the bundled one, wherever the worker has installed it.
    """

    model: Path | UserCode | None = None
    outline: bool = False
    outline_model: Path | None = None
    score_threshold: float | None = None
    single_view: bool = False
    combine: Literal["mean", "max"] = "mean"
    force: bool = False
    threads: int | None = None
    prevalence: float | None = None


def is_code(model: Path) -> bool:
    """Whether opening this model runs the user's Python."""
    return model.suffix.lower() == ".py"
