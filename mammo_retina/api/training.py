"""`mammo_retina.train`."""

from collections.abc import Sequence
from typing import Literal

from mammo_retina.api.arguments import PathLike, TableLike, documented, options_from
from mammo_retina.options.training import TrainOptions
from mammo_retina.workflows import train as workflow
from mammo_retina.workflows.training_run import TrainResult


@documented(TrainOptions)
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
    freeze_batch_norm: bool | None = None,
    no_attributes: bool = False,
    no_second_stage: bool = False,
    second_stage_images: int | None = None,
    encoder: PathLike | None = None,
    encoder_steps: int | None = None,
    whole_breast: bool | None = None,
    breast_size: int | None = None,
    breast_blocks: int | None = None,
    confounder: str | None = None,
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

    Raises:
        InputError: An option, a table or an image cannot be used.
    """
    with options_from(TrainOptions, dict(locals())) as options:
        return workflow.train(options)
