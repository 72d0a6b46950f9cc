"""What scoring and training ask of an image's pixels besides preparing them, in one decoding."""

from dataclasses import dataclass, field
from pathlib import Path

from mammo_retina.domain.boxes import Boxes
from mammo_retina.errors import InputError
from mammo_retina.imaging.breast import Survey, survey_of
from mammo_retina.imaging.copies import ImageKey, key_of, remember_key
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.imaging.reading import read_mammogram


@dataclass(frozen=True)
class Inspection:
    """The key by which an image is known again, and the places of its boxes that lie on air."""

    key: ImageKey = field(default_factory=ImageKey)
    boxes_on_air: tuple[int, ...] = ()


def inspect(image: Mammogram, boxes: Boxes, survey: Survey | None = None) -> Inspection:
    """Give the image's `survey` if one has been made already."""
    survey = survey or survey_of(image)
    on_air = survey.lies_on_air(boxes).nonzero()[0].tolist() if len(boxes) else []
    return Inspection(key_of(image, survey), tuple(on_air))


def inspect_file(path: Path, boxes: Boxes) -> Inspection:
    """An unreadable file gives an empty inspection. Whoever uses its pixels reports it."""
    try:
        inspection = inspect(read_mammogram(path), boxes)
    except InputError:
        return Inspection()
    remember_key(path, inspection.key)
    return inspection
