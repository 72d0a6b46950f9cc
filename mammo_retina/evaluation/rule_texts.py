"""In words, each rule that an assessment's figures rest on."""

from collections.abc import Sequence

from mammo_retina.evaluation.assessment import Assessment
from mammo_retina.evaluation.bootstrap import MANY_PATIENTS, RESAMPLES, RESAMPLES_OF_MANY
from mammo_retina.evaluation.groups import CLASS, MAX_RESAMPLED_GROUPS
from mammo_retina.evaluation.intervals import MIN_PATIENTS
from mammo_retina.evaluation.scorecard import Rules, Scorecard

CHOSEN_HERE = "chosen on the scored data, so it may do less well on new exams"


def rules_of(assessment: Assessment) -> dict[str, str]:
    rules = {"seen_patients": _seen_rule(assessment)}
    if with_auc := assessment.cards_with("cancer.exam"):
        rules |= _cancer_rules(with_auc) | _screening_rules(assessment.rules)
    if with_froc := assessment.cards_with("froc"):
        rules |= _mark_rules(with_froc[0]) | _class_rule(with_froc[0])
    if assessment.rules.is_weighted:
        rules["weights"] = (
            f"{weighting_in_words(assessment.rules)} An exam's breasts, images and lesions share "
            "its weight. Every figure, curve and interval is weighted, and no count is. Patients "
            "who are scored apart are not weighted."
        )
    rules["groups"] = (
        "A group holds the images that have its value, on a lesion or else on the image, and "
        "their breasts and exams. Those without a value are 'unknown'. In a group's FROC, a mark "
        "on a lesion outside the group is neither a hit nor false, and its images' false marks "
        "all count. A column of many numbers is cut into bands. In a column that only cancers "
        "have, each kind is set against all the cases without cancer."
    )
    rules["intervals"] = (
        f"95 %, with the variance from {RESAMPLES:,} bootstrap samples of each group's patients "
        f"({RESAMPLES_OF_MANY} above {MANY_PATIENTS:,} patients). An AUC has Newcombe's score "
        "interval, widened where the samples vary more than it assumes. A proportion has Korn "
        "and Graubard's interval, which for independent cases is Clopper and Pearson's, and a "
        f"mean has a gamma interval. A figure that rests on fewer than {MIN_PATIENTS} patients "
        "(with a lesion, with cancer, without, or beyond a threshold that the data set) gets "
        f"none, nor does a column of over {MAX_RESAMPLED_GROUPS} groups. Bands are pointwise."
    )
    if assessment.others or assessment.rules.readers:
        rules["comparison"] = (
            "The first model minus each later one, or a model minus a reader, on the cases that "
            "all of them scored. Each bootstrap sample serves both. The interval and the two-sided "
            "p-value are from Student's t. For a proportion or an AUC, one patient is added in "
            "favour of each side, after Bonett and Price. Nothing is adjusted for the number of "
            "comparisons."
        )
    return rules


def weighting_in_words(rules: Rules) -> str:
    """A sentence, or nothing if the cohort is not weighted."""
    how = [f"by the column {rules.weight}"] if rules.weight else []
    if rules.prevalence:
        how.append(f"to {1000 * rules.prevalence:.4g} cancers in 1,000 exams")
    return f"Exams are weighted {', and then '.join(how)}." if how else ""


def _screening_rules(rules: Rules) -> dict[str, str]:
    given = "No threshold was given beforehand."
    if rules.cancer_threshold is not None:
        given = (
            f"The cancer threshold of {rules.cancer_threshold:g} was given beforehand, and holds "
            "for every model: a score from there on is positive."
        )
    texts = {
        "thresholds": (
            f"{given} Any other cancer threshold (for 90 % sensitivity or specificity, a reader's "
            f"operating point, or a share of the exams) is {CHOSEN_HERE}. Its intervals choose it "
            "anew in each bootstrap sample."
        ),
        "triage": (
            "The lowest-scored exams are cleared unread, up to a share of all exams. Tied exams "
            "are all cleared or all read. Every cancer among them counts as missed, whether or "
            "not a reader found it."
        ),
    }
    if rules.readers:
        texts["readers"] = (
            "An exam is recalled if any of its rows is. The model's sensitivity, recall rate, PPV "
            "and detection rate, and the cancers that each finds alone, are at the lowest "
            "threshold with at least her specificity. Its specificity is the highest with at "
            "least her sensitivity, and differs significantly from hers only if its sensitivity "
            "does too. The top 1, 2 and 5 % are of all exams, recalled or not."
        )
    return texts


def _seen_rule(assessment: Assessment) -> str:
    rule = (
        "Patients that a model was trained or tuned on, known by their IDs or by an image's "
        "pixels, are scored apart. If that is everyone, the score is titled a training or "
        "validation score."
    )
    unknown = [c.predictions.name for c in assessment.cards if c.predictions.seen is None]
    return f"{rule} It is not known whom {' or '.join(unknown)} has seen." if unknown else rule


def _cancer_rules(cards: Sequence[Scorecard]) -> dict[str, str]:
    by_mass = (
        "its mass score, for want of a cancer score: the mean over its analysed views of the best "
        "mass's score, whatever the threshold. A view without one counts lowest"
    )
    score = "its cancer score"
    if names := [card.name for card in cards if card.predictions.ranked_by == "mass_score"]:
        mixed = f"{score} or, for {' and '.join(names)}, by {by_mass}"
        score = by_mass if len(names) == len(cards) else mixed
    if names := [card.name for card in cards if card.predictions.ranked_by == "mark_score"]:
        by_marks = "its mark score, which is the mass score over marks of any class"
        mixed = f"{score}. For {' and '.join(names)}, without a mass class, it is {by_marks}"
        score = f"{by_marks}, for want of a mass class" if len(names) == len(cards) else mixed
    return {
        "breasts": (
            f"A breast is ranked by {score}. It has cancer if any of its rows says so. One without "
            "a label, or without a score, is left out and counted. An image of unknown side is a "
            "breast of its own."
        ),
        "exams": (
            "An exam has cancer if a labelled breast has, and takes the highest score of all its "
            "breasts. If a labelled breast has no score, the exam is left out. A model that scores "
            "whole exams gives the score itself. On the correct side, an exam with cancer takes "
            "only the score of the breast with cancer; random scores then get an AUC of 1/3 if "
            "exams have two breasts."
        ),
        "auc": (
            "The probability that a case with cancer outscores one without, with ties as a half. "
            "Sensitivity at 90 % specificity is the highest that a threshold gives with at least "
            "that specificity, and likewise the reverse; nothing is interpolated. Average "
            "precision is the area under the precision-recall curve, in steps."
        ),
        "calibration": (
            "Up to 10 bins of equal weight, by score. The Brier score is the mean squared "
            "difference between score and label. Neither is given for scores outside 0 to 1."
        ),
    }


def _mark_rules(card: Scorecard) -> dict[str, str]:
    rules = card.rules
    dropped = f" Marks below {rules.lowest_score:g} were dropped." if rules.drops_marks else ""
    return {
        "hits": (
            f"A mark hits a lesion by the rule '{rules.hit}'. In score order, each mark claims the "
            f"free lesion that it overlaps most; a second mark on one lesion is false.{dropped}"
        ),
        "ignored_regions": (
            "A mark whose centre lies in an ignored region, and which hits no lesion, is neither a "
            "hit nor false."
        ),
        "froc": (
            "Tied scores form one point. Sensitivity is that of the last point at or below the "
            "rate of false positives per image, with no interpolation; past the end of a table "
            "that may have been cut at a threshold, it is a lower bound. Images with a label but "
            "no box columns are left out."
        ),
        "either_view": (
            "A lesion counts once, and is found if it is hit in any view. False marks stay per "
            "image. lesion_id pairs the views. Without it, a breast with at most one lesion in "
            "each view has one lesion, and the lesions of other breasts stay unpaired."
        ),
        "not_analysed": (
            "The lesions of a failed or unsuitable image count as missed. The image is no normal, "
            "and does not count towards false positives per image."
        ),
        "normals": (
            "A normal image has no box, no cancer, no other finding and no BI-RADS of 3 or more. "
            "A normal exam has only normal images, none of which failed."
        ),
        "map": f"Pascal VOC's all-point average precision, at an IoU of {rules.map_iou:g} or more.",
    }


def _class_rule(card: Scorecard) -> dict[str, str]:
    if CLASS not in card.grouping.of_lesions:
        return {}
    whose = "of any class, since any may hit" if card.rules.hit.ignore_classes else "of that class"
    return {"classes": f"A class has its own lesions and, on every image, the false marks {whose}."}
