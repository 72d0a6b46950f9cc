"""What the page shows of an exam, in a real browser."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver.common.actions.mouse_button import MouseButton
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.color import Color

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.domain.boxes import iou
from mammo_retina.domain.detection import Outline
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import Status
from mammo_retina.imaging.header import damaged
from mammo_retina.reporting.review.report import ReviewReport
from tests.imaging.dicom_builder import write_dicom
from tests.reporting.review.builders import (
    breast,
    exams_of,
    mark,
    write_breast,
    write_images,
    write_report,
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Every image is stored facing right, so the right breasts must be mirrored."""
    folder = tmp_path_factory.mktemp("viewing")
    marks = {
        "low_L_CC": [mark(0.3)],
        "none_L_CC": [],
        "top_R_CC_spot": [],
        "top_L_MLO": [],
        "top_L_CC": [],
        "top_R_MLO": [mark(0.4, match_id="1")],
        "top_R_CC": [mark(0.2, (100, 200, 130, 230)), mark(0.9, match_id="1", malignancy=0.7)],
    }
    return write_report(folder, write_images(folder, marks))


def test_exams_are_ranked_and_hung_two_by_two_with_a_spot_view_last(open_page, report, tmp_path):
    page = open_page(report)
    assert "Research use only" in page.find("header").text
    assert page.texts(".exam .title") == ["top", "low", "none"]
    assert page.text("#ranking") == "By mass score"
    assert page.find("#no-cancer-score").is_displayed()
    assert page.texts(".caption strong") == ["R CC", "L CC", "R MLO", "L MLO"]
    right, left, below = (page.edges(f".pane:nth-child({n})") for n in (1, 2, 3))
    assert (right[2], right[3]) == pytest.approx((left[0], below[1]), abs=2)
    # The chest walls meet.
    y = (right[1] + right[3]) / 2
    walls = page.greys((right[2] - 4, y)) + page.greys((left[0] + 3, y), 1, ".pane:nth-child(2)")
    assert min(walls) > 170
    assert page.greys((right[2] - 185, y)) == [0]
    assert page.texts(".footnote")[:2] == ["Mirrored · Original pixels", "Original pixels"]
    assert "Estimated malignancy 0.70, BI-RADS 4.2, density 2.6" in page.text(".finding")

    page.press("l")
    assert page.texts(".caption strong") == ["R CC", "L CC"]
    page.press("lv")
    assert page.texts(".caption strong") == ["L CC"]
    page.press("vvv")
    assert page.texts(".caption strong") == page.texts("#views button")[4:] == ["R CC spot"]
    page.press("njjk")
    assert page.text("#exam-title") == "low"
    (spot,) = read_annotations(page.export(tmp_path))
    assert (spot.columns["view"], spot.columns["modifiers"]) == ("CC", "spot")


def test_each_class_opens_at_its_own_threshold_and_one_control_moves_both(open_page, tmp_path):
    marks = [mark(0.55, class_name="cyst"), mark(0.3, (100, 200, 130, 230), "scar")]
    (exam,) = exams_of(write_images(tmp_path, {"a_R_CC": marks}), 0.3)
    with ReviewReport(tmp_path, model="one.onnx", classes=["cyst", "scar"]) as report:
        report.add(replace(exam, class_thresholds={"cyst": 0.6, "scar": 0.3}))
    page = open_page(report.page)
    assert page.text("#ranking") == "By mark score"
    assert page.text("#class-thresholds") == "cyst from 0.60, scar from 0.30"
    (shown,) = page.texts(".finding")
    assert "0.30" in shown
    page.type("#threshold-value", "0.2" + Keys.ENTER)
    assert page.text("#class-thresholds") == "cyst from 0.50, scar from 0.20"
    assert page.text("#tally").startswith("2 marks")


def test_the_slider_chooses_the_marks_and_a_mass_is_linked_across_views(open_page, report):
    page = open_page(report)
    assert page.texts(".box text") == ["0.90"]
    assert page.texts(".pane:nth-child(3) .twin text") == page.texts(".twin text") == ["Same mass"]
    page.press("o")
    assert page.text(".active .caption strong") == "R MLO"
    assert "Same mass in R CC" in page.text('.finding[aria-current="true"]')
    page.find("#threshold").send_keys(Keys.HOME)
    assert page.texts(".box text") == ["0.90", "0.20", "0.40"]
    assert page.text("#tally") == "4 marks on 7 images"
    page.press("m")
    assert page.texts(".frames") == []


def test_the_wheel_keeps_a_mass_under_the_pointer_and_a_drag_pans(open_page, report):
    page = open_page(report)
    at_rest, point = page.edges(".box .frame"), page.middle(".box .frame")
    held = page.in_file(point)
    for wheel in (120, 120, 800, -400):
        page.zoom_in_at(point, wheel)
        assert page.middle(".box .frame") == pytest.approx(point, abs=5)
        assert page.in_file(point) == pytest.approx(held, abs=0.1)
    page.drag_by(point, -40, 30)
    assert page.in_file((point[0] - 40, point[1] + 30)) == pytest.approx(held, abs=0.1)
    page.press("x")
    assert page.edges(".box .frame") == at_rest


def test_breasts_are_ranked_by_their_cancer_scores(open_page, tmp_path):
    scores = {"a_L_CC": 0.2, "b_L_CC": 0.1, "b_R_CC": 0.6, "b_R_MLO": 0.6}
    marks = {n: {"candidates": [mark(1 - s)], "cancer_score": s} for n, s in scores.items()}
    page = open_page(write_report(tmp_path, write_images(tmp_path, marks)))
    assert page.text("#ranking") == "By cancer score"
    assert page.texts(".exam :is(.title, .score)") == ["b", "0.60", "a", "0.20"]
    expected = ["Right: cancer score 0.60", "Left: cancer score 0.10 incomplete"]
    assert page.texts("#breasts li") == expected


def test_a_failed_or_unsuitable_view_has_its_pane_and_its_exam_never_looks_done(
    open_page, tmp_path
):
    failed = tmp_path / "a_L_CC.png"
    found = write_images(tmp_path, {"a_R_CC": [], "a_R_MLO": []}) | {
        failed: {"status": Status.FAILED, "reason": f"{failed} is cut short"},
        tmp_path / "a_L_MLO.png": {"status": Status.UNSUITABLE, "reason": "it is a specimen"},
    }
    page = open_page(write_report(tmp_path, found))
    assert page.texts(".caption strong") == ["R CC", "L CC", "R MLO"]
    assert page.text(".gap") == "No L MLO viewIt may be a_L_MLO.png (unsuitable)."
    assert page.text(".pane p") == "This view failed, and was not analyseda_L_CC.png is cut short"
    assert "1 failed, 1 unsuitable" in page.find("#missing-warning").text
    page.press("nn")
    assert page.text("#message").startswith("This exam is incomplete")
    page.press("vn")
    assert page.text(".pane p").endswith("it is a specimen")
    assert page.texts("#progress-text, .exam .tag") == [
        "2 of 4 images reviewed; 2 cannot be",
        "Incomplete",
    ]
    assert page.texts("#breasts li")[1] == "Left: mass score \N{EN DASH} a view failed"


def test_an_exam_that_may_have_lost_a_view_never_looks_done(open_page, tmp_path):
    [exam] = exams_of(write_images(tmp_path, {"a_R_CC": []}))
    with ReviewReport(tmp_path, model="one.onnx", classes=["mass"]) as report:
        report.add(replace(exam, stray=tmp_path / "IM7"))
    page = open_page(report.page)
    page.press("n")
    assert page.text("#message").startswith("This exam is incomplete: IM7 failed")
    assert page.texts(".exam .tag") == ["Incomplete"]


def test_a_prior_shows_its_date_and_hangs_beside_the_current_exam(open_page, tmp_path):
    found = {
        write_breast(tmp_path / f"{date}{side}.png"): {
            "identity": ImageIdentity("007", date, date, side=side, view="CC"),
            "candidates": [mark(score)],
        }
        for date, score in (("2021-03-04", 0.6), ("2023-05-06", 0.9))
        for side in "RL"
    }
    page = open_page(write_report(tmp_path, found))
    assert page.texts(".exam .title") == ["007 2023-05-06", "007 prior, 2021-03-04"]
    page.click("#visits button")
    prior, current = "Prior 2021-03-04", "2023-05-06"
    assert page.texts(".caption .date") == [prior, current, current, prior]
    assert page.texts(".caption strong") == ["R CC", "R CC", "L CC", "L CC"]
    page.drag_by(page.middle(".beside .box .frame"), 20, 0)
    page.press("n", holding=Keys.SHIFT)
    assert page.texts(".exam .tag") == ["2/2"]
    page.press("p")
    assert page.texts(".beside") == []


def test_every_way_of_storing_a_view_hangs_upright_under_its_mark(open_page, tmp_path):
    hung = breast("left") // 2
    hung[60:90, 170:210] = 255
    stored = {
        "mirrored.png": (hung[:, ::-1], {}),
        "negative.png": (255 - hung, {}),
        "exif-6.png": (np.rot90(hung), {274: 6}),
        "exif-3.png": (np.rot90(hung, 2), {274: 3}),
        "upside-down.dcm": (np.rot90(hung, 2), ["A", "HR"]),
        "sideways.dcm": (hung.T, ["FL", "P"]),
    }
    found = {}
    for name, (pixels, tags) in stored.items():
        if name.endswith("dcm"):
            write_dicom(tmp_path / name, pixels.astype(np.uint16) * 16, PatientOrientation=tags)
        else:
            (exif := Image.Exif()).update(tags)
            Image.fromarray(pixels).save(tmp_path / name, exif=exif)
        ys, xs = np.nonzero(pixels == (0 if name == "negative.png" else 255))
        box = tuple(map(int, (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)))
        identity = ImageIdentity(name, side="R", view="MLO")
        found[tmp_path / name] = {"identity": identity, "candidates": [mark(0.9, box)]}
    page = open_page(write_report(tmp_path / "out", found))
    _, top, _, bottom = page.edges(".active")
    scale = (bottom - top) / 320
    right = page.middle(".active")[0] + 120 * scale
    expected = [right - 70 * scale, top + 60 * scale, right - 30 * scale, top + 90 * scale]
    for name in stored:
        assert page.text("#exam-title") == name
        assert page.edges(".box .frame") == pytest.approx(expected, abs=1), name
        greys = page.greys((expected[0] - 3, top + 75 * scale), round(40 * scale) + 6)
        assert (max(greys[0], greys[-1]) < 128, min(greys[6:-6])) == (True, 255), name
        page.press("j")


def test_two_breasts_in_one_picture_are_not_mirrored(open_page, tmp_path):
    pixels = np.hstack([breast("left"), breast("right")])
    Image.fromarray(pixels).save(tmp_path / "a_R_CC.png")
    page = open_page(write_report(tmp_path, {tmp_path / "a_R_CC.png": []}))
    assert page.text(".footnote") == "Two breasts · Original pixels"


def test_zoom_reaches_the_originals_pixels_anywhere_unless_the_report_is_small(open_page, tmp_path):
    pixels = breast(size=(600, 4096)).astype(np.uint16) * 16
    pixels[1000:1100, 50:150] = 3200
    # Stripes of one pixel, which halving would erase, and 4 levels of 3,200 apart. They lie far
    # from the only mark, and across the edge of a tile.
    pixels[2100:2500, 20:400] = 1600 + 4 * (np.arange(380) % 2)
    Image.fromarray(pixels).save(tmp_path / "a.png", compress_level=1)
    found = {tmp_path / "a.png": [mark(0.9, (60, 600, 90, 630))]}

    def stripes_and_note(report):
        page = open_page(report)
        x, y = page.middle(".active")
        page.zoom_in_at((x - 12, y + 34), 2000)
        assert page.in_file((x - 12, y + 34)) == pytest.approx((210, 2304), abs=30)
        assert np.ptp(page.greys((x - 50, y), 100)) <= 1
        page.drag_by((x - 300, y), 680, 0, MouseButton.RIGHT)
        page.press("." * 13)
        rows = [np.ptp(page.greys((x - 50, y + down), 100)) > 12 for down in (-150, 200)]
        # The note has an opaque ground, so that it can be read over tissue.
        ground = page.find(".footnote").value_of_css_property("background-color")
        assert Color.from_string(ground).alpha == "1"
        return rows, page.text(".footnote").split(" · ")[-1]

    report = write_report(tmp_path / "whole", found)
    assert open_page(report).text(".footnote") == "Reduced to 25%: zoom in for more"
    assert stripes_and_note(report) == ([True, True], "Original pixels")
    next(tmp_path.glob("whole/report/previews/*-0-2304.js")).unlink()
    assert stripes_and_note(report)[1] == "Reduced to 50%: files of the report are missing"
    note = "Reduced to 50%: this small report lacks fine detail"
    small = write_report(tmp_path / "small", found, small=True)
    assert stripes_and_note(small) == ([False, False], note)


def test_another_tools_scores_need_not_be_fractions(open_page, tmp_path):
    found = write_images(tmp_path, {"a": [mark(-1 / 3), mark(200 / 3, (9, 9, 30, 30))]})
    page = open_page(write_report(tmp_path, found, threshold=float("inf")))
    assert page.texts(".finding strong") == []
    page.find("#threshold").send_keys(Keys.HOME)
    assert page.texts(".finding strong") == ["66.7", "-0.3"]
    page.find("#threshold").send_keys(Keys.END)
    assert page.texts(".finding strong") == ["66.7"]


def test_a_long_list_holds_only_the_rows_in_sight(open_page, tmp_path):
    found = {tmp_path / f"{n}" / f"{n // 2}.png": [mark(1 - n / 60)] for n in range(59)}
    page = open_page(write_report(tmp_path, found))
    assert len(page.texts(".exam")) < 20
    page.browser.execute_script("arguments[0].scrollTop = 1e6", page.find("#worklist"))
    # A folder shows only where names repeat.
    page.wait_for(lambda: page.texts(".exam .title")[-2:] == ["57/28.png", "29.png"])
    page.find("#search").send_keys("25/12.pn")
    assert page.texts(".exam .title") == [page.text("#exam-title")] == ["25/12.png"]


def test_an_image_that_cannot_be_shown_cannot_be_called_normal(open_page, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    found = {tmp_path / "broken.png": [mark(0.9)], write_breast(tmp_path / "good.png"): []}
    report = write_report(tmp_path, found)
    shutil.rmtree(tmp_path / "report" / "previews")
    page = open_page(report)
    assert "1 not shown" in page.find("#missing-warning").text
    assert "broken.png" in page.text(".pane p")
    page.press("anj")
    assert "preview is missing" in page.text(".pane")
    page.press("n")
    assert page.text("#progress-text") == "0 of 2 images reviewed; 2 cannot be"


def test_a_report_of_no_images_opens_and_an_unfinished_run_says_so(open_page, tmp_path):
    report = write_report(tmp_path, {})
    with (tmp_path / "report" / "run.js").open("a") as script:
        script.write("REPORT.finished = false;")
    page = open_page(report)
    page.press("jan")
    assert page.find("#no-exams").is_displayed()
    assert page.find("#warnings").text.startswith("The run that writes this page has not finished")


def test_an_outline_is_drawn_where_it_lies_in_a_mirrored_view(open_page, tmp_path):
    outline = Outline(((50.5, 110.5), (70.5, 120.5), (60.5, 140.5)), 250, 32.6, 2.5, 3.3)
    found = write_images(tmp_path, {"one_R_CC": [replace(mark(0.9), outline=outline)]})
    page = open_page(write_report(tmp_path, found))
    left, top, right, bottom = page.edges(".outline")
    corners = [*page.in_file((right, top)), *page.in_file((left, bottom))]
    assert corners == pytest.approx([50.5, 110.5, 70.5, 140.5], abs=1)
    assert "Outline 3 mm across, 3 mm²" in page.texts(".finding .line")


def test_a_model_without_marks_is_shown_as_that(tmp_path, open_page):
    found = write_images(tmp_path, {"one_L_CC": {"scores_only": True, "exam_score": 0.25}})
    text = open_page(write_report(tmp_path, found)).text("body")
    assert "This model gives a score only" in text
    assert "Exam: score 0.25" in text
    assert not re.search("0 marks|No mark", text)


def test_an_exam_opens_on_its_standard_views_and_messages_stay_with_it(open_page, tmp_path):
    marks = {f"a_{view}": [] for view in ("R_CC", "L_CC", "R_MLO", "L_MLO")}
    marks |= {"a_R_CC_spot": [mark(0.9)], "b_L_CC": []}
    page = open_page(write_report(tmp_path, write_images(tmp_path, marks)))
    for kind in ("marked", "all"):
        page.choose("#filter", kind)
        assert page.texts(".caption strong") == ["R CC", "L CC", "R MLO", "L MLO"]
    assert page.text("#message").startswith("The best mark is on R CC spot")
    page.press("nnnnn")
    assert page.text("#message").startswith("This exam is reviewed")
    page.press("j")
    assert page.texts("#exam-title, #message") == ["", "b"]


def test_a_view_cut_off_in_its_header_is_named_in_its_gap_without_jargon(open_page, tmp_path):
    found = {
        write_breast(tmp_path / f"{side}_{view}.png"): {
            "identity": ImageIdentity("7", "1.2", side=side, view=view)
        }
        for side, view in (("R", "CC"), ("L", "CC"), ("L", "MLO"))
    }
    cut, jargon = tmp_path / "IM3", "unpack requires a buffer of 4 bytes"
    # As a saved run gives it, which was started in another folder.
    reason = str(damaged(Path("Jane Doe/IM3"), jargon))
    found[cut] = {"identity": ImageIdentity("7", "1.2"), "status": Status.FAILED, "reason": reason}
    page = open_page(write_report(tmp_path, found))
    assert page.text(".gap") == "No R MLO viewIt may be IM3 (failed)."
    assert page.edges(".gap")[0] == page.edges(".pane")[0]
    page.press("vvv")
    assert page.find(".pane .notice").text.splitlines()[1:] == [
        "IM3 is damaged or cut short",
        "Technical details",
    ]
    assert page.text(".caption strong") == "Unknown view"
    page.click(".pane summary")
    assert jargon in page.find(".pane details").text


def test_labels_never_overprint_each_other(open_page, tmp_path):
    marks = [mark(0.9 - n / 100, (40 + n, 100 + n, 80 + n, 150 + n)) for n in range(6)]
    page = open_page(write_report(tmp_path, write_images(tmp_path, {"a": marks})))
    labels = np.array([page.edges(f".box:nth-of-type({n}) text") for n in range(1, 7)])
    assert (iou(labels, labels) > 0.02).sum() == len(labels)


def test_an_exam_with_a_caution_never_looks_plainly_clear(open_page, tmp_path):
    found = write_images(tmp_path, {"a_L_CC": {"caution": "implant"}, "b_L_CC": []})
    page = open_page(write_report(tmp_path, found))
    assert page.texts(".exam .doubt, .caption .tag") == ["Caution: implant"] * 2
    assert "not made for a breast with an implant" in page.find("#boxes-note").text
    page.choose("#filter", "caution")
    assert page.texts(".exam .title") == ["a"]
