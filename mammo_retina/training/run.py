"""What every model's training run has in common: its folder, its first weights, its record."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import tensorflow as tf

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import patients_of
from mammo_retina.imaging.cache import Store
from mammo_retina.model_files.seen import SeenRecord, without_seen
from mammo_retina.training.loop import LoopOptions, Trainer
from mammo_retina.training.run_folder import RunFolder
from mammo_retina.training.schedule import Schedule
from mammo_retina.training.task import Task

# The key, in the provenance, of the numbers of training images, lesions and patients.
TRAINED_ON = "training_data"


@dataclass(frozen=True)
class Run:
    """A run that has started: its folder is locked, and its devices are chosen."""

    folder: RunFolder
    store: Store
    options: LoopOptions
    strategy: tf.distribute.Strategy
    # A snapshot to resume, or else a file to take the first weights from.
    snapshot: Path | None
    weights: Path | None
    # Whom those first weights have seen.
    seen_before: SeenRecord

    @property
    def source(self) -> Path | None:
        return self.snapshot or self.weights

    def inherited(self, provenance: dict[str, Any]) -> dict[str, Any]:
        """What this run's snapshots keep of the source's provenance."""
        return provenance if self.snapshot else {"started_from": without_seen(provenance)}

    def describe(
        self,
        recipe: object,
        training: Sequence[AnnotatedImage],
        validation: Sequence[AnnotatedImage],
    ) -> dict[str, Any]:
        """What this run adds to the provenance, including the record of whom it has seen."""
        return self.seen_before.adding(training, validation).stored_in(
            {
                "recipe": msgspec.to_builtins(recipe),
                TRAINED_ON: _counts(training),
                "validation_data": _counts(validation),
            }
        )

    def train(self, task: Task, schedule: Schedule, provenance: dict[str, Any]) -> Trainer:
        trainer = Trainer(task, schedule, self.folder, self.options, self.strategy)
        if self.snapshot:
            trainer.resume(self.snapshot, provenance)
        trainer.run()
        return trainer


def _counts(images: Sequence[AnnotatedImage]) -> dict[str, int]:
    return {
        "images": len(images),
        "lesions": sum(len(image.lesions) for image in images),
        "patients": len(set(patients_of(images))),
    }
