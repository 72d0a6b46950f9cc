"""The options of `segment train` and `segment evaluate`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from mammo_retina.errors import InputError
from mammo_retina.options.fields import (
    REQUIRED,
    Natural,
    gpu_option,
    option,
    output_dir_option,
    overwrite_option,
)
from mammo_retina.options.training import RunOptions

_MASKS = "annotations with mask_path, or a table of path,mask_path"
_network = partial(option, group="network (default: the preset's)")


@dataclass(frozen=True, kw_only=True)
class SegmentTrainOptions(RunOptions):
    annotations: Path = option(REQUIRED, _MASKS, positional=True)
    output_dir: Path | None = option(None, "the run's folder (default: a new snapshots/run-N)")
    preset: Literal["compact", "ronneberger2015"] | None = option(None, "default: compact")
    model: Path | None = option(
        None, "fine-tune 'bundled' or a .keras snapshot", group="first weights"
    )
    depth: Annotated[int, Meta(ge=1, le=7)] | None = _network(None, "how often the image is halved")
    width: Annotated[int, Meta(ge=1, le=256)] | None = _network(None, "channels of the first level")
    padded: bool | None = _network(None, "pad the convolutions")
    batch_norm: bool | None = _network(None, "normalise after each convolution")
    tile_size: Annotated[int, Meta(ge=8, le=4096)] | None = _network(None, "the side of the input")

    def __post_init__(self) -> None:
        if self.snapshot and self.model:
            raise InputError("--snapshot contradicts --model")


@dataclass(frozen=True, kw_only=True)
class SegmentEvaluateOptions:
    annotations: Path = option(REQUIRED, _MASKS, positional=True)
    output_dir: Path = output_dir_option("segment")
    overwrite: bool = overwrite_option()
    model: Path | None = option(None, ".keras or .onnx (default: bundled)")
    detections: Path | None = option(None, "outline the marks of this table that hit a mass")
    gpu: tuple[Natural, ...] | None = gpu_option()
