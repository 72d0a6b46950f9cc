"""Seconds per image of the paper's pipeline on stock keras-retinanet.

    python stock_retinanet.py {tiles,whole} IMAGE...

Its own ResNet-50 no longer builds, so Keras's stands in. Weights are random, which costs the same
and leaves its NMS nothing to do.
"""

import sys
import time

import cv2
import keras
import numpy as np
from keras_retinanet.models.retinanet import retinanet, retinanet_bbox
from keras_retinanet.utils.image import preprocess_image, read_image_bgr

TILE, STRIDE = 512, 256

image = keras.Input((None, None, 3))
resnet = keras.applications.ResNet50(include_top=False, weights=None, input_tensor=image)
ends = {"C3": "conv3_block4_out", "C4": "conv4_block6_out", "C5": "conv5_block3_out"}
stages = {name: resnet.get_layer(layer).output for name, layer in ends.items()}
model = retinanet_bbox(retinanet(image, stages, num_classes=1))


def windows_of(file: str, cut: str) -> list[np.ndarray]:
    half = preprocess_image(cv2.resize(read_image_bgr(file), None, fx=0.5, fy=0.5))
    if cut == "whole":
        return [half]
    padded = np.pad(half, ((0, TILE), (0, TILE), (0, 0)))
    rows, columns = (range(0, side - STRIDE, STRIDE) for side in half.shape[:2])
    return [padded[y : y + TILE, x : x + TILE] for y in rows for x in columns]


cut, *files = sys.argv[1:]
model.predict_on_batch(windows_of(files[0], cut)[0][None])  # Traces the graph for this size.
started = time.perf_counter()
for file in files:
    for window in windows_of(file, cut):
        model.predict_on_batch(window[None])
print((time.perf_counter() - started) / len(files))
