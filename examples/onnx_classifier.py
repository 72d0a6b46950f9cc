"""A classifier in ONNX, which gives each image a cancer score.

Put it beside classifier.onnx, and run:  mammo-retina predict export/ --model onnx_classifier.py
"""

from pathlib import Path

import cv2
import numpy as np
import onnxruntime

import mammo_retina as mr

# Results are resumed only while this file and its `weights` are unchanged.
weights = Path(__file__).with_name("classifier.onnx")
session = onnxruntime.InferenceSession(weights)
(entry,) = session.get_inputs()
_, channels, height, width = entry.shape


def score_image(image: mr.Mammogram) -> float:
    """Prepare the pixels as the network was trained to see them. This one takes greys of 0 to 1."""
    grey = image.pixels.astype(np.float32) / image.pixels.max()
    grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
    (logit,) = session.run(None, {entry.name: np.tile(grey, (1, channels, 1, 1))})
    return float(1 / (1 + np.exp(-logit.item())))
