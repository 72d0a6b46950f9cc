import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mammo_retina import read_annotations
from mammo_retina.datasets.phantoms import write_phantoms
from mammo_retina.label_noise.pictures import subjects_of
from mammo_retina.label_noise.plain import PlainTask
from mammo_retina.label_noise.suspects import judge

STUDY = """
[data]
kind = "mnist"
path = "shades.npz"
[training]
epochs = 2
steps_per_epoch = 25
batch_size = 16
decay = "cosine"
warmup_epochs = 1
[grid]
noise = ["symmetric 0.2"]
augmentations = ["flip"]
methods = ["plain", "dividemix-cutmix"]
"""


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.slow
def test_a_study_learns_and_goes_on_after_an_interruption(run, monkeypatch):
    def counted(self):
        epochs.append(self.experiment.method)
        if len(epochs) == 2:
            raise KeyboardInterrupt
        return assess(self)

    labels = np.arange(64) % 2
    pictures = np.uint8(
        np.random.default_rng(0).integers(60, size=(64, 8, 8)) + 150 * labels[:, None, None]
    )
    np.savez("shades.npz", x_train=pictures, y_train=labels, x_test=pictures, y_test=labels)
    Path("study.toml").write_text(STUDY)
    epochs, assess = [], PlainTask.assess
    monkeypatch.setattr(PlainTask, "assess", counted)
    monkeypatch.setattr("mammo_retina.label_noise.running.seconds_per_epoch", lambda *_: 1800)

    assert "will take about 2:00:" in run("study study.toml", status=130)
    run("study study.toml")
    assert "0 of 2 runs are left" in run("study study.toml")
    assert epochs == 3 * ["plain"] + 2 * ["dividemix-cutmix"]
    results = rows_of("outputs/study/results.csv")
    assert [float(row["best_mean"]) > 0.9 for row in results] == [True, True]
    assert Path("outputs/study/curves.png").stat().st_size


def test_an_audit_puts_the_wrong_label_first_and_leaves_the_table_alone(run):
    lines = ["path,x1,y1,x2,y2,class_name,patient_id,shade"]
    for number in range(60):
        pixels = np.random.default_rng(number).integers(20, size=(80, 80), dtype=np.uint8)
        pixels[5:75, :50] += 110
        pixels[30:44, 15:29] = 250 if number % 2 else 70
        Image.fromarray(pixels).save(f"{number}.png")
        label = "<b>light" if number % 2 or number == 6 else "dark"
        lines.append(f"{number}.png,15,30,29,44,mass,00{number},{label}")
    Path("a.csv").write_text("\n".join(lines))

    assert "too weak" not in run("audit a.csv --label Shade --folds 2 --steps 40 --side 32")
    first, *rest = rows_of("outputs/audit/suspects.csv")
    assert (first["patient_id"], first["suggested_label"], len(rest)) == ("006", "dark", 59)
    assert read_annotations("outputs/audit/suspects.csv")[0].path == Path("6.png").resolve()
    assert "<b>&lt;b&gt;light</b>" in Path("outputs/audit/suspects.html").read_text()
    assert Path("a.csv").read_text() == "\n".join(lines)
    assert "has no column colour" in run("audit a.csv --label colour", status=2)


def test_density_is_judged_by_patient_and_a_weak_model_says_so(phantom_table):
    subjects = subjects_of(read_annotations(phantom_table), "density")
    probabilities = np.array([[0.0, 0, 1]] + 7 * [[1.0, 0, 0]])
    audit = judge(subjects, "density", ["1", "2", "4"], probabilities)
    assert [(s.subject.label, s.doubt) for s in audit.suspects] == 4 * [("2", 1)] + 4 * [
        ("1", 0.75)
    ]
    assert "too weak" in audit.verdict


def test_a_label_table_is_judged_by_whole_breasts(run, phantom_table):
    files = [image.path for image in read_annotations(phantom_table)[::2]]
    rows = (f"{file},{label}" for file, label in zip(files, ("yes", "0", "", "1"), strict=True))
    Path("labels.csv").write_text("\n".join(["path,cancer", *rows]))
    subjects = subjects_of(read_annotations("labels.csv"), "cancer")
    assert [(s.lesion, s.label) for s in subjects] == [(None, "1"), (None, "0"), (None, "1")]


@pytest.mark.slow
def test_a_density_audit_finds_the_patient_whose_grade_was_moved(run):
    table = write_phantoms(Path("phantoms"), patients=12)
    table.write_text(table.read_text().replace(",1,phantom-05", ",4,phantom-05"))
    assert "too weak" not in run("audit", table, "--label density")
    top = rows_of("outputs/audit/suspects.csv")[:4]
    assert {(row["patient_id"], row["density"]) for row in top} == {("phantom-05", "4")}
