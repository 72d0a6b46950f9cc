"""The way from the files and the sheet down to the scored cases, with every exclusion."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mammo_retina.datasets.import_flow import ImportFlow
from mammo_retina.domain.result import Status
from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.cohort import Cohort
from mammo_retina.evaluation.measures import Measures
from mammo_retina.evaluation.scorecard import ALL

# By unit, such as "exams".
Counts = Mapping[str, int]
Exclusions = Iterator[tuple[str, Counts]]

_SEEN = "of patients seen in training or tuning, and scored apart"


@dataclass(frozen=True)
class Stage:
    """Who is left, and by reason, what was excluded on the way here."""

    name: str
    counts: Counts
    excluded: Mapping[str, Counts] = field(default_factory=dict)


def flow_of(assessment: Assessment) -> list[Stage]:
    cohorts = [card.cohort for card in (assessment.card, assessment.seen) if card]
    stages = list(_to_the_table(assessment, _summed(*map(_sizes, cohorts))))
    if not assessment.card.cohort.has_labels:
        return [*stages, _scored_for_lesions(assessment)]
    labelled = _summed(*map(_labelled, cohorts))
    unlabelled = {unit: stages[-1].counts[unit] - left for unit, left in labelled.items()}
    stages.append(_stage("With a label", labelled, _why_unlabelled(unlabelled, assessment.imports)))
    return [*stages, _scored_for_cancer(assessment), *_read(assessment)]


def _to_the_table(assessment: Assessment, listed: Counts) -> Iterator[Stage]:
    imports = assessment.imports
    if not imports:
        yield Stage("In the table", listed)
        return
    found = {"files": sum(i.files for i in imports), "rows": sum(i.rows for i in imports)}
    # Pooled tables may share images, and some of them may have no record of an import.
    surplus = sum(one.images for one in imports) - listed["images"]
    found["images_of_other_tables"] = -min(surplus, 0)
    yield _stage("Found by the import", {unit: n for unit, n in found.items() if n})
    yield _stage(
        "In the table",
        listed,
        *(_reasons(one.files_excluded, "files") for one in imports),
        *(_reasons(one.rows_excluded, "rows") for one in imports),
        _reasons({"listed in two tables": max(surplus, 0)}, "files"),
    )


def _why_unlabelled(unlabelled: Counts, imports: Sequence[ImportFlow]) -> Exclusions:
    """The imports' reasons are given only where they account for all such cases."""
    for unit, total in unlabelled.items():
        reasons = _summed(*(getattr(one, f"{unit}_unlabelled") for one in imports))
        is_whole = sum(reasons.values()) == total
        yield from _reasons(reasons if is_whole else {"no cancer label": total}, unit)


def _scored_for_cancer(assessment: Assessment) -> Stage:
    levels = {unit: f"cancer.{unit[:-1]}" for unit in ("exams", "breasts")}
    scored = {
        unit: cards[0].sections[section][ALL]
        for unit, section in levels.items()
        if (cards := assessment.cards_with(section))
    }
    lacking = "no score from some model" if assessment.others else "no score"
    seen = _labelled(assessment.seen.cohort) if assessment.seen else {}
    cases = {_SEEN: seen, lacking: {unit: m.counts["without_score"] for unit, m in scored.items()}}
    counts = _summed(*(_cases(measures, unit) for unit, measures in scored.items()))
    return _stage("Scored", counts, iter(cases.items()), _not_analysed(assessment))


def _scored_for_lesions(assessment: Assessment) -> Stage:
    cohort = assessment.card.cohort
    apart = {
        _SEEN: _sizes(assessment.seen.cohort) if assessment.seen else {},
        "neither boxes nor a label": {"images": int(np.sum(~cohort.is_boxed))},
    }
    counts = assessment.cards_with("froc")[0].froc[ALL].counts
    left = {unit: counts[unit] for unit in ("images", "lesions")}
    return _stage("Scored", left, iter(apart.items()), _not_analysed(assessment))


def _read(assessment: Assessment) -> Iterator[Stage]:
    """Each reader has her own share of the scored exams, so several share one stage."""
    counts: dict[str, int] = {}
    unread = {}
    for (_, reader), measures in assessment.card.cancer.readers.items():
        counts |= _cases(measures, f"exams_in_{reader}")
        unread[f"no value in {reader}"] = {"exams": measures.counts["without_reading"]}
    if any(one["exams"] for one in unread.values()):
        yield _stage("Compared with a reader", counts, iter(unread.items()))


def _not_analysed(assessment: Assessment) -> Exclusions:
    for card in assessment.cards:
        statuses = Counter(result.status for result in card.results)
        yield f"failed, or no result from {card.name}", {"images": statuses[Status.FAILED]}
        yield f"unsuitable for {card.name}", {"images": statuses[Status.UNSUITABLE]}
        if join := card.predictions.join:
            yield f"of {card.name}, joined to no case", {"rows": join["rows_unjoined"]}


def _stage(name: str, counts: Counts, *exclusions: Exclusions) -> Stage:
    excluded: dict[str, Counter[str]] = defaultdict(Counter)
    for reason, lost in (one for some in exclusions for one in some):
        excluded[reason] += lost
    return Stage(name, counts, {reason: dict(lost) for reason, lost in excluded.items() if lost})


def _reasons(counts: Mapping[str, int], unit: str) -> Exclusions:
    return ((reason, {unit: count}) for reason, count in counts.items())


def _sizes(cohort: Cohort) -> Counts:
    return {
        "patients": len(np.unique(cohort.patient_of_image)),
        "exams": cohort.exam_count,
        "breasts": len(cohort.breasts),
        "images": len(cohort.images),
    }


def _labelled(cohort: Cohort) -> Counts:
    labels = {"exams": cohort.label_of_exam, "breasts": cohort.label_of_breast}
    return {unit: int(np.count_nonzero(~np.isnan(each))) for unit, each in labels.items()}


def _cases(measures: Measures, unit: str) -> dict[str, int]:
    sick, healthy = measures.counts["positives"], measures.counts["negatives"]
    return {unit: sick + healthy, f"{unit}_with_cancer": sick}


def _summed(*counts: Counts) -> dict[str, int]:
    total: Counter[str] = Counter()
    for one in counts:
        total.update(one)
    return dict(total)
