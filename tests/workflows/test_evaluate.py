import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from mammo_retina import InputError, read_annotations, read_mammogram
from mammo_retina.atomic import sole_writer
from mammo_retina.datasets.results import ResultTables
from mammo_retina.domain.result import Status
from mammo_retina.inference.predictor import Predictor
from mammo_retina.model_files.bundled import OUTLINER_ONNX
from mammo_retina.options.checking import checked
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.options.predict import PredictOptions
from mammo_retina.workflows.evaluate import evaluate
from mammo_retina.workflows.predict import predict
from mammo_retina.workflows.run_record import write_run_record
from tests.evaluation.cases import mark, predictions, view

BOX, ELSEWHERE = (0, 0, 10, 10), (50, 50, 60, 60)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(annotations, **options):
    return evaluate(checked(EvaluateOptions, {"annotations": annotations, **options}))


def save_run(folder="found", patients=12, better=True):
    """The tables of `predict`, and the truth as boxes and as labels. Odd patients have cancer.

    Every hit is below the threshold. Only the images' headers would say who is who.
    """
    pairs, boxes, labels = [], ["path,x1,y1,x2,y2,class_name,cancer,site,surname"], ["path,cancer"]
    for patient in range(patients):
        cancer = patient % 2
        for name in ("CC", "MLO"):
            annotated = replace(
                view(f"MRN{patient}77", name=name), path=Path(f"scan{len(pairs)}.dcm").absolute()
            )
            pairs.append((annotated, [mark(ELSEWHERE, 0.6), mark(BOX, 0.1 + 0.2 * cancer)]))
            box = "0,0,10,10,mass" if cancer else ",,,,"
            boxes.append(f"{annotated.path.name},{box},{cancer},<i>{patient // 6}$,Smith{patient}")
            labels.append(f"{annotated.path.name},{cancer}")
    with ResultTables().writing(Path(folder)) as tables:
        for patient, exam in enumerate(predictions(pairs).exams):
            score = 0.2 + 0.6 * (patient % 2 == better)
            tables.add(
                replace(exam, images=tuple(replace(i, cancer_score=score) for i in exam.images))
            )
    Path("boxes.csv").write_text("\n".join(boxes))
    Path("labels.csv").write_text("\n".join(labels))
    return f"{folder}/detections.csv"


def test_the_tables_beside_detections_give_weak_marks_identities_and_cancer_scores():
    evaluation = scores("boxes.csv", detections=save_run())
    metrics = evaluation.metrics
    assert metrics["froc"]["all"]["sensitivity"]["1"] == 1
    assert (metrics["operating_point"]["sensitivity"], metrics["operating_point"]["fppi"]) == (0, 1)
    assert (metrics["cancer"]["ranked_by"], metrics["cancer"]["breast"]["auc"]) == (
        "cancer_score",
        1,
    )
    assert (metrics["cohort"]["patients"], metrics["either_view"]["lesions"]) == (12, 6)
    assert evaluation.detections["outcome"].value_counts().to_dict() == {"false": 36, "hit": 12}
    assert evaluation.breasts["cancer"].tolist() == [0, 1] * 6
    assert set(evaluation.images["status"]) == {"analysed"}
    assert evaluation.table.query("metric == 'auc' and column == 'all'")["value"].eq(1).sum() == 3
    assert sorted(os.listdir()) == ["boxes.csv", "found", "labels.csv"]


def test_the_tables_of_another_run_are_not_used(caplog):
    table = Path(save_run())
    table.write_text(table.read_text().replace(",0.6,", ",0.7,"))
    assert scores("boxes.csv", detections=table).metrics["cancer"]["ranked_by"] == "mass_score"
    assert "is not used" in caplog.text


@pytest.mark.parametrize("name", ["candidates.csv", "images.csv", "breasts.csv", "errors.csv"])
def test_a_users_own_file_beside_a_tools_table_does_not_stop_the_scoring(name):
    Path("truth.csv").write_text("a.png,0,0,10,10,mass")
    Path("detections.csv").write_text("a.png,0,0,10,10,mass,1")
    Path(name).write_text("patient_id,side,cancer\n1,L,0")
    assert scores("truth.csv", detections="detections.csv").metrics["map"]["mean"] == 1


def test_a_score_without_a_study_is_not_guessed_onto_one_of_two_exams():
    rows = ["path,patient_id,study_id,side,cancer", "a,1,old,L,0", "b,1,new,L,1", "c,2,only,L,0"]
    Path("labels.csv").write_text("\n".join(rows))
    Path("breasts.csv").write_text("patient_id,side,cancer_score\n1,L,0.9\n2,L,0.1")
    breast = scores("labels.csv", detections="breasts.csv").metrics["cancer"]["breast"]
    assert (breast["positives"], breast["negatives"], breast["without_score"]) == (0, 1, 2)


def test_an_image_that_the_run_lacks_is_not_taken_for_clear():
    table = save_run()
    Path("boxes.csv").write_text(Path("boxes.csv").read_text() + "\nnew.dcm,,,,,,0,,")
    metrics = scores("boxes.csv", detections=table).metrics
    assert (metrics["cohort"]["failed_images"], metrics["cohort"]["breasts_without_score"]) == (
        1,
        1,
    )
    assert metrics["operating_point"]["normal_images"] == 12


def test_another_tools_breast_scores_join_by_patient_and_side():
    Path("labels.csv").write_text(
        "path,patient_id,side,cancer\na,01,L,1\nb,01,R,0\nc,1,L,0\nd,2,L,1"
    )
    Path("breasts.csv").write_text(
        "Patient ID;Side;Cancer Score\n01;right;0,1\n01;left;0,5\n1;L;0,7"
    )
    breast = scores("labels.csv", detections="breasts.csv").metrics["cancer"]["breast"]
    assert (breast["auc"], breast["without_score"]) == (0.5, 1)


def test_a_view_without_marks_ranks_below_negative_scores():
    Path("labels.csv").write_text("path,cancer\na.png,1\nb.png,0")
    Path("logits.csv").write_text("a.png,0,0,10,10,mass,-3\nb.png,,,,,,")
    evaluation = scores("labels.csv", detections="logits.csv")
    assert evaluation.metrics["cancer"]["breast"]["auc"] == 1
    with pytest.raises(InputError, match="scores of 0 to 1"):
        evaluation.plot_calibration()


def test_a_label_table_alone_gives_aucs_and_a_summary_even_in_the_runs_own_folder():
    table = save_run()
    before = {file: file.read_bytes() for file in Path("found").iterdir()}
    evaluation = scores("labels.csv", detections=table, output_dir="found")
    assert json.loads(Path("found/metrics.json").read_text()) == evaluation.metrics
    assert (evaluation.metrics["froc"], evaluation.metrics["cancer"]["exam"]["auc"]) == (None, 1)
    assert Path("found/summary.html").read_text().count("<figure>") == 5
    assert Path("found/roc.pdf").read_bytes().startswith(b"%PDF")
    assert {file: file.read_bytes() for file in before} == before
    assert evaluation.plot_roc()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="needs marks and annotations with boxes"):
        evaluation.plot_froc()


def test_the_summary_names_both_models_and_no_patient():
    first, second = save_run("new"), save_run("old", better=False)
    by = ["patient_id", "surname", "path", "site"]
    scores("boxes.csv", detections=first, compare=second, by=by, output_dir="out")
    page = re.sub(r'base64,[^"]*', "", Path("out/summary.html").read_text())
    assert "new/detections.csv minus old/detections.csv" in page
    assert "Site &lt;i&gt;0$" in page
    assert not re.search(rf"mrn\d|smith|scan\d|<i>|https?:|{re.escape(os.getcwd())}", page, re.I)
    table = pd.read_csv("out/metrics.csv").query("section == 'cancer.breast' and metric == 'auc'")
    overall = table.query("column == 'all'").set_index("model")
    assert overall["value"].to_dict() == {"new/detections.csv": 1, "old/detections.csv": 0}
    assert overall["difference"].dropna().to_dict() == {"old/detections.csv": 1}
    assert "mrn077" in set(table["group"])


def test_a_locked_folder_and_a_failed_run_keep_their_results():
    table = save_run()
    with sole_writer(Path("found")), pytest.raises(InputError, match="another run is writing"):
        scores("boxes.csv", detections=table, output_dir="found")
    Path("empty.png").touch()
    Path("broken.csv").write_text("empty.png,0,0,10,10,mass")
    before = sorted(os.listdir("found"))
    with pytest.raises(InputError, match="no image could be analysed"):
        scores("broken.csv", output_dir="found")
    assert sorted(os.listdir("found")) == before


def test_an_interrupted_evaluation_goes_on_where_it_stopped(phantom_table, monkeypatch):
    def judge(self, images, held):
        judged.append(images[0].identity.patient_id)
        if judged == ["phantom-01", "phantom-02"]:
            raise KeyboardInterrupt
        return original(self, images, held)

    judged, original = [], Predictor.judge
    monkeypatch.setattr(Predictor, "judge", judge)
    options = {"annotations": phantom_table, "image_max_side": 256, "threads": 1}
    with pytest.raises(KeyboardInterrupt):
        evaluate(EvaluateOptions(**options, output_dir=Path("resumed")))
    for name in ("resumed", "whole"):
        evaluate(EvaluateOptions(**options, output_dir=Path(name)))
    assert judged == ["phantom-01", "phantom-02", "phantom-02", "phantom-01", "phantom-02"]
    resumed, whole = (
        {file.relative_to(name): file.read_bytes() for file in Path(name).rglob("*.[cp][sn][vg]")}
        for name in ("resumed", "whole")
    )
    assert resumed == whole
    assert len(list(Path("resumed/overlays").iterdir())) == 8
    assert not Path("resumed/.in-progress").exists()


def test_a_box_on_air_is_refused(phantom_table):
    image = next(one for one in read_annotations(phantom_table) if one.lesions)
    width = read_mammogram(image.path).pixels.shape[1]
    x = 0 if image.identity.side == "R" else width - 10
    Path("truth.csv").write_text(f"{image.path},{x},300,{x + 10},310,mass")
    with pytest.raises(InputError, match="line 1: the box lies on air"):
        scores("truth.csv", detections="marks.csv")
    Path("model.py").write_text("def score_image(image): return []")
    with pytest.raises(InputError, match="line 1: the box lies on air"):
        scores("truth.csv", model="model.py")


def test_predict_and_then_evaluate_equals_evaluating_the_model(real_data):
    """On a patient that the bundled model was trained on, with a view that cannot be read."""
    source = real_data / "cbis-ddsm-800"
    truth = pd.read_csv(source / "train.csv").drop_duplicates("path").groupby("pathology").head(2)
    truth = truth[truth["pathology"].isin(["BENIGN", "MALIGNANT"])]
    Path("images").mkdir()
    for name in truth["path"]:
        shutil.copy(source / name, name)
    Path(truth["path"].iloc[0]).write_bytes(b"cut short")
    truth.to_csv("truth.csv", index=False)

    direct = scores("truth.csv", output_dir="direct")
    predict(
        checked(PredictOptions, {"paths": "truth.csv", "output_dir": "found", "no_overlays": True})
    )
    assert (direct.errors, direct.metrics["title"]) == (1, "Training score")
    assert len(os.listdir("direct/overlays")) == 3
    assert "<h1>Training score" in Path("direct/summary.html").read_text()
    assert direct.plot_froc().axes[0].get_title().startswith("Training score")
    expected = direct.table.drop(columns="model")
    for folder in ("found", "direct"):
        saved = scores("truth.csv", detections=f"{folder}/detections.csv")
        pd.testing.assert_frame_equal(saved.table.drop(columns="model"), expected)
        assert saved.metrics["cohort"] == direct.metrics["cohort"]
    assert Status.FAILED in set(direct.images["status"])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize(("patients", "status"), [(1000, 0), (3000, 2)])
def test_a_group_for_each_patient_keeps_within_a_gigabyte(patients, status):
    capped = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)); "
        "from mammo_retina.cli.main import main; sys.exit(main())"
    )
    command = f"evaluate csv boxes.csv --by patient_id --detections {save_run(patients=patients)}"
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", capped, *command.split()],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.returncode == status, done.stderr
    assert ("3,000 groups" in done.stderr) == bool(status)


@pytest.mark.parametrize(("row", "failed", "normals"), [("", 0, 2), ("b.png,,,,,,", 1, 1)])
def test_a_table_that_lists_clear_images_has_not_cleared_one_that_it_lacks(row, failed, normals):
    Path("truth.csv").write_text("a.png,0,0,10,10,mass\nb.png,,,,,\nc.png,,,,,")
    Path("copy.csv").write_text(f"a.png,0,0,10,10,mass,1\n{row}")
    metrics = scores("truth.csv", detections="copy.csv").metrics
    assert (metrics["cohort"]["failed_images"], metrics["cohort"]["normal_images"]) == (
        failed,
        normals,
    )
    assert "Nothing records whom copy.csv has learnt from" in metrics["caveats"][0]


def test_the_results_of_a_model_that_has_moved_are_in_doubt_until_it_is_named():
    marks, model, moved = save_run(), Path("model.onnx"), Path("moved.onnx")
    labels = Path("labels.csv")
    labels.write_text("path,cancer\nscan0.dcm,0\nscan2.dcm,1")
    listed = Path("found/images.csv")
    listed.write_text(listed.read_text().replace("MRN177", "P_00001"))
    model.symlink_to(OUTLINER_ONNX)  # It is small, and was trained on P_00001.
    write_run_record(Path("found"), "predict", PredictOptions(paths=(), model=model))
    model.rename(moved)

    doubtful = scores(labels, detections=marks).metrics
    assert (doubtful["title"], doubtful["cohort"]["seen_patients"]) == (
        "Possible training score",
        0,
    )
    named = scores(labels, detections=marks, model=moved).metrics
    assert (named["title"], named["cohort"]["seen_patients"]) == (None, 1)
    with pytest.raises(InputError, match="is not the file that made"):
        scores(labels, detections=marks, model="bundled")
    with pytest.raises(InputError, match="give either"):
        scores(labels, detections=shutil.copy(marks, "theirs.csv"), model=moved)
