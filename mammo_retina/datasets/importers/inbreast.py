"""INbreast (Moreira et al. 2012): digital mammograms, with outlines in OsiriX's XML."""

import plistlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np

from mammo_retina.datasets.annotations import LOWEST_SUSPICIOUS_BIRADS
from mammo_retina.datasets.cells import parse_birads, parse_density
from mammo_retina.datasets.importers import masks
from mammo_retina.datasets.importers.files import images_by, read_headed_table
from mammo_retina.datasets.importers.frames import UNKNOWN_SIZE
from mammo_retina.datasets.importers.job import MASS, Job
from mammo_retina.datasets.importers.records import ImportedImage, SkipError, SourceLesion
from mammo_retina.datasets.table import Cell, Row
from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.identity import side_in
from mammo_retina.errors import InputError
from mammo_retina.imaging.orientation import Size

PUBLISHED = {"images": 410, "images with a box": 107, "mass boxes": 116}

# The misspellings are the data set's own. A spiculated region is drawn around a mass's outline.
_KINDS = {
    "mass": MASS,
    "calcification": "calcification",
    "calcifications": "calcification",
    "cluster": "calcification",
    "asymmetry": "asymmetry",
    "assymetry": "asymmetry",
    "distortion": "distortion",
}
_OTHER = "other"
_PROVEN_CANCER = 6


def read(job: Job) -> list[ImportedImage]:
    job.check_findings([*_KINDS.values(), _OTHER])
    table = job.require_file("INbreast.csv")
    rows = read_headed_table(table, ("side", "view", "path", "density", "birads")).rows
    outlines = {file.stem: file for file in job.files if file.suffix.lower() == ".xml"}
    if not outlines:
        raise InputError(f"{job.source} holds no AllXML folder, so every image would seem normal")
    # The release also has masks, named <file>_mask.png.
    images = images_by(job.files, lambda f: None if "mask" in f.stem else f.stem.split("_")[0])
    cases = {row["path"]: row for row in rows}
    return job.import_each(cases, partial(_image, job, images, outlines))


def _image(
    job: Job,
    images: Mapping[str, Sequence[Path]],
    outlines: Mapping[str, Path],
    name: str,
    row: Row,
) -> ImportedImage:
    path = job.choose(name, images.get(name))
    frame, birads = job.frame(path), parse_birads(row["birads"])
    if name not in outlines and (birads or 0) >= LOWEST_SUSPICIOUS_BIRADS:
        raise SkipError(f"BI-RADS {birads} is no normal, but {name}.xml is not in the download")
    regions = _regions(outlines[name]) if name in outlines else []
    lesions = [_lesion(job, label, points, frame.drawn, birads) for label, points in regions]
    # The table says "removed". File names are <file>_<patient>_MG_<side>_<view>_ANON.
    patient = "".join(path.stem.split("_")[1:2])
    columns: dict[str, Cell] = {
        "density": parse_density(row["density"]),
        "patient_id": patient,
        "study_id": patient and f"{patient}-{row['acquisition date']}",
        "side": side_in(row["side"]),
        # From the table, because file names say ML for MLO.
        "view": row["view"].upper(),
        "breast_birads": row["birads"],
    }
    # The table has no pathology, but this category is for cancers that a biopsy has proven.
    cancer = birads == _PROVEN_CANCER or None
    return ImportedImage(name, path, frame, lesions, columns, cancer=cancer)


def _regions(path: Path) -> list[tuple[str, Floats]]:
    try:
        regions = plistlib.loads(path.read_bytes())["Images"][0]["ROIs"]
        return [
            (region.get("Name", "").strip().lower(), _points(region["Point_px"]))
            for region in regions
        ]
    except (OSError, ExpatError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not an OsiriX list of outlines: {error}") from error


def _points(written: Sequence[str]) -> Floats:
    return np.array([point.strip("() ").split(",") for point in written], float).reshape(-1, 2)


def _lesion(job: Job, label: str, points: Floats, size: Size, birads: int | None) -> SourceLesion:
    kind = _KINDS.get(label, _OTHER)
    if not len(points):
        return SourceLesion(kind, None)
    x1, y1 = np.floor(points.min(axis=0)).tolist()
    x2, y2 = (np.floor(points.max(axis=0)) + 1).tolist()
    # Calcifications come in thousands, most of them single points.
    outlined = job.wants(kind) and kind != "calcification" and len(points) > 2
    mask = masks.filled([points], size) if outlined and size != UNKNOWN_SIZE else None
    suspicious = label == "cluster" or kind in ("asymmetry", "distortion")
    return SourceLesion(kind, (x1, y1, x2, y2), {"birads": birads}, mask, suspicious=suspicious)
