"""Several tables as one data set, though their columns and folders differ."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mammo_retina.datasets.annotations import (
    annotated_images,
    lookalike_classes,
    read_annotation_table,
    with_findings_of_other_views,
)
from mammo_retina.datasets.cells import SOURCE_IS_FOLDER
from mammo_retina.datasets.listing import told_apart
from mammo_retina.datasets.table import Table
from mammo_retina.domain.annotation import AnnotatedImage, has_cancer
from mammo_retina.errors import InputError

log = logging.getLogger(__name__)


def read_pooled(
    tables: Sequence[Path],
    *,
    classes: Collection[str] | None = None,
    check_images: bool = True,
    allow_unreadable: bool = False,
    check_air: bool = True,
) -> list[AnnotatedImage]:
    """`read_annotations` for one table or several. An image that two of them list counts once.

    Of several, one without a `source` gets its folder's name in that column, but not in its
    images' identities.
    """
    read = read_tables(tables)
    images = [
        annotated_images(table, classes, check_images, allow_unreadable, check_air)
        for table in read
    ]
    together = pooled(dict(zip((table.path for table in read), images, strict=True)))
    for _, cause in () if classes or len(read) == 1 else lookalike_classes(together):
        raise InputError(f"{', '.join(map(str, tables))}: {cause}")
    return together


def read_tables(paths: Sequence[Path]) -> list[Table]:
    """Each table once and, if there are several, with a `source` in every row."""
    distinct = {path.resolve(): path for path in paths}
    tables = [read_annotation_table(path) for path in distinct.values()]
    if len(tables) == 1:
        return tables
    folders = [path.parent for path in distinct]
    namesakes = Counter(folder.name for folder in set(folders))
    names = [f.name if namesakes[f.name] == 1 else f"{f.parent.name}/{f.name}" for f in folders]
    return [_with_source(table, name) for table, name in zip(tables, names, strict=True)]


def pooled(images_by_table: Mapping[Path, list[AnnotatedImage]]) -> list[AnnotatedImage]:
    if len(images_by_table) == 1:
        return next(iter(images_by_table.values()))
    kept: dict[Path, AnnotatedImage] = {}
    first_table: dict[Path, Path] = {}
    for table, images in images_by_table.items():
        repeats = 0
        for image in images:
            if earlier := kept.get(image.path):
                if fact := _difference(earlier, image):
                    raise InputError(
                        f"{table}, line {image.line}: {image.path.name} is also in "
                        f"{first_table[image.path]}, and the two differ in its {fact}"
                    )
                repeats += 1
            first_table.setdefault(image.path, table)
            kept[image.path] = _merged(earlier, image) if earlier else image
        if repeats:
            log.warning(f"{table} repeats {repeats:,} image(s) of another table; each counts once")
    return with_findings_of_other_views(told_apart(list(kept.values())))


def _with_source(table: Table, name: str) -> Table:
    named = {"source": name, SOURCE_IS_FOLDER: "1"}
    rows = [row if row["source"] else row.with_cells(named) for row in table.rows]
    added = () if all(row["source"] for row in table.rows) else tuple(named)
    return replace(table, rows=rows, columns=tuple(dict.fromkeys((*table.columns, *added))))


def _difference(first: AnnotatedImage, second: AnnotatedImage) -> str:
    """The name of a fact about one image on which two tables disagree, if there is any."""
    if {first.cancer, second.cancer} == {True, False}:
        return "cancer"
    if not (first.label_only or second.label_only) and _boxes(first) != _boxes(second):
        return "boxes"
    differing = first.identity.contradictions(second.identity)
    return next((fact for fact in ("patient_id", "side") if fact in differing), "")


def _boxes(image: AnnotatedImage) -> list[object]:
    return [sorted((b.box, b.class_name) for b in part) for part in (image.lesions, image.ignored)]


def _merged(first: AnnotatedImage, second: AnnotatedImage) -> AnnotatedImage:
    """Boxes from the table that has them, and the label from either."""
    main, other = (second, first) if first.label_only else (first, second)
    return replace(
        main,
        identity=main.identity.or_else(other.identity),
        density=main.density or other.density,
        cancer=has_cancer([main.cancer, other.cancer]),
        unboxed_finding=main.unboxed_finding or other.unboxed_finding,
    )
