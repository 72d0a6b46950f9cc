"""A study's flow diagram: a column of stages, with the exclusions beside it."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from mammo_retina.evaluation.flow import Counts, Stage
from mammo_retina.reporting.plots import Plot

# In inches: the figure's width, a line of text, and the gap around a box.
_WIDTH, _LINE, _GAP = 6.4, 0.165, 0.14
_STAGES, _EXCLUSIONS = (0.1, 2.9), (3.1, 6.3)
_STAGE_LETTERS, _EXCLUSION_LETTERS = 38, 46
_ARROW = {"arrowstyle": "-|>", "color": "0.2", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}


def plot_flow(stages: Sequence[Stage], title: str) -> Plot:
    figure = Plot()
    figure.set_label(title)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.text(_WIDTH / 2, _GAP, title, ha="center", va="top", fontsize=10, parse_math=False)
    y, stem = _GAP + 0.2 * (title.count("\n") + 1), sum(_STAGES) / 2
    for stage in stages:
        start = y
        if stage.excluded:
            y = _box(axes, _EXCLUSIONS, y + _GAP, "Excluded", _exclusions(stage), "white")
            _arrow(axes, (stem, (start + _GAP + y) / 2), (_EXCLUSIONS[0], (start + _GAP + y) / 2))
        y += _GAP if stage.excluded or stage is stages[0] else 2 * _GAP
        if stage is not stages[0]:
            _arrow(axes, (stem, start), (stem, y))
        lines = [line for one in _amounts(stage.counts) for line in _wrapped(one, _STAGE_LETTERS)]
        y = _box(axes, _STAGES, y, stage.name, lines, "#e8f1f8")
    figure.set_size_inches(_WIDTH, y + _GAP)
    axes.set(xlim=(0, _WIDTH), ylim=(y + _GAP, 0))
    return figure


def _exclusions(stage: Stage) -> list[str]:
    texts = (f"{', '.join(_amounts(lost))}: {why}" for why, lost in stage.excluded.items())
    return [line for text in texts for line in _wrapped(text, _EXCLUSION_LETTERS)]


def _amounts(counts: Counts) -> list[str]:
    """Such as `138 exams, 68 with cancer`."""
    texts: list[str] = []
    for unit, count in counts.items():
        if unit.removesuffix("_with_cancer") in counts.keys() - {unit}:
            texts[-1] += f", {count:,} with cancer"
        else:
            noun, *more = unit.split("_")
            texts.append(" ".join([f"{count:,}", noun[:-1] if count == 1 else noun, *more]))
    return texts


def _wrapped(text: str, letters: int) -> list[str]:
    return textwrap.wrap(text, letters, subsequent_indent="    ")


def _box(
    axes: Axes, span: tuple[float, float], top: float, name: str, lines: Sequence[str], fill: str
) -> float:
    """Draw a box, and return where it ends."""
    (left, right), height = span, _LINE * (len(lines) + 1) + _GAP
    axes.add_patch(Rectangle((left, top), right - left, height, fc=fill, ec="0.2", linewidth=0.8))
    for place, line in enumerate([name, *lines]):
        y, weight = top + _GAP / 2 + _LINE * (place + 0.75), "normal" if place else "bold"
        axes.text(left + 0.1, y, line, fontsize=8.5, weight=weight, parse_math=False)
    return top + height


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops=_ARROW)
