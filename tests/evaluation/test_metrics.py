from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mammo_retina import InputError
from mammo_retina.domain.result import Status
from mammo_retina.evaluation.froc import FPPI_POINTS, froc_curve
from mammo_retina.evaluation.groups import MAX_GROUPS, check_columns
from mammo_retina.evaluation.matching import HitRule, match, match_all
from mammo_retina.evaluation.scorecard import ALL
from mammo_retina.model_files.seen import Exposure
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.workflows.scoring import assess, score_results
from tests.evaluation.cases import image, mark, predictions, random_case, scored, view

BOX, SECOND, ELSEWHERE = (0, 0, 10, 10), (20, 20, 30, 30), (50, 50, 60, 60)
HIT = [mark(BOX, 0.9)]


@pytest.mark.parametrize("seed", range(5))
def test_crowded_marks_claim_the_lesions_that_cocos_scorer_gives_them(seed):
    random = np.random.default_rng(seed)
    truth, found = (
        np.hstack([random.uniform(0, 60, (n, 2)), random.uniform(20, 50, (n, 2))]) for n in (12, 20)
    )
    scores = np.sort(random.random(20))[::-1]

    def corners(box):
        return (*box[:2], *(box[:2] + box[2:]))

    def entry(number, box):
        ids = {"id": number + 1, "image_id": 1, "category_id": 1}
        return {**ids, "bbox": list(box), "area": 1, "iscrowd": 0}

    coco = COCO()
    lesions = [entry(*pair) for pair in enumerate(truth)]
    coco.dataset = {
        "info": {},
        "images": [{"id": 1}],
        "categories": [{"id": 1}],
        "annotations": lesions,
    }
    coco.createIndex()
    results = coco.loadRes([entry(n, box) | {"score": scores[n]} for n, box in enumerate(found)])
    oracle = COCOeval(coco, results, "bbox")
    oracle.params.iouThrs = np.array([0.2])
    oracle.evaluate()
    expected = [
        int(number) - 1 if number else None for number in oracle.evalImgs[0]["dtMatches"][0]
    ]

    marks = [mark(corners(box), score) for box, score in zip(found, scores, strict=True)]
    assert match(image("a", map(corners, truth)), marks, HitRule()).claims == expected
    assert 5 < expected.count(None) < 15


def test_each_resample_has_the_froc_of_the_patients_drawn():
    images, found = random_case(2, images=30)
    images = [replace(one, identity=view(f"{n:02}").identity) for n, one in enumerate(images)]
    pairs = [
        (one, [replace(m, score=round(m.score, 1)) for m in found[one.path]]) for one in images
    ]
    estimates = assess(images, [predictions(pairs)], ScoringOptions()).card.froc[ALL].estimates
    matched = match_all(images, {one.path: marks for one, marks in pairs}, HitRule())
    random = np.random.default_rng(0)
    for resample in range(20):
        curve = froc_curve([matched[n] for n in random.integers(30, size=30)])
        expected = [*map(curve.sensitivity_at, FPPI_POINTS), curve.mean_sensitivity]
        assert [one.samples[resample] for one in estimates.values()] == pytest.approx(expected)


def test_the_interval_is_binomial_in_patients_not_in_images():
    def interval(views):
        pairs = [(view(p, name=v, boxes=[BOX]), HIT * (p % 2)) for p in range(100) for v in views]
        return scored(pairs)["froc"]["all"]["interval"]["1"]

    assert interval("A") == pytest.approx([0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05], abs=0.015)
    assert interval("ABCD") == pytest.approx(interval("A"), abs=0.002)


def test_two_lesions_get_no_interval_among_any_number_of_normals():
    pairs = [(view(p, boxes=[BOX] * (p < 2)), HIT * (p < 2)) for p in range(30)]
    metrics = scored(pairs)
    assert metrics["froc"]["all"]["mean_interval"] == [None, None]
    assert metrics["operating_point"]["marks_per_normal_image_interval"] == [None, None]


@pytest.mark.parametrize(
    ("in_cc", "in_mlo", "lesions", "unpaired", "found"),
    [
        ([""], [""], 1, 0, 1),
        (["a"], ["b"], 2, 0, 1),
        (["", ""], [""], 3, 3, 1),
        (["a", "b"], ["b", "a"], 2, 0, 1),
        (["a", ""], ["a", ""], 3, 2, 1),
        ([""], [], 1, 0, 1),
    ],
)
def test_either_view_pairs_the_lesions_of_a_breast(in_cc, in_mlo, lesions, unpaired, found):
    cc, mlo = (
        view(1, name=name, boxes=[BOX, SECOND][: len(ids)], lesion_ids=ids)
        for name, ids in (("CC", in_cc), ("MLO", in_mlo))
    )
    other_breast = view(1, "R", boxes=[BOX], lesion_ids=in_cc[:1])
    either = scored([(cc, HIT), (mlo, []), (other_breast, [])])["either_view"]
    assert (either["lesions"], either["unpaired_lesions"]) == (lesions + 1, unpaired)
    assert either["sensitivity"]["1"] == pytest.approx(found / (lesions + 1))


def test_either_view_keeps_false_marks_per_image():
    cc, mlo = (view(1, name=name, boxes=[BOX]) for name in ("CC", "MLO"))
    sensitivity = scored([(cc, HIT), (mlo, [mark(ELSEWHERE, 1)])])["either_view"]["sensitivity"]
    assert (sensitivity["0.25"], sensitivity["0.5"]) == (0, 1)


@pytest.mark.parametrize("status", [Status.FAILED, Status.UNSUITABLE])
def test_an_image_that_was_not_analysed_misses_its_lesions_and_is_no_normal(status):
    metrics = scored(
        [
            (view(1, boxes=[BOX]), [*HIT, mark(ELSEWHERE, 0.6)]),
            (view(2, boxes=[BOX]), status),
            (view(3), status),
        ]
    )
    point = metrics["operating_point"]
    assert (metrics["froc"]["all"]["sensitivity"]["4"], point["fppi"]) == (0.5, 1)
    assert (point["normal_images"], point["normal_exams"]) == (0, 0)
    assert (metrics["cohort"][f"{status}_images"], metrics["cohort"]["lesions_not_analysed"]) == (
        2,
        1,
    )


def test_the_share_of_normal_exams_with_a_mark():
    point = scored(
        [
            *((view(1, side), HIT * 2) for side in "RL"),
            *((view(2, side), [mark(BOX, 0.4)]) for side in "RL"),
            (view(3, "R"), []),
            (replace(view(3, "L"), unboxed_finding=True), HIT),
            (view(4, "R"), []),
            (view(4, "L"), Status.FAILED),
        ]
    )["operating_point"]
    assert (point["normal_exams"], point["normal_exams_marked"]) == (2, 0.5)
    assert (point["normal_images"], point["fppi"]) == (6, pytest.approx(5 / 7))


def test_each_fold_is_scored_at_its_own_threshold():
    pairs = [(view(n, boxes=[BOX], fold=str(n)), [mark(BOX, 0.5)]) for n in (1, 2)]
    results = [
        predictions([pair], threshold=t).exams[0] for pair, t in zip(pairs, (0.4, 0.6), strict=True)
    ]
    evaluation = score_results(
        [i for i, _ in pairs], results, ScoringOptions(by=("fold",)), name="folds"
    )
    point = evaluation.metrics["operating_point"]
    assert (point["threshold"], point["sensitivity"]) == (None, 0.5)
    assert [fold["sensitivity"] for fold in point["by"]["fold"].values()] == [1, 0]


def test_a_seen_patient_is_scored_apart_with_all_her_images():
    pairs = [(view(p, name=v, boxes=[BOX]), HIT * (p == 1)) for p in (1, 2) for v in ("CC", "MLO")]
    metrics = scored(pairs, seen={pairs[0][0].path: Exposure.TRAINING})
    assert (metrics["title"], metrics["cohort"]["seen_images"]) == (None, 2)
    assert metrics["froc"]["all"]["mean_sensitivity"] == 0
    assert metrics["seen"]["froc"]["all"]["mean_sensitivity"] == 1


@pytest.mark.parametrize(
    ("exposures", "title"),
    [
        (["training", "training"], "Training score"),
        (["validation", "validation"], "Validation score"),
        (["validation", "training"], "Training and validation score"),
    ],
)
def test_a_score_on_seen_patients_alone_is_titled_so(exposures, title):
    pairs = [(view(patient, boxes=[BOX]), HIT) for patient in (1, 2)]
    seen = {one.path: Exposure(how) for (one, _), how in zip(pairs, exposures, strict=True)}
    assert scored(pairs, seen=seen)["title"] == title


def test_a_comparison_leaves_out_whom_either_model_has_seen():
    pairs = [(view(patient, boxes=[BOX]), HIT) for patient in (1, 2)]
    images = [one for one, _ in pairs]

    def compared(count):
        seen = {one.path: Exposure.TRAINING for one in images[:count]}
        other = predictions(pairs, "other", seen=seen)
        return assess(images, [predictions(pairs, seen={}), other], ScoringOptions())

    assert compared(1).others[0].cohort.images == images[1:]
    assert compared(2).counts["images"] == 2
    assert "For other this is a training score" in compared(2).caveats[0]


def test_every_figure_of_every_group_has_its_paired_difference():
    truth = [view(p, boxes=[BOX], cancer=p % 4 > 1, site="ab"[p % 2]) for p in range(40)]
    marks = [[mark(BOX, 0.6 + 0.3 * one.cancer)] for one in truth]
    worse_at_b = [
        [] if one.columns["site"] == "b" else found for one, found in zip(truth, marks, strict=True)
    ]
    comparison = scored(list(zip(truth, marks, strict=True)), worse_at_b, by=("site",))[
        "comparison"
    ]
    assert (comparison["first"], comparison["second"]) == ("model", "other")
    assert comparison["difference"]["1"] == comparison["map"]["mean"]["difference"] == 0.5
    for site, difference, p_value in (("a", 0, 1), ("b", 1, pytest.approx(0, abs=0.001))):
        for froc in (
            comparison["froc"]["site"][site],
            comparison["either_view"]["by"]["site"][site],
        ):
            assert (froc["mean_difference"], froc["mean_p_value"]) == (difference, p_value)
        point = comparison["operating_point"]["by"]["site"][site]["sensitivity"]
        assert (point["difference"], point["p_value"]) == (difference, p_value)
        for cases in ("breast", "exam"):
            roc = comparison["cancer"][cases]["by"]["site"][site]
            assert (roc["difference"], roc["p_value"]) == (difference / 2, p_value)


def test_a_curve_that_was_cut_off_says_what_it_did_not_measure():
    pairs = [(view(1, boxes=[BOX, SECOND]), [*HIT, mark(ELSEWHERE, 0.8)])]
    cut = scored(pairs, cut_off=True)["froc"]["all"]
    assert cut["curve_ends_at_fppi"] == 1
    assert cut["lower_bounds"] == ["1.25", "1.64", "2", "4", "mean"]
    assert scored(pairs)["froc"]["all"]["lower_bounds"] == []


def test_attribute_errors_skip_birads_0_and_stand_beside_the_median():
    pairs = [(image(str(b), [BOX], birads=b), [mark(BOX, 1, birads=4.5)]) for b in (0, 2, 4, 5)]
    (name, errors), *others = scored(pairs)["attributes"].items()
    assert (name, others, errors["lesions"], errors["median_baseline_error"]) == (
        "birads",
        [],
        3,
        1,
    )
    assert errors["mean_absolute_error"] == pytest.approx(3.5 / 3)


def test_many_groups_get_no_intervals_and_too_many_are_refused():
    pairs = [(view(p, boxes=[BOX], site=str(p // 5)), HIT * (p % 2)) for p in range(255)]
    sites = scored(pairs, by=("site",))["froc"]["site"]
    assert [site["mean_interval"] for site in sites.values()] == [[None, None]] * 51
    assert sites["0"]["mean_sensitivity"] == pytest.approx(0.4)
    with pytest.raises(InputError, match="1,001 groups"):
        check_columns([view(p) for p in range(MAX_GROUPS + 1)], ["patient_id"])


def test_one_side_spelt_two_ways_is_one_group():
    spelt = [
        replace(view(p, boxes=[BOX]), columns={"side": s}) for p, s in enumerate(["LEFT", "L", ""])
    ]
    sides = scored([(one, HIT) for one in spelt], by=("side",))["froc"]["side"]
    assert {name: side["images"] for name, side in sides.items()} == {"left": 3}
