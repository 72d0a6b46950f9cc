"""The page that `evaluate` writes."""

from dataclasses import replace

import pytest
from selenium.webdriver.common.keys import Keys

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.domain.result import Status
from mammo_retina.evaluation.froc import froc_curve
from mammo_retina.evaluation.matching import HitRule, match_all
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.reporting.review.report import PageScoring, Rival
from mammo_retina.workflows.review_page import write_review_page
from mammo_retina.workflows.scoring import assess
from tests.reporting.review.builders import (
    BOX,
    NEAR,
    OTHER,
    boxes_by_name,
    exams_of,
    mark,
    write_images,
    write_report,
    write_truth,
)

TABLE = """path,x1,y1,x2,y2,class_name,birads,density,patient_id,side,view,ignore
hit.png,40,100,80,150,mass,4,1,hit,LEFT,cc,
false.png,100,200,130,230,mass,,2,false,LEFT,cc,1
weak.png,40,100,80,150,mass,3,2,weak,LEFT,cc,
missed.png,40,100,80,150,mass,5,4,missed,LEFT,cc,
"""
INSIDE = (48, 110, 72, 140)
MARKS = {
    "hit": [mark(0.9, INSIDE)],
    "false": [mark(0.8, OTHER), mark(0.7)],
    "weak": [mark(0.6, OTHER), mark(0.31234567)],
    "missed": [],
}


def curve_of(table, found):
    return froc_curve(match_all(read_annotations(table), found, HitRule()))


@pytest.fixture
def evaluate(open_page, tmp_path):
    def evaluate(marks=MARKS, rival=None, **scoring):
        table, found = write_truth(tmp_path, TABLE), write_images(tmp_path, marks)
        curves = {"all": curve_of(table, found)}
        curves["<b>none</b>"] = curve_of(table, dict.fromkeys(found, ()))
        if rival:
            rival = write_images(tmp_path, rival)
            scoring["rival"] = Rival("two.csv", curve_of(table, rival))
        described = PageScoring(**{"curves": curves, "threshold": 0.5, **scoring})
        return open_page(write_report(tmp_path, found, table=table, rival=rival, scoring=described))

    return evaluate


def test_a_filter_selects_what_it_lists_and_recounts(evaluate):
    page = evaluate()
    assert page.text("#tally") == "1 of 3 masses found, 2 false marks on 4 images"
    assert page.text("#hit-rule") == "Hit rule: IoU > 0.2"
    assert page.texts("#froc-legend li") == ["all33% at 0.50", "<b>none</b>0% at 0.00"]

    page.choose("#filter", "false")
    assert page.texts(".exam .title") == ["false", "weak"]
    assert page.texts(".finding strong") == ["0.80ignored", "0.70false"]
    assert page.text('.finding[aria-current="true"] strong') == "0.70false"
    assert (page.text(".ignored-region text"), page.texts(".box.truth")) == ("Ignored", [])
    region = page.find(".ignored-region .frame").value_of_css_property("stroke")

    page.choose("#filter", "missed")
    assert page.texts(".exam .title") == ["weak", "missed"]
    assert page.text('.finding[aria-current="true"] strong') == "Truthmissed"
    assert page.find(".box.truth .frame").value_of_css_property("stroke") != region
    assert page.text("#tally") == "0 of 2 masses found, 1 false mark on 2 images"

    page.choose("#filter", "all")
    page.click('#density-filter [value="1"]')
    page.click('#density-filter [value="4"]')
    assert page.texts(".exam .title") == ["hit", "missed"]
    assert page.text("#tally") == "1 of 2 masses found, 0 false marks on 2 images"


@pytest.mark.parametrize("scale", [1, 1e-10])
def test_the_threshold_shown_is_the_one_in_use(evaluate, scale):
    scores = {
        "hit": [0.12777],
        "false": [0.127764, 0.12772],
        "weak": [0.127761],
        "missed": [0.1277],
    }
    marks = {name: [mark(score * scale) for score in scores[name]] for name in scores}
    marks["missed"] = [replace(one, box=OTHER) for one in marks["missed"]]
    page = evaluate(marks, threshold=None)
    # Another tool's table opens at 0.5 false marks per image.
    assert page.text("#tally") == "2 of 3 masses found, 2 false marks on 4 images"
    left, top, right, bottom = page.edges("#froc-plot .curve")
    for fppi, counts in (
        (0.3, "2 of 3 masses found, 1 false mark "),
        (0.1, "1 of 3 masses found, 0"),
    ):
        page.drag_by((left + (right - left) * fppi / 4, (top + bottom) / 2), 0, 0)
        assert page.text("#tally").startswith(counts)
        field = page.find("#threshold-value")
        assert field.get_property("scrollWidth") <= field.get_property("clientWidth")
        shown = page.value("#threshold-value")
        page.type("#threshold-value", "5")
        assert page.text("#tally").startswith("0 of 3")
        page.type("#threshold-value", shown)
        assert page.text("#tally").startswith(counts)


def test_a_comparison_names_both_models_and_lists_what_only_one_finds(evaluate):
    page = evaluate(rival={"hit": [], "false": [], "weak": [mark(7, NEAR)], "missed": [mark(9)]})
    assert page.texts(".threshold h2") == page.texts("#froc-legend span") == ["one.onnx", "two.csv"]
    assert page.texts("#froc-legend b") == ["33% at 0.50", "67% at 0.00"]
    assert page.text("#rival-tally") == "2 of 3 masses found, 0 false marks"
    page.click("#show-disputed")
    assert page.texts(".exam .title") == ["hit", "weak", "missed"]
    assert page.texts(".exam .summary") == [
        f"L CC · only {n}" for n in ("one.onnx", *["two.csv"] * 2)
    ]
    page.press("j")
    assert page.texts('.rival text, .finding[aria-current="true"] small') == ["7.00", "missed"]
    page.type("#threshold-value", "0.3")
    assert page.text("#exam-count") == "2 lesions"
    # All of it fits the small screen.
    assert page.edges("#worklist")[3] <= 625
    assert page.edges('[data-command="undo"]')[3] <= 625


def test_failed_images_count_as_missed_and_seen_ones_stay_apart(open_page, tmp_path):
    found = write_images(tmp_path, MARKS)
    found[tmp_path / "weak.png"] = {"status": Status.FAILED, "reason": "it is cut short"}
    scoring = PageScoring(threshold=0.5, title="Validation score", seen={tmp_path / "hit.png"})
    table = write_truth(tmp_path, TABLE)
    page = open_page(write_report(tmp_path, found, table=table, scoring=scoring))
    assert page.find("#score-title").text == "Validation score"
    expected = (
        "0 of 2 masses found, 1 false mark on 2 images, and 1 not analysed, without 1 seen image"
    )
    assert page.text("#tally") == expected
    page.type("#threshold-value", "0.95")
    assert page.texts(".exam .summary")[0] == "1 view · seen, so not counted"
    page.choose("#filter", "missed")
    assert sorted(page.texts(".exam .title")) == ["missed", "weak"]
    assert page.text("#tally").startswith("0 of 2 masses found")


def test_the_selected_true_box_moves_and_accepting_its_hit_keeps_the_correction(evaluate, tmp_path):
    page = evaluate()
    hit, (left, _, right, _) = page.edges(".box.mark .frame"), page.edges(".box.truth .frame")
    step = round(10 * 40 / (right - left), 1)
    page.click(".finding.truth")
    page.drag_by(page.middle(".box.mark .frame"), 10, 0)
    assert page.edges(".box.mark .frame") == hit
    page.click(".finding.mark")
    page.press("a5f")
    assert page.texts(".finding .tag") == ["Accepted", "Accepted"]
    moved = pytest.approx((40 + step, 100, 80 + step, 150), abs=0.11)
    assert boxes_by_name(page.export(tmp_path)) == {"hit.png": [(moved, 5)]}


def test_each_true_mass_is_exported_once_and_never_dropped_unasked(evaluate, tmp_path):
    page = evaluate()
    page.press("af")
    assert boxes_by_name(page.export(tmp_path / "1")) == {"hit.png": [(BOX, 4)]}
    page.press("ssrf" + "jjj")
    page.press("n", holding=Keys.SHIFT)
    page.press("n")
    assert page.text("#question p") == "1 true box would leave the table."
    page.answer("Keep them")
    page.press("tbf")
    assert page.text("#message").startswith("1 box is still undecided")
    page.press("asrf")
    exported = boxes_by_name(page.export(tmp_path / "2"))
    assert exported == {"hit.png": [(INSIDE, 4)], "missed.png": [(BOX, 5)]}


def test_a_hit_that_is_dragged_away_no_longer_stands_for_its_mass(evaluate):
    page = evaluate()
    page.press("afs")
    page.drag_by(page.middle(".box.mark .frame"), 0, 200)
    assert page.texts(".finding .tag") == ["Accepted", "Undecided"]
    assert page.text("#image-status") == "Unfinished"


def test_a_box_drawn_over_an_accepted_true_box_corrects_it_unless_it_is_tiny(evaluate, tmp_path):
    page = evaluate({**MARKS, "hit": [mark(0.9, OTHER)]})
    page.click(".finding.truth")
    page.press("a")
    left, top, right, bottom = page.edges(".box.truth .frame")
    corners = []
    for start, end, note in (
        ((left + 15, top + 20), (right - 15, bottom - 15), "Your box replaces"),
        ((left + 20, top + 25), (left + 30, top + 35), "This overlaps an accepted box"),
    ):
        corners.append(pytest.approx((*page.in_file(start), *page.in_file(end)), abs=1))
        page.press("d")
        page.drag(start, end)
        assert page.text("#message").startswith(note)
    exported = boxes_by_name(page.export(tmp_path, "corrected"))["hit.png"]
    assert exported == list(zip(corners, (4, None), strict=True))


def test_hits_and_false_marks_differ_until_a_moved_box_outdates_them(evaluate):
    page = evaluate({**MARKS, "hit": [mark(0.9, OTHER)], "weak": [mark(0.85), mark(0.6, OTHER)]})
    assert page.texts(".box text") == ["Missed · BI-RADS 4", "0.90 false"]
    page.click(".finding.truth")
    page.drag(page.middle(".box.truth .frame"), page.middle(".box.mark .frame"))
    assert page.texts(".finding small") == ["was false", "was missed"]
    assert page.texts(".box text") == ["Truth · BI-RADS 4", "0.90"]
    assert "changed a box since the scoring" in page.text("#boxes-note")

    page.press("jg")
    assert page.texts(".box.mark text") == ["0.85 hit", "0.60 false"]
    for style in ("stroke", "stroke-dasharray"):
        frames = (page.find(f".box.{kind} .frame") for kind in ("hit", "false"))
        assert len({frame.value_of_css_property(style) for frame in frames}) == 2
    assert page.find("#density-edit").text == "Changed from B"


@pytest.mark.parametrize(("options", "end"), [({}, 4), ({"score_threshold": 0.5}, 0.5)])
def test_the_froc_ends_where_the_marks_were_cut_off(open_page, tmp_path, options, end):
    found = write_images(tmp_path, MARKS)
    truth = read_annotations(write_truth(tmp_path, TABLE))
    model = Predictions("one", exams_of(found, truth=truth))
    write_review_page(tmp_path, assess(truth, [model], ScoringOptions(**options)), [], [], [0.5])
    page = open_page(tmp_path / "report.html")
    left, _, right, _ = page.edges("#froc-plot .grid:nth-of-type(6)")
    curve = page.edges('#froc-plot .curve[stroke-width="2"]')
    assert 4 * (curve[2] - left) / (right - left) == pytest.approx(end, abs=0.01)
    assert page.find("#froc-end").is_displayed() == bool(options)
