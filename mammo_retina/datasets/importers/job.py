"""One import, and the steps that are the same for every data set."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from mammo_retina.datasets.cells import FRACTIONS, is_in_fractions
from mammo_retina.datasets.importers.files import find_file
from mammo_retina.datasets.importers.frames import UNKNOWN_SIZE, DrawnOn, Frame, find_frame
from mammo_retina.datasets.importers.records import (
    Action,
    ImportedImage,
    ImportLog,
    SkipError,
    SourceLesion,
)
from mammo_retina.datasets.misplaced_boxes import ON_AIR
from mammo_retina.datasets.walking import files_under
from mammo_retina.domain.boxes import Box, as_boxes
from mammo_retina.errors import InputError
from mammo_retina.imaging.breast import survey_of
from mammo_retina.imaging.orientation import Size
from mammo_retina.imaging.reading import (
    NotAnImageError,
    UnsuitableError,
    read_header,
    read_mammogram,
)
from mammo_retina.prefetch import prefetch, usable_cores
from mammo_retina.progress import with_progress

Case = TypeVar("Case")
Result = TypeVar("Result")

ALL, MASS = "all", "mass"
MASK_FOLDER = "masks"
_SYSTEM_FOLDERS = ("lost+found", "System Volume Information")
_NEGATIONS = {"no", "non", "not", "without", "absent", "free", "negative", "neg"}
_DENIED = re.compile(r"\b(no|non|not|without) (a |any )?\w+|\w+ (absent|free|negative)$")


@dataclass(frozen=True)
class Job:
    """`source` is absolute. `findings` are the kinds to import, in lower case.

    Files are written in `staging`, and name other files as if they were in `output_dir`.
    """

    source: Path
    output_dir: Path
    staging: Path
    findings: frozenset[str] = frozenset({MASS})
    check_pixels: bool = False
    drawn_on: DrawnOn | None = None
    stretched: bool = False
    log: ImportLog = field(default_factory=ImportLog)

    @cached_property
    def files(self) -> list[Path]:
        return self.files_in(self.source if self.source.is_dir() else self.source.parent)

    def files_in(self, folder: Path) -> list[Path]:
        """Linked folders keep their names, which may be a subject's."""
        files = files_under([folder], lambda f: f.name in _SYSTEM_FOLDERS, keep_link_names=True)
        # Report a folder that cannot be listed, or its images would seem not to be downloaded.
        for closed in filter(os.path.isdir, files):
            self.log.add(Action.FAILED, str(closed), "this folder cannot be listed")
        return files

    def require_file(self, name: str) -> Path:
        if file := find_file([self.source], name) or find_file(self.files, name):
            return file
        raise InputError(f"{self.source} holds no {name}, which comes with the download")

    def wants(self, class_name: str) -> bool:
        """`mass` also asks for `benign mass` and `masses`, but not for `no mass` or `non-mass`."""
        words = _words(_DENIED.sub("", " ".join(_words(class_name))))
        return not self.findings.isdisjoint([ALL, class_name, *words])

    def check_findings(self, available: Iterable[str]) -> None:
        """Refuse a kind that the source lacks: all its images would pass for negatives."""
        names = sorted(set(available))
        for kind in sorted(self.findings - {ALL}):
            if names and not any(map(replace(self, findings=frozenset({kind})).wants, names)):
                raise InputError(
                    f"{self.source} has no finding called '{kind}'. "
                    f"With --findings, choose from: {', '.join([*names, ALL])}"
                )

    def choose(self, name: str, copies: Sequence[Path] | None) -> Path:
        """The first of an image's files."""
        if not copies:
            raise SkipError("the image is not in the download")
        for other in copies[1:]:
            self.log.add(Action.SKIPPED, name, f"{other} is passed over for {copies[0]}")
        return copies[0]

    def frame(self, image: Path, stated: Size | None = None) -> Frame:
        """`stated` is the size at which the source says that its boxes were drawn."""
        try:
            return find_frame(read_header(image), stated, self.drawn_on, self.stretched)
        except (NotAnImageError, UnsuitableError):
            raise
        except InputError as error:
            return Frame(stated or UNKNOWN_SIZE, stated or UNKNOWN_SIZE, damage=str(error))

    def each(
        self, cases: Mapping[str, Case], work: Callable[[str, Case], Result], doing: str
    ) -> list[Result]:
        """Work through named cases on every core. One that is skipped or fails is logged."""

        def attempt(name: str) -> Result | None:
            try:
                return work(name, cases[name])
            except UnsuitableError as error:
                self.log.add(Action.SKIPPED, name, error.reason)
            except (SkipError, NotAnImageError) as reason:
                self.log.add(Action.SKIPPED, name, str(reason))
            except ValueError as error:
                self.log.add(Action.FAILED, name, str(error))
            return None

        cores = usable_cores()
        results = with_progress(prefetch(attempt, cases, cores, 8 * cores), doing, len(cases))
        return [result for result in results if result is not None]

    def import_each(
        self, cases: Mapping[str, Case], read: Callable[[str, Case], ImportedImage]
    ) -> list[ImportedImage]:
        """An image whose file is damaged stays in, so that it is later counted as failed."""
        return self.each(cases, lambda name, case: self._finish(read(name, case)), "importing")

    def _finish(self, image: ImportedImage) -> ImportedImage:
        """Keep the lesions that were asked for, place their boxes and save their masks."""
        if image.frame.damage:
            image = self._damaged(image, image.frame.damage)
        asked = [x for x in image.lesions if x.ignore or self.wants(x.class_name)]
        others = [x for x in image.lesions if not (x.ignore or self.wants(x.class_name))]
        kept = self._placed(image, asked, [x for x in others if x.suspicious and x.box])
        boxes = [x.box for x in kept if x.box and not x.ignore]
        if (boxes or self.check_pixels) and not image.damaged:
            image = self._with_pixels_checked(image, boxes)
        if other_kinds := ", ".join(sorted({lesion.class_name for lesion in others})):
            self.log.add(Action.SKIPPED, image.name, f"findings not asked for: {other_kinds}")
        return replace(
            image,
            lesions=[self._mask_saved(image, n, x) for n, x in enumerate(kept, start=1)],
            columns={**image.columns, **({"other_findings": other_kinds} if others else {})},
        )

    def _placed(
        self, image: ImportedImage, asked: Sequence[SourceLesion], ignored: Sequence[SourceLesion]
    ) -> list[SourceLesion]:
        if not (asked or ignored):
            return []
        if image.frame.refusal:
            raise InputError(image.frame.refusal)
        for change in image.frame.changes():
            self.log.add(Action.REPAIRED, image.name, change)
        kept: dict[tuple[str, Box], SourceLesion] = {}
        for lesion in asked:
            box = self._fitted(image, lesion)
            if (lesion.class_name, box) in kept:
                self.log.add(Action.REPAIRED, image.name, f"dropped a repeat of {_text(box)}")
            kept.setdefault((lesion.class_name, box), replace(lesion, box=box))
        for region in ignored:
            box = _clipped(image.frame.box(region.box or (0, 0, 0, 0)), image.frame.stored)
            if _has_area(box) and box not in (taken for _, taken in kept):
                kept[region.class_name, box] = replace(region, box=box, mask=None, ignore=True)
        return list(kept.values())

    def _fitted(self, image: ImportedImage, lesion: SourceLesion) -> Box:
        if lesion.box is None:
            # Kept without it, the image would teach that a lesion is background.
            raise SkipError(f"the image is left out, since a {lesion.class_name} has no position")
        described = f"the box {_text(lesion.box)}"
        if is_in_fractions(lesion.box):
            raise InputError(f"{described} is {FRACTIONS}")
        placed, (width, height) = image.frame.box(lesion.box), image.frame.stored
        if not _has_area(box := _clipped(placed, (width, height))):
            raise InputError(f"{described} is empty or outside the image, {width} x {height} px")
        if box != placed:
            self.log.add(Action.REPAIRED, image.name, f"clipped {described} to the image")
        return box

    def _damaged(self, image: ImportedImage, cause: str) -> ImportedImage:
        self.log.add(Action.FAILED, image.name, cause)
        return replace(image, damaged=True)

    def _with_pixels_checked(self, image: ImportedImage, boxes: Sequence[Box]) -> ImportedImage:
        try:
            mammogram = read_mammogram(image.path)
        except UnsuitableError:
            raise
        except InputError as error:
            return self._damaged(image, str(error))
        on_air = survey_of(mammogram).lies_on_air(as_boxes(boxes)) if boxes else ()
        if misplaced := [box for box, wrong in zip(boxes, on_air, strict=True) if wrong]:
            raise InputError(f"the box {_text(misplaced[0])} {ON_AIR}")
        return image

    def _mask_saved(self, image: ImportedImage, number: int, lesion: SourceLesion) -> SourceLesion:
        mask = image.frame.mask(lesion.mask) if lesion.mask and not image.damaged else None
        if mask is None:
            return replace(lesion, mask=None)
        name = f"{MASK_FOLDER}/{re.sub(r'[^A-Za-z0-9_-]', '_', image.name)[:200]}_{number}.png"
        mask.save(self.staging / name, image.frame.stored)
        return replace(lesion, mask=None, columns={**lesion.columns, "mask_path": name})


def names_no_finding(class_name: str) -> bool:
    """Whether a class, such as `normal` or `no mass`, says that nothing is there."""
    words = _words(re.sub(r"^(non?)(?=mass|finding|lesion)", r"\1 ", class_name))
    rest = set(words) - _NEGATIONS
    if len(rest) < len(set(words)):
        return rest <= {MASS, "a", "any", "finding", "findings", "lesion", "abnormality", "tumor"}
    return bool(rest) and rest <= {"normal", "healthy", "background", "none"}


def _words(class_name: str) -> list[str]:
    return re.findall(r"[^\W_]+", class_name.replace("masses", MASS))


def _clipped(box: Box, size: Size) -> Box:
    return max(box[0], 0), max(box[1], 0), min(box[2], size[0]), min(box[3], size[1])


def _has_area(box: Box) -> bool:
    return box[0] < box[2] and box[1] < box[3]


def _text(box: Box) -> str:
    return ",".join(f"{edge:g}" for edge in box)
