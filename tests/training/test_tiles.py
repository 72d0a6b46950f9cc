from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from keras_retinanet.preprocessing.generator import Generator
from keras_retinanet.utils.anchors import compute_gt_annotations

from mammo_retina import read_annotations
from mammo_retina.augment.appearance import Appearance
from mammo_retina.domain.boxes import as_boxes, centres, contains
from mammo_retina.imaging.cache import FolderStore
from mammo_retina.training.detector.coverage import misfit_warnings, sampled_coverage
from mammo_retina.training.detector.generator import TileGenerator
from mammo_retina.training.detector.recipe import COMPACT, MARTINS_2019
from mammo_retina.training.detector.targets import (
    IGNORED,
    NEGATIVE,
    POSITIVE,
    LabelledTile,
    anchor_targets,
    assign_anchors,
)
from mammo_retina.training.detector.task import detector_losses

RECIPE = COMPACT.recipe


@pytest.fixture(scope="module")
def tiles(phantom_table, tmp_path_factory):
    return TileGenerator(
        read_annotations(phantom_table), COMPACT, FolderStore(tmp_path_factory.mktemp("cache"))
    )


def tile_with(*boxes, attributes=(4, 2)):
    labels = np.zeros(len(boxes), int)
    return LabelledTile(
        np.zeros((288, 288)), as_boxes(boxes), labels, np.array([attributes] * len(boxes))
    )


def test_a_smaller_scale_shrinks_the_image_and_its_boxes_alike(tiles):
    plan = replace(COMPACT, settings=replace(COMPACT.settings, detector_scale=0.5))
    halved = TileGenerator(tiles.images, plan, tiles.cache.store)
    assert len(halved.load_image(0)) == len(tiles.load_image(0)) / 2
    boxes = tiles.load_annotations(0)["bboxes"]
    assert len(boxes)
    assert halved.load_annotations(0)["bboxes"] == pytest.approx(boxes / 2, abs=0.5)


def test_it_serves_batches_as_a_keras_retinanet_generator(tiles):
    inputs, targets = tiles[3]
    assert isinstance(tiles, Generator)
    assert inputs.shape == (8, 288, 288, 1)
    assert [target.shape[2:] for target in targets] == [(5,), (2,), (2, 2)]
    assert (targets[1][..., -1] == POSITIVE).any(axis=1).sum() >= 6


def test_a_tile_depends_on_its_number_and_the_seed_alone(tiles):
    first = tiles.tile(5).pixels
    assert not np.array_equal(tiles.tile(6).pixels, first)
    assert np.array_equal(tiles.tile(5).pixels, first)
    reseeded = replace(COMPACT, schedule=replace(COMPACT.schedule, seed=1))
    other = TileGenerator(tiles.images, reseeded, tiles.cache.store)
    assert not np.array_equal(other.tile(5).pixels, first)


def test_whole_masses_are_matched_as_keras_retinanet_matches_them(tiles):
    tile = tile_with((40.3, 50.1, 101.2, 108.7), (150.5, 160.2, 251.9, 249.4))
    states = assign_anchors(tiles.anchors, tile, RECIPE).states
    positive, ignored, _ = compute_gt_annotations(tiles.anchors, tile.boxes, 0.3, 0.45)
    assert np.array_equal(states == POSITIVE, positive)
    assert np.array_equal(states == IGNORED, ignored)


def test_the_check_before_training_warns_only_of_anchors_that_do_not_fit(tiles):
    assert not list(misfit_warnings(sampled_coverage(tiles), COMPACT))
    plan = replace(COMPACT, settings=replace(COMPACT.settings, detector_scale=0.1))
    shrunk = TileGenerator(tiles.images, plan, tiles.cache.store)
    (warning,) = misfit_warnings(sampled_coverage(shrunk), plan)
    assert "class mass" in warning


def test_masses_that_no_anchor_fits_get_one_each(tiles):
    assignment = assign_anchors(
        tiles.anchors, tile_with((99, 99, 102, 102), (103, 99, 106, 102)), RECIPE
    )
    assert sorted(assignment.masses[assignment.states == POSITIVE]) == [0, 1]


@pytest.mark.parametrize(("left", "taught"), [(-10, True), (-40, False)])
def test_a_cut_mass_is_clipped_or_ignored_but_never_background(tiles, left, taught):
    assignment = assign_anchors(tiles.anchors, tile_with((left, 100, left + 60, 160)), RECIPE)
    assert (assignment.states == POSITIVE).any() == taught
    assert assignment.visible[0, 0] == 0
    middle = as_boxes([2, 120, left + 45, 140])
    on_it = contains(middle, centres(tiles.anchors))[:, 0] & (
        np.arange(len(tiles.anchors)) < 36 * 36 * 9
    )
    assert on_it.any()
    assert np.count_nonzero(assignment.states[on_it]) > 0.5 * on_it.sum()


def test_an_ignored_region_teaches_neither_mass_nor_background(tiles):
    tile = replace(tile_with(), ignored=as_boxes([(100, 100, 200, 200)]))
    states = assign_anchors(tiles.anchors, tile, RECIPE).states
    within = (tiles.anchors[:, :2] >= 100).all(axis=1) & (tiles.anchors[:, 2:] <= 200).all(axis=1)
    assert set(states[within]) == {IGNORED}
    assert set(states[tiles.anchors[:, 2] < 100]) == {NEGATIVE}


@pytest.mark.parametrize("augment", [(), ("shear",)])
def test_an_ignored_region_moves_with_its_tile(tiles, augment):
    image = next(image for image in tiles.images if image.lesions)
    plan = replace(COMPACT, recipe=replace(RECIPE, augment=augment))
    tile = TileGenerator([replace(image, ignored=image.lesions)], plan, tiles.cache.store).tile(0)
    assert tile.ignored == pytest.approx(tile.boxes)


@pytest.mark.parametrize("doubt", ["label_only", "unboxed_finding"])
def test_an_image_that_may_hold_more_than_its_boxes_is_never_background(tiles, doubt):
    doubtful = [replace(image, **{doubt: True}) for image in tiles.images]
    _, (_, labels, _) = TileGenerator(doubtful, COMPACT, tiles.cache.store)[0]
    assert set(labels[..., -1].ravel()) == {POSITIVE, IGNORED}
    assert (labels[..., -1] == POSITIVE).any(axis=1).sum() >= 7


def test_a_source_with_a_ninth_of_the_masses_gets_a_third_of_the_tiles(tiles, monkeypatch):
    image = next(image for image in tiles.images if image.lesions)
    images = [replace(image, columns={"source": source}) for source in "aaaaaaaaab"]
    pooled = TileGenerator(images, COMPACT, tiles.cache.store)
    monkeypatch.setattr(pooled, "tile_of", lambda index, *_: images[index].columns["source"])
    assert Counter(map(pooled.tile, range(48))) == {"a": 36, "b": 12}


def test_an_unknown_attribute_is_masked(tiles):
    tile = tile_with((100, 100, 160, 160), attributes=(np.nan, 4))
    targets = [tf.constant(part[None]) for part in anchor_targets(tiles.anchors, tile, RECIPE, 1)]

    def loss(birads, density):
        attributes = tf.ones((1, len(tiles.anchors), 1)) * [birads - 3.5, density - 2.5]
        outputs = [targets[0][..., :4], targets[1][..., :1], attributes]
        return float(detector_losses(targets, outputs, MARTINS_2019.recipe)["attribute_loss"])

    assert loss(1, 4) == loss(6, 4) == 0
    # Smooth L1 with its bend at 1.
    assert (loss(1, 3.5), loss(1, 2)) == pytest.approx((0.5**2 / 2, 2 - 0.5))


@pytest.mark.parametrize(
    ("label", "count", "alpha", "table_3_2"), [(0, 9900, 0.75, 10.4), (1, 100, 0.25, 186.5)]
)
def test_focal_loss_gives_the_papers_sums(label, count, alpha, table_3_2):
    targets = [tf.zeros((1, count, 5)), tf.fill((1, count, 2), float(label))]
    outputs = [tf.zeros((1, count, 4)), tf.fill((1, count, 1), 0.1)]
    loss = float(detector_losses(targets, outputs, RECIPE)["class_loss"])
    # The table has no alpha, and is not divided by the number of objects.
    assert loss * max(label * count, 1) / alpha == pytest.approx(table_3_2, abs=0.05)


def test_named_augmentation_keeps_positive_anchors_on_the_mass(tiles):
    recipe = replace(RECIPE, appearance=Appearance(), augment=("translation", "shear", "rotation"))
    augmented = TileGenerator(tiles.images, replace(tiles.plan, recipe=recipe), tiles.cache.store)
    taught = 0
    for tile in map(augmented.tile, range(16)):
        assignment = assign_anchors(augmented.anchors, tile, recipe)
        for x, y in centres(assignment.visible[assignment.taught]).astype(int):
            assert tile.pixels[y, x] > 1
            taught += 1
    assert taught > 4
