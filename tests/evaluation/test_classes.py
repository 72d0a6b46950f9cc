"""Each class of lesion is scored by its own marks."""

from dataclasses import replace

import pytest

from mammo_retina.evaluation.groups import froc_curves_by
from mammo_retina.evaluation.matching import HitRule, match
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.workflows.scoring import Evaluation, assess
from tests.evaluation.cases import image, mark, predictions, scored, view

BOX, ELSEWHERE = (0, 0, 10, 10), (50, 50, 60, 60)
CALC = "calcification"


def calc(box, score):
    return replace(mark(box, score), class_name=CALC)


# The masses' five false marks outscore every hit. The one false calcification is on a normal.
PAIRS = [
    (image("1", [BOX], class_name=CALC), [calc(BOX, 0.6), *[mark(ELSEWHERE, 0.9)] * 5]),
    (image("2", [BOX]), [mark(BOX, 0.6)]),
    (image("3"), [calc(ELSEWHERE, 0.55)]),
    (image("4"), []),
]


@pytest.mark.parametrize("by", [(), ("class_name",)])
def test_a_class_counts_its_own_false_marks_on_every_image(by):
    metrics = scored(PAIRS, by=by)
    frocs, points = metrics["froc"]["class_name"], metrics["operating_point"]["by"]["class_name"]
    assert {
        name: (one["images"], one["sensitivity"]["1"], one["sensitivity"]["1.25"])
        for name, one in frocs.items()
    } == {CALC: (4, 1, 1), "mass": (4, 0, 1)}
    assert {name: (one["fppi"], one["marks_per_normal_image"]) for name, one in points.items()} == {
        CALC: (0.25, 0.5),
        "mass": (1.25, 0),
    }


def test_the_curves_for_training_follow_the_same_rule():
    curves = froc_curves_by([match(*pair, HitRule()) for pair in PAIRS], "class_name")
    assert {name: curve.fppi[-1] for name, curve in curves.items()} == {CALC: 0.25, "mass": 1.25}


def test_where_any_mark_may_hit_every_false_mark_counts():
    images, options = [one for one, _ in PAIRS], ScoringOptions(ignore_classes=True)
    metrics = Evaluation(assess(images, [predictions(PAIRS)], options), {}).metrics
    points = metrics["operating_point"]["by"]["class_name"]
    assert [one["fppi"] for one in points.values()] == [1.5, 1.5]


def test_a_single_class_is_given_only_if_asked_and_then_without_other_marks():
    assert "class_name" not in scored(PAIRS[1:3])["froc"]
    point = scored(PAIRS[1:3], by=("class_name",))["operating_point"]
    assert (point["fppi"], point["by"]["class_name"]["mass"]["fppi"]) == (0.5, 0)


def test_a_hit_in_one_view_does_not_find_another_class_in_the_other():
    cc, mlo = (view(1, name=name, boxes=[BOX]) for name in ("CC", "MLO"))
    mlo = replace(mlo, lesions=(replace(mlo.lesions[0], class_name=CALC),))
    classes = scored([(cc, [mark(BOX, 1)]), (mlo, [])])["either_view"]["by"]["class_name"]
    assert {name: one["mean_sensitivity"] for name, one in classes.items()} == {CALC: 0, "mass": 1}
