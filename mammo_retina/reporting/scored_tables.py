"""The tables that `predict` writes, for images that were scored, with the truth beside them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mammo_retina.datasets.results import (
    BREASTS,
    DETECTIONS,
    ERRORS,
    EXAMS,
    IMAGES,
    ResultRow,
    ResultTables,
    as_frame,
)
from mammo_retina.datasets.table import relative_path, write_table
from mammo_retina.domain.annotation import has_cancer
from mammo_retina.domain.result import ExamResult, ImageResult
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.case_scores import case_scores
from mammo_retina.evaluation.matching import MatchedImage
from mammo_retina.model_files.seen import Exposure
from mammo_retina.reporting.user_columns import headings_for, user_cells, user_columns

if TYPE_CHECKING:
    import pandas as pd


class ScoredTables:
    """The headline model's results, with the label, each model's score and the user's columns.

    Here `detections.csv` holds every mark that was scored, whatever the threshold.
    """

    def __init__(self, assessment: Assessment) -> None:
        self._assessment, self._predictions = assessment, assessment.card.predictions
        self._lowest_score = assessment.card.rules.lowest_score
        self._truth = {image.path: image for image in assessment.images}
        self._user_columns = user_columns(assessment.images)
        images = self._predictions.images.values()
        self._layout = ResultTables(any(mark.outline for i in images for mark in i.candidates))

    def write(self, folder: Path, tables: Sequence[str]) -> None:
        @cache
        def way_to(image_folder: str) -> str:
            """The folder's relative path, cached since it takes far longer than writing a row."""
            return relative_path(Path(image_folder, "-"), folder / DETECTIONS).removesuffix("-")

        def with_relative_path(row: ResultRow, column: str) -> Any:
            image_folder, name = os.path.split(str(row[column]))
            row[column] = way_to(image_folder) + name
            return row

        for table in tables:
            column = "first_image" if table in (BREASTS, EXAMS) else "path"
            rows = (with_relative_path(row, column) for row in self._rows(table))
            columns = (*self._our_columns(table), *self._user_headings(table).values())
            write_table(folder / table, columns, rows)

    def frame(self, table: str) -> "pd.DataFrame":
        """The table with absolute paths. The user's columns stay text."""
        import pandas as pd

        rows, scores = list(self._rows(table)), self._score_headings(table)
        frame = as_frame(rows, [c for c in self._our_columns(table) if c not in scores])
        added = {name: pd.Series([row.get(name) for row in rows], dtype=float) for name in scores}
        for name in self._user_headings(table).values():
            added[name] = pd.Series([row[name] or None for row in rows], dtype="str")
        return pd.concat([frame, pd.DataFrame(added, frame.index)], axis="columns")

    def _our_columns(self, table: str) -> tuple[str, ...]:
        added = {DETECTIONS: ("outcome",), ERRORS: ()}.get(table, ("cancer", "seen"))
        return (*self._layout.columns(table), *added, *self._score_headings(table))

    def _score_headings(self, table: str) -> list[str]:
        cards = self._assessment.cards if table in (BREASTS, EXAMS) else []
        return [f"score_{card.name}" for card in cards]

    def _user_headings(self, table: str) -> dict[str, str]:
        columns = [] if table in (DETECTIONS, ERRORS) else self._user_columns
        return headings_for(columns, self._our_columns(table), holds_scores=table != IMAGES)

    def _rows(self, table: str) -> Iterator[ResultRow]:
        headings = self._user_headings(table)
        scores = self._score_cells(table) if table in (BREASTS, EXAMS) else {}
        for exam in self._predictions.exams:
            rows = self._layout.rows(table, exam)
            if table == ERRORS:
                yield from rows
            elif table == DETECTIONS:
                every_mark = replace(exam, threshold=self._lowest_score, class_thresholds={})
                cells = zip(self._layout.rows(table, every_mark), self._outcomes(exam), strict=True)
                yield from (row | outcome for row, outcome in cells)
            else:
                for row, images in zip(rows, _cases(table, exam), strict=True):
                    row |= scores.get(images[0].path, {}) | self._truth_cells(images, headings)
                    if table == BREASTS:
                        of_marks = self._predictions.mark_score(images)
                        row["mass_score"] = of_marks if self._predictions.marks_masses else None
                    yield row

    @cached_property
    def _matched(self) -> dict[Path, MatchedImage]:
        cards = filter(None, (self._assessment.card, self._assessment.seen))
        return {matched.image.path: matched for card in cards for matched in card.matched}

    def _outcomes(self, exam: ExamResult) -> Iterator[ResultRow]:
        """An image without marks has one row. A label table cannot say what a mark is."""
        for image in (image for image in exam.images if image.searched):
            matched = self._matched[image.path]
            claims = zip(matched.marks, matched.claims, strict=True)
            outcomes = {id(mark): "false" if claim is None else "hit" for mark, claim in claims}
            otherwise = "" if matched.image.label_only else "ignored"
            cells = [outcomes.get(id(mark), otherwise) for mark in image.marks(self._lowest_score)]
            for cell in cells or [""]:
                yield {"outcome": cell}

    def _truth_cells(self, images: Sequence[ImageResult], headings: Mapping[str, str]) -> ResultRow:
        """What is known of an image, or of the images of a breast or an exam."""
        truth, seen = [self._truth[image.path] for image in images], self._predictions.seen
        cancer = has_cancer(image.cancer for image in truth)
        return {
            "cancer": None if cancer is None else int(cancer),
            "seen": "" if seen is None else seen.get(images[0].path, Exposure.UNSEEN).value,
            **user_cells(truth, headings),
        }

    def _score_cells(self, table: str) -> dict[Path, ResultRow]:
        """By image, the score by which each model ranks its breast or its exam."""
        assessment, headings = self._assessment, self._score_headings(table)
        parts = [(assessment.card.cohort, assessment.own_scores)]
        if seen := assessment.seen:
            models = (card.predictions for card in assessment.cards)
            parts.append((seen.cohort, [case_scores(seen.cohort, model) for model in models]))
        cells: dict[Path, ResultRow] = {}
        for cohort, own in parts:
            cases = cohort.exam_of_image if table == EXAMS else cohort.breast_of_image
            scores = (one.exams if table == EXAMS else one.breasts for one in own)
            columns = {
                h: s.tolist() for h, s in zip(headings, scores, strict=True) if s is not None
            }
            rows = [{h: s[case] for h, s in columns.items()} for case in range(cases[-1] + 1)]
            cells |= {i.path: rows[n] for i, n in zip(cohort.images, cases.tolist(), strict=True)}
        return cells


def _cases(table: str, exam: ExamResult) -> Sequence[Sequence[ImageResult]]:
    """The images that each of an exam's rows stands for."""
    if table == IMAGES:
        return [[image] for image in exam.images]
    return [exam.images] if table == EXAMS else [breast.images for breast in exam.breasts]
