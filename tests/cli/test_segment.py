import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mammo_retina import Detector, read_annotations, read_detections, read_mammogram
from mammo_retina.datasets.phantoms import HEIGHT, WIDTH, draw_phantom
from mammo_retina.evaluation.overlap import dice, ellipse_in
from mammo_retina.imaging.outline import outline_mask


def metrics():
    return json.loads(Path("outputs/segment/metrics.json").read_text())


@pytest.fixture
def masked(run, phantom_table):
    """The phantoms' table with discs for masks, but for the first mass."""
    Path("masks").mkdir()
    rows = ["path,x1,y1,x2,y2,class_name,mask_path"]
    for number, image in enumerate(i for i in read_annotations(phantom_table) if i.lesions):
        box, name = image.lesions[0].box, f"masks/{number}.png" if number else ""
        if name:
            Image.fromarray(ellipse_in(box, (HEIGHT, WIDTH))).save(name)
        rows.append(",".join(map(str, [image.path, *box, "mass", name])))
    Path("masked.csv").write_text("\n".join(rows))
    return Path("masked.csv")


def test_the_bundled_model_is_scored_beside_the_ellipse(run, masked):
    assert "1 row(s) of masked.csv have no mask" in run("segment evaluate", masked)
    pairs = [
        [
            read_mammogram(f"{folder}/{n}.png").pixels
            for folder in ("masks", "outputs/segment/masks")
        ]
        for n in (1, 2, 3)
    ]
    assert metrics()["dice"] == pytest.approx(np.mean([dice(*pair) for pair in pairs]))
    assert 0.85 < metrics()["dice"] < metrics()["ellipse_baseline"]["dice"] == 1


@pytest.mark.slow
def test_the_bundled_model_beats_the_ellipse_on_real_masses(run, real_data):
    run("segment evaluate", real_data / "cbis-ddsm-800/val.csv")
    assert metrics()["dice"] > metrics()["ellipse_baseline"]["dice"] + 0.03
    assert metrics()["title"] == "Validation score"


def test_a_detectors_boxes_can_take_the_place_of_the_true_ones(run, masked):
    image = read_annotations(masked)[1]
    shifted = ",".join(str(edge + 6) for edge in image.lesions[0].box)
    Path("found.csv").write_text(f"{image.path},{shifted},mass,0.9")
    assert "2 more were not detected" in run("segment evaluate", masked, "--detections found.csv")
    assert metrics()["dice"] > metrics()["ellipse_baseline"]["dice"]


def test_true_masks_are_never_replaced_and_bad_ones_are_named(run, masked):
    assert "would replace" in run("segment evaluate", masked, "--output-dir .", status=2)
    Image.new("L", (WIDTH, HEIGHT)).save("masks/2.png")
    assert "marks nothing in the box of line 4" in run("segment evaluate", masked, status=1)
    assert "line 4" in run("segment train", masked, status=2)
    Image.new("L", (9, 9)).save("masks/2.png")
    assert "line 4: 2.png is 9 x 9 px" in run("segment evaluate", masked, status=2)


@pytest.mark.slow
def test_the_bundled_model_fine_tunes_and_resumes(run, masked):
    train = "segment train masked.csv --val-annotations masked.csv --allow-patient-overlap"
    run(train, "--model bundled --epochs 2 --steps 2 --batch-size 2 --time-limit 0")
    resume = "--snapshot snapshots/run-1/last.keras"
    assert "cannot change its width" in run(train, resume, "--width 3", status=2)
    assert "2 of 2 epochs" in run(train, resume)
    rows = list(csv.DictReader(Path("snapshots/run-1/log.csv").read_text().splitlines()))
    assert [float(row["val_dice_mean"]) > 0.85 for row in rows] == [True, True]

    scoring = "segment evaluate masked.csv --model snapshots/run-1/best.keras"
    assert "Training score" in run(scoring)
    pixels, box = draw_phantom(np.random.default_rng(7), "L", "CC", 2, 4)
    Image.fromarray(pixels).save("stranger.png")
    Image.fromarray(ellipse_in(box, (HEIGHT, WIDTH))).save("masks/stranger.png")
    row = ",".join(map(str, ["stranger.png", *box, "mass", "masks/stranger.png"]))
    masked.write_text(f"{masked.read_text()}\n{row}")
    assert "Apart, the patients seen in training" in run(scoring)
    assert (metrics()["masks"], metrics()["seen"]["training"]["masks"]) == (1, 3)
    assert Path("outputs/segment.earlier-1/metrics.json").exists()


def test_the_published_recipe_learns_whole_images_and_exports(run):
    cells = np.kron(np.random.default_rng(0).random((8, 8)) > 0.5, np.ones((8, 8), bool))
    Image.fromarray(cells).save("mask.png")
    Image.fromarray(np.where(cells, 60, 200).astype(np.uint8)).save("image.png")
    Path("cells.csv").write_text("Image;Mask\nimage.png;mask.png")
    small = "--depth 1 --width 8 --tile-size 40 --epochs 1 --steps 300"
    run("segment train cells.csv --preset ronneberger2015 --output-dir run", small)
    run("convert-model run/last.keras cells.onnx")
    run("segment evaluate cells.csv --model cells.onnx")
    assert metrics()["pixel_error"] < 0.1
    assert "trained on whole images" in run(
        "predict image.png --outline-model cells.onnx", status=2
    )


def test_predict_adds_outlines_that_agree_in_every_output(run, phantom_table):
    image = read_annotations(phantom_table)[0]
    run("predict --outline", image.path)
    marks = read_detections("outputs/predict/detections.csv")[image.path]
    assert marks == Detector.load().detect(image.path, outline=True)
    row = next(csv.DictReader(Path("outputs/predict/detections.csv").read_text().splitlines()))
    mask = read_mammogram(Path("outputs/predict", row["mask_path"])).pixels
    assert np.array_equal(mask, outline_mask(marks[0].outline, (WIDTH, HEIGHT)))
    assert (np.count_nonzero(mask), row["area_mm2"]) == (int(row["area_px"]), "")
    assert dice(mask, ellipse_in(image.lesions[0].box, mask.shape)) > 0.8
