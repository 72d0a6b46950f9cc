import cv2
import numpy as np
import pytest

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.domain.boxes import areas, as_boxes, clip
from mammo_retina.imaging.preparation import Preparation, prepare
from mammo_retina.imaging.reading import read_mammogram

PIXELS, BOX = draw_phantom(np.random.default_rng(1), "L", "MLO", 2, 4)
PLAIN = prepare(PIXELS, Preparation())


@pytest.mark.parametrize(
    "changed",
    [
        PIXELS[:, ::-1],
        np.pad(PIXELS, 400),
        np.pad(PIXELS, ((0, 90), (300, 0)), constant_values=65535),
        65535 - PIXELS,
        PIXELS / 7 - 1000,
    ],
    ids=["mirrored", "black border", "white border", "negative", "other units"],
)
def test_the_network_sees_the_same_breast(changed):
    np.testing.assert_allclose(prepare(changed, Preparation()).pixels, PLAIN.pixels, atol=1e-3)


# A phantom of odd width, and one so large that it is halved in whole numbers before it is resized.
@pytest.mark.parametrize("size", [(321, 449), (1201, 1701)])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_an_inverted_mirrored_or_deeper_copy_gives_the_very_same_numbers(bits, size):
    white, small = 2**bits - 1, Preparation(200, 200)
    grey = (cv2.resize(PIXELS, size) >> 16 - bits).astype(np.uint8 if bits == 8 else np.uint16)
    copies = {
        "inverted": white - grey,
        "mirrored": grey[:, ::-1],
        "both": white - grey[:, ::-1],
        "stretched to 16 bits": grey.astype(np.uint16) * (65535 // white),
        "stretched and inverted": 65535 - grey.astype(np.uint16) * (65535 // white),
    }
    expected = prepare(grey, small)
    for name, copy in copies.items():
        prepared = prepare(copy, small)
        np.testing.assert_array_equal(prepared.pixels, expected.pixels, name)
        assert prepared.air == expected.air


def test_a_label_changes_neither_the_crop_nor_the_greys():
    labelled = PIXELS.copy()
    labelled[20:90, 520:620] = 65535
    prepared = prepare(labelled, Preparation())
    assert prepared.pixels.shape == pytest.approx(PLAIN.pixels.shape, abs=8)
    assert np.median(prepared.pixels) == pytest.approx(np.median(PLAIN.pixels), abs=0.1)


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_transform_follows_the_pixels(mirrored):
    marked = PIXELS // 2
    marked[500:520, 100:130] = 65535
    box = as_boxes([510, 500, 540, 520] if mirrored else [100, 500, 130, 520])
    prepared = prepare(marked[:, ::-1] if mirrored else marked, Preparation(400, 400))
    rows, columns = np.nonzero(prepared.pixels == prepared.pixels.max())
    seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert prepared.transform.apply(box)[0] == pytest.approx(seen, abs=1)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (300, 200)])
def test_a_blank_image_is_prepared_to_zeros(shape):
    assert prepare(np.full(shape, 7, np.uint8), Preparation()).pixels.max() < 1e-5


def test_the_crop_keeps_real_masses(real_data):
    for image in read_annotations(real_data / "cbis-ddsm-800/val.csv")[::3]:
        prepared = prepare(read_mammogram(image.path).pixels, Preparation())
        boxes = prepared.transform.apply(image.boxes)
        assert (areas(clip(boxes, *prepared.pixels.shape[::-1])) > 0.8 * areas(boxes)).all()
