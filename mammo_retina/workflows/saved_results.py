"""Reading saved results for scoring: any tool's detections, or the tables of one of our runs."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

from mammo_retina.datasets.cells import UNKNOWN, parse_identity, parse_number
from mammo_retina.datasets.detections import read_detections
from mammo_retina.datasets.results import BREASTS, CANDIDATES, DETECTIONS, ERRORS, IMAGES
from mammo_retina.datasets.table import PathResolver, Row, column_name, read_table
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import Identified, ImageFile, group_into_exams
from mammo_retina.domain.identity import ImageIdentity, identify
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.errors import InputError, raise_row_errors
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.model_files.seen import Exposure, read_seen
from mammo_retina.workflows.result_origin import Origin, origin_in_old_folder, origin_in_record
from mammo_retina.workflows.run_record import RUN_RECORD, read_run_record

log = logging.getLogger(__name__)

Marks = dict[Path, list[Detection]]
# A breast's mass score and cancer score.
BreastScores = tuple[float | None, float | None]

_NO_SCORES: BreastScores = (None, None)


@dataclass(frozen=True, slots=True)
class _ListedImage:
    """A row of `images.csv`."""

    identity: ImageIdentity
    status: Status
    reason: str = ""
    seen: str = ""


@dataclass
class SavedResults:
    """A table of detections and, if one of our runs wrote it, what else that run knew.

    Attributes:
        files: The tables that were read.
        cut_off: Marks below some threshold may be missing.
        listed: Every image of the run. It is empty for another tool's table.
        breasts: The rows of `breasts.csv`.
    """

    table: Path
    marks: Marks
    files: list[Path]
    cut_off: bool = True
    threshold: float | None = None
    listed: dict[Path, _ListedImage] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)
    breasts: list["_ListedBreast"] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)
    has_marks: bool = True

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({mark.class_name for marks in self.marks.values() for mark in marks}))

    @cached_property
    def _lists_every_image(self) -> bool:
        """A table with rows for images without marks would have had one for any that it lacks."""
        return bool(self.listed or not self.has_marks or not all(self.marks.values()))

    def identified(self, images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
        """With what the run read in their headers, since the files may no longer be at hand."""

        def completed(image: AnnotatedImage) -> AnnotatedImage:
            row = self.listed.get(image.path)
            identity = image.identity.or_else(row.identity) if row else image.identity
            if identity == image.identity:
                return image
            return replace(image, identity=replace(identity, source=image.identity.source))

        return list(map(completed, images))

    def predictions(
        self, images: Sequence[AnnotatedImage], name: str, threshold: float | None, most: int | None
    ) -> Predictions:
        """`threshold` replaces the table's own, and `most` limits an image's marks."""
        scores = self._breast_scores(images)
        self._check_coverage(images, scores)
        found = (mark.score for image in images for mark in self.marks.get(image.path, ()))
        lowest = min(found, default=0.0)
        threshold = next(
            value for value in (threshold, self.threshold, lowest) if value is not None
        )
        exams = [
            ExamResult(tuple(self._result(i, scores, most) for i in exam.images), threshold)
            for exam in group_into_exams(images)
        ]
        mass_scores = {}
        if self.cut_off:
            mass_scores = {path: mass for path, (mass, _) in scores.items() if mass is not None}
        if lowest < 0 and not mass_scores:
            mass_scores = _mass_scores(exams, without_marks=lowest - 1)
        return Predictions(
            name,
            exams,
            self._seen(images),
            self.cut_off,
            mass_scores,
            self.origin.missing,
        )

    def _result(
        self, image: AnnotatedImage, scores: Mapping[Path, BreastScores], most: int | None
    ) -> ImageResult:
        path, status, reason = image.path, Status.ANALYSED, ""
        if row := self.listed.get(path):
            status, reason = row.status, row.reason
        elif path in self.failed:
            status, reason = Status.FAILED, self.failed[path]
        elif image.damaged and path not in self.marks:
            status, reason = Status.FAILED, f"{path.name} is damaged"
        elif self._lists_every_image and path not in (self.marks or scores):
            status, reason = Status.FAILED, f"{path.name} was not among the images of that run"
        if status is not Status.ANALYSED:
            return ImageResult(path, image.identity, status, reason)
        marks = tuple(sorted(self.marks.get(path, ()), key=lambda mark: -mark.score)[:most])
        _, cancer_score = scores.get(path, _NO_SCORES)
        result = ImageResult(path, image.identity, status, "", marks, cancer_score=cancer_score)
        return result if self.has_marks else replace(result, scores_only=True)

    def _breast_scores(self, images: Sequence[AnnotatedImage]) -> dict[Path, BreastScores]:
        """By image. A row finds its breast by an image, or else by patient, study and side."""
        if not self.breasts:
            return {}
        by_image = {row.first_image: row.scores for row in self.breasts if row.first_image}
        by_name: dict[tuple[str, str, str], list[BreastScores]] = {}
        for row in self.breasts:
            by_name.setdefault(_breast_name(row.identity), []).append(row.scores)
        as_in_run = [
            ImageFile(path, _named(path, row.identity)) for path, row in self.listed.items()
        ]
        scores: dict[Path, BreastScores] = {}
        exams = group_into_exams(as_in_run or images)
        visits = Counter(exam.images[0].identity.patient_id for exam in exams)
        for exam in exams:
            for breast in exam.breasts:
                given = [by_image[image.path] for image in breast.images if image.path in by_image]
                name = _breast_name(breast.images[0].identity)
                if not given and name[0]:
                    # A row without a study must not be guessed to be of a current or a prior exam.
                    undated = (name[0], "", name[2]) if visits[name[0]] == 1 else name
                    given = by_name.get(name) or by_name.get(undated, [])
                if len(given) == 1 and self._contradicts(breast.images, given[0]):
                    log.warning(
                        "%s beside %s has other scores, so it is not used", BREASTS, self.table
                    )
                    return {}
                if len(given) == 1:
                    scores |= dict.fromkeys((image.path for image in breast.images), given[0])
                else:
                    scores |= {
                        i.path: by_image[i.path] for i in breast.images if i.path in by_image
                    }
        return scores

    def _contradicts(self, views: Sequence[Identified], scores: BreastScores) -> bool:
        """Where every view of a breast has a mark, its mass score follows from the marks."""
        marks = [self.marks[view.path] for view in views if view.path in self.marks]
        if scores[0] is None or not (self.listed and marks and all(marks)):
            return False
        return abs(fmean(max(mark.score for mark in some) for some in marks) - scores[0]) > 0.001

    def _check_coverage(
        self, images: Sequence[AnnotatedImage], scored: Mapping[Path, object]
    ) -> None:
        named = self.listed.keys() or (self.marks | self.failed).keys() or scored.keys()
        shared = sum(image.path in named for image in images)
        if not (shared or self.has_marks):
            raise InputError(
                f"{self.table} names no annotated breast by patient_id, study_id and side"
            )
        if named and not shared:
            raise InputError(
                f"{self.table} names none of the images that are annotated: it has "
                f"{next(iter(named))}, where the annotations have {images[0].path}. "
                "A relative path counts from its table's folder"
            )
        if absent := len(images) - shared:
            fate = "not analysed" if self._lists_every_image else "having no marks"
            log.info(
                "%d annotated image(s) are not in %s, and count as %s", absent, self.table, fate
            )
        if foreign := len(named) - shared:
            log.warning(
                "%d image(s) of %s are not annotated, and are left out", foreign, self.table
            )

    def _seen(self, images: Sequence[AnnotatedImage]) -> dict[Path, Exposure] | None:
        stated = {path: row.seen for path, row in self.listed.items() if row.seen}
        if not (stated or self.origin.seen):
            return None
        seen = {p: Exposure(s) for p, s in stated.items() if s in ("training", "validation")}
        return seen | self.origin.seen.seen_among(images) if self.origin.seen else seen


@dataclass(frozen=True, slots=True)
class _ListedBreast:
    """A row of `breasts.csv`."""

    identity: ImageIdentity
    first_image: Path | None
    scores: BreastScores


def read_saved_results(table: Path, *, needs_every_mark: bool = True) -> SavedResults:
    """The tables beside this one are used only if they agree with it, as those of one run do.

    `candidates.csv` is long. Unless every mark is needed, `breasts.csv` stands in for it.
    """
    if table.name == BREASTS:
        saved = SavedResults(table, {}, [table], breasts=_read_breasts(table), has_marks=False)
        if (images := table.with_name(IMAGES)).is_file() and (listed := _read_images(images)):
            _add_run(saved, listed)
        return saved

    saved = SavedResults(table, read_detections(table), [table], cut_off=table.name != CANDIDATES)
    if table.name in (DETECTIONS, CANDIDATES):
        try:
            _add_other_tables(saved, needs_every_mark)
        except InputError as error:
            log.warning("a file beside %s is not of its run, and is not used: %s", table, error)
    if table.name == DETECTIONS and not saved.listed:
        saved.origin = origin_in_old_folder(table, saved.marks)
    return saved


def seen_by(model: Path, images: Sequence[AnnotatedImage]) -> dict[Path, Exposure] | None:
    """The images of the patients that a model has seen, or None if it does not say."""
    record = read_seen(model)
    return record.seen_among(images) if record else None


def _add_other_tables(saved: SavedResults, needs_every_mark: bool) -> None:
    """Raises `InputError` at the first one that is not of the run."""
    names = (CANDIDATES, IMAGES, BREASTS, ERRORS)
    candidates, images, breasts, errors = map(saved.table.with_name, names)
    if saved.cut_off and candidates.is_file() and (needs_every_mark or not breasts.is_file()):
        everything = read_detections(candidates)
        if not _is_top_of(saved.marks, everything):
            raise InputError(f"{candidates} has other marks")
        saved.threshold = min(_scores(saved.marks.values()), default=math.inf)
        saved.marks, saved.cut_off = everything, False
        saved.files.append(candidates)
    if images.is_file() and (listed := _read_images(images)):
        analysed = {path for path, row in listed.items() if row.status is Status.ANALYSED}
        if analysed != saved.marks.keys():
            raise InputError(f"{images} lists other images")
        _add_run(saved, listed)
    elif errors.is_file():
        resolve = PathResolver(errors)
        rows = read_table(errors, ("path", "error")).rows
        saved.failed = {
            p: row["error"] for row in rows if (p := resolve(row["path"])) not in saved.marks
        }
    if breasts.is_file():
        saved.breasts = _read_breasts(breasts)
        saved.files.append(breasts)


def _add_run(saved: SavedResults, listed: dict[Path, _ListedImage]) -> None:
    saved.listed = listed
    saved.files.append(saved.table.with_name(IMAGES))
    file = saved.table.with_name(RUN_RECORD)
    if not file.is_file():
        return
    record = read_run_record(file)
    saved.files.append(file)
    saved.threshold = record.facts.get("threshold") or saved.threshold
    if saved.cut_off and saved.has_marks:
        is_thresholded = record.command == "predict" or bool(record.options.get("score_threshold"))
        saved.cut_off = record.facts.get("cut_off", is_thresholded)
    saved.origin = origin_in_record(record, file.parent)


def _read_images(file: Path) -> dict[Path, _ListedImage]:
    """Nothing, if the file is some other list of images."""
    table, resolve = read_table(file, ("path",)), PathResolver(file)
    statuses = {status.value: status for status in Status}
    if not all(row["status"] in statuses for row in table.rows):
        return {}
    return {
        resolve(row["path"]): _ListedImage(
            parse_identity(row), statuses[row["status"]], row["reason"], row["seen"]
        )
        for row in table.rows
    }


def _read_breasts(file: Path) -> list[_ListedBreast]:
    columns = ("mass_score", "cancer_score")
    table = read_table(
        file, ("patient_id", "side"), columns, naming=lambda h: column_name(h).replace(" ", "_")
    )
    resolve, breasts, problems = PathResolver(file), [], []
    for row in table.rows:
        try:
            mass, cancer = (_score(row, column) for column in columns)
            first_image = resolve(row["first_image"]) if row["first_image"] else None
            breasts.append(_ListedBreast(parse_identity(row), first_image, (mass, cancer)))
        except ValueError as error:
            problems.append((row.line, str(error)))
    raise_row_errors(file, problems)
    if all(breast.scores == _NO_SCORES for breast in breasts):
        raise InputError(f"{file} has no score in a column cancer_score or mass_score")
    return breasts


def _score(row: Row, column: str) -> float | None:
    return None if row[column].lower() in UNKNOWN else parse_number(row, column)


def _breast_name(identity: ImageIdentity) -> tuple[str, str, str]:
    return identity.patient_id, identity.study, identity.side


def _named(path: Path, identity: ImageIdentity) -> ImageIdentity:
    """`images.csv` leaves out the part of the identity that the file's name gives."""
    return identity if identity.patient_id else identify(path, identity)


def _scores(marks: Iterable[Sequence[Detection]]) -> list[float]:
    return [mark.score for some in marks for mark in some]


def _is_top_of(marks: Marks, candidates: Marks) -> bool:
    """Whether `marks` are exactly those candidates that reach some threshold."""
    lowest = min(_scores(marks.values()), default=math.inf)
    return marks.keys() == candidates.keys() and all(
        sorted((mark.score, mark.box) for mark in marks[path])
        == sorted((mark.score, mark.box) for mark in some if mark.score >= lowest)
        for path, some in candidates.items()
    )


def _mass_scores(exams: Sequence[ExamResult], without_marks: float) -> dict[Path, float]:
    """For scores such as logits, where the usual 0 for a view without marks would rank high."""
    scores: dict[Path, float] = {}
    for views in (breast.analysed for exam in exams for breast in exam.breasts):
        best = [view.candidates[0].score if view.candidates else without_marks for view in views]
        scores |= {view.path: fmean(best) for view in views}
    return scores
