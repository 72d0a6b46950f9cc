import dataclasses
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import mammo_retina as mr
from mammo_retina.cli.main import main
from mammo_retina.options.adapt import AdaptOptions
from mammo_retina.options.data import ImportOptions, SplitOptions
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.options.export import ExportOptions
from mammo_retina.options.predict import PredictOptions
from mammo_retina.options.training import TrainOptions

ROOT = Path(__file__).parents[1]
TEXT = dict.fromkeys(["patient_id", "study_id", "accession"], str)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def found(phantom_table):
    return mr.predict(phantom_table)


def saved(folder, name):
    """A table that a command wrote, with its paths made absolute."""
    frame = pd.read_csv(Path(folder, f"{name}.csv"), dtype=TEXT)
    for column in frame.columns.intersection(["path", "first_image"]):
        frame[column] = [str(Path(folder, cell).resolve()) for cell in frame[column]]
    return frame


def assert_same_tables(found, folder):
    for name in ("detections", "candidates", "images", "breasts", "exams"):
        ours, theirs = getattr(found, name), saved(folder, name)
        pd.testing.assert_frame_equal(ours, theirs.astype(ours.dtypes))


def test_every_public_name_imports_without_tensorflow():
    program = "import sys; from mammo_retina import *; print('tensorflow' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"False\n"


def test_the_docs_list_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in dir(mr) if not re.search(rf"`(mr\.)?{name}\b", page)] == []


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (mr.predict, PredictOptions),
        (mr.evaluate, EvaluateOptions),
        (mr.train, TrainOptions),
        (mr.import_data, ImportOptions),
        (mr.split, SplitOptions),
        (mr.adapt, AdaptOptions),
        (mr.export, ExportOptions),
    ],
)
def test_each_option_is_a_documented_keyword_with_the_same_default(function, kind):
    keywords = inspect.signature(function).parameters
    assert {name: keyword.default for name, keyword in keywords.items()} == {
        one.name: inspect.Parameter.empty if one.default is dataclasses.MISSING else one.default
        for one in dataclasses.fields(kind)
    }
    assert re.findall(r"^ {4}([a-z_]+): ", function.__doc__, re.MULTILINE) == list(keywords)


def test_without_a_folder_nothing_is_written_or_printed(phantom_table, capsys):
    found = mr.predict(phantom_table.parent / "images/phantom-01_R_CC.png", outline=True)
    scores = mr.evaluate(phantom_table, detections=found.candidates, by="side")
    assert found.detections.area_px.notna().any()
    assert scores.metrics["froc"]["all"]["lesions"] == 4
    assert scores.plot_froc().axes
    assert (os.listdir(), capsys.readouterr().out) == ([], "")
    with pytest.raises(mr.InputError, match="needs an output_dir"):
        mr.predict(phantom_table, report=True)


def test_the_command_gives_the_same_tables(phantom_table, found):
    assert main(["predict", str(phantom_table), "--no-overlays", "--output-dir", "out"]) == 0
    assert_same_tables(found, "out")
    assert list(found.breasts.views) == ["CC MLO"] * 4


@pytest.mark.slow
def test_the_command_gives_the_same_tables_on_real_exams(real_data):
    table = real_data / "dmid/val.csv"
    assert main(["predict", str(table), "--no-overlays", "--output-dir", "out"]) == 0
    found = mr.predict(table)
    assert_same_tables(found, "out")
    assert len(found.breasts) == len(pd.read_csv(table).groupby(["patient_id", "side"]))


def test_a_dataframe_is_read_like_its_file(phantom_table, found, monkeypatch):
    monkeypatch.chdir(phantom_table.parent)
    frame = pd.read_csv(phantom_table).head(4)
    frame["patient_id"], frame["study_date"] = 123456789012.0, pd.Timestamp("2020-03-04")
    breasts = mr.predict(frame.set_index("path")).breasts
    assert list(breasts.mass_score) == list(found.breasts.mass_score[:2])
    assert {*zip(breasts.patient_id, breasts.study_date, strict=True)} == {
        ("123456789012", "2020-03-04")
    }


def test_a_wrong_value_is_refused_by_its_name(phantom_table):
    with pytest.raises(mr.InputError, match=r"--score-threshold: .*at most 1.*got 31"):
        mr.predict(phantom_table, score_threshold=31)


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) >= 2


def test_a_prediction_is_scored_with_its_cancer_scores_and_whom_its_model_has_seen(
    phantom_table, found
):
    saved = mr.evaluate(phantom_table, detections=found)
    assert saved.breasts.cancer_score.tolist() == pytest.approx(found.breasts.cancer_score.tolist())
    assert len(saved.detections.score.dropna()) == len(found.candidates.score.dropna())
    assert set(saved.images.seen) == {"unseen"}
