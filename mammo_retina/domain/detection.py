"""What a model marks in an image."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.domain.boxes import Box


@dataclass(frozen=True, slots=True)
class Outline:
    """A closed line through the centres of a mass's outermost pixels, in the file's coordinates.

    The sizes are those of the pixels on and inside it. Millimetres need the pixel spacing.
    """

    points: tuple[tuple[float, float], ...]
    area_px: int
    diameter_px: float
    area_mm2: float | None = None
    diameter_mm: float | None = None


@dataclass(frozen=True, slots=True)
class Detection:
    """One mark. What the model does not estimate is None.

    Attributes:
        box: x1, y1, x2, y2, as pixel edges in the file's stored pixels.
        class_name: What was found, such as `mass`.
        score: The probability that the mark is on a lesion.
        birads: The lesion's BI-RADS, on a continuous scale from 1 to 6.
        density: The breast's density, on a continuous scale from 1 to 4.
        outline: The mass's outline and size, where that was asked for.
        malignancy: The probability that the mark is on a cancer.
        match_id: Shared, within an exam, by marks that the model takes for one mass in two views.
    """

    box: Box
    class_name: str
    score: float
    birads: float | None = None
    density: float | None = None
    outline: Outline | None = None
    malignancy: float | None = None
    match_id: str | None = None


def is_mass(class_name: str) -> bool:
    """Whether a class has the word mass in its name, as `mass` and `spiculated_mass` do."""
    return "mass" in re.findall("[a-z]+", class_name.lower())


def thresholds_in_words(threshold: float, class_thresholds: Mapping[str, float]) -> str:
    each = (f"{value:.3g} for {name}" for name, value in class_thresholds.items())
    return " and ".join(each) or f"{threshold:.3g}"


def as_stored(score: float) -> float:
    """Round a score to what a table holds, so that one read back scores the same."""
    return float(f"{score:.8g}")


# Every image that was analysed has an entry, which is empty if nothing was found in it.
DetectionsByImage = Mapping[Path, list[Detection]]
