"""The options of `evaluate`, and of scoring in any command."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mammo_retina.options.fields import (
    Fraction,
    Prevalence,
    add_option,
    annotations_option,
    classes_option,
    option,
    output_dir_option,
    overwrite_option,
)
from mammo_retina.options.models import (
    ArchitectureOverrides,
    ModelOptions,
)

_scoring = partial(option, group="scoring")


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    by: tuple[str, ...] = _scoring(
        (),
        "also score each value of this column, or by 'size'; numbers get bands, or yours as in "
        "age:50,60, or none as in year:each",
        metavar="COLUMN",
    )
    reader: tuple[str, ...] = _scoring(
        (), "compare with a reader, whose recalls this column has as 1 or 0", metavar="COLUMN"
    )
    cancer_threshold: float | None = _scoring(
        None, "an operating point for the cancer score that was chosen beforehand", metavar="X"
    )
    weight: str | None = _scoring(
        None, "the column of each exam's sampling weight", metavar="COLUMN"
    )
    prevalence: Prevalence | None = _scoring(
        None,
        "the population's share of exams with cancer, such as 0.007: it weights the cohort, and "
        "sets our model's probabilities",
        metavar="P",
    )
    iou_threshold: Fraction | None = _scoring(
        None, "the overlap above which a mark hits (default: 0.2, and 0.5 for mAP)"
    )
    centre_in_box: bool = _scoring(
        False, "count a hit where the mark's centre is in the box instead"
    )
    ignore_classes: bool = _scoring(False, "let a mark of any class hit any lesion")
    score_threshold: float | None = _scoring(None, "drop marks below this (default: keep all)")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ModelOptions, ArchitectureOverrides, ScoringOptions):
    model: Path | None = option(
        None, ".onnx, .keras or .py (default: bundled); with --detections, the model that made them"
    )
    annotations: Path = annotations_option()
    classes: Path | None = classes_option()
    add: tuple[Path, ...] = add_option()
    detections: Path | None = option(
        None, "score this table of marks or of scores, instead of running a model"
    )
    compare: tuple[Path, ...] = option(
        (), "a further model, 'bundled' or saved results, for paired differences", metavar="MODEL"
    )
    scores: dict[str, Path] | None = option(
        None,
        "a table with a score for each image, breast or exam; no model runs unless one is named",
        metavar="NAME=TABLE",
    )
    output_dir: Path | None = output_dir_option(None)
    overwrite: bool = overwrite_option()
    no_overlays: bool = option(False, "draw no pictures of the marks")
    save_path: Path | None = option(None, "put those pictures here, instead of in overlays/")
    report: bool = option(False, "also write the review page, report.html")
    small_report: bool = option(False, "write that page with reduced pictures only, to save disk")

    def __post_init__(self) -> None:
        object.__setattr__(self, "report", self.report or self.small_report)
