from dataclasses import replace

import numpy as np
import pytest

from mammo_retina.domain.boxes import as_boxes, iou
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.imaging.transform import Transform
from mammo_retina.inference.merging import Candidates, merge, rescore_by_overlap
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.model_files.settings import Merging
from mammo_retina.training.detector.recipe import COMPACT, MARTINS_2019

# The first two have an IoU of 1/3, and the third lies alone.
THREE = Candidates(
    as_boxes([(0, 0, 10, 10), (5, 0, 15, 10), (50, 50, 60, 60)]),
    np.array([0.6, 0.9, 0.95]),
    np.zeros(3, int),
    np.array([[0.0], [1.1], [5.0]]),
)


def test_equation_5_1_by_hand():
    merged = merge(THREE, Merging(nms_threshold=None))
    assert merged.scores == pytest.approx([0.9 + 0.6 / 3, 0.95, 0.6 + 0.9 / 3])


def test_suppression_keeps_the_best_with_its_neighbours_vote():
    merged = merge(THREE, Merging())
    assert merged.boxes[:, 0].tolist() == [5, 50]
    assert merged.attributes[:, 0] == pytest.approx([0.9, 5])


def test_without_rescoring_the_lone_box_wins():
    assert merge(THREE, Merging(rescore=False)).scores == pytest.approx([0.95, 0.9])


def test_classes_suppress_but_do_not_support_each_other():
    mixed = replace(THREE, labels=np.array([0, 1, 0]))
    assert merge(mixed, Merging()).scores == pytest.approx([0.95, 0.9])


def box_round_what_is_bright(batch):
    rows, columns = np.nonzero(batch[0, ..., 0] > 0)
    if not len(rows):
        return [np.zeros((1, 1, 4)), np.zeros((1, 1, 1))]
    box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    # A network is less sure of a mass that it sees only in part.
    return [np.array([[box]]), np.array([[[len(rows) / 2000]]])]


@pytest.mark.parametrize("left", [108, 180, 252])
@pytest.mark.parametrize("sum_over_tiles", [False, True])
def test_a_mass_on_a_seam_gives_one_mark_in_the_files_coordinates(left, sum_over_tiles):
    pixels = np.zeros((600, 500), np.float32)
    pixels[180:220, left : left + 40] = 1
    prepared = PreparedImage(pixels, Transform(-0.5, 0.5, 500, 0), air=0)
    settings = replace(COMPACT.settings, merging=Merging(sum_over_tiles=sum_over_tiles))
    (whole,) = Pipeline(box_round_what_is_bright, settings)(prepared)
    (tiled,) = Pipeline(box_round_what_is_bright, replace(settings, tiled=True))(prepared)
    assert tiled.box == whole.box == (920 - 2 * left, 360, 1000 - 2 * left, 440)
    assert tiled.score > whole.score if sum_over_tiles else tiled.score == whole.score


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("rescore", [False, True])
def test_a_flipped_pass_lands_on_the_same_box_with_the_same_score(tiled, rescore):
    pixels = np.zeros((600, 500), np.float32)
    pixels[150:190, 30:70] = 1
    prepared = PreparedImage(pixels, Transform(), air=0)
    settings = replace(COMPACT.settings, tiled=tiled, merging=Merging(rescore=rescore))
    once = Pipeline(box_round_what_is_bright, settings)(prepared)
    twice = Pipeline(box_round_what_is_bright, replace(settings, flip=True))(prepared)
    assert [mark.box for mark in twice] == [(30, 150, 70, 190)]
    assert twice == once


def test_a_mass_that_only_the_flipped_pass_sees_gets_half_its_score():
    def sees_the_top_half(batch):
        return box_round_what_is_bright(batch[:, :300])

    pixels = np.zeros((600, 500), np.float32)
    pixels[500:540, 30:70] = 1
    prepared = PreparedImage(pixels, Transform(), air=0)
    assert Pipeline(sees_the_top_half, COMPACT.settings)(prepared) == []
    merged = Pipeline(sees_the_top_half, replace(COMPACT.settings, flip=True)).merged(prepared)
    assert merged.boxes.tolist() == [[30, 500, 70, 540]]
    assert merged.scores == pytest.approx([0.4])


def test_in_the_papers_preset_many_faint_boxes_do_not_outvote_a_small_mass():
    def engine(batch):
        boxes = [(10, 10, 30, 30)] * 3 + [(100, 100, 160, 160)] * 50
        return np.array([boxes], np.float32), np.array([[[0.6]] * 3 + [[0.15]] * 50])

    settings = replace(MARTINS_2019.settings, attributes=(), tiled=False)
    prepared = PreparedImage(np.zeros((200, 200), np.float32), Transform(), 0)
    assert Pipeline(engine, settings)(prepared)[0].box == (0, 0, 14, 14)


def test_rescoring_in_groups_equals_the_sum_over_all_pairs():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 500, (300, 2))
    boxes = np.hstack([corners, corners + random.uniform(5, 120, (300, 2))])
    many = Candidates(boxes, random.random(300), np.zeros(300, int), np.empty((300, 0)))
    assert rescore_by_overlap(many) == pytest.approx(iou(boxes, boxes) @ many.scores, rel=1e-5)
