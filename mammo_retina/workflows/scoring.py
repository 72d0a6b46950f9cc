"""Scoring results that are already made, and writing what `evaluate` and `cross-validate` give."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from mammo_retina import __version__
from mammo_retina.atomic import replacing, write_json
from mammo_retina.datasets.import_flow import ImportFlow
from mammo_retina.datasets.results import BREASTS, DETECTIONS, EXAMS, IMAGES
from mammo_retina.datasets.table import column_name, write_table
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.result import ExamResult
from mammo_retina.errors import InputError
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.exam_columns import Exams, check_exam_columns
from mammo_retina.evaluation.groups import check_columns
from mammo_retina.evaluation.matching import HitRule
from mammo_retina.evaluation.metrics import metrics_of
from mammo_retina.evaluation.precision import MAP_IOU
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.evaluation.scorecard import Rules
from mammo_retina.model_files.seen import Exposure
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.reporting import figures
from mammo_retina.reporting.console import as_text
from mammo_retina.reporting.metrics_table import TEXT_COLUMNS, table_columns, table_rows
from mammo_retina.reporting.scored_tables import ScoredTables
from mammo_retina.reporting.summary import summary_page

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

METRICS, METRICS_TABLE, SUMMARY = "metrics.json", "metrics.csv", "summary.html"
SCORED_TABLES = (DETECTIONS, IMAGES, BREASTS, EXAMS)
# What `write_scores` may write besides those tables, as patterns for `output_folder`.
SCORE_FILES = (METRICS, METRICS_TABLE, SUMMARY, *figures.FIGURE_FILES)


class Evaluation:
    """The scores of one or more models on an annotated table. Printing it gives the main ones.

    Attributes:
        errors: How many images failed while the model ran.
    """

    def __init__(self, assessment: Assessment, run: Mapping[str, Any], errors: int = 0) -> None:
        self._assessment, self.errors = assessment, errors
        self._run = {"version": __version__, **run}

    def __repr__(self) -> str:
        return as_text(self._assessment)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds. A figure that cannot be computed is None."""
        content = msgspec.json.encode({**metrics_of(self._assessment), "run": self._run})
        return msgspec.json.decode(content, type=dict[str, Any])

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each metric of each group and model, with its interval, as in `metrics.csv`."""
        import pandas as pd

        columns = table_columns(self._assessment)
        frame = pd.DataFrame(table_rows(self._assessment), columns=columns)
        return frame.astype(dict.fromkeys(TEXT_COLUMNS, "str"))

    @cached_property
    def detections(self) -> "pd.DataFrame":
        """Every mark that was scored, with its `outcome`: hit, false or ignored."""
        return ScoredTables(self._assessment).frame(DETECTIONS)

    @cached_property
    def breasts(self) -> "pd.DataFrame":
        """A row for each breast, with its `cancer` label, each model's score and your columns."""
        return ScoredTables(self._assessment).frame(BREASTS)

    @cached_property
    def exams(self) -> "pd.DataFrame":
        """A row for each exam, with its `cancer` label, each model's score and your columns."""
        return ScoredTables(self._assessment).frame(EXAMS)

    @cached_property
    def images(self) -> "pd.DataFrame":
        """A row for each image, with its `status`, and whether the model has `seen` its patient."""
        return ScoredTables(self._assessment).frame(IMAGES)

    @cached_property
    def curves(self) -> dict[str, "pd.DataFrame"]:
        """The points of each figure's curves, by its name, such as `roc` or `triage`."""
        import pandas as pd

        drawn = figures.all_figures(self._assessment)
        return {one.name: pd.DataFrame(one.plot.points()) for one in drawn if one.plot.curves}

    def plot_flow(self) -> "Figure":
        """The flow diagram, from the import's files down to the scored cases."""
        return figures.flow_figure(self._assessment)

    def plot_froc(self, by: str | None = None) -> "Figure":
        """The FROC with its 95 % band.

        Args:
            by: Draw a curve for each group of this column: density, or one passed to `evaluate`.
        """
        return figures.froc_figure(self._assessment, by and column_name(by))

    def plot_roc(
        self, by: str | None = None, *, cases: Literal["breast", "exam"] | None = None
    ) -> "Figure":
        """The ROC for cancer with its 95 % band.

        Args:
            by: As for `plot_froc`.
            cases: What is counted. The figure of exams also has each reader's point.
        """
        if cases not in (None, "breast", "exam"):
            raise InputError(f"cases must be 'breast' or 'exam', not {cases!r}")
        return figures.roc_figure(self._assessment, by and column_name(by), cases)

    def plot_precision_recall(self, by: str | None = None) -> "Figure":
        """The PPV against the sensitivity.

        Args:
            by: As for `plot_froc`.
        """
        return figures.precision_recall_figure(self._assessment, by and column_name(by))

    def plot_triage(self) -> "Figure":
        """The share of cancers missed against the share of exams left unread."""
        return figures.triage_figure(self._assessment)

    def plot_calibration(self, by: str | None = None) -> "Figure":
        """The share of breasts with cancer against their scores.

        Args:
            by: As for `plot_froc`.
        """
        return figures.calibration_figure(self._assessment, by and column_name(by))


def assess(
    images: Sequence[AnnotatedImage],
    models: Sequence[Predictions],
    options: ScoringOptions,
    imports: Sequence[ImportFlow] = (),
) -> Assessment:
    """Score every model on the same cases. The first is the headline, and each has its own name."""
    return Assessment(images, models, _rules(options), group_columns(options), imports)


def check_scoring(
    images: Sequence[AnnotatedImage], options: ScoringOptions, exams: Exams = ()
) -> None:
    """Raise `InputError` for a column that the options name and that cannot be used."""
    check_columns(images, group_columns(options))
    rules = _rules(options)
    if rules.readers or rules.weight:
        check_exam_columns(exams or group_into_exams(images), rules.readers, rules.weight)
    needs_labels = rules.readers or rules.prevalence or rules.cancer_threshold is not None
    if needs_labels and all(image.cancer is None for image in images):
        raise InputError("--reader, --prevalence and --cancer-threshold need cancer labels")


def _rules(options: ScoringOptions) -> Rules:
    given, lowest = options.iou_threshold, options.score_threshold
    return Rules(
        HitRule(
            HitRule.iou_threshold if given is None else given,
            options.centre_in_box,
            options.ignore_classes,
        ),
        MAP_IOU if given is None else given,
        -math.inf if lowest is None else lowest,
        options.cancer_threshold,
        tuple(dict.fromkeys(map(column_name, options.reader))),
        column_name(options.weight or ""),
        options.prevalence,
    )


def group_columns(options: ScoringOptions) -> list[str]:
    return list(dict.fromkeys(map(column_name, options.by)))


def score_results(
    images: Sequence[AnnotatedImage],
    results: Sequence[ExamResult],
    options: ScoringOptions,
    *,
    name: str,
    exposures: Mapping[Path, Exposure] | None = None,
    folder: Path | None = None,
    run: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score a result for every image, each exam at its own threshold.

    Args:
        name: What the outputs call the model.
        exposures: By image, what the model that judged it had seen of its patient.
        folder: Where to write `SCORE_FILES` and `SCORED_TABLES`. The caller has locked it.
        run: What `metrics.json` is to say of the run, beside the version.
    """
    check_scoring(images, options)
    seen = {path: how for path, how in (exposures or {}).items() if how is not Exposure.UNSEEN}
    assessment = assess(images, [Predictions(name, results, seen)], options)
    evaluation = Evaluation(assessment, run or {})
    if folder:
        write_scores(folder, assessment, evaluation.metrics)
        ScoredTables(assessment).write(folder, SCORED_TABLES)
    return evaluation


def write_scores(
    folder: Path, assessment: Assessment, metrics: Mapping[str, Any], review_page: str = ""
) -> None:
    """`review_page` is the name of a file in the folder, for the summary to link to."""
    write_json(folder / METRICS, metrics)
    write_table(folder / METRICS_TABLE, table_columns(assessment), table_rows(assessment))
    drawn = list(figures.all_figures(assessment))
    for figure in drawn:
        figure.save(folder)
    with replacing(folder / SUMMARY) as scratch:
        page = summary_page(assessment, drawn, metrics["run"], review_page)
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")
