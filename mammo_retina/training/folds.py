"""The folds of a cross-validation, and what is stored of them so that any machine can run one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.datasets.splits import folds, split_by_patient
from mammo_retina.datasets.table import read_table, relative_path, write_table
from mammo_retina.digests import digest_of
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.errors import InputError

Images = Sequence[AnnotatedImage]

TRAIN, VAL, TEST = "train", "val", "test"
# Of the patients outside a fold, those that pick its model's epoch and threshold.
VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Fold:
    """Its model learns from `training`, is tuned on `validation`, and is scored on `test`."""

    number: int
    training: Images
    validation: Images
    test: Images

    @property
    def name(self) -> str:
        return f"fold-{self.number}"

    def digest(self, settings: str) -> str:
        """Changes with the settings and with the fold's images, wherever these lie."""
        names = [
            [i.path.name for i in part] for part in (self.training, self.validation, self.test)
        ]
        return digest_of((settings, names))


def new_folds(images: Images, count: int, seed: int, *, validation: bool) -> list[Fold]:
    """By patient and stratified. Without `validation`, no patient is set aside for tuning."""
    made = []
    for number, test in enumerate(folds(images, count, seed), start=1):
        held_out = {image.path for image in test}
        sets = {TRAIN: [image for image in images if image.path not in held_out]}
        if validation:
            shares = {TRAIN: 1 - VALIDATION_SHARE, VAL: VALIDATION_SHARE}
            sets = split_by_patient(sets[TRAIN], shares, seed)
        if not (test and all(any(i.lesions for i in members) for members in sets.values())):
            raise InputError(
                f"too few patients have a box for {count} folds: fold {number} needs one to train "
                "on and another to validate on"
            )
        made.append(Fold(number, sets[TRAIN], sets.get(VAL, []), test))
    return made


def write_folds(table: Path, images: Images, made: Sequence[Fold]) -> None:
    """A row for each image, and a column for each fold that says train, val or test."""
    rows = {
        image.path: {"path": relative_path(image.path, table), "patient_id": image.patient_id}
        for image in images
    }
    for fold in made:
        for role, members in ((TRAIN, fold.training), (VAL, fold.validation), (TEST, fold.test)):
            for image in members:
                rows[image.path][_column(fold.number)] = role
    write_table(table, ("path", "patient_id", *(_column(f.number) for f in made)), rows.values())


def read_folds(table: Path, images: Images, count: int) -> list[Fold]:
    """Rows are matched to images by their order, so the data may lie elsewhere on this machine."""
    columns = [_column(number) for number in range(1, count + 1)]
    rows = read_table(table, ("path", *columns)).rows
    if [row["patient_id"] for row in rows] != [image.patient_id for image in images]:
        raise InputError(f"{table} no longer lists the images of the annotations, in their order")

    def members(column: str, role: str) -> Images:
        return [image for image, row in zip(images, rows, strict=True) if row[column] == role]

    return [
        Fold(number, *(members(column, role) for role in (TRAIN, VAL, TEST)))
        for number, column in enumerate(columns, start=1)
    ]


def _column(number: int) -> str:
    return f"fold_{number}"
