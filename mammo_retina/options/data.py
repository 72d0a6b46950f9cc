"""The options of `import` and `split`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from mammo_retina.options.fields import (
    REQUIRED,
    Fraction,
    Seed,
    add_option,
    annotations_option,
    option,
    output_dir_option,
)

_dicom = partial(option, group="dicom")


def _kinds(text: str) -> list[str]:
    return sorted({kind.strip() for kind in text.lower().split(",")} - {""})


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    dataset: Literal["cbis-ddsm", "inbreast", "vindr", "mias", "coco", "dicom"] = option(
        REQUIRED, "what the source holds", positional=True
    )
    source: Path = option(
        REQUIRED, "the folder as downloaded or exported, or a COCO JSON file", positional=True
    )
    output_dir: Path = output_dir_option("import")
    findings: Annotated[tuple[str, ...], Meta(min_length=1)] = option(
        ("mass",),
        "mass, calcification, asymmetry, distortion, other, your own classes or all",
        commas=True,
        type=_kinds,
        metavar="KIND,...",
    )
    check_pixels: bool = option(False, "decode every image, to find damaged files")
    drawn_on: Literal["stored", "shown"] | None = option(
        None, "for images with an EXIF orientation: the pixels as stored, or as a viewer turns them"
    )
    stretched: bool = option(False, "scale boxes to copies of another aspect ratio")
    source_name: str | None = option(
        None, "for the column source (default: the data set's name)", metavar="NAME"
    )
    overwrite: bool = option(False, "replace the tables of a different import")
    tables: Path | None = option(
        None, "the case descriptions, if not in the source", group="cbis-ddsm", metavar="DIR"
    )
    images: Path | None = option(
        None, "the images, if not in the source", group="coco", metavar="DIR"
    )
    boxes: Path | None = _dicom(None, "path or SOPInstanceUID, and x1,y1,x2,y2", metavar="TABLE")
    labels: Path | None = _dicom(
        None,
        "CSV or .xlsx, such as MRN;Accession;Exam date;Side;Biopsy result;Density",
        metavar="SHEET",
    )
    column: dict[str, tuple[str, ...]] | None = _dicom(
        None,
        "which heading of SHEET is which, such as patient_id=ID1 or biopsy_result=Histology",
        metavar="ROLE=HEADING",
    )
    label_map: Path | None = _dicom(
        None, "a table of value,cancer: the label-map.csv of an import, filled in", metavar="FILE"
    )
    follow_up: Annotated[int, Meta(ge=1, le=600)] = _dicom(
        12, "the window from an exam to diagnosis_date and last_follow_up", metavar="MONTHS"
    )
    date_order: Literal["day-first", "month-first"] | None = _dicom(
        None, "how to read 03/04/2021, if SHEET does not show it"
    )
    unlabelled_as_normal: bool = _dicom(
        False, "take an image that has no row in TABLE or SHEET for a normal"
    )


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    annotations: Path = annotations_option()
    add: tuple[Path, ...] = add_option()
    output_dir: Path = output_dir_option("split")
    val: Fraction | None = option(None, "of the patients (default: 0.15)", metavar="SHARE")
    test: Fraction | None = option(
        None,
        "default: 0.15, or 0 with --folds; 0 carves a validation set from a training set",
        metavar="SHARE",
    )
    folds: Annotated[int, Meta(ge=2, le=100)] | None = option(
        None, "K pairs of train and val sets", metavar="K"
    )
    balance: tuple[str, ...] | None = option(
        None, "default: cancer,pathology,density", commas=True, metavar="COLUMN,..."
    )
    seed: Seed = option(0, "decides which patient goes where")
    overwrite: bool = option(False, "replace the tables of a different split")
