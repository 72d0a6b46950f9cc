"""Exporting the source table, with only the reader's corrections changed."""

import re

import pytest
from openpyxl import Workbook
from PIL import ExifTags, Image
from selenium.webdriver.common.keys import Keys

from mammo_retina.cli.main import main
from mammo_retina.datasets.annotations import read_annotations
from tests.reporting.review.builders import (
    BOX,
    NEAR,
    OTHER,
    mark,
    write_images,
    write_report,
    write_truth,
)

# The gaps are for x1 and x2 of images/a.png.
FORMS = {
    "spreadsheet": (
        "\ufeffOur masses;;;;;;;;\r\n"
        "Image;XMin;YMin;XMax;YMax;Label;BI-RADS;Notes;Side\r\n"
        'images/b.png;10,50;20;30;40;Mass;4a;"two\r\nlines; ""quoted""";left\r\n'
        ";;;;;;;;\r\n"
        '"./images/a.png";{};100,0;{};150;Mass;IV; \'=1+1 ;RIGHT\r\n'
        "images\\c.png;;;;;;;;"
    ),
    "keras-retinanet": (
        "images/b.png,10,20,30,40,mass\nimages/a.png,{},100,{},150,mass\nimages/c.png,,,,,\n"
    ),
}


@pytest.mark.parametrize(
    ("form", "mark_of_decimals"), [("spreadsheet", ","), ("keras-retinanet", "")]
)
def test_correcting_one_box_changes_only_its_cells(open_page, tmp_path, form, mark_of_decimals):
    found = write_images(tmp_path / "images", {"a": [mark(0.9, NEAR)], "b": [], "c": []})
    table = write_truth(tmp_path, FORMS[form].format(40, 80))
    page = open_page(write_report(tmp_path / "out", found, table=table))
    page.click(".finding.truth")
    page.drag_by(page.middle(".box.truth .frame"), 11, 0)
    left, right = (page.in_file((x, 0))[0] for x in page.edges(".box.truth .frame")[::2])

    exported = page.export(tmp_path, "corrected")
    assert re.fullmatch(r"truth\.reviewed-by-Dr_A\.20\d\d-\d\d-\d\dT\d{6}Z\.csv", exported.name)
    digits = 1 if mark_of_decimals else 0
    cells = [
        f"{round(round(x, 1) + 0.01, digits):g}".replace(".", mark_of_decimals)
        for x in sorted([left, right])
    ]
    assert cells != ["40", "80"]
    assert exported.read_bytes().decode() == FORMS[form].format(*cells)


def test_a_box_on_an_image_that_exif_turns_is_said_to_be_on_the_stored_pixels(open_page, tmp_path):
    found, exif = write_images(tmp_path, {"a": [mark(0.9, (100, 140, 140, 180))]}), Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    Image.open(tmp_path / "a.png").save(tmp_path / "a.png", exif=exif)
    table = write_truth(tmp_path, "a.png,,,,,\n")
    page = open_page(write_report(tmp_path / "out", found, table=table))
    page.press("a")
    [image] = read_annotations(page.export(tmp_path, "corrected"))
    assert image.boxes.tolist() == [[100, 140, 140, 180]]


def test_a_rejected_box_does_not_come_back_from_a_row_that_repeats_it(open_page, tmp_path):
    table = write_truth(tmp_path, "a.png,40,100,80,150,mass\n" * 2)
    page = open_page(write_report(tmp_path / "out", write_images(tmp_path, {"a": []}), table=table))
    page.press("r")
    assert page.export(tmp_path, "corrected").read_text() == "a.png,,,,,\n"


EDITED = """path,x1,y1,x2,y2,class_name,density,patient_id,pathology,scanner,ignore
a.png,40,100,80,150,Mass,B,1,BENIGN,GE,
a.png,150,40,190,80,Mass,B,1,BENIGN,GE,
b.png,,,,,,C,2,,Hologic,
c.png,40,100,80,150,Mass,C,3,MALIGNANT,GE,
c.png,150,40,190,80,Mass,C,3,,GE,1
"""


def test_new_rejected_and_graded_boxes_reach_the_table_and_load_back(open_page, tmp_path):
    marks = {"a": [mark(0.9, OTHER)], "b": [mark(0.8)], "c": []}
    found, table = write_images(tmp_path, marks), write_truth(tmp_path, EDITED)
    page = open_page(write_report(tmp_path / "out", found, table=table))
    page.press("a" + "s3" + "sr" + "g" + "ja" + "jr")
    exported = page.export(tmp_path, "corrected")
    assert exported.read_text().splitlines() == [
        "path,x1,y1,x2,y2,class_name,density,patient_id,pathology,scanner,ignore,birads",
        "a.png,40,100,80,150,Mass,C,1,BENIGN,GE,,3",
        "a.png,100,200,130,230,Mass,C,1,,GE,,",
        "b.png,40,100,80,150,Mass,C,2,,Hologic,,",
        "c.png,,,,,,C,3,MALIGNANT,GE,,",
        "c.png,150,40,190,80,Mass,C,3,,GE,1,",
    ]

    page.forget_everything()
    page.load(exported)
    page.answer("Continue as Dr A")
    assert page.export(tmp_path / "again", "corrected").read_text() == exported.read_text()

    # A run on the corrected table finds the same work in the browser, and adds nothing twice.
    write_report(tmp_path / "out", found, table=exported)
    page.reload()
    assert page.export(tmp_path / "rerun", "corrected").read_text() == exported.read_text()


def test_a_list_of_images_gains_boxes_and_no_unread_image_becomes_a_normal(open_page, tmp_path):
    found = write_images(tmp_path, {"a": [mark(0.9)], "b": [mark(0.8)], "c": [mark(0.7)]})
    book = Workbook()
    for row in (["path", "notes"], ["a.png", "one\ntwo"], [], ["b.png"], ["c.png", "x"]):
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    page = open_page(write_report(tmp_path / "out", found, tables=[tmp_path / "list.xlsx"]))
    page.press("af" + "ja" + "jn")
    a, b, c = read_annotations(page.export(tmp_path, "corrected"))
    assert (a.lesions[0].box, a.columns["notes"], a.label_only) == (BOX, "one\ntwo", False)
    assert (b.label_only, b.lesions, c.is_normal) == (True, (), True)


def test_predict_shows_its_tables_boxes_and_an_export_keeps_what_is_known(open_page, tmp_path):
    found = write_images(tmp_path, {"a": [], "b": [], "c": []})
    page = open_page(write_report(tmp_path, found, tables=[write_truth(tmp_path, EDITED)]))
    assert len(page.texts(".box.truth")) == 2
    # A reader who sees no mass does not make a normal of a proven cancer.
    page.press("jjn")
    page.answer("Reject them")
    (image,) = read_annotations(page.export(tmp_path))
    assert (image.lesions, len(image.ignored), image.cancer) == ((), 1, True)


def test_ignoring_classes_exports_the_tables_own(open_page, tmp_path):
    write_images(tmp_path, {"a": [], "b": []})
    table = write_truth(tmp_path, "a.png,40,100,80,150,Cyst\nb.png,,,,,\n")
    rows = "a.png,44,104,84,154,mass,0.9\nb.png,40,100,80,150,mass,0.8\n"
    saved = write_truth(tmp_path, f"path,x1,y1,x2,y2,class_name,score\n{rows}", "found.csv")
    evaluate = ["evaluate", "csv", str(table), "--detections", str(saved), "--ignore-classes"]
    assert main([*evaluate, "--report", "--output-dir", str(tmp_path / "out")]) == 0
    page = open_page(tmp_path / "out" / "report.html")
    assert page.text("#model-name").endswith("found.csv")
    page.press("af" + "jaf" + Keys.ESCAPE)
    expected = "a.png,40,100,80,150,Cyst\nb.png,40,100,80,150,mass\n"
    assert page.export(tmp_path, "corrected").read_text() == expected
    finished = read_annotations(page.export(tmp_path))
    assert [image.lesions[0].class_name for image in finished] == ["cyst", "mass"]


DOUBTED = """path,x1,y1,x2,y2,class_name,birads,patient_id,side,view,pathology,other_findings
a.png,,,,,,,cancer,L,CC,malignant,
b.png,40,100,80,150,mass,4,twin,L,CC,,
c.png,,,,,,,twin,L,MLO,,
d.png,,,,,,,twin,R,CC,,
e.png,,,,,,,calcs,L,CC,,calcification
f.png,40,100,80,150,mass,4,biopsy,L,CC,benign,
g.png,40,100,80,150,mass,4,mistake,L,CC,,
"""


def test_normal_images_that_training_leaves_out_are_named_with_the_reason(open_page, tmp_path):
    found = write_images(tmp_path, dict.fromkeys("abcdefg", ()))
    page = open_page(write_report(tmp_path, found, table=write_truth(tmp_path, DOUBTED)))
    page.press("nj")
    page.press("n", holding=Keys.SHIFT)
    page.press("jn" + "jrn" * 2)
    exported = read_annotations(page.export(tmp_path, "corrected"))
    assert [i.path.stem for i in exported if not (i.lesions or i.is_normal)] == list("acef")
    assert page.texts("#doubted-normals li") == [
        "cancer, L CC: the table says that this breast has cancer.",
        "twin, L MLO: L CC has a box of BI-RADS 4.",
        "calcs, L CC: the source table names a finding in it.",
        "biopsy, L CC: the source table names a finding in it.",
    ]
