"""Joining a table with a score for each image, breast or exam to the annotated images."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple, cast

from mammo_retina.datasets.exam_finding import ExamFinder, NoJoinError
from mammo_retina.datasets.exporting.names import NYU_INDEX, parse_place
from mammo_retina.datasets.image_finding import ImageFinder
from mammo_retina.datasets.row_keys import KEYS
from mammo_retina.datasets.score_rows import Level, ScoreRow, ScoreTable, read_score_table
from mammo_retina.datasets.score_rows import holds_scores as holds_scores
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Exam
from mammo_retina.domain.ids import same_id, unless_rounded
from mammo_retina.errors import SHOWN_REASONS, InputError, raise_row_errors


@dataclass(frozen=True)
class JoinedScores:
    """A table's scores by annotated image, and what did not join.

    Attributes:
        column: The heading that the scores were taken from.
        by_image: The score of each image's breast or, from a table of exams, of its exam.
        counts: The table's `rows` are `rows_joined`, `rows_unjoined` or `rows_without_score`. Of
            the `annotated` breasts (or exams), `annotated_without_score` got no score.
        unjoined: The line of each row that did not join, and the reason.
    """

    level: Level
    column: str
    by_image: dict[Path, float]
    counts: dict[str, int]
    unjoined: list[tuple[int, str]]


class ScoreJoiner:
    """Joins tables to these exams. Several models' tables often have the same rows, joined once."""

    def __init__(self, exams: Sequence[Exam[AnnotatedImage]]) -> None:
        self._exams = exams
        self._finders: dict[Hashable, _TargetFinder] = {}

    def __call__(self, table: Path, combine: Literal["mean", "max"] = "mean") -> JoinedScores:
        """Give each breast or exam its score. `combine` makes a breast's from its images'.

        Raises `InputError` if no row joins, or if two rows give one thing different scores.
        """
        scores = read_score_table(table)
        if (subjects := scores.subjects) not in self._finders:
            self._finders[subjects] = _TargetFinder(scores, self._exams)
        return _joined(scores, self._finders[subjects], combine)


def _joined(scores: ScoreTable, finder: "_TargetFinder", combine: str) -> JoinedScores:
    rows_by_target: dict[_Target, list[ScoreRow]] = defaultdict(list)
    reasons: dict[int, str] = {}
    for position, row in enumerate(scores.rows):
        try:
            for target in () if row.score is None else finder.targets(position):
                rows_by_target[target].append(row)
        except NoJoinError as reason:
            reasons[row.line] = str(reason)
    # One of NYU's rows has two breasts, of which one may be annotated.
    joined = {row.line for rows in rows_by_target.values() for row in rows}
    unjoined = [(line, reason) for line, reason in reasons.items() if line not in joined]
    if not joined:
        causes = (f"line {line}: {reason}" for line, reason in unjoined[:SHOWN_REASONS])
        raise InputError("\n  ".join([f"no row of {scores.path} joins the annotations", *causes]))
    raise_row_errors(scores.path, _conflicts(rows_by_target.values(), scores.level))

    given: dict[int, list[float]] = defaultdict(list)
    for target, rows in rows_by_target.items():
        given[target.case].append(cast(float, rows[0].score))
    combined = map(max if combine == "max" else fmean, given.values())
    by_image = {
        image.path: score
        for case, score in zip(given, combined, strict=True)
        for image in finder.cases[case]
    }
    lines = len({row.line for row in scores.rows})
    counts = {
        "rows": lines,
        "rows_joined": len(joined),
        "rows_unjoined": len(unjoined),
        "rows_without_score": lines - len(joined) - len(unjoined),
        "annotated": len(finder.cases),
        "annotated_without_score": len(finder.cases) - len(given),
    }
    return JoinedScores(scores.level, scores.column, by_image, counts, unjoined)


class _Target(NamedTuple):
    """What a row scores: a case, which is a breast or an exam, or else one `image` of a case."""

    case: int
    image: str = ""


class _TargetFinder:
    """Finds each row's targets. `cases` has the images of each annotated breast or exam."""

    def __init__(self, table: ScoreTable, exams: Sequence[Exam[AnnotatedImage]]) -> None:
        self._table, self._exams = table, exams
        self._images = [image for exam in exams for image in exam.images]
        if table.level == "exam":
            self.cases = [exam.images for exam in exams]
        else:
            self.cases = [breast.images for exam in exams for breast in exam.breasts]
        self._case_of = {id(image): n for n, case in enumerate(self.cases) for image in case}
        self._image_finder = ImageFinder(table.path, self._images)
        self._found: dict[int, tuple[_Target, ...]] = {}

    def targets(self, position: int) -> tuple[_Target, ...]:
        if position not in self._found:
            self._found[position] = tuple(self._targets(self._table.rows[position]))
        return self._found[position]

    def _targets(self, row: ScoreRow) -> set[_Target]:
        level, name = self._table.level, row.file or row.uid
        if row.place is not None:
            if case := self._in_nyu_list.get((row.place, row.sides)):
                return {case}
            raise NoJoinError(f"exam {row.place} of the export is not annotated")
        if image := self._image_finder.find(row.file, row.uid):
            if row.sides or any(row.keys):
                _refuse_another_exams(row, image, level)
            # For want of a side, a run takes each image for a breast of its own.
            is_one_image = level == "image" or (level == "breast" and not row.sides)
            return {_Target(self._case_of[id(image)], str(image.path) if is_one_image else "")}
        if name and (not any(row.keys) or (level == "image" and self._joins_by_image)):
            raise NoJoinError(f"no annotated image is {name}")

        visit = self._exam_finder.visit_of(row.keys)
        images = visit.images if level == "exam" else visit.images_of(row.sides)
        if row.view and not (images := [i for i in images if i.identity.view == row.view]):
            raise NoJoinError(f"its breast has no {row.view} view")
        part = name or row.view if level == "image" else ""
        return {_Target(case, part) for case in {self._case_of[id(image)] for image in images}}

    @cached_property
    def _exam_finder(self) -> ExamFinder[AnnotatedImage]:
        return ExamFinder((row.keys for row in self._table.rows), self._exams)

    @cached_property
    def _joins_by_image(self) -> bool:
        """Whether some row names an annotated image. Then an unknown name is another image's."""
        for row in self._table.rows:
            with suppress(NoJoinError):
                if self._image_finder.find(row.file, row.uid):
                    return True
        return False

    @cached_property
    def _in_nyu_list(self) -> dict[tuple[int, str], _Target]:
        """Breasts by index and side, provided that the table has a row for each exam listed."""
        places = [(parse_place(i.columns.get(NYU_INDEX, "")), i) for i in self._images]
        path, lengths = self._table.path, {place[1] for place, _ in places if place}
        if len(lengths) != 1:
            raise InputError(
                f"{path} names its exams only by their place in a list; evaluate it on the "
                "annotations.csv that `export --layout nyu` wrote beside that data.pkl"
            )
        (length,) = lengths
        if (indices := {row.place for row in self._table.rows}) != set(range(length)):
            raise InputError(
                f"{path} is not of this export, or is cut short: it has {len(indices):,} exam(s), "
                f"where data.pkl lists {length:,}, numbered from 0"
            )
        breasts: dict[tuple[int, str], _Target] = {}
        for place, image in places:
            target = _Target(self._case_of[id(image)])
            if place and breasts.setdefault((place[0], image.identity.side), target) != target:
                raise InputError(
                    f"{path} cannot be joined: the annotations give {NYU_INDEX} {place[0]} to two "
                    "exams, as if they were pooled from two exports"
                )
        return breasts


def _refuse_another_exams(row: ScoreRow, image: AnnotatedImage, level: Level) -> None:
    """Files are renamed and replaced, so a path alone does not outweigh the row's own IDs."""
    stated = ((k, unless_rounded(getattr(row.keys, k)), getattr(image.identity, k)) for k in KEYS)
    agrees = {key: same_id(ours, theirs) for key, ours, theirs in stated if ours and theirs}
    # Within one study, another patient ID is a pseudonym.
    if agrees.get("accession") or (agrees.get("study_id") and "." in row.keys.study_id):
        agrees = {}
    if key := next((key for key in agrees if not agrees[key]), None):
        ours, theirs = getattr(row.keys, key), getattr(image.identity, key)
        raise NoJoinError(f"its {key} is {ours}, but that of {image.path.name} is {theirs}")
    if level == "breast" and row.sides and image.identity.side not in row.sides:
        raise NoJoinError(f"its side is {row.sides}, but {image.path.name} is of the other")


def _conflicts(rivals: Iterable[Sequence[ScoreRow]], level: Level) -> list[tuple[int, str]]:
    return [
        (row.line, f"it scores the same {level} as line {first.line}, but differently")
        for first, *others in rivals
        for row in others
        if row.score != first.score
    ]
