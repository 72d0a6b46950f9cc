import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from pydicom import dcmread, examples
from pydicom.uid import RLELossless

from mammo_retina import (
    Detector,
    Mammogram,
    evaluate,
    froc,
    predict,
    read_annotations,
    read_mammogram,
)
from mammo_retina.model_files.bundled import DETECTOR_ONNX, DETECTOR_SNAPSHOT
from tests.imaging.dicom_builder import write_dicom


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


def test_the_bundled_files_stay_under_90_mb():
    assert sum(file.stat().st_size for file in DETECTOR_ONNX.parent.iterdir()) < 90e6


@pytest.mark.slow
def test_the_bundled_model_finds_real_masses(detector, real_data):
    images = read_annotations(real_data / "cbis-ddsm-800/val.csv")[::5]
    found = {image.path: detector.detect(image.path, score_threshold=0) for image in images}
    assert froc(images, found).sensitivity_at(1.64) > 0.7


@pytest.mark.slow
def test_the_bundled_model_tells_cancer_from_normal_on_dmid(real_data, tmp_path):
    scored = evaluate(real_data / "dmid/val.csv", output_dir=tmp_path)
    assert scored.metrics["cancer"]["breast"]["auc"] > 0.9
    assert scored.metrics["cohort"]["unsuitable_images"] == 0


def test_a_portrait_and_a_ct_slice_are_unsuitable_unless_forced(phantom_table, tmp_path):
    """The check was fitted on neither picture."""
    portrait = get_sample_data("grace_hopper.jpg", asfileobj=False)
    Image.open(portrait).convert("L").save(tmp_path / "portrait.png")
    ct = Image.fromarray(examples.ct.pixel_array.astype(np.uint16))
    ct.resize((512, 512)).save(tmp_path / "ct.png")
    shutil.copy(read_annotations(phantom_table)[0].path, tmp_path / "phantom.png")
    images = predict(tmp_path).images.sort_values("path")
    assert images["status"].tolist() == ["unsuitable", "analysed", "unsuitable"]
    assert images["reason"].dropna().str.contains("not recognise it as a mammogram").sum() == 2
    assert set(predict(tmp_path, force=True).images["status"]) == {"analysed"}


def test_the_two_bundled_files_are_one_model(detector, phantom_table):
    file = read_annotations(phantom_table)[0].path
    exported, snapshot = detector.detect(file)[0], Detector.load(DETECTOR_SNAPSHOT).detect(file)[0]
    assert exported.box == pytest.approx(snapshot.box, abs=4)
    assert exported.score == pytest.approx(snapshot.score, abs=0.05)


def test_storage_and_mirroring_do_not_change_the_findings(detector, phantom_table, tmp_path):
    grey = (read_mammogram(read_annotations(phantom_table)[0].path).pixels >> 8).astype(np.uint8)
    deep = grey.astype(np.uint16) * 257
    for name, pixels in (("8.pgm", grey), ("16.tif", deep), ("rgb.png", np.dstack([grey] * 3))):
        Image.fromarray(pixels).save(tmp_path / name)
    write_dicom(tmp_path / "inverse", 65535 - deep, PhotometricInterpretation="MONOCHROME1")
    compressed = dcmread(write_dicom(tmp_path / "rle.dcm", deep))
    compressed.compress(RLELossless)
    compressed.save_as(tmp_path / "rle.dcm")
    Image.fromarray(255 - grey).save(tmp_path / "negative.png")

    def table(image):
        return np.array([(*mark.box, 100 * mark.score) for mark in detector.detect(image)])

    expected = table(Mammogram(grey))
    assert len(expected)
    for file in tmp_path.iterdir():
        assert table(file) == pytest.approx(expected, abs=1), file.name
    mirrored = table(Mammogram(grey[:, ::-1]))
    mirrored[:, [2, 0]] = grey.shape[1] - mirrored[:, [0, 2]]
    assert mirrored == pytest.approx(expected, abs=1)


def test_an_empty_image_gets_no_mark(detector):
    assert detector.detect(Mammogram(np.zeros((900, 600), np.uint8))) == []


def test_prediction_loads_no_tensorflow_and_switches_telemetry_off_first(phantom_table, tmp_path):
    program = """if True:
        import os, sys
        def watch(event, args):
            if event == "import" and args[0] == "onnxruntime":
                print("disabled:", os.environ.get("ORT_DISABLE_TELEMETRY"))
        sys.addaudithook(watch)
        from mammo_retina.cli.main import main
        status = main(["predict", sys.argv[1], "--output-dir", sys.argv[2]])
        print("result:", status, "tensorflow" in sys.modules)
    """
    environment = {k: v for k, v in os.environ.items() if k not in ("CI", "ORT_DISABLE_TELEMETRY")}
    command = [sys.executable, "-c", program, read_annotations(phantom_table)[0].path, tmp_path]
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert (lines[0], lines[-1]) == ("disabled: 1", "result: 0 False")
