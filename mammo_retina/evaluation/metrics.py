"""An assessment as the content of `metrics.json`. An undefined figure is NaN, and null there."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from mammo_retina.evaluation.assessment import Assessment, caveats_of, cohort_counts, title_of
from mammo_retina.evaluation.bootstrap import MIN_PATIENTS, RESAMPLES, Estimate
from mammo_retina.evaluation.groups import CLASS, MAX_RESAMPLED_GROUPS
from mammo_retina.evaluation.scorecard import (
    ALL,
    FPPI_NAMES,
    FrocMeasures,
    GroupName,
    Measures,
    RocMeasures,
    Scorecard,
)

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
    return metrics | {"models": models, "rules": rules_of(assessment)}


def rules_of(assessment: Assessment) -> dict[str, str]:
    """In words, each rule that these scores rest on."""
    rules = {"seen_patients": _seen_rule(assessment)}
    if with_auc := assessment.cards_with("cancer.exam"):
        rules |= _cancer_rules(with_auc)
    if with_froc := assessment.cards_with("froc"):
        rules |= _mark_rules(with_froc[0]) | _class_rule(with_froc[0])
    rules["groups"] = (
        "A group holds the images that have its value, on a lesion or else on the image, and "
        "their breasts and exams. Those without a value are 'unknown'. In a group's FROC, a mark "
        "on a lesion outside the group is neither a hit nor false, and its images' false marks "
        "all count."
    )
    rules["intervals"] = (
        f"95 % percentile intervals from {RESAMPLES} bootstrap samples of the patients, within "
        f"each group. A figure that rests on fewer than {MIN_PATIENTS} patients (with a lesion, "
        f"with cancer, or without) gets none, nor does a column of over {MAX_RESAMPLED_GROUPS} "
        "groups. A proportion of 0 or 1, or one that all samples agree on, gets Wilson's "
        "interval for those patients. Bands are pointwise."
    )
    if assessment.others:
        rules["comparison"] = (
            "The first model minus each later one, on the same images and on the breasts and "
            "exams that all models scored. Each bootstrap sample serves every model. The p-value "
            "is twice the smaller share of samples on one side of 0, at least "
            f"{2 / (RESAMPLES + 1):.3f}, and is not adjusted for the number of comparisons."
        )
    return rules


def _seen_rule(assessment: Assessment) -> str:
    rule = (
        "Patients that a model was trained or tuned on, known by their IDs or by an image's "
        "pixels, are scored apart. If that is everyone, the score is titled a training or "
        "validation score."
    )
    unknown = [c.predictions.name for c in assessment.cards if c.predictions.seen is None]
    return f"{rule} It is not known whom {' or '.join(unknown)} has seen." if unknown else rule


def _cancer_rules(cards: Sequence[Scorecard]) -> dict[str, str]:
    by_mass = (
        "its mass score, for want of a cancer score: the mean over its analysed views of the best "
        "mass's score, whatever the threshold. A view without one counts lowest"
    )
    score = "its cancer score"
    if names := [card.name for card in cards if card.predictions.ranked_by == "mass_score"]:
        mixed = f"{score} or, for {' and '.join(names)}, by {by_mass}"
        score = by_mass if len(names) == len(cards) else mixed
    if names := [card.name for card in cards if card.predictions.ranked_by == "mark_score"]:
        by_marks = "its mark score, which is the mass score over marks of any class"
        mixed = f"{score}. For {' and '.join(names)}, without a mass class, it is {by_marks}"
        score = f"{by_marks}, for want of a mass class" if len(names) == len(cards) else mixed
    return {
        "breasts": (
            f"A breast is ranked by {score}. It has cancer if any of its rows says so. One without "
            "a label, or without a score, is left out and counted. An image of unknown side is a "
            "breast of its own."
        ),
        "exams": (
            "An exam is judged on its labelled breasts: it has cancer if one has, and takes their "
            "highest score. If one of them has no score, the exam is left out. A model that scores "
            "whole exams gives the score itself."
        ),
        "auc": (
            "The probability that a case with cancer outscores one without, with ties as a half. "
            "Sensitivity at 90 % specificity is the highest that a threshold gives with at least "
            "that specificity, and likewise the reverse; nothing is interpolated."
        ),
        "calibration": (
            "Up to 10 bins of equal size, by score. The Brier score is the mean squared difference "
            "between score and label. Neither is given for scores outside 0 to 1."
        ),
    }


def _mark_rules(card: Scorecard) -> dict[str, str]:
    rules = card.rules
    dropped = f" Marks below {rules.lowest_score:g} were dropped." if rules.drops_marks else ""
    return {
        "hits": (
            f"A mark hits a lesion by the rule '{rules.hit}'. In score order, each mark claims the "
            f"free lesion that it overlaps most; a second mark on one lesion is false.{dropped}"
        ),
        "ignored_regions": (
            "A mark whose centre lies in an ignored region, and which hits no lesion, is neither a "
            "hit nor false."
        ),
        "froc": (
            "Tied scores form one point. Sensitivity is that of the last point at or below the "
            "rate of false positives per image, with no interpolation; past the end of a table "
            "that may have been cut at a threshold, it is a lower bound. Images with a label but "
            "no box columns are left out."
        ),
        "either_view": (
            "A lesion counts once, and is found if it is hit in any view. False marks stay per "
            "image. lesion_id pairs the views. Without it, a breast with at most one lesion in "
            "each view has one lesion, and the lesions of other breasts stay unpaired."
        ),
        "not_analysed": (
            "The lesions of a failed or unsuitable image count as missed. The image is no normal, "
            "and does not count towards false positives per image."
        ),
        "normals": (
            "A normal image has no box, no cancer, no other finding and no BI-RADS of 3 or more. "
            "A normal exam has only normal images, none of which failed."
        ),
        "map": f"Pascal VOC's all-point average precision, at an IoU of {rules.map_iou:g} or more.",
    }


def _class_rule(card: Scorecard) -> dict[str, str]:
    if CLASS not in card.grouping.of_lesions:
        return {}
    whose = "of any class, since any may hit" if card.rules.hit.ignore_classes else "of that class"
    return {"classes": f"A class has its own lesions and, on every image, the false marks {whose}."}


def _model(card: Scorecard) -> Metrics:
    return {
        "title": title_of(card) or None,
        "scored": card.name,
        "caveats": list(caveats_of(card)),
        "hit_rule": str(card.rules.hit),
        "intervals": f"95 %, from {RESAMPLES} bootstrap samples of the patients",
        "cohort": cohort_counts(card),
        "join": card.predictions.join and dict(card.predictions.join),
        **_scores(card),
    }


def _scores(card: Scorecard) -> Metrics:
    """A part that the truth or the model cannot give is None."""
    scores: Metrics = dict.fromkeys(("cancer", "froc", "either_view", "operating_point", "map"))
    # Scripts can rely on these keys, whose figures are null without labels.
    no_labels = {"auc": None, "interval": [None, None], "positives": 0, "negatives": 0}
    scores["cancer"] = {
        "ranked_by": card.predictions.ranked_by,
        "breast": _with_groups(card.breast, _roc) if card.breast else no_labels,
        "exam": _with_groups(card.exam, _roc) if card.exam else no_labels,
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
    return metrics


def _roc(measures: RocMeasures) -> Metrics:
    bins = [
        {"cases": b.cases, "mean_score": b.mean_score, "observed": b.observed.value}
        | {"interval": b.observed.interval}
        for b in measures.calibration
    ]
    return _plain(measures) | {"calibration": bins}


def _froc(measures: FrocMeasures) -> Metrics:
    end = {"curve_ends_at_fppi": measures.last_fppi, "lower_bounds": measures.lower_bounds}
    return {**measures.counts, **_by_fppi("sensitivity", measures.estimates), **end}


def _froc_difference(pair: tuple[FrocMeasures, FrocMeasures]) -> Metrics:
    first, second = pair
    differences = {name: one - second.estimates[name] for name, one in first.estimates.items()}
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
    first, second = (measures.estimates for measures in pair)
    differences = {name: first[name] - second[name] for name in first if name in second}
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
