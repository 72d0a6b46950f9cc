"""The tables that listed a report's images, as the page needs them to export a corrected copy."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mammo_retina.datasets.annotations import (
    REQUIRED_COLUMNS,
    annotated_images,
    read_annotation_table,
)
from mammo_retina.datasets.cells import BOX_COLUMNS
from mammo_retina.datasets.table import PathResolver, Row, Table, format_line, read_table
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.errors import InputError
from mammo_retina.reporting.review.content import Json

# A new box's row takes these cells from its image's first row, and also those that normals fill.
_IMAGE_COLUMNS = {
    *("path", "patient_id", "study_id", "study_date", "accession", "side", "view", "modifiers"),
    *("source", "density", "cancer", "breast_birads"),
}
_LESION_COLUMNS = {*REQUIRED_COLUMNS[1:], "birads", "pathology", "ignore", "lesion_id", "mask_path"}


class SourceTables:
    """`described` is what the page's scripts know as `REPORT.tables`.

    With `with_truth`, `truth` has the tables' own annotations, since a reader must see the boxes
    that her export keeps. A table whose boxes cannot be read is then left out.
    """

    def __init__(self, paths: Sequence[Path], *, with_truth: bool) -> None:
        self.described: list[Json] = []
        self.truth: dict[Path, AnnotatedImage] = {}
        # Of each image: its table, and the lines of its rows in the file and in the page's text.
        self._rows: dict[Path, tuple[int, dict[int, int]]] = {}
        tables = []
        for path in {path.resolve(): path for path in paths}.values():
            with suppress(InputError):
                table = _read(path)
                if with_truth and _has_boxes(table):
                    images = annotated_images(read_annotation_table(path), check_images=False)
                    self.truth = {image.path: image for image in images} | self.truth
                # Boxes can be added only under a header.
                if _has_boxes(table) or table.layout.header_line:
                    tables.append(table)
        # As in pooling, an image's boxes come from the first table that has any.
        for table in sorted(tables, key=lambda table: not _has_boxes(table)):
            self._add(table)

    def add_rows(self, image: Path, described: Json) -> None:
        """Give a described image its `table` and `lines`, and each true box its `row` of those."""
        index, lines = self._rows.get(image, (None, {}))
        rows = {line: row for row, line in enumerate(lines)}
        lesions = described.get("truth", ())
        if lines and all(lesion["line"] in rows for lesion in lesions):
            described |= {"table": index, "lines": list(lines.values())}
            for lesion in lesions:
                lesion["row"] = rows[lesion["line"]]
                lesion["repeats"] = [rows[line] for line in lesion["repeats"] if line in rows]

    def _add(self, table: Table) -> None:
        layout, lines = table.layout, [row.line for row in table.rows]
        if layout.delimiter:
            text, header_line = table.path.read_bytes().decode(), layout.header_line
        else:
            (text, lines), header_line = _as_csv(table), 1
        resolve = PathResolver(table.path)
        lines_by_image: dict[Path, dict[int, int]] = defaultdict(dict)
        for row, line in zip(table.rows, lines, strict=True):
            lines_by_image[resolve(row["path"])][row.line] = line
        for image, its_lines in lines_by_image.items():
            self._rows.setdefault(image, (len(self.described), its_lines))
        filled = {name for row in filter(_is_boxless, table.rows) for name in row if row[name]}
        self.described.append(
            {
                "name": table.path.name,
                "text": text,
                "delimiter": layout.delimiter or ",",
                "columns": layout.columns,
                "headerLine": header_line,
                "imageColumns": sorted(_IMAGE_COLUMNS | filled - _LESION_COLUMNS),
            }
        )


def _read(path: Path) -> Table:
    try:
        return read_annotation_table(path)
    except InputError:
        return read_table(path, ("path",))


def _has_boxes(table: Table) -> bool:
    return not set(BOX_COLUMNS).isdisjoint(table.columns)


def _is_boxless(row: Row) -> bool:
    return not any(map(str.isdigit, row["x1"]))


def _as_csv(workbook: Table) -> tuple[str, list[int]]:
    """A sheet as CSV text, and the line on which each row starts."""
    columns = workbook.layout.columns
    records = [format_line(columns)]
    records += [format_line(row[name] for name in columns) for row in workbook.rows]
    starts = [1]
    for record in records:
        starts.append(starts[-1] + len(record.encode(errors="replace").splitlines()))
    return "".join(records), starts[1:-1]
