"""The scores that rank a cohort's breasts and exams, for one model and for several side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mammo_retina.domain.boxes import Floats
from mammo_retina.evaluation.cohort import Cohort
from mammo_retina.evaluation.predictions import Predictions


@dataclass(frozen=True, eq=False)
class CaseScores:
    """A score or NaN for each breast and each exam. `breasts` is None if only exams are scored."""

    breasts: Floats | None
    exams: Floats


def case_scores(cohort: Cohort, model: Predictions) -> CaseScores:
    breasts, exams = None, np.full(cohort.exam_count, np.nan)
    if model.scores_breasts:
        breasts = np.array([model.score_of(breast) for breast in cohort.breasts], np.float64)
        exams = _highest_of_breasts(cohort, breasts)
    if model.scores_whole_exams:
        given = [model.images[image.path].exam_score for image in cohort.images]
        np.fmax.at(exams, cohort.exam_of_image, np.array(given, np.float64))
    return CaseScores(breasts, exams)


def on_the_same_cases(models: Sequence[CaseScores]) -> list[CaseScores]:
    """Drop from all models each case that one has no score for.

    A model that scores only exams has no say in which breasts are kept.
    """
    lost_breasts = np.isnan([m.breasts for m in models if m.breasts is not None]).any(axis=0)
    lost_exams = np.isnan([model.exams for model in models]).any(axis=0)
    return [
        CaseScores(
            None if model.breasts is None else np.where(lost_breasts, np.nan, model.breasts),
            np.where(lost_exams, np.nan, model.exams),
        )
        for model in models
    ]


def on_the_correct_side(cohort: Cohort, breasts: Floats, exams: Floats) -> Floats:
    """The exams' scores, where one with cancer takes only that of a breast with cancer."""
    has_cancer = cohort.label_of_breast == 1
    highest = np.full(cohort.exam_count, np.nan)
    np.fmax.at(highest, cohort.exam_of_breast[has_cancer], breasts[has_cancer])
    return np.where((cohort.label_of_exam == 1) & ~np.isnan(exams), highest, exams)


def _highest_of_breasts(cohort: Cohort, breasts: Floats) -> Floats:
    """Over all of an exam's breasts, labelled or not. NaN if a labelled one has no score."""
    highest = np.full(cohort.exam_count, np.nan)
    np.fmax.at(highest, cohort.exam_of_breast, breasts)
    highest[cohort.exam_of_breast[np.isnan(breasts) & ~np.isnan(cohort.label_of_breast)]] = np.nan
    return highest
