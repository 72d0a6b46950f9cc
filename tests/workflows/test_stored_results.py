"""A result belongs to an image's content and its patient, and is made once."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from PIL import Image

import mammo_retina as mr
from mammo_retina.imaging import reading
from mammo_retina.model_files.seen import SeenRecord
from mammo_retina.model_files.seen_set import SeenSet
from tests.imaging.dicom_builder import write_dicom
from tests.reporting.review.builders import breast

MODEL = """
import mammo_retina as mr
threshold = 0.5

def score_image(image):
    with open("calls", "a") as calls:
        print(image.path.name, file=calls)
    score = int(image.pixels[160, 60]) / 200
    return score, [mr.Detection((40, 100, 80, 150), "mass", score / 2)]
"""


@pytest.fixture(autouse=True)
def _three_women(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mammo_retina.reporting.figures.all_figures", lambda _: [])
    Path("model.py").write_text(MODEL)
    Path("in").mkdir()
    for number in range(3):
        write(number, grey=100 + 40 * number)
    annotate(3)


def write(number, grey, patient=None):
    pixels = breast().astype(np.uint16)
    pixels[160, 60] = grey
    tags = {"PatientID": patient or f"woman{number}", "ImageLaterality": "L"}
    file = write_dicom(Path(f"in/IM{number}"), pixels, **tags)
    os.utime(file, (1_600_000_000, 1_600_000_000))


def annotate(count, patient=lambda number: ""):
    rows = (f"in/IM{n},40,100,80,150,mass,{int(n > 0)},{patient(n)}" for n in range(count))
    Path("truth.csv").write_text(
        "\n".join(["path,x1,y1,x2,y2,class_name,cancer,patient_id", *rows])
    )


def calls():
    """The files that the model has seen since this was last asked."""
    names = Path("calls").read_text().split()
    Path("calls").write_text("")
    return names


def predict(**options):
    return mr.predict("in", **{"model": "model.py", "output_dir": "out", **options})


def test_files_that_swap_names_do_not_keep_each_others_scores():
    for file in ("IM0", "IM1"):
        Image.fromarray(np.uint8(mr.read_mammogram(f"in/{file}").pixels)).save(f"{file}.pgm")
        os.utime(f"{file}.pgm", (1_600_000_000, 1_600_000_000))
    files, options = ["IM0.pgm", "IM1.pgm"], {"model": "model.py", "output_dir": "out"}
    first = list(mr.predict(files, **options).breasts.cancer_score)
    os.rename(files[0], "swap"), os.rename(files[1], files[0]), os.rename("swap", files[1])
    assert list(mr.predict(files, **options).breasts.cancer_score) == first[::-1] != first
    assert Path("out.earlier-1/breasts.csv").exists()


def test_an_unsuitable_file_that_is_replaced_is_analysed():
    write_dicom(Path("in/IM0"), np.zeros((320, 240), np.uint16), PatientID="woman0")
    predict(), calls(), predict()
    assert calls() == []
    write(0, grey=100)
    assert set(predict().images.status) == {"analysed"}
    assert calls() == ["IM0"]


@pytest.mark.parametrize("keeps_store", [True, False])
def test_saved_results_are_refused_for_other_pixels_or_another_patient(keeps_store):
    predict()
    if not keeps_store:
        shutil.rmtree("out/.results")
    annotate(3, patient=lambda number: f"pseudonym{number}")
    assert (
        mr.evaluate("truth.csv", detections="out/detections.csv").metrics["cohort"]["images"] == 3
    )
    write(1, grey=20)
    with pytest.raises(mr.InputError, match="IM1 has changed since that run"):
        mr.evaluate("truth.csv", detections="out/detections.csv")
    shutil.rmtree("in")
    with pytest.raises(mr.InputError, match="of patient woman0 in that run, and is now of pseud"):
        mr.evaluate("truth.csv", detections="out/detections.csv")


def test_a_runs_results_come_from_its_store_unless_the_named_table_has_changed(caplog):
    found = predict()
    Path("out/breasts.csv").write_text("overwritten")
    Path("out/candidates.csv").unlink()
    for saved in ("out/detections.csv", found):
        scores = mr.evaluate("truth.csv", detections=saved)
        assert list(scores.breasts.cancer_score) == list(found.breasts.cancer_score)
        assert list(scores.detections.score) == list(found.candidates.score)
    with open("out/detections.csv", "a") as table:
        table.write("../in/IM0,0,0,10,10,mass,0.9\n")
    changed = mr.evaluate("truth.csv", detections="out/detections.csv").metrics
    assert changed["cancer"]["ranked_by"] == "mass_score"
    assert "has changed since its run" in caplog.text


def test_evaluate_analyses_only_the_exams_and_models_that_are_new():
    annotate(2)
    mr.evaluate("truth.csv", "model.py", output_dir="out")
    assert calls() == ["IM0", "IM1"]
    annotate(3)
    Path("second.py").write_text("def score_image(image): return 0.5")
    scores = mr.evaluate("truth.csv", "model.py", compare="second.py", output_dir="out")
    assert calls() == ["IM2"]
    assert sorted(os.listdir("out/overlays")) == ["IM0.png", "IM1.png", "IM2.png"]
    again = mr.evaluate("truth.csv", detections="out/detections.csv")
    assert again.metrics["froc"]["all"] == scores.metrics["froc"]["all"]


def test_an_evaluation_without_the_sites_key_says_so_and_so_do_its_saved_results(monkeypatch):
    other_view = replace(mr.read_annotations("truth.csv")[0], path=Path("elsewhere"))
    stored = SeenRecord().adding([other_view]).stored_in({})
    record = SeenRecord(msgspec.convert(stored["seen"], tuple[SeenSet, ...]))
    monkeypatch.setattr("mammo_retina.inference.user_model.UserModel.seen", lambda _: record)

    def seen_and_doubted(**source):
        scores = mr.evaluate("truth.csv", **source)
        doubted = "IDs could not be checked" in str(scores.metrics)
        return scores.metrics["cohort"]["seen_patients"], doubted

    assert seen_and_doubted(model="model.py") == (1, False)
    monkeypatch.setenv("MAMMO_RETINA_KEYS", "another-site")
    assert seen_and_doubted(model="model.py", output_dir="out") == (0, True)
    assert seen_and_doubted(detections="out/detections.csv") == (0, True)


def test_evaluate_decodes_each_image_once(monkeypatch):
    record = SeenRecord().adding(mr.read_annotations("truth.csv")[:1])
    monkeypatch.setattr("mammo_retina.inference.user_model.UserModel.seen", lambda _: record)
    monkeypatch.setattr("mammo_retina.imaging.copies._known_keys", {})
    decoded, read_pixels = [], reading.read_pixels
    for module in ("reading", "analysis"):
        monkeypatch.setattr(
            f"mammo_retina.imaging.{module}.read_pixels",
            lambda path: decoded.append(path.name) or read_pixels(path),
        )
    scores = mr.evaluate("truth.csv", "model.py", output_dir="out")
    assert scores.metrics["cohort"]["seen_patients"] or scores.metrics["title"]
    assert sorted(decoded) == ["IM0", "IM1", "IM2"]
