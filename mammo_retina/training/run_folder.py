"""The files of a training run."""

from dataclasses import dataclass
from pathlib import Path

from mammo_retina.model_files.seen import TRAINED_ON

_PROGRESS = ("last.keras", "log.csv", "training.png", "tensorboard/events.*")
# Glob patterns for what `--overwrite` replaces.
RUN_FILES = ("best.keras", TRAINED_ON, *_PROGRESS, *(f"encoder/{name}" for name in _PROGRESS))


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def last(self) -> Path:
        return self.path / "last.keras"

    @property
    def best(self) -> Path:
        return self.path / "best.keras"

    @property
    def log(self) -> Path:
        return self.path / "log.csv"

    @property
    def plot(self) -> Path:
        return self.path / "training.png"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def encoder(self) -> "RunFolder":
        """Where the second stage's encoder is tuned."""
        return RunFolder(self.path / "encoder")
