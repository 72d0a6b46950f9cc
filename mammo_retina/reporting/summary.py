"""`summary.html`: one page with the cohort, tables, figures and rules, that can be shared.

It names no patient and no image. Any column could hold identifiers, so a group is named only if
its column is a well-known one or several patients share its value.
"""

import base64
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib import resources
from itertools import count, groupby
from string import Template
from typing import Any

import numpy as np

from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import UNDEFINED, Estimate
from mammo_retina.evaluation.groups import MAX_RESAMPLED_GROUPS, UNKNOWN
from mammo_retina.evaluation.intervals import MIN_PATIENTS
from mammo_retina.evaluation.measures import ALL, FrocMeasures, GroupName, Measures
from mammo_retina.evaluation.rule_texts import rules_of
from mammo_retina.evaluation.scorecard import Scorecard
from mammo_retina.reporting.figures import NamedFigure
from mammo_retina.reporting.scores import (
    SECTION_TITLES,
    compared_in,
    group_label,
    heading,
    in_words,
    lower_bounds,
    shown_groups,
    threshold_text,
)

_HARMLESS_COLUMNS = {"density", "birads", "class_name", "size", "side", "view", "cancer", "fold"}
_IDENTIFYING_COLUMN = re.compile(
    r"(^|_)(path|file(name)?|u?id|mrn|dob|date)(_|$)|accession|birth|^patient(_?name)?$|^name$"
)
_COHORT = {
    "patients": "Patients",
    "exams": "Exams",
    "breasts": "Breasts",
    "breasts_with_cancer": "Breasts with cancer",
    "breasts_without_cancer": "Breasts without cancer",
    "images": "Images",
    "normal_images": "Normal images",
    "lesions": "Lesions, counted in each view",
}
_EXCLUSIONS = {
    "seen_patients": "Patients seen in training or tuning (scored apart)",
    "failed_images": "Images that failed",
    "unsuitable_images": "Unsuitable images",
    "lesions_not_analysed": "Lesions on those images (counted as missed)",
    "breasts_without_label": "Breasts without a label (in no AUC)",
    "breasts_without_score": "Labelled breasts without a score (in no AUC)",
    "exams_without_score": "Labelled exams without a score (in no AUC)",
    "label_only_images": "Images with a label only (in no FROC)",
    "images_with_unboxed_finding": "Images with a finding but no box (not normal)",
    "ignored_regions": "Ignored regions",
}
_OF_BOXES = (
    *("normal_images", "lesions", "lesions_not_analysed", "ignored_regions"),
    *("label_only_images", "images_with_unboxed_finding"),
)
_CAPTIONS = {
    "roc": "Bands are pointwise 95 % intervals over patients.",
    "calibration": "Bins of equal size, with 95 % intervals. The dotted line is the ideal.",
    "froc": "Bands are pointwise 95 % intervals. A curve that was cut off ends at a cross.",
}


def summary_page(
    assessment: Assessment, pictures: Sequence[tuple[NamedFigure, bytes]], run: Mapping[str, Any]
) -> str:
    """`pictures` are the figures with their PNGs. `run` is that of `metrics.json`."""
    page = _Page(assessment, pictures)
    template = (resources.files(__package__) / "summary.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        title=escape(heading(assessment)),
        body="\n".join(page.parts(_shareable_run(run))),
    )


class _Page:
    def __init__(
        self, assessment: Assessment, pictures: Sequence[tuple[NamedFigure, bytes]]
    ) -> None:
        self._assessment, self._card, self._pictures = assessment, assessment.card, pictures
        self._columns = assessment.card.grouping.columns
        self._labels = _shareable_labels(assessment.card)
        self._table_numbers, self._figure_numbers = count(1), count(1)

    def parts(self, run: Mapping[str, str]) -> Iterator[str]:
        assessment = self._assessment
        sections = [name for name in SECTION_TITLES if assessment.cards_with(name)]
        sizes = "{patients:,} patients, {exams:,} exams, {images:,} images".format_map(
            assessment.counts
        )
        yield f'<p class="subtitle">{sizes}. In brackets: 95 % intervals over patients.</p>'
        if assessment.caveats:
            items = "".join(f"<li>{escape(caveat)}</li>" for caveat in assessment.caveats)
            yield f'<ul class="caveats">{items}</ul>'
        if assessment.others:
            yield f"<p>For {escape(self._card.name)}:</p>"
        yield f'<div class="headline">{"".join(self._headline())}</div>'
        yield '<h2>Cohort</h2><div class="columns">'
        yield self._counts("Who was scored", _COHORT) + self._counts("Exclusions", _EXCLUSIONS)
        yield "</div>"
        if left_out := self._columns.keys() - {column for column, _ in self._labels}:
            yield (
                f'<p class="note">The groups by {escape(", ".join(sorted(left_out)))} could '
                "identify patients or are too many for this page. They are in metrics.csv.</p>"
            )
        for chapter, kinds, of_cancer in (
            ("Cancer", ("roc", "calibration"), True),
            ("Lesions", ("froc",), False),
        ):
            if names := [name for name in sections if name.startswith("cancer") == of_cancer]:
                figures = "".join(self._figures(kinds))
                yield f'<h2>{chapter}</h2><div class="columns">{figures}</div>'
                yield from (table for name in names for table in self._tables(name))
        if seen := assessment.seen:
            yield "<h2>Patients seen in training or tuning</h2>"
            yield "<p>These figures do not say how the model does on new patients.</p>"
            for name in ("cancer.breast", "froc"):
                if name in seen.sections:
                    yield self._scores(
                        f"{SECTION_TITLES[name]}: seen patients", seen.sections[name]
                    )
        yield f"<h2>Rules</h2>{_definitions(rules_of(assessment))}"
        yield f"<h2>Run</h2>{_definitions(run)}"

    def _headline(self) -> Iterator[str]:
        for section, metric, label in (
            ("cancer.breast", "auc", "AUC for each breast"),
            ("cancer.exam", "auc", "AUC for each exam"),
            ("froc", "0.5", "Sensitivity at 0.5 false marks per image"),
            ("either_view", "0.5", "The same, in either view"),
        ):
            measures = self._card.sections.get(section, {}).get(ALL)
            if measures and not math.isnan((estimate := measures.estimates[metric]).value):
                value = _value(estimate, metric in lower_bounds(measures))
                doubt = _interval(estimate) or "<small>too few patients for an interval</small>"
                yield f"<div>{label}<b>{value}</b>{doubt}</div>"

    def _counts(self, caption: str, labels: Mapping[str, str]) -> str:
        counts = self._assessment.counts
        shown = (name for name in labels if self._card.cohort.has_boxes or name not in _OF_BOXES)
        return self._table(caption, [], [[[labels[name], f"{counts[name]:,}"] for name in shown]])

    def _figures(self, kinds: Sequence[str]) -> Iterator[str]:
        """A figure's legend names its groups, so it is shown only if they may all be named."""
        for figure, png in sorted(self._pictures, key=lambda pair: pair[0].column or ""):
            groups = [(figure.column or "", v) for v in self._columns.get(figure.column or "", ())]
            if figure.kind in kinds and all(self._labels.get(g) == group_label(g) for g in groups):
                title = escape(figure.plot.axes[0].get_title().replace("\n", ". "))
                yield (
                    f'<figure><img alt="{title}" src="data:image/png;base64,'
                    f'{base64.b64encode(png).decode()}"><figcaption><b>Figure '
                    f"{next(self._figure_numbers)}.</b> {title}. {_CAPTIONS[figure.kind]}"
                    "</figcaption></figure>"
                )

    def _tables(self, name: str) -> Iterator[str]:
        """With several models, one table holds them all, and their groups follow."""
        title, first = SECTION_TITLES[name], self._card
        if not self._assessment.others:
            yield self._scores(title + _detail(name, first), first.sections[name])
            return
        yield self._side_by_side(name)
        cards = self._assessment.cards_with(name)
        if len(list(self._by_column(cards[0].sections[name]))) == 1:
            return
        for card in cards:
            caption = f"{title}{_detail(name, card)}: {card.name}"
            yield self._scores(caption, card.sections[name])
        for other in compared_in(self._assessment, name):
            firsts, seconds = first.sections[name], other.sections[name]
            metrics = [m for m in firsts[ALL].estimates if m in seconds[ALL].estimates]
            bodies = [
                [[label, *_differences(firsts[g], seconds[g], metrics)] for g, label in groups]
                for groups in self._by_column(firsts)
            ]
            yield self._table(f"{title}: {first.name} minus {other.name}", metrics, bodies)

    def _side_by_side(self, name: str) -> str:
        """A row for each model that has the section, and one for each paired difference."""
        cards = self._assessment.cards_with(name)
        rows = [card.sections[name][ALL] for card in cards]
        counts = _shown_counts(rows[0])
        metrics = list(dict.fromkeys(metric for row in rows for metric in row.estimates))
        # What all models share goes into the caption, and otherwise beside each name.
        alike = len({_detail(name, card) for card in cards}) == 1
        models = [
            [one.name + ("" if alike else _detail(name, one)), *_cells(row, counts, metrics)]
            for one, row in zip(cards, rows, strict=True)
        ]
        differences = [
            [
                f"{cards[0].name} minus {other.name}",
                *[""] * len(counts),
                *_differences(rows[0], other.sections[name][ALL], metrics),
            ]
            for other in compared_in(self._assessment, name)
        ]
        caption = SECTION_TITLES[name] + (_detail(name, cards[0]) if alike else "")
        return self._table(caption, [*counts, *metrics], [models, differences])

    def _scores(self, caption: str, section: Mapping[GroupName, Measures]) -> str:
        counts, metrics = _shown_counts(section[ALL]), list(section[ALL].estimates)
        bodies = [
            [[label, *_cells(section[group], counts, metrics)] for group, label in groups]
            for groups in self._by_column(section)
        ]
        return self._table(caption, [*counts, *metrics], bodies)

    def _by_column(
        self, section: Mapping[GroupName, Measures]
    ) -> Iterator[list[tuple[GroupName, str]]]:
        shown = [g for g in shown_groups(self._assessment, section) if g in self._labels]
        for _, groups in groupby(shown, key=lambda group: group[0]):
            yield [(group, _capitalised(self._labels[group])) for group in groups]

    def _table(
        self, caption: str, headings: Sequence[str], bodies: Sequence[Sequence[Sequence[str]]]
    ) -> str:
        """A row is its label, as text, and then its cells, as HTML."""
        head = "".join(f"<th>{escape(_capitalised(in_words(name)))}</th>" for name in headings)
        parts = [f"<caption>Table {next(self._table_numbers)}. {escape(caption)}</caption>"]
        parts += [f"<thead><tr><th></th>{head}</tr></thead>"] if headings else []
        for rows in filter(None, bodies):
            lines = (
                f"<tr><th>{escape(label)}</th><td>{'</td><td>'.join(cells)}</td></tr>"
                for label, *cells in rows
            )
            parts.append(f"<tbody>{''.join(lines)}</tbody>")
        return f'<div class="table"><table>{"".join(parts)}</table></div>'


def _shareable_labels(card: Scorecard) -> dict[GroupName, str]:
    """What the page calls each group. It has no row for one that is not here."""
    labels = {ALL: "all"}
    for column, groups in card.grouping.columns.items():
        if _IDENTIFYING_COLUMN.search(column) or len(groups) > MAX_RESAMPLED_GROUPS:
            continue
        sizes = {
            v: len(np.unique(card.cohort.patient_of_image[g.images])) for v, g in groups.items()
        }
        rare = [v for v in groups if sizes[v] < MIN_PATIENTS and v != UNKNOWN]
        rare = [] if column in _HARMLESS_COLUMNS else rare
        # A value for each patient is an identifier, whatever its column is called.
        if len(rare) < 2 or any(sizes[value] > 1 for value in groups if value != UNKNOWN):
            labels |= {(column, value): group_label((column, value)) for value in groups}
            labels |= {(column, v): f"{column} (rare value {n})" for n, v in enumerate(rare, 1)}
    return labels


def _shareable_run(run: Mapping[str, Any]) -> dict[str, str]:
    """Paths are left out, since a folder is often named after a patient."""
    facts = {"software": f"mammo-retina {run['version']}"}
    for name in ("model_digest", "other_model_digest"):
        if run.get(name):
            facts[name] = f"SHA-256 {run[name]}"
    settings = [
        f"{name} = {value}"
        for name, value in run.get("options", {}).items()
        if isinstance(value, int | float) and value is not False
    ]
    return facts | ({"options": ", ".join(settings)} if settings else {})


def _detail(section: str, card: Scorecard) -> str:
    if section.startswith("cancer"):
        return f", by the {in_words(card.predictions.ranked_by)}"
    return {
        "operating_point": f" ({threshold_text(card)})",
        "map": f" at IoU {card.rules.map_iou:g}",
    }.get(section, "")


def _shown_counts(overall: Measures) -> list[str]:
    if "unpaired_lesions" in overall.counts:
        return ["lesions", "unpaired_lesions"]
    return [name for name, n in overall.counts.items() if n or name != "without_score"]


def _cells(row: Measures, counts: Sequence[str], metrics: Sequence[str]) -> Iterator[str]:
    yield from (f"{row.counts[name]:,}" for name in counts)
    for name in metrics:
        estimate = row.estimates.get(name, UNDEFINED)
        yield _value(estimate, name in lower_bounds(row)) + _interval(estimate, row)


def _differences(first: Measures, second: Measures, metrics: Sequence[str]) -> Iterator[str]:
    """Past the end of a curve, a difference would only show where its table was cut."""
    for name in metrics:
        difference = first.estimates.get(name, UNDEFINED) - second.estimates.get(name, UNDEFINED)
        if name in lower_bounds(first, second):
            yield "<small>not measured</small>"
        elif math.isnan(difference.value):
            yield "\N{EN DASH}"
        else:
            cell = f"{difference.value:+.3f}".replace("-", "\N{MINUS SIGN}")
            test = f"<small>p = {difference.p_value:.3f}</small>"
            yield cell + _interval(difference, first) + test * (not math.isnan(difference.p_value))


def _value(estimate: Estimate, is_lower_bound: bool) -> str:
    if math.isnan(estimate.value):
        return "\N{EN DASH}"
    return f"{'≥ ' * is_lower_bound}{estimate.value:.3f}"


def _interval(estimate: Estimate, row: Measures | None = None) -> str:
    """A FROC's eight columns leave room for two decimals."""
    (low, high), places = estimate.interval, 2 if isinstance(row, FrocMeasures) else 3
    text = f"({low:.{places}f}, {high:.{places}f})".replace("-", "\N{MINUS SIGN}")
    return "" if math.isnan(low) else f"<small>{text}</small>"


def _definitions(entries: Mapping[str, str]) -> str:
    names = {"froc": "FROC", "map": "mAP"}
    terms = (
        f"<dt>{escape(names.get(name) or _capitalised(in_words(name)))}</dt><dd>{escape(text)}</dd>"
        for name, text in entries.items()
    )
    return f"<dl>{''.join(terms)}</dl>"


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
