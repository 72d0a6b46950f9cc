"""Annotation and label tables: keras-retinanet's six columns, and what mammography adds to them."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from mammo_retina.datasets.cells import (
    BOX_COLUMNS,
    FRACTIONS,
    NO_FINDING,
    is_in_fractions,
    notes_among_paths,
    parse_birads,
    parse_box,
    parse_density,
    parse_flag,
    parse_identity,
    parse_pathology,
)
from mammo_retina.datasets.dates import date_readings
from mammo_retina.datasets.listing import refuse_unnamed_visits, told_apart
from mammo_retina.datasets.misplaced_boxes import misplaced_boxes
from mammo_retina.datasets.table import PathResolver, Row, Table, read_table
from mammo_retina.domain.annotation import AnnotatedImage, Lesion, has_cancer
from mammo_retina.domain.exam import ImageFile, group_into_exams, studies_of_strays
from mammo_retina.domain.identity import ImageIdentity, identify
from mammo_retina.errors import InputError, raise_row_errors, some_of
from mammo_retina.imaging.reading import ImageHeader, read_header, read_identity, read_mammogram

log = logging.getLogger(__name__)

REQUIRED_COLUMNS = ("path", *BOX_COLUMNS, "class_name")
ATTRIBUTES = ("birads", "density")
# The column in which `import` marks a file that it could not read.
DAMAGED_FILE = "damaged_file"
LOWEST_SUSPICIOUS_BIRADS = 3
# A table with these has boxes in a form that we do not read, and is no label table.
_OTHER_BOX_COLUMNS = {"x", "y", "bbox", "box", "x_center", "cx"}

Problems = list[tuple[int, str]]


class _ParsedRow(NamedTuple):
    row: Row
    identity: ImageIdentity
    density: int | None
    lesion: Lesion | None
    ignore: bool
    cancer: bool | None
    label_only: bool
    # It has no box, but names something that is there to be seen.
    names_finding: bool
    damaged_file: bool


class Contradictions:
    """Where a table and its images' headers differ. Each fact is reported once, with a count."""

    def __init__(self) -> None:
        self._examples: dict[str, list[str]] = defaultdict(list)

    def check(self, name: str, table: ImageIdentity, header: ImageIdentity) -> None:
        for fact in table.contradictions(header):
            ours, theirs = getattr(table, fact), getattr(header, fact)
            if fact == "study_date" and theirs in date_readings(ours).values():
                continue
            self._examples[fact].append(f"{name} has {ours} in the table, {theirs} in its header")

    def report(self, table: Path) -> None:
        for fact, examples in self._examples.items():
            log.warning(
                f"{table} contradicts the header of {len(examples):,} image(s) on the {fact}, "
                f"and the table is followed: {'; '.join(examples[:3])}"
            )


def read_annotations(
    path: str | os.PathLike[str],
    *,
    classes: Collection[str] | None = None,
    check_images: bool = True,
    allow_unreadable: bool = False,
) -> list[AnnotatedImage]:
    """Read an annotation or label table, or raise `InputError` with every row that cannot be used.

    An image's identity comes from the table, or else its header, or else its name.

    Args:
        path: The table.
        classes: The class names that its boxes may have. Any, if None.
        check_images: Require that each image is there, can be read and holds its boxes.
        allow_unreadable: Keep an image that is there but damaged, to be counted as failed.
            Otherwise it is refused or, if the table marks it as a `damaged_file`, left out.
    """
    table = read_annotation_table(Path(path))
    return annotated_images(table, classes, check_images, allow_unreadable)


def read_annotation_table(path: Path) -> Table:
    """The rows of an annotation or label table, with their cells not yet parsed."""
    table = read_table(path, REQUIRED_COLUMNS, ATTRIBUTES, header_needs=("path",))
    columns = set(table.columns)
    has_boxes = not columns.isdisjoint({*BOX_COLUMNS, *_OTHER_BOX_COLUMNS})
    has_labels = not columns.isdisjoint({"cancer", "pathology"})
    missing = [name for name in REQUIRED_COLUMNS if name not in columns]
    if missing and (has_boxes or not has_labels):
        alternative = "" if has_boxes else " (or, for labels without boxes, cancer)"
        raise InputError(
            f"{path}: the header lacks {', '.join(missing)}{alternative}; "
            f"it has {', '.join(table.columns)}"
        )
    return table


def annotated_images(
    table: Table,
    classes: Collection[str] | None = None,
    check_images: bool = True,
    allow_unreadable: bool = False,
    check_air: bool = True,
) -> list[AnnotatedImage]:
    """`read_annotations`, for a table that has been read.

    Without `check_air`, finding boxes on air is left to a caller that decodes the images anyway.
    """
    rows_by_image, problems = _rows_by_image(table, classes)
    images, boxed, damaged = [], [], []
    contradictions = Contradictions()
    for file, rows in rows_by_image.items():
        first = rows[0].row
        may_be_unreadable = allow_unreadable or any(row.damaged_file for row in rows)
        header, in_header, problem = _read_header(file, first["path"], may_be_unreadable)
        if problem and check_images:
            problems.append((first.line, problem))
        stated = reduce(ImageIdentity.or_else, [row.identity for row in rows])
        image = _image(file, rows, identify(file, stated, in_header))
        images.append(image)
        problems += _disagreements(rows) if len(rows) > 1 else ()
        if in_header and not header:
            damaged.append(image)
        if in_header:
            contradictions.check(f"{first['path']} (line {first.line})", stated, in_header)
        if header and check_images and not image.damaged and (image.lesions or image.ignored):
            boxed.append((image, header))
    if check_images:
        problems += [*misplaced_boxes(boxed, check_air=check_air), *_stale_damage_flags(images)]
    else:
        problems += _notes(images, PathResolver(table.path))
    problems += () if classes else lookalike_classes(images)
    raise_row_errors(table.path, problems)
    if not images:
        raise InputError(f"{table.path} holds no rows")
    contradictions.report(table.path)
    if table.overlong_lines:
        log.warning(
            f"{table.path}: cells after the eighth, as on line {table.overlong_lines[0]}, "
            "are left out; add a header to keep them"
        )
    images = told_apart(images)
    refuse_unnamed_visits(table.path, images, {image.path: image.columns for image in images})
    if placed := studies_of_strays(damaged, images):
        images = [replace(i, identity=placed.get(i.path, i.identity)) for i in images]
    images = with_findings_of_other_views(_without_outvoted_doubts(images, rows_by_image))
    return _without_damaged(table.path, images) if check_images and not allow_unreadable else images


def _without_outvoted_doubts(
    images: Sequence[AnnotatedImage], rows_by_image: Mapping[Path, Sequence[_ParsedRow]]
) -> Sequence[AnnotatedImage]:
    """Withdraw a breast's 0 if its rows give pathologies, and one lesion's is not benign."""
    in_doubt = {
        path
        for path, rows in rows_by_image.items()
        if any(
            r.cancer is None and ((r.lesion and not r.ignore) or r.row["pathology"]) for r in rows
        )
    }
    if not (in_doubt and any(image.cancer is False for image in images)):
        return images
    unknown: set[Path] = set()
    for breast in (breast for exam in group_into_exams(images) for breast in exam.breasts):
        paths = {image.path for image in breast.images}
        has_pathology = any(r.row["pathology"] for path in paths for r in rows_by_image[path])
        if has_pathology and paths & in_doubt:
            unknown |= {image.path for image in breast.images if image.cancer is False}
    return [replace(i, cancer=None) if i.path in unknown else i for i in images]


def with_findings_of_other_views(images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    """Set `unboxed_finding` where a breast's cancer or suspicious lesion has no box in a view."""
    unboxed = set()
    for exam in () if all(image.label_only for image in images) else group_into_exams(images):
        if all(image.is_normal or image.label_only for image in exam.images) and not any(
            image.cancer for image in exam.images
        ):
            continue
        for breast in exam.breasts:
            cancer = any(image.cancer for image in breast.images)
            suspicious = cancer or any(map(_is_suspicious, breast.images))
            for image in breast.images:
                boxes = (*image.lesions, *image.ignored)
                if boxes:
                    lacks_box = cancer and all(box.malignant is False for box in boxes)
                else:
                    lacks_box = suspicious
                if lacks_box and not (image.label_only or image.unboxed_finding):
                    unboxed.add(image.path)
    return [replace(i, unboxed_finding=True) if i.path in unboxed else i for i in images]


def read_image_table(path: Path) -> dict[ImageFile, Row]:
    """Each image of a table with a `path` column, as it is identified there, and its first row."""
    table = read_table(path, ("path",))
    resolve = PathResolver(table.path)
    raise_row_errors(path, [(r.line, "the path is empty") for r in table.rows if not r["path"]])
    identities: dict[Path, ImageIdentity] = {}
    first_rows: dict[Path, Row] = {}
    problems = []
    for row in table.rows:
        file, identity = resolve(row["path"]), parse_identity(row)
        if earlier := identities.get(file):
            problems += [
                (row.line, f"{fact} is not what an earlier row gives for {row['path']}")
                for fact in earlier.contradictions(identity)
            ]
            identity = earlier.or_else(identity)
        identities[file] = identity
        first_rows.setdefault(file, row)
    raise_row_errors(path, problems)
    if not identities:
        raise InputError(f"{path} holds no rows")
    return {ImageFile(file, identity): first_rows[file] for file, identity in identities.items()}


def has_only_labels(table: Table) -> bool:
    """Whether no row says where a finding is, or that there is none. Faulty rows raise nothing."""
    if "x1" not in table.columns:
        return True
    parsed = [row for rows in _rows_by_image(table, None)[0].values() for row in rows]
    return bool(parsed) and all(row.label_only for row in parsed)


def attributes_of(image: AnnotatedImage) -> list[tuple[float, float]]:
    """Each lesion's BI-RADS and density as points on their scales, or NaN."""
    unknown = float("nan")
    return [(lesion.birads or unknown, image.density or unknown) for lesion in image.lesions]


def _rows_by_image(
    table: Table, classes: Collection[str] | None
) -> tuple[dict[Path, list[_ParsedRow]], Problems]:
    resolve = PathResolver(table.path)
    is_label_table, has_cancer_column = "x1" not in table.columns, "cancer" in table.columns
    rows_by_image, problems = defaultdict(list), []
    for row in table.rows:
        try:
            parsed = _parse(row, classes, is_label_table, has_cancer_column)
            rows_by_image[resolve(row["path"])].append(parsed)
        except ValueError as error:
            problems.append((row.line, str(error)))
    return rows_by_image, problems


def _parse(
    row: Row, classes: Collection[str] | None, is_label_table: bool, has_cancer_column: bool
) -> _ParsedRow:
    if not row["path"]:
        raise ValueError("the path is empty")
    box = None if is_label_table else parse_box(row)
    ignore = bool(parse_flag(row, "ignore"))
    label_only = is_label_table or bool(parse_flag(row, "label_only"))
    malignant = parse_pathology(row["pathology"])
    cancer = parse_flag(row, "cancer") if has_cancer_column else malignant
    lesion = None
    if box:
        if is_in_fractions(box):
            raise ValueError(f"the box is {FRACTIONS}")
        if label_only:
            raise ValueError("label_only is set, but there is a box")
        name = row["class_name"].lower()
        if not (ignore or classes is None or name in map(str.lower, classes)):
            raise ValueError(f"class '{row['class_name']}' is not one of: {', '.join(classes)}")
        own = False if malignant is None and cancer is False else malignant
        birads = parse_birads(row["birads"])
        lesion = Lesion(box, name, birads, row.line, row, own, row["lesion_id"])
    elif ignore:
        raise ValueError(
            "ignore is set, but there is no box; to leave an image out, delete its row"
        )
    names_finding = not box and (
        malignant is not None
        or row["other_findings"].lower() not in (*NO_FINDING, "0", "no")
        or is_rated_suspicious(row)
    )
    density = parse_density(row["density"])
    damaged_file = bool(parse_flag(row, DAMAGED_FILE))
    return _ParsedRow(
        row,
        parse_identity(row),
        density,
        lesion,
        ignore,
        cancer,
        label_only,
        names_finding,
        damaged_file,
    )


def _image(file: Path, rows: Sequence[_ParsedRow], identity: ImageIdentity) -> AnnotatedImage:
    label_only = all(row.label_only for row in rows)
    has_box = any(row.lesion for row in rows)
    return AnnotatedImage(
        file,
        tuple(_without_repeats([row.lesion for row in rows if row.lesion and not row.ignore])),
        identity,
        next((row.density for row in rows if row.density), None),
        rows[0].row.line,
        rows[0].row,
        ignored=tuple(row.lesion for row in rows if row.lesion and row.ignore),
        cancer=has_cancer(row.cancer for row in rows),
        label_only=label_only,
        unboxed_finding=not (has_box or label_only) and any(row.names_finding for row in rows),
        damaged=any(row.damaged_file for row in rows),
    )


def _without_repeats(lesions: Sequence[Lesion]) -> Iterator[Lesion]:
    """A second lesion in one box could only be missed. A malignant row is the one that is kept."""
    alike = defaultdict(list)
    for lesion in lesions:
        alike[lesion.box, lesion.class_name].append(lesion)
    for rows in alike.values():
        kept, *others = sorted(rows, key=lambda lesion: not lesion.malignant)
        yield replace(kept, repeats=tuple(other.line for other in others)) if others else kept


def _is_suspicious(image: AnnotatedImage) -> bool:
    rows = (image.columns, *(lesion.columns for lesion in (*image.lesions, *image.ignored)))
    return any(map(is_rated_suspicious, rows))


def is_rated_suspicious(cells: Mapping[str, str]) -> bool:
    for rating in filter(None, (cells.get("birads"), cells.get("breast_birads"))):
        with suppress(ValueError):
            if (parse_birads(rating) or 0) >= LOWEST_SUSPICIOUS_BIRADS:
                return True
    return False


def _read_header(
    file: Path, name: str, allow_unreadable: bool
) -> tuple[ImageHeader | None, ImageIdentity | None, str]:
    """The header, what it says of the image if it is DICOM, and why the file cannot be used."""
    if not os.path.lexists(file):
        return None, None, f"{name} does not exist"
    try:
        header = read_header(file)
    except InputError as error:
        # A damaged view still belongs to its patient and its breast.
        return None, read_identity(file), "" if allow_unreadable else str(error)
    return header, header.identity if header.acquisition else None, ""


def _stale_damage_flags(images: Sequence[AnnotatedImage]) -> Iterator[tuple[int, str]]:
    """The boxes of a file that was damaged have never been fitted to its pixels."""
    for image in (image for image in images if image.damaged):
        with suppress(InputError):
            read_mammogram(image.path)
            yield image.line, f"{DAMAGED_FILE} is set, but the file can be read; import it again"


def _without_damaged(table: Path, images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    names = [image.columns["path"] for image in images if image.damaged]
    if len(names) == len(images):
        raise InputError(f"{table} marks every image as a {DAMAGED_FILE}")
    if names:
        log.warning(f"{table}: {len(names):,} damaged file(s) are left out: {some_of(names)}")
    return [image for image in images if not image.damaged]


def _disagreements(rows: Sequence[_ParsedRow]) -> Iterator[tuple[int, str]]:
    """Facts that belong to an image, but differ between its rows."""
    for column in ("patient_id", "side", "density"):
        values = (r.density if column == "density" else getattr(r.identity, column) for r in rows)
        stated = [(r.row.line, value) for r, value in zip(rows, values, strict=True) if value]
        for line, value in stated[1:]:
            first_line, first = stated[0]
            if value != first:
                there = f"{first} on line {first_line}"
                yield line, f"{column} is {value} here but {there}, for one image"


def _notes(images: Sequence[AnnotatedImage], resolve: PathResolver) -> Problems:
    certain = [image.columns["path"] for image in images if image.lesions]
    lines = {image.columns["path"]: image.line for image in images if not image.lesions}
    cause = "is no file name; delete the line or, if it is a title, put a header below it"
    notes = notes_among_paths(list(lines), certain, resolve)
    return [(lines[note], f"'{note}' {cause}") for note in notes]


def lookalike_classes(images: Sequence[AnnotatedImage]) -> Iterator[tuple[int, str]]:
    """A slip such as `mass.` would make a second class, which no mark could hit."""
    spellings: dict[str, str] = {}
    last_lines = {lesion.class_name: lesion.line for image in images for lesion in image.lesions}
    for name, line in last_lines.items():
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name)))
        if spellings.setdefault(letters, name) != name:
            advice = "spell them alike or, if they are two, list both in a classes file"
            yield line, f"the classes {spellings[letters]!r} and {name!r} look alike; {advice}"
