"""CBIS-DDSM (Lee et al. 2017): scanned films, with a mask for each lesion and no boxes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mammo_retina.datasets.cells import parse_birads, parse_density, parse_pathology
from mammo_retina.datasets.importers import masks
from mammo_retina.datasets.importers.files import (
    find_file,
    images_by,
    read_headed_table,
)
from mammo_retina.datasets.importers.frames import UNKNOWN_SIZE
from mammo_retina.datasets.importers.job import MASS, Job
from mammo_retina.datasets.importers.masks import LesionMask
from mammo_retina.datasets.importers.records import Action, ImportedImage, SkipError, SourceLesion
from mammo_retina.datasets.misplaced_boxes import same_shape
from mammo_retina.datasets.table import Cell, Row, column_name
from mammo_retina.domain.identity import side_in
from mammo_retina.errors import InputError
from mammo_retina.imaging.orientation import Size
from mammo_retina.imaging.reading import read_mammogram, read_size

PUBLISHED = {"images": 1592, "patients": 892, "mass boxes": 1696}

_TABLE_PREFIXES = {MASS: "mass", "calcification": "calc"}
_SIDE, _VIEW = column_name("left or right breast"), column_name("image view")
_IMAGE, _CROP, _MASK = (
    column_name(f"{k} file path") for k in ("image", "cropped image", "ROI mask")
)
_REQUIRED = ("patient_id", "density", _SIDE, _VIEW, "birads", "pathology", _IMAGE, _CROP, _MASK)
_DESCRIPTORS = ("mass shape", "mass margins", "calc type", "calc distribution")

FilesBySubject = Mapping[str, Sequence[Path]]


@dataclass(frozen=True)
class Abnormality:
    """A row of a case description table. A subject is TCIA's name for a folder of one image."""

    class_name: str
    table: str
    row: Row

    @property
    def breast(self) -> tuple[str, str]:
        return self.row["patient_id"], self.row[_SIDE]

    @property
    def image_name(self) -> str:
        return "_".join(self.row[column] for column in ("patient_id", _SIDE, _VIEW))

    @property
    def image_subject(self) -> str:
        return _parts(self.row[_IMAGE])[0]

    @property
    def mask_subject(self) -> str:
        return _parts(self.row[_MASK])[0]


def read(job: Job, tables: Path | None = None) -> list[ImportedImage]:
    described = read_abnormalities(job, tables)
    # A malignant calcification is the breast's cancer, even if only masses are imported.
    with_cancer = {a.breast for a in described if parse_pathology(a.row["pathology"])}
    abnormalities = [a for a in described if job.wants(a.class_name)]
    files = files_by_subject(job.files, abnormalities)
    # A film with a mass and a calcification was published twice. Here it is one image with both.
    by_image = defaultdict(list)
    for abnormality in abnormalities:
        by_image[abnormality.image_name].append(abnormality)
    tested = {a.row["patient_id"] for a in abnormalities if a.table == "test"}
    return job.import_each(by_image, partial(_image, job, files, tested, with_cancer))


def read_abnormalities(job: Job, tables: Path | None) -> list[Abnormality]:
    """The rows of every table that is there. Those of the kinds that were asked for must be."""
    job.check_findings(_TABLE_PREFIXES)
    files = job.files_in(tables) if tables else job.files
    abnormalities: list[Abnormality] = []
    for kind, prefix in _TABLE_PREFIXES.items():
        pattern = f"{prefix}_case_description_{{}}_set.csv"
        found = {part: find_file(files, pattern.format(part)) for part in ("train", "test")}
        if job.wants(kind) and not any(found.values()):
            raise InputError(
                f"{tables or job.source} holds no {pattern.format('train')}. TCIA offers the "
                "tables apart from the images: put them there, or name their folder with --tables"
            )
        for part, path in found.items():
            if path:
                rows = read_headed_table(path, _REQUIRED).rows
                abnormalities += (Abnormality(kind, part, row) for row in rows)
            elif job.wants(kind):
                job.log.add(Action.SKIPPED, pattern.format(part), "the table is not there")
    return abnormalities


def files_by_subject(files: Iterable[Path], abnormalities: Iterable[Abnormality]) -> FilesBySubject:
    """The tables' paths are in no download, but each layout names the subject or the series."""
    subjects: dict[str, str] = {}
    for abnormality in abnormalities:
        for column in (_IMAGE, _CROP, _MASK):
            subject, *uids = _parts(abnormality.row[column])
            subjects |= dict.fromkeys([subject, *uids[1:2]], subject)

    def subject_of(file: Path) -> str | None:
        names = (file.stem, *reversed(file.parent.parts))
        return next((subjects[name] for name in names if name in subjects), None)

    return images_by(files, subject_of)


def _parts(path: str) -> list[str]:
    return re.split(r"[/\\]", path)


def _image(
    job: Job,
    files: FilesBySubject,
    tested: Collection[str],
    with_cancer: Collection[tuple[str, str]],
    name: str,
    found: Sequence[Abnormality],
) -> ImportedImage:
    row = found[0].row
    table = "test" if any(abnormality.table == "test" for abnormality in found) else "train"
    if table == "train" and row["patient_id"] in tested:
        raise SkipError("left out of the training set, since the patient is in the test set too")
    subjects = dict.fromkeys(abnormality.image_subject for abnormality in found)
    path = job.choose(name, [file for subject in subjects for file in files.get(subject, ())])
    frame = job.frame(path)
    lesions = [_lesion(job, a, files.get(a.mask_subject, ()), frame.drawn) for a in found]
    columns: dict[str, Cell] = {
        "density": parse_density(row["density"]),
        "patient_id": row["patient_id"],
        # Each patient had one exam, but the DICOM headers give each view a study of its own.
        "study_id": row["patient_id"],
        "side": side_in(row[_SIDE]),
        "view": row[_VIEW].upper(),
    }
    return ImportedImage(name, path, frame, lesions, columns, table, found[0].breast in with_cancer)


def _lesion(job: Job, abnormality: Abnormality, files: Sequence[Path], size: Size) -> SourceLesion:
    row = abnormality.row
    columns: dict[str, Cell] = {
        "birads": parse_birads(row["birads"]) or None,
        "pathology": row["pathology"],
        "subtlety": row["subtlety"],
        **{name.replace(" ", "_"): row[column_name(name)] for name in _DESCRIPTORS},
    }
    mask = _mask(job, abnormality, files, size)
    return SourceLesion(abnormality.class_name, mask.box, columns, mask)


def _mask(job: Job, abnormality: Abnormality, files: Sequence[Path], size: Size) -> LesionMask:
    """Mask and crop are often swapped, in file names and series names alike, so look at them."""
    subject = abnormality.mask_subject
    repaired = partial(job.log.add, Action.REPAIRED, abnormality.image_name)
    for file in sorted(files, key=read_size, reverse=True):
        if (binary := masks.as_binary(read_mammogram(file).pixels)) is not None:
            break
    else:
        raise SkipError(f"the image is left out, since the mask {subject} is not in the download")

    height, width = binary.shape
    if size not in ((width, height), UNKNOWN_SIZE):
        sizes = f"{width} x {height} px, and the image {size[0]} x {size[1]} px"
        if not same_shape((width, height), size):
            raise InputError(f"the mask {file} cannot be scaled to fit: it is {sizes}")
        repaired(f"scaled the mask {subject}: it was {sizes}")
        binary = masks.resized(binary, size)
    whole = LesionMask.of(binary)
    if whole is None:
        raise InputError(f"the mask {file} is blank")
    mask, specks = masks.without_specks(whole)
    if specks:
        area = int(mask.patch.sum())
        repaired(f"dropped {len(specks)} speck(s) from {subject}: {sum(specks)} px beside {area}")
    return mask
