"""The example wrappers, each around a network small enough to work out by hand."""

import math
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import mammo_retina as mr
from tests.reporting.review.builders import breast

EXAMPLES = Path(__file__).parents[1] / "examples"
MEAN_GREY = """
<ir_version: 8, opset_import: ["" : 17]>
mean (float[1, 3, 80, 60] image) => (float[1, 1, 1, 1] logit) { logit = ReduceMean(image) }
"""
BOX_AROUND_WHITE = """
import torch

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.score = torch.nn.Parameter(torch.zeros(1))

    def forward(self, images):
        y, x = torch.nonzero(images[0][0] == 1, as_tuple=True)
        box = torch.stack([x.min(), y.min(), x.max() + 1, y.max() + 1]).float()
        return [{"boxes": box[None], "labels": torch.tensor([1]), "scores": self.score}]

build_network = Network
"""


@pytest.fixture
def pixels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = breast()
    pixels[100:150, 40:80] = 255
    Image.fromarray(pixels).save("view.png")
    return pixels


def test_the_onnx_classifier_scores_an_image(pixels):
    onnx.save(onnx.parser.parse_model(MEAN_GREY), "classifier.onnx")
    found = mr.predict("view.png", model=shutil.copy(EXAMPLES / "onnx_classifier.py", "."))
    expected = 1 / (1 + math.exp(-np.mean(pixels / 255)))
    assert list(found.breasts.cancer_score) == [pytest.approx(expected, abs=1e-4)]


@pytest.mark.slow
def test_the_pytorch_detector_marks_an_image(pixels):
    import torch

    Path("network.py").write_text(BOX_AROUND_WHITE)
    torch.save({"score": torch.tensor([0.75])}, "detector.pt")
    found = mr.predict("view.png", model=shutil.copy(EXAMPLES / "pytorch_detector.py", "."))
    marks = found.detections[["x1", "y1", "x2", "y2", "class_name", "score"]]
    assert marks.to_numpy().tolist() == [[40, 100, 80, 150, "mass", 0.75]]
