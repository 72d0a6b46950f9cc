"""Which curves go into which figure of an assessment."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from mammo_retina.errors import InputError
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.measures import (
    ALL,
    FrocMeasures,
    GroupName,
    Measures,
    RocMeasures,
)
from mammo_retina.evaluation.scorecard import Scorecard
from mammo_retina.reporting.plots import Plot, plot_calibration, plot_froc, plot_roc
from mammo_retina.reporting.scores import group_label

# More curves than this cannot be told apart; `metrics.json` has them all.
MAX_CURVES = 10
# The breasts' ROC has this name where `roc` is of exams, so as to hold every model.
ROC_OF_BREASTS = "roc_breasts"

M = TypeVar("M", bound=Measures)


@dataclass(frozen=True)
class NamedFigure:
    """`name` is that of its files. `column` is what it is grouped by, if anything."""

    name: str
    kind: str
    column: str | None
    plot: Plot


def froc_figure(assessment: Assessment, by: str | None = None) -> Plot:
    card = assessment.card
    curves = _froc_curves(assessment, by)
    if not curves:
        raise InputError("there is no FROC, which needs marks and annotations with boxes")
    if not (by or assessment.others) and _has_paired_lesions(card):
        curves = {"each image": card.froc[ALL], "either view": card.either_view[ALL]}
    whose = assessment.cards_with("froc")[0]
    return plot_froc(curves, _title(assessment, f"FROC at {card.rules.hit}", by, whose))


def roc_figure(assessment: Assessment, by: str | None = None, cases: str | None = None) -> Plot:
    """`cases` is "breast" or "exam". By default it is "breast", if all that is drawn has those."""
    card, cases = assessment.card, cases or _cases(assessment, by)
    curves = _roc_curves(assessment, by, cases)
    if not curves:
        raise InputError(f"there is no ROC, which needs {cases}s with cancer and {cases}s without")
    what = f"ROC for cancer in each {cases}"
    if not (by or assessment.others) and card.breast and _has_curve(card.exam[ALL]):
        curves, what = {"breasts": card.breast[ALL], "exams": card.exam[ALL]}, "ROC for cancer"
    return plot_roc(curves, _title(assessment, what, by, card))


def calibration_figure(assessment: Assessment, by: str | None = None) -> Plot:
    curves = _calibrated_curves(assessment, by)
    if not curves:
        raise InputError("calibration needs breasts with cancer and without, and scores of 0 to 1")
    scores = {card.predictions.ranked_by.replace("_", " ") for card in assessment.cards}
    what = f"Calibration for each {_cases(assessment, by)}"
    title = _title(assessment, what, by, assessment.card)
    return plot_calibration(curves, title, scores.pop() if len(scores) == 1 else "score")


def all_figures(assessment: Assessment) -> Iterator[NamedFigure]:
    """Every figure that can be drawn: overall, and for each column with a few groups."""
    kinds: list[tuple[str, Callable[..., Plot], Callable[..., Mapping[str, Measures]]]] = [
        ("roc", roc_figure, _roc_curves),
        ("calibration", calibration_figure, _calibrated_curves),
        ("froc", froc_figure, _froc_curves),
    ]
    for kind, draw, curves in kinds:
        if curves(assessment, None):
            yield NamedFigure(kind, kind, None, draw(assessment))
        names = set()
        for place, (column, groups) in enumerate(assessment.card.grouping.columns.items()):
            if len(groups) <= MAX_CURVES and len(curves(assessment, column)) > 1:
                name = f"{kind}_by_{re.sub(r'[^a-z0-9]+', '_', column):.100}"
                name = f"{name}_{place}" if name in names else name
                names.add(name)
                yield NamedFigure(name, kind, column, draw(assessment, column))
    if _cases(assessment, None) == "exam" and _roc_curves(assessment, None, "breast"):
        yield NamedFigure(ROC_OF_BREASTS, "roc", None, roc_figure(assessment, cases="breast"))


def _cases(assessment: Assessment, by: str | None) -> str:
    """What every model in a figure scores. A figure of groups holds only the headline model."""
    cards = [assessment.card] if by else assessment.cards
    return "breast" if all(card.predictions.scores_breasts for card in cards) else "exam"


def _froc_curves(assessment: Assessment, by: str | None) -> dict[str, FrocMeasures]:
    return _curves(assessment, lambda card: card.froc, by)


def _roc_curves(
    assessment: Assessment, by: str | None, cases: str | None = None
) -> dict[str, RocMeasures]:
    of_exams = (cases or _cases(assessment, by)) == "exam"
    return _curves(assessment, lambda card: card.exam if of_exams else card.breast, by)


def _calibrated_curves(assessment: Assessment, by: str | None) -> dict[str, RocMeasures]:
    return {name: one for name, one in _roc_curves(assessment, by).items() if one.calibration}


def _curves(
    assessment: Assessment, section: Callable[[Scorecard], Mapping[GroupName, M]], by: str | None
) -> dict[str, M]:
    """A curve for each model that has the section or, with `by`, for each group of the first."""
    sections = {card.name: section(card) for card in assessment.cards if section(card)}
    if by is None:
        curves = {name: groups[ALL] for name, groups in sections.items()}
    elif by in assessment.card.grouping.columns:
        groups = next(iter(sections.values()), {})
        curves = {group_label(group): groups[group] for group in groups if group[0] == by}
    else:
        raise InputError(f"the scores were not grouped by {by}; pass it to evaluate as `by`")
    return {name: measures for name, measures in curves.items() if _has_curve(measures)}


def _has_curve(measures: Measures) -> bool:
    needed = ("positives", "negatives") if isinstance(measures, RocMeasures) else ("lesions",)
    return all(measures.counts[count] for count in needed)


def _has_paired_lesions(card: Scorecard) -> bool:
    return card.either_view[ALL].counts["lesions"] < card.froc[ALL].counts["lesions"]


def _title(assessment: Assessment, what: str, by: str | None, whose: Scorecard) -> str:
    """Among several models, a figure of groups says whose they are."""
    model = f"Model: {whose.name:.45}" if by and assessment.others else ""
    lines = assessment.title, f"{what}, by {by:.30}" if by else what, model
    return "\n".join(filter(None, lines))
