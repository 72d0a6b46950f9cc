"""`mammo_retina.predict`."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from mammo_retina.api.arguments import PathLike, TableLike, documented, options_from
from mammo_retina.atomic import write_json
from mammo_retina.datasets.results import BREASTS, CANDIDATES, DETECTIONS, IMAGES, ResultTables
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.options.predict import PredictOptions
from mammo_retina.workflows import predict as workflow
from mammo_retina.workflows.run_record import RUN_RECORD, RunRecord, describe_run


class Prediction:
    """What `predict` found. Each DataFrame has the columns of the file of its name.

    Paths are absolute, identifiers are text, and an empty cell is a missing value.
    """

    def __init__(
        self, results: Sequence[ExamResult], summary: workflow.PredictionSummary, record: RunRecord
    ) -> None:
        self._results, self._summary, self._record = results, summary, record

    @property
    def threshold(self) -> float:
        """The lowest score that `detections` holds."""
        return self._summary.threshold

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

    def __repr__(self) -> str:
        summary = self._summary
        images = ", ".join(f"{summary.images[status]} {status}" for status in Status)
        return f"<Prediction: {summary.marks} marks in {summary.exams} exams; images: {images}>"


@contextmanager
def as_saved_run(found: Prediction, name: str) -> Iterator[Path]:
    """Its `detections.csv`, among the run's other tables, in a temporary folder called `name`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, name)
        with ResultTables().writing(folder) as tables:
            for result in found._results:
                tables.add(result)
        write_json(folder / RUN_RECORD, found._record)
        yield folder / DETECTIONS


@documented(PredictOptions)
def predict(
    paths: TableLike | Iterable[TableLike],
    *,
    model: PathLike | None = None,
    score_threshold: float | None = None,
    outline: bool = False,
    outline_model: PathLike | None = None,
    output_dir: PathLike | None = None,
    overwrite: bool = False,
    no_overlays: bool = False,
    report: bool = False,
    dicom: bool = False,
    cad_sr: bool = False,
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
) -> Prediction:
    """Find masses, and score each breast for cancer. An option left at None is the model's own.

    An image that cannot be analysed raises no error: `images` gives its status and the reason.
    Without `output_dir`, nothing is written.

    Raises:
        InputError: An option, the model or a table cannot be used, or no image was analysed.
    """
    with options_from(PredictOptions, dict(locals())) as options:
        results: list[ExamResult] = []
        summary = workflow.predict(options, results.append)
        # Its paths count from a folder as deep as the one in which `as_saved_run` puts it.
        folder = Path(tempfile.gettempdir(), "scratch", "name")
        facts = {"threshold": summary.threshold}
        record = describe_run(folder, "predict", replace(options, paths=()), facts=facts)
    return Prediction(results, summary, record)
