"""Reading saved detections, ours or another tool's."""

import logging
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from mammo_retina.datasets.annotations import ATTRIBUTES, REQUIRED_COLUMNS
from mammo_retina.datasets.cells import (
    FRACTIONS,
    UNKNOWN,
    is_in_fractions,
    notes_among_paths,
    parse_birads,
    parse_box,
    parse_density,
    parse_number,
)
from mammo_retina.datasets.limits import MAX_ROWS, too_large
from mammo_retina.datasets.table import (
    PathResolver,
    Row,
    stream_rows,
)
from mammo_retina.domain.detection import Detection, Outline
from mammo_retina.errors import InputError, raise_row_errors

log = logging.getLogger(__name__)

COLUMNS = (*REQUIRED_COLUMNS, "score")
OUTLINE_SIZES = ("area_px", "diameter_px", "area_mm2", "diameter_mm")
MAX_OUTLINE_POINTS = 8_000_000


def read_detections(path: str | os.PathLike[str]) -> dict[Path, list[Detection]]:
    """Read any tool's saved detections, by absolute image path.

    An image in which nothing was found has an empty list. Identity columns are not read.
    """
    table = Path(path)
    resolve = PathResolver(table)
    by_cell: dict[str, list[Detection]] = {}
    lines_without_mark: dict[str, int] = {}
    problems = []
    points = 0
    for row in stream_rows(table, COLUMNS, ATTRIBUTES):
        try:
            detection = _detection(row)
        except ValueError as error:
            problems.append((row.line, str(error)))
            continue
        marks = by_cell.setdefault(row["path"], [])
        if detection:
            marks.append(detection)
            points += len(detection.outline.points) if detection.outline else 0
        else:
            lines_without_mark.setdefault(row["path"], row.line)
        if len(by_cell) > MAX_ROWS or points > MAX_OUTLINE_POINTS:
            raise too_large(table, f"{MAX_ROWS:,} images and {MAX_OUTLINE_POINTS:,} outline points")
    raise_row_errors(table, problems)

    marked = [cell for cell, marks in by_cell.items() if marks]
    _refuse_fractions(table, [by_cell[cell] for cell in marked])
    for note in notes_among_paths([c for c in by_cell if not by_cell[c]], marked, resolve):
        log.warning(f"{table}: line {lines_without_mark[note]} ('{note}') is no image; skipped")
        del by_cell[note]
    found: dict[Path, list[Detection]] = {}
    for cell, marks in by_cell.items():
        if (earlier := found.setdefault(resolve(cell), marks)) is not marks:
            earlier += marks
    return found


def _refuse_fractions(table: Path, marks_by_image: Sequence[list[Detection]]) -> None:
    """One tiny mark in a corner can be real, but not most of them."""
    total = sum(map(len, marks_by_image))
    tiny = sum(is_in_fractions(mark.box) for marks in marks_by_image for mark in marks)
    if 2 * tiny > total:
        raise InputError(f"{table}: {tiny:,} of {total:,} boxes are {FRACTIONS}")


def _detection(row: Row) -> Detection | None:
    if row["path"] and not (row["x1"] or any(row[column] for column in COLUMNS[2:])):
        return None
    box = parse_box(row)
    if box is None:
        if row["score"].lower() not in UNKNOWN:
            raise ValueError("there is a score but no box")
        return None
    birads, density = _estimate(row, "birads"), _estimate(row, "density")
    name, score = sys.intern(row["class_name"].lower()), parse_number(row, "score")
    malignancy = None if row["malignancy"].lower() in UNKNOWN else parse_number(row, "malignancy")
    return Detection(
        box, name, score, birads, density, _outline(row), malignancy, row["match_id"] or None
    )


def _outline(row: Row) -> Outline | None:
    if not (row["outline"] and row["area_px"]):
        return None
    try:
        numbers = [float(word) for word in row["outline"].split()]
        points = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise ValueError("the outline is not pairs of numbers with spaces between") from None
    area, diameter = (parse_number(row, name) for name in OUTLINE_SIZES[:2])
    metric = (parse_number(row, name) if row[name] else None for name in OUTLINE_SIZES[2:])
    return Outline(points, round(area), diameter, *metric)


def _estimate(row: Row, column: str) -> float | None:
    """A number anywhere on the scale, or a category as an annotation would give it."""
    if not row[column]:
        return None
    try:
        value = float(row[column].replace(",", "."))
    except ValueError:
        return (parse_birads if column == "birads" else parse_density)(row[column]) or None
    return value if math.isfinite(value) and value else None
