"""The options of every command that runs a model. None leaves a setting as the model has it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from mammo_retina.options.fields import (
    Count,
    Fraction,
    Natural,
    gpu_option,
    option,
)

Side = Annotated[int, Meta(ge=32, le=10_000)]

_preparation = partial(option, group="preparation (sizes are measured on the breast)")
_merging = partial(option, group="inference (default: as the model's file says)")
_exams = partial(option, group="exams")
_processes = partial(option, group="processes", metavar="N")


@dataclass(frozen=True, kw_only=True)
class PreparationOverrides:
    image_min_side: Side | None = _preparation(None, "scale the short side to this many pixels")
    image_max_side: Side | None = _preparation(None, "but the long side to at most this many")
    no_resize: bool = _preparation(False, "keep the file's resolution")
    sharpen: bool | None = _preparation(None, "give blurred images the usual amount of fine detail")


@dataclass(frozen=True, kw_only=True)
class ArchitectureOverrides:
    backbone: str | None = option(
        None, "resnet18, resnet34, resnet50 or resnet101; a trained model must agree"
    )
    config: Path | None = option(
        None, "an INI file of anchors and pyramid levels; a trained model must agree"
    )


@dataclass(frozen=True, kw_only=True)
class MergingOverrides:
    tiled: bool | None = _merging(None, "run on overlapping tiles, or else on the whole breast")
    flip: bool | None = _merging(None, "also run on each image flipped vertically, and average")
    no_rescore: bool = _merging(False, "merge overlapping boxes by plain non-maximum suppression")
    nms_threshold: Fraction | None = _merging(None, "the IoU above which two marks merge")
    max_detections: Count | None = _merging(None, "the most marks that one image can have")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(PreparationOverrides, MergingOverrides):
    model: Path | None = option(
        None, "an .onnx export, a .keras snapshot or your own .py file (default: bundled)"
    )
    single_view: bool = _exams(False, "judge each image alone, without its breast's other view")
    combine: Literal["mean", "max"] = _exams(
        "mean", "how a breast takes its score from another model's scores for its images"
    )
    force: bool = _exams(False, "also analyse unsuitable images, such as specimens")
    gpu: tuple[Natural, ...] | None = gpu_option()
    threads: Count | None = _processes(None, "limit one process to this many threads")
    workers: Count | None = _processes(None, "run on this many local processes (extra: cluster)")
    scheduler: str | None = _processes(None, "run on this Dask cluster", metavar="ADDRESS")
