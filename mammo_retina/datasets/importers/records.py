"""What an importer makes of a source: images with their lesions, table rows, and a log."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from mammo_retina.datasets.annotations import (
    ATTRIBUTES,
    DAMAGED_FILE,
    REQUIRED_COLUMNS,
    is_rated_suspicious,
)
from mammo_retina.datasets.cells import BOX_COLUMNS
from mammo_retina.datasets.import_flow import ImportFlow
from mammo_retina.datasets.importers.frames import Frame
from mammo_retina.datasets.importers.masks import LesionMask
from mammo_retina.datasets.misplaced_boxes import DRAWN_ON, STORED
from mammo_retina.datasets.table import Cell, relative_path
from mammo_retina.domain.boxes import Box

_COLUMNS = (*REQUIRED_COLUMNS, *ATTRIBUTES, "patient_id", "side", "view", "pathology", "mask_path")
_LABEL_COLUMNS = ("path", "cancer", "patient_id", "side", "view")


@dataclass(frozen=True)
class SourceLesion:
    """A lesion as a data set gives it.

    Attributes:
        box: None if the lesion is known to be in the image, but not where.
        ignore: It is a region in which a mark is neither a hit nor false.
        suspicious: It becomes such a region if its kind was not asked for.
    """

    class_name: str
    box: Box | None
    columns: Mapping[str, Cell] = field(default_factory=dict)
    mask: LesionMask | None = None
    ignore: bool = False
    suspicious: bool = False


@dataclass(frozen=True)
class ImportedImage:
    """An image of a source.

    Attributes:
        name: Unique in the source.
        frame: The picture to which the lesions' coordinates refer.
        table: The official set that holds the image.
        cancer: Whether its breast has cancer; None if that is unknown.
        label_only: Nothing is known of where its lesions are.
        damaged: Its file cannot be read. It is listed so that it counts as failed.
    """

    name: str
    path: Path
    frame: Frame
    lesions: Sequence[SourceLesion]
    columns: Mapping[str, Cell]
    table: str = "annotations"
    cancer: bool | None = None
    label_only: bool = False
    damaged: bool = False

    @property
    def is_normal(self) -> bool:
        cells = {name: str(value or "") for name, value in self.columns.items()}
        has_finding = self.lesions or self.cancer or cells.get("other_findings")
        return not (has_finding or self.label_only or self.damaged or is_rated_suspicious(cells))

    def rows(self, table: Path) -> Iterator[dict[str, Cell]]:
        shared = {**self.columns, "path": relative_path(self.path, table)}
        shared["cancer"] = None if self.cancer is None else int(self.cancer)
        shared[DAMAGED_FILE] = 1 if self.damaged else None
        if not self.lesions:
            yield shared | {"label_only": 1 if self.label_only else None}
        for lesion in self.lesions:
            box = dict(zip(BOX_COLUMNS, lesion.box or (), strict=True))
            own = {"class_name": lesion.class_name, "ignore": 1 if lesion.ignore else None}
            own[DRAWN_ON] = STORED if self.frame.is_shown_turned else None
            yield {**lesion.columns, **shared, **box, **own}


@dataclass(frozen=True)
class Imported:
    """A source's images and, for a hospital's export, how they got their labels.

    Attributes:
        headings: The sheet's headings that were taken for each role.
        unlisted: The results that wait on the label map, each with its count.
    """

    images: Sequence[ImportedImage]
    flow: ImportFlow | None = None
    headings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unlisted: Mapping[str, int] = field(default_factory=dict)


def columns_for(rows: Sequence[Mapping[str, Cell]]) -> list[str]:
    """The usual columns and any other that has a value. Labels alone make a label table."""
    filled = dict.fromkeys(name for row in rows for name in row if row[name] not in (None, ""))
    if all(row.get("label_only") for row in rows):
        return [name for name in dict.fromkeys([*_LABEL_COLUMNS, *filled]) if name != "label_only"]
    return list(dict.fromkeys([*_COLUMNS, *filled]))


class Action(StrEnum):
    FAILED = "failed"
    UNJOINED = "unjoined"
    DOUBTFUL = "doubtful"
    REPAIRED = "repaired"
    SKIPPED = "skipped"


class SkipError(Exception):
    """An image is left out though nothing is broken, as when a download is partial."""


class ImportLog:
    """Each repair and skip, by the name of its image or row. Any thread may add to it."""

    def __init__(self) -> None:
        self._entries: list[tuple[Action, str, str]] = []

    def add(self, action: Action, name: str, cause: str) -> None:
        self._entries.append((action, name, cause))

    def of(self, action: Action) -> list[tuple[str, str]]:
        return sorted((name, cause) for kind, name, cause in self._entries if kind is action)

    def counts(self) -> Counter[Action]:
        return Counter(action for action, _, _ in self._entries)

    def write(self, path: Path) -> None:
        lines = (f"{kind}: {name}: {cause}\n" for kind in Action for name, cause in self.of(kind))
        path.write_text("".join(lines), encoding="utf-8", errors="backslashreplace")
