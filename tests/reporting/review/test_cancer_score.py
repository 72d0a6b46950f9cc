"""Studying the errors of a cancer score, with labels and no boxes."""

import json
from dataclasses import replace

import pytest
from selenium.webdriver.common.keys import Keys

from mammo_retina import evaluate
from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.domain.result import Status
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.model_files.seen import Exposure
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.workflows.review_page import write_review_page
from mammo_retina.workflows.scoring import Evaluation, assess
from tests.reporting.review.builders import exams_of, mark, write_breast, write_images, write_truth

# The side with cancer; two models' scores for the right and the left breast; and a reader's recall.
STUDY = {
    "buried": ("L", (0.99, 0.27), (1, 9), 1),
    "plain": ("R", (0.9, 0.1), (8, 2), 1),
    "edge": ("R", (0.5, 0.004), (7, 0), 0),
    "lost": ("L", (0.2, 0.3), (-1, -2), 1),
    "alarm": ("", (0.15, 0.7), (3, 6), 0),
    "clear": ("", (0.05, 0.25), (-3, 2.5), 0),
    "worry": ("", (0.12, 0.11), (-4, -5), 1),
}


def write_study(folder, **options):
    """Only the files of one woman are at hand. Returns the page and the metrics."""
    tables = {"truth": ["path,patient_id,side,view,cancer,dr_lee,weight"]}
    tables |= {name: ["patient_id,side,score"] for name in ("one", "two")}
    for weight, (name, (cancer, one, two, recall)) in enumerate(STUDY.items(), start=1):
        for at, side in enumerate("RL"):
            row = f"{name}_{side}.png,{name},{side},CC,{int(side == cancer)},{recall},{weight}"
            tables["truth"].append(row)
            tables["one"].append(f"{name},{side},{one[at]}")
            tables["two"].append(f"{name},{side},{two[at]}")
    for side in "RL":
        write_breast(folder / f"buried_{side}.png")
    tables["exams"] = ["patient_id,score", *(f"{name},{len(name) / 10}" for name in STUDY)]
    files = {n: write_truth(folder, "\n".join(rows), f"{n}.csv") for n, rows in tables.items()}
    scores = {name: files[name] for name in options.pop("models", ("one", "two"))}
    evaluate(files["truth"], scores=scores, output_dir=folder / "out", report=True, **options)
    return folder / "out" / "report.html", json.loads((folder / "out/metrics.json").read_text())


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), cancer_threshold=0.5, reader="dr_lee")


def counts(page):
    return page.texts("#roc .link, #roc p")


def as_shown(point):
    return [
        f"{point['true_positives']} of {point['positives']} cancers found",
        f"Sensitivity {point['sensitivity']:.0%}",
        f"{point['false_positives']} of {point['negatives']} false alarms",
        f"Specificity {point['specificity']:.0%}",
    ]


def test_breasts_are_listed_by_how_wrong_their_score_is_and_open_on_that_breast(open_page, study):
    page = open_page(study[0])
    assert page.texts(".exam :is(.title, .score)")[:2] == ["buried", "0.99"]
    assert page.texts(".exam .summary")[0].startswith("Cancer L 0.27")
    assert page.find("#amber").text == "Amber: the score reaches the threshold"
    assert page.texts(".score.above") == ["0.99", "0.90", "0.70", "0.50"]

    page.click("#show-cancers")
    assert page.texts(".exam .title") == ["buried L", "lost L", "edge R", "plain R"]
    assert page.texts(".exam .score") == ["0.27", "0.30", "0.50", "0.90"]
    assert page.texts(".exam .summary")[::2] == [
        "Cancer, missed · two: 9.00 · dr_lee: recall",
        "Cancer, found · two: 7.00 · dr_lee: no recall",
    ]
    assert (page.text("#exam-title"), page.text(".active .caption strong")) == ("buried", "L CC")
    assert page.text("#breasts .studied").endswith("Truth: cancer · two: 9.00")
    assert max(page.greys(page.middle(".active"))) > 100
    # Looking at her other breast does not lose the place in the list.
    page.press("vj")
    assert (page.text("#exam-title"), page.text(".active .caption strong")) == ("lost", "L CC")
    assert "was not at hand" in page.text(".active p")

    page.choose("#filter", "healthy")
    assert page.texts(".exam .title")[:3] == ["buried R", "alarm L", "clear L"]
    assert (page.text("#exam-count"), page.text(".active .caption strong")) == (
        "10 breasts",
        "R CC",
    )
    page.press("j")
    page.reload()
    assert page.text('.exam[aria-current="true"] .title') == "alarm L"
    # The list has room on a small screen.
    _, top, _, bottom = page.edges("#worklist")
    assert top + 2 * 46 < bottom <= 625


def test_the_rocs_counts_are_those_of_the_metrics_and_follow_the_threshold(open_page, study):
    page, cancer = open_page(study[0]), study[1]["cancer"]
    assert (page.value("#cancer-preset"), page.value("#cancer-threshold")) == (
        "Chosen beforehand",
        "0.5",
    )
    assert counts(page) == as_shown(cancer["breast"]["at_threshold"])
    assert counts(page)[::2] == ["2 of 4 cancers found", "2 of 10 false alarms"]
    aucs = [study[1]["models"][name]["cancer"]["breast"]["auc"] for name in ("one", "two")]
    assert page.texts("#roc-legend b")[:2] == [f"AUC {auc:.2f}" for auc in aucs]
    left, top, right, _ = page.edges("#roc-plot .curve:last-of-type")
    page.drag_by((left + (right - left) * 0.2, top), 0, 0)
    assert (page.value("#cancer-threshold"), counts(page)[0]) == ("0.27", "4 of 4 cancers found")
    page.find("#cancer-slider").send_keys(Keys.RIGHT)
    assert (page.value("#cancer-threshold"), counts(page)[0]) == ("0.3", "3 of 4 cancers found")
    page.choose("#cancer-preset", "At 90% specificity")
    assert counts(page)[1] == f"Sensitivity {cancer['breast']['sensitivity_at_90_specificity']:.0%}"
    page.choose("#cancer-preset", "At 90% sensitivity")
    assert counts(page)[3] == f"Specificity {cancer['breast']['specificity_at_90_sensitivity']:.0%}"

    page.type("#cancer-threshold", "0.5")
    page.click('[data-level="exam"]')
    page.reload()
    assert counts(page) == as_shown(cancer["exam"]["at_threshold"])
    reader = study[1]["screening"]["readers"]["dr_lee"]
    assert page.texts("#roc-legend b")[2] == "{sensitivity:.0%} / {specificity:.0%}".format(
        **reader
    )
    page.choose("#cancer-preset", "As specific as dr_lee")
    assert counts(page)[1] == f"Sensitivity {reader['model_sensitivity']:.0%}"
    page.choose("#cancer-preset", "Triage: clear 50%")
    missed = study[1]["screening"]["triage"]["0.5"]["cancers_missed"]
    assert counts(page)[1] == f"Sensitivity {1 - missed:.0%}" != "Sensitivity 100%"


def test_it_lists_where_another_model_or_a_reader_disagrees(open_page, study):
    page = open_page(study[0])
    assert page.texts("#roc-legend .link") == ["2 differ", "by exam"]
    page.click("#roc-legend .link")
    assert page.texts(".exam .title") == ["buried L", "buried R"]
    page.click("#roc-legend li:last-child .link")
    assert page.text('#roc [aria-pressed="true"]') == "Exams"
    assert page.texts(".exam .title") == ["lost", "edge", "alarm", "worry"]
    assert page.texts(".exam .summary")[0] == "Cancer, missed · dr_lee: recall · two: -1.00"
    page.click('[data-level="breast"]')
    assert page.value("#filter") == "cancers"


def test_the_page_and_the_summary_link_to_each_other(open_page, study):
    page = open_page(study[0])
    page.click("#summary-link")
    assert page.browser.current_url == study[0].with_name("summary.html").as_uri()
    assert page.find(".subtitle a").get_attribute("href") == study[0].as_uri()


def test_a_score_for_whole_exams_is_studied_by_exam_and_weighted_as_in_the_metrics(
    open_page, tmp_path
):
    options = {"models": ("exams", "one"), "weight": "weight", "cancer_threshold": 0.5}
    report, metrics = write_study(tmp_path, **options)
    page = open_page(report)
    assert not page.find('[data-level="breast"]').is_enabled()
    assert counts(page) == as_shown(metrics["cancer"]["exam"]["at_threshold"])
    assert counts(page)[:2] == ["2 of 4 cancers found", "Sensitivity 30%"]
    page.choose("#filter", "cancers")
    assert page.text("#exam-count") == "4 exams"


def test_seen_and_unscored_cancers_are_not_counted_and_marks_have_their_own_panel(
    open_page, tmp_path
):
    scores = {"found": 0.9, "seen": 0.8, "failed": None, "healthy": 0.1}
    rows = [f"{name}.png,{name},L,{int(name != 'healthy')}" for name in scores]
    table = write_truth(tmp_path, "\n".join(["path,patient_id,side,cancer", *rows]))
    outcomes = {n: {"candidates": [mark(0.9)], "cancer_score": s} for n, s in scores.items()}
    outcomes["failed"] = {"status": Status.FAILED, "reason": "it is cut short"}
    truth = read_annotations(table, check_images=False)
    exams = exams_of(write_images(tmp_path, outcomes), truth=truth)
    one = Predictions("one", exams, {tmp_path / "seen.png": Exposure.TRAINING})
    assessment = assess(truth, [one, replace(one, name="twin")], ScoringOptions())
    write_review_page(tmp_path, assessment, [table], ["mass"], [0.5, 0.5])
    breasts = Evaluation(assessment, {}).metrics["cancer"]["breast"]

    page = open_page(tmp_path / "report.html")
    assert counts(page)[0] == f"1 of {breasts['positives']} cancers found"
    assert page.text("#cancer-note").startswith("1 breast without a score")
    assert page.texts("#roc-legend .link") == ["0 differ"]
    page.choose("#filter", "cancers")
    assert page.texts(".exam .summary") == ["Cancer, no score", "Cancer, found · twin: 0.90"]
    page.click('[data-panel="marks"]')
    assert page.find("#amber").text == "Amber: a mark reaches the threshold"
    assert "found by one only" not in page.find("nav").text
    assert not page.find("#summary-link").is_displayed()
