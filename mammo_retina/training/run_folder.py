"""The folder that a training run writes to."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.errors import InputError
from mammo_retina.model_files.seen import TRAINED_ON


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

    def refuse_if_used(self) -> None:
        if any(file.exists() for file in (self.last, self.best, self.log)):
            raise InputError(
                f"{self.path} holds a run already. Resume it with --snapshot {self.last}, "
                "choose another --snapshot-path, or replace it with --overwrite"
            )

    @contextmanager
    def replacing_earlier_run(self) -> Iterator["RunFolder"]:
        """Yield a folder for a new run's first snapshots. The earlier run goes once they exist."""
        staged = RunFolder(self.path / ".incoming")
        shutil.rmtree(staged.path, ignore_errors=True)
        try:
            yield staged
            for new, old in ((staged.last, self.last), (staged.best, self.best)):
                if new.exists():
                    new.replace(old)
                else:
                    old.unlink(missing_ok=True)
        finally:
            shutil.rmtree(staged.path, ignore_errors=True)
        for file in (
            self.log,
            self.plot,
            self.encoder.last,
            self.encoder.log,
            self.encoder.plot,
            *self.encoder.tensorboard.glob("events.*"),
            self.path / TRAINED_ON,
            *self.tensorboard.glob("events.*"),
        ):
            file.unlink(missing_ok=True)
