"""A hospital's own export, with boxes from a table, results from a biopsy sheet, or both."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from mammo_retina.datasets.annotations import Contradictions
from mammo_retina.datasets.importers.box_table import BoxRow, join_boxes, read_box_table
from mammo_retina.datasets.importers.export_flow import NO_ROW, Tally
from mammo_retina.datasets.importers.frames import UNKNOWN_FRAME, find_frame
from mammo_retina.datasets.importers.job import Job
from mammo_retina.datasets.importers.label_map import LabelMap, count_values
from mammo_retina.datasets.importers.pacs_export import Export, Instance, read_export
from mammo_retina.datasets.importers.records import Action, Imported, ImportedImage
from mammo_retina.datasets.importers.sheet_import import join_sheet, read_checked_sheet
from mammo_retina.datasets.importers.sheet_join import Joined
from mammo_retina.datasets.importers.sheet_labels import SheetLabel
from mammo_retina.datasets.table import Cell, relative_path, write_table
from mammo_retina.domain.annotation import combined_result
from mammo_retina.domain.exam import Exam, ImageFile, group_into_exams, patient_name
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError, raise_row_errors
from mammo_retina.options.data import ImportOptions

UNLABELLED = "unlabelled.csv"

Boxed = Mapping[Instance, Sequence[BoxRow]]


def read(job: Job, options: ImportOptions, answers: LabelMap) -> Imported:
    """The images to import. Unlabelled images and rows without an image are listed in files."""
    if not job.source.is_dir():
        raise InputError(f"{job.source} is not a folder")
    boxes, labels, as_normal = options.boxes, options.labels, options.unlabelled_as_normal
    box_rows = _read_boxes(job, boxes) if boxes else []
    sheet = read_checked_sheet(job, labels, options, answers) if labels else None
    export = read_export(job)
    instances = export.kept
    if all(instance.damaged for instance in instances):
        return Imported([])

    # With --unlabelled-as-normal, the image of a row that did not join would count as normal.
    boxed = _join_boxes(job, boxes, box_rows, export, must_all_join=as_normal) if boxes else {}
    joined = join_sheet(job, sheet, export, options) if sheet else None
    tables = _Tables(boxed, joined, _identities(instances, boxed, joined, boxes or labels))
    chosen = instances if as_normal else _labelled(job, instances, tables)
    images = tables.import_images(job, chosen)
    if as_normal and (boxes or not labels):
        images = _normal_without_a_box(images, boxed)
    if as_normal and joined:
        images = _healthy_without_a_row(images, joined)

    tally = tables.tally(chosen, images)
    exclusions = [excluded.kind for excluded in joined.unjoined.values()] if joined else []
    rows = sheet.rows if sheet else ()
    voters = {vote.row for instance in chosen for vote in tables.label(instance).votes}
    return Imported(
        list(tally.images.values()),
        tally.flow(export, chosen, len(rows), exclusions),
        {**sheet.columns.headings, "other": sheet.columns.others} if sheet else {},
        count_values(value for row in rows if row in voters for value in row.unlisted),
    )


@dataclass(frozen=True)
class _Tables:
    """What the box table and the sheet say of each image. `joined` is None without a sheet."""

    boxed: Boxed
    joined: Joined | None
    identities: Mapping[Instance, ImageIdentity]

    def label(self, instance: Instance) -> SheetLabel:
        return (self.joined and self.joined.labels.get(instance)) or SheetLabel()

    def import_images(self, job: Job, instances: Sequence[Instance]) -> list[ImportedImage]:
        def image(_: str, of: Instance) -> ImportedImage:
            return _image(job, of, self.identities[of], self.boxed.get(of, []), self.label(of))

        return job.import_each({instance.name: instance for instance in instances}, image)

    def tally(self, instances: Sequence[Instance], imported: Sequence[ImportedImage]) -> Tally:
        """Withdraw the labels of negative exams that lack follow-up, and say why each has none."""
        images = {image.path: image for image in imported}
        instance_at = {i.path: i for i in instances if i.path in images}
        exams: list[Exam[ImageFile]] = group_into_exams(
            ImageFile(path, self.identities[instance]) for path, instance in instance_at.items()
        )
        unfollowed, reasons = self.joined.unfollowed if self.joined else {}, {}
        for exam in exams:
            is_negative = not any(images[file.path].cancer for file in exam.images)
            for path in (file.path for file in exam.images):
                image, instance = images[path], instance_at[path]
                if is_negative and image.cancer is False and instance in unfollowed:
                    images[path], reasons[path] = replace(image, cancer=None), unfollowed[instance]
                elif image.cancer is None:
                    label = self.label(instance)
                    reasons[path] = label.reason if label.votes and label.cancer is None else NO_ROW
        return Tally(exams, images, reasons)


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


def _labelled(job: Job, instances: Sequence[Instance], tables: _Tables) -> list[Instance]:
    """Choose the images that a table names, and list the rest in a file."""
    named = {*tables.boxed, *_damaged_views(instances, tables.boxed)}
    unlabelled = [i for i in instances if not (i in named or tables.label(i).has_row)]
    _list_unlabelled(job, unlabelled, tables.identities, tables.joined)
    # A labelled exam's other breast is imported as unknown, so that the exam stays whole.
    of_joined_exams = tables.joined.identities if tables.joined else {}
    return [i for i in instances if i in named or i in of_joined_exams]


def _normal_without_a_box(images: Sequence[ImportedImage], boxed: Boxed) -> list[ImportedImage]:
    listed = {instance.path for instance in boxed}
    return [i if i.path in listed else replace(i, label_only=False) for i in images]


def _damaged_views(instances: Sequence[Instance], boxed: Collection[Instance]) -> list[Instance]:
    """Damaged files of the exams that the box table names, which would otherwise look whole."""
    exams = [e.images for e in group_into_exams(instances) if any(i in boxed for i in e.images)]
    return [view for views in exams for view in views if view.damaged]


def _healthy_without_a_row(images: Sequence[ImportedImage], joined: Joined) -> list[ImportedImage]:
    """A breast that has cancer in one exam, or may have, stays unknown in its other exams."""
    with_row = {instance.path for instance in joined.labels}
    waiting = {instance.path for instance, label in joined.labels.items() if label.waits}
    with_cancer = {
        (image.columns["patient_id"], side)
        for image in images
        if image.cancer or image.path in waiting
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
        elif not identities[instance].side:
            reason = "neither its header nor its name gives its side"
        else:
            what = "breast" if instance in joined.identities else "exam"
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
    label: SheetLabel,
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
    columns = label.columns()
    columns |= boxes[0].columns if boxes and not lesions else {}
    columns |= _columns(instance, identity)
    columns["density"] = next(filter(None, (row.density for row in boxes)), label.density)
    size = next(filter(None, (row.drawn_on for row in boxes)), None)
    return ImportedImage(
        instance.name,
        instance.path,
        UNKNOWN_FRAME
        if instance.damaged
        else find_frame(instance.header, size, job.drawn_on, job.stretched),
        lesions,
        columns,
        cancer=_cancer(boxes, label),
        label_only=all(row.label_only for row in boxes),
        damaged=instance.damaged,
    )


def _cancer(boxes: Sequence[BoxRow], label: SheetLabel) -> bool | None:
    """A box without a pathology is unknown, unless the sheet has its breast's result."""
    votes = [vote.cancer for vote in label.votes]
    for row in boxes:
        is_open = row.lesion and (row.columns.get("pathology") or not label.votes)
        votes += [row.cancer] if row.cancer is not None or is_open else []
    return combined_result(votes)


def _columns(instance: Instance, identity: ImageIdentity) -> dict[str, Cell]:
    facts = ("patient_id", "study_id", "study_date", "accession", "side", "view")
    return {
        "sop_instance_uid": instance.uid,
        **{fact: getattr(identity, fact) for fact in facts},
        "modifiers": ", ".join(identity.modifiers),
        "scanner": instance.scanner,
        **({"source": identity.source} if identity.source else {}),
    }
