"""A hospital's own export, with boxes from a table, results from a biopsy sheet, or both."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from mammo_retina.datasets.annotations import Contradictions
from mammo_retina.datasets.importers.biopsy_sheet import Sheet, SheetRow, read_sheet
from mammo_retina.datasets.importers.box_table import BoxRow, join_boxes, read_box_table
from mammo_retina.datasets.importers.frames import UNKNOWN_FRAME, find_frame
from mammo_retina.datasets.importers.job import Job
from mammo_retina.datasets.importers.pacs_export import Export, Instance, read_export
from mammo_retina.datasets.importers.records import Action, ImportedImage
from mammo_retina.datasets.importers.sheet_join import Joined, join_sheet
from mammo_retina.datasets.table import Cell, relative_path, write_table
from mammo_retina.domain.annotation import has_cancer
from mammo_retina.domain.exam import group_into_exams, patient_name
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError, raise_row_errors

UNLABELLED, UNJOINED = "unlabelled.csv", "unjoined.csv"

Boxed = Mapping[Instance, Sequence[BoxRow]]


def read(
    job: Job,
    boxes: Path | None = None,
    labels: Path | None = None,
    date_order: str | None = None,
    unlabelled_as_normal: bool = False,
) -> list[ImportedImage]:
    """The images to import. Unlabelled images and rows without an image are listed in files."""
    if not job.source.is_dir():
        raise InputError(f"{job.source} is not a folder")
    box_rows = _read_boxes(job, boxes) if boxes else []
    sheet = read_sheet(labels) if labels else None
    export = read_export(job)
    instances = export.kept
    if all(instance.damaged for instance in instances):
        return []

    # With --unlabelled-as-normal, the image of a row that did not join would count as normal.
    must_all_join = unlabelled_as_normal
    boxed = _join_boxes(job, boxes, box_rows, export, must_all_join) if boxes else {}
    joined = _join_results(job, sheet, instances, date_order, must_all_join) if sheet else None
    tables = _Tables(boxed, joined, _identities(instances, boxed, joined, boxes or labels))
    if not unlabelled_as_normal:
        return tables.import_images(job, _labelled(job, instances, tables))
    images = tables.import_images(job, instances)
    if boxes or not labels:
        images = _normal_without_a_box(images, boxed)
    return _healthy_without_a_row(images, joined) if joined else images


@dataclass(frozen=True)
class _Tables:
    """What the box table and the sheet say of each image. `joined` is None without a sheet."""

    boxed: Boxed
    joined: Joined | None
    identities: Mapping[Instance, ImageIdentity]

    @property
    def results(self) -> Mapping[Instance, Sequence[SheetRow]]:
        return self.joined.rows if self.joined else {}

    def import_images(self, job: Job, instances: Sequence[Instance]) -> list[ImportedImage]:
        def image(_: str, of: Instance) -> ImportedImage:
            boxes, results = self.boxed.get(of, []), self.results.get(of, [])
            return _image(job, of, self.identities[of], boxes, results)

        return job.import_each({instance.name: instance for instance in instances}, image)


def _read_boxes(job: Job, table: Path) -> list[BoxRow]:
    rows = read_box_table(job, table)
    job.check_findings(r.lesion.class_name for r in rows if r.lesion and not r.lesion.ignore)
    return rows


def _join_boxes(
    job: Job, table: Path, rows: Sequence[BoxRow], export: Export, must_all_join: bool
) -> Boxed:
    boxed, problems = join_boxes(job, table, rows, export)
    if must_all_join or not boxed:
        raise_row_errors(table, problems)
    for line, cause in problems:
        job.log.add(Action.FAILED, f"{table} line {line}", cause)
    return boxed


def _join_results(
    job: Job,
    sheet: Sheet,
    instances: Sequence[Instance],
    date_order: str | None,
    must_all_join: bool,
) -> Joined:
    # A damaged file of no known visit would make its patient's rows ambiguous.
    placed = [i for i in instances if i.identity.study or not i.damaged]
    joined = join_sheet(sheet.rows, placed, date_order)
    _report(job, sheet, joined, must_all_join)
    return joined


def _labelled(job: Job, instances: Sequence[Instance], tables: _Tables) -> list[Instance]:
    """Choose the images that a table names, and list the rest in a file."""
    named = {*tables.boxed, *_damaged_views(instances, tables.boxed)}
    unlabelled = [i for i in instances if not (i in named or tables.results.get(i))]
    _list_unlabelled(job, unlabelled, tables.identities, tables.joined)
    # A labelled exam's other breast is imported as unknown, so that the exam stays whole.
    return [i for i in instances if i in named or i in tables.results]


def _normal_without_a_box(images: Sequence[ImportedImage], boxed: Boxed) -> list[ImportedImage]:
    listed = {instance.path for instance in boxed}
    return [i if i.path in listed else replace(i, label_only=False) for i in images]


def _damaged_views(instances: Sequence[Instance], boxed: Collection[Instance]) -> list[Instance]:
    """Damaged files of the exams that the box table names, which would otherwise look whole."""
    exams = [e.images for e in group_into_exams(instances) if any(i in boxed for i in e.images)]
    return [view for views in exams for view in views if view.damaged]


def _healthy_without_a_row(images: Sequence[ImportedImage], joined: Joined) -> list[ImportedImage]:
    """A breast that has cancer in one exam stays unknown in its other exams."""
    with_row = {instance.path for instance, rows in joined.rows.items() if rows}
    with_cancer = {
        (image.columns["patient_id"], side)
        for image in images
        if image.cancer
        for side in (image.columns["side"], "")
    }
    return [
        image
        if image.path in with_row
        or (image.damaged and not image.columns["side"])
        or (image.columns["patient_id"], image.columns["side"]) in with_cancer
        else replace(image, cancer=False)
        for image in images
    ]


def _report(job: Job, sheet: Sheet, joined: Joined, must_all_join: bool) -> None:
    path, rows = sheet.table.path, sorted(joined.unjoined, key=lambda row: row.line)
    if must_all_join or not joined.rows:
        raise_row_errors(path, [(row.line, joined.unjoined[row]) for row in rows])
    for row in rows:
        job.log.add(Action.UNJOINED, f"{path.name} line {row.line}", _described(row, joined))
    for line, doubt in (*sheet.doubts, *joined.doubts):
        job.log.add(Action.DOUBTFUL, f"{path.name} line {line}", doubt)
    if rows:
        write_table(
            job.staging / UNJOINED,
            list(dict.fromkeys(["line", "why_unjoined", *sheet.table.columns])),
            ({**r.cells, "line": r.line, "why_unjoined": joined.unjoined[r]} for r in rows),
        )


def _described(row: SheetRow, joined: Joined) -> str:
    patient, _, accession, date = row.keys
    keys = " ".join(filter(None, (patient, accession, date, row.sides)))
    return f"{keys}: {joined.unjoined[row]}" if keys else joined.unjoined[row]


def _identities(
    instances: Sequence[Instance],
    boxed: Boxed,
    joined: Joined | None,
    table: Path | None,
) -> dict[Instance, ImageIdentity]:
    """The tables win over the headers, also for a patient's images that they do not list."""
    stated, contradictions = {}, Contradictions()
    renamed: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    from_sheet = joined.identities if joined else {}
    for instance in instances:
        given = [row.identity for row in boxed.get(instance, ())]
        given.append(from_sheet.get(instance, ImageIdentity()))
        stated[instance] = identity = reduce(ImageIdentity.or_else, given)
        contradictions.check(instance.name, identity, instance.header.identity)
        if identity.patient_id:
            renamed[patient_name(instance), instance.identity.study].add(identity.patient_id)
            renamed[patient_name(instance), None].add(identity.patient_id)
    if table:
        contradictions.report(table)

    def inherited(instance: Instance) -> ImageIdentity:
        own = (renamed[patient_name(instance), study] for study in (instance.identity.study, None))
        return ImageIdentity(patient_id=next((min(ids) for ids in own if len(ids) == 1), ""))

    return {i: stated[i].or_else(inherited(i)).or_else(i.identity) for i in instances}


def _list_unlabelled(
    job: Job,
    instances: Sequence[Instance],
    identities: Mapping[Instance, ImageIdentity],
    joined: Joined | None,
) -> None:
    rows: list[dict[str, Cell]] = []
    for instance in instances:
        if joined is None:
            reason = "nobody labelled it, so it may not be normal"
        elif not instance.identity.side:
            reason = "neither its header nor its name gives its side"
        else:
            what = "breast" if instance in joined.rows else "exam"
            reason = f"no row joined its {what}, so its result is unknown"
        job.log.add(Action.SKIPPED, instance.name, reason)
        path = relative_path(instance.path, job.output_dir / UNLABELLED)
        rows.append({"path": path, **_columns(instance, identities[instance]), "reason": reason})
    if rows:
        write_table(job.staging / UNLABELLED, list(rows[0]), rows)


def _image(
    job: Job,
    instance: Instance,
    identity: ImageIdentity,
    boxes: Sequence[BoxRow],
    results: Sequence[SheetRow],
) -> ImportedImage:
    for fact, values in (
        ("densities", {row.density for row in boxes}),
        ("patients", {row.identity.patient_id for row in boxes}),
        ("sizes", {row.drawn_on for row in boxes}),
    ):
        if len(values - {None, ""}) > 1:
            lines = ", ".join(str(row.line) for row in boxes)
            raise InputError(f"lines {lines} give this image different {fact}")
    lesions = [row.lesion for row in boxes if row.lesion]
    # Of several biopsies of a breast, the malignant one describes it.
    telling = max(results, key=lambda row: (bool(row.cancer), row.cancer is False), default=None)
    columns = dict(telling.columns) if telling else {}
    columns |= boxes[0].columns if boxes and not lesions else {}
    columns |= _columns(instance, identity)
    rows: list[BoxRow | SheetRow] = [*boxes, *results]
    columns["density"] = next(filter(None, (row.density for row in rows)), None)
    size = next(filter(None, (row.drawn_on for row in boxes)), None)
    return ImportedImage(
        instance.name,
        instance.path,
        UNKNOWN_FRAME
        if instance.damaged
        else find_frame(instance.header, size, job.drawn_on, job.stretched),
        lesions,
        columns,
        cancer=has_cancer(row.cancer for row in rows),
        label_only=all(row.label_only for row in boxes),
        damaged=instance.damaged,
    )


def _columns(instance: Instance, identity: ImageIdentity) -> dict[str, Cell]:
    facts = ("patient_id", "study_id", "study_date", "accession", "side", "view")
    return {
        "sop_instance_uid": instance.uid,
        **{fact: getattr(identity, fact) for fact in facts},
        "modifiers": ", ".join(identity.modifiers),
        "scanner": instance.scanner,
        **({"source": identity.source} if identity.source else {}),
    }
