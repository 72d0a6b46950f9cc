"""An assessment as text for the terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import UNDEFINED
from mammo_retina.evaluation.groups import CLASS, MAX_RESAMPLED_GROUPS
from mammo_retina.evaluation.measures import ALL, Measures
from mammo_retina.evaluation.scorecard import Scorecard
from mammo_retina.reporting.findings import findings_of
from mammo_retina.reporting.wording import (
    SECTION_TITLES,
    decimal,
    heading,
    in_words,
    interval_text,
    threshold_text,
)

_WIDTH = 100
_SHORT_NAMES = {
    "sensitivity_at_90_specificity": "sens. at 90 % spec.",
    "specificity_at_90_sensitivity": "spec. at 90 % sens.",
}


def as_text(assessment: Assessment) -> str:
    blocks = [heading(assessment), "\n".join(_findings(assessment))]
    for section in ("cancer.breast", "cancer.exam", "froc"):
        if assessment.cards_with(section):
            rule = f" ({assessment.card.rules.hit})" if section == "froc" else ""
            doubt = " (not fair here)" * bool(section == "cancer.exam" and assessment.exam_warning)
            table = _aligned(list(_text_rows(assessment, section)))
            blocks.append(f"{SECTION_TITLES[section]}{rule}{doubt}\n{table}")
    for card in assessment.cards_with("froc"):
        whose = [f"The marks of {card.name}"] if assessment.others else []
        blocks.append("\n".join([*whose, *_remarks(card)]))
    return "\n\n".join([*blocks, *filter(None, ["\n".join(assessment.caveats)])])


def _findings(assessment: Assessment) -> Iterator[str]:
    for topic, sentences, note, changes in findings_of(assessment):
        yield topic
        for sentence in (*sentences, *changes, note):
            yield from textwrap.wrap(
                sentence,
                _WIDTH,
                initial_indent="  ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )


def _text_rows(assessment: Assessment, section: str) -> Iterator[list[str]]:
    """The models, their differences, and then the groups of the first model that is here.

    The last metric of a row is the main one, and has its interval beside it.
    """
    cards = assessment.cards_with(section)
    first, groups = cards[0], cards[0].sections[section]
    is_froc = section == "froc"
    counts = ("images", "lesions") if is_froc else ("positives", "negatives")
    metrics = list(groups[ALL].estimates) if is_froc else [*_SHORT_NAMES, "auc"]

    def row(label: str, measures: Measures, is_group: bool = False) -> list[str]:
        bounds, estimates = measures.lower_bounds, measures.estimates
        values = (f"{'>=' * (m in bounds)}{decimal(estimates[m].value)}" for m in metrics)
        sizes = (str(measures.counts[count]) for count in counts)
        if is_group and measures.is_handful and not is_froc:
            return [label, *sizes, *"-" * len(metrics), "too few cases"]
        return [label, *sizes, *values, interval_text(estimates[metrics[-1]])]

    headings = (_SHORT_NAMES.get(name) or in_words(name) for name in (*counts, *metrics))
    yield ["", *headings, "95 % interval"]
    for card in cards:
        yield row(card.name if assessment.others else "all", card.sections[section][ALL])
    for other in assessment.compared_in(section):
        label = f"{first.name} minus {other.name}"
        yield from _difference_rows(label, groups[ALL], other.sections[section][ALL], metrics)
    whose = f"{first.name}: " if assessment.others else ""
    for group in assessment.shown_groups(groups):
        if len(first.grouping.columns[group[0]]) <= MAX_RESAMPLED_GROUPS:
            yield row(whose + first.grouping.label_of(group), groups[group], is_group=True)
    if is_froc:
        yield row(f"{whose}in either view", first.either_view[ALL])
    if assessment.seen and section in assessment.seen.sections:
        yield row(f"{whose}seen, apart", assessment.seen.sections[section][ALL])


def _difference_rows(
    label: str, first: Measures, second: Measures, metrics: Sequence[str]
) -> Iterator[list[str]]:
    """Past the end of a curve, a difference would only show where its table was cut."""
    unmeasured = {*first.lower_bounds, *second.lower_bounds}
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
