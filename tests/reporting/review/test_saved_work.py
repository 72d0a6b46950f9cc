"""Work is never lost: in the browser's storage, over reruns, and through an export."""

import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from selenium.webdriver.common.keys import Keys

from mammo_retina.datasets.annotations import read_annotations
from tests.reporting.review.builders import (
    BOX,
    NEAR,
    OTHER,
    boxes_by_name,
    content_of,
    mark,
    write_images,
    write_report,
)

RELEASED = Path(__file__).parents[2] / "released" / "saved-work"
FILL_STORAGE = """
for (let size = 2 ** 22, count = 0; size >= 1; ) {
  try { localStorage.setItem(`filler ${count++}`, "x".repeat(size)); } catch { size /= 2; }
}"""
BLOCK_STORAGE = """Object.defineProperty(window, "localStorage", {
  get() { throw new DOMException("Access is denied", "SecurityError"); } });"""


@pytest.fixture
def found(tmp_path):
    return write_images(tmp_path, {"a": [mark(0.9)], "b": [mark(0.8)]})


def test_work_outlives_a_rerun_with_more_images_another_model_and_new_names(open_page, tmp_path):
    far = (150, 40, 190, 80)
    marks = {"a": [mark(0.9), mark(0.8, OTHER), mark(0.7, far)], "b": [mark(0.6)]}
    a, b = found = write_images(tmp_path, marks)
    page = open_page(write_report(tmp_path / "out", found))
    page.press("4" + "sa" + "srf" + "jn")
    before = boxes_by_name(page.export(tmp_path / "first"))
    assert before == {"a.png": [(BOX, 4), (OTHER, None)], "b.png": []}

    # The new model finds one mass a little apart and misses the other. One false mark is new.
    a = a.rename(tmp_path / "renamed.png")
    marks = [mark(0.95, (152, 42, 192, 82)), mark(0.5, NEAR), mark(0.4, (20, 250, 50, 280))]
    found = {**write_images(tmp_path, {"new": [mark(0.99)]}), a: marks, b: []}
    write_report(tmp_path / "out", found, threshold=0.3, model="two.onnx")
    page.reload()
    assert page.text("#progress-text") == "2 of 3 images reviewed"
    page.press("k")
    assert page.texts(".finding strong") == ["Kept", "0.95", "0.50", "0.40"]
    assert page.texts(".finding .tag") == ["Accepted", "Rejected", "Accepted", "Left out"]
    after = boxes_by_name(page.export(tmp_path / "second"))
    assert (sorted(after["renamed.png"]), after["b.png"]) == (before["a.png"], [])


def test_the_page_reopens_where_she_was_and_asks_whose_work_it_is(open_page, found, tmp_path):
    report = write_report(tmp_path, found)
    page = open_page(report)
    page.press("gafjg")
    page.click("#reader")
    page.sign("Dr A")
    page.type("#threshold-value", "0.25")
    page.click('#density-filter [value="1"]')
    page.choose("#filter", "marked")

    page = open_page(report)
    page.press(Keys.ESCAPE * 2)
    page.wait_for(page.find("#readers").is_displayed)
    assert page.texts(".pane") == []
    assert re.fullmatch(
        r"Continue as Dr A2 images · .*20\d\d.*", page.text("#known-readers button")
    )
    page.sign("Dr B")
    assert page.texts("#reader, #progress-text") == ["0 of 2 images reviewed", "Reader: Dr B"]
    page.press("n")

    page = open_page(report)
    page.answer("Continue as Dr A")
    assert (page.text("#exam-title"), page.value("#threshold-value")) == ("b.png", "0.25")
    assert (page.value("#filter"), page.text('#density-filter [aria-pressed="true"]')) == (
        "marked",
        "A",
    )
    page.press("k")
    assert page.text("#image-status") == "Finished"

    page.press("?")
    page.click("#erase")
    page.answer("Erase")
    page = open_page(report)
    assert page.texts("#known-readers strong") == ["Continue as Dr B"]


def test_an_export_names_its_reader_and_loads_on_another_computer(open_page, found, tmp_path):
    page = open_page(write_report(tmp_path / "here", found))
    page.press("gg4" + Keys.RIGHT + "fjr")
    table, work = (page.export(tmp_path, kind) for kind in ("finished", "work"))
    (image,) = read_annotations(table)
    assert image.columns["reader"] == json.loads(work.read_text())["reader"] == "Dr A"
    assert re.fullmatch(r"20\d\d-\d\d-\d\dT.*Z", image.columns["reviewed_at"])
    page.forget_everything()

    copies = tmp_path / "copies"
    copies.mkdir()
    moved = {Path(shutil.copy(path, copies)): marks for path, marks in found.items()}
    page = open_page(write_report(tmp_path / "there", moved))
    page.load(tmp_path / "a.png")
    assert page.text("#question p") == "a.png is no export of this page."
    page.answer("Close")
    page.load(table)
    assert page.text("#question h2") == "This is the work of Dr A"
    page.answer("Continue as Dr A")
    (again,) = read_annotations(page.export(tmp_path / "again"))
    assert (again.lesions[0].box, again.lesions[0].birads) == (image.lesions[0].box, 4)
    assert again.density == 2

    # What she has done since is not overwritten.
    page.press("s5")
    page.load(work)
    assert page.text("#message").startswith("Loaded 1 image. For 1 more")
    assert page.texts('#birads [aria-pressed="true"]') == ["5"]
    page.press("j")
    assert page.text(".finding .tag") == "Rejected"


@pytest.fixture
def released(tmp_path):
    """The files of release 0.1, after a rerun has moved its report aside."""
    folder = Path(shutil.copytree(RELEASED, tmp_path / "moved"))
    (folder / "evaluated").rename(folder / "evaluated.earlier-1")
    return folder


@pytest.mark.parametrize("table", [None, "truth.csv"])
def test_work_that_the_first_release_saved_opens_with_another_model(open_page, released, table):
    found = {path: [mark(0.9, (300, 100, 340, 140))] for path in sorted(released.glob("images/*"))}
    options = {"table": table and released / table}
    write_report(released / "evaluated", found, **options)
    # It is run again before she opens it, and the old report is gone by then.
    shutil.rmtree(released / "evaluated.earlier-1")
    (released / "evaluated").rename(released / "evaluated.earlier-1")
    report = write_report(released / "evaluated", found, **options)

    page = open_page(report)
    saved = json.loads((released / "local-storage.json").read_text())
    page.browser.execute_script("Object.assign(localStorage, arguments[0])", saved)
    page = open_page(report)
    if table:
        page.answer("Continue the work that has no name")
    else:
        page.click("#adopt")
        page.sign("Dr A")
    assert page.text("#progress-text") == "4 of 4 images reviewed"

    def boxes(file):
        images = read_annotations(file, check_images=False)
        return {i.path.name: sorted((one.box, one.birads) for one in i.lesions) for i in images}

    exported = page.export(released / "now")
    assert boxes(exported) == boxes(released / "reviewed-annotations.csv")
    densities = {i.path.name: i.density for i in read_annotations(exported)}
    assert (densities["one_R_CC.jpg"], densities["one_L_CC.jpg"]) == (3, 2 if table else 3)
    # It is taken over once.
    assert open_page(report).texts("#known-readers strong") == ["Continue as Dr A"]


def test_the_first_releases_work_does_not_pass_to_another_image_of_that_name(released):
    images = sorted(released.glob("images/*"))
    with Image.open(images[1]) as other:
        other.save(images[0])
    (exam,) = content_of(write_report(released / "evaluated", dict.fromkeys(images, ())))["exams"]
    assert ["earlier" in image for image in exam["images"]] == [False, True, True, True]


def test_two_tabs_share_a_readers_work(browser, open_page, found, tmp_path):
    report = write_report(tmp_path, found)
    page, first = open_page(report), browser.current_window_handle
    browser.switch_to.new_window("tab")
    open_page(report).press("jn")
    browser.close()
    browser.switch_to.window(first)
    page.press("af")
    page.wait_for(lambda: page.text("#progress-text") == "2 of 2 images reviewed")


def test_a_full_storage_is_told_and_caught_up_with(browser, open_page, found, tmp_path):
    page = open_page(write_report(tmp_path, found))
    browser.execute_script(FILL_STORAGE)
    page.press("n")
    warning = page.find("#storage-warning").text
    browser.execute_script("localStorage.clear()")
    assert "storage is full" in warning

    page.press("jn")
    assert not page.find("#storage-warning").is_displayed()
    page.reload()
    assert page.text("#progress-text") == "2 of 2 images reviewed"


def test_a_blocked_storage_is_told_at_once_and_export_works(browser, open_page, found, tmp_path):
    report = write_report(tmp_path, found)
    with (tmp_path / "report" / "run.js").open("a") as script:
        script.write(BLOCK_STORAGE)
    page = open_page(report)
    assert "storage is blocked" in page.find("#storage-warning").text
    page.press("n")
    assert boxes_by_name(page.export(tmp_path)) == {"a.png": []}
    leaving = 'return dispatchEvent(new Event("beforeunload", { cancelable: true }))'
    assert browser.execute_script(leaving) is False


def test_after_a_rerun_all_her_work_is_exported_and_new_exams_are_told(open_page, found, tmp_path):
    page = open_page(write_report(tmp_path / "out", found))
    page.press("afj")
    page.click("#reader")
    page.sign("Carol")
    a, b = found
    others = write_images(tmp_path, {"high": [mark(0.99)], "low": [mark(0.1)]})
    page = open_page(write_report(tmp_path / "out", {b: found[b], **others}))
    page.sign(" carol")
    assert page.texts("#reader, #exam-title") == ["Reader: Carol", "b.png"]
    assert page.find("#new-text").text == "2 exams are new to you, 1 above your place in the list."
    page.press("nj")
    page.reload()
    assert page.find("#new-text").text.startswith("1 exam is new to you")
    page.click("#show-new")
    assert page.texts(".exam .title") == [page.text("#exam-title")] == ["high.png"]
    assert not page.find("#new-warning").is_displayed()
    table, work = (page.export(tmp_path, kind) for kind in ("finished", "work"))
    assert re.fullmatch(r"annotations\.reviewed-by-Carol\.20.*Z\.csv", table.name)

    # Work on an image that this report lacks is loaded too.
    page.forget_everything()
    page.load(work)
    page.answer("Continue as Carol")
    assert page.text("#message") == "Loaded 2 images, 1 of them not in this report."
    write_report(tmp_path / "out", {a: found[a]})
    page.reload()
    assert boxes_by_name(page.export(tmp_path / "later")) == {"a.png": [(BOX, None)]}


def test_work_that_the_second_release_saved_or_exported_opens_whole(open_page, tmp_path):
    folder, saved = Path(shutil.copytree(RELEASED, tmp_path / "s")), Path(f"{RELEASED}-0.2")
    found = {path: [mark(0.9, (302, 100, 342, 140))] for path in sorted(folder.glob("images/*"))}
    report = write_report(folder / "out", found, table=folder / "truth.csv")
    (work,), (corrected,) = saved.glob("work.*"), saved.glob("truth.*")
    page = open_page(report)
    storage = (saved / "local-storage.json").read_text()
    storage = json.loads(storage.replace("/home/reader/study", folder.as_posix()))
    page.browser.execute_script("Object.assign(localStorage, arguments[0])", storage)
    page = open_page(report)
    page.answer("Continue as Dr A")
    assert page.texts("#progress-text, .active .caption strong") == [
        "3 of 4 images reviewed",
        "L MLO",
    ]
    records = json.loads(work.read_text())["records"]
    assert json.loads(page.export(folder, "work").read_text())["records"] == records

    finished = saved / "reviewed-annotations.csv"
    for file in (work, corrected):
        page.forget_everything()
        page.load(file)
        page.answer("Continue as Dr A")
        assert page.export(folder / file.stem, "corrected").read_text() == corrected.read_text()
    page = open_page(write_report(folder / "unscored", found))
    page.forget_everything()
    page.load(finished)
    page.answer("Continue as Dr A")
    now, then = (read_annotations(f, check_images=False) for f in (page.export(folder), finished))
    assert {i.path.name: (i.density, [(m.box, m.birads) for m in i.lesions]) for i in now} == {
        i.path.name: (i.density, [(m.box, m.birads) for m in i.lesions]) for i in then
    }
