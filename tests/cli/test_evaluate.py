import json
import re
from pathlib import Path

import pytest

TRUTH = """path,x1,y1,x2,y2,class_name,density,pathology
a.png,0,0,10,10,mass,1,BENIGN
b.png,0,0,10,10,mass,2,malignant
c.png,,,,,,2,
d.png,0,0,10,10,mass,2,Malignant
"""
MARKS = """path,x1,y1,x2,y2,class_name,score
a.png,0,0,10,10,mass,0.9
c.png,0,0,10,10,mass,0.8
c.png,20,20,30,30,mass,0.7
b.png,0,0,10,4,mass,0.6
"""


def metrics(folder="outputs/evaluate"):
    return json.loads(Path(folder, "metrics.json").read_text())


@pytest.fixture
def _no_plots(monkeypatch):
    """They take most of a small run's time."""
    monkeypatch.setattr("mammo_retina.reporting.figures.all_figures", lambda _: [])


@pytest.fixture
def score(run):
    Path("truth.csv").write_text(TRUTH)
    Path("marks.csv").write_text(MARKS)
    return lambda flags="", **status: run(
        "evaluate csv truth.csv --detections marks.csv", flags, **status
    )


def test_saved_detections_are_scored_without_images(score):
    assert "1 annotated image(s) are not in marks.csv" in score("--by Pathology")
    froc = metrics()["froc"]
    assert list(froc["all"]["interval"]) == ["0.25", "0.5", "1", "1.25", "1.64", "2", "4"]
    assert list(froc["all"]["sensitivity"].values()) == pytest.approx([1 / 3, *[2 / 3] * 6])
    assert [group["images"] for group in froc["density"].values()] == [1, 3, 0, 0]
    assert froc["density"]["2"]["sensitivity"]["0.5"] == 0
    assert froc["density"]["4"]["sensitivity"]["1"] is None
    assert froc["pathology"]["malignant"]["lesions"] == 2
    assert metrics()["operating_point"]["marks_per_normal_image"] == 2
    assert metrics()["map"]["mean"] == pytest.approx(1 / 3)
    assert [file.name for file in Path("outputs/evaluate").glob("froc*.png")] == ["froc.png"]


@pytest.mark.parametrize(
    ("flags", "rule", "found"),
    [
        ("--iou-threshold 0.5", "IoU > 0.5", 1),
        ("--iou-threshold 0.5 --centre-in-box", "centre in box", 2),
        ("--score-threshold 0.65", "IoU > 0.2", 1),
    ],
)
@pytest.mark.usefixtures("_no_plots")
def test_the_hit_rule_can_be_changed_and_is_recorded(score, flags, rule, found):
    score(flags)
    assert metrics()["hit_rule"] == rule
    assert metrics()["froc"]["all"]["sensitivity"]["4"] == pytest.approx(found / 3)


@pytest.mark.usefixtures("_no_plots")
def test_a_comparison_gives_the_paired_difference(score):
    Path("other.csv").write_text("a.png,0,0,10,10,mass,5\n")
    printed = score("--compare other.csv")
    assert metrics()["comparison"]["difference"]["0.25"] == 0
    assert re.search(r"minus \S+( +-){9}\n", printed)
    assert "The curve of other.csv ends at 0.00 false positives" in printed
    assert metrics()["comparison"]["difference"]["1"] == pytest.approx(1 / 3)


@pytest.mark.usefixtures("_no_plots")
def test_marks_that_could_never_hit_are_an_error_not_a_zero(score):
    Path("marks.csv").write_text(MARKS.replace("mass", "lesion"))
    assert "--ignore-classes" in score(status=2)
    score("--ignore-classes")
    assert metrics()["froc"]["all"]["sensitivity"]["4"] == pytest.approx(2 / 3)
    Path("marks.csv").write_text(MARKS.replace(".png", ".dcm"))
    assert "names none of the images" in score(status=2)


@pytest.mark.usefixtures("_no_plots")
def test_flags_that_cannot_apply_say_so(score):
    printed = score("--convert-model --no-resize --backbone resnet50")
    assert all(f"note: --{flag} " in printed for flag in ("convert-model", "no-resize", "backbone"))
    assert "has no column scanner" in score("--by scanner", status=2)


def test_a_snapshot_scores_as_its_saved_detections_do(run, overfitted, phantom_table):
    printed = run("evaluate csv", phantom_table, overfitted / "best.keras", "--save-path pictures")
    assert "Training score of best.keras" in printed
    assert len(list(Path("pictures").iterdir())) == 8
    run(
        "evaluate --detections outputs/evaluate/detections.csv --output-dir again csv",
        phantom_table,
    )
    assert metrics()["froc"]["all"]["sensitivity"]["1"] == 1
    for section in ("froc", "map", "attributes"):
        assert metrics("again")[section] == metrics()[section]
