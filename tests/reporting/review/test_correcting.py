"""From a reader's decisions to the table that training reads, with none made by accident."""

import csv
import io

import pytest
from selenium.webdriver.common.keys import Keys

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.table import format_cell, write_table
from tests.reporting.review.builders import (
    BOX,
    OTHER,
    boxes_by_name,
    mark,
    write_breast,
    write_images,
    write_report,
)


def test_boxes_are_exported_in_stored_pixels_at_any_zoom(open_page, tmp_path):
    image = write_breast(tmp_path / "a_R_CC.png", size=(600, 900))
    page = open_page(write_report(tmp_path, {image: []}))
    page.click('[data-layout="single"]')
    x, y = page.middle(".active")
    expected = []
    for start, end in (((x - 60, y - 200), (x - 10, y - 150)), ((x + 90, y + 70), (x + 20, y))):
        xs, ys = zip(*map(page.in_file, (start, end)), strict=True)
        expected.append(pytest.approx((min(xs), min(ys), max(xs), max(ys)), abs=0.2))
        page.press("d")
        page.drag(start, end)
        page.zoom_in_at((x + 30, y + 100), wheel=800)
    page.press("f")
    (exported,) = boxes_by_name(page.export(tmp_path)).values()
    assert [box for box, _ in exported] == expected


def test_the_mouse_moves_resizes_and_grades_a_mirrored_mark(open_page, tmp_path):
    found = write_images(tmp_path, {"a_R_CC": [mark(0.9)]})
    page = open_page(write_report(tmp_path, found, classes=["mass", "cyst"]))
    left, _, right, _ = page.edges(".box .frame")
    step = 25 * 40 / (right - left)
    page.drag_by(page.middle(".box .frame"), 5, 1)
    assert page.text(".finding .tag") == "Undecided"
    page.drag_by(page.middle(".box .frame"), -25, 25)
    page.drag_by(page.middle('.handle[data-corner="0,0"]'), -25, 0)
    page.double_click('#birads [value="5"]')
    page.choose("#density", "3")
    page.choose("#class-name", "cyst")
    page.click('[data-command="finish"]')

    (image,) = read_annotations(page.export(tmp_path))
    (lesion,) = image.lesions
    assert lesion.box == pytest.approx((40 + step, 100 + step, 80 + 2 * step, 150 + step), abs=0.2)
    assert (lesion.class_name, lesion.birads, image.density) == ("cyst", 5, 3)


def test_the_keyboard_alone_reviews_an_exam_with_one_density(open_page, tmp_path):
    marks = {"R_CC": [mark(0.9, OTHER), mark(0.8)], "L_CC": [], "R_MLO": [mark(0.6)], "L_MLO": []}
    page = open_page(write_report(tmp_path, write_images(tmp_path, marks)))
    page.press("gg")
    assert page.text("#image-status") == "Not reviewed"
    page.press("raf" + "b0" + Keys.RIGHT * 5)
    page.press(Keys.DOWN * 8, holding=Keys.SHIFT)
    page.press("f")
    page.press("n", holding=Keys.SHIFT)

    table = page.export(tmp_path)
    exported = boxes_by_name(table)
    (((x1, y1, x2, y2), birads),) = exported.pop("L_CC.png")
    assert (x1 + x2) / 2 > 125
    assert y2 - y1 > x2 - x1 + 5
    assert birads == 0
    # The model's estimates of BI-RADS and density are no labels.
    assert exported == {"R_CC.png": [(BOX, None)], "R_MLO.png": [], "L_MLO.png": []}
    assert {(i.patient_id, i.density) for i in read_annotations(table)} == {(str(tmp_path), 2)}


def test_only_what_the_reader_finished_is_exported(open_page, tmp_path):
    names = ["half", "rejected", "unseen", "finished", "normal"]
    found = write_images(tmp_path, {name: [mark(0.9), mark(0.8, OTHER)] for name in names})
    page = open_page(write_report(tmp_path, found))
    page.press("e")
    assert page.text("#message").startswith("Nothing to export")
    page.press("af")
    assert page.text("#message").startswith("1 box is still undecided")
    page.press("n")
    assert page.text("#message").startswith("This image has an accepted box")
    page.press("jrrf")
    assert page.text("#message").startswith("No box is accepted")
    page.press("jj" + "asrf" + "jn")

    exported = boxes_by_name(page.export(tmp_path))
    assert exported == {"finished.png": [(BOX, None)], "normal.png": []}
    page.press("e")
    assert page.find("#unfinished").text.startswith("2 images have decisions")
    page.click("#show-unfinished")
    assert page.texts(".exam .title") == ["half.png", "rejected.png"]


def test_an_edit_that_contradicts_a_finished_image_reopens_it(open_page, tmp_path):
    found = write_images(tmp_path, {"a": [mark(0.9), mark(0.8, OTHER)]})
    page = open_page(write_report(tmp_path, found))

    def status_after(keys, holding=None):
        page.press(keys, holding)
        return page.text("#image-status")

    assert status_after("asrf" + "s4") == "Finished"
    assert status_after("r") == "Unfinished"
    assert status_after("z", Keys.CONTROL) == "Finished"
    assert status_after("su") == "Unfinished"
    assert status_after("srn") == "Normal"
    assert status_after("b") == "Unfinished"


@pytest.fixture
def exam_page(open_page, tmp_path):
    views = ["R_CC", "L_CC", "R_MLO", "L_MLO"]
    return open_page(
        write_report(tmp_path, write_images(tmp_path, {v: [mark(0.9)] for v in views}))
    )


def test_typing_in_a_filter_changes_the_filter_and_decides_nothing(exam_page):
    page = exam_page
    page.press("ggg")
    page.find("#filter").send_keys("n")
    assert page.value("#filter") == "open"
    page.find("#filter").send_keys("3")
    page.find("#density-filter button").send_keys("3n")
    assert page.texts('#density-filter [aria-pressed="true"]') == ["C"]
    page.find("#search").send_keys("an4")
    assert page.texts(".finding .tag, #image-status") == ["Undecided", "Not reviewed"]


def test_slips_of_the_hand_decide_nothing_and_undo_takes_back_a_whole_step(exam_page):
    page = exam_page
    page.press(Keys.DOWN + "xd")
    page.drag_by(page.middle(".active"), 12, 5)
    assert page.text("#message").startswith("That is too small")
    page.press(Keys.ESCAPE + "s")
    assert page.texts(".finding .tag, #image-status") == ["Undecided", "Not reviewed"]

    page.press("n", holding=Keys.SHIFT)
    assert page.text("#progress-text") == "4 of 4 images reviewed"
    page.press("z", holding=Keys.CONTROL)
    assert page.texts(".caption .tag") == []
    page.double_click('[data-command="normal"]')
    assert page.text("#progress-text") == "1 of 4 images reviewed"


def test_a_drag_inside_a_zoomed_mark_pans_whatever_its_verdict(exam_page):
    page = exam_page
    page.press("z")
    for keys, verdict in (("", "Undecided"), ("r", "Rejected"), ("a", "Accepted")):
        page.press(keys)
        x, y = page.middle(".active .box .frame")
        page.drag_by((x, y), 15, -10)
        assert page.middle(".active .box .frame") == pytest.approx((x + 15, y - 10), abs=1)
        assert page.in_file((x + 15, y - 10)) == pytest.approx((60, 125), abs=1)
        assert page.text(".finding .tag") == verdict
    # Its edge still moves it.
    left, top, _, bottom = page.edges(".active .box .frame")
    page.drag_by((left, (top + bottom) / 2), 0, 20)
    assert page.in_file(page.middle(".active .box .frame"))[1] > 130


def test_she_is_told_before_a_mark_that_she_cannot_see_is_rejected(exam_page):
    page = exam_page
    page.press("mn")
    assert page.text("#question p") == "1 box is hidden, or under your threshold."
    page.press(Keys.ENTER)
    assert page.texts(".finding .tag, #image-status") == ["Undecided", "Not reviewed"]

    page.find("#threshold").send_keys(Keys.END)
    page.press("bf")
    page.answer("Show them")
    assert (page.value("#threshold-value"), page.text("#image-status")) == ("0.5", "Unfinished")
    page.find("#threshold").send_keys(Keys.END)
    page.press("n", holding=Keys.SHIFT)
    assert page.text("#question p").startswith("3 boxes are hidden")
    page.answer("Reject them")
    page.find("#threshold").send_keys(Keys.HOME)
    assert len(page.texts(".box.rejected")) == 3


def test_an_accepted_mark_stays_in_sight_and_one_off_the_image_is_refused(open_page, tmp_path):
    found = write_images(tmp_path, {"a": [mark(0.9), mark(0.8, (300, 0, 340, 40))]})
    page = open_page(write_report(tmp_path, found))
    page.press("asa")
    assert page.texts(".finding .tag") == ["Accepted", "Undecided"]
    page.find("#threshold").send_keys(Keys.END)
    assert page.texts(".box text") == ["0.90"]


def test_names_stay_text_on_the_page_and_in_the_export(open_page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    patients = ["007", "7", "=1+1", "'@x ", "-5", 'a,"b";=é', f"</script>{markup}", "007"]
    images = [write_breast(tmp_path / f"{n} #%3F,'{markup}é.png") for n in range(len(patients))]
    rows = [{"path": i.name, "patient_id": p} for i, p in zip(images, patients, strict=True)]
    columns = ["path", "x1", "y1", "x2", "y2", "class_name", "patient_id"]
    write_table(tmp_path / "truth.csv", columns, rows)
    found = dict.fromkeys(images, ()) | {images[0]: [mark(0.9, class_name=f"-{markup}")]}
    page = open_page(write_report(tmp_path / "out #1", found, table=tmp_path / "truth.csv"))

    assert page.texts(".exam .title") == patients[:-1]
    assert images[0].name in page.text("#image-facts")
    assert markup in page.text(".finding")
    page.press("afn" + "jn" * 6)
    page.click("#reader")
    page.sign(f"={markup}")
    table = page.export(tmp_path / "far" / "away")
    assert page.texts("img") == []
    exported = read_annotations(table)
    assert {i.path: i.patient_id for i in exported} == dict(zip(images, patients, strict=True))
    cells = list(csv.DictReader(io.StringIO(table.read_text(encoding="utf-8"))))
    assert [row["patient_id"] for row in cells] == list(map(format_cell, ["007", *patients[:-1]]))
    assert (cells[0]["class_name"], cells[0]["reader"]) == (f"'-{markup}", f"'={markup}")
    assert f",'-{markup}," in page.export(tmp_path, "corrected").read_text(encoding="utf-8")


def test_a_better_box_over_an_accepted_mark_takes_its_place(open_page, tmp_path):
    found = write_images(tmp_path, {"a": [mark(0.9, class_name="cyst"), mark(0.8, OTHER)]})
    page = open_page(write_report(tmp_path, found, classes=["mass", "cyst"]))
    left, top, right, bottom = page.edges(".box .frame")
    # It has a third of the mark's area.
    start, end = (left + 15, top + 20), (right - 15, bottom - 15)
    drawn = pytest.approx((*page.in_file(start), *page.in_file(end)), abs=1)
    page.press("4d")
    page.drag(start, end)
    assert page.text("#message").startswith("Your box replaces")

    # The other way round: she draws first, and then accepts the mark under her box.
    left, top, right, bottom = page.edges(".box.undecided .frame")
    start, end = (left - 3, top - 3), (right + 3, bottom + 3)
    second = pytest.approx((*page.in_file(start), *page.in_file(end)), abs=1)
    page.press("d")
    page.drag(start, end)
    page.press("m")
    assert page.texts(".finding strong") == ["Drawn", "0.90"]
    page.press("m")
    page.click(".finding.covered")
    page.press("3")
    assert "Another box is exported for this mass" in page.texts(".finding .line")
    page.press("f")
    (image,) = read_annotations(page.export(tmp_path))
    exported = [(one.box, one.class_name, one.birads) for one in image.lesions]
    assert exported == [(second, "mass", 3), (drawn, "cyst", 4)]


def test_she_is_asked_before_the_twin_of_an_accepted_mass_is_rejected(open_page, tmp_path):
    marks = {"R_CC": [mark(0.9, match_id="1")], "R_MLO": [mark(0.6, match_id="1")], "L_CC": []}
    page = open_page(write_report(tmp_path, write_images(tmp_path, marks)))
    page.press("a")
    page.press("n", holding=Keys.SHIFT)
    assert page.text("#question p") == "A box in R MLO is linked to a mass that you have accepted."
    page.press(Keys.ENTER)
    assert page.texts(".active .caption strong, .finding .tag") == ["R MLO", "Undecided"]
    assert page.text("#progress-text") == "0 of 3 images reviewed"


def test_the_density_filter_is_off_without_densities_and_an_edit_shows(exam_page):
    page = exam_page
    assert not page.find("#density-filter").is_displayed()
    assert page.find("#no-density").text == "off: you have set none"
    page.choose("#density", "3")
    assert page.text("#message").startswith(
        "This exam\N{RIGHT SINGLE QUOTATION MARK}s density is now C"
    )
    assert page.find("#density-edit").text == "Set by you"
    page.click('#density-filter [value="3"]')
    page.browser.execute_script("document.activeElement.blur()")
    page.press("z", holding=Keys.CONTROL)
    assert (page.text("#density-edit"), page.text("#exam-count")) == ("", "1 exam")
