import csv
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mammo_retina.cli.main import main
from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.datasets.score_tables import ScoreJoiner
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.errors import InputError
from mammo_retina.workflows import export as workflow
from tests.imaging.dicom_builder import write_dicom

VIEWS = [(side, view) for side in "LR" for view in ("CC", "MLO")]


@pytest.fixture(scope="module")
def breast():
    """A small left breast, which faces right."""
    pixels = draw_phantom(np.random.default_rng(0), "L", "CC", 2, 4)[0][::3, ::3]
    assert pixels[:, :20].mean() > pixels[:, -20:].mean()
    return np.ascontiguousarray(pixels)


@pytest.fixture
def table(tmp_path, breast):
    """Two whole exams, in which every breast faces right, and one with a single view."""
    lines = ["path,x1,y1,x2,y2,class_name,patient_id,cancer,Reader's note,mask_path"]
    (tmp_path / "data").mkdir()
    mask = np.zeros(breast.shape, np.uint8)
    mask[100:140, 20:50] = 255
    Image.fromarray(mask).save(tmp_path / "data/mask.png")
    for patient, views in (("Müller", VIEWS), ("Lone", VIEWS[:1]), ("007", VIEWS)):
        for side, view in views:
            name = f"{patient}_{side}_{view}.png"
            Image.fromarray(breast).save(tmp_path / "data" / name)
            ill = (patient, side) == ("007", "R")
            box, outline = ("20,100,50,140,mass", "mask.png") if ill else (",,,,", "")
            lines.append(f"{name},{box},{patient},{ill:d},seen twice,{outline}")
    (tmp_path / "data/truth.csv").write_text("\n".join(lines), encoding="utf-8")
    return tmp_path / "data/truth.csv"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def export(out):
    return lambda *arguments: main(["export", *map(str, arguments), "--output-dir", str(out)])


def rows(table):
    with table.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def pixels_of(file):
    return np.asarray(Image.open(file)).astype(int)


def scores_by_breast(table, annotations):
    images = read_annotations(annotations, check_images=False)
    by_image = ScoreJoiner(group_into_exams(images))(table).by_image
    return {(i.patient_id, i.identity.side): by_image[i.path] for i in images if i.path in by_image}


def test_every_storage_gives_the_same_positive_of_full_range(tmp_path, out, export, breast):
    (source := tmp_path / "source").mkdir()
    levels = breast >> 8
    Image.fromarray(levels.astype(np.uint8)).save(source / "eight.png")
    Image.fromarray(255 - levels.astype(np.uint8)).save(source / "negative.png")
    Image.fromarray(levels * 16).save(source / "twelve.tif")
    write_dicom(
        source / "inverse.dcm", 65535 - levels * 257, PhotometricInterpretation="MONOCHROME1"
    )
    assert export(source) == 0
    expected = (levels - levels.min()) / np.ptp(levels) * 65535
    written = list((out / "images").iterdir())
    assert len(written) == 4
    for file in written:
        assert np.abs(pixels_of(file) - expected).max() <= 1
    assert all(image.label_only for image in read_annotations(out / "annotations.csv"))


def test_the_stored_window_is_applied_except_for_mirai(tmp_path, out, export, breast):
    window = {"WindowCenter": 30000, "WindowWidth": 60000, "VOILUTFunction": "SIGMOID"}
    for side, view in VIEWS:
        tags = {"ImageLaterality": side, "ViewPosition": view, "StudyInstanceUID": "1.2.3"}
        write_dicom(tmp_path / f"{side}{view}.dcm", breast, **window, **tags)
    linear = (breast - breast.min()) / np.ptp(breast) * 65535
    differences = {}
    for layout in ("png", "mirai"):
        assert export(tmp_path, "--layout", layout) == 0
        written = list((out / "images").iterdir())
        assert len(written) == 4
        differences[layout] = np.abs(pixels_of(written[0]) - linear).max()
    assert differences["mirai"] <= 1 < 1000 < differences["png"]


def test_nyu_gets_whole_exams_that_face_its_way_with_true_boxes(table, out, export, breast):
    assert export(table, "--layout", "nyu") == 0
    healthy, ill = pickle.loads((out / "data.pkl").read_bytes())
    assert (healthy["cancer_label"]["right_malignant"], ill["horizontal_flip"]) == (0, "NO")
    labels = {"left_malignant": 0, "right_malignant": 1, "left_benign": 0, "right_benign": 0}
    assert ill["cancer_label"] == labels
    left, right = (pixels_of(out / f"images/{ill[view][0]}.png") for view in ("L-CC", "R-CC"))
    assert left[:, :20].mean() > left[:, -20:].mean()
    assert np.array_equal(right, left[:, ::-1])

    width = breast.shape[1]
    (lesion,) = read_annotations(out / "annotations.csv")[-1].lesions
    assert lesion.box == (width - 50, 100, width - 20, 140)
    assert lesion.columns["reader's note"] == "seen twice"
    columns = np.flatnonzero(pixels_of(out / lesion.columns["mask_path"]).any(axis=0))
    assert (columns[0], columns[-1] + 1) == (width - 50, width - 20)
    (lone,) = rows(out / "left-out.csv")
    assert lone["patient_id"] == "Lone"
    assert "no usable L MLO, R CC, R MLO" in lone["reason"]


def test_nyu_gets_air_of_zero_and_all_the_tissue(tmp_path, out, export, breast):
    fog = np.random.default_rng(0).integers(2000, 2400, breast.shape, np.uint16)
    fog[0, -1] = 0
    for side, view in VIEWS:
        Image.fromarray(np.maximum(breast // 2, fog)).save(tmp_path / f"x_{side}_{view}.png")
    written = {}
    for layout in ("png", "nyu"):
        export(tmp_path, "--layout", layout)
        written[layout] = pixels_of(next((out / "images").glob("*_L_CC.png")))
    assert written["png"][:, -10:].mean() > 1000
    assert not written["nyu"][:, -10:].any()
    tissue = breast // 2 > 2400
    assert np.array_equal(written["nyu"][tissue], written["png"][tissue])


def test_nyus_outputs_join_unedited(table, out, export, tmp_path):
    export(table, "--layout", "nyu")
    exams, scores = pickle.loads((out / "data.pkl").read_bytes()), tmp_path / "scores.csv"
    expected = {("Müller", "L"): 1, ("Müller", "R"): 2, ("007", "L"): 3, ("007", "R"): 4}
    scores.write_text("index,left_malignant,right_malignant\n0,1,2\n1,3,4\n")
    assert scores_by_breast(scores, out / "annotations.csv") == expected

    lines = [
        f"{exam[f'{side}-{view}'][0]},{2 * index + 1 + (side == 'R')},0"
        for index, exam in enumerate(exams)
        for side, view in VIEWS
    ]
    scores.write_text("\n".join(["image_index,malignant_pred,malignant_label", *lines]))
    assert scores_by_breast(scores, out / "annotations.csv") == expected
    assert scores_by_breast(scores, table) == expected
    for original in table.parent.glob("*.png"):
        original.write_bytes(b"another woman's image")
    with pytest.raises(InputError, match="no row"):
        scores_by_breast(scores, table)


def test_mirai_gets_no_patient_id_and_its_output_joins(table, out, export, tmp_path):
    assert export(table, "--layout", "mirai") == 0
    listed = rows(out / "metadata.csv")
    assert all(Path(row["file_path"]).is_absolute() for row in listed)
    assert all(Path(row["file_path"]).is_file() for row in listed)
    assert "Müller" not in (out / "metadata.csv").read_text(encoding="utf-8")
    risks = {f"{r['patient_id']}\t{r['exam_id']},{r['years_to_cancer']},0" for r in listed}
    scores = tmp_path / "risks.csv"
    scores.write_text("\n".join(["patient_exam_id,1_year_risk,2_year_risk", *risks]))
    expected = {("Müller", "L"): 100, ("Müller", "R"): 100, ("007", "L"): 0, ("007", "R"): 0}
    assert scores_by_breast(scores, out / "annotations.csv") == expected
    assert scores_by_breast(scores, table) == expected


def test_what_is_left_out_is_listed_and_its_label_stays(table, out, export, breast):
    Image.fromarray(breast * 0).save(table.with_name("Lone_L_CC.png"))
    cut = table.with_name("007_R_CC.png")
    cut.write_bytes(cut.read_bytes()[:2000])
    table.write_text("path,cancer\nLone_L_CC.png,0\n007_R_CC.png,1\n007_R_MLO.png,\n007_L_CC.png,0")
    assert export(table) == 1
    left_out = {Path(row["path"]).name: row["status"] for row in rows(out / "left-out.csv")}
    assert left_out == {"Lone_L_CC.png": "unsuitable", "007_R_CC.png": "failed"}
    right, left = read_annotations(out / "annotations.csv")
    assert (right.cancer, left.cancer) == (True, False)
    assert right.patient_id == left.patient_id != ""


@pytest.mark.parametrize(("layout", "written"), [("nyu", 5), ("mirai", 4)])
def test_repeats_other_views_and_an_exam_that_loses_a_view(table, out, export, layout, written):
    whole = table.with_name("Müller_L_CC.png").read_bytes()
    table.with_name("Müller_L_CC.png").write_bytes(whole[:2000])
    with table.open("a") as file:
        for name in ("again_L_CC.png", "007_L_CC_spot.png"):
            table.with_name(name).write_bytes(whole)
            file.write(f"\n{name},,,,,,007,0,,")
    assert export(table, "--layout", layout) == 1
    assert len(list((out / "images").iterdir())) == written
    assert len(rows(out / "left-out.csv")) == 11 - written
    assert {row["patient_id"] for row in rows(out / "annotations.csv")} == {"007"}


def test_nothing_earlier_is_lost(table, out, export, tmp_path):
    assert export(table, "--layout", "nyu") == 0
    assert export(table.with_name("Lone_L_CC.png"), "--layout", "nyu", "--overwrite") == 2
    assert export(out / "annotations.csv", "--overwrite") == 2
    assert export(table) == 0
    assert not (out / "data.pkl").exists()
    assert len(read_annotations(tmp_path / "out.earlier-1/annotations.csv")) == 8

    own = table.rename(table.with_name("annotations.csv"))
    image = table.with_name("Lone_L_CC.png")
    assert main(["export", str(image), "--output-dir", str(own.parent), "--overwrite"]) == 2
    assert own.exists()


def test_an_interrupted_export_goes_on_and_can_be_repeated(table, out, export, monkeypatch):
    save, saved = workflow.save_png, []

    def save_until_the_last_exam(file, pixels):
        if len(saved) == 4 and not resumed:
            raise KeyboardInterrupt
        saved.append(file)
        save(file, pixels)

    monkeypatch.setattr(workflow, "save_png", save_until_the_last_exam)
    monkeypatch.setattr(workflow, "MAX_THREADS", 1)
    resumed = False
    assert export(table, "--layout", "nyu") == 130
    resumed = True
    assert export(table, "--layout", "nyu") == 0
    assert len(saved) == 8
    assert [row["mirrored"] for row in rows(out / "annotations.csv")] == list("00110011")

    assert main(["repeat", str(out)]) == 0
    again = out.with_name("out.repeat-1")
    assert (again / "data.pkl").read_bytes() == (out / "data.pkl").read_bytes()
