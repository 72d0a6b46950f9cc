"""Polarity, borders and the number of breasts, on real films and digital images."""

import cv2
import numpy as np
import pytest

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.domain.boxes import areas, as_boxes, clip, intersections
from mammo_retina.imaging.analysis import for_analysis
from mammo_retina.imaging.breast import (
    find_breast,
    find_breasts,
    find_breasts_either_way,
    survey_of,
)
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.imaging.preparation import Preparation, prepare, prepare_breast
from mammo_retina.imaging.reading import read_mammogram

PHANTOM, MASS = draw_phantom(np.random.default_rng(1), "L", "CC", 2, 4)
MIRRORED = PHANTOM[:, ::-1]
REAL = ["cbis-ddsm-800/images/P_00018_RIGHT_MLO.jpg", "dmid/images/IMG001.jpg"]


def white(shape):
    return np.random.default_rng(0).integers(248, 256, shape, np.uint8)


def framed(film):
    picture = white(np.add(film.shape, 300))
    picture[150:-150, 150:-150] = film
    return picture


def banded(film):
    picture = white(film.shape)
    picture[60:-60] = film[60:-60]
    return picture


def on_grey_paper(film):
    picture = white(np.add(film.shape, 300)) - 60
    picture[150:-150, 150:-150] = film
    return picture


def air_painted_white(film):
    return np.where(cv2.medianBlur(film, 15) > 12, film, white(film.shape))


def taken_for_positive(image):
    """For each breast under the likelier polarity, then for each under the other."""
    return [[breast.spread > 0 for breast in found] for found in find_breasts_either_way(image)]


@pytest.fixture(params=REAL, ids=["film", "digital"])
def film(real_data, request):
    return read_mammogram(real_data / request.param).pixels


@pytest.mark.parametrize("alter", [np.copy, framed, on_grey_paper, banded])
def test_no_border_sways_the_polarity_or_the_greys(film, alter):
    plain, positive, negative = map(find_breast, (film, alter(film), 255 - alter(film)))
    assert positive.spread > 0 > negative.spread
    assert positive.mean == pytest.approx(plain.mean, abs=0.3 * plain.spread)
    assert 255 - negative.mean == pytest.approx(positive.mean, abs=1)
    assert positive.faces_left == negative.faces_left == plain.faces_left


def test_white_in_place_of_the_air_is_no_negative_and_no_tissue(film):
    plain, painted = find_breast(film), find_breast(air_painted_white(film))
    assert painted.spread > 0
    assert painted.mean == pytest.approx(plain.mean, abs=0.3 * plain.spread)


def test_a_negative_on_black_air_is_searched_as_a_negative(film):
    assert find_breasts(255 - air_painted_white(film))[0].spread < 0


def test_a_negative_of_tissue_alone_is_searched_as_a_negative(real_data):
    for image in read_annotations(real_data / "cbis-ddsm-800/val.csv", check_images=False)[:12]:
        pixels = read_mammogram(image.path).pixels
        x1, y1, x2, y2 = find_breast(pixels).box
        width, height = x2 - x1, y2 - y1
        inner = pixels[y1 + height // 3 : y2 - height // 3, x1 + width // 4 : x2 - width // 4]
        assert any(False in found for found in taken_for_positive(255 - inner))


def test_a_polarity_in_doubt_is_searched_both_ways():
    denied = Mammogram(65535 - PHANTOM, polarity_known=True)
    assert sorted(taken_for_positive(denied)) == [[False], [True]]
    content = for_analysis(denied, [Preparation()])
    assert (len(content.breasts), len(content.other_polarity)) == (1, 1)


def test_a_second_breast_is_no_doubt_about_polarity():
    content = for_analysis(Mammogram(np.hstack([PHANTOM, PHANTOM])), [Preparation(200, 200)])
    assert (len(content.breasts), len(content.other_polarity)) == (2, 0)


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("density", [1, 4])
def test_a_drawn_breast_is_never_in_doubt(view, density):
    pixels = draw_phantom(np.random.default_rng(0), "L", view, density, 3)[0][::2, ::2]
    assert taken_for_positive(pixels) == [[True], []]
    assert taken_for_positive(~pixels) == [[False], []]


def test_a_white_frame_is_not_searched(film):
    assert np.subtract(find_breast(framed(film)).box, 150) == pytest.approx(
        find_breast(film).box, abs=30
    )


def test_tissue_that_fills_the_frame_is_positive_and_searched_whole(real_data):
    for image in read_annotations(real_data / "cbis-ddsm-800/val.csv", check_images=False)[:12]:
        pixels = read_mammogram(image.path).pixels
        x1, y1, x2, y2 = find_breast(pixels).box
        width, height = x2 - x1, y2 - y1
        inner = pixels[y1 + height // 3 : y2 - height // 3, x1 + width // 4 : x2 - width // 4]
        [breast] = find_breasts(inner)
        assert breast.spread > 0
        assert breast.pixels.size > 0.85 * inner.size


def test_a_header_decides_unless_the_picture_plainly_denies_it(real_data):
    weakly_negative = 65535 - cv2.GaussianBlur(PHANTOM, (0, 0), 1)[:, 200:]
    assert find_breast(weakly_negative).spread < 0
    assert find_breast(Mammogram(weakly_negative, polarity_known=True)).spread > 0
    plainly_negative = 255 - read_mammogram(real_data / REAL[0]).pixels
    assert find_breast(Mammogram(plainly_negative, polarity_known=True)).spread < 0


def test_dark_fat_is_searched(real_data):
    for path in sorted((real_data / "cdd-cesm-512/images").iterdir())[::20]:
        pixels = read_mammogram(path).pixels
        [breast] = find_breasts(pixels)
        assert (breast.pixels > 30).sum() > 0.95 * (pixels > 30).sum(), path


@pytest.mark.parametrize(
    ("rows", "facing_left"),
    [
        ([[MIRRORED, PHANTOM]], [True, False]),
        ([[PHANTOM, MIRRORED]], [False, True]),
        ([[PHANTOM, PHANTOM]], [False, False]),
        ([[PHANTOM], [PHANTOM]], [False, False]),
        ([[MIRRORED, PHANTOM]] * 2, [True, False] * 2),
    ],
    ids=["back to back", "face to face", "one way", "stacked", "four views"],
)
def test_each_breast_of_a_montage_is_prepared_as_if_alone(rows, facing_left):
    picture, size = np.block(rows), Preparation(300, 300)
    breasts = find_breasts(picture)
    assert [breast.faces_left for breast in breasts] == facing_left
    boxes = as_boxes([breast.box for breast in breasts])
    assert intersections(boxes, boxes).sum() == areas(boxes).sum()
    alone = prepare(PHANTOM, size).pixels
    for prepared in (prepare_breast(breast, [size]) for breast in breasts):
        assert prepared[size].pixels.shape == pytest.approx(alone.shape, rel=0.1)
        assert prepared[size].pixels.max() == pytest.approx(alone.max(), rel=0.1)


def test_a_breast_turned_on_its_side_is_one(film):
    assert [len(find_breasts(np.rot90(film, turns))) for turns in (1, 3)] == [1, 1]


def test_a_round_spot_view_is_not_cut_through_its_middle(film):
    x1, y1, x2, y2 = find_breast(film).box
    spot = cv2.getRectSubPix(film, (200, 200), ((x1 + x2) / 2, (y1 + y2) / 2))
    paddle = cv2.circle(np.zeros_like(spot), (100, 100), 95, 1, cv2.FILLED)
    assert len(find_breasts(spot * paddle)) == 1


def test_training_keeps_a_box_on_either_breast():
    prepared = prepare(np.hstack([PHANTOM, PHANTOM]), Preparation())
    boxes = prepared.transform.apply(as_boxes([MASS, np.add(MASS, [640, 0, 640, 0])]))
    alone = areas(prepare(PHANTOM, Preparation()).transform.apply(as_boxes(MASS)))[0]
    assert areas(clip(boxes, *prepared.pixels.shape[::-1])) == pytest.approx(alone, rel=0.05)


@pytest.mark.parametrize("stored", ["plain", "negative", "mirrored"])
def test_a_box_lies_on_air_only_if_it_touches_no_tissue(stored):
    picture = np.pad(PHANTOM, ((0, 0), (0, 200)))
    on_the_skin, in_the_air, on_the_padding = (
        [420, 450, 560, 500],
        [590, 20, 630, 70],
        [700, 9, 740, 60],
    )
    boxes = as_boxes([MASS, on_the_skin, in_the_air, on_the_padding])
    if stored == "mirrored":
        picture, boxes[:, [2, 0]] = picture[:, ::-1], picture.shape[1] - boxes[:, [0, 2]]
    assert survey_of(~picture if stored == "negative" else picture).lies_on_air(boxes).tolist() == [
        False,
        False,
        True,
        True,
    ]


def test_a_smooth_dome_on_black_is_no_negative():
    y, x = np.mgrid[:320, :240]
    dome = 200 * np.clip(1 - (x / 192) ** 2 - (2.3 * y / 320 - 1.15) ** 2, 0, 1) ** 0.3
    breast = find_breast(dome.astype(np.uint8))
    assert breast.spread > 0
    assert not breast.faces_left
