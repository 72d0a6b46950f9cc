"""Release 0.1 wrote `results/`, and 0.2 (3ea64f6) wrote `results-0.2/` by its `make.py`."""

import json
import shutil
from pathlib import Path

import pytest

from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows.evaluate import evaluate
from mammo_retina.workflows.run_record import repeat
from tests.released.test_scores import flattened

HERE = Path(__file__).parent
PHANTOM = HERE / "saved-work/images/one_R_CC.jpg"


@pytest.fixture(autouse=True)
def _among_the_results(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "results", tmp_path / "results"))
    shutil.copy(PHANTOM, PHANTOM.name)


def title(folder, patient, **options):
    """The bundled model was trained on P_00001."""
    truth, marks = Path("truth.csv"), Path(folder, "detections.csv")
    truth.write_text(
        f"path,x1,y1,x2,y2,class_name,patient_id,cancer\n{PHANTOM.name},,,,,,{patient},1"
    )
    return evaluate(EvaluateOptions(annotations=truth, detections=marks, **options)).metrics[
        "title"
    ]


def test_an_evaluate_folder_names_the_bundled_model_even_once_scored_in_place():
    assert title("evaluated", "new") is None
    assert title("evaluated", "P_00001", output_dir=Path("evaluated")) == "Training score"
    assert title("evaluated", "P_00001") == "Training score"


def test_a_predict_folder_is_in_doubt_until_its_model_is_named():
    assert title("predicted", "P_00001") == "Training score"
    assert title("predicted", "new") == "Possible training score"
    assert title("predicted", "new", model=Path("bundled")) is None


@pytest.fixture
def of_0_2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "results-0.2", tmp_path / "results-0.2"))
    shutil.copytree(PHANTOM.parent, "images")
    return json.loads(Path("evaluated/metrics.json").read_text())


def figures(metrics):
    return flattened({part: metrics[part] for part in ("cohort", "cancer", "froc", "map")})


@pytest.mark.parametrize("folder", ["predicted", "evaluated"])
def test_a_folder_of_0_2_gives_the_figures_that_it_gave(of_0_2, folder):
    options = EvaluateOptions(
        annotations=Path("truth.csv"), detections=Path(folder, "detections.csv")
    )
    now, then = figures(evaluate(options).metrics), figures(of_0_2)
    assert then["cancer", "breast", "auc"] is not None
    assert {key: now[key] for key in then} == pytest.approx(then)


def test_a_run_of_0_2_repeats(of_0_2):
    repeated = repeat(Path("compared"), Path("again")).result.metrics
    assert repeated["comparison"]["second"] == "candidates.csv"
    assert repeated["froc"]["all"]["sensitivity"] == of_0_2["froc"]["all"]["sensitivity"]
