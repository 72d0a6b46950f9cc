"""The tables of `summary.html`. Models, readers and groups are rows, and metrics are columns."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import UNDEFINED, Estimate
from mammo_retina.evaluation.measures import (
    ALL,
    FPPI_NAMES,
    GroupName,
    Measures,
    PointMeasures,
    RocMeasures,
)
from mammo_retina.evaluation.rule_texts import CHOSEN_HERE
from mammo_retina.evaluation.scorecard import Scorecard
from mammo_retina.evaluation.screening import READER_METRICS
from mammo_retina.reporting.wording import (
    SECTION_TITLES,
    capitalised,
    decimal,
    in_words,
    interval_text,
    p_text,
    share_text,
    threshold_text,
    unit_of,
)

# A row is its label, as text, and then its cells, as HTML.
Row = Sequence[str]

_NOTHING = "\N{EN DASH}"
_CHOSEN = f"Each threshold was {CHOSEN_HERE}."
_FOR_90 = "The thresholds for 90 % were chosen on the scored data."
_FOUND_BY = ("found_by_both", "found_by_reader_only", "found_by_model_only", "found_by_neither")
# With several models, a table of groups has only these metrics.
_MAIN_METRICS = ("auc", "sensitivity", "specificity", "mean", "fppi")
_OF_BOXES = {
    "lesions": "Lesions, counted in each view",
    "lesions_not_analysed": "Lesions on images that were not analysed (counted as missed)",
    "normal_images": "Normal images",
    "label_only_images": "Images with a label only (in no FROC)",
    "images_with_unboxed_finding": "Images with a finding but no box (not normal)",
    "ignored_regions": "Ignored regions",
}


@dataclass(frozen=True)
class Table:
    """`headings` are those after the labels' column. A line divides the `bodies`."""

    caption: str
    headings: Sequence[str]
    bodies: Sequence[Sequence[Row]]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Tables:
    """`named` are the groups that the page may name."""

    assessment: Assessment
    named: Collection[GroupName]

    def cohort(self) -> Table:
        """The scored cases of each class and of each group, unweighted."""
        section = next(filter(self.assessment.cards_with, ("cancer.breast", "cancer.exam", "froc")))
        measures = self.assessment.cards_with(section)[0].sections[section]
        counts = ("images", "lesions") if section == "froc" else ("positives", "negatives")
        totals, kinds = measures[ALL].counts, self.assessment.card.grouping.of_cancers

        def cell(group: GroupName, name: str) -> str:
            count = measures[group].counts[name]
            if not totals[name] or (name == "negatives" and group[0] in kinds):
                return _NOTHING
            return f"{count:,} <span>({100 * count / totals[name]:.0f} %)</span>"

        bodies = [
            [[self._label(group), *(cell(group, name) for name in counts)] for group in groups]
            for groups in self._by_column(measures)
        ]
        overall = ["All", *(f"{totals[name]:,}" for name in counts)]
        cases = "images" if section == "froc" else f"{section.removeprefix('cancer.')}s"
        caption = f"The scored {cases}, of {totals['patients']:,} patients"
        return Table(caption, _headings(counts), [[overall], *bodies])

    def boxes(self) -> Table:
        rows = [[label, f"{self.assessment.counts[name]:,}"] for name, label in _OF_BOXES.items()]
        return Table("The annotations", [], [rows])

    def of_models(self, section: str) -> Table:
        """A row for each model that has the section, and one for each paired difference."""
        cards = self.assessment.cards_with(section)
        counts = _counts(cards[0].sections[section][ALL])
        metrics = list(dict.fromkeys(m for c in cards for m in c.sections[section][ALL].estimates))
        rows = self._models(section, ALL, counts, metrics)
        details = {_detail(section, card) for card in cards}
        # What all models share goes into the caption, and otherwise beside each name.
        for row, card in zip(rows, cards, strict=False) if len(details) > 1 else ():
            row[0] += _detail(section, card)
        caption = SECTION_TITLES[section] + (details.pop() if len(details) == 1 else "")
        bodies = [rows[: len(cards)], rows[len(cards) :]]
        notes = [_FOR_90] * ("auc" in metrics) + self._notes(section)
        return Table(caption, _headings([*counts, *metrics]), bodies, notes)

    def of_groups(self, section: str) -> Iterator[Table]:
        """A row for each group. Several models stand side by side, in a table for each metric."""
        cards = self.assessment.cards_with(section)
        first, *_ = sections = [card.sections[section] for card in cards]
        columns = list(self._by_column(first))
        counts, metrics = _counts(first[ALL], of_groups=True), list(first[ALL].estimates)
        others = self.assessment.compared_in(section)
        title, notes = SECTION_TITLES[section], self._notes(section)
        if kinds := self.assessment.card.grouping.of_cancers & {c[0][0] for c in columns}:
            among = f"Each value of {' and '.join(sorted(kinds))} is set against all negatives."
            notes += [among] * section.startswith("cancer")

        def row(group: GroupName, metrics: Sequence[str]) -> Row:
            cells = [self._label(group), *_cells(first[group], counts, ())]
            if isinstance(first[group], RocMeasures) and first[group].is_handful:
                return [*cells, "<small>too few cases</small>"]
            cells += (cell for one in sections for cell in _cells(one[group], (), metrics))
            for other in others:
                cells += _differences(first[group], other.sections[section][group], metrics)
            return cells

        if columns and len(cards) == 1:
            bodies = [[row(group, metrics) for group in groups] for groups in columns]
            yield Table(f"{title}: {cards[0].name}", _headings([*counts, *metrics]), bodies, notes)
        elif columns:
            names = [*(c.name for c in cards), *(f"{cards[0].name} minus {o.name}" for o in others)]
            for metric in (metric for metric in metrics if metric in _MAIN_METRICS):
                bodies = [[row(group, [metric]) for group in groups] for groups in columns]
                caption = f"{title}: {_heading(metric)}"
                yield Table(caption, [*_headings(counts), *names], bodies, notes)

    def of_reader(self, reader: GroupName) -> Iterator[Table]:
        section, cards, name = "screening.readers", self.assessment.cards, reader[1]
        each = {card.name: card.cancer.readers[reader] for card in cards}
        hers = next(iter(each.values()))
        models = self._models(section, reader, (), [f"model_{m}" for m in READER_METRICS])
        differences = [
            [f"{model} minus reader", *_cells(one, (), [f"{m}_difference" for m in READER_METRICS])]
            for model, one in each.items()
        ]
        matched = (
            "A model's specificity is at her sensitivity. Its other figures are at her specificity."
        )
        yield Table(
            f"The reader ({name}), and each model at her operating point",
            _headings(READER_METRICS),
            [
                [["Reader", *_cells(hers, (), READER_METRICS)], *models[: len(cards)]],
                differences,
                models[len(cards) :],
            ],
            [matched, *self._notes(section)],
        )
        counts = ("threshold", *_FOUND_BY)
        yield Table(
            f"Who finds the {hers.counts['positives']:,} cancers, at her specificity ({name})",
            _headings(counts),
            [[[model, *_cells(one, counts, ())] for model, one in each.items()]],
            self._notes(section),
        )
        tops = [(f"{name} with top", share) for share in hers.added]
        caption = f"Adding each model's highest-scored exams to the reader's recalls ({name})"
        yield self._of_shares(caption, "screening.added", tops, ("added_recalls", "added_cancers"))

    def of_triage(self) -> Table:
        caption = "Leaving the lowest-scored exams unread, up to a share of all"
        workloads, counts = list(self.assessment.card.cancer.triage), ("exams", "cancers")
        return self._of_shares(
            caption, "screening.triage", workloads, [f"{one}_cleared" for one in counts]
        )

    def of_seen(self, card: Scorecard, section: str) -> Table:
        measures = card.sections[section][ALL]
        counts, metrics = _counts(measures), list(measures.estimates)
        caption, row = SECTION_TITLES[section], [card.name, *_cells(measures, counts, metrics)]
        return Table(f"{caption}: seen patients", _headings([*counts, *metrics]), [[row]])

    def _of_shares(
        self, caption: str, section: str, shares: Sequence[GroupName], counts: Sequence[str]
    ) -> Table:
        counts = ("threshold", *counts)
        metrics = list(self.assessment.card.sections[section][shares[0]].estimates)
        # The long table of additions leaves the models' differences to metrics.csv.
        rows = len(self.assessment.cards) if section == "screening.added" else None
        bodies = [
            [
                [f"{share_text(share[1])}: {label}", *cells]
                for label, *cells in self._models(section, share, counts, metrics)[:rows]
            ]
            for share in shares
        ]
        bodies = bodies if self.assessment.others else [[row for (row,) in bodies]]
        return Table(caption, _headings([*counts, *metrics]), bodies, self._notes(section))

    def _models(
        self, section: str, group: GroupName, counts: Sequence[str], metrics: Sequence[str]
    ) -> list[list[str]]:
        """Each model's row, and then those of the differences."""
        cards = self.assessment.cards_with(section)
        rows = [[c.name, *_cells(c.sections[section][group], counts, metrics)] for c in cards]
        for other in self.assessment.compared_in(section):
            first, second = (card.sections[section][group] for card in (cards[0], other))
            cells = _differences(first, second, metrics)
            rows.append([f"{cards[0].name} minus {other.name}", *[""] * len(counts), *cells])
        return rows

    def _by_column(self, section: Mapping[GroupName, Measures]) -> Iterator[list[GroupName]]:
        shown = (group for group in self.assessment.shown_groups(section) if group in self.named)
        return (list(groups) for _, groups in groupby(shown, key=lambda group: group[0]))

    def _label(self, group: GroupName) -> str:
        return capitalised(self.assessment.card.grouping.label_of(group))

    def _notes(self, section: str) -> list[str]:
        is_screening = section.startswith("screening")
        of_exams = is_screening or section.startswith("cancer.exam")
        notes = [_CHOSEN * is_screening, self.assessment.exam_warning * of_exams]
        if section.endswith("correct_side"):
            notes.append("Random scores get an AUC of 0.33 here, if exams have two breasts.")
        if self.assessment.rules.is_weighted:
            notes.append("Rates are weighted, and counts are not.")
        return list(filter(None, notes))


def _detail(section: str, card: Scorecard) -> str:
    if section.endswith("at_threshold"):
        return f" ({card.rules.cancer_threshold:g}, given beforehand)"
    if section.startswith("cancer"):
        return f", by the {in_words(card.predictions.ranked_by)}"
    return {
        "operating_point": f" ({threshold_text(card)})",
        "map": f" at IoU {card.rules.map_iou:g}",
    }.get(section, "")


def _heading(name: str) -> str:
    return ", ".join(filter(None, (in_words(name), unit_of(name))))


def _headings(names: Sequence[str]) -> list[str]:
    return [capitalised(_heading(name)) for name in names]


def _counts(overall: Measures, *, of_groups: bool = False) -> list[str]:
    if "unpaired_lesions" in overall.counts:
        return ["lesions", "unpaired_lesions"]
    if "true_positives" in overall.counts and not of_groups:
        return [name for name in overall.counts if name.startswith(("true", "false"))]
    if "positives" in overall.counts:
        return ["positives", "negatives"]
    return [name for name in overall.counts if name != "patients"]


def _cells(row: Measures, counts: Sequence[str], metrics: Sequence[str]) -> Iterator[str]:
    for name in counts:
        if name == "threshold" and isinstance(row, PointMeasures):
            yield f"{row.threshold:.4g}" if math.isfinite(row.threshold) else "above all"
        else:
            yield f"{row.counts[name]:,}"
    for name in metrics:
        yield "≥ " * (name in row.lower_bounds) + _cell(row.estimates.get(name, UNDEFINED), name)


def _differences(first: Measures, second: Measures, metrics: Sequence[str]) -> Iterator[str]:
    """Past the end of a curve, a difference would only show where its table was cut."""
    differences = first.minus(second)
    for name in metrics:
        is_cut = name in (*first.lower_bounds, *second.lower_bounds)
        yield "<small>not measured</small>" if is_cut else _cell(differences.get(name), name)


def _cell(estimate: Estimate | None, metric: str) -> str:
    if not estimate or math.isnan(estimate.value):
        return _NOTHING
    low, high = estimate.interval
    # A FROC's eight columns leave room for two decimals.
    is_narrow = metric in (*FPPI_NAMES, "mean")
    interval = f"{low:.2f} to {high:.2f}" if is_narrow else interval_text(estimate, metric)
    details = [] if math.isnan(low) else filter(None, (f"({interval})", p_text(estimate)))
    cell = decimal(estimate.value, "+" * estimate.is_difference, metric)
    cell += "".join(f"<small>{escape(detail)}</small>" for detail in details)
    return cell.replace("-", "\N{MINUS SIGN}")
