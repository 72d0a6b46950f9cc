"""An export's `annotations.csv`: the rows of the user's tables, made true of the written PNGs."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mammo_retina.datasets.annotations import annotated_images, read_annotation_table
from mammo_retina.datasets.cells import BOX_COLUMNS, parse_box, parse_pathology
from mammo_retina.datasets.exporting.layouts import Exams, ExportedImage
from mammo_retina.datasets.exporting.names import NYU_INDEX, export_id_in, format_place
from mammo_retina.datasets.table import (
    Cell,
    PathResolver,
    Row,
    Table,
    read_table,
    relative_path,
    write_table,
)
from mammo_retina.domain.annotation import AnnotatedImage, has_cancer
from mammo_retina.domain.exam import Identified
from mammo_retina.errors import InputError
from mammo_retina.imaging.pictures import save_mask
from mammo_retina.imaging.reading import read_header, read_mammogram, read_size

log = logging.getLogger(__name__)

ANNOTATIONS, MASKS = "annotations.csv", "masks"
IDENTITY = ("patient_id", "study_id", "study_date", "accession", "side", "view", "modifiers")
# These describe the original's pixels, or an earlier export's list.
_OUTDATED = ("image_digest", "outline", NYU_INDEX)

Cells = dict[str, Cell]


class SourceTables:
    """What the tables among an export's inputs say of each image."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._rows: dict[Path, list[tuple[Row, PathResolver]]] = defaultdict(list)
        self._labels: dict[Path, list[bool | None]] = defaultdict(list)
        self._columns: list[str] = []
        for table in map(_read, paths):
            resolve = PathResolver(table.path)
            self._columns += table.columns
            for row in table.rows:
                self._rows[resolve(row["path"])].append((row, resolve))
            for image in _annotated(table):
                self._labels[image.path].append(image.cancer)

    def cancer(self, views: Iterable[Identified]) -> bool | None:
        return has_cancer(label for view in views for label in self._labels.get(view.path, ()))

    def write(self, folder: Path, exams: Exams, *, numbered: bool) -> None:
        """Write the table, and any masks that had to be mirrored. `numbered` adds `NYU_INDEX`."""
        own = [column for column in self._columns if column not in _OUTDATED]
        added = ["cancer", *(["label_only"] if "x1" in own else []), "original_path", "mirrored"]
        if any(image.identity.person_number for images in exams for image in images):
            added.append("person_number")
        columns = ["path", *own, *IDENTITY, *added, *([NYU_INDEX] if numbered else [])]
        rows = (
            cells | {NYU_INDEX: format_place(index, len(exams))}
            for index, images in enumerate(exams)
            for cells in self._exam_rows(folder, images)
        )
        write_table(folder / ANNOTATIONS, list(dict.fromkeys(columns)), rows)

    def _exam_rows(self, folder: Path, images: Sequence[ExportedImage]) -> Iterator[Cells]:
        labels = defaultdict(list)
        for image in images:
            labels[image.identity.side].append(self.cancer([image]))
        for image in images:
            known = image.identity
            shared: Cells = identity_cells(image) | {
                "path": image.file,
                "original_path": relative_path(image.path, folder / ANNOTATIONS),
                "mirrored": int(image.mirrored),
            }
            if known.person_number:
                # A PNG has no name or birth date to tell her from the other woman.
                shared["person_number"] = known.person_number
            if not (known.patient_id or known.study_id or known.accession):
                # The original names held this exam together, and the PNGs' names do not.
                shared["patient_id"] = export_id_in(images[0].name)
            if known.side and image.cancer != has_cancer(labels[known.side]):
                # The view whose row had the breast's label was left out.
                shared["cancer"] = _flag(image.cancer)
            for number, (row, resolve) in enumerate(self._rows.get(image.path, ()), start=1):
                cells = _row_cells(row, image)
                if row["mask_path"]:
                    copy = folder / MASKS / f"{image.name}_{number}.png"
                    mask = resolve(row["mask_path"])
                    cells["mask_path"] = _mask_cell(mask, copy if image.mirrored else None, folder)
                yield cells | shared
            if image.path not in self._rows:
                yield {"label_only": 1} | shared


def identity_cells(image: Identified) -> Cells:
    cells: Cells = {fact: getattr(image.identity, fact) for fact in IDENTITY}
    return cells | {"modifiers": ", ".join(image.identity.modifiers)}


def _read(path: Path) -> Table:
    table = read_table(path, ("path",))
    return read_annotation_table(path) if table.overlong_lines else table


def _annotated(table: Table) -> list[AnnotatedImage]:
    """A table's labels, checked. A plain list of images has none."""
    if {"x1", "cancer", "pathology"}.isdisjoint(table.columns):
        return []
    images = annotated_images(table, check_images=False)
    # A PNG loses the EXIF orientation, so this is the last chance to doubt boxes because of it.
    if any(image.lesions and _is_turned(image.path) for image in images):
        return annotated_images(table, allow_unreadable=True)
    return images


def _is_turned(image: Path) -> bool:
    with suppress(InputError):
        return read_header(image).orientation != 1
    return False


def _row_cells(row: Row, image: ExportedImage) -> Cells:
    cells: Cells = dict(row)
    if "cancer" not in row.layout.columns:
        cells["cancer"] = _flag(parse_pathology(row["pathology"]))
    if "x1" not in row.layout.columns:
        cells["label_only"] = 1
    elif box := parse_box(row):
        x1, y1, x2, y2 = box
        if image.mirrored:
            width, _ = read_size(image.path)
            x1, x2 = width - x2, width - x1
        cells |= zip(BOX_COLUMNS, (x1, y1, x2, y2), strict=True)
    return cells


def _mask_cell(mask: Path, mirrored_copy: Path | None, folder: Path) -> str:
    if mirrored_copy:
        try:
            pixels = read_mammogram(mask).pixels
        except InputError as error:
            log.warning("a mask is left out: %s", error)
            return ""
        save_mask(mirrored_copy, pixels[:, ::-1])
    return relative_path(mirrored_copy or mask, folder / ANNOTATIONS)


def _flag(value: bool | None) -> int | None:
    return None if value is None else int(value)
