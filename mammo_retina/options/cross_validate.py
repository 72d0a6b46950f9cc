"""The options of `cross-validate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.options.fields import (
    Count,
    option,
    output_dir_option,
)
from mammo_retina.options.training import TrainOptions

# Those of `train`'s options that make no sense here, and why.
UNUSABLE = {
    "snapshot": "the same command resumes by itself",
    "initial_epoch": "every fold trains from the start",
    "no_snapshots": "each fold's model is needed to score it",
    "no_evaluation": "each fold's epoch and threshold are chosen by validation",
    "allow_patient_overlap": "no patient may both tune a model and be scored by it",
}


@dataclass(frozen=True, kw_only=True)
class CrossValidateOptions(TrainOptions, ScoringOptions):
    output_dir: Path = output_dir_option("cross-validate")
    snapshot_path: Path | None = option(None, "the same as --output-dir")
    overwrite: bool = option(False, "start anew, instead of resuming")
    folds: Annotated[int, Meta(ge=2, le=100)] = option(5, "how many folds", metavar="K")
    fold: Count | None = option(None, "run only this one, counting from 1", metavar="N")

    @property
    def folder(self) -> Path:
        return self.snapshot_path or self.output_dir
