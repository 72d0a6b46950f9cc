"""Learning curves. They need neither a display nor TensorFlow."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mammo_retina.atomic import replacing
from mammo_retina.domain.boxes import Floats
from mammo_retina.imaging.pictures import SIGNATURE
from mammo_retina.reporting.plots import Plot

# A row of metrics for each epoch.
History = Sequence[Mapping[str, float]]
# How the names of the validation metrics end.
_PLOTTED = ("_mean", "_auc", "_by_source", "_kappa")


def plot_training(history: History) -> Figure:
    """A panel for each loss, the learning rate and the validation metrics."""
    names = list({name: 0 for row in history for name in row})
    panels = {
        name: [name, f"val_{name}"]
        for name in names
        if name.endswith(("loss", "learning_rate")) and not name.startswith("val_")
    }
    if means := [name for name in names if name.startswith("val_") and name.endswith(_PLOTTED)]:
        panels["validation"] = means
    rows = math.ceil(len(panels) / 3)
    figure = Plot((13, 3.6 * rows), layout="constrained")
    epochs = [row["epoch"] for row in history]
    for place, (title, series) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, 3, place, title=title.replace("_", " "), xlabel="epoch")
        for name in filter(names.__contains__, series):
            axes.plot(epochs, [row.get(name, math.nan) for row in history], ".-", label=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        if len(axes.lines) > 1:
            axes.legend(fontsize="small")
    return figure


def plot_accuracy(panels: Mapping[str, Mapping[str, Floats]]) -> Figure:
    """Each curve is an array of (seeds, epochs), drawn as its mean within its range."""
    figure = Figure((11, 4.5 * len(panels)), layout="constrained")
    for place, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(len(panels), 1, place, title=title, xlabel="epoch")
        for number, (label, seeds) in enumerate(curves.items()):
            epochs, style = (
                np.arange(1, seeds.shape[1] + 1),
                ("-", "--", "-.", ":")[number // 10 % 4],
            )
            (line,) = axes.plot(epochs, seeds.mean(axis=0), style, label=f"{label:.50}")
            axes.fill_between(epochs, seeds.min(0), seeds.max(0), color=line.get_color(), alpha=0.2)
        axes.set_ylabel("Test accuracy")
        axes.grid(alpha=0.3)
        columns = math.ceil(len(curves) / 24)
        axes.legend(fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)
    return figure


def save_plot(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110, metadata={"comment": SIGNATURE})
