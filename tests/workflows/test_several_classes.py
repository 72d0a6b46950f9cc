"""A model of several classes: its thresholds, its mass score, and the anchors that it needs."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pandas as pd
import pytest
from PIL import Image

import mammo_retina as mr
from mammo_retina.domain.detection import Outline
from mammo_retina.evaluation.calibration import class_thresholds, default_threshold
from mammo_retina.evaluation.matching import HitRule, match
from mammo_retina.model_files.overrides import with_threshold
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.training.detector.coverage import Coverage, misfit_warnings
from mammo_retina.training.detector.recipe import PRESETS
from tests.evaluation.cases import image
from tests.reporting.review.builders import breast, content_of

HERE, THERE, FAR = (40, 100, 80, 150), (20, 180, 60, 220), (20, 40, 50, 70)
MARKS = [
    mr.Detection(THERE, "calcification", 0.7),
    mr.Detection(FAR, "calcification", 0.5),
    mr.Detection(HERE, "spiculated_mass", 0.4),
]
THRESHOLDS = {"calcification": 0.6, "spiculated_mass": 0.3}
PLAN = PRESETS["compact"]


@pytest.fixture(autouse=True)
def _a_cancer_and_a_normal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for who in "ab":
        Image.fromarray(breast()).save(f"{who}_L_CC.png")
    Path("labels.csv").write_text("path,cancer\na_L_CC.png,1\nb_L_CC.png,0\n")
    Path("boxes.csv").write_text(
        "path,x1,y1,x2,y2,class_name\na_L_CC.png,40,100,80,150,spiculated_mass\n"
        "a_L_CC.png,20,40,50,70,calcification\nb_L_CC.png,,,,,\n"
    )


def model(on_a=MARKS, on_b=(), **stated):
    return SimpleNamespace(
        score_image=lambda image: list(on_a if image.path.name[0] == "a" else on_b), **stated
    )


def test_each_class_is_shown_from_its_own_threshold_unless_the_user_gives_one():
    found = mr.predict("a_L_CC.png", model=model(threshold=THRESHOLDS))
    assert (list(found.detections.score), found.threshold) == ([0.7, 0.4], 0.3)
    assert list(found.breasts.mass_score) == [0.4]
    found = mr.predict("a_L_CC.png", model=model(threshold=THRESHOLDS), score_threshold=0.45)
    assert list(found.detections.score) == [0.7, 0.5]


def test_a_detector_shows_the_same_marks():
    code = f"from mammo_retina import Detection\nthreshold = {THRESHOLDS}\n"
    Path("model.py").write_text(f"{code}def score_image(image): return {MARKS}")
    detector = mr.Detector.load("model.py")
    assert detector.detect("a_L_CC.png") == [MARKS[0], MARKS[2]]
    assert detector.detect("a_L_CC.png", score_threshold=0) == MARKS


def test_thresholds_must_name_the_classes():
    with pytest.raises(mr.InputError, match="must name its classes"):
        mr.predict("a_L_CC.png", model=model(threshold=THRESHOLDS, classes=["mass"]))


def test_masks_are_numbered_among_the_marks_that_are_shown(monkeypatch):
    outline = Outline(((45, 105), (70, 105), (70, 140)), 400, 40)
    monkeypatch.setattr("mammo_retina.inference.outliner.Outliner.__call__", lambda *_: outline)
    mr.predict("a_L_CC.png", model=model(threshold=THRESHOLDS), outline=True, output_dir="out")
    shown, every = (pd.read_csv(f"out/{t}.csv").mask_path for t in ("detections", "candidates"))
    assert list(shown) == list(every.dropna())
    assert [Path("out", name) for name in shown] == sorted(Path("out/masks").rglob("*.png"))


@pytest.mark.parametrize("lost", [None, (), (".results",), (".results", "run.json")])
def test_the_operating_point_is_that_of_each_class_for_a_model_and_its_saved_results(lost):
    source = {"model": model(threshold=THRESHOLDS)}
    if lost is not None:
        mr.predict("labels.csv", output_dir="whole", no_overlays=True, **source)
        shutil.copytree("whole", "out", ignore=shutil.ignore_patterns(*lost))
        source = {"detections": "out/detections.csv"}
    point = mr.evaluate("boxes.csv", by="class_name", **source).metrics["operating_point"]
    assert (point["sensitivity"], point["fppi"]) == (0.5, 0.5)
    calcification = point["by"]["class_name"]["calcification"]
    assert calcification["sensitivity"] == 0
    assert calcification["threshold"] == (0.7 if lost and "run.json" in lost else 0.6)


def test_the_curve_of_the_page_passes_through_the_operating_point():
    mr.evaluate("boxes.csv", model=model(threshold=THRESHOLDS), output_dir="out", report=True)
    page = content_of(Path("out/report.html"))
    reached = [point for point in page["curves"][0]["points"] if point[0] >= page["threshold"]]
    assert reached[-1][1:] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("on_a", "on_b", "ranked_by"),
    [
        ([("mass", 0.2)], [("cyst", 0.9)], "mass_score"),
        ([("lesion", 0.2)], [], "mark_score"),
        ([("mass", -3)], [], "mass_score"),
    ],
)
def test_masses_rank_the_breasts_or_else_any_marks(on_a, on_b, ranked_by):
    marker = model(*([mr.Detection(HERE, *mark) for mark in on] for on in (on_a, on_b)))
    mr.predict("labels.csv", model=marker, output_dir="out", no_overlays=True)
    for source in ({"model": marker}, {"detections": "out/breasts.csv"}):
        scored = mr.evaluate("labels.csv", **source)
        cancer = scored.metrics["cancer"]
        assert (cancer["ranked_by"], cancer["breast"]["auc"]) == (ranked_by, 1)
        assert scored.breasts.mass_score.isna().all() == (ranked_by == "mark_score")


def test_a_model_that_does_not_search_for_masses_has_no_mass_score():
    found = mr.predict("labels.csv", model=model(MARKS[:1], classes=["calcification"]))
    assert found.breasts.mass_score.isna().all()


def test_a_threshold_is_fitted_on_the_false_marks_of_its_class():
    scores = {"mass": (0.3, 0.1), "cyst": (0.9, 0.7)}
    marks = [mr.Detection(THERE, name, score) for name in scores for score in scores[name]]
    matched = [match(image("a", [HERE]), marks, HitRule()), match(image("b"), [], HitRule())]
    assert class_thresholds(matched, list(scores)) == pytest.approx({"mass": 0.2, "cyst": 0.8})
    masses = [match(image("a", [HERE]), marks[:2], HitRule()), matched[1]]
    assert class_thresholds(masses, ["mass"]) == {"mass": default_threshold(masses)}


def test_settings_keep_the_thresholds_until_the_user_or_new_classes_replace_them():
    settings = PLAN.settings.with_thresholds(THRESHOLDS)
    stored = msgspec.json.decode(msgspec.json.encode(settings), type=DetectorSettings)
    assert (stored.threshold, stored.class_thresholds) == (0.3, THRESHOLDS)
    for changed in (with_threshold(stored, 0.6), stored.with_classes(("calcification",))):
        assert (changed.threshold, changed.class_thresholds) == (0.6, {})


def test_only_a_class_that_no_anchor_fits_is_warned_of():
    def covered(name, side, anchors):
        one = image("a", [HERE], class_name=name)
        return Coverage(one, one.lesions[0], side, side, 0.1, anchors, 1)

    plan = replace(PLAN, settings=PLAN.settings.with_classes(("mass", "speck")))
    coverage = [covered("mass", 40, 3), covered("mass", 9, 0), covered("speck", 5, 0)]
    (warning,) = misfit_warnings(coverage, plan)
    assert all(part in warning for part in ("class speck", "5 x 5 px", "28 to", "--config"))
