"""A study's answer in sentences, with which the summary and the console both begin."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mammo_retina.domain.detection import is_mass
from mammo_retina.domain.result import assumption_in_words
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import Estimate
from mammo_retina.evaluation.measures import ALL, GroupName, Measures
from mammo_retina.evaluation.rule_texts import weighting_in_words
from mammo_retina.evaluation.scorecard import Scorecard
from mammo_retina.reporting.wording import (
    decimal,
    estimate_text,
    in_words,
    interval_text,
    p_text,
    share_text,
    unit_of,
    value_text,
)

_SIGNIFICANT = 0.05
_CHOSEN_HERE = "The thresholds were chosen on the scored data."


class Finding(NamedTuple):
    """What a study says on one topic.

    Attributes:
        note: What limits these figures, if anything does.
        changes: Comparisons of models that the summary leaves to its tables.
    """

    topic: str
    sentences: Sequence[str]
    note: str = ""
    changes: Sequence[str] = ()


def findings_of(assessment: Assessment) -> list[Finding]:
    """The breasts lead, since their figures are fair in any cohort."""
    why = assessment.why_exams_are_unfair
    unfair = why and f"Not a fair figure: {why}."
    chosen = f"{unfair} {_CHOSEN_HERE}".strip()
    findings = [
        Finding("By breast", list(_ranking(assessment, "breast"))),
        Finding("By exam", list(_ranking(assessment, "exam")), unfair),
        Finding("Lesions", list(_lesions(assessment))),
        *(_reader(assessment, reader, chosen) for reader in assessment.card.cancer.readers),
        *_triage(assessment, chosen),
        *_threshold(assessment, unfair),
        Finding("Calibration", list(_calibration(assessment))),
        Finding("Weights", list(filter(None, [weighting_in_words(assessment.rules)]))),
        Finding("Searches for", list(_searches(assessment.cards))),
    ]
    return [finding for finding in findings if finding.sentences]


def threshold_level(assessment: Assessment) -> str:
    """A threshold decides on the recall of an exam, so exams lead if their figures are fair."""
    return "breast" if assessment.exam_warning and assessment.card.breast else "exam"


def _ranking(assessment: Assessment, level: str) -> Iterator[str]:
    section = f"cancer.{level}"
    for card in assessment.cards_with(section)[:1]:
        measures = card.sections[section][ALL]
        sick, healthy = measures.counts["positives"], measures.counts["negatives"]
        among = f"Among {sick + healthy:,} {level}s, {sick:,} with cancer,"
        if not (sick and healthy):
            yield f"{among} there is no AUC, which needs {level}s with cancer and without."
            return
        yield f"{among} {card.name} had an AUC of {estimate_text(measures, 'auc')}."
        yield from _comparisons(assessment, section, "auc")
        if level == "breast" or not card.breast:
            precision = estimate_text(measures, "average_precision")
            yield f"The area under its precision-recall curve was {precision}."
        else:
            strict = estimate_text(card.cancer.correct_side[ALL], "auc")
            yield f"With the cancer on the correct side, its AUC was {strict}."


def _lesions(assessment: Assessment) -> Iterator[str]:
    for card in assessment.cards_with("froc")[:1]:
        froc = card.froc[ALL]
        if lesions := froc.counts["lesions"]:
            yield (
                f"For {lesions:,} lesions on {froc.counts['images']:,} images, {card.name} had a "
                f"sensitivity of {estimate_text(froc, '0.5')} at 0.5 false positives per image, "
                f"and {estimate_text(froc, 'mean')} on average from 0.25 to 4."
            )
            yield from _comparisons(assessment, "froc", "mean", "mean sensitivity")


def _reader(assessment: Assessment, reader: GroupName, note: str) -> Finding:
    measures, topic = assessment.card.cancer.readers[reader], f"Reader ({reader[1]})"
    counts, difference = measures.counts, measures.estimates["sensitivity_difference"]
    if not (counts["positives"] and counts["negatives"]):
        return Finding(topic, ["A comparison needs exams with cancer and without that she read."])
    sensitivity, specificity, recalls = (
        estimate_text(measures, metric) for metric in ("sensitivity", "specificity", "recall_rate")
    )
    values = (value_text(measures, metric) for metric in ("model_sensitivity", "sensitivity"))
    share, top = max(measures.added.items())
    sentences = [
        f"She recalled {recalls} of exams, with a sensitivity of {sensitivity} and a specificity "
        f"of {specificity}.",
        f"At her specificity, the sensitivity of {assessment.card.name} "
        + _verdict(difference, "sensitivity", *values),
        f"Of {counts['positives']:,} cancers, she alone found {counts['found_by_reader_only']:,}, "
        f"and the model alone {counts['found_by_model_only']:,}.",
        f"Adding its top {share_text(share)} to her recalls would find "
        f"{top.counts['added_cancers']:,} more, at a recall rate of "
        f"{value_text(top, 'recall_rate')}.",
    ]
    what = "sensitivity at her specificity"
    changes = _comparisons(assessment, "screening.readers", "model_sensitivity", what, reader)
    return Finding(topic, sentences, note, list(changes))


def _triage(assessment: Assessment, note: str) -> Iterator[Finding]:
    half = ("workload", "0.5")
    if measures := assessment.card.cancer.triage.get(half):
        sentence = (
            f"Leaving unread the {value_text(measures, 'workload_saved')} of exams that "
            f"{assessment.card.name} scores lowest would miss "
            f"{estimate_text(measures, 'cancers_missed')} of cancers."
        )
        what = "share of cancers missed"
        changes = _comparisons(assessment, "screening.triage", "cancers_missed", what, half)
        yield Finding("Triage", [sentence], note, list(changes))


def _threshold(assessment: Assessment, note_for_exams: str) -> Iterator[Finding]:
    level, metrics = threshold_level(assessment), ("sensitivity", "specificity")
    section = f"cancer.{level}.at_threshold"
    if groups := assessment.card.sections.get(section):
        sensitivity, specificity = (estimate_text(groups[ALL], metric) for metric in metrics)
        sentence = (
            f"At {assessment.cancer_threshold:g}, which was given beforehand, "
            f"{assessment.card.name} had a sensitivity of {sensitivity} and a specificity of "
            f"{specificity}, by {level}."
        )
        changes = [one for metric in metrics for one in _comparisons(assessment, section, metric)]
        yield Finding("Threshold", [sentence], note_for_exams * (level == "exam"), changes)


def _calibration(assessment: Assessment) -> Iterator[str]:
    level = "breast" if assessment.card.breast else "exam"
    section = f"cancer.{level}"
    for card in assessment.cards_with(section):
        measures = (card.breast if level == "breast" else card.exam)[ALL]
        if measures.calibration:
            yield (
                f"The Brier score of {card.name} was {estimate_text(measures, 'brier_score')}. Its "
                f"mean score was {measures.mean_score:.3g}, where {measures.share_with_cancer:.3g} "
                f"of {level}s have cancer."
            )
            if assumed := card.predictions.exams[0].prevalence:
                yield f"Its score {assumption_in_words(assumed)}."
            if card is assessment.card:
                yield from _comparisons(assessment, section, "brier_score")


def _searches(cards: Sequence[Scorecard]) -> Iterator[str]:
    for card in cards:
        if classes := sorted(card.predictions.classes):
            example = ", such as calcifications" * all(map(is_mass, classes))
            yield f"The findings that {card.name} searches for are: {', '.join(classes)}."
            yield f"It marks no other kind{example}."
    if silent := [card.name for card in cards if not card.predictions.classes]:
        yield f"Nothing records what {' or '.join(silent)} searches for."


def _comparisons(
    assessment: Assessment, section: str, metric: str, what: str = "", group: GroupName = ALL
) -> Iterator[str]:
    """A sentence for each later model that has the headline's figure."""
    for other in assessment.compared_in(section):
        pair: list[Measures] = [card.sections[section][group] for card in (assessment.card, other)]
        start = f"Against {other.name}, its {what or in_words(metric)}"
        if any(metric in one.lower_bounds for one in pair):
            yield f"{start} cannot be compared, since a curve ends early."
        elif difference := pair[0].minus(pair[1]).get(metric):
            yield f"{start} {_verdict(difference, metric, *(value_text(m, metric) for m in pair))}"


def _verdict(difference: Estimate, metric: str, first: str, second: str) -> str:
    unit = " points" * (unit_of(metric) == "%")
    size = (
        f"{first} versus {second}, a difference of {decimal(difference.value, '+', metric)}{unit}"
    )
    if math.isnan(difference.p_value):
        return f"was {size}; the cases are too few for a test."
    verdict = "did not differ significantly"
    if difference.p_value < _SIGNIFICANT:
        verdict = "was higher" if difference.value > 0 else "was lower"
    return f"{verdict}: {size} ({interval_text(difference, metric)}; {p_text(difference)})."
