"""`mammo_retina.evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from mammo_retina.api.arguments import (
    ModelLike,
    PathLike,
    TableLike,
    documented,
    options_from,
    with_stand_ins,
)
from mammo_retina.api.predicting import Prediction, as_saved_results
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows import evaluate as workflow
from mammo_retina.workflows.scoring import Evaluation

Compared = ModelLike | TableLike | Prediction


@documented(EvaluateOptions)
def evaluate(
    annotations: TableLike,
    model: ModelLike | None = None,
    *,
    classes: TableLike | None = None,
    add: TableLike | Sequence[TableLike] = (),
    detections: TableLike | Prediction | None = None,
    compare: Compared | Sequence[Compared] = (),
    scores: Mapping[str, TableLike | Prediction] | None = None,
    by: str | Sequence[str] = (),
    reader: str | Sequence[str] = (),
    cancer_threshold: float | None = None,
    weight: str | None = None,
    prevalence: float | None = None,
    iou_threshold: float | None = None,
    centre_in_box: bool = False,
    ignore_classes: bool = False,
    score_threshold: float | None = None,
    output_dir: PathLike | None = None,
    overwrite: bool = False,
    no_overlays: bool = False,
    save_path: PathLike | None = None,
    report: bool = False,
    small_report: bool = False,
    backbone: str | None = None,
    config: PathLike | None = None,
    single_view: bool = False,
    combine: Literal["mean", "max"] = "mean",
    force: bool = False,
    tiled: bool | None = None,
    flip: bool | None = None,
    no_rescore: bool = False,
    nms_threshold: float | None = None,
    max_detections: int | None = None,
    image_min_side: int | None = None,
    image_max_side: int | None = None,
    no_resize: bool = False,
    sharpen: bool | None = None,
    gpu: int | Sequence[int] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Score models or saved results against the truth. An option left at None is the model's.

    Boxes give the FROC, and labels give the AUC for cancer. The result's `metrics` has both.
    `model` and `compare` also take any object with a method `score_image` or `score_exam`.
    `detections`, `compare` and `scores` also take what `predict` returned.
    Without `output_dir`, nothing is written.

    Raises:
        InputError: An option, the model or a table cannot be used.
    """
    arguments = dict(locals())
    in_memory: dict[Path, object] = {}
    for name in ("model", "detections", "compare", "scores"):
        arguments[name] = with_stand_ins(arguments[name], name, in_memory)
    for path, given in in_memory.items():
        in_memory[path] = as_saved_results(given) if isinstance(given, Prediction) else given
    with options_from(EvaluateOptions, arguments) as options:
        return workflow.evaluate(options, in_memory)
