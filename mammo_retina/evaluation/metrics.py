"""An assessment as the content of `metrics.json`. An undefined figure is NaN, and null there."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from mammo_retina.evaluation.assessment import Assessment, caveats_of, cohort_counts, title_of
from mammo_retina.evaluation.bootstrap import Estimate
from mammo_retina.evaluation.flow import flow_of
from mammo_retina.evaluation.groups import CLASS
from mammo_retina.evaluation.measures import (
    ALL,
    FPPI_NAMES,
    FrocMeasures,
    GroupName,
    Measures,
    PointMeasures,
    ReaderMeasures,
    RocMeasures,
)
from mammo_retina.evaluation.rule_texts import rules_of
from mammo_retina.evaluation.scorecard import Scorecard

Metrics = dict[str, Any]
Item = TypeVar("Item")


def metrics_of(assessment: Assessment) -> Metrics:
    """The top level is the headline model's, with the caveats and counts of the whole study."""
    card = assessment.card
    models = {one.name: _model(one) for one in assessment.cards}
    for other in assessment.others:
        models[other.name]["comparison"] = _comparison(card, other)
    if seen := assessment.seen:
        models[card.name]["seen"] = {"cohort": cohort_counts(seen), **_scores(seen)}
    metrics = models[card.name] | {"caveats": assessment.caveats, "cohort": assessment.counts}
    if assessment.others:
        metrics["comparison"] = models[assessment.others[0].name]["comparison"]
    return metrics | {"flow": flow_of(assessment), "models": models, "rules": rules_of(assessment)}


def _model(card: Scorecard) -> Metrics:
    return {
        "title": title_of(card) or None,
        "scored": card.name,
        "caveats": list(caveats_of(card)),
        "hit_rule": str(card.rules.hit),
        "intervals": "95 %, over patients; see rules.intervals",
        "searches_for": sorted(card.predictions.classes),
        "weighting": {"column": card.rules.weight or None, "prevalence": card.rules.prevalence},
        "cohort": cohort_counts(card),
        "join": card.predictions.join and dict(card.predictions.join),
        **_scores(card),
    }


def _scores(card: Scorecard) -> Metrics:
    """A part that the truth or the model cannot give is None."""
    scores: Metrics = dict.fromkeys(("cancer", "froc", "either_view", "operating_point", "map"))
    # Scripts can rely on these keys, whose figures are null without labels.
    no_labels = {"auc": None, "interval": [None, None], "positives": 0, "negatives": 0}
    cancer = card.cancer
    breast, exam = (_with_groups(s, _roc) if s else no_labels for s in (card.breast, card.exam))
    scores["cancer"] = {
        "ranked_by": card.predictions.ranked_by,
        "breast": breast | {"at_threshold": _at_threshold(cancer.breast_at_threshold)},
        "exam": exam
        | {
            "at_threshold": _at_threshold(cancer.exam_at_threshold),
            "correct_side": _plain(cancer.correct_side[ALL]) if cancer.correct_side else None,
            "chance_auc": card.chance_exam_auc,
            "is_fair": not card.exams_are_unfair,
        },
        "against_all_negatives": sorted(card.grouping.of_cancers),
    }
    scores["screening"] = {
        "readers": {reader: _reader(one) for (_, reader), one in cancer.readers.items()},
        "triage": {share: _point(one) for (_, share), one in cancer.triage.items()},
    }
    if card.froc:
        by_column = _by_column(card.froc, _froc)
        no_images = _froc(card.froc_of_nothing)
        by_column["density"] = dict.fromkeys("1234", no_images) | by_column.get("density", {})
        scores["froc"] = {**by_column, "all": _froc(card.froc[ALL])}
        scores["either_view"] = _with_groups(card.either_view, _froc)
        point = _with_groups(card.operating_point, _plain)
        for name, of_class in point["by"].get(CLASS, {}).items():
            of_class["threshold"] = card.class_thresholds.get(name, card.threshold)
        thresholds = {"threshold": card.threshold, "class_thresholds": card.class_thresholds}
        scores["operating_point"] = thresholds | point
        classes = {
            name: {"average_precision": entry.average_precision, "lesions": entry.lesions}
            for name, entry in card.class_precisions.items()
        }
        means = _plain(card.precision[ALL])
        scores["map"] = {"iou_threshold": card.rules.map_iou, **means, "classes": classes}
    return scores | {"attributes": {name: _plain(one) for name, one in card.attributes.items()}}


def _comparison(card: Scorecard, other: Scorecard) -> Metrics:
    def pairs(first: Mapping[GroupName, Item], second: Mapping[GroupName, Item]) -> Any:
        return {group: (first[group], second[group]) for group in first}

    comparison: Metrics = {"first": card.name, "second": other.name}
    if card.exam:
        breasts = pairs(card.breast, other.breast) if other.breast else {}
        comparison["cancer"] = {
            "other_ranked_by": other.predictions.ranked_by,
            "breast": _with_groups(breasts, _roc_difference) if breasts else None,
            "exam": _with_groups(pairs(card.exam, other.exam), _roc_difference),
        }
        for level in ("breast", "exam"):
            for part in ("at_threshold", "correct_side"):
                first, second = (c.sections.get(f"cancer.{level}.{part}") for c in (card, other))
                if first and second:
                    write = _roc_difference if part == "correct_side" else _differences
                    comparison["cancer"][level][part] = _with_groups(pairs(first, second), write)
        comparison["screening"] = {
            part: {name: _differences(pair) for (_, name), pair in pairs(first, second).items()}
            for part, first, second in (
                ("readers", card.cancer.readers, other.cancer.readers),
                ("triage", card.cancer.triage, other.cancer.triage),
            )
        }
    if card.froc and other.froc:
        froc, points = (
            pairs(card.froc, other.froc),
            pairs(card.operating_point, other.operating_point),
        )
        comparison |= _froc_difference(froc[ALL]) | {
            "froc": {**_by_column(froc, _froc_difference), "all": _froc_difference(froc[ALL])},
            "either_view": _with_groups(
                pairs(card.either_view, other.either_view), _froc_difference
            ),
            "operating_point": {"other_threshold": other.threshold}
            | _with_groups(points, _differences),
            "map": _differences((card.precision[ALL], other.precision[ALL])),
            "attributes": {
                name: _differences((card.attributes[name], other.attributes[name]))
                for name in card.attributes
                if name in other.attributes
            },
        }
    return comparison


def _with_groups(section: Mapping[GroupName, Item], write: Callable[[Item], Metrics]) -> Metrics:
    return write(section[ALL]) | {"by": _by_column(section, write)}


def _by_column(section: Mapping[GroupName, Item], write: Callable[[Item], Metrics]) -> Metrics:
    columns: Metrics = {}
    for (column, value), item in section.items():
        if (column, value) != ALL:
            columns.setdefault(column, {})[value] = write(item)
    return columns


def _plain(measures: Measures) -> Metrics:
    metrics: Metrics = dict(measures.counts)
    for name, estimate in measures.estimates.items():
        metrics[name] = estimate.value
        metrics["interval" if name == "auc" else f"{name}_interval"] = estimate.interval
        if estimate.is_difference:
            metrics[f"{name}_p_value"] = estimate.p_value
    return metrics


def _point(measures: PointMeasures, chosen_here: bool = True) -> Metrics:
    point = {"threshold": measures.threshold, "chosen_on_scored_data": chosen_here}
    return point | _plain(measures)


def _at_threshold(section: Mapping[GroupName, PointMeasures]) -> Metrics | None:
    return _with_groups(section, lambda one: _point(one, chosen_here=False)) if section else None


def _reader(measures: ReaderMeasures) -> Metrics:
    return _point(measures) | {"added": {top: _point(one) for top, one in measures.added.items()}}


def _roc(measures: RocMeasures) -> Metrics:
    bins = [
        {"cases": b.cases, "mean_score": b.mean_score, "observed": b.observed.value}
        | {"interval": b.observed.interval}
        for b in measures.calibration
    ]
    means = {"mean_score": measures.mean_score, "share_with_cancer": measures.share_with_cancer}
    return _plain(measures) | means | {"calibration": bins}


def _froc(measures: FrocMeasures) -> Metrics:
    end = {"curve_ends_at_fppi": measures.last_fppi, "lower_bounds": measures.lower_bounds}
    return {**measures.counts, **_by_fppi("sensitivity", measures.estimates), **end}


def _froc_difference(pair: tuple[FrocMeasures, FrocMeasures]) -> Metrics:
    first, second = pair
    differences = first.minus(second)
    return {
        "other": _froc(second),
        **_by_fppi("difference", differences),
        "p_value": {name: differences[name].p_value for name in FPPI_NAMES},
        "mean_p_value": differences["mean"].p_value,
        "past_a_curves_end": max(first.lower_bounds, second.lower_bounds, key=len),
    }


def _roc_difference(pair: tuple[RocMeasures, RocMeasures]) -> Metrics:
    """That of the AUC is at the top, and the other metrics have their names."""
    differences = _differences(pair)
    return {**differences.pop("auc"), **differences, "other": _roc(pair[1])}


def _differences(pair: tuple[Measures, Measures]) -> Metrics:
    differences, second = pair[0].minus(pair[1]), pair[1].estimates
    return {
        name: {"other": second[name].value, "other_interval": second[name].interval}
        | {"difference": one.value, "interval": one.interval, "p_value": one.p_value}
        for name, one in differences.items()
    }


def _by_fppi(name: str, estimates: Mapping[str, Estimate]) -> Metrics:
    return {
        name: {fppi: estimates[fppi].value for fppi in FPPI_NAMES},
        "interval": {fppi: estimates[fppi].interval for fppi in FPPI_NAMES},
        f"mean_{name}": estimates["mean"].value,
        "mean_interval": estimates["mean"].interval,
    }
