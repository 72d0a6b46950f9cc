"""The shortcuts for large images give what the whole image gives."""

import cv2
import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate

from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.domain.boxes import as_boxes, iou
from mammo_retina.errors import InputError
from mammo_retina.imaging import analysis, jpeg_2000, pictures
from mammo_retina.imaging.analysis import read_for_analysis, read_whole
from mammo_retina.imaging.jpeg_2000 import ReducibleImage
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.model_files.bundled import DETECTOR_ONNX
from tests.imaging.dicom_builder import write_dicom

PHANTOM = draw_phantom(np.random.default_rng(1), "L", "MLO", 2, None)[0] >> 5
SPOT = (200.5, 500.5)
_Y, _X = np.mgrid[:896, :640] + 0.5
PIXELS = PHANTOM + (1200 * np.exp(-(np.hypot(_X - SPOT[0], _Y - SPOT[1]) ** 2) / 72)).astype("u2")
SMALL = Preparation(180, 180)


def write_jpeg_2000(path, stored, encoding=(), **tags):
    options = {"codecformat": "j2k", "reversible": True, "bitspersample": 12, **dict(encoding)}
    frame = encapsulate([bytes(imagecodecs.jpeg2k_encode(stored, **options))])
    tags |= {"TransferSyntaxUID": uid.JPEG2000Lossless, "PixelData": frame}
    return write_dicom(path, stored, BitsStored=12, **tags)


def centre_of_spot(picture, transform):
    weights = (picture - 0.8 * picture.max()).clip(0).astype(float)
    rows, columns = np.indices(picture.shape) + 0.5
    centre = [np.average(columns, weights=weights), np.average(rows, weights=weights)]
    return transform.inverse().points(np.array(centre))


@pytest.fixture
def as_if_lossy(monkeypatch):
    """Lossless streams show what reducing costs, with no error of the compression's own."""
    monkeypatch.setattr(jpeg_2000, "_is_lossy", lambda *_: True)


@pytest.fixture
def decoded(monkeypatch):
    """The factors by which each decoding reduced the image."""
    factors, reduced, whole = [], ReducibleImage.grey_pixels, analysis.read_pixels
    monkeypatch.setattr(
        ReducibleImage, "grey_pixels", lambda image, by: factors.append(by) or reduced(image, by)
    )
    monkeypatch.setattr(analysis, "read_pixels", lambda path: factors.append(1) or whole(path))
    return factors


@pytest.mark.parametrize(
    ("stored", "encoding", "tags"),
    [
        (PIXELS, {}, {}),
        (PIXELS, {"bitspersample": 16}, {}),
        (PIXELS, {"codecformat": "jp2"}, {"PixelPaddingValue": 0}),
        (PIXELS.astype(np.int16) - 2048, {}, {}),
        (PIXELS.astype(np.int16) - 2048, {"bitspersample": 16}, {}),
        (4095 - PIXELS, {}, {"PhotometricInterpretation": "MONOCHROME1"}),
        (PIXELS[:-1, :-2].copy(), {}, {}),
    ],
    ids=["plain", "16-bit stream", "wrapped", "signed", "signed 16", "inverse", "odd size"],
)
@pytest.mark.usefixtures("as_if_lossy")
def test_a_quarter_size_decoding_shows_the_same(tmp_path, decoded, stored, encoding, tags):
    path = write_jpeg_2000(tmp_path / "a.dcm", stored, encoding, **tags)
    quick = read_for_analysis(path, [SMALL], 200)
    assert decoded == [4]
    whole = read_whole(path, [SMALL], 200)
    assert quick.header == whole.header
    assert np.abs(quick.thumbnail[0].astype(int) - whole.thumbnail[0]).mean() < 2
    assert centre_of_spot(*quick.thumbnail) == pytest.approx(SPOT, abs=0.6)
    prepared = quick.breasts[0][SMALL]
    assert centre_of_spot(prepared.pixels, prepared.transform) == pytest.approx(SPOT, abs=0.6)
    assert prepared.pixels.std() == pytest.approx(whole.breasts[0][SMALL].pixels.std(), rel=0.03)


@pytest.mark.parametrize(
    ("stored", "preparations", "thumbnail", "factors"),
    [
        (np.pad(PIXELS[::2, ::2], ((224, 224), (0, 320))), [SMALL], None, [4, 2]),
        (PIXELS, [SMALL, Preparation(400, 400)], None, [2]),
        (PIXELS, [SMALL], 400, [2]),
        (PIXELS, [Preparation(fixed_scale=0.25)], None, [4]),
        (PIXELS, [Preparation(600, 600)], None, [1]),
    ],
    ids=["small breast", "outliner", "thumbnail", "fixed scale", "large working size"],
)
@pytest.mark.usefixtures("as_if_lossy")
def test_no_picture_is_enlarged(tmp_path, decoded, stored, preparations, thumbnail, factors):
    path = write_jpeg_2000(tmp_path / "a.dcm", stored)
    quick = read_for_analysis(path, preparations, thumbnail)
    assert decoded == factors
    whole = read_whole(path, preparations)
    for each in preparations:
        expected = whole.breasts[0][each].transform.scale_y
        assert quick.breasts[0][each].transform.scale_y == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("stored", "encoding", "tags"),
    [
        (PIXELS | (_X == 99.5).astype("u2") << 15, {"bitspersample": 16}, {}),
        (PIXELS << 4, {"bitspersample": 16}, {"HighBit": 15}),
        (np.where(_X > 600, 4095, PIXELS), {}, {"PixelPaddingValue": 4095}),
        (4095 - PIXELS, {}, {"PresentationIntentType": "FOR PROCESSING"}),
        (PIXELS, {"resolutions": 1}, {}),
        (PIXELS * 0, {}, {}),
    ],
    ids=["overlay", "high bit", "white padding", "raw", "one resolution", "blank"],
)
@pytest.mark.usefixtures("as_if_lossy")
def test_what_cannot_be_reduced_is_decoded_whole(tmp_path, stored, encoding, tags):
    path = write_jpeg_2000(tmp_path / "a.dcm", stored, encoding, **tags)
    quick, whole = read_for_analysis(path, [SMALL]), read_whole(path, [SMALL])
    assert_array_equal(quick.breasts[0][SMALL].pixels, whole.breasts[0][SMALL].pixels)
    assert quick.unsuitable == whole.unsuitable


@pytest.mark.usefixtures("as_if_lossy")
def test_a_size_that_pillow_rounds_wrongly_is_still_reduced(tmp_path, decoded):
    read_for_analysis(write_jpeg_2000(tmp_path / "a.dcm", PIXELS[:, :637].copy()), [SMALL])
    assert decoded[-1] > 1


@pytest.mark.parametrize("lost", [2, 20_000])
@pytest.mark.usefixtures("as_if_lossy")
def test_a_stream_that_lacks_only_its_finest_detail_is_still_damaged(tmp_path, lost):
    frame = bytes(imagecodecs.jpeg2k_encode(PIXELS, codecformat="j2k"))[:-lost]
    tags = {"TransferSyntaxUID": uid.JPEG2000Lossless, "PixelData": encapsulate([frame])}
    with pytest.raises(InputError, match="cut short"):
        read_for_analysis(write_dicom(tmp_path / "a.dcm", PIXELS, **tags), [SMALL])


@pytest.mark.usefixtures("as_if_lossy")
def test_the_shortcuts_give_the_same_mark_on_a_real_film(tmp_path, real_data, monkeypatch, decoded):
    """Within 0.1 of the score and 0.9 IoU, against one averaging of all 3328 x 4096 pixels."""
    film = cv2.imread(str(real_data / "cbis-ddsm-full-size/P_00081_RIGHT_MLO.jpg"), 0)
    stored = cv2.resize(film.astype(np.uint16) * 16, (3328, 4096))
    pipeline = Pipeline.load(DETECTOR_ONNX)
    preparation = pipeline.settings.preparation

    def best_mark(path):
        return pipeline(read_for_analysis(path, [preparation]).breasts[0][preparation])[0]

    plain = write_dicom(tmp_path / "plain.dcm", stored, BitsStored=12)
    quick = [best_mark(plain), best_mark(write_jpeg_2000(tmp_path / "a.dcm", stored))]
    assert decoded[-1] > 1
    monkeypatch.setattr(pictures, "_LARGE", 10_000)
    whole = best_mark(plain)
    for mark in quick:
        assert mark.score == pytest.approx(whole.score, abs=0.1)
        assert iou(as_boxes(mark.box), as_boxes(whole.box)) > 0.9


@pytest.mark.parametrize("wrapping", ["j2k", "jp2"])
def test_lossless_storage_changes_no_pixel_and_only_lossy_is_reduced(tmp_path, decoded, wrapping):
    lossy = {"codecformat": wrapping, "reversible": False, "level": 70}
    files = (
        write_dicom(tmp_path / "plain.dcm", PIXELS, BitsStored=12),
        write_jpeg_2000(tmp_path / "lossless.dcm", PIXELS, {"codecformat": wrapping}),
        write_jpeg_2000(tmp_path / "lossy.dcm", PIXELS, lossy),
    )
    plain, lossless, reduced = (
        read_for_analysis(file, [SMALL]).breasts[0][SMALL] for file in files
    )
    assert decoded == [1, 1, 4]
    assert_array_equal(plain.pixels, lossless.pixels)
    assert plain.transform == lossless.transform
    assert centre_of_spot(reduced.pixels, reduced.transform) == pytest.approx(SPOT, abs=0.6)
