import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, logit

import mammo_retina as mr
from mammo_retina.cli.main import main
from mammo_retina.datasets.phantoms import write_phantoms
from mammo_retina.inference.own_model import OwnModel
from mammo_retina.model_files.seen import Exposure, read_seen


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """One small view of each of 12 breasts, where those with a mass have cancer."""
    monkeypatch.chdir(tmp_path)
    rows = ["path,patient_id,side,cancer"]
    for image in mr.read_annotations(write_phantoms(Path("full"), patients=6)):
        if image.identity.view == "CC":
            grey = mr.read_mammogram(image.path).pixels[::2, ::2]
            Image.fromarray(np.uint8(grey / grey.max() * 255)).save(image.path.name)
            known = image.path.name, image.patient_id, image.identity.side, len(image.lesions)
            rows.append(",".join(map(str, known)))
    Path("labels.csv").write_text("\n".join(rows))
    return Path("labels.csv")


def test_the_adapted_model_keeps_its_marks_and_knows_its_patients(labels, capsys):
    Path("few.csv").write_text(labels.read_text().replace(",1\n", ",0\n", 3))
    assert main(["adapt", "few.csv"]) == 2
    assert "has them from 3 and 6" in capsys.readouterr().err

    Path("broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    extra = "\nbroken.png,other,L,1\nfull/images/phantom-01_R_MLO.png,unlabelled,R,"
    Path("more.csv").write_text(labels.read_text() + extra)
    assert main(["adapt", "more.csv", "--output-dir", "site"]) == 1
    assert "12 breasts of 6 patients, 6 with cancer" in capsys.readouterr().out
    metrics = json.loads(Path("site/metrics.json").read_text())
    assert metrics["left_out"] == {"without_label": 1, "not_analysed": 1}
    assert "broken.png" in Path("site/errors.csv").read_text()

    images = mr.read_annotations(labels)
    assert set(read_seen(Path("site/model.onnx")).exposures(images)) == {Exposure.TRAINING}
    before = mr.predict(images[0].path)
    after = mr.predict(labels, model="site/model.onnx")
    assert set(after.breasts["assumed_prevalence"]) == {0.007}
    assert set(before.breasts["assumed_prevalence"]) == {0.007}
    assert after.detections["score"][0] == before.detections["score"][0]
    assert after.breasts["cancer_score"][0] != before.breasts["cancer_score"][0]
    # Half of these breasts have cancer, against 3.5 in 1,000 in screening.
    evidence = logit(after.breasts["cancer_score"]) - logit(0.0035)
    assert expit(evidence).mean() == pytest.approx(0.5, abs=0.03)
    (first,) = np.flatnonzero(after.breasts["first_image"] == str(images[0].path))
    enriched = mr.predict(images[0].path, model="site/model.onnx", prevalence=0.2)
    assert logit(enriched.exams["cancer_score"][0]) == pytest.approx(evidence[first] + logit(0.1))

    assert main(["adapt", str(labels), "--model", "site/model.onnx"]) == 2
    assert "12 seen by the model" in capsys.readouterr().err


def test_a_predict_run_is_reused_for_the_files_that_have_not_changed(labels, monkeypatch):
    mr.predict(labels, output_dir="found", no_overlays=True, score_threshold=0.9)
    changed = mr.read_annotations(labels)[0].path
    Image.fromarray(np.asarray(Image.open(changed))[2:]).save(changed)
    examined, examine = [], OwnModel.examine
    monkeypatch.setattr(
        OwnModel, "examine", lambda own, image: examined.append(image.path) or examine(own, image)
    )
    result = mr.adapt(labels, predictions="found", prevalence=0.02)
    assert examined == [changed]
    assert (result.metrics["breasts"], result.metrics["prevalence"]) == (12, 0.02)

    mr.predict(changed, output_dir="other", no_overlays=True, single_view=True)
    with pytest.raises(mr.InputError, match="holds no results of this model"):
        mr.adapt(labels, predictions="other", output_dir="again")
