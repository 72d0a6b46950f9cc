"""Reading a run's results back from its tables, for a folder that has no store.

Release 0.2 kept none, and tables are often passed on without it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from mammo_retina.datasets.cells import UNKNOWN, parse_identity, parse_number
from mammo_retina.datasets.results import BREASTS, EXAMS
from mammo_retina.datasets.table import PathResolver, read_table
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.identity import identify
from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.errors import InputError, raise_row_errors

Marks = Mapping[Path, Sequence[Detection]]


def read_listed_images(table: Path) -> dict[Path, ImageResult]:
    """The rows of a run's `images.csv`. Empty if there is none, or it is some other list."""
    try:
        rows, resolve = read_table(table, ("path", "status")).rows, PathResolver(table)
        statuses = [Status(row["status"]) for row in rows]
    except (ValueError, OSError):
        return {}
    images = {}
    for row, status in zip(rows, statuses, strict=True):
        path, identity = resolve(row["path"]), parse_identity(row)
        # The table leaves out the part of the identity that the file's name gives.
        identity = identity if identity.patient_id else identify(path, identity)
        images[path] = ImageResult(
            path,
            identity,
            status,
            row["reason"],
            file_digest=row["file_digest"],
            caution=row["caution"],
        )
    return images


def with_cancer_scores(
    images: Mapping[Path, ImageResult], folder: Path
) -> tuple[dict[Path, ImageResult], dict[Path, float]]:
    """The images with the scores of `breasts.csv` and `exams.csv`, and their mass scores."""
    of_breasts = _by_first_image(folder / BREASTS, ("cancer_score", "mass_score"))
    has_breast_scores = any("cancer_score" in scores for scores in of_breasts.values())
    of_exams = {} if has_breast_scores else _by_first_image(folder / EXAMS, ("cancer_score",))
    scored = dict(images)
    mass_scores: dict[Path, float] = {}
    for exam in group_into_exams(images.values()):
        exam_score = _first_known(exam.images, of_exams).get("cancer_score")
        for breast in exam.breasts:
            scores = _first_known(breast.images, of_breasts)
            for image in (image for image in breast.images if image.analysed):
                scored[image.path] = replace(
                    image, cancer_score=scores.get("cancer_score"), exam_score=exam_score
                )
                mass_scores |= {image.path: scores["mass_score"]} if "mass_score" in scores else {}
    return scored, mass_scores


def thresholds_of(marks: Marks, candidates: Marks, table: Path) -> dict[str, float]:
    """For each class, a threshold that leaves `marks` of the `candidates` in `table`.

    Raises `InputError` if there is none.
    """
    # A class that has no mark starts just above its best candidate.
    rising = sorted(chain(*candidates.values()), key=lambda mark: mark.score)
    lowest = {mark.class_name: math.nextafter(mark.score, math.inf) for mark in rising}
    falling = sorted(chain(*marks.values()), key=lambda mark: -mark.score)
    lowest |= {mark.class_name: mark.score for mark in falling}
    if marks.keys() != candidates.keys() or any(
        sorted((mark.score, mark.box) for mark in marks[path])
        != sorted((mark.score, mark.box) for mark in some if mark.score >= lowest[mark.class_name])
        for path, some in candidates.items()
    ):
        raise InputError(f"{table} has other marks")
    return lowest


def _first_known(
    images: Sequence[ImageResult], scores: Mapping[Path, dict[str, float]]
) -> dict[str, float]:
    return next((scores[image.path] for image in images if image.path in scores), {})


def _by_first_image(table: Path, columns: Sequence[str]) -> dict[Path, dict[str, float]]:
    resolve, scores, problems = PathResolver(table), {}, []
    for row in read_table(table, ("first_image",), columns).rows if table.is_file() else ():
        try:
            known = (column for column in columns if row[column].lower() not in UNKNOWN)
            scores[resolve(row["first_image"])] = {c: parse_number(row, c) for c in known}
        except ValueError as error:
            problems.append((row.line, str(error)))
    raise_row_errors(table, problems)
    return scores
