import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from mammo_retina.domain.detection import Detection
from mammo_retina.domain.result import Status
from mammo_retina.evaluation.overlap import ellipse_in
from mammo_retina.imaging.outline import trace_outline
from tests.reporting.dicom.ohif import running_viewer
from tests.reporting.dicom.samples import MODEL, breast, source, view, write

pytestmark = pytest.mark.slow

SHAPE = 400, 300
SCREENING = replace(MODEL, prevalence=0.007)
SCORES = {"cancer_score": 0.002, "density_score": 3}
# The boxes of each view, by the last part of its UID.
BOXES = {
    1: [(20, 100, 80, 150), (100.5, 200, 140, 260.5)],
    2: [(30, 180, 90, 240)],
    3: [(60, 60, 100, 100), (10, 300, 50, 330)],
    4: [(120, 150, 180, 230)],
}
# Each loaded mark's image, and its corners in that image's pixels.
LOADED_MARKS = """return services.measurementService.getMeasurements().map(mark => [
    mark.SOPInstanceUID,
    mark.points.map(p => cornerstone.utilities.worldToImageCoords(mark.referencedImageId, p)),
])"""
SHOWN_IMAGE = "return cornerstone.getEnabledElements()[0].viewport.getCurrentImageId()"


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    with running_viewer(tmp_path_factory.mktemp("ohif")) as running:
        yield running


def four_views(folder):
    """The right views share a series. The last view has no pixel spacing."""
    study = uid.generate_uid()[:50]
    return study, {
        number: source(
            folder / f"{number}.dcm",
            breast(*SHAPE),
            StudyInstanceUID=study,
            SeriesInstanceUID=f"{study}.0.{max(number, 2)}",
            SOPInstanceUID=f"{study}.{number}",
            InstanceNumber=number,
            ImageLaterality=name[0],
            ViewPosition=name[1:],
            ImagerPixelSpacing=None if number == 4 else [0.1, 0.1],
        )
        for number, name in enumerate(("RCC", "RMLO", "LCC", "LMLO"), start=1)
    }


def mass(box):
    outline = trace_outline(ellipse_in(box, SHAPE), 0, 0, None)
    return Detection(box, "mass", 0.9, outline=outline, malignancy=0.4)


def with_masses(images, folder):
    views = [view(images[n], map(mass, BOXES[n]), **SCORES) for n in images]
    return [*images.values(), *write(views, folder, model=SCREENING, cad_sr=True)]


def test_every_mark_of_every_view_loads_at_its_place(viewer, tmp_path):
    study, images = four_views(tmp_path)
    viewer.open(study, with_masses(images, tmp_path), "Report")
    viewer.load()

    loaded = sorted(
        (int(image.split(".")[-1]), *np.min(corners, axis=0), *np.max(corners, axis=0))
        for image, corners in viewer.wait(lambda: viewer.evaluate(LOADED_MARKS))
    )
    expected = sorted((number, *box) for number, boxes in BOXES.items() for box in boxes)
    assert np.array(loaded) == pytest.approx(np.array(expected), abs=0.01)
    assert viewer.errors == []


def test_a_report_without_marks_opens_and_says_what_became_of_each_view(viewer, tmp_path):
    study, images = four_views(tmp_path)
    failed = view(images[4], status=Status.FAILED, reason="it is cut short")
    reports = write(
        [*(view(images[n], **SCORES) for n in (1, 2, 3)), failed], tmp_path, model=SCREENING
    )
    viewer.open(study, [*images.values(), *reports], "Report")

    viewer.wait(lambda: "Right CC: analysed, no marks" in viewer.text)
    assert "Left MLO: failed, not analysed: it is cut short" in viewer.text
    assert "7 in 1,000 exams" in viewer.text
    assert "Heterogeneously dense" in viewer.text
    assert viewer.errors == []


@pytest.mark.parametrize(("number", "label"), [(2, "Right MLO"), (4, "Left MLO")])
def test_a_segmentation_shows_at_its_place(viewer, tmp_path, number, label):
    study, images = four_views(tmp_path)
    viewer.open(study, with_masses(images, tmp_path), f"{label} outlines")
    viewer.load()

    def is_shown():
        """Segments are drawn in amber, over an image that fills the viewport's height."""
        (canvas,) = viewer.wait(lambda: viewer.find("canvas.cornerstone-canvas"))
        shown = np.array(Image.open(io.BytesIO(canvas.screenshot_as_png)), int)
        y, x = np.nonzero(shown[..., 0] > shown[..., 2] + 40)
        if not len(x):
            return False
        height, width, _ = shown.shape
        scale = SHAPE[0] / height
        x = (x - width / 2) * scale + SHAPE[1] / 2
        box = x.min(), y.min() * scale, x.max(), y.max() * scale
        return box == pytest.approx(BOXES[number][0], abs=4)

    viewer.wait(is_shown)
    assert f"/instances/{study}.{number}/" in viewer.evaluate(SHOWN_IMAGE)
    assert viewer.errors == []
