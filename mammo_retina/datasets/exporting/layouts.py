"""What each layout asks of an exam, and the list of exams that its model reads."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from mammo_retina.atomic import replacing
from mammo_retina.datasets.exporting.names import export_id_in
from mammo_retina.datasets.table import Cell, write_table
from mammo_retina.domain.exam import Identified, patients_of
from mammo_retina.domain.identity import ImageIdentity

IMAGES = "images"

_STANDARD_VIEWS = tuple(product("LR", ("CC", "MLO")))
# Some of NYU's models run on Python 2.
_PICKLE_PROTOCOL = 2
_MIRAI_COLUMNS = (
    *("patient_id", "exam_id", "laterality", "view", "file_path"),
    *("years_to_cancer", "years_to_last_followup", "split_group"),
)
_MIRAI_NO_CANCER = 100


@dataclass(frozen=True, slots=True)
class ExportedImage:
    """An image that was written. `path` is the original's, and `name` the PNG's without `.png`.

    Attributes:
        mirrored: The PNG is the original from right to left.
        cancer: The label of its breast, from all of that breast's views.
    """

    path: Path
    identity: ImageIdentity
    name: str
    mirrored: bool
    cancer: bool | None

    @property
    def file(self) -> str:
        return f"{IMAGES}/{self.name}.png"


Exams = Sequence[Sequence[ExportedImage]]


@dataclass(frozen=True)
class Layout:
    """How a family of models takes its images.

    Attributes:
        listing: The name of the model's list of exams, and the function that writes it.
        windowed: A DICOM file's stored window is applied.
        four_views: Only the four standard views are taken, and an exam needs them all.
        repeats: A view may have several images.
        faces_by_side: A left breast must face right, and a right one left.
        black_air: The model takes every pixel above 0 for tissue.
    """

    listing: tuple[str, Callable[[Path, Exams], None]] | None = None
    windowed: bool = True
    four_views: bool = False
    repeats: bool = True
    faces_by_side: bool = False
    black_air: bool = False

    def unfit(self, images: Sequence[Identified]) -> dict[Path, str]:
        """Why each of an exam's images that the model cannot take is left out."""
        if not self.four_views:
            return {}
        present = set(map(_standard_view, images))
        if missing := [" ".join(view) for view in _STANDARD_VIEWS if view not in present]:
            reason = f"its exam has no usable {', '.join(missing)}, and the model needs four views"
            return {image.path: reason for image in images}
        reason = "it is not one of the four standard views"
        return {image.path: reason for image in images if not _standard_view(image)}

    def surplus(self, images: Sequence[Identified]) -> dict[Path, str]:
        """The later images of each view, if the model reads only one."""
        first = {_standard_view(image): image.path for image in reversed(images)}
        reason = "it repeats a view, and the model reads only the first"
        return {i.path: reason for i in images if not self.repeats and i.path not in first.values()}


def _standard_view(image: Identified) -> tuple[str, str] | None:
    view = image.identity.side, image.identity.view
    return view if image.identity.is_standard and view in _STANDARD_VIEWS else None


def _write_nyu(file: Path, exams: Exams) -> None:
    with replacing(file) as scratch:
        scratch.write_bytes(pickle.dumps(list(map(_nyu_exam, exams)), _PICKLE_PROTOCOL))


def _nyu_exam(images: Sequence[ExportedImage]) -> dict[str, object]:
    views = {
        "-".join(view): [image.name for image in images if _standard_view(image) == view]
        for view in _STANDARD_VIEWS
    }
    with_cancer = {image.identity.side for image in images if image.cancer}
    labels = {"left_malignant": int("L" in with_cancer), "right_malignant": int("R" in with_cancer)}
    # GMIC fails without these two, though it only copies them to its output.
    labels |= {"left_benign": 0, "right_benign": 0}
    return {**views, "horizontal_flip": "NO", "cancer_label": labels}


def _write_mirai(file: Path, exams: Exams) -> None:
    write_table(file, _MIRAI_COLUMNS, _mirai_rows(file.parent.resolve(), exams))


def _mirai_rows(folder: Path, exams: Exams) -> Iterator[dict[str, Cell]]:
    """A patient and an exam are named after their first image, since Mirai garbles other IDs."""
    patient_ids: dict[str, str] = {}
    for patient, images in zip(patients_of([exam[0] for exam in exams]), exams, strict=True):
        exam_id = export_id_in(images[0].name)
        for image in images:
            yield {
                "patient_id": patient_ids.setdefault(patient, exam_id),
                "exam_id": exam_id,
                "laterality": image.identity.side,
                "view": image.identity.view,
                "file_path": str(folder / image.file),
                "years_to_cancer": 0 if any(i.cancer for i in images) else _MIRAI_NO_CANCER,
                # Mirai skips an exam that has neither a cancer nor a year of follow-up.
                "years_to_last_followup": 1,
                "split_group": "test",
            }


LAYOUTS = {
    "png": Layout(),
    "nyu": Layout(("data.pkl", _write_nyu), four_views=True, faces_by_side=True, black_air=True),
    "mirai": Layout(("metadata.csv", _write_mirai), windowed=False, four_views=True, repeats=False),
}
