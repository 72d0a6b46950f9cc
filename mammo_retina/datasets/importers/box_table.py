"""A hospital's table of boxes, joined to an export by file or by SOP Instance UID."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.datasets.annotations import ATTRIBUTES, REQUIRED_COLUMNS
from mammo_retina.datasets.cells import (
    BOX_COLUMNS,
    UNKNOWN,
    parse_birads,
    parse_box,
    parse_density,
    parse_flag,
    parse_identity,
    parse_pathology,
    stated_size,
)
from mammo_retina.datasets.importers.instance_finding import InstanceFinder
from mammo_retina.datasets.importers.job import MASS, Job, names_no_finding
from mammo_retina.datasets.importers.pacs_export import Export, Instance
from mammo_retina.datasets.importers.records import Action, SourceLesion
from mammo_retina.datasets.table import Cell, PathResolver, Row, Table, read_table, relative_path
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError, raise_row_errors
from mammo_retina.imaging.orientation import Size

_UID_HEADING = re.compile(r"(sop|image)?[\W_]*(instance)?[\W_]*uid")
_SIZE_COLUMNS = ("width", "height", "image_width", "image_height")


@dataclass(frozen=True)
class BoxRow:
    """A row without a lesion says that its image has nothing to draw a box around."""

    line: int
    key: str
    lesion: SourceLesion | None
    drawn_on: Size | None
    identity: ImageIdentity
    density: int | None
    cancer: bool | None
    label_only: bool
    columns: dict[str, Cell]


def read_box_table(job: Job, path: Path) -> list[BoxRow]:
    table = read_table(path, BOX_COLUMNS)
    if table.layout.header is None:
        table = read_table(path, REQUIRED_COLUMNS, ATTRIBUTES)
    keys = [c for c in table.columns if _UID_HEADING.fullmatch(c)]
    keys += ["path"] if "path" in table.columns else []
    if not keys:
        raise InputError(f"{path} needs a column 'path' or 'SOPInstanceUID' to name each image")
    rows, problems = [], []
    for row in table.rows:
        try:
            rows.append(_box_row(job, table, row, keys))
        except ValueError as error:
            problems.append((row.line, str(error)))
    raise_row_errors(path, problems)
    if not rows:
        raise InputError(f"{path} holds no rows")
    return rows


def join_boxes(
    job: Job, table: Path, rows: Sequence[BoxRow], export: Export
) -> tuple[dict[Instance, list[BoxRow]], list[tuple[int, str]]]:
    """The rows of each image, and the line and cause of each row that names no single image."""
    find = InstanceFinder(job.source, table, export)
    joined, problems = defaultdict(list), []
    for row in rows:
        named = find(row.key)
        meant = list(dict.fromkeys(kept for each in named for kept in export.stand_ins[each]))
        if not meant:
            problems.append((row.line, f"{row.key} is no mammogram in {job.source}"))
        elif len(meant) > 1:
            problems.append((row.line, f"{row.key} could be {meant[0].name} or {meant[1].name}"))
        elif row.lesion and named[0].geometry != meant[0].geometry:
            cause = f"is raw, and its twin {meant[0].name} has another size or orientation"
            problems.append((row.line, f"{row.key} {cause}"))
        else:
            joined[meant[0]].append(row)
            if meant[0] not in named:
                moved = f"line {row.line} was moved here from {named[0].name}"
                job.log.add(Action.REPAIRED, meant[0].name, moved)
    return dict(joined), problems


def _box_row(job: Job, table: Table, row: Row, keys: list[str]) -> BoxRow:
    key = next(filter(None, (row[column] for column in keys)), "")
    if not key:
        raise ValueError(f"{' and '.join(keys)} must name an image")
    has_box = any(row[column].lower() not in UNKNOWN for column in BOX_COLUMNS)
    name = row["class_name"].lower() if "class_name" in table.columns else MASS if has_box else ""
    box = None
    if not names_no_finding(name):
        box = parse_box(row.with_cells({"path": key, "class_name": name}))
    size = stated_size(row, box) if box else None
    used = {*REQUIRED_COLUMNS, *keys, "density", *(_SIZE_COLUMNS if size else ())}
    columns: dict[str, Cell] = {c: row[c] for c in table.columns if c not in used}
    columns |= {"birads": parse_birads(row["birads"]), "ignore": None}
    if row["mask_path"]:
        mask = PathResolver(table.path)(row["mask_path"])
        columns["mask_path"] = relative_path(mask, job.output_dir / table.path.name)
    if (ignore := bool(parse_flag(row, "ignore"))) and not box:
        raise ValueError("ignore is set, but there is no box")
    cancer = parse_flag(row, "cancer")
    return BoxRow(
        row.line,
        key,
        SourceLesion(name, box, columns, ignore=ignore) if box else None,
        size,
        parse_identity(row),
        parse_density(row["density"]),
        parse_pathology(row["pathology"]) if cancer is None else cancer,
        bool(parse_flag(row, "label_only")) and not box,
        columns,
    )
