"""`summary.html`: a study's results on one page, which names no patient and no image."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib import resources
from itertools import count
from string import Template
from typing import Any

from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.rule_texts import rules_of
from mammo_retina.reporting.figures import NamedFigure
from mammo_retina.reporting.findings import findings_of, threshold_level
from mammo_retina.reporting.sharing import shareable_groups
from mammo_retina.reporting.summary_tables import Table, Tables
from mammo_retina.reporting.wording import SECTION_TITLES, capitalised, heading, in_words

_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}
_CAPTIONS = {
    "flow": "No count is weighted.",
    "roc": "Bands are pointwise 95 % intervals over patients.",
    "precision_recall": "The dotted line is what random scores would get.",
    "calibration": "Bins of equal weight, with 95 % intervals. The dotted line is the ideal.",
    "triage": "Bars are 95 % intervals. The dotted line is what random scores would get.",
    "froc": "Bands are pointwise 95 % intervals. A curve that was cut off ends at a cross.",
}


def summary_page(
    assessment: Assessment,
    figures: Sequence[NamedFigure],
    run: Mapping[str, Any],
    review_page: str = "",
) -> str:
    """`run` is that of `metrics.json`. `review_page` is a file beside this one, to link to."""
    parts = _Page(assessment, figures).parts(_shareable_run(run), review_page)
    template = (resources.files(__package__) / "summary.html").read_text(encoding="utf-8")
    return Template(template).substitute(title=escape(heading(assessment)), body="\n".join(parts))


class _Page:
    def __init__(self, assessment: Assessment, figures: Sequence[NamedFigure]) -> None:
        self._assessment, self._named = assessment, shareable_groups(assessment.card)
        self._tables = Tables(assessment, self._named)
        self._sections = [name for name in SECTION_TITLES if assessment.cards_with(name)]
        columns = {None, *(column for column, _ in self._named)}
        # A group that has a curve has enough patients to be named, if its column may be.
        self._unshown = [figure for figure in figures if figure.column in columns]
        self._table_numbers, self._figure_numbers = count(1), count(1)

    def parts(self, run: Mapping[str, str], review_page: str) -> Iterator[str]:
        sizes = "{patients:,} patients, {exams:,} exams, {images:,} images"
        yield f'<p class="subtitle">{sizes.format_map(self._assessment.counts)}. In brackets: 95 % '
        yield "intervals over patients."
        if review_page:
            yield f'<a href="{escape(review_page)}">Review the cases</a> (not for sharing).'
        yield "</p>"
        yield from self._answer()
        cohort, flow = self._table(self._tables.cohort()), self._figures("flow")
        parts = {
            "Cancer": self._cancer(),
            "Against the reader": self._readers(),
            "Triage": self._triage(),
            "Lesions": self._lesions(),
            "Groups": self._groups(),
            "Patients seen in training or tuning": self._seen(),
            "Rules": [_definitions(rules_of(self._assessment))],
            "Run": [_definitions(run)],
        }
        chapters = {title: html for title, part in parts.items() if (html := "\n".join(part))}
        anchors = {title: title.lower().replace(" ", "-") for title in chapters}
        links = "".join(f'<li><a href="#{anchors[title]}">{title}</a></li>' for title in chapters)
        yield f'<h2>Cohort</h2><div class="columns"><div>{cohort}{self._unnamed()}'
        yield f"<nav><b>Contents</b><ul>{links}</ul></nav></div>{flow}</div>"
        for title, html in chapters.items():
            yield f'<h2 id="{anchors[title]}">{title}</h2>{html}'

    def _answer(self) -> Iterator[str]:
        yield '<div class="answer"><dl>'
        for topic, sentences, note, _ in findings_of(self._assessment):
            limit = f' <span class="note">{escape(note)}</span>' * bool(note)
            yield f"<dt>{escape(topic)}</dt><dd>{escape(' '.join(sentences))}{limit}</dd>"
        yield "</dl><div>"
        if caveats := self._assessment.caveats:
            items = "".join(f"<li>{escape(caveat)}</li>" for caveat in caveats)
            yield f'<ul class="caveats">{items}</ul>'
        yield f"{self._figures('roc') or self._figures('froc')}</div></div>"

    def _unnamed(self) -> str:
        columns = self._assessment.card.grouping.columns
        lacking = sorted(c for c in columns if any((c, v) not in self._named for v in columns[c]))
        return bool(lacking) * (
            f'<p class="note">Groups by {escape(", ".join(lacking))} that could identify patients, '
            "or that are too many for this page, are only in metrics.csv.</p>"
        )

    def _cancer(self) -> Iterator[str]:
        for section in self._sections:
            if section.startswith("cancer"):
                yield self._table(self._tables.of_models(section))
        of_exams = () if self._assessment.rules.readers else ("roc_exams",)
        yield _columns(self._figures("roc_breasts", *of_exams, "precision_recall", "calibration"))

    def _readers(self) -> Iterator[str]:
        for reader in self._assessment.card.cancer.readers:
            yield from map(self._table, self._tables.of_reader(reader))
        yield _columns(self._figures("roc_exams"))

    def _triage(self) -> Iterator[str]:
        if self._assessment.card.cancer.triage:
            yield self._table(self._tables.of_triage()) + _columns(self._figures("triage"))

    def _lesions(self) -> Iterator[str]:
        if sections := [name for name in self._sections if not name.startswith("cancer")]:
            yield _columns(self._table(self._tables.boxes()) + self._figures("froc"))
            yield from (self._table(self._tables.of_models(name)) for name in sections)

    def _groups(self) -> Iterator[str]:
        at_threshold = f"cancer.{threshold_level(self._assessment)}.at_threshold"
        for section in self._sections:
            if section == at_threshold or not section.endswith("at_threshold"):
                yield from map(self._table, self._tables.of_groups(section))
        yield _columns(self._figures(*(figure.name for figure in self._unshown)))

    def _seen(self) -> Iterator[str]:
        if seen := self._assessment.seen:
            yield "<p>These figures do not say how the model does on new patients.</p>"
            for section in ("cancer.breast", "froc"):
                if section in seen.sections:
                    yield self._table(self._tables.of_seen(seen, section))

    def _figures(self, *names: str) -> str:
        """Those of these figures that there are, and that the page does not yet show."""
        chosen = [figure for name in names for figure in self._unshown if figure.name == name]
        self._unshown = [figure for figure in self._unshown if figure.name not in names]
        return "".join(map(self._figure, chosen))

    def _figure(self, figure: NamedFigure) -> str:
        files = {
            suffix: f"data:{kind};base64,{base64.b64encode(figure.file(suffix)).decode()}"
            for suffix, kind in _MEDIA_TYPES.items()
        }
        links = " or ".join(
            f'<a download="{figure.name}.{suffix}" href="{file}">{suffix.upper()}</a>'
            for suffix, file in files.items()
        )
        title = escape(str(figure.plot.get_label()).replace("\n", ". "))
        return (
            f'<figure><img alt="{title}" src="{files["svg"]}"><figcaption><b>Figure '
            f"{next(self._figure_numbers)}.</b> {title}. {_CAPTIONS[figure.kind]} "
            f'<span class="save">Save as {links}.</span></figcaption></figure>'
        )

    def _table(self, table: Table) -> str:
        head = "".join(f"<th>{escape(name)}</th>" for name in table.headings)
        parts = [f"<caption>Table {next(self._table_numbers)}. {escape(table.caption)}</caption>"]
        parts += [f"<thead><tr><th></th>{head}</tr></thead>"] if head else []
        for rows in filter(None, table.bodies):
            lines = (
                f"<tr><th>{escape(label)}</th><td>{'</td><td>'.join(cells)}</td></tr>"
                for label, *cells in rows
            )
            parts.append(f"<tbody>{''.join(lines)}</tbody>")
        notes = f'<p class="note">{escape(" ".join(table.notes))}</p>' * bool(table.notes)
        return f'<div class="table"><table>{"".join(parts)}</table>{notes}</div>'


def _columns(html: str) -> str:
    return html and f'<div class="columns">{html}</div>'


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


def _definitions(entries: Mapping[str, str]) -> str:
    names = {"froc": "FROC", "map": "mAP"}
    terms = (
        f"<dt>{escape(names.get(name) or capitalised(in_words(name)))}</dt><dd>{escape(text)}</dd>"
        for name, text in entries.items()
    )
    return f"<dl>{''.join(terms)}</dl>"
