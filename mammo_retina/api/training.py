"""`mammo_retina.train`."""

from collections.abc import Sequence
from typing import Literal

from mammo_retina.api.arguments import PathLike, TableLike, options_from
from mammo_retina.workflows import train as workflow
from mammo_retina.workflows.training_run import TrainResult


def train(
    annotations: TableLike,
    classes: TableLike | None = None,
    *,
    add: TableLike | Sequence[TableLike] = (),
    val_annotations: TableLike | Sequence[TableLike] = (),
    allow_patient_overlap: bool = False,
    snapshot_path: PathLike | None = None,
    overwrite: bool = False,
    snapshot: PathLike | None = None,
    weights: PathLike | None = None,
    imagenet_weights: bool = False,
    no_weights: bool = False,
    freeze_backbone: bool = False,
    no_attributes: bool = False,
    no_second_stage: bool = False,
    second_stage_images: int | None = None,
    encoder: PathLike | None = None,
    encoder_steps: int | None = None,
    preset: Literal["compact", "martins2019"] | None = None,
    backbone: str | None = None,
    config: PathLike | None = None,
    image_min_side: int | None = None,
    image_max_side: int | None = None,
    no_resize: bool = False,
    sharpen: bool | None = None,
    tile_size: int | None = None,
    detector_scale: float | None = None,
    random_transform: bool | None = None,
    augment: str | None = None,
    group_method: Literal["none", "random", "ratio"] | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    box_weight: float | None = None,
    optimizer_clipnorm: float | None = None,
    reduce_lr_patience: int | None = None,
    reduce_lr_factor: float | None = None,
    initial_epoch: int | None = None,
    time_limit: float | None = None,
    no_evaluation: bool = False,
    compute_val_loss: bool = False,
    weighted_average: bool = False,
    no_snapshots: bool = False,
    tensorboard_dir: PathLike | None = None,
    tensorboard_freq: int | Literal["epoch", "batch"] = "epoch",
    cache_dir: PathLike | None = None,
    gpu: int | Sequence[int] | None = None,
    multi_gpu: int | None = None,
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] | None = None,
    workers: int = 1,
    max_queue_size: int = 4,
) -> TrainResult:
    """Train a model, or resume a run. An option left at None is the preset's.

    The result's `best` is the path of the model to use.

    Args:
        annotations: The table to learn from.
        classes: A table of `name,id`. By default, the classes in the annotations.
        add: Further annotation or label tables to learn from.
        val_annotations: Tables that pick the best epoch, and fit the scores and the threshold.
        allow_patient_overlap: Accept a patient who is in both training and validation tables.
        snapshot_path: The run's folder. By default, a new `snapshots/run-N`.
        overwrite: Replace the run in that folder, once the new one has a model.
        snapshot: Resume the run whose `last.keras` this is.
        weights: Start from `"bundled"`, a `.keras` snapshot, or a timm `.safetensors` file.
        imagenet_weights: Start from weights that are downloaded from Hugging Face: the default.
        no_weights: Start from random weights.
        freeze_backbone: Leave the ResNet as it is.
        no_attributes: Leave out the subnet for BI-RADS and density.
        no_second_stage: Train the detector alone, without a cancer score.
        second_stage_images: Fit the second stage on at most this many images.
        encoder: Take the second stage's encoder from `"bundled"`, a snapshot, or a DINOv2
            `.safetensors` file. By default it is that of `weights`, or else plain DINOv2.
        encoder_steps: Tune the encoder for this many steps before the second stage is fitted.
        preset: `"compact"`, the default, or the paper's `"martins2019"`.
        backbone: `"resnet18"`, `"resnet34"`, `"resnet50"` or `"resnet101"`.
        config: keras-retinanet's INI file of anchors and pyramid levels.
        image_min_side: Scale the breast's short side to this many pixels.
        image_max_side: But its long side to at most this many.
        no_resize: Keep the file's resolution.
        sharpen: Give blurred images the usual amount of fine detail.
        tile_size: The side of a training tile, a multiple of 32.
        detector_scale: Shrink each image by this for the detector alone, from 0.25 to 1.
        random_transform: Vary the tiles' geometry and appearance.
        augment: Further augmentations, such as `"shear+randaugment"`.
        group_method: `"none"` keeps the table's order; otherwise it is shuffled.
        seed: Decides the first weights, the order of the data and the augmentation.
        epochs: How many epochs the run has.
        steps: How many steps an epoch has.
        batch_size: How many tiles a step has, over all devices.
        lr: The highest learning rate.
        box_weight: The weight of the box loss, against the class loss.
        optimizer_clipnorm: Clip all gradients together to this norm; 0 for no clipping.
        reduce_lr_patience: Cut the rate after this many epochs without a lower loss.
        reduce_lr_factor: By this factor. Either of the two replaces the cosine decay.
        initial_epoch: Skip this many epochs of the schedule.
        time_limit: Stop after the last epoch that fits in this many minutes, to resume later.
        no_evaluation: Skip the FROC after each epoch.
        compute_val_loss: Also log the validation losses.
        weighted_average: Weight the logged mAP by the classes' sizes.
        no_snapshots: Write only the logs.
        tensorboard_dir: For TensorBoard's events. By default, inside the run's folder.
        tensorboard_freq: Log each `"epoch"`, each `"batch"`, or after this many steps.
        cache_dir: Keep the prepared images here for later runs. By default, none is kept.
        gpu: The index of the GPU to use, or several.
        multi_gpu: Mirror the network over this many GPUs; 0 for all.
        precision: Compute in float32, or in mixed precision.
        workers: How many threads make tiles.
        max_queue_size: How many batches are made ahead.

    Raises:
        InputError: An option, a table or an image cannot be used.
    """
    with options_from(workflow.TrainOptions, dict(locals())) as options:
        return workflow.train(options)
