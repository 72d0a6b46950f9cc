"""Deciding who is scored, and scoring any number of models on them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mammo_retina.datasets.import_flow import ImportFlow
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.exam import patients_of
from mammo_retina.domain.result import Status
from mammo_retina.errors import InputError
from mammo_retina.evaluation.bands import split_bands
from mammo_retina.evaluation.case_scores import case_scores, on_the_same_cases
from mammo_retina.evaluation.cohort import Cohort
from mammo_retina.evaluation.groups import UNKNOWN, Grouping, grouping
from mammo_retina.evaluation.measures import GroupName, Measures
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.evaluation.scorecard import ALL, Rules, Scorecard
from mammo_retina.model_files.seen import Exposure


class Assessment:
    """The headline scores are on the patients whom no model here has seen, if there are any.

    Attributes:
        cards: Each model's scores, all on the same cases. The first model is the headline.
        seen: The first model's scores on the patients that were set apart.
        columns: What the user asked to group by. Density is always a group as well.
        own_scores: Each model's scores of the cases, also of those that another model lacks.
        imports: What the imports that wrote the tables counted, where that is known.
    """

    def __init__(
        self,
        images: Sequence[AnnotatedImage],
        models: Sequence[Predictions],
        rules: Rules,
        columns: Sequence[str] = (),
        imports: Sequence[ImportFlow] = (),
    ) -> None:
        names = [model.name for model in models]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two models are called {repeated[0]}; give each its own name")
        self.images, self.rules, self.imports = images, rules, imports
        self.columns = [split_bands(column)[0] for column in columns]
        unseen, apart = _set_apart(images, models)
        cohort = Cohort(unseen, rules.readers, rules.weight)
        groups = grouping(cohort, columns, ignore_classes=rules.hit.ignore_classes)
        self.own_scores = [case_scores(cohort, model) for model in models]
        shared = on_the_same_cases(self.own_scores)
        if rules.prevalence:
            cohort.weigh_to(rules.prevalence, ~np.isnan(shared[0].exams))
        self.cards = [
            Scorecard(cohort, model, rules, groups, scores)
            for model, scores in zip(models, shared, strict=True)
        ]
        self.seen = None
        if apart:
            # They are no sample of the population, so they are not weighted to it.
            cohort, first = Cohort(apart, rules.readers), models[0]
            rules = replace(rules, weight="", prevalence=None)
            self.seen = Scorecard(cohort, first, rules, Grouping(), case_scores(cohort, first))

    @property
    def cancer_threshold(self) -> float | None:
        """The score from which a breast or an exam is called positive, if the user gave one."""
        return self.rules.cancer_threshold

    @property
    def recalls(self) -> dict[str, Floats]:
        """By reader, 1, 0 or NaN for each exam of `card.cohort`. `seen.cohort` has its own."""
        return self.card.cohort.recalls

    @property
    def card(self) -> Scorecard:
        """The headline model's scores."""
        return self.cards[0]

    @property
    def others(self) -> list[Scorecard]:
        """The scores of the models that the headline is compared with."""
        return self.cards[1:]

    def cards_with(self, section: str) -> list[Scorecard]:
        """The scores of the models that have a section, such as `froc` or `cancer.breast`."""
        return [card for card in self.cards if section in card.sections]

    def compared_in(self, section: str) -> list[Scorecard]:
        """The later models that have a paired difference from the headline model in a section."""
        return self.cards_with(section)[1:] if section in self.card.sections else []

    def shown_groups(self, section: Mapping[GroupName, Measures]) -> list[GroupName]:
        """Those with any case. Density is left out if nobody asked for it and no image has one."""
        columns = {*self.columns, *(column for column, value in section if value != UNKNOWN)}
        return [
            g for g, one in section.items() if g != ALL and g[0] in columns and not one.is_empty
        ]

    @cached_property
    def title(self) -> str:
        return title_of(self.card)

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader must know before she reads a figure."""
        caveats = [caveat for card in self.cards for caveat in caveats_of(card)]
        counts = self.counts
        if self.seen:
            who = "a model here" if self.others else "the model"
            caveats.append(
                f"{counts['seen_patients']:,} patient(s) that {who} was trained or tuned on "
                "are left out of the figures, and scored apart."
            )
        lack = "lack a score from some model" if self.others else "have no score"
        if breasts := counts["breasts_without_score"]:
            caveats.append(f"{breasts:,} labelled breast(s) {lack}, and are in no AUC.")
        by_exam = any(card.predictions.scores_whole_exams for card in self.cards)
        if by_exam and (exams := counts["exams_without_score"]):
            caveats.append(f"{exams:,} labelled exam(s) {lack}, and are in no exam's AUC.")
        for (_, reader), measures in self.card.cancer.readers.items():
            if unread := measures.counts["without_reading"]:
                caveats.append(
                    f"{unread:,} scored exam(s) have no value in {reader}, and are left out of "
                    "the comparison with that reader."
                )
        return [*caveats, *filter(None, [self.exam_warning])]

    @cached_property
    def why_exams_are_unfair(self) -> str:
        """A clause that says why no figure for exams is fair in this cohort; empty if they are."""
        card = max(self.cards, key=lambda one: np.nan_to_num(abs(one.chance_exam_auc - 0.5)))
        chance = card.chance_exam_auc
        return card.exams_are_unfair * (
            f"exams with cancer have {'fewer' if chance < 0.5 else 'more'} scored breasts, so "
            f"random scores would get an exam AUC of {chance:.2f}"
        )

    @property
    def exam_warning(self) -> str:
        why = self.why_exams_are_unfair
        return why and f"No figure for exams is fair here: {why}. Judge by the breasts."

    @cached_property
    def counts(self) -> dict[str, int]:
        """The counts of the headline's cohort, and of who was set apart."""
        seen = cohort_counts(self.seen) if self.seen else {}
        return cohort_counts(self.card) | {
            "breasts_without_score": max(map(_breasts_without_score, self.cards)),
            **{f"seen_{name}": seen.get(name, 0) for name in ("patients", "images")},
        }


def title_of(card: Scorecard) -> str:
    """A warning such as "Training score", if the model has seen every patient or is missing."""
    doubt = "Possible training score" if card.predictions.model_missing else ""
    return _kind_of_score(card).capitalize() or doubt


def cohort_counts(card: Scorecard) -> dict[str, int]:
    cohort, labels = card.cohort, card.cohort.label_of_breast
    statuses = [result.status for result in card.results]
    labelled = ~np.isnan(labels)
    partly_labelled = np.intersect1d(
        cohort.exam_of_breast[labelled], cohort.exam_of_breast[~labelled]
    )
    counts = {
        "patients": len(np.unique(cohort.patient_of_image)),
        "exams": cohort.exam_count,
        "breasts": len(cohort.breasts),
        "images": len(cohort.images),
        "lesions": len(cohort.lesions),
        "ignored_regions": sum(len(image.ignored) for image in cohort.images),
        "normal_images": np.sum(cohort.is_normal & card.is_analysed),
        "images_with_unboxed_finding": sum(image.unboxed_finding for image in cohort.images),
        "label_only_images": np.sum(~cohort.is_boxed),
        "breasts_with_cancer": np.sum(labels == 1),
        "breasts_without_cancer": np.sum(labels == 0),
        "breasts_without_label": np.sum(~labelled),
        "breasts_without_score": _breasts_without_score(card),
        "exams_without_score": np.sum(np.isnan(card.scores.exams[~np.isnan(cohort.label_of_exam)])),
        "partly_labelled_exams": len(partly_labelled),
        "failed_images": statuses.count(Status.FAILED),
        "unsuitable_images": statuses.count(Status.UNSUITABLE),
        "lesions_not_analysed": np.sum(~card.is_analysed[cohort.image_of_lesion]),
    }
    return {name: int(count) for name, count in counts.items()}


def caveats_of(card: Scorecard) -> Iterator[str]:
    """What a reader must know of one model."""
    yield from _whom_it_has_seen(card)
    yield from _what_it_lacks(card)
    yield from _what_did_not_join(card.predictions)


def _whom_it_has_seen(card: Scorecard) -> Iterator[str]:
    predictions, name = card.predictions, card.predictions.name
    if kind := _kind_of_score(card):
        yield (
            f"For {name} this is a {kind}: it has seen every one of these patients, "
            "so the figures do not say how it does on new ones."
        )
    elif _exposures(card):
        yield f"Some of these patients were seen by {name}, which flatters it."
    elif predictions.model_missing:
        yield (
            f"The model that made {name} has moved or is not recorded, so it may have seen these "
            "patients. To set them apart, give --model beside --detections."
        )
    elif predictions.seen is None:
        yield (
            f"Nothing records whom {name} has learnt from. If it has seen these patients, "
            "this is a training score."
        )
    if predictions.ids_unchecked and not kind:
        yield (
            f"Patient IDs could not be checked against all that {name} has seen, for want of the "
            "key of the site that trained it. Other images of its patients would pass as unseen."
        )


def _what_it_lacks(card: Scorecard) -> Iterator[str]:
    predictions, name = card.predictions, card.name
    if card.cohort.has_boxes and not predictions.has_marks:
        yield f"{name} gives scores but no marks, so it has no FROC or other figure for lesions."
    if not predictions.scores_breasts:
        yield f"{name} scores whole exams, so it is in no figure for breasts."
    if card.breast and predictions.ranked_by != "cancer_score":
        is_cut = predictions.cut_off and not predictions.mass_scores
        cut = " If its table was cut at a threshold, that changes the AUC too." if is_cut else ""
        by = "mass score" if predictions.marks_masses else "its best marks, as no class is a mass"
        yield f"There is no cancer score from {name}, so breasts are ranked by {by}.{cut}"
    if card.froc and (overall := card.froc[ALL]).lower_bounds:
        yield (
            f"The curve of {name} ends at {overall.last_fppi:.2f} false positives per image. "
            "Sensitivity beyond that was not measured, and is a lower bound."
        )
    if lost := np.sum(~card.is_analysed):
        lesions = np.sum(~card.is_analysed[card.cohort.image_of_lesion])
        missed = f" Their {lesions:,} lesion(s) count as missed." if lesions and card.froc else ""
        yield f"{lost:,} image(s) were not analysed by {name}.{missed}"
    for caution, count in Counter(r.caution_in_words for r in card.results if r.caution).items():
        yield f"{count:,} image(s) are outside what {name} knows, and are scored: {caution}."


def _what_did_not_join(predictions: Predictions) -> Iterator[str]:
    join, name = predictions.join, predictions.name
    if not join:
        return
    cases = "breast" if predictions.scores_breasts else "exam"
    if join["rows_unjoined"] or join["rows_without_score"] or join["annotated_without_score"]:
        empty = f", and {n:,} have no score" if (n := join["rows_without_score"]) else ""
        yield (
            f"Of the {join['rows']:,} row(s) of {name}, {join['rows_unjoined']:,} join no "
            f"annotated {cases}{empty}. Of the {join['annotated']:,} annotated {cases}(s), "
            f"{join['annotated_without_score']:,} get no score from it."
        )


def _set_apart(
    images: Sequence[AnnotatedImage], models: Sequence[Predictions]
) -> tuple[Sequence[AnnotatedImage], Sequence[AnnotatedImage]]:
    """Split the images into the headline cohort and the patients that a model has seen.

    A model whose patients would leave nobody to score sets none apart. If the first model has
    seen everyone, no model does.
    """
    if not any(model.seen for model in models):
        return images, []
    of_patients = list(zip(patients_of(images), images, strict=True))
    everyone = {patient for patient, _ in of_patients}
    apart: set[str] = set()
    for model in models:
        seen = {patient for patient, image in of_patients if image.path in (model.seen or ())}
        if apart | seen != everyone:
            apart |= seen
        elif model is models[0]:
            break
    unseen = [image for patient, image in of_patients if patient not in apart]
    return unseen, [image for patient, image in of_patients if patient in apart]


def _breasts_without_score(card: Scorecard) -> int:
    """The labelled breasts that its AUC leaves out; 0 for a model that scores only exams."""
    scores, labelled = card.scores.breasts, ~np.isnan(card.cohort.label_of_breast)
    return 0 if scores is None else int(np.isnan(scores[labelled]).sum())


def _exposures(card: Scorecard) -> dict[int, Exposure]:
    """By patient, for those that the model has seen."""
    seen, cohort = card.predictions.seen or {}, card.cohort
    of_patients = zip(cohort.patient_of_image.tolist(), cohort.images, strict=True)
    return {p: seen[image.path] for p, image in of_patients if image.path in seen} if seen else {}


def _kind_of_score(card: Scorecard) -> str:
    exposures = _exposures(card)
    if len(exposures) <= card.cohort.patient_of_image.max():
        return ""
    return f"{' and '.join(sorted(set(exposures.values())))} score"
