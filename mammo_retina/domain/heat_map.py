"""Where in an image a model saw signs of cancer."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.boxes import Box, Floats


@dataclass(frozen=True, slots=True)
class HeatMap:
    """A coarse grid of heat from 0 to 255, on one scale for all images.

    Attributes:
        box: What the grid covers, in the file's coordinates. It may overhang the image.
        cells: A byte for each cell, row by row, as the file has them.
    """

    box: Box
    columns: int
    cells: bytes = field(repr=False)

    @classmethod
    def of(cls, box: Box, heat: Floats) -> "HeatMap":
        """From a grid of values from 0 to 1."""
        return cls(box, heat.shape[1], (heat * 255).round().astype(np.uint8).tobytes())

    @property
    def grid(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.cells, np.uint8).reshape(-1, self.columns)
