"""COCO's JSON, as labelling tools export it: one file, or one for each of train, val and test."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mammo_retina.datasets.cells import (
    ANGLES,
    is_turned,
    parse_birads,
    parse_density,
    parse_pathology,
    yes_or_no,
)
from mammo_retina.datasets.importers.files import FileIndex
from mammo_retina.datasets.importers.frames import UNKNOWN_SIZE
from mammo_retina.datasets.importers.job import Job, names_no_finding
from mammo_retina.datasets.importers.masks import LesionMask
from mammo_retina.datasets.importers.records import Action, ImportedImage, SkipError, SourceLesion
from mammo_retina.datasets.table import Cell, column_name
from mammo_retina.domain.annotation import combined_result
from mammo_retina.domain.boxes import Box
from mammo_retina.domain.identity import side_in
from mammo_retina.errors import InputError
from mammo_retina.imaging.header import MAX_PIXELS
from mammo_retina.imaging.orientation import Size

Id = int | str
Text = str | int | float | None

_TABLE_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


class _Turnable(msgspec.Struct, kw_only=True):
    rotation: Text = None
    angle: Text = None
    image_rotation: Text = None


class _Image(_Turnable):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None
    patient_id: Text = None
    study_id: Text = None
    side: Text = None
    view: Text = None
    density: Text = None
    cancer: Text | bool = None


class _RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(_Turnable):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _RunLengths | None = None
    iscrowd: int | bool = 0
    ignore: int | bool = 0
    lesion_id: Text = None
    birads: Text = None
    pathology: Text = None
    attributes: dict[str, Any] = {}


class _Category(msgspec.Struct):
    id: Id
    name: str


class _Document(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


@dataclass(frozen=True)
class _Case:
    document: Path
    table: str
    image: _Image
    annotations: list[tuple[str, _Annotation]]


def read(job: Job, images: Path | None = None) -> list[ImportedImage]:
    single = not job.source.is_dir()
    paths = [job.source] if single else [f for f in job.files if f.suffix.lower() == ".json"]
    cases = [case for path in paths for case in _cases(job, path)]
    if not cases:
        raise InputError(f"{job.source} holds no COCO JSON with images, annotations and categories")
    job.check_findings(name for case in cases for name, _ in case.annotations)
    if single and not images and job.source.parent.name.lower() == "annotations":
        images = job.source.parent.parent
    index = FileIndex(job.files_in(images) if images else job.files)
    named = {f"{n}-{Path(c.image.file_name).stem}": c for n, c in enumerate(cases, start=1)}
    imported = job.import_each(named, partial(_image, job, index))
    _check_repeats(job, imported)
    return imported


def _cases(job: Job, path: Path) -> list[_Case]:
    try:
        content = json.loads(path.read_bytes())
        if not (isinstance(content, dict) and "images" in content and "annotations" in content):
            job.log.add(Action.SKIPPED, str(path), "this JSON holds no COCO annotations")
            return []
        document = msgspec.convert(content, _Document, strict=False)
    except ValueError as error:
        raise InputError(f"{path} is not COCO JSON: {error}") from error

    names = {str(category.id): category.name.strip().lower() for category in document.categories}
    table = _table(path, job.source)
    cases = {str(image.id): _Case(path, table, image, []) for image in document.images}
    if len(cases) < len(document.images):
        raise InputError(f"{path}: several images have the same id")
    for annotation in document.annotations:
        image, category = str(annotation.image_id), str(annotation.category_id)
        if image not in cases or not names.get(category):
            unknown = f"category {category}" if image in cases else f"image {image}"
            raise InputError(f"{path}: an annotation refers to {unknown}, which is not listed")
        if not names_no_finding(names[category]):
            cases[image].annotations.append((names[category], annotation))
    return list(cases.values())


def _table(path: Path, source: Path) -> str:
    """The set that the file, or else a folder of the source around it, is named after."""
    folders = path.parent.relative_to(source).parts if source.is_dir() else ()
    return next(filter(None, map(_set_named, (path.stem, *reversed(folders)))), "annotations")


def _set_named(name: str) -> str | None:
    words = set(re.findall(r"[a-z]+", name.lower()))
    return next((table for table, known in _TABLE_WORDS.items() if words & set(known)), None)


def _file(index: FileIndex, case: _Case) -> Path:
    name = case.image.file_name
    beside = case.document.parent / name.replace("\\", "/")
    files = [beside] if beside.is_file() else index.matches(name)
    if len(files) > 1:
        files = [
            file for file in files if case.table in map(_set_named, file.parts[-3:-1])
        ] or files
    if len(files) > 1:
        raise InputError(f"{name} could be {files[0]} or {files[1]}; name a folder with --images")
    if not files:
        raise SkipError(f"{name} was not found; --images names the folder of the images")
    return files[0]


def _image(job: Job, index: FileIndex, name: str, case: _Case) -> ImportedImage:
    image, path = case.image, _file(index, case)
    stated = (image.width, image.height) if image.width and image.height else None
    if stated and not (min(stated) > 0 and stated[0] * stated[1] <= MAX_PIXELS):
        raise InputError(f"its size, {stated[0]} x {stated[1]}, is not that of an image")
    frame = job.frame(path, stated)
    if angle := _unplaceable_angle(case):
        frame = replace(frame, refusal=f"{angle}, and tools differ in what that means")
    lesions = [
        _lesion(kind, annotation, frame.drawn)
        if job.wants(kind) and not frame.refusal
        else SourceLesion(kind, None, _columns(annotation))
        for kind, annotation in case.annotations
    ]
    columns: dict[str, Cell] = {
        "density": parse_density(_text(image.density)),
        "patient_id": _text(image.patient_id),
        "study_id": _text(image.study_id),
        "side": side_in(_text(image.side)),
        "view": _text(image.view).upper(),
    }
    cancer = yes_or_no(_text(image.cancer), cancer=True)
    if cancer is None:
        pathologies = (str(lesion.columns.get("pathology") or "") for lesion in lesions)
        cancer = combined_result(map(parse_pathology, pathologies))
    return ImportedImage(name, path, frame, lesions, columns, case.table, cancer)


def _unplaceable_angle(case: _Case) -> str:
    """Any angle but the one whose meaning is known: CVAT's `rotation` among a box's attributes."""
    stated = [(name, getattr(case.image, name)) for name in ANGLES]
    for _, annotation in case.annotations:
        stated += ((name, getattr(annotation, name)) for name in ANGLES)
        stated += ((k, v) for k, v in annotation.attributes.items() if k != "rotation")
    turned = (f"{k} is {v}" for k, v in stated if k.lower() in ANGLES and is_turned(_text(v)))
    return next((f"the picture or a box was turned: its {angle}" for angle in turned), "")


def _lesion(kind: str, annotation: _Annotation, size: Size) -> SourceLesion:
    mask = _mask(annotation, size) if size != UNKNOWN_SIZE else None
    box = mask.box if mask else None
    degrees = _text(annotation.attributes.get("rotation"))
    if annotation.bbox and not (mask and is_turned(degrees)):
        box = _upright_box(annotation.bbox, float(degrees) if is_turned(degrees) else 0)
    # A crowd may hold several lesions, and COCO's own scoring ignores it too.
    flags = annotation.iscrowd, annotation.ignore, annotation.attributes.get("ignore")
    ignore = any(yes_or_no(_text(flag), cancer=False) for flag in flags)
    return SourceLesion(kind, box, _columns(annotation), mask, ignore)


def _upright_box(bbox: Sequence[float], degrees: float) -> Box:
    """The box around one that was turned about its centre."""
    if len(bbox) != 4 or min(bbox[2:]) <= 0:
        raise InputError(f"bbox {bbox} is not x, y and a positive width and height")
    x, y, width, height = bbox
    cos, sin = (abs(round(f(math.radians(degrees)), 12)) for f in (math.cos, math.sin))
    grow_x, grow_y = (width * (cos - 1) + height * sin) / 2, (height * (cos - 1) + width * sin) / 2
    return x - grow_x, y - grow_y, x + width + grow_x, y + height + grow_y


def _columns(annotation: _Annotation) -> dict[str, Cell]:
    given = {column_name(key): value for key, value in annotation.attributes.items()}
    return {
        "birads": parse_birads(_text(annotation.birads or given.get("birads"))),
        "pathology": _text(annotation.pathology or given.get("pathology")),
        "lesion_id": _text(annotation.lesion_id or given.get("lesion_id")),
    }


def _mask(annotation: _Annotation, stated: Size) -> LesionMask | None:
    from pycocotools import mask as coco_mask

    shape: Any = annotation.segmentation
    if isinstance(shape, _RunLengths):
        if shape.size != stated[::-1]:
            raise InputError(f"a segmentation's size, {list(shape.size)}, is not its image's")
        encoded: Any = {"size": list(shape.size), "counts": shape.counts}
        if isinstance(shape.counts, list):
            encoded = coco_mask.frPyObjects(encoded, *shape.size)
    elif polygons := [polygon for polygon in shape or () if len(polygon) >= 6]:
        if not all(np.all(np.abs(polygon) < 2 * max(stated)) for polygon in polygons):
            raise InputError("a segmentation lies far outside its image")
        encoded = coco_mask.merge(coco_mask.frPyObjects(polygons, *stated[::-1]))
    else:
        return None
    return LesionMask.of(np.ascontiguousarray(coco_mask.decode(encoded)))


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _check_repeats(job: Job, images: Sequence[ImportedImage]) -> None:
    seen = set()
    tables = defaultdict(set)
    for image in images:
        if image.path in seen:
            raise InputError(f"{image.path} is listed twice; import one JSON file at a time")
        seen.add(image.path)
        tables[str(image.columns["patient_id"])].add(image.table)
    for patient, holding in tables.items():
        if patient and len(holding) > 1:
            job.log.add(
                Action.DOUBTFUL, patient, f"the patient is in {' and '.join(sorted(holding))}"
            )
