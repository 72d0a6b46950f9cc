from pathlib import Path

import numpy as np
import pytest

from mammo_retina.datasets.results import EXAMS, ResultTables
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.imaging.transform import Transform
from mammo_retina.inference.whole_breast import survey
from mammo_retina.reporting.overlays import draw_overlay

SIDE, AIR = 56, -3.0
AS_IT_IS = Transform()


def breast(transform=AS_IT_IS):
    """56 patches of tissue in an L, of which one is bright."""
    pixels = np.full((140, 112), AIR, np.float32)
    pixels[:, :56] = pixels[:56] = 0
    pixels[70:84, 28:42] = 4
    return PreparedImage(pixels, transform, AIR)


class SeesBright:
    calls = 0

    def __call__(self, window):
        self.calls += 1
        greys = window.reshape(4, 14, 4, 14).mean(axis=(1, 3)).ravel()
        return [np.where(greys > 0.9, 6, -5)[None, :, None], (greys > 0.1)[None, :, None]]


def test_only_tissue_is_run_and_pooled():
    network = SeesBright()
    overview = survey(network, breast(), SIDE)
    assert network.calls == 4
    assert overview.logit == pytest.approx(np.log((np.exp(6) + 55 * np.exp(-5)) / 56))
    assert overview.texture.tolist() == [1, 0]


def test_a_blank_picture_still_has_an_answer():
    blank = PreparedImage(np.zeros((20, 9), np.float32), AS_IT_IS, 0)
    assert survey(SeesBright(), blank, SIDE).logit == pytest.approx(-5)


@pytest.mark.parametrize("transform", [Transform(0.5, 0.5, -10, -20), Transform(-0.5, 0.5, 140, 0)])
def test_the_overlay_is_hot_where_the_file_shows_the_patch(transform):
    heat_map = survey(SeesBright(), breast(transform), SIDE).heat_map
    thumbnail = np.zeros((200, 150), np.uint8), Transform(0.5, 0.5)
    red = draw_overlay(thumbnail, [], heat_maps=[heat_map])[..., 0]
    rows, columns = np.indices(red.shape) + 0.5
    centre = np.average(columns, weights=red), np.average(rows, weights=red)
    assert centre == pytest.approx(transform.inverse().points(np.array([35, 77])) / 2, abs=0.3)


@pytest.mark.parametrize(
    ("scores", "letter"), [((1, 1.9), "A"), ((2, 3), "C"), ((4, 4), "D"), ((None, None), None)]
)
def test_an_exams_density_is_the_mean_of_its_standard_views(scores, letter):
    views = [ImageIdentity(side=side, view="CC") for side in "LR"]
    views.append(ImageIdentity(side="L", view="CC", modifiers=("spot",)))
    images = tuple(
        ImageResult(Path(str(n)), known, Status.ANALYSED, density_score=score)
        for n, (known, score) in enumerate(zip(views, [*scores, letter and 4], strict=True))
    )
    frame = ResultTables().frame(EXAMS, [ExamResult(images, 0.5)])
    assert frame["density"].dropna().tolist() == ([letter] if letter else [])
