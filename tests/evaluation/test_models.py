"""Several models side by side: with marks, with breast scores alone, and with exam scores alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammo_retina import InputError
from mammo_retina.datasets.score_tables import ScoreJoiner
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.result import Status
from mammo_retina.model_files.seen import Exposure
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.reporting.figures import all_figures
from mammo_retina.reporting.scored_tables import ScoredTables
from mammo_retina.reporting.summary import summary_page
from mammo_retina.workflows.review_page import write_review_page
from mammo_retina.workflows.scoring import SCORED_TABLES, Evaluation, assess
from tests.evaluation.cases import mark, predictions, view

BOX = (0, 0, 10, 10)
SICK = [patient < 10 for patient in range(30)]
TRUTH = [
    view(f"{patient:02}", side, boxes=[BOX] * cancer, cancer=cancer)
    for patient, sick in enumerate(SICK)
    for side, cancer in (("L", sick), ("R", False))
]
LABELS = np.array([image.cancer for image in TRUTH])
DETECTOR, TABLE = np.random.default_rng(0).random((2, 60)) * 0.7 + 0.3 * LABELS
OF_EXAMS = np.random.default_rng(1).random(30)


def without_marks(name, said, truth=TRUTH, field="cancer_score", **known):
    made = predictions(list(zip(truth, said, strict=True)), name, **known)

    def changed(image):
        scores = {"cancer_score": None} | {field: image.cancer_score}
        return replace(image, scores_only=True, **scores)

    exams = [replace(exam, images=tuple(map(changed, exam.images))) for exam in made.exams]
    return replace(made, exams=exams)


def detector(name="detector", **known):
    marks = ([mark(BOX, score)] for score in DETECTOR)
    return predictions(list(zip(TRUTH, marks, strict=True)), name, **known)


def of_exams(said=OF_EXAMS):
    return without_marks("exams", [one for one in said for _ in "LR"], field="exam_score")


def evaluated(*models, truth=TRUTH):
    return Evaluation(assess(truth, models, ScoringOptions()), {})


def test_each_model_has_its_figures_and_its_difference_from_the_headline():
    evaluation = evaluated(detector(), without_marks("table", TABLE), of_exams())
    metrics, table = evaluation.metrics, evaluation.table
    by_exam = {
        "detector": roc_auc_score(SICK, DETECTOR.reshape(-1, 2).max(1)),
        "table": roc_auc_score(SICK, TABLE.reshape(-1, 2).max(1)),
        "exams": roc_auc_score(SICK, OF_EXAMS),
    }
    rows = table.query("section == 'cancer.exam' and metric == 'auc' and column == 'all'")
    assert dict(zip(rows["model"], rows["value"], strict=True)) == pytest.approx(by_exam)
    for name in ("table", "exams"):
        model, difference = metrics["models"][name], by_exam["detector"] - by_exam[name]
        assert model["cancer"]["exam"]["auc"] == pytest.approx(by_exam[name])
        assert model["comparison"]["cancer"]["exam"]["difference"] == pytest.approx(difference)
        assert rows.set_index("model")["difference"][name] == pytest.approx(difference)
        assert f"detector minus {name}" in repr(evaluation)
    assert metrics["comparison"] == metrics["models"]["table"]["comparison"]
    assert metrics["cancer"] == metrics["models"]["detector"]["cancer"]
    assert metrics["models"]["exams"]["cancer"]["breast"]["auc"] is None


def test_a_case_that_one_model_lacks_is_left_out_of_all_at_that_level():
    table = without_marks("table", [Status.FAILED, *TABLE[1:]])
    evaluation = evaluated(of_exams([*OF_EXAMS[:-1], Status.FAILED]), detector(), table)
    metrics = evaluation.metrics
    cancer = metrics["models"]["detector"]["cancer"]
    assert cancer["breast"]["auc"] == pytest.approx(roc_auc_score(LABELS[1:], DETECTOR[1:]))
    expected = roc_auc_score(SICK[1:-1], OF_EXAMS[1:-1])
    assert metrics["cancer"]["exam"]["auc"] == pytest.approx(expected)
    assert [metrics["cohort"][f"{cases}_without_score"] for cases in ("breasts", "exams")] == [1, 2]
    # The tables still have each model's own scores.
    assert evaluation.exams["score_exams"].tolist()[:-1] == OF_EXAMS[:-1].tolist()
    assert evaluation.breasts["score_detector"].notna().all()
    assert evaluation.breasts["score_exams"].isna().all()


def test_a_headline_without_marks_has_no_froc_and_leaves_the_others_theirs():
    assessment = assess(TRUTH, [without_marks("table", TABLE), detector()], ScoringOptions())
    evaluation = Evaluation(assessment, {})
    metrics = evaluation.metrics
    assert (metrics["froc"], metrics["operating_point"], len(evaluation.detections)) == (
        None,
        None,
        0,
    )
    assert metrics["models"]["detector"]["froc"]["all"]["sensitivity"]["4"] == 1
    page = summary_page(assessment, [], metrics["run"])
    for text in (page, repr(evaluation)):
        assert "table gives scores but no marks" in text
        assert "Sensitivity by false positives per image" in text


def test_one_figure_holds_every_model_that_it_can():
    models = [of_exams(), without_marks("table", TABLE), detector()]
    legends = {
        figure.name: [text.get_text().split()[0].rstrip(":") for text in legend.get_texts()]
        for figure in all_figures(assess(TRUTH, models, ScoringOptions()))
        if (legend := figure.plot.axes[0].get_legend())
    }
    assert legends["roc"] == legends["calibration"] == ["exams", "table", "detector"]
    assert (legends["roc_breasts"], legends["froc"]) == (["table", "detector"], ["detector"])


def test_what_did_not_join_is_said_in_both_directions():
    join = {"rows": 64, "rows_joined": 59, "rows_unjoined": 3, "rows_without_score": 2}
    join |= {"annotated": 60, "annotated_without_score": 1}
    evaluation = evaluated(detector(), without_marks("table", TABLE, join=join))
    assert evaluation.metrics["models"]["table"]["join"] == join
    assert "64 row(s) of table, 3 join no annotated breast, and 2 have no" in repr(evaluation)
    assert "60 annotated breast(s), 1 get no score" in repr(evaluation)


def test_a_model_that_has_seen_everyone_does_not_bring_back_anothers_patients():
    everyone = {image.path: Exposure.TRAINING for image in TRUTH}
    one = {TRUTH[0].path: Exposure.TRAINING}
    evaluation = evaluated(detector(), detector("all", seen=everyone), detector("one", seen=one))
    assert evaluation.metrics["cohort"]["seen_patients"] == 1
    assert evaluation.exams["score_one"].tolist() == DETECTOR.reshape(-1, 2).max(1).tolist()


def test_two_models_of_one_name_are_refused():
    with pytest.raises(InputError, match="two models are called detector"):
        evaluated(detector(), detector())


@pytest.mark.parametrize("has_marks", [True, False])
def test_the_review_page_shows_the_second_model_only_if_it_has_marks(has_marks, tmp_path):
    second = detector("second") if has_marks else without_marks("second", TABLE)
    assessment = assess(TRUTH[:2], [detector(), second, of_exams()], ScoringOptions())
    write_review_page(tmp_path, assessment, [], ["mass"], [0.5, None, None])
    run = (tmp_path / "report" / "run.js").read_text().replace("\\", "")
    assert ('"rival":{"name":"second"' in run) == has_marks


def test_the_tables_carry_the_users_columns_and_can_be_scored_again(tmp_path):
    own = {"age": "061", "note": "=1+1", "complete": "yes", "table_complete": "no", "score": "7"}
    own |= {"x1": "0", "label_only": "", "birads": "4a"}
    truth = [
        view(1, side, name, cancer=side == "L", image_id=side + name, finding=finding, **own)
        for side, name, finding in (("L", "CC", "a"), ("L", "MLO", ""), ("R", "CC", "b"))
    ]
    assessment = assess(truth, [without_marks("m", [0.8, 0.8, 0.1], truth)], ScoringOptions())
    ScoredTables(assessment).write(tmp_path, SCORED_TABLES)
    (exam,) = pd.read_csv(tmp_path / "exams.csv", dtype=str).to_dict("records")
    assert dict(list(exam.items())[list(exam).index("score_m") :]) == {
        "score_m": "0.8",
        "table_image_id": "LCC; LMLO; RCC",
        "finding": "a; b",
        "age": "061",
        "note": "'=1+1",
        "table_table_complete": "yes",
        "table_complete": "no",
        "table_score": "7",
        "birads": "4a",
    }
    assert exam["cancer"] == "1"
    evaluation = Evaluation(assessment, {})
    breasts = evaluation.breasts.set_index("side")[["cancer", "score_m", "finding", "birads"]]
    assert breasts.T.to_dict("list") == {"L": [1, 0.8, "a", "4a"], "R": [0, 0.1, "b", "4a"]}
    assert sorted(evaluation.images["image_id"]) == ["LCC", "LMLO", "RCC"]
    for table, level, scores in (("exams", "exam", {0.8}), ("breasts", "breast", {0.8, 0.1})):
        joined = ScoreJoiner(group_into_exams(truth))(tmp_path / f"{table}.csv")
        assert (joined.level, set(joined.by_image.values())) == (level, scores)
