"""Running `import` as a user does, and reading back what it wrote."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mammo_retina.cli.main import main
from mammo_retina.datasets.annotations import read_annotations
from tests.imaging.dicom_builder import write_dicom


@dataclass
class Outcome:
    status: int
    folder: Path

    @property
    def log(self):
        return (self.folder / "import.log").read_text()

    def images(self, table="annotations"):
        return read_annotations(self.folder / f"{table}.csv")

    def boxes(self, table="annotations"):
        return {image.path.stem: image.boxes.tolist() for image in self.images(table)}

    def mask(self, lesion):
        return np.asarray(Image.open(self.folder / lesion.columns["mask_path"])) > 0


def run_import(dataset, source, *options):
    """Every run also checks that the source is as it was."""
    folder = source.parent / "imported"
    before = _contents(source)
    status = main(["import", dataset, str(source), "--output-dir", str(folder), *map(str, options)])
    assert _contents(source) == before
    return Outcome(status, folder)


def _contents(source):
    return {path: path.is_file() and path.read_bytes() for path in [source, *source.rglob("*")]}


def tissue(width=100, height=160, dtype=np.uint16):
    top = np.iinfo(dtype).max
    return np.random.default_rng(0).integers(top // 4, top, (height, width), dtype)


def write_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_export(root, exams, **tags):
    """Write `NAME/L` and `NAME/R` for each exam, which is a patient, an accession and a date."""
    for number, (name, (patient, accession, date)) in enumerate(exams.items(), start=1):
        for side in "LR":
            write_dicom(
                root / name / side,
                tissue(8, 8),
                PatientID=patient,
                AccessionNumber=accession,
                StudyDate=date,
                StudyInstanceUID=f"1.2.{number}",
                ImageLaterality=side,
                **tags,
            )
    return root


def with_sheet(export, text, *options):
    (export.parent / "sheet.csv").write_text(text)
    return run_import("dicom", export, "--labels", export.parent / "sheet.csv", *options)


def labels(outcome):
    images = [image for image in outcome.images() if image.cancer is not None]
    return {f"{image.path.parent.name} {image.path.name}": image.cancer for image in images}


def listed(outcome, name):
    with (outcome.folder / name).open() as file:
        return list(csv.DictReader(file))
