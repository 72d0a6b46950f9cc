"""`export`: 16-bit PNGs and their table, for a model that needs an environment of its own."""

import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mammo_retina.datasets.exams import is_table, list_exams
from mammo_retina.datasets.exporting.annotations import (
    ANNOTATIONS,
    IDENTITY,
    MASKS,
    SourceTables,
    identity_cells,
)
from mammo_retina.datasets.exporting.layouts import IMAGES, LAYOUTS, ExportedImage, Layout
from mammo_retina.datasets.exporting.names import export_name
from mammo_retina.datasets.output_folder import output_folder, recorded_names
from mammo_retina.datasets.table import relative_path, write_table
from mammo_retina.domain.exam import Exam, ImageFile
from mammo_retina.errors import SHOWN_REASONS, InputError, some_of
from mammo_retina.imaging.header import UnsuitableError, decoding, unsuitable
from mammo_retina.imaging.plain_png import full_range, read_greys, save_png, with_black_air
from mammo_retina.imaging.reading import read_header
from mammo_retina.imaging.suitability import unsuitable_images, unsuitable_pixels
from mammo_retina.options.export import ExportOptions
from mammo_retina.prefetch import prefetch, usable_cores
from mammo_retina.progress import with_progress
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record

log = logging.getLogger(__name__)

LEFT_OUT = "left-out.csv"
FAILED, UNSUITABLE, UNFIT = "failed", "unsuitable", "not in layout"
# Each thread holds a few copies of a full-size image.
MAX_THREADS = 4


class LeftOut(NamedTuple):
    """An image that was not written. `status` is `FAILED`, `UNSUITABLE` or `UNFIT`."""

    image: ImageFile
    status: str
    reason: str


@dataclass(frozen=True)
class Export:
    """What was written.

    Attributes:
        table: The annotations of the PNGs, on which to evaluate the model's scores.
        model_input: NYU's `data.pkl` or Mirai's `metadata.csv`.
    """

    table: Path
    model_input: Path | None
    images: int
    exams: int
    left_out: Sequence[LeftOut]

    @property
    def failed(self) -> int:
        return sum(each.status == FAILED for each in self.left_out)


def export(options: ExportOptions) -> Export:
    """Write every image that the layout can take, and list the others with their reasons.

    An interrupted export goes on where it stopped. Raises `InputError` if no image can be written.
    """
    layout, path = LAYOUTS[options.layout], options.output_dir
    _check_output_dir(options)
    tables = SourceTables(filter(is_table, options.paths))
    listed = _exams(options.paths)
    listing = [layout.listing[0]] if layout.listing else []
    names = [IMAGES, MASKS, ANNOTATIONS, LEFT_OUT, RUN_RECORD, *listing]
    with output_folder(path, names, overwrite=options.overwrite, inputs=options.paths) as folder:
        folder.refuse_to_replace_inputs()
        _refuse_to_move_originals(path / IMAGES, listed)
        scratch = folder.in_progress / f"{options.layout}{'-forced' if options.force else ''}"
        converter = _Converter(layout, tables, scratch, options.force)
        exams, left_out = converter.convert_all(listed)
        if not exams:
            raise InputError("\n  ".join(["no image could be exported", *_reasons(left_out)]))

        folder.clear()
        (path / IMAGES).mkdir(exist_ok=True)
        for image in (image for exam in exams for image in exam):
            shutil.move(converter.scratch_file(image.name, image.mirrored), path / image.file)
        tables.write(path, exams, numbered=options.layout == "nyu")
        if layout.listing:
            name, write_listing = layout.listing
            write_listing(path / name, exams)
        _list_left_out(path / LEFT_OUT, left_out)
        write_run_record(path, "export", options)
    model_input = path / listing[0] if listing else None
    return Export(path / ANNOTATIONS, model_input, sum(map(len, exams)), len(exams), left_out)


@dataclass(frozen=True)
class _Converter:
    """Writes exams' PNGs into a scratch folder, unless an interrupted run has left them there."""

    layout: Layout
    tables: SourceTables
    scratch: Path
    force: bool

    def convert_all(
        self, exams: Sequence[Exam[ImageFile]]
    ) -> tuple[list[list[ExportedImage]], list[LeftOut]]:
        written, left_out = [], []
        outcomes = prefetch(self._convert_exam, exams, min(usable_cores(), MAX_THREADS))
        for images, others in with_progress(outcomes, "exporting", len(exams), unit="exam"):
            written += [images] if images else []
            left_out += others
        return written, left_out

    def scratch_file(self, name: str, mirrored: bool) -> Path:
        return self.scratch / f"{name}{'.mirrored' if mirrored else ''}.png"

    def _convert_exam(self, exam: Exam[ImageFile]) -> tuple[list[ExportedImage], list[LeftOut]]:
        """The layout judges an exam before its images are decoded, and again if any has failed."""
        images = {image.path: image for image in exam.images}
        left_out: list[LeftOut] = []

        def leave_out(status: str, reasons: dict[Path, str]) -> None:
            left_out.extend(LeftOut(images.pop(p), status, why) for p, why in reasons.items())

        headers = {}
        for path in list(images):
            try:
                headers[path] = read_header(path)
            except InputError as error:
                leave_out(*_refusal(path, error))
        leave_out(UNSUITABLE, {} if self.force else unsuitable_images(headers))
        leave_out(UNFIT, self.layout.unfit(list(images.values())))

        labels = {i.path: self.tables.cancer(b.images) for b in exam.breasts for i in b.images}
        written = []
        for path, image in list(images.items()):
            try:
                written.append(self._convert(image, labels[path]))
            except InputError as error:
                leave_out(*_refusal(path, error))
        leave_out(UNFIT, self.layout.unfit(written))
        leave_out(UNFIT, self.layout.surplus(list(images.values())))
        return [image for image in written if image.path in images], left_out

    def _convert(self, image: ImageFile, cancer: bool | None) -> ExportedImage:
        name = export_name(image)
        mirrored = next((m for m in (False, True) if self.scratch_file(name, m).exists()), None)
        if mirrored is None:
            with decoding(image.path):
                greys = read_greys(image.path, windowed=self.layout.windowed)
                if not self.force and (reason := unsuitable_pixels(greys.pixels)):
                    raise unsuitable(image.path, reason)
                pixels, faces_left = full_range(greys)
            pixels = with_black_air(pixels) if self.layout.black_air else pixels
            mirrored = self.layout.faces_by_side and faces_left != (image.identity.side == "R")
            save_png(self.scratch_file(name, mirrored), pixels[:, ::-1] if mirrored else pixels)
        return ExportedImage(image.path, image.identity, name, mirrored, cancer)


def _refusal(path: Path, error: InputError) -> tuple[str, dict[Path, str]]:
    if isinstance(error, UnsuitableError):
        return UNSUITABLE, {path: error.reason}
    return FAILED, {path: str(error)}


def _check_output_dir(options: ExportOptions) -> None:
    folder = options.output_dir
    if (folder / ANNOTATIONS).exists() and LEFT_OUT not in recorded_names(folder):
        raise InputError(
            f"{folder / ANNOTATIONS} is not an earlier export's; choose another --output-dir"
        )
    if options.layout == "mirai" and not str(folder.resolve()).isascii():
        raise InputError(
            f"Mirai can open only paths of ASCII characters, and {folder.resolve()} has others; "
            "choose another --output-dir"
        )


def _refuse_to_move_originals(folder: Path, exams: Iterable[Exam[ImageFile]]) -> None:
    real = folder.resolve()
    if any(image.path.is_relative_to(real) for exam in exams for image in exam.images):
        raise InputError(f"{folder} holds the images to export; choose another --output-dir")


def _exams(paths: Sequence[Path]) -> list[Exam[ImageFile]]:
    named = some_of(list(map(str, paths)))
    if not any(map(os.path.exists, paths)):
        raise InputError(f"{named}: no such file or folder")
    if exams := list_exams(paths, skip_folder=_is_our_output):
        return exams
    raise InputError(f"there is no image in {named}")


def _is_our_output(folder: Path) -> bool:
    """Whether an earlier run, finished or not, made this folder's pictures."""
    return folder.name in recorded_names(folder.parent) or folder.suffix == ".in-progress"


def _list_left_out(table: Path, left_out: Sequence[LeftOut]) -> None:
    rows = (
        identity_cells(image)
        | {"path": relative_path(image.path, table), "status": status, "reason": reason}
        for image, status, reason in left_out
    )
    write_table(table, ("path", *IDENTITY, "status", "reason"), rows)
    if left_out:
        heading = f"{len(left_out):,} image(s) were left out; {table} lists them"
        log.warning("\n  ".join([heading, *_reasons(left_out)]))


def _reasons(left_out: Sequence[LeftOut]) -> list[str]:
    """The first few, with failures first. A failure's reason names its file."""
    first = sorted(left_out, key=lambda each: each.status != FAILED)[:SHOWN_REASONS]
    return [why if status == FAILED else f"{image.path}: {why}" for image, status, why in first]
