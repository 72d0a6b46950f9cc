"""`import`: turn a downloaded data set or a DICOM export into tables."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_retina.datasets.cells import SOURCE_IS_FOLDER
from mammo_retina.datasets.importers import cbis_ddsm, coco, dicom, inbreast, mias, vindr
from mammo_retina.datasets.importers.job import MASK_FOLDER, MASS, Job
from mammo_retina.datasets.importers.records import Action, ImportedImage, ImportLog, columns_for
from mammo_retina.datasets.output_folder import OutputFolder, output_folder
from mammo_retina.datasets.table import Cell, read_table, write_table
from mammo_retina.domain.boxes import as_boxes
from mammo_retina.errors import SHOWN_REASONS, InputError
from mammo_retina.options.data import ImportOptions
from mammo_retina.options.fields import flag
from mammo_retina.reporting.contact_sheet import MAX_IMAGES, Entry, draw_contact_sheet, spread

log = logging.getLogger(__name__)

LOG, CONTACT_SHEET = "import.log", "contact_sheet.jpg"
# Where an import that wrote no table leaves its log, if the folder holds an earlier one.
FAILED_LOG = "failed_import.log"
TABLES = ("annotations.csv", "train.csv", "val.csv", "test.csv", dicom.UNLABELLED, dicom.UNJOINED)
_DISPOSABLE = (LOG, FAILED_LOG, CONTACT_SHEET)

_IMPORTERS = {
    "cbis-ddsm": cbis_ddsm,
    "inbreast": inbreast,
    "vindr": vindr,
    "mias": mias,
    "coco": coco,
    "dicom": dicom,
}
_OWN_OPTIONS = {
    "cbis-ddsm": ("tables",),
    "coco": ("images",),
    "dicom": ("boxes", "labels", "date_order", "unlabelled_as_normal"),
}


@dataclass(frozen=True)
class Import:
    """What was imported.

    Attributes:
        tables: The number of images in each table of annotations or labels.
        counts: Of images, patients, boxes and so on.
        published: The counts that the data set's authors give.
        files: The names of all that was written at the top of `folder`.
    """

    folder: Path
    tables: Mapping[Path, int]
    counts: Mapping[str, int]
    published: Mapping[str, int]
    files: frozenset[str]
    log: ImportLog


def import_data(options: ImportOptions) -> Import:
    own_options, inputs = _own_options(options), _checked_inputs(options)
    importer, folder = _IMPORTERS[options.dataset], options.output_dir
    names = (*TABLES, *_DISPOSABLE)
    with (
        output_folder(folder, names, overwrite=options.overwrite, inputs=inputs) as output,
        output.staging() as stage,
    ):
        job = Job(
            options.source.resolve(),
            folder,
            stage,
            frozenset(kind.lower() for kind in options.findings),
            options.check_pixels,
            options.drawn_on,
            options.stretched,
        )
        source = _source_cells(options)
        images = [
            image
            if image.columns.get("source")
            else replace(image, columns={**image.columns, **source})
            for image in importer.read(job, **own_options)
        ]
        tables = _write_tables(job, images)
        _draw_sheet(job, [image for image in images if not image.damaged])
        _log_problems(job.log, images)
        if not (images or (job.staging / dicom.UNLABELLED).exists()):
            raise _nothing_imported(job)
        job.log.write(stage / LOG)
        files = frozenset(file.name for file in stage.iterdir())
        output.publish(stage, earlier=_earlier_masks(folder), disposable=_DISPOSABLE)
    published = getattr(importer, "PUBLISHED", {}) if job.findings == {MASS} else {}
    return Import(folder, tables, _counts(images), published, files, job.log)


def _own_options(options: ImportOptions) -> dict[str, object]:
    for dataset, names in _OWN_OPTIONS.items():
        for name in names:
            if getattr(options, name) and dataset != options.dataset:
                raise InputError(f"{flag(name)} is only for `import {dataset}`")
    return {name: getattr(options, name) for name in _OWN_OPTIONS.get(options.dataset, ())}


def _checked_inputs(options: ImportOptions) -> list[Path]:
    given = (options.source, options.tables, options.images, options.boxes, options.labels)
    inputs = list(filter(None, given))
    if missing := [path for path in inputs if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist")
    OutputFolder(options.output_dir, (*TABLES, LOG), inputs).refuse_to_replace_inputs()
    if (options.output_dir.resolve() / MASK_FOLDER).is_relative_to(options.source.resolve()):
        raise InputError(
            f"{options.output_dir} is inside the source, which is never changed; "
            "choose an --output-dir outside it"
        )
    return inputs


def _source_cells(options: ImportOptions) -> dict[str, Cell]:
    """Two exports may hold one hospital's patients, so a folder's name must not separate them."""
    if options.source_name or options.dataset not in ("coco", "dicom"):
        return {"source": options.source_name or options.dataset, SOURCE_IS_FOLDER: None}
    source = options.source.resolve()
    return {"source": (source if source.is_dir() else source.parent).name, SOURCE_IS_FOLDER: 1}


def _write_tables(job: Job, images: Sequence[ImportedImage]) -> dict[Path, int]:
    """A table for each official set, all with the same columns."""
    rows: dict[Path, list[dict[str, Cell]]] = defaultdict(list)
    tables = [job.output_dir / f"{image.table}.csv" for image in images]
    for image, table in zip(images, tables, strict=True):
        rows[table] += image.rows(table)
    columns = columns_for([row for part in rows.values() for row in part])
    for table, part in rows.items():
        write_table(job.staging / table.name, columns, part)
    return Counter(tables)


def _earlier_masks(folder: Path) -> list[Path]:
    """The masks that an earlier import's tables name. Any others are the user's own."""
    masks = set()
    for name in TABLES if (folder / LOG).exists() else ():
        with suppress(InputError):
            masks |= {Path(row["mask_path"]) for row in read_table(folder / name, ["path"]).rows}
    return [folder / mask for mask in masks if mask.parent == Path(MASK_FOLDER)]


def _nothing_imported(job: Job) -> InputError:
    has_earlier = any((job.output_dir / name).exists() for name in TABLES)
    job.log.write(file := job.output_dir / (FAILED_LOG if has_earlier else LOG))
    reason = "".join(f"; {name}: {cause}" for name, cause in job.log.of(Action.SKIPPED)[:1])
    return InputError(f"no image of {job.source} was imported{reason}; see {file}")


def _draw_sheet(job: Job, images: Sequence[ImportedImage]) -> None:
    """A sample of the images with boxes. Repaired and doubtful ones get up to half the places."""
    if not images:
        return
    altered = {name for kind in (Action.REPAIRED, Action.DOUBTFUL) for name, _ in job.log.of(kind)}
    entries = [_entry(job, image) for image in [i for i in images if i.lesions] or images]
    first = spread([entry for entry in entries if entry.caption in altered], MAX_IMAGES // 2)
    taken = {entry.caption for entry in first}
    rest = spread([e for e in entries if e.caption not in taken], MAX_IMAGES - len(first))
    for entry, error in draw_contact_sheet(job.staging / CONTACT_SHEET, first + rest):
        cause = f"{error}; it is still in the table, and --check-pixels finds all such images"
        job.log.add(Action.FAILED, entry.caption, cause)


def _entry(job: Job, image: ImportedImage) -> Entry:
    boxes = as_boxes([lesion.box for lesion in image.lesions if lesion.box])
    name = image.lesions[0].columns.get("mask_path") if image.lesions else None
    masks = (folder / str(name) for folder in (job.staging, job.output_dir) if name)
    return Entry(image.name, image.path, boxes, next(filter(Path.exists, masks), None))


def _log_problems(problems: ImportLog, images: Sequence[ImportedImage]) -> None:
    for action in (Action.FAILED, Action.UNJOINED, Action.DOUBTFUL):
        entries = problems.of(action)
        for name, cause in entries[:SHOWN_REASONS]:
            log.warning(f"{name}{' did not join' * (action is Action.UNJOINED)}: {cause}")
        if len(entries) > SHOWN_REASONS:
            log.warning(f"{len(entries) - SHOWN_REASONS:,} more are logged as {action}")
    if unnamed := sum(not image.columns.get("patient_id") for image in images):
        log.info(f"{unnamed:,} image(s) have no patient_id, so `split` cannot group by patient")


def _counts(images: Sequence[ImportedImage]) -> dict[str, int]:
    if not images:
        return {}
    patients = [i.columns.get("patient_id") or i.columns.get("study_id") or i.path for i in images]
    counts = {"images": len(images), "patients": len(set(patients))}
    if not all(image.label_only for image in images):
        boxes = Counter(
            "ignored regions" if lesion.ignore else f"{lesion.class_name} boxes"
            for image in images
            for lesion in image.lesions
        )
        counts["normal images"] = sum(image.is_normal for image in images)
        counts["images with a box"] = sum(any(not x.ignore for x in i.lesions) for i in images)
        counts |= dict(sorted(boxes.items()))
    if any(image.cancer is not None for image in images):
        names = {True: "with cancer", False: "without cancer", None: "with no known result"}
        cancers = Counter(image.cancer for image in images)
        counts |= {f"images {name}": cancers[value] for value, name in names.items()}
    return counts
