"""The options of `convert-model`."""

from dataclasses import dataclass
from pathlib import Path

from mammo_retina.options.fields import (
    REQUIRED,
    Fraction,
    option,
)
from mammo_retina.options.models import (
    ArchitectureOverrides,
    MergingOverrides,
)


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(MergingOverrides, ArchitectureOverrides):
    model_in: Path = option(REQUIRED, "a .keras snapshot, or 'bundled'", positional=True)
    model_out: Path = option(
        REQUIRED, ".onnx, or .keras for a small copy to share", positional=True
    )
    overwrite: bool = option(False, "replace a file of that name")
    int8: tuple[Path, ...] = option(
        (), "quantise, calibrating on a sample of this annotation table or folder", metavar="IMAGES"
    )
    average_with: tuple[Path, ...] = option(
        (),
        "average the weights with these snapshots, which must descend from a common one",
        action="store",
        nargs="+",
        metavar="SNAPSHOT",
    )
    score_threshold: Fraction | None = option(None, "a new default threshold, for every class")
    no_nms: bool = option(False, "keep overlapping marks")
    no_class_specific_filter: bool = option(False, "not needed: classes suppress each other")
