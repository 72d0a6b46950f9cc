import cv2
import numpy as np
import pytest

from mammo_retina import read_annotations, read_mammogram
from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.imaging.breast import find_breast
from mammo_retina.imaging.preparation import Preparation, prepare, prepare_breast
from mammo_retina.imaging.sharpness import sharpened

AIR = -3.0
PLAIN, SHARPEN = Preparation(), Preparation(sharpen=True)


def blurred(pixels, sigma=1.5):
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def error(pixels, truth):
    return np.abs(pixels - truth).mean()


@pytest.fixture(scope="module")
def tissue():
    """Equal contrast in every octave, which is a little sharper than film."""
    random = np.random.default_rng(0)
    sigmas = (0.6, 1.2, 2.4, 4.8, 9.6)
    return sum(blurred(random.standard_normal((300, 200), np.float32), s) * s / 2 for s in sigmas)


def test_a_sharp_image_is_left_as_it_is(tissue):
    assert np.array_equal(sharpened(tissue, AIR), tissue)


def test_a_soft_image_comes_nearer_to_its_original(tissue):
    soft = blurred(tissue)
    restored = sharpened(soft, AIR)
    assert restored.dtype == np.float32
    # The finest grain is gone for good, so the mark is an original without it.
    truth = blurred(tissue, 0.8)
    assert error(restored, truth) < 0.85 * error(soft, truth)


def test_a_bright_speck_does_not_pass_for_sharpness(tissue):
    soft = blurred(tissue)
    specked = soft.copy()
    specked[40:44, 40:44] = 50
    np.testing.assert_allclose(sharpened(specked, AIR)[150:], sharpened(soft, AIR)[150:], atol=0.02)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (300, 200)])
@pytest.mark.parametrize("grey", [AIR, 0.0])
def test_a_blank_image_stays_blank(shape, grey):
    blank = np.full(shape, grey, np.float32)
    assert np.array_equal(sharpened(blank, AIR), blank)


def test_only_the_models_that_ask_for_it_get_a_sharpened_image():
    soft = blurred(draw_phantom(np.random.default_rng(1), "L", "MLO", 2, 4)[0], 3)
    prepared = prepare_breast(find_breast(soft), [PLAIN, SHARPEN, Preparation(400, 400)])
    assert np.array_equal(prepared[PLAIN].pixels, prepare(soft, PLAIN).pixels)
    assert not np.array_equal(prepared[SHARPEN].pixels, prepared[PLAIN].pixels)
    assert prepared[SHARPEN].transform == prepared[PLAIN].transform
    assert len(prepared[Preparation(400, 400)].pixels) == 400


def test_real_mammograms_change_far_less_than_their_blurred_copies(real_data):
    def change(pixels):
        return error(prepare(pixels, SHARPEN).pixels, prepare(pixels, PLAIN).pixels)

    images = read_annotations(real_data / "cbis-ddsm-800/val.csv")[::15]
    originals = [read_mammogram(image.path).pixels for image in images]
    assert sum(map(change, originals)) < sum(change(blurred(each)) for each in originals) / 5
