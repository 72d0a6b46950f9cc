"""An assessment as a long table, and as text for the terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence

from mammo_retina.datasets.table import Cell
from mammo_retina.domain.detection import thresholds_in_words
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import UNDEFINED, Estimate
from mammo_retina.evaluation.groups import CLASS, MAX_RESAMPLED_GROUPS, UNKNOWN
from mammo_retina.evaluation.measures import ALL, FrocMeasures, GroupName, Measures
from mammo_retina.evaluation.scorecard import Scorecard

TEXT_COLUMNS = ("cohort", "model", "section", "metric", "column", "group")
_COUNTS = ("patients", "images", "lesions", "positives", "negatives")
_DIFFERENCE = ("difference", "difference_low", "difference_high")

SECTION_TITLES = {
    "cancer.breast": "Cancer, for each breast",
    "cancer.exam": "Cancer, for each exam",
    "froc": "Sensitivity by false positives per image",
    "either_view": "Sensitivity in either view, by false positives per image",
    "operating_point": "At the threshold",
    "map": "Average precision",
    "attributes.birads": "BI-RADS of the lesions that were hit",
    "attributes.density": "Density, at the lesions that were hit",
}
_NAMES = {
    "auc": "AUC",
    "sensitivity_at_90_specificity": "sensitivity at 90 % specificity",
    "specificity_at_90_sensitivity": "specificity at 90 % sensitivity",
    "brier_score": "Brier score",
    "fppi": "false positives per image",
    "normal_exams_marked": "share of normal exams with a mark",
    "median_baseline_error": "error of guessing the median",
    "positives": "with cancer",
    "negatives": "without",
    "without_score": "no score",
}
_SHORT_NAMES = {
    "sensitivity_at_90_specificity": "sens. at 90 % spec.",
    "specificity_at_90_sensitivity": "spec. at 90 % sens.",
}


def table_columns(assessment: Assessment) -> tuple[str, ...]:
    own = (*TEXT_COLUMNS, *_COUNTS, "value", "low", "high", "is_lower_bound")
    return (*own, *_DIFFERENCE, "p_value") if assessment.others else own


def table_rows(assessment: Assessment) -> Iterator[dict[str, Cell]]:
    """A row for each metric of each group of each model, as in `metrics.csv`.

    The rows of a later model also hold the headline model's figure minus its own.
    """
    cohort = assessment.title.lower() or "headline"
    yield from _rows(cohort, assessment.card)
    for other in assessment.others:
        yield from _rows(cohort, other, assessment.card)
    if assessment.seen:
        yield from _rows("seen", assessment.seen)


def heading(assessment: Assessment) -> str:
    others = ", ".join(card.name for card in assessment.others)
    against = f" against {others}" if others else ""
    return f"{assessment.title or 'Scores'} of {assessment.card.name}{against}"


def compared_in(assessment: Assessment, section: str) -> list[Scorecard]:
    """The later models that have a paired difference from the headline model in a section."""
    first, *later = assessment.cards_with(section)
    return later if first is assessment.card else []


def shown_groups(assessment: Assessment, section: Mapping[GroupName, Measures]) -> list[GroupName]:
    """Density is left out where nobody asked for it and no image has one."""
    known = {column for column, value in section if value != UNKNOWN}
    return [group for group in section if group[0] in {*known, *assessment.columns}]


def group_label(group: GroupName) -> str:
    return " ".join(group).strip()


def in_words(name: str) -> str:
    """A metric or a count, as a heading."""
    return _NAMES.get(name, name.replace("_", " "))


def lower_bounds(*measures: Measures) -> set[str]:
    return {name for one in measures if isinstance(one, FrocMeasures) for name in one.lower_bounds}


def decimal(value: float, sign: str = "") -> str:
    return "-" if math.isnan(value) else f"{value:{sign}.3f}"


def interval_text(estimate: Estimate) -> str:
    low, high = estimate.interval
    return "-" if math.isnan(low) else f"{low:.3f} to {high:.3f}"


def threshold_text(card: Scorecard) -> str:
    if any(map(math.isnan, (card.threshold, *card.class_thresholds.values()))):
        return "each fold's own threshold"
    return thresholds_in_words(card.threshold, card.class_thresholds)


def as_text(assessment: Assessment) -> str:
    blocks = [heading(assessment)]
    for section in ("cancer.breast", "cancer.exam", "froc"):
        if assessment.cards_with(section):
            rule = f" ({assessment.card.rules.hit})" if section == "froc" else ""
            table = _aligned(list(_text_rows(assessment, section)))
            blocks.append(f"{SECTION_TITLES[section]}{rule}\n{table}")
    for card in assessment.cards_with("froc"):
        whose = [f"The marks of {card.name}"] if assessment.others else []
        blocks.append("\n".join([*whose, *_remarks(card)]))
    return "\n\n".join([*blocks, *filter(None, ["\n".join(assessment.caveats)])])


def _rows(
    cohort: str, card: Scorecard, headline: Scorecard | None = None
) -> Iterator[dict[str, Cell]]:
    firsts = headline.sections if headline else {}
    for section, groups in card.sections.items():
        for group, measures in groups.items():
            differences = firsts[section][group].minus(measures) if section in firsts else {}
            for name, estimate in measures.estimates.items():
                metric = name
                if isinstance(measures, FrocMeasures):
                    metric = "mean_sensitivity" if name == "mean" else f"sensitivity_at_{name}_fppi"
                labels = cohort, card.name, section, metric, *group
                row: dict[str, Cell] = dict(zip(TEXT_COLUMNS, labels, strict=True))
                row |= measures.counts
                row |= _cells(("value", "low", "high"), estimate)
                row["is_lower_bound"] = int(name in lower_bounds(measures))
                if difference := differences.get(name):
                    row |= _cells(_DIFFERENCE, difference) | {"p_value": difference.p_value}
                yield row


def _cells(columns: Sequence[str], estimate: Estimate) -> dict[str, Cell]:
    return dict(zip(columns, (estimate.value, *estimate.interval), strict=True))


def _text_rows(assessment: Assessment, section: str) -> Iterator[list[str]]:
    """The models, their differences, and then the groups of the first model that is here.

    The last metric of a row is the main one, and has its interval beside it.
    """
    cards = assessment.cards_with(section)
    first, groups = cards[0], cards[0].sections[section]
    is_froc = section == "froc"
    counts = ("images", "lesions") if is_froc else ("positives", "negatives")
    metrics = list(groups[ALL].estimates) if is_froc else [*_SHORT_NAMES, "auc"]

    def row(label: str, measures: Measures) -> list[str]:
        bounds, estimates = lower_bounds(measures), measures.estimates
        values = (f"{'>=' * (m in bounds)}{decimal(estimates[m].value)}" for m in metrics)
        sizes = (str(measures.counts[count]) for count in counts)
        return [label, *sizes, *values, interval_text(estimates[metrics[-1]])]

    headings = (_SHORT_NAMES.get(name) or in_words(name) for name in (*counts, *metrics))
    yield ["", *headings, "95 % interval"]
    for card in cards:
        yield row(card.name if assessment.others else "all", card.sections[section][ALL])
    for other in compared_in(assessment, section):
        label = f"{first.name} minus {other.name}"
        yield from _difference_rows(label, groups[ALL], other.sections[section][ALL], metrics)
    whose = f"{first.name}: " if assessment.others else ""
    for group in shown_groups(assessment, groups):
        if group != ALL and len(first.grouping.columns[group[0]]) <= MAX_RESAMPLED_GROUPS:
            yield row(whose + group_label(group), groups[group])
    if is_froc:
        yield row(f"{whose}in either view", first.either_view[ALL])
    if assessment.seen and section in assessment.seen.sections:
        yield row(f"{whose}seen, apart", assessment.seen.sections[section][ALL])


def _difference_rows(
    label: str, first: Measures, second: Measures, metrics: Sequence[str]
) -> Iterator[list[str]]:
    """Past the end of a curve, a difference would only show where its table was cut."""
    unmeasured = lower_bounds(first, second)
    differences = [
        UNDEFINED if name in unmeasured else first.estimates[name] - second.estimates[name]
        for name in metrics
    ]
    values = (decimal(difference.value, "+") for difference in differences)
    yield [label, "", "", *values, interval_text(differences[-1])]
    yield ["  p-value", "", "", *(decimal(difference.p_value) for difference in differences), ""]


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for label, *cells in rows
    )


def _remarks(card: Scorecard) -> Iterator[str]:
    point = card.operating_point[ALL]
    values = {name: estimate.value for name, estimate in point.estimates.items()}
    yield f"At scores from {threshold_text(card)}: {_point_text(point)}"
    if len(classes := card.grouping.of_lesions.get(CLASS, ())) <= MAX_RESAMPLED_GROUPS:
        for name in classes:
            yield f"  {name}: {_point_text(card.operating_point[CLASS, name])}"
    if point.counts["normal_images"]:
        yield f"Marks per normal image: {values['marks_per_normal_image']:.2f}"
    if exams := point.counts["normal_exams"]:
        yield f"Normal exams with any mark: {values['normal_exams_marked']:.0%} of {exams}"
    mean = card.precision[ALL].estimates["mean"].value
    yield f"mAP at IoU {card.rules.map_iou:g}: {decimal(mean)}"
    for name, errors in card.attributes.items():
        error, baseline = (estimate.value for estimate in errors.estimates.values())
        yield (
            f"Mean error of {name} on {errors.counts['lesions']} hits: {error:.2f} "
            f"(always guessing the median: {baseline:.2f})"
        )


def _point_text(point: Measures) -> str:
    sensitivity, fppi = (decimal(point.estimates[name].value) for name in ("sensitivity", "fppi"))
    return f"sensitivity {sensitivity}, {fppi} false positives per image"
