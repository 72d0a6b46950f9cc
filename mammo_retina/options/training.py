"""The options of `train` and `debug`. None leaves a setting as the preset has it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from mammo_retina.options.fields import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Seed,
    add_option,
    annotations_option,
    cache_dir_option,
    classes_option,
    confounder_option,
    gpu_option,
    option,
    output_dir_option,
    overwrite_option,
    seed_option,
)
from mammo_retina.options.models import (
    ArchitectureOverrides,
    PreparationOverrides,
)

_validation = partial(option, group="validation")
_schedule = partial(option, group="schedule (default: the preset's)")
_output = partial(option, group="output")
_hardware = partial(option, group="hardware")
_tiles = partial(option, group="tiles")
_start = partial(option, group="first weights")
_second_stage = partial(option, group="second stage, fitted after the last epoch")
_WHOLE_BREAST = "whole-breast network, which learns from labels"
_whole_breast = partial(option, group=_WHOLE_BREAST)
_keras_retinanet = partial(option, group="more of keras-retinanet's flags")
_pictures = partial(option, group="pictures (default: both anchors and annotations)")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of any training run."""

    val_annotations: tuple[Path, ...] = _validation(
        (), "tables that pick the best epoch, and fit the scores and threshold", metavar="TABLE"
    )
    allow_patient_overlap: bool = _validation(False, "accept a patient who is in both sets")
    snapshot: Path | None = _start(None, "resume a run from its last.keras")
    epochs: Count | None = _schedule(None, "how many epochs the run has")
    steps: Count | None = _schedule(None, "how many steps an epoch has")
    batch_size: Count | None = _schedule(
        None, "how many tiles or images a step has, over all devices"
    )
    lr: NonNegative | None = _schedule(None, "the highest learning rate")
    initial_epoch: Natural | None = _schedule(None, "skip this many epochs of the schedule")
    time_limit: NonNegative | None = _schedule(
        None,
        "stop after the last epoch that fits in these minutes, to resume later",
        metavar="MINUTES",
    )
    seed: Seed | None = seed_option()
    overwrite: bool = _output(False, "replace the run in the folder, once the new one has a model")
    no_snapshots: bool = _output(False, "write only the logs")
    tensorboard_dir: Path | None = _output(
        None, "for TensorBoard's events (default: tensorboard/ in the run's folder)"
    )
    tensorboard_freq: Count | Literal["epoch", "batch"] = _output(
        "epoch", "log each 'epoch', each 'batch', or after this many steps"
    )
    cache_dir: Path | None = cache_dir_option()
    gpu: tuple[Natural, ...] | None = gpu_option()
    multi_gpu: Natural | None = _hardware(
        None, "mirror the network over this many GPUs; 0 for all", nargs="?", const=0, metavar="N"
    )
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] | None = _hardware(
        None, "compute in float32, or in mixed precision"
    )
    workers: Natural = _hardware(1, "how many threads make tiles")
    max_queue_size: Count = _hardware(4, "how many batches are made ahead")


@dataclass(frozen=True, kw_only=True)
class TileOptions(PreparationOverrides, ArchitectureOverrides):
    """What `train` and `debug` need to make the same tiles."""

    annotations: Path = annotations_option()
    classes: Path | None = classes_option()
    add: tuple[Path, ...] = add_option()
    preset: Literal["compact", "martins2019"] | None = option(
        None, "'compact' (the default), or the paper's 'martins2019'"
    )
    tile_size: Annotated[int, Meta(ge=64, le=4096)] | None = _tiles(
        None, "the side of a training tile, a multiple of 32"
    )
    detector_scale: Annotated[float, Meta(ge=0.25, le=1)] | None = _tiles(
        None, "shrink each image by this for the detector alone, which makes it faster"
    )
    random_transform: bool | None = _tiles(
        None, "vary geometry and appearance (default: on for compact)"
    )
    augment: str | None = _tiles(None, "more operations, as in shear+randaugment", metavar="NAMES")
    seed: Seed | None = seed_option()
    cache_dir: Path | None = cache_dir_option()


@dataclass(frozen=True, kw_only=True)
class WholeBreastOptions:
    """The options of `train` that only the whole-breast network has."""

    whole_breast: bool | None = _whole_breast(
        None, "train it, and not the detector (default: if the first table is one of labels)"
    )
    breast_size: Annotated[int, Meta(ge=140, le=10_000)] | None = _whole_breast(
        None, "the breast's long side, in pixels (default: 420)", metavar="PX"
    )
    breast_blocks: Annotated[int, Meta(ge=1, le=6)] | None = _whole_breast(
        None, "how many of the encoder's six blocks it has (default: 6)", metavar="N"
    )
    confounder: str | None = confounder_option(group=_WHOLE_BREAST)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(WholeBreastOptions, TileOptions, RunOptions):
    snapshot_path: Path | None = option(None, "the run's folder (default: a new snapshots/run-N)")
    weights: Path | None = _start(
        None, "start from 'bundled', a .keras snapshot, or a timm .safetensors file"
    )
    imagenet_weights: bool = _start(False, "start from a download from Hugging Face (the default)")
    no_weights: bool = _start(False, "start from random weights")
    freeze_backbone: bool = _start(
        False, "leave the ResNet, or the whole-breast network's blocks, as it is"
    )
    freeze_batch_norm: bool | None = _start(
        None, "leave the ResNet's batch normalisation as it is (default: on for martins2019)"
    )
    no_attributes: bool = _start(False, "estimate no BI-RADS or density")
    no_second_stage: bool = _second_stage(False, "train the detector alone, without a cancer score")
    second_stage_images: Count | None = _second_stage(
        None,
        "fit the second stage on at most this many images (default: one for every four tiles)",
        metavar="N",
    )
    encoder: Path | None = _second_stage(
        None,
        "take the encoder from 'bundled', a .keras snapshot, or a DINOv2 .safetensors file "
        "(default: that of the first weights, or else plain DINOv2)",
    )
    encoder_steps: Natural | None = _second_stage(
        None, "tune the encoder for this many steps first", metavar="N"
    )
    box_weight: NonNegative | None = option(None, "the box loss's weight, against the class loss")
    optimizer_clipnorm: NonNegative | None = _keras_retinanet(
        None, "clip all gradients together to this norm; 0 for no clipping"
    )
    reduce_lr_patience: Natural | None = _keras_retinanet(
        None, "cut the rate after this many epochs without a lower loss"
    )
    reduce_lr_factor: Fraction | None = _keras_retinanet(
        None, "by this factor; either of the two replaces the cosine decay"
    )
    group_method: Literal["none", "random", "ratio"] | None = _keras_retinanet(
        None, "'none' keeps the table's order; otherwise it is shuffled"
    )
    no_evaluation: bool = _keras_retinanet(False, "skip the FROC after each epoch")
    compute_val_loss: bool = _keras_retinanet(False, "also log the validation losses")
    weighted_average: bool = _keras_retinanet(False, "weight the logged mAP by class size")


@dataclass(frozen=True, kw_only=True)
class DebugOptions(TileOptions):
    output_dir: Path = output_dir_option("debug")
    overwrite: bool = overwrite_option()
    anchors: bool = _pictures(False, "draw the positive anchors")
    show_annotations: bool = _pictures(False, "draw the annotations")
    display_name: bool = _pictures(False, "write the file's name on its picture")
    flatten_output: bool = _pictures(False, "do not mirror the images' folders")
    max_images: Natural = _pictures(50, "how many to draw; the coverage uses all")
