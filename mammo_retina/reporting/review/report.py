"""Writing the review page exam by exam. It opens from disk, and needs no server."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path
from typing import Self

import msgspec

from mammo_retina.atomic import replacing, write_json
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Identified
from mammo_retina.domain.result import ExamResult, ImageResult
from mammo_retina.errors import InputError
from mammo_retina.imaging.reading import read_header
from mammo_retina.reporting.review import PAGE, PAGE_FILES
from mammo_retina.reporting.review.cases import Cases
from mammo_retina.reporting.review.content import (
    Json,
    PageScoring,
    Rival,
    describe_exam,
    describe_problem,
    describe_scoring,
    opening_threshold,
)
from mammo_retina.reporting.review.disk_space import tell_disk_space
from mammo_retina.reporting.review.earlier import CARRIED, EarlierReports
from mammo_retina.reporting.review.previews import Preview, preview_threads, write_preview
from mammo_retina.reporting.review.source_tables import SourceTables

__all__ = ["PageScoring", "ReviewReport", "Rival", "write_previews"]

# The last script of exams is written anew for each exam, so a new one begins at this size.
SCRIPT_BYTES = 200_000
PREVIEWS = "previews"
_EXAM_SCRIPTS = "<!-- exams -->"
_OUR_FILE = re.compile(r"exams-\d+\.js|data\.js|(\.partial-)?[0-9a-f]{32}[-.\w]*")


def write_previews(output_dir: Path, result: ExamResult, *, small: bool = False) -> None:
    """Do the slow part of `ReviewReport.add` beforehand, on any thread or process."""
    for image in result.images:
        _preview(output_dir / PAGE_FILES, image, small)


def _preview(folder: Path, image: ImageResult, small: bool) -> Preview | str:
    """An image's preview, or why it has none."""
    try:
        if image.analysed:
            return write_preview(folder / PREVIEWS, image.path, image.identity, small=small)
    except InputError as error:
        return str(error)
    return image.reason or image.status


class ReviewReport:
    """Writes `report.html` and the folder `report/`. The page of `predict` grows with each `add`.

    Use it in a `with` block. A page whose block did not end well says that exams may be missing.

    Args:
        output_dir: Where both go.
        model: The name of the model's file, or of the table of its detections.
        classes: The classes that a reader may give a box.
        tables: The tables that list the images. The page exports them with her corrections.
        scoring: For the page of `evaluate`.
        cases: For that page too, if its table has cancer labels.
        small: Keep only reduced copies of large images.
    """

    def __init__(
        self,
        output_dir: Path,
        *,
        model: str,
        classes: Sequence[str],
        tables: Sequence[Path] = (),
        scoring: PageScoring | None = None,
        cases: Cases | None = None,
        small: bool = False,
    ) -> None:
        self._small = small
        self.page = output_dir / PAGE
        self._folder = output_dir / PAGE_FILES
        self._scoring = scoring or PageScoring()
        self._run: Json = {"model": model, "classes": list(classes) or ["mass"], "threshold": 0.5}
        self._run |= describe_scoring(self._scoring)
        self._cases, self._is_scored = cases, scoring is not None
        if cases:
            self._run["study"] = cases.described
        self._tables = SourceTables(tables, with_truth=scoring is None)
        self._earlier = EarlierReports(self._folder)
        if self._tables.truth:
            self._run["title"] = "Counts may include training images"
        if scoring:
            overall = next(iter(scoring.curves.values()), None)
            self._run["threshold"] = opening_threshold(scoring.threshold, overall)
        self._scripts: list[str] = []
        self._last_script = b""
        self._previews: set[str] = set()
        self._pool = ThreadPoolExecutor(preview_threads())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._write_exams()
        if error_type is None:
            if not self._scripts:
                self._start()
                self._write_page()
            self._write_run(finished=True)
            if self._earlier.found:
                write_json(self._folder / CARRIED, self._earlier.found)
            self._remove_leftovers()

    def tell_disk_space(self, images: Sequence[Identified]) -> None:
        """Log how much disk the page will take once these images have been added."""
        tell_disk_space(self._folder / PREVIEWS, images, small=self._small)

    def add(
        self,
        result: ExamResult,
        truth: Sequence[AnnotatedImage] | None = None,
        rival: ExamResult | None = None,
    ) -> None:
        """Add an exam, with the annotations of its images and the second model's result."""
        annotated = {image.path: image for image in truth} if truth else self._tables.truth
        exam = describe_exam(result, annotated, rival, self._scoring)
        exam["cases"] = self._cases.of(result) if self._cases else []
        list(self._pool.map(self._complete, result.images, exam["images"]))
        if not self._scripts:
            if not self._is_scored:
                self._run["threshold"] = opening_threshold(result.threshold, None)
            self._start()
        self._append(_script("REPORT.exams.push(%s);", exam))

    def _complete(self, image: ImageResult, described: Json) -> None:
        """Add what only the image's file and the source tables can tell."""
        self._tables.add_rows(image.path, described)
        preview = _preview(self._folder, image, self._small)
        if isinstance(preview, str):
            described |= describe_problem(image, preview)
            return
        self._previews.add(preview.name)
        if "table" in described and read_header(image.path).orientation != 1:
            described["hasOrientation"] = True
        described |= {k: v for k, v in msgspec.to_builtins(preview).items() if k != "name"}
        if earlier := self._earlier.of(image.path, preview.digest):
            described["earlier"] = earlier

    def _append(self, line: bytes) -> None:
        is_new = not self._scripts or len(self._last_script) > SCRIPT_BYTES
        if is_new:
            self._write_exams()
            self._scripts.append(f"exams-{len(self._scripts)}.js")
            self._last_script = b""
        self._last_script += line
        # Scored exams are all at hand, so nobody waits for the next.
        if is_new or not self._is_scored:
            self._write_exams()
        if is_new:
            self._write_page()

    def _write_exams(self) -> None:
        if self._scripts:
            _write(self._folder / self._scripts[-1], self._last_script)

    def _start(self) -> None:
        for file in (resources.files(__package__) / "page").iterdir():
            if file.name != PAGE:
                _write(self._folder / file.name, file.read_bytes())
        _write(
            self._folder / "source-tables.js",
            _script("REPORT.tables = %s;", self._tables.described),
        )
        self._write_run(finished=False)

    def _write_page(self) -> None:
        template = (resources.files(__package__) / "page" / PAGE).read_text(encoding="utf-8")
        tags = (f'<script defer src="{PAGE_FILES}/{name}"></script>' for name in self._scripts)
        _write(self.page, template.replace(_EXAM_SCRIPTS, "\n    ".join(tags)).encode())

    def _write_run(self, *, finished: bool) -> None:
        run = self._run | {"finished": finished, "exams": []}
        _write(self._folder / "run.js", _script("const REPORT = %s;", run))

    def _remove_leftovers(self) -> None:
        """An earlier report's patients must not travel along when this one is passed on."""
        for file in (*self._folder.glob("*.js"), *self._folder.glob(f"{PREVIEWS}/*")):
            in_use = file.name in self._scripts or file.name[:32] in self._previews
            if not in_use and _OUR_FILE.fullmatch(file.name):
                file.unlink()


def _script(statement: str, value: object) -> bytes:
    """A page on disk may run a script but fetch nothing. JSON parses faster than a literal does."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False, default=float)
    return f"{statement % f'JSON.parse({json.dumps(text)})'}\n".encode()


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
