"""An assessment as the long table of `metrics.csv`."""

from collections.abc import Iterator, Sequence

from mammo_retina.datasets.table import Cell
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import Estimate
from mammo_retina.evaluation.measures import FrocMeasures, PointMeasures
from mammo_retina.evaluation.scorecard import Scorecard

TEXT_COLUMNS = ("cohort", "model", "section", "metric", "column", "group")
_COUNTS = ("patients", "images", "lesions", "positives", "negatives")
_DIFFERENCE = ("difference", "difference_low", "difference_high")


def table_columns(assessment: Assessment) -> tuple[str, ...]:
    own = (*TEXT_COLUMNS, *_COUNTS, "value", "low", "high", "is_lower_bound")
    paired = (*_DIFFERENCE, "p_value") if assessment.others or assessment.rules.readers else ()
    return (*own, *paired, "threshold")


def table_rows(assessment: Assessment) -> Iterator[dict[str, Cell]]:
    """A row for each metric of each group of each model.

    The rows of a later model also hold the headline model's figure minus its own.
    """
    cohort = assessment.title.lower() or "headline"
    yield from _rows(cohort, assessment.card)
    for other in assessment.others:
        yield from _rows(cohort, other, assessment.card)
    if assessment.seen:
        yield from _rows("seen", assessment.seen)


def _rows(
    cohort: str, card: Scorecard, headline: Scorecard | None = None
) -> Iterator[dict[str, Cell]]:
    firsts = headline.sections if headline else {}
    for section, groups in card.sections.items():
        for group, measures in groups.items():
            differences = firsts[section][group].minus(measures) if section in firsts else {}
            for name, estimate in () if measures.is_empty else measures.estimates.items():
                metric = name
                if isinstance(measures, FrocMeasures):
                    metric = "mean_sensitivity" if name == "mean" else f"sensitivity_at_{name}_fppi"
                labels = cohort, card.name, section, metric, *group
                row: dict[str, Cell] = dict(zip(TEXT_COLUMNS, labels, strict=True))
                row |= measures.counts
                row |= _cells(("value", "low", "high"), estimate)
                row["is_lower_bound"] = int(name in measures.lower_bounds)
                if isinstance(measures, PointMeasures):
                    row["threshold"] = measures.threshold
                if estimate.is_difference:
                    row["p_value"] = estimate.p_value
                if difference := differences.get(name):
                    row |= _cells(_DIFFERENCE, difference) | {"p_value": difference.p_value}
                yield row


def _cells(columns: Sequence[str], estimate: Estimate) -> dict[str, Cell]:
    return dict(zip(columns, (estimate.value, *estimate.interval), strict=True))
