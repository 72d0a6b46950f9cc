import json
import logging
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import erf, softmax

from mammo_retina import InputError
from mammo_retina.model_files.encoder_weights import BLOCKS, EncoderWeights
from mammo_retina.networks.encoder import build_encoder
from mammo_retina.networks.export import encoder_graph

WIDTH = 128


def random_dinov2():
    """Random weights under the names that DINOv2 has in the transformers library."""
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + 4 * 4, WIDTH),
    }
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14)}
    for at in (f"encoder.layer.{block}" for block in range(BLOCKS)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{at}.attention.{part}"] = WIDTH, WIDTH
        layers |= {f"{at}.mlp.fc1": (2 * WIDTH, WIDTH), f"{at}.mlp.fc2": (WIDTH, 2 * WIDTH)}
        layers |= {f"{at}.norm{n}": (WIDTH,) for n in (1, 2)}
        shapes |= {f"{at}.layer_scale{n}.lambda1": (WIDTH,) for n in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    return {
        name: random.normal(0, 0.08 if len(shape) in (2, 4) else 0.7, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def plain_dinov2(tensors, grey):
    """The patches' tokens as the paper computes them, from a colour picture and nothing folded."""

    def dense(x, name):
        return x @ tensors[f"{name}.weight"].reshape(-1, x.shape[1]).T + tensors[f"{name}.bias"]

    def norm(x, name):
        standardised = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standardised * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    colour = (cv2.merge([grey] * 3) - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    patches = colour.reshape(4, 14, 4, 14, 3).transpose(0, 2, 4, 1, 3).reshape(16, -1)
    x = dense(patches, "embeddings.patch_embeddings.projection")
    x = np.vstack([tensors["embeddings.cls_token"][0], x])
    x += tensors["embeddings.position_embeddings"][0]
    for at in (f"encoder.layer.{block}" for block in range(BLOCKS)):
        parts = (f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))
        heads = (np.hsplit(dense(norm(x, f"{at}.norm1"), part), 2) for part in parts)
        mixed = np.hstack([softmax(q @ k.T / 8, 1) @ v for q, k, v in zip(*heads, strict=True)])
        x += dense(mixed, f"{at}.attention.output.dense") * tensors[f"{at}.layer_scale1.lambda1"]
        hidden = dense(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1")
        hidden *= (1 + erf(hidden / 2**0.5)) / 2
        x += dense(hidden, f"{at}.mlp.fc2") * tensors[f"{at}.layer_scale2.lambda1"]
    return ((x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True))[1:]


def test_the_encoder_is_dinov2_averaged_over_rings(tmp_path):
    tensors = random_dinov2()
    save_file(tensors, tmp_path / "dino.safetensors")
    encoder = build_encoder(EncoderWeights.from_dinov2(tmp_path / "dino.safetensors", 56))
    grey = np.random.default_rng(1).random((56, 56), np.float32)
    tokens = plain_dinov2(tensors, grey)
    inner = np.isin(np.arange(16), [5, 6, 9, 10])
    expected = np.column_stack([tokens[inner].mean(0), tokens[~inner].mean(0)]).ravel()
    np.testing.assert_allclose(encoder(grey[None, :, :, None])[0], expected, atol=0.03)


def test_an_int8_export_leaves_logging_as_it_was(tmp_path, monkeypatch):
    save_file(random_dinov2(), tmp_path / "dino.safetensors")
    monkeypatch.setattr(logging.root, "handlers", [])
    encoder_graph(EncoderWeights.from_dinov2(tmp_path / "dino.safetensors", 56), int8=True)
    assert logging.root.handlers == []


def test_weights_of_another_network_are_refused(tmp_path):
    save_file({"conv1.weight": np.zeros(1)}, tmp_path / "resnet.safetensors")
    with pytest.raises(InputError, match="not a DINOv2 model"):
        EncoderWeights.from_dinov2(tmp_path / "resnet.safetensors", 56)


@pytest.mark.slow
def test_the_users_keras_configuration_changes_nothing(tmp_path):
    program = """if True:
        import numpy as np
        import mammo_retina
        from mammo_retina.networks.retinanet import build_retinanet, with_box_decoding
        from mammo_retina.training.detector.recipe import COMPACT
        network = with_box_decoding(build_retinanet(COMPACT.settings), COMPACT.settings.anchors)
        boxes = network(np.zeros((1, 64, 96, 1)))[0]
        print(boxes.shape, boxes.dtype.name)
    """
    theirs = {"backend": "torch", "image_data_format": "channels_first", "floatx": "float16"}
    (tmp_path / "keras.json").write_text(json.dumps(theirs))
    environment = {**os.environ, "KERAS_HOME": str(tmp_path), "KERAS_BACKEND": "torch"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == f"(1, {9 * (8 * 12 + 4 * 6 + 2 * 3)}, 4) float32"
