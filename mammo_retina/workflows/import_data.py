"""`import`: turn a downloaded data set or a DICOM export into tables."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_retina.datasets.cells import SOURCE_IS_FOLDER
from mammo_retina.datasets.import_flow import IMPORT_FLOW, ImportFlow, write_import_flow
from mammo_retina.datasets.importers import cbis_ddsm, coco, dicom, inbreast, mias, vindr
from mammo_retina.datasets.importers.job import MASK_FOLDER, MASS, Job
from mammo_retina.datasets.importers.label_map import (
    LABEL_MAP,
    LabelMap,
    read_label_map,
    write_label_map,
)
from mammo_retina.datasets.importers.records import (
    Action,
    Imported,
    ImportedImage,
    ImportLog,
    columns_for,
)
from mammo_retina.datasets.importers.result_terms import Result
from mammo_retina.datasets.importers.sheet_import import UNJOINED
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
TABLES = ("annotations.csv", "train.csv", "val.csv", "test.csv", dicom.UNLABELLED, UNJOINED)
_DISPOSABLE = (LOG, FAILED_LOG, CONTACT_SHEET, IMPORT_FLOW)

_IMPORTERS = {
    "cbis-ddsm": cbis_ddsm,
    "inbreast": inbreast,
    "vindr": vindr,
    "mias": mias,
    "coco": coco,
    "dicom": dicom,
}
_SHEET_OPTIONS = ("column", "label_map", "follow_up")
_OWN_OPTIONS = {
    "cbis-ddsm": ("tables",),
    "coco": ("images",),
    "dicom": ("boxes", "labels", *_SHEET_OPTIONS, "date_order", "unlabelled_as_normal"),
}


@dataclass(frozen=True)
class Import:
    """What was imported.

    Attributes:
        tables: The number of images in each table of annotations or labels.
        counts: Of images, patients, boxes and so on.
        published: The counts that the data set's authors give.
        files: The names of all that was written at the top of `folder`.
        flow: What the import of a DICOM export left out, and why.
        headings: The sheet's headings that were taken for each role.
        unlisted: The results that wait on the label map, each with its count.
    """

    folder: Path
    tables: Mapping[Path, int]
    counts: Mapping[str, int]
    published: Mapping[str, int]
    files: frozenset[str]
    log: ImportLog
    flow: ImportFlow | None
    headings: Mapping[str, Sequence[str]]
    unlisted: Mapping[str, int]

    @property
    def waiting_breasts(self) -> int:
        """How many breasts have no label until the label map is filled in."""
        return self.flow.breasts_unlabelled.get(Result.UNLISTED.value, 0) if self.flow else 0


def import_data(options: ImportOptions) -> Import:
    _check_options(options)
    inputs = _checked_inputs(options)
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
        answers = read_label_map(options.label_map) if options.label_map else LabelMap()
        earlier = (
            read_label_map(folder / LABEL_MAP) if (folder / LABEL_MAP).exists() else LabelMap()
        )
        read, source = _read(job, options, answers), _source_cells(options)
        images = [
            image
            if image.columns.get("source")
            else replace(image, columns={**image.columns, **source})
            for image in read.images
        ]
        tables = _write_tables(job, images)
        if read.flow and tables:
            write_import_flow(stage / min(tables).name, read.flow)
        _draw_sheet(job, [image for image in images if not image.damaged])
        _log_problems(job.log, images)
        if read.unlisted:
            log.warning(f"{len(read.unlisted):,} result(s) are not known; see {folder / LABEL_MAP}")
        if not (images or (job.staging / dicom.UNLABELLED).exists()):
            raise _nothing_imported(job)
        job.log.write(stage / LOG)
        files = frozenset(file.name for file in stage.iterdir())
        output.publish(stage, earlier=_earlier_masks(folder), disposable=_DISPOSABLE)
        # The label map holds the user's work, so it is added to, and never published over.
        if read.unlisted:
            write_label_map(folder / LABEL_MAP, read.unlisted, earlier, answers)
        elif not (earlier.rows or options.label_map):
            (folder / LABEL_MAP).unlink(missing_ok=True)
    published = getattr(importer, "PUBLISHED", {}) if job.findings == {MASS} else {}
    return Import(
        folder,
        tables,
        _counts(images),
        published,
        files,
        job.log,
        read.flow,
        read.headings,
        read.unlisted,
    )


def _read(job: Job, options: ImportOptions, answers: LabelMap) -> Imported:
    if options.dataset == "dicom":
        return dicom.read(job, options, answers)
    own = {name: getattr(options, name) for name in _OWN_OPTIONS.get(options.dataset, ())}
    return Imported(_IMPORTERS[options.dataset].read(job, **own))


def _check_options(options: ImportOptions) -> None:
    for dataset, names in _OWN_OPTIONS.items():
        for name in (n for n in names if getattr(options, n) != getattr(ImportOptions, n)):
            if dataset != options.dataset:
                raise InputError(f"{flag(name)} is only for `import {dataset}`")
            if name in _SHEET_OPTIONS and not options.labels:
                raise InputError(f"{flag(name)} needs a sheet of results, from --labels")


def _checked_inputs(options: ImportOptions) -> list[Path]:
    given = (options.source, options.tables, options.images, options.boxes, options.labels)
    inputs = list(filter(None, (*given, options.label_map)))
    if missing := [path for path in inputs if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist")
    replaced = (*TABLES, LOG, LABEL_MAP)
    OutputFolder(options.output_dir, replaced, list(filter(None, given))).refuse_to_replace_inputs()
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
