"""`mammo_retina.evaluate`."""

from collections.abc import Sequence
from contextlib import ExitStack

from mammo_retina.api.arguments import PathLike, TableLike, documented, options_from
from mammo_retina.api.predicting import Prediction, as_saved_run
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows import evaluate as workflow
from mammo_retina.workflows.scoring import Evaluation


@documented(EvaluateOptions)
def evaluate(
    annotations: TableLike,
    model: PathLike | None = None,
    *,
    classes: TableLike | None = None,
    add: TableLike | Sequence[TableLike] = (),
    detections: TableLike | Prediction | None = None,
    compare: TableLike | Prediction | None = None,
    by: str | Sequence[str] = (),
    iou_threshold: float | None = None,
    centre_in_box: bool = False,
    ignore_classes: bool = False,
    score_threshold: float | None = None,
    output_dir: PathLike | None = None,
    overwrite: bool = False,
    no_overlays: bool = False,
    save_path: PathLike | None = None,
    report: bool = False,
    backbone: str | None = None,
    config: PathLike | None = None,
    single_view: bool = False,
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
    """Score a model, or saved results, against the truth. An option left at None is the model's.

    Boxes give the FROC, and labels give the AUC for cancer. The result's `metrics` has both.
    `detections` and `compare` also take what `predict` returned.
    Without `output_dir`, nothing is written.

    Raises:
        InputError: An option, the model or a table cannot be used.
    """
    arguments = dict(locals())
    with ExitStack() as temporary:
        for name in ("detections", "compare"):
            if isinstance(found := arguments[name], Prediction):
                arguments[name] = temporary.enter_context(as_saved_run(found, name))
        options = temporary.enter_context(options_from(EvaluateOptions, arguments))
        return workflow.evaluate(options)
