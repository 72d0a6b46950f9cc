"""The breasts and exams of an evaluation, with each model's score, as `page/cases.js` reads them.

They come from the arrays that `metrics.json` is computed from, so the page's counts equal its own.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.result import ExamResult, assumption_in_words
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.case_scores import CaseScores
from mammo_retina.evaluation.scorecard import ALL
from mammo_retina.reporting.review.content import Json, opening_threshold


class Cases:
    """`described` is what the page's scripts know as `REPORT.study`."""

    def __init__(self, assessment: Assessment) -> None:
        self._assessment, cohort = assessment, assessment.card.cohort
        levels = {level: self._level(level) for level in ("breast", "exam")}
        self.described: Json = {
            "models": [card.name for card in assessment.cards],
            "readers": list(assessment.recalls),
            "levels": {level: facts for level, facts in levels.items() if 0 in facts["aucs"]},
            "othersAssume": [
                f"The score of {card.name} {assumption_in_words(prevalence)}."
                for card in assessment.others
                for prevalence in {exam.prevalence for exam in card.predictions.exams}
                if prevalence
            ],
            "isWeighted": assessment.rules.is_weighted,
        }
        self._breast_of = {
            image.path: number
            for number, breast in enumerate(cohort.breasts)
            for image in breast.images
        }

    def of(self, exam: ExamResult) -> list[Json]:
        """The exam's breasts and then the exam itself. A patient who was set apart has none."""
        cohort = self._assessment.card.cohort
        images: dict[int, list[int]] = defaultdict(list)
        for index, image in enumerate(exam.images):
            if image.path in self._breast_of:
                images[self._breast_of[image.path]].append(index)
        if not images:
            return []
        number = int(cohort.exam_of_breast[next(iter(images))])
        cases = [
            self._case("breast", breast, cohort.label_of_breast)
            | {"images": images[breast], "side": cohort.breasts[breast].side}
            for breast in images
        ]
        recalls = [_flag(recalls[number]) for recalls in self._assessment.recalls.values()]
        cases.append(
            self._case("exam", number, cohort.label_of_exam)
            | {"images": list(range(len(exam.images))), "recalls": recalls}
        )
        if self._assessment.rules.is_weighted:
            return [case | {"weight": cohort.weight_of_exam[number]} for case in cases]
        return cases

    def _case(self, level: str, number: int, labels: Floats) -> Json:
        """A case is `counted` if it has a label, and a score from every model."""

        def score(scores: CaseScores) -> float | None:
            values = scores.breasts if level == "breast" else scores.exams
            return None if values is None else _number(values[number])

        cancer = _flag(labels[number])
        return {
            "level": level,
            "cancer": cancer,
            "scores": list(map(score, self._assessment.own_scores)),
            "counted": cancer is not None and score(self._assessment.card.scores) is not None,
        }

    def _level(self, level: str) -> Json:
        """`aucs` has an entry for the number of each model that scores this level."""
        sections = [c.breast if level == "breast" else c.exam for c in self._assessment.cards]
        return {
            "aucs": {
                number: _number(section[ALL].estimates["auc"].value)
                for number, section in enumerate(sections)
                if section
            },
            "thresholds": list(self._thresholds(level)),
            "warning": self._assessment.exam_warning if level == "exam" else "",
        }

    def _thresholds(self, level: str) -> Iterator[Json]:
        if (given := self._assessment.cancer_threshold) is not None:
            yield {"text": "Chosen beforehand", "value": given, "isGiven": True}
        if level != "exam":
            return
        cancer = self._assessment.card.cancer
        found = {f"As specific as {name}": m.threshold for (_, name), m in cancer.readers.items()}
        for (_, share), measures in cancer.triage.items():
            found[f"Triage: clear {float(share):.0%}"] = measures.threshold
        for text, value in found.items():
            if not math.isnan(value):
                yield {"text": text, "value": opening_threshold(value, None), "isGiven": False}


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _flag(value: float) -> bool | None:
    return None if math.isnan(value) else bool(value)
