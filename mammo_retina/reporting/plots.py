"""A study's curves, sized for a paper's column. They need no display."""

import io
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mammo_retina.datasets.table import Cell
from mammo_retina.domain.boxes import Floats
from mammo_retina.evaluation.bootstrap import Estimate
from mammo_retina.evaluation.froc import BAND_FPPI
from mammo_retina.evaluation.measures import FrocMeasures, Measures, RocMeasures
from mammo_retina.evaluation.roc import BAND_RATES
from mammo_retina.imaging.pictures import SIGNATURE
from mammo_retina.reporting.wording import cases_text, estimate_text, in_words

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_READER_MARKERS = "D^sv"
_DOTTED: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": ":"}
_LONGEST_LABEL, _NOTE_LETTERS = 34, 84
# Journals ask for TrueType fonts. Without dates or random IDs, equal figures make equal files.
_STYLE: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": SIGNATURE}
_METADATA = {"png": {"comment": SIGNATURE}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


class Texts(NamedTuple):
    """A figure's title, and what stands under its legend."""

    title: str
    note: str


class Plot(Figure):
    """A figure that knows its points. A notebook shows it even if pyplot has not been set up."""

    @cached_property
    def curves(self) -> dict[str, dict[str, ArrayLike]]:
        """By curve, the columns of its points."""
        return {}

    def points(self) -> Iterator[dict[str, Cell]]:
        for name, columns in self.curves.items():
            for row in zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True):
                yield {"curve": name, **dict(zip(columns, row, strict=True))}

    def rendered(self, suffix: str) -> bytes:
        """The figure as a PNG, PDF or SVG file."""
        file = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            self.savefig(file, format=suffix, dpi=150, metadata=_METADATA[suffix])
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.rendered("png")


def plot_froc(curves: Mapping[str, FrocMeasures], texts: Texts) -> Plot:
    """A curve that may have been cut at a threshold stops at a cross."""
    limit = float(BAND_FPPI[-1])
    figure, axes = _axes("False positives per image", "Sensitivity", limit)
    for place, (name, measures) in enumerate(curves.items()):
        curve, counts = measures.curve, measures.counts
        end = min(measures.last_fppi, limit) if measures.lower_bounds else limit
        points = figure.curves[name] = _corners(
            threshold=curve.thresholds, fppi=curve.fppi, sensitivity=curve.sensitivity
        )
        shown = points["fppi"] <= end
        x = np.append(points["fppi"][shown], end)
        y = np.append(points["sensitivity"][shown], curve.sensitivity_at(end))
        label = (
            f"{_short(name)}: mean {estimate_text(measures, 'mean')}\n"
            f" {counts['lesions']:,} lesions, {counts['images']:,} images"
        )
        _line(axes, x, y, place, label, drawstyle="steps-post")
        if end < limit:
            axes.plot(end, y[-1], "x", color=_colour(place), clip_on=False)
        measured = int(np.searchsorted(BAND_FPPI, end, "right"))
        _band(axes, BAND_FPPI[:measured], measures.band[:measured], place, len(curves))
    return _finished(figure, axes, texts)


def plot_roc(
    curves: Mapping[str, RocMeasures],
    texts: Texts,
    readers: Mapping[str, Measures],
    threshold: float | None,
) -> Plot:
    """A reader is a point with her intervals. A ring is where a curve has the given threshold."""
    figure, axes = _axes("1 \N{MINUS SIGN} specificity", "Sensitivity")
    axes.axline((0, 0), (1, 1), **_DOTTED)
    ring: dict[str, Any] = {"marker": "o", "linestyle": "", "markerfacecolor": "white"}
    for place, (name, measures) in enumerate(curves.items()):
        curve = measures.curve
        x, y = curve.false_rate, curve.sensitivity
        points = figure.curves[name] = _corners(
            threshold=curve.thresholds, false_positive_rate=x, sensitivity=y
        )
        label = _label(name, measures)
        _line(axes, points["false_positive_rate"], points["sensitivity"], place, label)
        _band(axes, BAND_RATES, measures.band, place, len(curves))
        if threshold is not None:
            row = np.count_nonzero(curve.thresholds >= threshold) - 1
            axes.plot(x[row], y[row], color=_colour(place), **ring)
    if threshold is not None:
        axes.plot([], [], color="0.2", label=f" threshold {threshold:g}, given beforehand", **ring)
    for place, (name, reader) in enumerate(readers.items()):
        found, cleared = reader.estimates["sensitivity"], reader.estimates["specificity"]
        label = (
            f"{_short(name)}: sensitivity {estimate_text(reader, 'sensitivity')}\n"
            f" specificity {estimate_text(reader, 'specificity')}; {cases_text(reader)}"
        )
        marker = _READER_MARKERS[place % len(_READER_MARKERS)]
        axes.plot(1 - cleared.value, found.value, marker, color="k", markersize=5, label=label)
        axes.vlines(1 - cleared.value, *found.interval, color="k", linewidth=0.8)
        axes.hlines(found.value, *np.subtract(1, cleared.interval), color="k", linewidth=0.8)
    return _finished(figure, axes, texts)


def plot_precision_recall(curves: Mapping[str, RocMeasures], texts: Texts) -> Plot:
    figure, axes = _axes("Recall (sensitivity)", "Precision (PPV)")
    for place, (name, measures) in enumerate(curves.items()):
        curve = measures.curve
        points = figure.curves[name] = _corners(
            threshold=curve.thresholds, ppv=curve.precision, sensitivity=curve.sensitivity
        )
        # No case is called at first, so the first step has the precision of the second point.
        y = np.append(points["ppv"][1], points["ppv"][1:])
        label = _label(name, measures, "average_precision")
        _line(axes, points["sensitivity"], y, place, label, drawstyle="steps-pre")
        axes.axhline(measures.share_with_cancer, **_DOTTED)
    return _finished(figure, axes, texts)


def plot_triage(
    curves: Mapping[str, RocMeasures], marked: Mapping[str, Sequence[Measures]], texts: Texts
) -> Plot:
    """`marked` has, for each curve, the workloads that get an interval."""
    figure, axes = _axes(
        "Workload saved: the share of exams left unread", "Share of cancers missed"
    )
    axes.axline((0, 0), (1, 1), **_DOTTED)
    for place, (name, measures) in enumerate(curves.items()):
        curve = measures.curve
        points = figure.curves[name] = _corners(
            threshold=curve.thresholds[::-1],
            workload_saved=1 - curve.recall_rate[::-1],
            cancers_missed=1 - curve.sensitivity[::-1],
        )
        label = _label(name, measures)
        _line(axes, points["workload_saved"], points["cancers_missed"], place, label)
        for point in marked[name]:
            x, missed = point.estimates["workload_saved"].value, point.estimates["cancers_missed"]
            axes.plot(x, missed.value, "o", color=_colour(place), markersize=4)
            axes.vlines(x, *missed.interval, color=_colour(place), linewidth=1, alpha=0.5)
    return _finished(figure, axes, texts)


def plot_calibration(curves: Mapping[str, RocMeasures], texts: Texts, score: str) -> Plot:
    """The axes end after the last bin, since the scores of a screening cohort are all near 0."""
    figure, axes = _axes(f"Mean {score} in the bin", "Share with cancer")
    axes.axline((0, 0), (1, 1), **_DOTTED)
    limit = 1e-3
    for place, (name, measures) in enumerate(curves.items()):
        rows = [
            (one.cases, one.mean_score, one.observed.value, *one.observed.interval)
            for one in measures.calibration
        ]
        columns = _, x, y, low, high = np.array(rows).T
        names = ("cases", "mean_score", "observed", "low", "high")
        figure.curves[name] = dict(zip(names, columns, strict=True))
        _line(axes, x, y, place, _label(name, measures, "brier_score"), marker="o")
        axes.vlines(x, low, high, color=_colour(place), linewidth=1, alpha=0.5)
        limit = min(1, max(limit, 1.25 * columns[1:3].max()))
    axes.set(xlim=(-0.01 * limit, 1.01 * limit), ylim=(-0.01 * limit, 1.02 * limit))
    return _finished(figure, axes, texts)


def _corners(**columns: Floats) -> dict[str, Any]:
    """Drop the points inside each stretch along which the last column stays the same."""
    *_, y = columns.values()
    changes = np.diff(y, prepend=np.nan, append=np.nan) != 0
    return {name: column[changes[:-1] | changes[1:]] for name, column in columns.items()}


def _axes(x_label: str, y_label: str, x_limit: float = 1) -> tuple[Plot, Axes]:
    figure = Plot()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-0.01 * x_limit, 1.01 * x_limit), ylim=(-0.01, 1.02))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.6)
    return figure, axes


def _line(axes: Axes, x: Floats, y: Floats, place: int, label: str, **style: Any) -> None:
    dashes = "-" if place < len(_COLOURS) else "--"
    axes.plot(x, y, dashes, color=_colour(place), label=label, linewidth=1.5, markersize=4, **style)


def _band(axes: Axes, x: Floats, band: Sequence[Estimate], place: int, curves: int) -> None:
    low, high = np.array([estimate.interval for estimate in band]).reshape(-1, 2).T
    opacity = 0.18 if curves < 3 else 0.08
    axes.fill_between(x, low, high, color=_colour(place), alpha=opacity, linewidth=0)


def _finished(figure: Plot, axes: Axes, texts: Texts) -> Plot:
    """Add the texts, and make room for them in inches. A layout engine would draw all twice."""
    figure.set_label(texts.title)
    axes.set_title(texts.title, fontsize=10, parse_math=False)
    legend = axes.legend(loc="upper left", bbox_to_anchor=(-0.13, -0.13), fontsize=8, frameon=False)
    note = textwrap.wrap(texts.note, _NOTE_LETTERS)
    below, tall, above = 0.62 + 0.125 * len(note), 3.6, 0.3 + 0.17 * texts.title.count("\n")
    for text in legend.get_texts():
        # Labels come from the user's tables, where a dollar sign is no formula.
        text.set_parse_math(False)
        below += 0.18 + 0.135 * text.get_text().count("\n")
    height = below + tall + above
    figure.set_size_inches(5, height)
    axes.set_position((0.135, below / height, 0.835, tall / height))
    figure.text(0.035, 0.06 / height, "\n".join(note), va="bottom", fontsize=7.5, parse_math=False)
    return figure


def _label(name: str, measures: RocMeasures, metric: str = "") -> str:
    more = f" {in_words(metric)} {estimate_text(measures, metric)}\n" if metric else ""
    return f"{_short(name)}: AUC {estimate_text(measures, 'auc')}\n{more} {cases_text(measures)}"


def _colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def _short(name: str) -> str:
    """The leading space keeps matplotlib from hiding a label that starts with an underscore."""
    return f" {name}" if len(name) <= _LONGEST_LABEL else f" …{name[1 - _LONGEST_LABEL :]}"
