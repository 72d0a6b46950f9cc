from dataclasses import replace

import numpy as np
import pytest

from mammo_retina.datasets import image_finding
from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.results import BREASTS, ResultTables
from mammo_retina.datasets.score_tables import ScoreJoiner, holds_scores
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.errors import InputError
from tests.imaging.dicom_builder import write_dicom

ANNOTATIONS = """path,patient_id,study_id,accession,study_date,side,view,cancer
scans/a1.png,007,1.2.1,0011,2021-03-04,L,CC,1
scans/a2.png,007,1.2.1,0011,2021-03-04,L,MLO,1
scans/a3.png,007,1.2.1,0011,2021-03-04,R,CC,0
scans/b1.png,8,1.2.2,0012,2020-01-20,L,CC,0
scans/c1.png,8,1.2.3,0013,2022-01-20,L,CC,0
"""


@pytest.fixture
def join(tmp_path):
    def join(scores, annotations=ANNOTATIONS, **options):
        (tmp_path / "truth.csv").write_text(annotations)
        (tmp_path / "out.csv").write_text(scores)
        images = read_annotations(tmp_path / "truth.csv", check_images=False)
        return ScoreJoiner(group_into_exams(images))(tmp_path / "out.csv", **options)

    return join


def by_name(joined):
    return {path.stem: score for path, score in joined.by_image.items()}


@pytest.mark.parametrize(
    "table",
    [
        "path,score\nscans/a1.png,0.25\nscans/a2.png,0.75",
        "File name;Cancer score\na1.png;0,25\na2.png;0,75",
        "path,score\nscans\\a1.png,0.25\nscans\\a2.png,0.75\nscans/a2.png,0.75",
        ",image_index,malignant_pred,malignant_label\n0,a1,0.25,1\n1,a2,0.75,1",
        "MRN,Laterality,View,score\n7,left,CC,0.25\n7,left,MLO,0.75",
        "path,patient_id,side,score\n/moved/1.png,007,L,0.25\n/moved/2.png,007,L,0.75",
    ],
)
def test_a_breast_takes_the_mean_or_the_highest_of_its_images(join, table):
    joined = join(table)
    assert (joined.level, by_name(joined)) == ("image", {"a1": 0.5, "a2": 0.5})
    assert by_name(join(table, combine="max")) == {"a1": 0.75, "a2": 0.75}


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("patient_id,side,cancer_score,score\n7,L,0.9,5", "cancer_score"),
        ("Accession #,Side,Score\n11,Left,0.9", "score"),
        ("StudyInstanceUID,side,cancer_score,mass_score\n1.2.1,L,,0.9", "mass_score"),
        ("prediction_id,cancer\n7_L,0.9", "cancer"),
        ("patient_id,side,score,first_image\n007,L,0.9,elsewhere/x.png", "score"),
    ],
)
def test_tables_of_breasts(join, table, column):
    joined = join(table)
    assert (joined.level, joined.column) == ("breast", column)
    assert by_name(joined) == {"a1": 0.9, "a2": 0.9}


@pytest.mark.parametrize(
    "table",
    [
        "patient_id,study_id,study_date,accession,complete,cancer_score\n007,1.2.1,,,1,0.3",
        "patient_exam_id,1_year_risk,2_year_risk\r\n007\t1.2.1,0.3,0.4\r\n",
        "patient_id,date,score\n7,4 March 2021,0.3",
    ],
)
def test_tables_of_exams(join, table):
    joined = join(table)
    assert (joined.level, by_name(joined)) == ("exam", {"a1": 0.3, "a2": 0.3, "a3": 0.3})
    assert (joined.counts["annotated"], joined.counts["annotated_without_score"]) == (3, 2)


def test_what_did_not_join_is_counted_in_both_directions(join):
    joined = join(
        "patient_id,side,study_date,score\n"
        "7,L,,0.9\n7,R,,\n8,L,,0.5\n8,L,2022-01-20,0.2\n8,R,2022-01-20,0.2\n9,L,,0.1"
    )
    assert by_name(joined) == {"a1": 0.9, "a2": 0.9, "c1": 0.2}
    assert joined.counts == {
        "rows": 6,
        "rows_joined": 2,
        "rows_unjoined": 3,
        "rows_without_score": 1,
        "annotated": 4,
        "annotated_without_score": 2,
    }
    reasons = dict(joined.unjoined)
    assert "ambiguous" in reasons[4]
    assert "no image of side R" in reasons[6]
    assert "patient_id 9" in reasons[7]


def test_studies_that_each_patient_counts_from_one(join):
    truth = "path,patient_id,study_id,cancer\na.png,A,1,0\nb.png,B,1,1\nc.png,B,2,1\nd.png,D,1,0"
    joined = join("patient_id,study_id,score\nB,1,0.2\nB,2,0.3\nC,1,0.4\nD,2,0.5", truth)
    assert by_name(joined) == {"b": 0.2, "c": 0.3}


def test_a_path_does_not_give_one_womans_score_to_another(join):
    joined = join("path,patient_id,score\nscans/a3.png,7,0.1\nscans/b1.png,55,0.9")
    assert by_name(joined) == {"a3": 0.1}
    assert joined.unjoined == [(3, "its patient_id is 55, but that of b1.png is 8")]


def test_a_name_that_two_images_have_joins_neither(join):
    truth = "path,cancer\none/1.png,0\ntwo/1.png,1\ntwo/2.png,1"
    joined = join("path,score\n1.png,0.1\n2.png,0.2\none/1.png,0.3", truth)
    assert sorted(joined.by_image.values()) == [0.2, 0.3]
    assert "could be" in joined.unjoined[0][1]


def test_our_own_breasts_join_even_where_nothing_names_the_patient(tmp_path):
    (tmp_path / "truth.csv").write_text("path,cancer\nx_L_CC.png,1\nx_L_MLO.png,1\nlone.png,0")
    images = read_annotations(tmp_path / "truth.csv", check_images=False)
    with ResultTables().writing(tmp_path / "run", [BREASTS]) as writer:
        for exam, score in zip(group_into_exams(images), (0.8, 0.1), strict=True):
            results = (ImageResult(i.path, i.identity, Status.ANALYSED) for i in exam.images)
            writer.add(ExamResult(tuple(replace(r, cancer_score=score) for r in results), 0.5))
    joined = ScoreJoiner(group_into_exams(images))(tmp_path / "run" / BREASTS)
    assert by_name(joined) == {"x_L_CC": 0.8, "x_L_MLO": 0.8, "lone": 0.1}


def test_headers_are_read_only_for_instance_uids(join, tmp_path, monkeypatch):
    write_dicom(tmp_path / "scan.dcm", np.zeros((8, 8), np.uint16), SOPInstanceUID="1.2.9")
    truth = "path,cancer\nscan.dcm,1"
    assert by_name(join("SOPInstanceUID,score\n1.2.9,0.4\n1.2.8,0.5", truth)) == {"scan": 0.4}
    monkeypatch.delattr(image_finding, "read_header")
    assert by_name(join("path,score\nscan.dcm,0.4\nother.dcm,0.5", truth)) == {"scan": 0.4}


LISTED = "path,patient_id,side,cancer,nyu_index\na.png,A,L,0,1 of 2\nb.png,B,R,1,0 of 2"


@pytest.mark.parametrize(
    "table",
    [
        "index,left_malignant,right_malignant\n1,0.3,0.4\n0,0.1,0.2",
        "left_benign,right_benign,left_malignant,right_malignant\n0,0,0.1,0.2\n0,0,0.3,0.4",
    ],
)
def test_nyus_breasts_join_by_the_exports_list(join, table):
    joined = join(table, LISTED)
    assert (by_name(joined), joined.unjoined) == ({"a": 0.3, "b": 0.2}, [])
    with pytest.raises(InputError, match="only by their place"):
        join(table)
    with pytest.raises(InputError, match="not of this export"):
        join(table, LISTED.replace("of 2", "of 3"))
    with pytest.raises(InputError, match="two exports"):
        join(table, f"{LISTED}\nc.png,C,L,0,1 of 2")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (
            "patient_id,side,score\n7,L,0.1\n7,left,0.2",
            "3: it scores the same breast as line 2",
        ),
        ("path,score\nscans/a1.png,0.1\na1.png,0.2", "same image"),
        ("patient_id,side,cancer\n7,L,1", "needs a column cancer_score or score"),
        ("id,score\n7,1", "whose each score is"),
        ("patient_id,score\n7,high", r"line 2: score \(high\) is not a number"),
        ("patient_id,score\n7,inf", "not a number"),
        ("patient_id,score\n7,", "has no score"),
        ("patient_id,score\n99,0.5", "no row of .* joins"),
        ("a1.png,0.5", "no header"),
        ("path,x1,y1,x2,y2,class_name,score\na.png,1,2,3,4,mass,0.5", "holds boxes"),
    ],
)
def test_an_unusable_table_names_the_cause(join, table, cause):
    with pytest.raises(InputError, match=cause):
        join(table)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("patient_id;side;Cancer score\n7;L;0,5", True),
        ("prediction_id,cancer\n7_L,0.5", True),
        ("index,left_malignant,right_malignant\n0,0.1,0.2", True),
        ("path,xmin,ymin,xmax,ymax,label,score\na.png,1,2,3,4,mass,0.5", False),
        ("a.png,1,2,3,4,mass,0.5", False),
        ("path,cancer\na.png,1", False),
    ],
)
def test_a_table_is_known_by_its_columns(tmp_path, text, expected):
    (tmp_path / BREASTS).write_text(text)
    assert holds_scores(tmp_path / BREASTS) is expected


def test_tables_with_the_same_rows_keep_their_own_scores_gaps_and_folders(tmp_path):
    (tmp_path / "truth.csv").write_text("path,cancer\none/a.png,1\none/b.png,0\ntwo/a.png,0\n")
    images = read_annotations(tmp_path / "truth.csv", check_images=False)
    join = ScoreJoiner(group_into_exams(images))

    def joined(folder, a, b):
        (tmp_path / folder).mkdir(exist_ok=True)
        (table := tmp_path / folder / "out.csv").write_text(f"path,score\na.png,{a}\nb.png,{b}\n")
        return {f"{p.parent.name}/{p.stem}": score for p, score in join(table).by_image.items()}

    assert joined("one", 0.1, "") == {"one/a": 0.1}
    assert joined("one", 0.2, 0.3) == {"one/a": 0.2, "one/b": 0.3}
    assert joined("two", 0.4, "") == {"two/a": 0.4}
