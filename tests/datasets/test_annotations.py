import re

import pytest
from PIL import Image

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.domain.exam import patient_name
from mammo_retina.errors import InputError

HEADER = "path,x1,y1,x2,y2,class_name,birads,density\n"
BODY = (
    "images/a.png,10,20,30.5,40,mass,4,3\n"
    "images/b.png,,,,,,,1\n"
    "images/a.png,-2,5,15,25.25,mass,,3\n"
)
EXPECTED = [
    ("a.png", 3, [((10, 20, 30.5, 40), "mass", 4), ((-2, 5, 15, 25.25), "mass", None)]),
    ("b.png", 1, []),
]


def german(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";"))


def quoted(text):
    return "".join('"' + line.replace(",", '" , "') + '"\n' for line in text.splitlines())


SAVED_AS = {
    "clean": str,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": german,
    "excel's hint": lambda text: "\ufeffsep=;\r\n" + german(text),
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" * 40 + text.replace("\n", "\n,,,\n \n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "stray spaces": lambda text: text.replace(",", " ,  "),
    "quotes": quoted,
    "letter case": lambda text: text.replace("mass", "Mass", 1).replace(HEADER, HEADER.upper()),
    "floats": lambda text: re.sub(r"(?<=,)(\d+)(?=[,\n])", r"\1.0", text),
    "windows paths": lambda text: text.replace("images/", ".\\images\\", 2),
    "categories": lambda text: text.replace(",4,3", ",BI-RADS 4a,C").replace(",1\n", ",A\n"),
    "missing values": lambda text: text.replace(",,,,,,,", ",NA,NA,NA,NA,NA,NA,"),
    "normal by name": lambda text: text.replace(",,,,,,,", ",,,,,Normal,,"),
}
UNDER_A_HEADER = {
    "title": "Boxes of reader 1\n\n" + HEADER + BODY,
    "title with commas": "Masses, left, right, by image, label, 2024\n" * 9 + german(HEADER + BODY),
    "title with semicolons": "a; b; c; d; e; f; g; h; i; j\n" + HEADER + BODY,
    "other names": "File Name,xmin,ymin,X_Max,Y max,Label,BI-RADS,breast density\n" + BODY,
    "joined tables": HEADER + BODY.replace("\n", "\n" + HEADER, 1),
    "other order": "\n".join(",".join(s.split(",")[::-1]) for s in (HEADER + BODY).splitlines()),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("a.png", "b.png"):
        Image.new("L", (60, 80)).save(tmp_path / "images" / name)

    def written_and_read(text, **options):
        (tmp_path / "annotations.csv").write_bytes(text.encode())
        return read_annotations(tmp_path / "annotations.csv", **options)

    return written_and_read


def summary(images):
    return [
        (image.path.name, image.density, [(e.box, e.class_name, e.birads) for e in image.lesions])
        for image in images
    ]


@pytest.mark.parametrize("header", ["", HEADER], ids=["no header", "header"])
@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.filterwarnings("error")
def test_a_table_as_people_save_it(read, way, header):
    assert summary(read(SAVED_AS[way](header + BODY))) == EXPECTED


@pytest.mark.parametrize("way", UNDER_A_HEADER)
def test_a_header_as_people_write_it(read, way):
    assert summary(read(UNDER_A_HEADER[way])) == EXPECTED


def test_keras_retinanets_six_columns(read):
    assert summary(read("images/a.png,1,2,3,4,mass\nimages/b.png,,,,,\n")) == [
        ("a.png", None, [((1, 2, 3, 4), "mass", None)]),
        ("b.png", None, []),
    ]


def test_identifiers_keep_their_leading_zeros(read):
    text = "path,x1,y1,x2,y2,class,Patient ID\n001,,,,,,007\n1,,,,,,7\n01,,,,,,\n"
    first, second, third = read(text, check_images=False)
    assert (first.path.name, patient_name(first), patient_name(second)) == ("001", "007", "7")
    assert patient_name(third) == str(third.path)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("images/a.png,30,20,10,40,mass", "x2 (10) is not greater than x1 (30); are these"),
        ("images/a.png,0.1,0.2,0.3,0.4,mass", "the box is under a pixel; are these fractions"),
        ("images/a.png,60,20,70,40,mass", "the box lies outside images/a.png, which is 60 x 80"),
        ("images/a.png,10,20,,40,mass", "x2 is empty"),
        ("images/a.png,10,20,30,40,", "class_name is empty"),
        ("images/a.png,,,,,mass", "there is a class (mass) but no box"),
        ("images/a.png,1,2,3,4,cyst", "class 'cyst' is not one of: mass"),
        ("images/a.png,1,2,3,4,mass,7", "birads (7) is not a BI-RADS category"),
        ("images/a.png,1,2,3,4,mass,4,E", "density (E) is not 1 to 4 or A to D"),
        ("images/a.png,1,2,3,4,mass,4,B", "density is 2 here but 3 on line 2"),
        ("images/c.png,,,,,", "images/c.png does not exist"),
        ("images/a.png", "too few columns"),
        (",1,2,3,4,mass", "the path is empty"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(read, row, cause):
    with pytest.raises(InputError, match=re.escape(f"1 row cannot be used\n  line 5: {cause}")):
        read(HEADER + BODY + row, classes=["mass"])


def test_every_bad_row_is_reported_at_once(read):
    with pytest.raises(InputError, match=r"2 rows cannot be used\n  line 1: .*\n  line 5: "):
        read("c.png,,,,,\n" + BODY + "images/a.png,x,2,3,4,mass")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "holds no rows"),
        ("path,x1,y1,width,height,class\n", "lacks x2, y2; it has path, x1, y1, width, height"),
        (BODY + HEADER + BODY, "line 1 holds data, but the header is on line 4"),
        ("Boxes of reader 1,,,,,,,\n" + BODY, "line 1: 'Boxes of reader 1' is no file name"),
        (HEADER + BODY + "Checked by Dr. A,,,,,,,", "line 5: 'Checked by Dr. A' is no file name"),
    ],
)
def test_a_doubtful_table_is_refused_without_its_images(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, check_images=False)


def test_a_repeated_box_is_one_lesion_and_keeps_its_cancer(read):
    rows = [f"images/a.png,10,20,30,40,mass,{pathology}\n" for pathology in ("B", "M", "")]
    [image] = read("path,x1,y1,x2,y2,class_name,pathology\n" + "".join(rows))
    assert [lesion.malignant for lesion in image.lesions] == [True]


@pytest.mark.parametrize(
    ("other_row", "cancers"),
    [
        ("a.png,1,2,9,9,mass,atypical", [None]),
        ("b.png,1,2,9,9,mass,", [None, None]),
        ("b.png,,,,,,", [False, None]),
        ("b.png,1,2,9,9,mass,malignant", [False, True]),
    ],
)
def test_a_benign_lesion_does_not_outvote_an_unknown_one(read, other_row, cancers):
    rows = [f"images/{row},P,L\n" for row in ("a.png,10,20,30,40,mass,benign", other_row)]
    images = read("path,x1,y1,x2,y2,class_name,pathology,patient_id,side\n" + "".join(rows))
    assert [image.cancer for image in images] == cancers


def test_classes_that_look_alike_are_two_only_if_a_classes_file_says_so(read):
    text = BODY + "images/a.png,1,2,3,4,mass."
    with pytest.raises(InputError, match=r"line 4: the classes 'mass' and 'mass\.' look alike"):
        read(text)
    assert len(read(text, classes=["mass", "mass."])[0].lesions) == 3


def test_a_ninth_column_without_a_header_is_not_dropped_in_silence(read, caplog):
    read(BODY + "images/b.png,1,2,3,4,mass,4,1,patient-7\n")
    assert "line 4, are left out; add a header" in caplog.text


def test_a_real_table(real_data):
    images = read_annotations(real_data / "cbis-ddsm-800" / "val.csv")
    assert (len(images), sum(len(image.lesions) for image in images)) == (146, 154)
    assert len({patient_name(image) for image in images}) == 84
