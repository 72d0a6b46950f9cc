import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score, roc_curve

from mammo_retina.domain.result import Status
from mammo_retina.evaluation.bootstrap import Bootstrap
from mammo_retina.evaluation.ranking import Scores
from mammo_retina.evaluation.roc import auc, breast_auc, roc_estimates
from tests.evaluation.cases import mark, scored, view

BOX = (0, 0, 10, 10)
# DeLong, DeLong and Clarke-Pearson, Biometrics 44:837 (1988), as in the SAS/STAT guide to PROC
# LOGISTIC: albumin and the K-G score of the 12 patients whom surgery did not help, and 31 others.
ALBUMIN = """3.0 2.8 0.9 2.5 3.6 4.2 4.0 3.0 3.3 1.7 2.9 2.8
    3.2 3.9 3.2 1.6 3.8 3.7 3.2 3.8 4.1 3.6 4.3 2.3 3.5 3.8 4.5 3.7 3.1 4.1 4.3 4.3 3.2 2.6 3.7 3.3
    4.2 3.5 2.1 4.0 3.3 3.7 3.6"""
K_G_SCORE = (
    "10 6 5 8 4 4 6 8 6 7 9 8  5 3 3 5 5 6 4 6 5 5 4 6 6 7 5 5 6 6 5 4 5 6 5 7 6 5 7 7 6 5 5"
)


def breasts(labels, scores, **more):
    labelled = [view(n, boxes=None, cancer=bool(label)) for n, label in enumerate(labels)]
    return scored(list(zip(labelled, scores, strict=True)), **more)


def random_breasts(seed, count=200):
    """The scores are rounded, so that many are tied."""
    random = np.random.default_rng(seed)
    labels = random.random(count) < 0.3
    return labels, (1 / (1 + np.exp(random.normal(1 - 1.5 * labels)))).round(seed % 3 + 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_are_scikit_learns(seed):
    labels, scores = random_breasts(seed)
    ours = breasts(labels, scores)["cancer"]["breast"]
    false_rate, sensitivity, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert ours["auc"] == pytest.approx(roc_auc_score(labels, scores))
    assert auc(labels, scores) == pytest.approx(ours["auc"])
    assert ours["sensitivity_at_90_specificity"] == sensitivity[false_rate <= 0.1 + 1e-9].max()
    assert ours["specificity_at_90_sensitivity"] == 1 - false_rate[sensitivity >= 0.9].min()
    assert ours["average_precision"] == pytest.approx(average_precision_score(labels, scores))
    assert ours["brier_score"] == pytest.approx(brier_score_loss(labels, scores))
    observed, means = calibration_curve(labels, scores, n_bins=10, strategy="quantile")
    assert [one["observed"] for one in ours["calibration"]] == pytest.approx(observed)
    assert [one["mean_score"] for one in ours["calibration"]] == pytest.approx(means)


def test_each_resample_has_scikit_learns_auc_of_the_patients_drawn():
    labels, scores = random_breasts(0)
    cases = Scores(scores, np.arange(200) // 4)
    ours = roc_estimates(cases[labels], cases[~labels], Bootstrap.of(cases.patients, 20))[0]
    random = np.random.default_rng(0)
    for sample in ours.samples:
        drawn = (4 * random.integers(50, size=50)[:, None] + np.arange(4)).ravel()
        assert sample == pytest.approx(roc_auc_score(labels[drawn], scores[drawn]))
    assert len(ours.samples) == 20


def test_delongs_published_example():
    """Their intervals are symmetric and use no t, so what compares is the standard errors."""
    albumin, k_g_score = (np.array(text.split(), float) for text in (ALBUMIN, K_G_SCORE))
    sick, patients = np.arange(43) < 12, np.arange(43)
    first, second = (
        roc_estimates(cases[sick], cases[~sick], Bootstrap.of(patients))[0]
        for cases in (Scores(-albumin, patients), Scores(k_g_score, patients))
    )
    figures = first, second, first - second
    assert [one.value for one in figures] == pytest.approx([0.7366, 0.7258, 0.0108], abs=5e-5)
    errors = [np.nanstd(one.samples) for one in figures]
    assert errors == pytest.approx([0.0927, 0.1028, 0.0953], rel=0.06)
    assert (first - second).p_value == pytest.approx(0.9102, abs=0.02)


def test_a_clear_difference_has_a_small_p_value_and_none_has_1():
    labels, scores = random_breasts(1)
    better = breasts(labels, labels * 1.0, other=list(scores))["comparison"]["cancer"]["breast"]
    same = breasts(labels, scores, other=list(scores))["comparison"]["cancer"]["breast"]
    assert better["p_value"] < 0.001
    assert (same["difference"], same["p_value"]) == (0, 1)
    assert same["interval"] == pytest.approx([0, 0], abs=0.025)


def test_a_perfect_score_keeps_its_doubt_and_a_few_patients_get_no_interval():
    def interval(each):
        return breasts([0, 1] * each, [0, 1] * each)["cancer"]["breast"]["interval"]

    low, high = interval(10)
    # Hanley and McNeil's variance at the lower end puts the estimate 1.96 standard errors away.
    q1, q2 = low / (2 - low), 2 * low**2 / (1 + low)
    variance = (low * (1 - low) + 9 * (q1 - low**2) + 9 * (q2 - low**2)) / 100
    assert (low + 1.959964 * variance**0.5, high) == pytest.approx((1, 1))
    assert interval(4) == [None, None]


def test_without_a_cancer_score_the_mean_of_the_views_best_marks_ranks():
    pairs = [
        (view(1, name="CC", cancer=True), [mark(BOX, 0.9), mark(BOX, 0.8)]),
        (view(1, name="MLO"), []),
        (view(2, cancer=False), [mark(BOX, 0.5)]),
        (view(3, cancer=False), [mark(BOX, 0.4)]),
    ]
    metrics = scored(pairs)
    assert (metrics["cancer"]["ranked_by"], metrics["cancer"]["breast"]["auc"]) == (
        "mass_score",
        0.5,
    )
    assert any("mass score" in caveat for caveat in metrics["caveats"])
    best = {image.path: max((m.score for m in marks), default=0) for image, marks in pairs}
    assert breast_auc([image for image, _ in pairs], best) == 0.5


def test_an_exam_takes_its_highest_breast_and_needs_a_score_for_each_labelled_one():
    metrics = scored(
        [
            (view(1, "L", cancer=True), 0.2),
            (view(1, "R", cancer=False), 0.6),
            (view(1, "L", cancer=False, study="prior"), 0.7),
            (view(2, "L", cancer=False), 0.5),
            (view(2, "R"), 0.9),
            (view(3, "L", cancer=True), Status.FAILED),
            (view(3, "R", cancer=False), 0.1),
        ]
    )
    exam, breast = metrics["cancer"]["exam"], metrics["cancer"]["breast"]
    assert (exam["positives"], exam["negatives"], exam["without_score"], exam["auc"]) == (
        1,
        2,
        1,
        0,
    )
    assert (breast["positives"], breast["negatives"], breast["auc"]) == (1, 4, 0.25)
    counts = ("breasts_without_score", "breasts_without_label", "partly_labelled_exams")
    assert [metrics["cohort"][name] for name in counts] == [1, 1, 1]


def test_a_breast_is_unknown_only_if_no_view_has_a_value():
    pairs = [
        (view(1, name="CC", cancer=True, site="A"), 0.9),
        (view(1, name="MLO", cancer=True, site=""), 0.9),
        (view(2, cancer=False, site="a"), 0.1),
        (view(3, cancer=False, site=""), 0.1),
    ]
    groups = scored(pairs, by=("site",))["cancer"]["breast"]["by"]["site"]
    sizes = {name: (group["positives"], group["negatives"]) for name, group in groups.items()}
    assert sizes == {"a": (1, 1), "unknown": (0, 1)}
