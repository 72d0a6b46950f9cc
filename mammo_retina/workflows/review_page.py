"""The review page of an evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mammo_retina.datasets.output_folder import OutputFolder
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Exam, group_into_exams
from mammo_retina.domain.result import ExamResult
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.groups import UNKNOWN
from mammo_retina.evaluation.scorecard import ALL, Scorecard
from mammo_retina.progress import with_progress
from mammo_retina.workflows.scoring import SUMMARY


def tell_size_of_page(folder: OutputFolder, images: Sequence[AnnotatedImage], small: bool) -> None:
    """Log the disk that the page will take before any model runs, and leave the folder as it is."""
    from mammo_retina.reporting.review.disk_space import tell_disk_space

    with folder.staging() as scratch:
        tell_disk_space(scratch, images, small=small)


def write_review_page(
    folder: Path,
    assessment: Assessment,
    tables: Sequence[Path],
    classes: Sequence[str],
    thresholds: Sequence[float | None],
    *,
    small: bool = False,
) -> None:
    """Write the page of the first model, with the second's marks beside its own, if it has any.

    `tables` hold the truth. `thresholds` say where the page opens, for each model.
    """
    from mammo_retina.reporting.review.cases import Cases
    from mammo_retina.reporting.review.report import PageScoring, ReviewReport, Rival

    card = assessment.card
    other = next((one for one in assessment.others[:1] if one.predictions.has_marks), None)
    curves = {
        " ".join(group).strip(): measures.curve
        for group, measures in _by_level(card).froc.items()
        if group == ALL or (group[0] == "density" and group[1] != UNKNOWN)
    }
    rival = None
    if other:
        curve = _by_level(other).froc.get(ALL, other.froc_of_nothing).curve
        rival = Rival(other.name, curve, thresholds[1], _is_cut_off(other))
    seen = {image.path for image in assessment.seen.cohort.images} if assessment.seen else set()
    scoring = PageScoring(
        card.rules.hit,
        curves,
        thresholds[0],
        assessment.title,
        seen,
        rival,
        _is_cut_off(card),
        SUMMARY if (folder / SUMMARY).exists() else "",
    )
    cases = Cases(assessment) if card.cohort.has_labels else None
    exams = group_into_exams(assessment.images)
    with ReviewReport(
        folder,
        model=card.name,
        classes=classes,
        tables=tables,
        scoring=scoring,
        cases=cases,
        small=small,
    ) as page:
        for exam in with_progress(exams, "writing the page", unit="exam"):
            second = _as_scored(exam, other) if other else None
            page.add(_as_scored(exam, card), exam.images, second)


def _is_cut_off(card: Scorecard) -> bool:
    return bool(card.froc) and card.froc[ALL].cut_off


def _as_scored(exam: Exam[AnnotatedImage], card: Scorecard) -> ExamResult:
    results = (card.predictions.images[image.path] for image in exam.images)
    kept = (replace(one, candidates=tuple(one.marks(card.rules.lowest_score))) for one in results)
    return replace(card.predictions.exam_of[exam.images[0].path], images=tuple(kept), stray=None)


def _by_level(card: Scorecard) -> Scorecard:
    """The card whose curves the page's one control follows, as it moves all classes together."""
    if not card.class_thresholds:
        return card

    def levelled(exam: ExamResult) -> ExamResult:
        images = (
            replace(i, candidates=tuple(replace(m, score=exam.level(m)) for m in i.candidates))
            for i in exam.images
        )
        return ExamResult(tuple(images), exam.threshold)

    predictions = replace(card.predictions, exams=list(map(levelled, card.predictions.exams)))
    return Scorecard(card.cohort, predictions, card.rules, card.grouping, card.scores)
