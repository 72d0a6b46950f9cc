"""A screening study's figures, each against a plain calculation on its exams."""

import base64
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import (
    average_precision_score,
    confusion_matrix,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)

import mammo_retina as mr
from mammo_retina.datasets.import_flow import ImportFlow, write_import_flow
from mammo_retina.domain.result import Status
from mammo_retina.evaluation.intervals import Method
from mammo_retina.model_files.breast import BreastHead
from mammo_retina.model_files.seen import Exposure
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.reporting.summary import summary_page
from mammo_retina.workflows.result_origin import Origin
from mammo_retina.workflows.saved_results import SavedResults
from mammo_retina.workflows.scoring import Evaluation, assess, check_scoring
from tests.evaluation.cases import mark, predictions, scored, view

BOX = (0, 0, 10, 10)
COLUMNS = ["recalled", "weight", "age", "vendor", "kind", "density"]


def women(count=240):
    """A row for each exam, whose cancer is on the left. The scores are rounded, so some tie."""
    random = np.random.default_rng(0)
    sick = np.arange(count) < count // 6
    left, right = (1 / (1 + np.exp(random.normal(2 - 2 * s, size=count))) for s in (sick, 0))
    return pd.DataFrame(
        {
            "sick": sick,
            "L": left.round(2),
            "R": right.round(2),
            "score": np.maximum(left, right).round(2),
            "recalled": (random.random(count) < np.where(sick, 0.75, 0.15)).astype(int),
            "weight": random.integers(1, 4, count),
            "age": np.append(random.integers(45, 70, count - 2), [81, 83]),
            "vendor": np.where(np.arange(count) % 20, "GE", "Fuji"),
            "kind": np.where(sick, random.choice(["Interval", "Screen"], count), ""),
            "density": random.choice(["B", "C"], count),
        }
    )


EXAMS = women()


def views_of(exams):
    """Only the left row has the recall."""
    for number, exam in enumerate(exams.to_dict("records")):
        cells = {name: str(exam[name]) for name in COLUMNS}
        for side, own in (("L", cells), ("R", cells | {"recalled": "0"})):
            image = view(number, side, boxes=None, cancer=exam["sick"] and side == "L", **own)
            yield replace(image, density="ABCD".index(exam["density"]) + 1), exam[side]


def assessed(pairs, **options):
    images, options = [image for image, _ in pairs], ScoringOptions(**options)
    check_scoring(images, options)
    return assess(images, [predictions(pairs)], options)


def study(exams=EXAMS, **options):
    return Evaluation(assessed(list(views_of(exams)), **options), {})


def rates(called, exams=EXAMS):
    (tn, fp), (fn, tp) = confusion_matrix(exams.sick, called)
    return {
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "recall_rate": (tp + fp) / len(exams),
        "ppv": tp / max(tp + fp, 1),
        "detection_rate": tp / len(exams),
    }


@pytest.fixture(scope="module")
def evaluation():
    return study(reader=("recalled",), cancer_threshold=0.4, by=("age", "vendor", "kind"))


def test_the_reader_and_the_model_at_her_operating_point(evaluation):
    ours, recalled = evaluation.metrics["screening"]["readers"]["recalled"], EXAMS.recalled == 1
    hers, points = rates(recalled), {t: rates(EXAMS.score >= t) for t in EXAMS.score.unique()}
    threshold = min(t for t in points if points[t]["specificity"] >= hers["specificity"])
    as_sensitive = [p for p in points.values() if p["sensitivity"] >= hers["sensitivity"]]
    model = points[threshold] | {"specificity": max(p["specificity"] for p in as_sensitive)}
    for name in hers:
        figures = ours[name], ours[f"model_{name}"], ours[f"{name}_difference"]
        assert figures == pytest.approx((hers[name], model[name], model[name] - hers[name]))
    found = pd.crosstab(recalled[EXAMS.sick], EXAMS.score[EXAMS.sick] >= threshold)
    names = ("neither", "model_only", "reader_only", "both")
    assert [ours[f"found_by_{name}"] for name in names] == found.to_numpy().ravel().tolist()
    assert (ours["threshold"], ours["chosen_on_scored_data"]) == (threshold, True)
    exact = binomtest(int(recalled[EXAMS.sick].sum()), 40).proportion_ci()
    assert ours["sensitivity_interval"] == pytest.approx(list(exact))


def test_triage_and_added_recalls_never_divide_tied_exams(evaluation):
    screening, recalled = evaluation.metrics["screening"], EXAMS.recalled == 1
    for share in (0.3, 0.5, 0.7):
        cleared = EXAMS.score.rank(method="max") <= share * len(EXAMS)
        ours = screening["triage"][str(share)]
        assert ours["cancers_missed"] == pytest.approx(cleared[EXAMS.sick].mean())
        assert ours["workload_saved"] == pytest.approx(cleared.mean())
    for share in (0.01, 0.02, 0.05):
        top = EXAMS.score.rank(method="max", ascending=False) <= share * len(EXAMS)
        ours, both = screening["readers"]["recalled"]["added"][str(share)], rates(top | recalled)
        assert ours["added_cancers"] == (top & ~recalled & EXAMS.sick).sum()
        for name in ("sensitivity", "recall_rate"):
            gain = both[name] - rates(recalled)[name]
            assert (ours[name], ours[f"{name}_gain"]) == pytest.approx((both[name], gain))


def test_a_threshold_that_was_chosen_beforehand(evaluation):
    ours, called = evaluation.metrics["cancer"]["exam"]["at_threshold"], EXAMS.score >= 0.4
    assert {name: ours[name] for name in rates(called)} == pytest.approx(rates(called))
    assert ours["npv"] == pytest.approx(1 - EXAMS.sick[~called].mean())
    assert (ours["true_positives"], ours["chosen_on_scored_data"]) == (sum(called[:40]), False)


def test_an_exam_takes_its_unlabelled_breast_too_but_not_on_the_correct_side():
    pairs = [
        (replace(image, cancer=None) if number < 80 and number % 2 else image, score)
        for number, (image, score) in enumerate(views_of(EXAMS))
    ]
    exam = scored(pairs)["cancer"]["exam"]
    assert (exam["auc"], exam["is_fair"]) == (
        pytest.approx(roc_auc_score(EXAMS.sick, EXAMS.score)),
        True,
    )
    strict = roc_auc_score(EXAMS.sick, EXAMS.L.where(EXAMS.sick, EXAMS.score))
    assert exam["correct_side"]["auc"] == pytest.approx(strict)


def test_cancers_with_one_breast_make_every_exam_figure_say_that_it_is_unfair():
    pairs = [pair for number, pair in enumerate(views_of(EXAMS)) if number >= 80 or number % 2 == 0]
    assessment = assessed(pairs, reader=("recalled",), cancer_threshold=0.4)
    evaluation, why = Evaluation(assessment, {}), "would get an exam AUC of 0.33"
    assert evaluation.metrics["cancer"]["exam"]["chance_auc"] == pytest.approx(1 / 3)
    tables = re.findall("<caption>.*?</div>", summary_page(assessment, [], {"version": ""}))
    assert len(tables) > 8
    assert all((why in table) == ("breast" not in table.partition("</")[0]) for table in tables)
    for figure in (evaluation.plot_triage(), evaluation.plot_roc(cases="exam")):
        assert why in figure.texts[0].get_text().replace("\n", " ")
    assert list(evaluation.plot_roc().curves) == ["model"]


def test_weights_give_the_figures_of_repeated_rows():
    options = {"reader": ("recalled",), "cancer_threshold": 0.4}
    weighted = study(weight="weight", **options).table
    repeated = study(EXAMS.loc[EXAMS.index.repeat(EXAMS.weight)], **options).table
    assert len(weighted) > 100
    pd.testing.assert_series_equal(weighted["value"], repeated["value"])
    assert (weighted["positives"].max(), repeated["positives"].max()) == (
        40,
        EXAMS.weight[:40].sum(),
    )


def test_weights_give_the_lesions_figures_of_repeated_rows():
    def figures(repeats, **options):
        pairs = [
            (view(f"{n}-{copy}", boxes=[BOX] * exam.sick, weight=str(exam.weight)), marks)
            for n, exam in enumerate(EXAMS[20:80].itertuples())
            for marks in [[mark(BOX, exam.L + n / 1e4)]]
            for copy in range(repeats(exam))
        ]
        return Evaluation(assessed(pairs, **options), {}).table["value"]

    weighted = figures(lambda _: 1, weight="weight")
    pd.testing.assert_series_equal(weighted, figures(lambda exam: exam.weight))


def test_a_prevalence_gives_the_ppv_of_bayes_rule():
    exam = study(prevalence=0.007, cancer_threshold=0.4).metrics["cancer"]["exam"]
    plain = rates(EXAMS.score >= 0.4)
    true, false = 0.007 * plain["sensitivity"], 0.993 * (1 - plain["specificity"])
    assert exam["at_threshold"]["ppv"] == pytest.approx(true / (true + false))
    weights = np.where(EXAMS.sick, 0.007 / 40, 0.993 / 200)
    expected = average_precision_score(EXAMS.sick, EXAMS.score, sample_weight=weights)
    assert exam["average_precision"] == pytest.approx(expected)
    means = exam["share_with_cancer"], exam["mean_score"]
    assert means == pytest.approx((0.007, weights @ EXAMS.score))


def test_a_prevalence_moves_a_saved_runs_scores_as_it_would_the_models():
    def saved(prevalence):
        logit = BreastHead({}, 3, prevalence).logit({})
        (exam,) = predictions([(view(1), expit(logit))]).exams
        return SavedResults.of_run("run", [replace(exam, prevalence=prevalence)], Origin())

    (moved,), (direct,) = (s.images.values() for s in (saved(0.007).at_prevalence(0.2), saved(0.2)))
    assert moved.cancer_score == pytest.approx(direct.cancer_score)
    assert saved(None).at_prevalence(0.2).images == saved(None).images


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        ({"recalled": "4"}, {"reader": ("recalled",)}, r"recalled \(4\) is not 1, 0 or empty"),
        ({"weight": 0}, {"weight": "weight"}, "is not above 0"),
        ({"weight": ""}, {"weight": "weight"}, "needs one weight"),
        ({}, {"reader": ("nobody",)}, "has no column nobody"),
        ({}, {"by": ("vendor:1,2",)}, "is not a number"),
        ({"sick": False}, {"prevalence": 0.01}, "with cancer and without"),
    ],
)
def test_a_column_that_cannot_be_used_is_refused(cells, options, cause):
    with pytest.raises(mr.InputError, match=cause):
        study(EXAMS[38:42].assign(**cells), **options)


def test_numbers_get_bands_and_kinds_of_cancer_get_all_negatives(evaluation):
    by = evaluation.metrics["cancer"]["exam"]["by"]
    assert list(by["age"]) == ["under 50", "50 to 54", "55 to 59", "60 to 64", "65 and over"]
    assert list(by["kind"]) == ["interval", "screen"]
    for ours, chosen in (
        (by["age"]["50 to 54"], EXAMS.age.between(50, 54)),
        (by["kind"]["interval"], EXAMS.kind != "Screen"),
    ):
        assert ours["auc"] == pytest.approx(roc_auc_score(EXAMS.sick[chosen], EXAMS.score[chosen]))
    assert "brier_score" not in by["kind"]["interval"]


def test_a_handful_has_no_auc_or_curve_and_a_band_is_no_rare_value(evaluation):
    assert list(evaluation.plot_roc("vendor").curves) == ["vendor GE"]
    assert list(evaluation.plot_roc("density").curves) == ["density B", "density C"]
    assert re.search(r"vendor Fuji +2 +22( +-){3} +too few cases", repr(evaluation))
    page = summary_page(assessed(list(views_of(EXAMS)), by=("age:80",)), [], {"version": ""})
    assert "<th>Age 80 and over</th><td>0</td><td>4</td><td><small>too few cases" in page


def test_the_points_of_the_curves_are_scikit_learns(evaluation):
    def points(figure):
        return pd.DataFrame(figure.points()).set_index("threshold")

    false, true, thresholds = roc_curve(EXAMS.sick, EXAMS.score, drop_intermediate=False)
    roc, triage = points(evaluation.plot_roc(cases="exam")), points(evaluation.plot_triage())
    expected = pd.DataFrame({"false_positive_rate": false, "sensitivity": true}, thresholds)
    assert roc[expected.columns].to_numpy() == pytest.approx(expected.loc[roc.index].to_numpy())
    area = np.trapezoid(roc.sensitivity, roc.false_positive_rate)
    assert area == pytest.approx(roc_auc_score(EXAMS.sick, EXAMS.score))
    for threshold, point in triage.iterrows():
        cleared = EXAMS.score < threshold
        shares = cleared.mean(), cleared[EXAMS.sick].mean()
        assert (point.workload_saved, point.cancers_missed) == pytest.approx(shares)
    labels, scores = [*EXAMS.sick, *[False] * 240], [*EXAMS.L, *EXAMS.R]
    precision, _, thresholds = precision_recall_curve(labels, scores)
    ours = points(evaluation.plot_precision_recall()).ppv.iloc[1:]
    assert ours.tolist() == pytest.approx(
        pd.Series(precision[:-1], thresholds)[ours.index].tolist()
    )


@pytest.mark.parametrize(("more", "fewer"), [(4, 0), (5, 0), (7, 1), (8, 0), (16, 4)])
def test_few_discordant_lesions_are_significant_only_as_in_the_exact_test(more, fewer):
    def marks(missed):
        return [[mark(BOX, 0.9)] * (patient not in missed) for patient in range(60)]

    truth = [view(patient, boxes=[BOX]) for patient in range(60)]
    pairs = list(zip(truth, marks(range(fewer)), strict=True))
    comparison = scored(pairs, marks(range(fewer, fewer + more)))["comparison"]
    ours, exact = comparison["operating_point"]["sensitivity"], binomtest(more, more + fewer)
    assert (ours["p_value"] < 0.05) == (exact.pvalue < 0.05) == (ours["interval"][0] > 0)


def test_the_interval_of_a_count_is_garwoods():
    """Ten events, as in any table of Poisson limits."""
    assert Method(100, 1e9).interval(10, 10) == pytest.approx((4.795, 18.390), abs=1e-3)


def test_the_flow_accounts_for_every_file_row_and_exam():
    pairs = [
        (view(1, "L", boxes=None, cancer=True, read="1"), 0.9),
        (view(1, "R", boxes=None), 0.1),
        (view(2, boxes=None, cancer=False, read="0"), 0.2),
        (view(3, boxes=None, cancer=False), 0.2),
        (view(4, boxes=None, cancer=False), Status.UNSUITABLE),
        (view(5, boxes=None), 0.2),
        (view(6, boxes=None, cancer=True), 0.2),
    ]
    imported = ImportFlow(9, {"a copy": 2}, 6, {"no exam": 1}, 6, {"no row": 1}, 7, {"no row": 2})
    model = predictions(pairs, seen={pairs[-1][0].path: Exposure.TRAINING})
    images, options = [image for image, _ in pairs], ScoringOptions(reader=("read",))
    flow = Evaluation(assess(images, [model], options, [imported]), {}).metrics["flow"]
    assert [[*stage["counts"].values()] for stage in flow] == [
        [9, 6],
        [6, 6, 7, 7],
        [5, 5],
        [3, 1, 3, 1],
        [2, 1],
    ]
    one = {"exams": 1, "breasts": 1}
    assert [[*stage["excluded"].values()] for stage in flow[1:]] == [
        [{"files": 2}, {"rows": 1}],
        [{"exams": 1, "breasts": 2}],
        [one, one, {"images": 1}],
        [{"exams": 1}],
    ]
    assert list(flow[2]["excluded"]) == ["no row"]


def test_a_comparison_from_tables_to_its_summary(tmp_path):
    exams, table, folder = EXAMS.reset_index(names="patient_id"), tmp_path / "t.csv", tmp_path / "o"
    rows = exams.assign(path=exams.patient_id.astype(str) + ".png", side="L", cancer=exams.sick)
    rows[["path", "patient_id", "side", "cancer", "recalled"]].to_csv(table, index=False)
    write_import_flow(table, ImportFlow(243, {"a copy of another file": 3}))
    scores = {s: rows[["patient_id", "side"]].assign(score=rows[s]) for s in "LR"}
    printed = repr(mr.evaluate(table, scores=scores, reader="Recalled", output_dir=folder))
    page = (folder / "summary.html").read_text()
    first, second = (roc_auc_score(EXAMS.sick, EXAMS[side]) for side in "LR")
    answer = f"Against R, its AUC was higher: {first:.3f} versus {second:.3f}"
    places = [page.index(text) for text in (answer, "<caption>Table 1. The scored", "Contents")]
    assert places == sorted(places)
    for change in (answer, "its Brier score was lower", "its share of cancers missed was lower"):
        assert change in printed
    assert set(re.findall('href="#(.*?)"', page)) == set(re.findall('<h2 id="(.*?)"', page))

    files = re.findall('download="(.*?)" href="data:.*?base64,(.*?)"', page)
    saved = {name: base64.b64decode(content) for name, content in files}
    names = ["roc", "flow", "precision_recall", "calibration", "roc_exams", "triage"]
    assert list(saved) == [f"{name}.{suffix}" for name in names for suffix in ("svg", "pdf")]
    assert b"3 files: a copy of another file" in saved["flow.svg"]
    assert b"reader (recalled): sensitivity" in saved["roc_exams.svg"]
    for name in set(names) - {"flow"}:
        assert f"L: AUC {first:.3f} (0.".encode() in saved[f"{name}.svg"]
        assert saved[f"{name}.pdf"] == (folder / f"{name}.pdf").read_bytes()
        assert set(pd.read_csv(folder / "curves" / f"{name}.csv")["curve"]) == {"L", "R"}
