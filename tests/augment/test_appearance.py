import numpy as np
import pytest

from mammo_retina.augment.appearance import Appearance

AIR = -2.0


def test_clahe_raises_local_contrast_and_keeps_the_air_and_the_tissues_greys():
    random = np.random.default_rng(0)
    tile = np.full((400, 500), AIR, np.float32)
    tile[:, :400] = np.linspace(2, -1, 400) + random.normal(0, 0.1, (400, 400))

    changed = Appearance(clahe=1)(tile, AIR, random)

    before, after = tile[:, :400], changed[:, :400]
    assert np.diff(after, axis=0).std() > 1.5 * np.diff(before, axis=0).std()
    assert (after.mean(), after.std()) == pytest.approx((before.mean(), before.std()), abs=0.02)
    assert (changed[:, 400:] == AIR).all()


def test_clahe_leaves_a_tile_of_air_alone():
    air = np.full((64, 64), AIR, np.float32)
    assert (Appearance(clahe=1)(air, AIR, np.random.default_rng(0)) == AIR).all()
