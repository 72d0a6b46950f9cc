"""Predict, correct, export and fine-tune, as a user would."""

import pytest
from selenium.webdriver.common.keys import Keys

from mammo_retina.cli.main import main
from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.detections import read_detections
from mammo_retina.domain.exam import patient_name
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.settings import DetectorSettings


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
@pytest.mark.slow
def test_a_readers_corrections_fine_tune_the_model(open_page, phantom_table, tmp_path):
    images, output = phantom_table.parent / "images", tmp_path / "predicted"
    predict = ["predict", str(images), "--report", "--score-threshold", "0"]
    assert main([*predict, "--output-dir", str(output)]) == 0
    found = read_detections(output / "detections.csv")
    page = open_page(output / "report.html")
    (path,) = (path for path in found if page.text("#image-facts").startswith(path.name))
    best = found[path][0]

    page.press("4")
    page.find("#threshold").send_keys(Keys.END)
    page.click('[data-layout="single"]')
    expected = [pytest.approx(best.box)]
    x, y = page.middle(".active")
    for wheel in (0, 800):
        if wheel:
            page.zoom_in_at((x, y), wheel)
        start, end = (x - 50, y - 60), (x + 30, y + 20)
        corners = (*page.in_file(start), *page.in_file(end))
        expected.insert(-1, pytest.approx(corners, abs=0.2))
        page.press("d")
        page.drag(start, end)
    page.press("f")
    page.answer("Reject them")
    page.press("n")
    page.answer("Reject them")

    table = page.export(tmp_path / "downloads")
    normal, corrected = sorted(read_annotations(table), key=lambda image: len(image.lesions))
    assert (corrected.path, normal.lesions) == (path, ())
    assert [lesion.box for lesion in corrected.lesions] == expected
    assert [lesion.birads for lesion in corrected.lesions] == [None, None, 4]
    assert patient_name(corrected) == patient_name(normal)

    brief = ["--epochs", "1", "--steps", "1", "--batch-size", "1", "--tile-size", "64"]
    train = ["train", "csv", str(table), "--weights", "bundled", *brief]
    assert main([*train, "--snapshot-path", str(tmp_path / "tuned")]) == 0
    settings = read_manifest(tmp_path / "tuned" / "last.keras", DetectorSettings).settings
    assert settings.classes == ("mass",)
    assert "birads" in settings.attributes
