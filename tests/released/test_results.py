"""Release 0.1 wrote `results/`, for a phantom that was dated 1970 and lay at `SCANNED`."""

import shutil
from pathlib import Path

import pytest

from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows.evaluate import evaluate
from mammo_retina.workflows.result_origin import old_journal_keys

HERE = Path(__file__).parent
PHANTOM = HERE / "saved-work/images/one_R_CC.jpg"
SCANNED = Path("/tmp/scans", PHANTOM.name)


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


def test_a_journal_proves_the_bundled_model_only_while_its_images_are_unchanged():
    assert title("predicted", "P_00001") == "Training score"
    assert title("predicted", "new") == "Possible training score"
    assert title("predicted", "new", model=Path("bundled")) is None

    journal, image = Path("predicted/.journal"), Path(PHANTOM.name).resolve()
    size, modified = image.stat().st_size, image.stat().st_mtime_ns
    then, now = old_journal_keys(SCANNED, size, 0)[0], old_journal_keys(image, size, modified)[0]
    journal.write_text(journal.read_text().replace(then, now))
    assert title("predicted", "new") is None
