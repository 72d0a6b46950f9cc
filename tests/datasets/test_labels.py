"""What a table says besides boxes: cancer, ignored regions, identity and source."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from mammo_retina.datasets.annotations import read_annotations, read_image_table
from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.domain.exam import patients_of
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError
from tests.imaging.dicom_builder import write_dicom

BOXES = "path,x1,y1,x2,y2,class_name"


@pytest.fixture
def write(tmp_path):
    def written(text, name="t.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


@pytest.fixture
def read(write):
    return lambda text: read_annotations(write(text), check_images=False)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("Cancer", ["1", "0", ""]),
        ("cancer", ["1.0", "0.0", "NaN"]),
        ("cancer", ["TRUE", "no", "?"]),
        ("cancer", ["Malignant", "negative", "n/a"]),
        ("pathology", ["MALIGNANT", "BENIGN_WITHOUT_CALLBACK", "not malignant"]),
        ("pathology", ["M", "benign with callback", "atypia"]),
    ],
)
def test_a_label_table(read, column, cells):
    images = read(f"File;{column}\n" + "".join(f"{n}.png;{c}\n" for n, c in enumerate(cells)))
    assert [image.cancer for image in images] == [True, False, None]
    assert all(i.label_only and not (i.is_normal or i.is_fully_boxed) for i in images)


@pytest.mark.parametrize(
    ("column", "cell", "normal"),
    [
        ("cancer", "1", False),
        ("cancer", "0", True),
        ("pathology", "benign", False),
        ("birads", "4a", False),
        ("birads", "2", True),
        ("breast_birads", "BI-RADS 3", False),
        ("other_findings", "asymmetry", False),
        ("other_findings", "none", True),
        ("label_only", "1", False),
    ],
)
def test_an_image_without_a_box_is_not_always_normal(read, column, cell, normal):
    [image] = read(f"{BOXES},{column}\na.png,,,,,,{cell}")
    assert (image.is_normal, image.is_fully_boxed) == (normal, normal)


def test_a_breasts_cancer_reaches_its_other_views_but_no_other_breast_or_visit(read):
    images = read(
        f"{BOXES},patient,side,Exam date,pathology\n"
        "a.png,1,2,3,4,mass,7,L,2021-04-03,malignant\n"
        "b.png,,,,,,7,left,3 Apr 2021,\n"
        "c.png,1,2,3,4,mass,7,L,20210403,benign\n"
        "d.png,,,,,,7,R,2021-04-03,\n"
        "e.png,,,,,,7,L,2019-01-01,\n"
    )
    assert [image.unboxed_finding for image in images] == [False, True, True, False, False]


@pytest.mark.parametrize(
    ("other", "date"),
    [("25/04/2021", "2021-04-03"), ("4/25/21 9:30 AM", "2021-03-04"), ("1/2/2021", "03/04/2021")],
)
def test_a_date_is_read_as_the_tables_other_dates_show_or_else_kept_as_text(read, other, date):
    first, _ = read(f"path,cancer,study_date\na.png,0,03/04/2021\nb.png,0,{other}")
    assert first.identity.study_date == date


def test_an_ignored_region_is_no_lesion_and_needs_no_known_class(write):
    table = write(f"{BOXES},Ignore,Lesion ID\na.png,1,2,3,4,mass,0,x\na.png,5,6,7,8,scar,yes,")
    [image] = read_annotations(table, classes=["mass"], check_images=False)
    assert [lesion.lesion_id for lesion in image.lesions] == ["x"]
    assert image.ignored_boxes.tolist() == [[5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,cancer\na.png,2", r"cancer \(2\) is not 1, 0 or empty"),
        ("path,side\na.png,L", "for labels without boxes, cancer"),
        ("path,x,y,w,h,cancer\na.png,1,2,3,4,1", "lacks x1"),
        ("path,cancer\nexport/IM1,1\nTotal,1", "'Total' is no file name"),
        (f"{BOXES},ignore\na.png,,,,,,1", "there is no box"),
        (f"{BOXES},rotation\na.png,1,2,3,4,mass,90", "rotation is 90"),
        (f"{BOXES},side\na.png,1,2,3,4,mass,L\na.png,5,6,7,8,mass,R", "side is R here but L"),
    ],
)
def test_a_doubtful_label_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_identity_is_from_the_table_then_the_header_then_the_name(tmp_path, read, caplog):
    tags = {
        "PatientID": "h",
        "ImageLaterality": "L",
        "ViewPosition": None,
        "ViewCodeSequence": None,
    }
    write_dicom(tmp_path / "x_LEFT_MLO.dcm", np.zeros((4, 4), np.uint16), **tags)
    [image] = read("path,cancer,side,patient_id\nx_LEFT_MLO.dcm,0,R,NA")
    assert (image.identity.side, image.patient_id, image.identity.view) == ("R", "h", "MLO")
    assert "on the side" in caplog.text


def test_a_damaged_image_may_be_kept_to_count_as_failed_but_not_a_missing_one(write):
    write("", "a.png")
    table = write("a.png,1,2,3,4,mass")
    assert len(read_annotations(table, allow_unreadable=True)[0].lesions) == 1
    with pytest.raises(InputError, match="damaged"):
        read_annotations(table)
    with pytest.raises(InputError, match="does not exist"):
        read_annotations(write("b.png,1,2,3,4,mass"), allow_unreadable=True)


def test_classes_that_look_alike_in_two_pooled_tables_are_refused(write):
    tables = write("a.png,1,2,30,40,mass", "a.csv"), write("b.png,1,2,30,40,mass.", "b.csv")
    with pytest.raises(InputError, match="look alike"):
        read_pooled(tables, check_images=False)


def test_a_box_on_air_is_refused(tmp_path, write):
    pixels, box = draw_phantom(np.random.default_rng(0), "L", "CC", density=2, birads=4)
    Image.fromarray(pixels).save(tmp_path / "a.png", compress_level=0)
    table = write("a.png,{},{},{},{},mass\na.png,570,20,630,80,mass".format(*box))
    with pytest.raises(InputError, match="1 row cannot be used\n  line 2: the box lies on air"):
        read_annotations(table)


def test_a_lone_box_on_air_is_found_in_a_long_table(tmp_path, write):
    pixels, _ = draw_phantom(np.random.default_rng(0), "L", "CC", density=2, birads=None)
    for number in range(120):
        Image.fromarray(pixels[::8, ::8]).save(tmp_path / f"{number}.png")
    rows = [f"{number}.png,20,50,30,60,mass" for number in range(119)]
    with pytest.raises(InputError, match="1 row cannot be used\n  line 120: the box lies on air"):
        read_annotations(write("\n".join([*rows, "119.png,72,2,79,10,mass"])))


def test_a_box_on_an_image_that_exif_turns_needs_evidence_or_a_word(tmp_path, write):
    pixels, _ = draw_phantom(np.random.default_rng(0), "L", "CC", density=2, birads=None)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    Image.fromarray(pixels[::2, ::2]).save(tmp_path / "a.png", exif=exif)
    either_way, at_the_chest = "a.png,140,200,180,240,mass", "a.png,5,200,40,240,mass"
    with pytest.raises(InputError, match="line 1: viewers turn this image"):
        read_annotations(write(either_way))
    with pytest.raises(InputError, match="line 2: drawn_on can only be stored"):
        read_annotations(write(f"{BOXES},drawn_on\n{either_way},shown"))
    for text in (f"{BOXES},Drawn On\n{either_way},Stored", f"{either_way}\n{at_the_chest}"):
        assert read_annotations(write(text))[0].lesions[0].box == (140, 200, 180, 240)


def test_boxes_for_a_picture_of_another_aspect_ratio_are_refused(tmp_path, write):
    Image.new("L", (60, 80)).save(tmp_path / "a.png")
    table = "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,{},mass,0,0,30,40"
    for harmless in ("60,80", "30,40", "12,9", ","):
        assert len(read_annotations(write(table.format(harmless)))) == 1
    with pytest.raises(InputError, match="another aspect ratio"):
        read_annotations(write(table.format("64,64")))


@pytest.mark.parametrize(("second", "people"), [("", 1), ("x", 1), ("y", 2)])
def test_only_stated_sources_separate_equal_patient_ids(write, second, people):
    first = write(f"{BOXES},patient_id,source\na.png,1,2,3,4,mass,7,x", "one/t.csv")
    other = write(f"source,patient_id,cancer,path\n{second},7,0,a.png", "two/t.csv")
    images = read_pooled([first, other], check_images=False)
    assert [image.columns["source"] for image in images] == ["x", second or "two"]
    assert len(set(patients_of(images))) == people


def test_an_image_in_two_tables_counts_once_unless_they_disagree(write):
    boxes, labels = write("a.png,1,2,3,4,mass"), write("path,cancer\na.png,1", "labels.csv")
    [image] = read_pooled([labels, boxes, boxes], check_images=False)
    assert (len(image.lesions), image.cancer, image.label_only) == (1, True, False)
    with pytest.raises(InputError, match="the two differ in its boxes"):
        read_pooled([boxes, write("a.png,,,,,", "other.csv")], check_images=False)


def test_a_list_of_images(tmp_path, write):
    for text in ("path\na.png\nb.png\na.png", "a.png\nb.png", "a.png,1,2,3,4,mass\nb.png,,,,,"):
        assert [i.path for i in read_image_table(write(text))] == [
            tmp_path / n for n in ("a.png", "b.png")
        ]
    [image] = read_image_table(write("Export of May\nMRN;View;File\n007;RCC spot;a.png"))
    assert image.identity == ImageIdentity("007", side="R", view="CC", modifiers=("spot",))


def test_real_ignored_regions_and_normals(real_data):
    images = read_annotations(real_data / "dmid/val.csv", check_images=False)
    assert sum(len(image.lesions) for image in images) == 57
    assert sum(len(image.ignored) for image in images) == 4
    assert sum(image.is_normal for image in images) == 21
