"""`mammo_retina.predict`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd

from mammo_retina.api.arguments import (
    ModelLike,
    PathLike,
    TableLike,
    documented,
    options_from,
    with_stand_ins,
)
from mammo_retina.datasets.results import BREASTS, CANDIDATES, DETECTIONS, EXAMS, IMAGES
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.options.predict import PredictOptions
from mammo_retina.workflows import predict as workflow
from mammo_retina.workflows.result_origin import Origin
from mammo_retina.workflows.saved_results import SavedResults


class Prediction:
    """What `predict` found. Each DataFrame has the columns of the file of its name.

    Paths are absolute, identifiers are text, and an empty cell is a missing value.
    """

    def __init__(
        self, results: Sequence[ExamResult], summary: workflow.PredictionSummary, model: Path | None
    ) -> None:
        self._results, self._summary, self._model = results, summary, model

    @property
    def threshold(self) -> float:
        """The score from which `detections` holds marks; the lowest, if each class has its own."""
        return self._summary.model.threshold

    @cached_property
    def detections(self) -> pd.DataFrame:
        """A row for each mark, and one without a box for each analysed image that has none."""
        return self._summary.tables.frame(DETECTIONS, self._results)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """The same, with the marks below the threshold too."""
        return self._summary.tables.frame(CANDIDATES, self._results)

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row for each image: its identity, its `status` and, if not analysed, the `reason`."""
        return self._summary.tables.frame(IMAGES, self._results)

    @cached_property
    def breasts(self) -> pd.DataFrame:
        """A row for each breast, with its `mass_score` and `cancer_score`."""
        return self._summary.tables.frame(BREASTS, self._results)

    @cached_property
    def exams(self) -> pd.DataFrame:
        """A row for each exam, with its `cancer_score` and `density`."""
        return self._summary.tables.frame(EXAMS, self._results)

    def __repr__(self) -> str:
        summary = self._summary
        marks = f"{summary.marks} marks in" if summary.searched_images else "scores for"
        images = ", ".join(f"{summary.images[status]} {status}" for status in Status)
        return f"<Prediction: {marks} {summary.exams} exams; images: {images}>"


def as_saved_results(found: Prediction) -> SavedResults:
    origin = Origin.of_model(found._model, found._summary.model.file_digest)
    return SavedResults.of_run(Path(), found._results, origin)


@documented(PredictOptions)
def predict(
    paths: TableLike | Iterable[TableLike],
    *,
    model: ModelLike | None = None,
    score_threshold: float | None = None,
    prevalence: float | None = None,
    outline: bool = False,
    outline_model: PathLike | None = None,
    output_dir: PathLike | None = None,
    overwrite: bool = False,
    no_overlays: bool = False,
    report: bool = False,
    small_report: bool = False,
    dicom: bool = False,
    cad_sr: bool = False,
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
) -> Prediction:
    """Find masses, and score each breast for cancer. An option left at None is the model's own.

    `model` may also be any object with a method `score_image` or `score_exam`.
    An image that cannot be analysed raises no error: `images` gives its status and the reason.
    Without `output_dir`, nothing is written.

    Raises:
        InputError: An option, the model or a table cannot be used, or no image was analysed.
    """
    arguments = dict(locals())
    in_memory: dict[Path, object] = {}
    arguments["model"] = with_stand_ins(model, "model", in_memory)
    results: list[ExamResult] = []
    with options_from(PredictOptions, arguments) as options:
        summary = workflow.predict(options, results.append, in_memory)
    return Prediction(results, summary, options.model)
