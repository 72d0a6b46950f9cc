"""The names and the numbers of an assessment, as the console, summary and figures write them."""

import math
import re

from mammo_retina.domain.detection import thresholds_in_words
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import Estimate
from mammo_retina.evaluation.measures import Measures
from mammo_retina.evaluation.scorecard import Scorecard

SECTION_TITLES = {
    "cancer.breast": "Cancer, for each breast",
    "cancer.exam": "Cancer, for each exam",
    "cancer.exam.correct_side": "Cancer, for each exam, on the correct side",
    "cancer.breast.at_threshold": "At the cancer threshold, for each breast",
    "cancer.exam.at_threshold": "At the cancer threshold, for each exam",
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
    "ppv": "PPV",
    "npv": "NPV",
    "fppi": "false positives per image",
    "normal_exams_marked": "normal exams with a mark",
    "median_baseline_error": "error of guessing the median",
    "positives": "with cancer",
    "negatives": "without",
    "without_score": "no score",
}
_IN_PERCENT = re.compile("sensitivity|specificity|[pn]pv|recall_rate|_missed|_saved|_marked")


def heading(assessment: Assessment) -> str:
    others = ", ".join(card.name for card in assessment.others)
    against = f" against {others}" if others else ""
    return f"{assessment.title or 'Scores'} of {assessment.card.name}{against}"


def in_words(name: str) -> str:
    """A metric or a count, as a heading."""
    return _NAMES.get(name, name.replace("_", " "))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def unit_of(metric: str) -> str:
    if "detection_rate" in metric:
        return "per 1,000"
    return "%" if _IN_PERCENT.search(metric) else ""


def decimal(value: float, sign: str = "", metric: str = "") -> str:
    """A metric's value in its unit, without the unit."""
    factor = {"%": 100, "per 1,000": 1000, "": 1}[unit := unit_of(metric)]
    places = 1 if unit else 4 if metric == "brier_score" else 3
    return "-" if math.isnan(value) else f"{value * factor:{sign}z.{places}f}"


def interval_text(estimate: Estimate, metric: str = "") -> str:
    low, high = (decimal(end, metric=metric) for end in estimate.interval)
    return "-" if low == "-" else f"{low} to {high}"


def estimate_text(measures: Measures, metric: str) -> str:
    """Such as `85.0 % (77.1 to 91.2)`."""
    estimate = measures.estimates[metric]
    if math.isnan(estimate.value):
        return "undefined"
    interval = interval_text(estimate, metric)
    doubt = "no interval" if interval == "-" else interval
    return f"{value_text(measures, metric)} ({doubt})"


def value_text(measures: Measures, metric: str) -> str:
    bound = "at least " * (metric in measures.lower_bounds)
    value = decimal(measures.estimates[metric].value, metric=metric)
    return f"{bound}{value} {unit_of(metric)}".strip()


def p_text(difference: Estimate) -> str:
    """Empty if there is no p-value."""
    if math.isnan(p_value := difference.p_value):
        return ""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def share_text(share: str) -> str:
    return f"{100 * float(share):g} %"


def cases_text(measures: Measures) -> str:
    return "{positives:,} with cancer, {negatives:,} without".format_map(measures.counts)


def threshold_text(card: Scorecard) -> str:
    if any(map(math.isnan, (card.threshold, *card.class_thresholds.values()))):
        return "each fold's own threshold"
    return thresholds_in_words(card.threshold, card.class_thresholds)
