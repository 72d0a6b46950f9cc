"""Altered copies of an image: known again, kept in one set, and remembered by a model."""

import cv2
import numpy as np
import pytest

from mammo_retina.datasets.leakage import leakage_groups, sharing_a_picture
from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.domain.exam import ImageFile
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.imaging import breast
from mammo_retina.imaging.breast import survey_of
from mammo_retina.imaging.breast_print import breast_print, same_breasts
from mammo_retina.imaging.copies import altered_copies, fingerprint, image_keys, look_alikes
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.inference.loading import Loader, Needs
from mammo_retina.model_files.seen import Exposure, SeenRecord

ALTERATIONS = {
    "resized": lambda pixels: cv2.resize(pixels, (300, 300), interpolation=cv2.INTER_AREA),
    "mirrored": lambda pixels: pixels[:, ::-1],
    "upside down": lambda pixels: pixels[::-1],
    "negative": lambda pixels: 255 - pixels,
    "recompressed": lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels)[1], 0),
    "trimmed": lambda pixels: trimmed(pixels, 0.02),
    "padded": lambda pixels: np.pad(pixels, ((30, 0), (170, 90))),
    "turned": np.rot90,
    "all three": lambda pixels: np.rot90(np.pad(trimmed(pixels, 0.02), 60), 3),
}


def trimmed(pixels, share):
    rows, columns = (round(share * side) for side in pixels.shape)
    return pixels[rows:-rows, columns:-columns]


def phantom(seed):
    pixels, _ = draw_phantom(np.random.default_rng(seed), "L", "CC", 3, None)
    return (pixels >> 8).astype(np.uint8)


@pytest.fixture
def saved(tmp_path):
    def saved(patient, pixels):
        path = tmp_path / f"{patient}-{len(list(tmp_path.iterdir()))}.png"
        cv2.imwrite(str(path), pixels)
        return ImageFile(path, ImageIdentity(patient))

    return saved


@pytest.mark.parametrize("alter", ALTERATIONS.values(), ids=ALTERATIONS)
def test_an_altered_copy_under_another_id_stays_with_its_original_and_counts_as_seen(saved, alter):
    original, stranger = saved("ann", phantom(0)), saved("bea", phantom(1))
    copy, other_view = saved("x", alter(phantom(0))), saved("x", phantom(2))
    others = [copy, other_view, stranger]
    assert leakage_groups([original, *others]) == ["ann", "ann", "ann", "bea"]
    assert sharing_a_picture(others, [original]) == {copy.path, other_view.path}
    exposures = SeenRecord().adding([original]).exposures(others)
    assert exposures == [Exposure.TRAINING, Exposure.TRAINING, Exposure.UNSEEN]


def test_one_picture_for_all_patients_is_split_by_patient_and_named(saved, caplog):
    images = [saved(f"p{shift}", np.roll(phantom(0), shift, axis=0)) for shift in range(3)]
    assert leakage_groups(images) == ["p0", "p1", "p2"]
    assert "all these patients have the same picture" in caplog.text
    assert leakage_groups([*images, saved("q", phantom(1))]) == ["p0", "p0", "p0", "q"]


def test_preparing_and_inspecting_an_image_share_one_survey(saved, monkeypatch):
    image, surveyed, make = saved("ann", phantom(0)), [], breast.standard_form
    monkeypatch.setattr(
        breast, "standard_form", lambda *a, **k: surveyed.append(1) or make(*a, **k)
    )
    loaded = Loader(Needs(frozenset({Preparation(64, 64)}), inspection=True)).read(image)
    assert len(surveyed) == 1
    assert [loaded.inspection.key] == image_keys([image.path])


def test_a_plain_shape_has_no_fingerprint():
    disc = cv2.circle(np.zeros((400, 300), np.uint8), (0, 200), 180, 90, -1)
    assert fingerprint(disc) == breast_print(survey_of(disc)) == ""


def test_the_fingerprint_never_changes():
    """Or a stored model would forget its images."""
    y, x = np.mgrid[:192, :192]
    pixels = ((x * x * 7 + y * y * 13 + x * y * 5) % 251).astype(np.uint8)
    stored = "cd26c81c22b01ab8b134d2d25e4905737a91de24b91dea951e54c03f6c628a1b"
    assert list(look_alikes([fingerprint(pixels)], [stored])) == [(0, 0)]


def test_the_breast_print_never_changes():
    y, x = np.mgrid[:300, :240]
    texture = cv2.GaussianBlur(((x * x * 7 + y * y * 13 + x * y * 5) % 251) / 251, (0, 0), 2)
    pixels = (texture * 400 * (np.hypot(x, y - 150) < 140)).clip(0, 255).astype(np.uint8)
    stored = (
        "tFEjcZWsRZopPLt0k4CCyKTEbI0ytnp64mc+dtVNLeqczvB/c7BlapAq9nfNV6m73G/CaW64tXxowcq3a2Hkklh9"
        "qY99caNsOiGV1oM+faNfoY6JcSxNu0w3PEuaSjNVUC/ClaGZZ5VDQ1Xdvo1a1LFv6FyKMjeBXs6RVIeSir1VJLKD"
        "OaxlSJFmgpxXUkDPQW1P52NyrrNyV0lM2aXaRYeqjraooSdXdsZoUqOtZT9WwoK2TkDRroZnU1xbMC13"
    )
    assert list(same_breasts([breast_print(survey_of(pixels))], [stored])) == [(0, 0)]


def test_the_images_that_dmid_holds_twice_are_found(real_data):
    names = [f"IMG{number:03}.jpg" for number in (31, 32, 65, 66, 67, 68, 164, 487, 488, 489)]
    paths = [path for name in names if (path := real_data / "dmid/images" / name).exists()]
    keys = image_keys(paths)
    pairs = {(paths[i].stem, paths[j].stem) for i, j in altered_copies(keys, keys) if i < j}
    assert pairs == {("IMG031", "IMG164"), ("IMG065", "IMG488"), ("IMG066", "IMG489")}
