"""Running the whole-breast network: cut a breast into windows, and pool its patches' answers.

Attention stays within a window, and windows of air are skipped. So the cost grows only with the
breast's area, and one graph of a fixed size serves every resolution.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.boxes import Floats, as_boxes
from mammo_retina.domain.heat_map import HeatMap
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.imaging.tiles import Tile
from mammo_retina.inference.engine import Engine
from mammo_retina.model_files.encoder_weights import PATCH

# In standard deviations of the breast: the greys that the network takes as 0 and 1, and how much
# brighter than air a patch of tissue is.
BLACK, WHITE, ABOVE_AIR = -3.0, 4.0, 0.3
# A window with a smaller share of tissue holds only a sliver of skin.
MIN_SHARE = 0.15
# A patch is cold at even odds, and fully hot from this logit on.
HOTTEST = 4.0


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows of a picture that hold tissue.

    Attributes:
        canvas: The whole number of windows that covers the picture.
        tissue: For each patch of the canvas, whether it is tissue.
        places: The row and column of each window that is kept, counted in windows.
    """

    canvas: Tile
    side: int
    tissue: NDArray[np.bool_]
    places: list[tuple[int, int]]

    @classmethod
    def over(cls, prepared: PreparedImage, side: int, left: int = 0, top: int = 0) -> "Windows":
        """`left` and `top` are margins of air, which shift the picture against the grid."""
        height, width = prepared.pixels.shape
        rows, columns = -(-(height + top) // side), -(-(width + left) // side)
        canvas, per_side = Tile(-left, -top, columns * side, rows * side), side // PATCH
        pixels = canvas.cut(prepared.pixels, prepared.air)
        means = pixels.reshape(rows * per_side, PATCH, columns * per_side, PATCH).mean(axis=(1, 3))
        # The brightest patch always counts, so that even a blank picture has an answer.
        tissue = means >= min(prepared.air + ABOVE_AIR, means.max())
        counts = tissue.reshape(rows, per_side, columns, per_side).sum(axis=(1, 3))
        enough = min(MIN_SHARE * per_side**2, counts.max())
        places = [at for at in product(range(rows), range(columns)) if counts[at] >= enough]
        return cls(canvas, side, tissue, places)

    def inputs(self, pixels: Pixels) -> Pixels:
        """The network's batch, from standardised pixels that fill the canvas."""
        greys = np.clip((pixels - BLACK) / (WHITE - BLACK), 0, 1).astype(np.float32)
        return np.stack([greys[self._span(at, self.side)] for at in self.places])[..., None]

    def by_window(self, grid: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """From a value for each patch of the canvas to a row for each window."""
        return np.stack([grid[self._span(at, self.side // PATCH)].ravel() for at in self.places])

    def as_grid(self, rows: Floats) -> Floats:
        """The reverse, with NaN in air and in the windows that were skipped."""
        grid, per_side = np.full(self.tissue.shape, np.nan), self.side // PATCH
        for at, row in zip(self.places, rows, strict=True):
            grid[self._span(at, per_side)] = row.reshape(per_side, per_side)
        return np.where(self.tissue, grid, np.nan)

    @staticmethod
    def _span(place: tuple[int, int], side: int) -> tuple[slice, ...]:
        return tuple(slice(index * side, (index + 1) * side) for index in place)


@dataclass(frozen=True, eq=False)
class Overview:
    """What the whole-breast network made of one image.

    Attributes:
        logit: The log of its patches' mean odds of cancer.
        texture: Its patches' tokens, pooled by `texture_of`.
    """

    logit: float
    texture: Floats
    heat_map: HeatMap


def survey(network: Engine, prepared: PreparedImage, window: int) -> Overview:
    windows = Windows.over(prepared, window)
    batch = windows.inputs(windows.canvas.cut(prepared.pixels, prepared.air))
    logits, tokens = answers(network, batch)
    tissue = windows.by_window(windows.tissue)
    heat = np.nan_to_num(windows.as_grid(logits[..., 0]) / HOTTEST).clip(0, 1)
    canvas = as_boxes([0, 0, windows.canvas.width, windows.canvas.height])
    box = prepared.transform.inverse().apply(canvas)[0].round(1) + 0.0
    return Overview(
        pooled_logit(logits[tissue]),
        texture_of(tokens[tissue]),
        HeatMap.of(tuple(box.tolist()), heat[:, ::-1] if prepared.transform.scale_x < 0 else heat),
    )


def answers(network: Engine, windows: Pixels) -> list[Pixels]:
    """Each patch's logit and token, by window.

    One window at a time, since int8 takes its ranges from the batch and results would vary.
    """
    each = [network(window[None]) for window in windows]
    return [np.concatenate(outputs) for outputs in zip(*each, strict=True)]


def pooled_logit(logits: Pixels) -> float:
    return float(np.logaddexp.reduce(logits.ravel(), dtype=np.float64) - np.log(logits.size))


def texture_of(tokens: Pixels) -> Floats:
    """Each feature's mean over the patches, and then each one's standard deviation."""
    return np.append(tokens.mean(axis=0, dtype=np.float64), tokens.std(axis=0, dtype=np.float64))
