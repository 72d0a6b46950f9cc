"""A user's model, as a Python file or an object."""

import json
import os
import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image

import mammo_retina as mr
from mammo_retina.cli.main import main
from tests.imaging.dicom_builder import write_dicom
from tests.reporting.dicom.checkers import assert_conformant
from tests.reporting.review.builders import breast

BOX = (40, 100, 80, 150)
BY_VIEW = "def score_image(image): return {'CC': 0.2, 'MLO': 0.6}[image.view]"


@pytest.fixture(autouse=True)
def _two_exams(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for name in (f"{who}_{side}_{view}" for who in "ab" for side in "LR" for view in ("CC", "MLO")):
        Image.fromarray(breast()).save(f"images/{name}.png")


class ByImage:
    def __init__(self, score_image):
        self.score_image = score_image


class ByExam:
    def __init__(self, score_exam):
        self.score_exam = score_exam


def in_file(code, name="model.py"):
    Path(name).write_text(f"import mammo_retina as mr\n{code}\n")
    return name


def only_on_a(answer):
    return ByImage(lambda image: answer() if image.path.name == "a_L_CC.png" else 0.5)


@pytest.mark.parametrize(("combine", "score"), [("mean", 0.4), ("max", 0.6)])
def test_a_breast_takes_the_mean_or_the_highest_of_its_views(combine, score):
    found = mr.predict("images", model=in_file(BY_VIEW), combine=combine)
    assert list(found.breasts.cancer_score) == [score] * 4
    assert found.exams[["cancer_score", "complete"]].to_numpy().tolist() == [[score, 1]] * 2


def test_scores_without_marks_are_never_written_as_images_without_marks(capsys):
    assert main(["predict", "images", "--model", in_file(BY_VIEW), "--output-dir", "out"]) == 0
    assert "model.py gives scores, and does not mark lesions" in capsys.readouterr().out
    assert pd.read_csv("out/detections.csv").empty
    assert pd.read_csv("out/breasts.csv").mass_score.isna().all()
    with pytest.raises(mr.InputError, match="gives no marks"):
        mr.Detector.load("model.py").detect("images/a_L_CC.png")


def test_marks_are_made_plain_sorted_and_cut_at_the_edge():
    marks = [
        mr.Detection(np.array([-5, 10, 30, 400], np.float32), "Mass", np.float32(0.25)),
        mr.Detection(BOX, "mass", np.array([0.5])),
    ]
    model = ByImage(lambda _: (np.float32(0.75), marks))
    model.threshold = 0.3
    found = mr.predict("images/a_L_CC.png", model=model)
    assert found.candidates[["x1", "y2", "class_name", "score"]].to_numpy().tolist() == [
        [40, 150, "mass", 0.5],
        [0, 320, "mass", 0.25],
    ]
    assert (len(found.detections), list(found.breasts.cancer_score)) == (1, [0.75])


def test_a_negative_reaches_the_model_as_a_positive(phantom_table):
    pixels = mr.read_mammogram(phantom_table.parent / "images/phantom-01_R_CC.png").pixels
    Image.fromarray(pixels.max() - pixels).save("negative.png")
    given = []
    mr.predict("negative.png", model=ByImage(lambda image: given.append(image.pixels) or 0))
    assert np.array_equal(given[0], pixels - pixels.min())


def test_an_exams_model_scores_each_side_or_the_whole_exam():
    by_side = mr.predict("images", model=ByExam(lambda views: {"left": 0.1, "R": len(views) / 10}))
    assert by_side.breasts.groupby("side").cancer_score.max().to_dict() == {"L": 0.1, "R": 0.4}
    whole = mr.predict("images", model=ByExam(lambda _: 0.3))
    assert whole.breasts.cancer_score.isna().all()
    assert list(whole.exams.cancer_score) == [0.3, 0.3]
    with pytest.raises(mr.InputError, match="the score of side R is None"):
        mr.predict("images", model=ByExam(lambda _: {"L": 0.1}))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division by zero (line "),
        (lambda: exit(3), "SystemExit: 3"),
        (lambda: float("nan"), "the score is nan, which is no finite number"),
        (lambda: None, "the score is None"),
        (lambda: "0.5", "the score is '0.5'"),
        (lambda: np.array([0.2, 0.8]), "no finite number"),
        (lambda: [0.2, 0.8], "it must return a number, a list of mr.Detection"),
        (lambda: [mr.Detection(BOX, "mass", float("inf"))], "a mark's score is inf"),
        (lambda: [mr.Detection((0.1, 0.1, 0.4, 0.5), "mass", 1)], "in the pixels of an image"),
        (lambda: [mr.Detection((90, 90, 20, 20), "mass", 1)], "is not x1, y1, x2, y2"),
        (lambda: [mr.Detection(BOX, 0, 1)], "a class must have a name"),
    ],
)
def test_a_fault_fails_its_exam_with_the_cause_and_no_other(answer, cause):
    found = mr.predict("images", model=only_on_a(answer))
    assert list(found.images.status) == ["failed"] * 4 + ["analysed"] * 4
    assert cause in found.images.reason[0]
    assert found.exams.cancer_score.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_module", r"cannot be loaded: ModuleNotFoundError.*\(line 2\)"),
        ("def score(image): return 0", "must have either score_image"),
        (f"{BY_VIEW}\nthreshold = 'high'", "its threshold is 'high'"),
    ],
)
def test_an_unusable_file_is_named(code, cause):
    with pytest.raises(mr.InputError, match=cause):
        mr.predict("images", model=in_file(code))


def test_a_run_resumes_until_the_file_or_its_weights_change():
    def predicted():
        Path("calls").write_text("")
        found = mr.predict("images", model="model.py", output_dir="out")
        return found.breasts.cancer_score[0], len(set(Path("calls").read_text().split()))

    code = """
weights = "weights.txt"
def score_image(image):
    with open("calls", "a") as calls:
        print(image.path.name, file=calls)
    with open(weights) as file:
        return 0.1 + float(file.read())"""
    in_file(code), Path("weights.txt").write_text("0")
    assert [predicted(), predicted()] == [(0.1, 8), (0.1, 0)]
    in_file(code.replace("0.1", "0.2"))
    assert predicted() == (0.2, 8)
    Path("weights.txt").write_text("0.5")
    assert predicted() == (0.7, 8)


def test_an_object_resumes_only_in_the_same_state(caplog):
    class Constant:
        def score_image(self, image):
            return self.score

    caplog.set_level("INFO")
    model = Constant()
    for model.score, resumes in ((0.1, False), (0.1, True), (0.9, False)):
        caplog.clear()
        found = mr.predict("images", model=model, output_dir="out")
        assert found.breasts.cancer_score[0] == model.score
        assert ("by an earlier run" in caplog.text) == resumes
    assert main(["repeat", "out"]) == 2


def test_a_record_runs_no_code_unless_the_file_is_named_again(capsys):
    in_file(f"open('ran', 'w').close()\n{BY_VIEW}")
    mr.predict("images", model="model.py", output_dir="out")
    os.remove("ran")
    Path("labels.csv").write_text("path,cancer\nimages/a_L_CC.png,1\nimages/b_L_CC.png,0")
    assert mr.evaluate("labels.csv", detections="out/breasts.csv").metrics["title"] is None
    assert main(["repeat", "out"]) == 2
    assert "If you trust it, name it with --model" in capsys.readouterr().err
    assert not Path("ran").exists()
    assert main(["repeat", "out", "--model", "model.py"]) == 0
    assert Path("out.repeat-1/breasts.csv").read_text() == Path("out/breasts.csv").read_text()


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (BY_VIEW, "Probability of cancer"),
        ("def score_exam(images): return 0.3", "Probability of cancer"),
        ("def score_image(image): return -2.5", "Left breast: score -2.5, which is no probability"),
    ],
)
def test_dicom_reports_of_scores_alone_never_say_without_findings(code, said):
    tags = {"ImageLaterality": "L", "ViewPosition": "CC", "ViewCodeSequence": None}
    image = write_dicom(Path("view.dcm"), breast().astype(np.uint16), **tags)
    mr.predict(image, model=in_file(code), dicom=True, cad_sr=True, output_dir="out")
    reports = sorted(Path("out/dicom").rglob("*.dcm"))
    assert_conformant(reports)
    assert len(reports) == 2
    for report in reports:
        text = " ".join(str(e.value) for e in pydicom.dcmread(report).iterall() if e.VR != "SQ")
        assert "findings were not searched for" in text
        assert said in text
        assert not any(
            claim in text.lower() for claim in ("without finding", "no finding", "no marks")
        )


def test_a_detector_pickles_and_notices_a_changed_model():
    code = "def score_image(image): return [mr.Detection((40, 100, 80, 150), 'mass', 0.5)]"
    detector = mr.Detector.load(in_file(code))
    stale = pickle.dumps(mr.Detector.load(shutil.copy("model.py", "other.py")))
    copy = pickle.loads(pickle.dumps(detector))
    assert copy.detect("images/a_L_CC.png") == [mr.Detection(BOX, "mass", 0.5)]
    in_file(code.replace("0.5", "0.6"), "other.py")
    with pytest.raises(mr.InputError, match="differs from ours"):
        pickle.loads(stale)


def test_files_objects_and_tables_are_scored_side_by_side():
    names = sorted(map(str, Path("images").glob("*_L_*")))
    labels = pd.DataFrame({"path": names, "cancer": [1, 1, 0, 0], "patient_id": [*"1122"]})
    table = pd.DataFrame({"patient_id": ["1", "2", "3"], "side": "L", "score": [0.1, 0.9, 0.5]})
    right = ByImage(lambda image: float(image.patient_id == "1"))
    scores = mr.evaluate(
        labels, right, compare=in_file(BY_VIEW), scores={"theirs": table}, output_dir="out"
    )
    aucs = {name: m["cancer"]["breast"]["auc"] for name, m in scores.metrics["models"].items()}
    assert aucs == {"ByImage": 1, "model.py": 0.5, "theirs": 0}
    assert pd.read_csv("out/unjoined_scores.csv")[["model", "line"]].to_numpy().tolist() == [
        ["theirs", 4]
    ]


def test_tables_alone_run_no_model_and_the_first_is_the_headline(monkeypatch):
    monkeypatch.setattr("mammo_retina.workflows.evaluate_sources.open_predictor", None)
    Path("labels.csv").write_text("path,cancer,accession\nx.png,1,0041\ny.png,0,0042")
    Path("one.csv").write_text("path,score\nx.png,0.9\ny.png,0.1")
    Path("two.csv").write_text("accession,cancer_score\n41,0.1\n42,0.9")
    command = "evaluate csv labels.csv --scores good=one.csv --scores bad=two.csv --output-dir out"
    assert main(command.split()) == 0
    assert main(["repeat", "out"]) == 0
    metrics = json.loads(Path("out.repeat-1/metrics.json").read_text())
    assert metrics["scored"] == "good"
    assert [model["cancer"]["exam"]["auc"] for model in metrics["models"].values()] == [1, 0]


@pytest.mark.slow
def test_workers_run_a_file_and_an_object():
    for model in (in_file(BY_VIEW), SimpleNamespace(score_image=lambda image: 0.4)):
        assert list(mr.predict("images", model=model, workers=1).breasts.cancer_score) == [0.4] * 4
