import pickle
from dataclasses import replace

import numpy as np
import pytest

from mammo_retina.domain.boxes import as_boxes
from mammo_retina.domain.identity import SPOT, ImageIdentity
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.imaging.transform import Transform
from mammo_retina.inference.evidence import Evidence, look_closer
from mammo_retina.inference.merging import Candidates
from mammo_retina.inference.pairing import Placement
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.model_files.breast import EMBEDDING, SUMMARIES
from mammo_retina.model_files.linear import Linear
from mammo_retina.model_files.second_stage import Cropping, Heads, Scoring, SecondStage
from mammo_retina.training.detector.recipe import COMPACT

# An embedding's one value is the logit of malignancy. Like candidates are e ** 2 times likelier.
STAGE = SecondStage(
    "",
    Heads(mass=Linear((0,)), malignant=Linear((1,)), birads=Linear((1,), 3)),
    Scoring(same_mass=Linear((-30, -5), 2), paired=Linear((1, 1), 0.5)),
)
CC, MLO = ImageIdentity(view="CC"), ImageIdentity(view="MLO")


def breast(scale=1.0):
    """Half a disc, with its nipple 400 px from the chest wall in the working image."""
    y, x = np.mgrid[-400:400, :420]
    pixels = np.where(np.hypot(x, y) < 400, 0, -3).astype(np.float32)
    return PreparedImage(pixels, Transform(1 / scale, 1 / scale), air=-3)


def candidates(boxes, scores):
    count = len(scores)
    return Candidates(as_boxes(boxes), np.array(scores), np.zeros(count, int), np.zeros((count, 2)))


def view(identity, *masses, scale=1.0):
    """Each mass is its depth behind the nipple, its side, its score and its embedding."""
    angle = np.radians(25 if identity.view == "MLO" else 0)
    boxes = []
    for depth, side, _, _ in masses:
        centre = (400 - depth) * np.array([np.cos(angle), np.sin(angle)]) + (0, 400)
        boxes.append(np.append(centre - side / 2, centre + side / 2) * scale)
    found = candidates(boxes, [mass[2] for mass in masses])
    embeddings = np.array([mass[3:] for mass in masses], np.float32)
    return identity, Evidence(found, embeddings, Placement.of(found.boxes, breast(scale)))


def judge(*views, single_view=False, stage=STAGE):
    return Pipeline(None, replace(COMPACT.settings, second_stage=stage)).judge(views, single_view)


def test_a_mass_gains_from_its_like_in_the_other_view_and_shares_its_match_id():
    first = view(CC, (300, 40, 0.45, 0), (100, 40, 0.4, 0))
    (paired, lone), (partner,) = judge(first, view(MLO, (100, 40, 0.8, 0))).marks
    odds = 0.4 / 0.6 * np.exp(0.5) * (0.25 + 0.8 * np.exp(2))
    assert paired.score == pytest.approx(odds / (1 + odds), abs=0.05)
    assert paired.box[0] == 280
    assert paired.match_id == partner.match_id is not None
    assert (lone.match_id, lone.score < 0.45) == (None, True)


def test_a_mass_of_another_size_is_no_partner():
    (mark,), _ = judge(view(CC, (100, 30, 0.4, 0)), view(MLO, (100, 90, 0.8, 0))).marks
    assert (mark.match_id, mark.score < 0.4) == (None, True)


def test_views_of_different_resolutions_pair_as_equal_ones_do():
    first, mass = view(CC, (100, 40, 0.4, 0)), (100, 40, 0.8, 0)
    equal, unequal = (judge(first, view(MLO, mass, scale=s)).marks[0][0] for s in (1, 5))
    assert unequal.score == pytest.approx(equal.score, abs=0.01)


def test_a_clear_mass_in_one_view_only_keeps_a_high_score():
    (mark,), nothing = judge(view(CC, (100, 40, 0.9, 0)), view(MLO)).marks
    assert (mark.score > 0.75, nothing) == (True, [])


@pytest.mark.parametrize(
    ("other", "single_view"),
    [(MLO, True), (CC, False), (ImageIdentity(), False), (replace(MLO, modifiers=(SPOT,)), False)],
)
def test_a_view_without_a_standard_partner_is_judged_as_a_lone_image(other, single_view):
    first = view(CC, (100, 40, 0.4, 1))
    together = judge(first, view(other, (100, 40, 0.8, -2)), single_view=single_view)
    assert together.marks[0] == judge(first).marks[0]
    assert together.marks[0][0].score == pytest.approx(0.4)


def test_a_repeated_view_joins_the_match_and_no_view_has_an_id_twice():
    twins = (100, 40, 0.8, 0), (115, 40, 0.5, 0)
    marks = judge(view(CC, *twins), view(CC, twins[0]), view(MLO, twins[0])).marks
    assert [[mark.match_id for mark in found] for found in marks] == [["1", None], ["1"], ["1"]]


def test_malignancy_is_the_score_times_the_share_of_such_masses_that_are_cancers():
    judgement = judge(view(CC, (100, 40, 0.5, np.log(3)), (300, 40, 0.8, -np.log(7))))
    assert [mark.malignancy for mark in judgement.marks[0]] == pytest.approx([0.1, 0.375])
    assert judgement.marks[0][1].birads == pytest.approx(3 + np.log(3), abs=0.01)
    assert judgement.cancer_score == pytest.approx(0.75 * 0.5**0.5)


def test_the_two_views_of_a_mass_share_what_each_shows_of_its_malignancy():
    (mark,), _ = judge(view(CC, (100, 40, 0.9, 0)), view(MLO, (100, 40, 0.9, 4))).marks
    assert 0.85 < mark.malignancy / mark.score < 0.89


def test_weak_candidates_stay_weak_and_an_empty_breast_scores_lowest():
    weak = judge(view(CC, (100, 40, 0.004, 3)), view(MLO, (100, 40, 0.004, 3)))
    empty = judge(view(CC), view(MLO))
    assert 0 < empty.cancer_score < weak.cancer_score < 0.05
    assert weak.marks[0][0].score < 0.004
    assert empty.breast_features.keys() == weak.breast_features.keys()
    assert empty.breast_features[EMBEDDING].shape == weak.breast_features[EMBEDDING].shape == (1,)


def test_the_number_of_views_changes_no_feature_that_is_fitted():
    views = [view(CC, (100, 40, 0.5, 1)), view(CC, (300, 90, 0.1, -2))]
    two, four = judge(*views).breast_features, judge(*views, *views).breast_features
    for name in two.keys() & {*SUMMARIES, EMBEDDING}:
        assert four[name] == pytest.approx(two[name])


def test_an_older_sites_head_changes_the_cancer_score_alone():
    views = [view(CC, (100, 40, 0.5, np.log(4)))]
    site = Linear((0,) * 6 + (1,))
    before, after = judge(*views), judge(*views, stage=replace(STAGE, site=site))
    assert (after.marks, after.cancer_score) == (before.marks, pytest.approx(0.8))


def test_a_model_that_never_saw_pathology_claims_nothing_about_cancer():
    stage = replace(STAGE, heads=Heads(Linear((0,))))
    judgement = judge(view(CC, (100, 40, 0.5, 1)), stage=stage)
    assert (judgement.cancer_score, judgement.marks[0][0].malignancy) == (None, None)


@pytest.mark.parametrize(
    ("scores", "looked"), [([0.9] * 7, 5), ([0.5, 0.3, 0.001], 2), ([0.001], 1)]
)
def test_only_the_strong_candidates_and_the_best_get_a_closer_look(scores, looked):
    def encoder(batch):
        assert batch.shape == (1, 140, 140, 1)
        return [np.array([[batch.mean()]])]

    # Half of each crop lies beyond the chest wall, where it is filled with air.
    found = candidates([(-20, 380, 20, 420)] * len(scores), scores)
    evidence = pickle.loads(pickle.dumps(look_closer(encoder, Cropping(), breast(), found)))
    assert evidence.embeddings == pytest.approx(np.full((looked, 1), 0.5), abs=0.06)
