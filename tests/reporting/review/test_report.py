"""What is written to disk."""

import math
import pickle
import re
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from mammo_retina import evaluate
from mammo_retina.evaluation.froc import FrocCurve
from mammo_retina.reporting.review import previews, report
from mammo_retina.reporting.review.report import PageScoring, ReviewReport, write_previews
from tests.imaging.dicom_builder import write_dicom
from tests.reporting.review.builders import (
    breast,
    content_of,
    exams_of,
    mark,
    write_breast,
    write_report,
    write_truth,
)


def test_dicom_tags_place_an_image_and_its_patients_name_is_nowhere(tmp_path):
    tags = {"PatientName": "Secret^Name", "PatientID": "0042", "StudyInstanceUID": "1.2.3"}
    pixels = breast().astype(np.uint16)
    files = {side: tmp_path / "folder" / side / "IM1" for side in "LR"}
    found = {write_dicom(files[s], pixels, ImageLaterality=s, **tags): [] for s in files}
    (exam,) = content_of(write_report(tmp_path / "out", found))["exams"]

    assert (exam["title"], exam["study"], exam["pairs"]) == ("0042", "1.2.3", [[1, 0]])
    assert exam["images"][0]["spacing"] == [0.1, 0.1]
    written = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert [file for file in written if b"Secret^Name" in file.read_bytes()] == []


def test_an_interrupted_run_leaves_the_exams_so_far_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "SCRIPT_BYTES", 1000)
    exams = exams_of({write_breast(tmp_path / f"{n}_L_CC.png"): [mark(0.9)] for n in range(5)})

    def run(exams):
        with ReviewReport(tmp_path, model="one.onnx", classes=["mass"]) as page:
            for exam in exams:
                page.add(exam)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(exams[:4])
    content = content_of(tmp_path / "report.html")
    assert [exam["title"] for exam in content["exams"]] == list("0123")
    assert content["finished"] is False
    assert (tmp_path / "report" / "exams-1.js").exists()


def test_previews_that_a_worker_wrote_are_not_made_again_until_the_file_changes(
    tmp_path, monkeypatch
):
    found = {write_breast(tmp_path / "a.png"): [mark(0.9)]}
    pickle.loads(pickle.dumps(partial(write_previews, tmp_path)))(*exams_of(found))
    read, reads = previews.read_mammogram, []
    monkeypatch.setattr(previews, "read_mammogram", lambda path: reads.append(path) or read(path))
    write_report(tmp_path, found)
    assert reads == []
    write_breast(tmp_path / "a.png", size=(100, 200))
    (exam,) = content_of(write_report(tmp_path, found))["exams"]
    assert exam["images"][0]["size"] == [100, 200]


def test_a_new_report_removes_the_last_ones_previews_and_nothing_else(tmp_path):
    write_report(tmp_path, {write_breast(tmp_path / "a.png"): []})
    folder = tmp_path / "report" / "previews"
    earlier = set(folder.iterdir())
    shutil.copy(tmp_path / "a.png", folder / "mine.jpg")
    write_report(tmp_path, {write_breast(tmp_path / "b.png", "left"): []})
    assert earlier.isdisjoint(folder.iterdir())
    assert len(list(folder.iterdir())) == len(earlier) + 1


def test_curves_end_past_the_plot_and_those_without_lesions_are_left_out(tmp_path):
    thresholds, fppi = np.array([math.inf, 0.9, 0.5, 0.2, 0.1]), np.array([0, 0, 4, 5, 6.0])
    curves = {
        "all": FrocCurve(thresholds, fppi, np.array([0, 0.5, 0.5, 1, 1])),
        "density 1": FrocCurve(thresholds, fppi, np.full(5, math.nan)),
    }
    assert content_of(write_report(tmp_path, {}, scoring=PageScoring(curves=curves)))["curves"] == [
        {"label": "all", "points": [[0.9, 0, 0.5], [0.5, 4, 0.5], [0.2, 5, 1]]}
    ]


def test_the_disk_space_is_told_beforehand_and_a_small_report_takes_less(
    tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(previews, "COPY_SIDES", (100, 200))
    noise = np.random.default_rng(0).integers(0, 4096, (900, 700), np.uint16)
    Image.fromarray(noise).save(tmp_path / "0.png", compress_level=0)
    for number in range(1, 10):
        (tmp_path / f"{number}.png").hardlink_to(tmp_path / "0.png")
    rows = [f"{number}.png,{number % 2},0.{number}" for number in range(11)]
    table = write_truth(tmp_path, "\n".join(["path,cancer,score", *rows]))

    def run(folder, **option):
        with caplog.at_level("INFO"):
            evaluate(table, scores={"m": table}, output_dir=folder, **option)
        return sum(file.stat().st_size for file in folder.glob("report/previews/*")) / 1e6

    whole = run(tmp_path / "whole", report=True)
    told = re.search(r"will take about (\d+) MB; with --small-report.* (\d+) MB", caplog.text)
    assert int(told[1]) == pytest.approx(whole, abs=1)
    assert run(tmp_path / "small", small_report=True) < int(told[2]) < whole / 5


def test_a_disk_that_is_too_small_is_warned_of(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    (exam,) = exams_of({write_breast(tmp_path / "a.png"): []})
    ReviewReport(tmp_path, model="one.onnx", classes=[]).tell_disk_space(exam.images)
    (record,) = caplog.records
    assert (record.levelname, "are free" in record.message) == ("WARNING", True)
