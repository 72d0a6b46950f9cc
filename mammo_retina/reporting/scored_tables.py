"""The tables that `predict` writes, for images that were scored, with the truth beside them."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mammo_retina.datasets.results import (
    BREASTS,
    DETECTIONS,
    IMAGES,
    ResultRow,
    ResultTables,
    as_frame,
)
from mammo_retina.datasets.table import relative_path, write_table
from mammo_retina.domain.annotation import has_cancer
from mammo_retina.domain.result import ExamResult, ImageResult
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.model_files.seen import Exposure

if TYPE_CHECKING:
    import pandas as pd

_ADDED_COLUMNS = {DETECTIONS: ("outcome",), IMAGES: ("seen",), BREASTS: ("cancer", "seen")}


class ScoredTables:
    """Here `detections.csv` holds every mark that was scored, whatever the threshold."""

    def __init__(self, assessment: Assessment) -> None:
        self._predictions = assessment.card.predictions
        self._lowest_score = assessment.card.rules.lowest_score
        cards = filter(None, (assessment.card, assessment.seen))
        self._matched = {m.image.path: m for card in cards for m in card.matched}
        images = self._predictions.images.values()
        self._layout = ResultTables(any(mark.outline for i in images for mark in i.candidates))

    def write(self, folder: Path, tables: Sequence[str]) -> None:
        @cache
        def way_to(image_folder: str) -> str:
            """The folder's relative path, cached since it takes far longer than writing a row."""
            return relative_path(Path(image_folder, "-"), folder / DETECTIONS).removesuffix("-")

        def with_relative_path(row: ResultRow, column: str) -> Any:
            image_folder, name = os.path.split(str(row[column]))
            return row | {column: way_to(image_folder) + name}

        for table in tables:
            column = "first_image" if table == BREASTS else "path"
            rows = (with_relative_path(row, column) for row in self._rows(table))
            write_table(folder / table, self._columns(table), rows)

    def frame(self, table: str) -> "pd.DataFrame":
        return as_frame(self._rows(table), self._columns(table))

    def _columns(self, table: str) -> tuple[str, ...]:
        return (*self._layout.columns(table), *_ADDED_COLUMNS.get(table, ()))

    def _rows(self, table: str) -> Iterator[ResultRow]:
        added = {DETECTIONS: self._outcomes, IMAGES: self._exposures, BREASTS: self._labels}
        lacks_rows = table == DETECTIONS and not self._predictions.has_marks
        for exam in () if lacks_rows else self._predictions.exams:
            rows = self._layout.rows(table, ExamResult(exam.images, self._lowest_score))
            if table in added:
                rows = (row | more for row, more in zip(rows, added[table](exam), strict=True))
            yield from rows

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

    def _exposures(self, exam: ExamResult) -> Iterator[ResultRow]:
        return map(self._exposure, exam.images)

    def _exposure(self, image: ImageResult) -> ResultRow:
        seen = self._predictions.seen
        return {"seen": "" if seen is None else seen.get(image.path, Exposure.UNSEEN).value}

    def _labels(self, exam: ExamResult) -> Iterator[ResultRow]:
        given = self._predictions.mass_scores
        for breast in exam.breasts:
            cancer = has_cancer(self._matched[image.path].image.cancer for image in breast.images)
            row = self._exposure(breast.images[0]) | {
                "cancer": None if cancer is None else int(cancer)
            }
            if given or not self._predictions.has_marks:
                scores = (given[image.path] for image in breast.images if image.path in given)
                row["mass_score"] = next(scores, None)
            yield row
