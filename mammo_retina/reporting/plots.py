"""FROC, ROC and calibration plots, sized for a paper's column. They need no display."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mammo_retina.atomic import replacing
from mammo_retina.domain.boxes import Floats
from mammo_retina.evaluation.bootstrap import Estimate
from mammo_retina.evaluation.froc import BAND_FPPI
from mammo_retina.evaluation.measures import FrocMeasures, RocMeasures
from mammo_retina.evaluation.roc import BAND_RATES
from mammo_retina.imaging.pictures import SIGNATURE

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LONGEST_LABEL = 34


class Plot(Figure):
    """A figure that a notebook shows even if pyplot has not been set up."""

    def png(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=150, metadata={"comment": SIGNATURE})
        return picture.getvalue()

    def save(self, stem: Path) -> bytes:
        """Write a PNG and a PDF, and return the PNG."""
        with replacing(stem.with_name(f"{stem.name}.png")) as scratch:
            scratch.write_bytes(png := self.png())
        # Journals ask for TrueType fonts. Without a date, equal figures make equal files.
        with (
            replacing(stem.with_name(f"{stem.name}.pdf")) as scratch,
            matplotlib.rc_context({"pdf.fonttype": 42}),
        ):
            self.savefig(scratch, metadata={"CreationDate": None})
        return png

    def _repr_png_(self) -> bytes:
        return self.png()


def plot_froc(curves: Mapping[str, FrocMeasures], title: str) -> Plot:
    """A curve that may have been cut at a threshold stops at a cross."""
    limit = float(BAND_FPPI[-1])
    figure, axes = _axes(title, "False positives per image", "Sensitivity", len(curves), limit)
    for place, (name, measures) in enumerate(curves.items()):
        curve, counts = measures.curve, measures.counts
        end = min(measures.last_fppi, limit) if measures.lower_bounds else limit
        shown = curve.fppi <= end
        x = np.append(curve.fppi[shown], end)
        y = np.append(curve.sensitivity[shown], curve.sensitivity_at(end))
        sizes = f"{counts['lesions']:,} lesions, {counts['images']:,} images"
        _line(axes, x, y, place, f"{_short(name)} ({sizes})", drawstyle="steps-post")
        if end < limit:
            axes.plot(end, y[-1], "x", color=_colour(place), clip_on=False)
        measured = int(np.searchsorted(BAND_FPPI, end, "right"))
        _band(axes, BAND_FPPI[:measured], measures.band[:measured], place, len(curves))
    return _with_legend(figure, axes)


def plot_roc(curves: Mapping[str, RocMeasures], title: str) -> Plot:
    figure, axes = _axes(title, "1 \N{MINUS SIGN} specificity", "Sensitivity", len(curves))
    _diagonal(axes)
    for place, (name, measures) in enumerate(curves.items()):
        label = f"{_short(name)}: AUC {measures.estimates['auc'].value:.2f} ({_cases(measures)})"
        _line(axes, measures.curve.false_rate, measures.curve.sensitivity, place, label)
        _band(axes, BAND_RATES, measures.band, place, len(curves))
    return _with_legend(figure, axes)


def plot_calibration(curves: Mapping[str, RocMeasures], title: str, score: str) -> Plot:
    figure, axes = _axes(title, f"Mean {score} in the bin", "Share with cancer", len(curves))
    _diagonal(axes)
    for place, (name, measures) in enumerate(curves.items()):
        bins = measures.calibration
        x = np.array([one.mean_score for one in bins])
        y = np.array([one.observed.value for one in bins])
        _line(axes, x, y, place, f"{_short(name)} ({_cases(measures)})", marker="o")
        low, high = np.array([one.observed.interval for one in bins]).reshape(-1, 2).T
        axes.vlines(x, low, high, color=_colour(place), linewidth=1, alpha=0.5)
    return _with_legend(figure, axes)


def _axes(
    title: str, x_label: str, y_label: str, curves: int, x_limit: float = 1
) -> tuple[Plot, Axes]:
    # In inches, with the legend underneath. A layout engine would draw everything twice.
    below, tall, above = 0.6 + 0.18 * curves, 3.6, 0.3 + 0.17 * title.count("\n")
    height = below + tall + above
    figure = Plot((5, height))
    axes = figure.add_axes((0.125, below / height, 0.845, tall / height))
    axes.set(xlim=(-0.01 * x_limit, 1.01 * x_limit), ylim=(-0.01, 1.02))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_title(title, fontsize=10, parse_math=False)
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


def _diagonal(axes: Axes) -> None:
    axes.axline((0, 0), (1, 1), color="0.6", linewidth=0.8, linestyle=":")


def _with_legend(figure: Plot, axes: Axes) -> Plot:
    legend = axes.legend(loc="upper left", bbox_to_anchor=(-0.12, -0.13), fontsize=8, frameon=False)
    # Labels come from the user's tables, where a dollar sign is no formula.
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _cases(measures: RocMeasures) -> str:
    return "{positives:,} with cancer, {negatives:,} without".format_map(measures.counts)


def _colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def _short(name: str) -> str:
    """The leading space keeps matplotlib from hiding a label that starts with an underscore."""
    return f" {name}" if len(name) <= _LONGEST_LABEL else f" …{name[1 - _LONGEST_LABEL :]}"
