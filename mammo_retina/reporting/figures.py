"""Which curves go into which figure of an assessment."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from mammo_retina.atomic import replacing
from mammo_retina.datasets.table import write_table
from mammo_retina.errors import InputError
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.flow import flow_of
from mammo_retina.evaluation.intervals import MIN_PATIENTS
from mammo_retina.evaluation.measures import ALL, GroupName, Measures, RocMeasures
from mammo_retina.evaluation.rule_texts import weighting_in_words
from mammo_retina.evaluation.scorecard import Scorecard
from mammo_retina.reporting import plots
from mammo_retina.reporting.flow_diagram import plot_flow
from mammo_retina.reporting.plots import Plot, Texts

# More curves than this cannot be told apart; `metrics.json` has them all.
MAX_CURVES = 10
CURVES = "curves"
_GROUPED = ("roc", "calibration", "froc")
_OVERALL = ("flow", *_GROUPED, "roc_breasts", "roc_exams", "precision_recall", "triage")
# What `NamedFigure.save` may write, as patterns for `output_folder`.
FIGURE_FILES = (
    CURVES,
    *(f"{name}.{suffix}" for name in _OVERALL for suffix in ("png", "pdf")),
    *(f"{name}_by_*.{suffix}" for name in _GROUPED for suffix in ("png", "pdf")),
)

M = TypeVar("M", bound=Measures)


class NoFigureError(InputError):
    """The study lacks what a figure would show."""


@dataclass(frozen=True)
class NamedFigure:
    """`name` is that of its files. `column` is what it is grouped by, if anything."""

    name: str
    kind: str
    column: str | None
    plot: Plot
    _files: dict[str, bytes] = field(default_factory=dict)

    def file(self, suffix: str) -> bytes:
        if suffix not in self._files:
            self._files[suffix] = self.plot.rendered(suffix)
        return self._files[suffix]

    def save(self, folder: Path) -> None:
        """Write a PNG, a PDF, and the points of the curves."""
        for suffix in ("png", "pdf"):
            with replacing(folder / f"{self.name}.{suffix}") as scratch:
                scratch.write_bytes(self.file(suffix))
        if curves := self.plot.curves:
            columns = ("curve", *next(iter(curves.values())))
            write_table(folder / CURVES / f"{self.name}.csv", columns, self.plot.points())


def flow_figure(assessment: Assessment) -> Plot:
    names = ", ".join(f"{card.name:.45}" for card in assessment.cards)
    models = textwrap.fill(f"Model{'s' * bool(assessment.others)}: {names}", 70)
    title = "\n".join(filter(None, (assessment.title, "Who was scored", models)))
    return plot_flow(flow_of(assessment), title)


def froc_figure(assessment: Assessment, by: str | None = None) -> Plot:
    card = assessment.card
    curves = _curves(assessment, lambda one: one.froc, by, "marks and annotations with boxes")
    whose = assessment.cards_with("froc")[0] if by else None
    if not (by or assessment.others) and _has_paired_lesions(card):
        curves, whose = {"each image": card.froc[ALL], "either view": card.either_view[ALL]}, card
    return plots.plot_froc(curves, _texts(assessment, f"FROC at {card.rules.hit}", by, whose))


def roc_figure(assessment: Assessment, by: str | None = None, cases: str | None = None) -> Plot:
    """`cases` is "breast" or "exam". By default it is "breast", if all that is drawn has those."""
    card, level = assessment.card, cases or _level(assessment, by)
    curves, what = _roc_curves(assessment, by, level), f"ROC for cancer in each {level}"
    whose = card if by else None
    if not (by or cases) and _has_one_roc(assessment) and _has_curve(card.exam[ALL]):
        curves, what = {"breasts": card.breast[ALL], "exams": card.exam[ALL]}, "ROC for cancer"
        whose = card
    readers = {
        f"reader ({name})": measures
        for (_, name), measures in card.cancer.readers.items()
        if level == "exam" and not by and _has_curve(measures)
    }
    texts = _texts(assessment, what, by, whose, level)
    return plots.plot_roc(curves, texts, readers, assessment.cancer_threshold)


def precision_recall_figure(assessment: Assessment, by: str | None = None) -> Plot:
    level = _level(assessment, by)
    what, whose = f"Precision and recall for each {level}", assessment.card if by else None
    texts = _texts(assessment, what, by, whose, level)
    return plots.plot_precision_recall(_roc_curves(assessment, by, level), texts)


def calibration_figure(assessment: Assessment, by: str | None = None) -> Plot:
    level = _level(assessment, by)
    curves = {name: m for name, m in _roc_curves(assessment, by, level).items() if m.calibration}
    if not curves:
        raise NoFigureError("calibration needs scores of 0 to 1, and groups with their own normals")
    scores = {card.predictions.ranked_by.replace("_", " ") for card in assessment.cards}
    whose = assessment.card if by else None
    texts = _texts(assessment, f"Calibration for each {level}", by, whose, level)
    return plots.plot_calibration(curves, texts, scores.pop() if len(scores) == 1 else "score")


def triage_figure(assessment: Assessment) -> Plot:
    curves = _roc_curves(assessment, None, "exam")
    points = {card.name: list(card.cancer.triage.values()) for card in assessment.cards}
    texts = _texts(assessment, "Triage of the lowest-scored exams", None, None, "exam")
    return plots.plot_triage(curves, points, texts)


def all_figures(assessment: Assessment) -> Iterator[NamedFigure]:
    """Every figure that can be drawn: overall, and for each column with a few groups."""
    card = assessment.card
    yield NamedFigure("flow", "flow", None, flow_figure(assessment))
    drawers = {"roc": roc_figure, "calibration": calibration_figure, "froc": froc_figure}
    for kind, draw in drawers.items():
        yield from _if_drawn(kind, kind, None, draw, assessment)
        names = set()
        for place, (column, groups) in enumerate(card.grouping.columns.items()):
            name = f"{kind}_by_{re.sub(r'[^a-z0-9]+', '_', column):.100}"
            name = f"{name}_{place}" if name in names else name
            names.add(name)
            if 1 < len(groups) <= MAX_CURVES:
                yield from _if_drawn(name, kind, column, draw, assessment, column)
    if not _has_one_roc(assessment):
        other = "breast" if _level(assessment, None) == "exam" else "exam"
        yield from _if_drawn(f"roc_{other}s", "roc", None, roc_figure, assessment, None, other)
    if card.exam and not card.exam[ALL].is_handful:
        for kind, more in (
            ("precision_recall", precision_recall_figure),
            ("triage", triage_figure),
        ):
            yield from _if_drawn(kind, kind, None, more, assessment)


def _if_drawn(
    name: str, kind: str, column: str | None, draw: Callable[..., Plot], *arguments: object
) -> Iterator[NamedFigure]:
    try:
        plot = draw(*arguments)
    except NoFigureError:
        return
    yield NamedFigure(name, kind, column, plot)


def _level(assessment: Assessment, by: str | None) -> str:
    """What every model in a figure scores. A figure of groups holds only the headline model."""
    cards = [assessment.card] if by else assessment.cards
    return "breast" if all(card.predictions.scores_breasts for card in cards) else "exam"


def _has_one_roc(assessment: Assessment) -> bool:
    """Whether a lone model's breasts and exams share a figure."""
    apart = assessment.others or assessment.rules.readers or assessment.exam_warning
    return bool(assessment.card.breast) and not apart


def _roc_curves(assessment: Assessment, by: str | None, level: str) -> dict[str, RocMeasures]:
    needs = f"{level}s with cancer and {level}s without"
    return _curves(assessment, lambda c: c.exam if level == "exam" else c.breast, by, needs)


def _curves(
    assessment: Assessment,
    section: Callable[[Scorecard], Mapping[GroupName, M]],
    by: str | None,
    needs: str,
) -> dict[str, M]:
    """A curve for each model that has the section or, with `by`, for each group of the first."""
    sections = {card.name: section(card) for card in assessment.cards if section(card)}
    grouping = assessment.card.grouping
    if by is None:
        curves = {name: groups[ALL] for name, groups in sections.items() if _has_curve(groups[ALL])}
    elif by in grouping.columns:
        groups = next(iter(sections.values()), {})
        chosen = (group for group in groups if group[0] == by and not groups[group].is_handful)
        curves = {grouping.label_of(group): groups[group] for group in chosen}
        needs += f", from {MIN_PATIENTS} patients or more in some group by {by}"
    else:
        raise InputError(f"the scores were not grouped by {by}; pass it to evaluate as `by`")
    if not curves:
        raise NoFigureError(f"there is no curve to draw: it needs {needs}")
    return curves


def _has_curve(measures: Measures) -> bool:
    return all(measures.counts.get(count, 1) for count in ("positives", "negatives", "lesions"))


def _has_paired_lesions(card: Scorecard) -> bool:
    return card.either_view[ALL].counts["lesions"] < card.froc[ALL].counts["lesions"]


def _texts(
    assessment: Assessment, what: str, by: str | None, whose: Scorecard | None, level: str = ""
) -> Texts:
    """`whose` is the model that the title must name, since the legend does not."""
    model = f"Model: {whose.name:.45}" if whose else ""
    lines = assessment.title, f"{what}, by {by:.30}" if by else what, model
    has_kinds = bool(level) and by in assessment.card.grouping.of_cancers
    notes = (
        "Each kind is set against all negatives." * has_kinds,
        weighting_in_words(assessment.rules),
        assessment.exam_warning * (level == "exam"),
    )
    return Texts("\n".join(filter(None, lines)), " ".join(filter(None, notes)))
