"""The second stage's encoder: the first blocks of DINOv2 (Oquab et al. 2023), for grey crops.

It is tuned through low-rank adapters (Hu et al. 2022), so DINOv2's own weights never change.
"""

import math
from collections.abc import Callable

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from mammo_retina.model_files.encoder_weights import PATCH, EncoderWeights, Weights

HEAD_WIDTH = 64
ADAPTER_RANK = 16
# Standardised embeddings are so wide that the heads would otherwise overshoot at each step.
HEAD_GAIN = 0.2
HEAD_DROPOUT = 0.2

# Applies the dense layer of this name.
Dense = Callable[[keras.KerasTensor, str], keras.KerasTensor]


def build_encoder(stored: EncoderWeights) -> keras.Model:
    """From crops with greys of 0 to 1 to their embeddings."""
    weights = stored.unpacked()
    crop = keras.Input((stored.side, stored.side, 1), name="image")
    tokens = patch_tokens(crop, weights, lambda x, name: frozen_dense(x, weights, name))
    return keras.Model(crop, _embedding(tokens))


def build_tunable_encoder(stored: EncoderWeights, answers: int) -> keras.Model:
    """From crops to some `answers` for each, and to a logit for each of its patches."""
    weights, adapters = stored.plain().unpacked(), stored.adapters
    crop = keras.Input((stored.side, stored.side, 1), name="image")
    tokens = patch_tokens(crop, weights, lambda x, name: adapted_dense(x, weights, name, adapters))
    standardised = keras.layers.BatchNormalization(momentum=0.9, center=False, scale=False)(
        _embedding(tokens)
    )
    dropped = keras.layers.Dropout(HEAD_DROPOUT)(standardised * HEAD_GAIN)
    of_crop = keras.layers.Dense(answers, kernel_initializer="zeros")(dropped)
    of_patches = keras.layers.Dense(1, kernel_initializer="zeros")(tokens)
    return keras.Model(crop, [of_crop, of_patches])


def tuned_weights(tunable: keras.Model, stored: EncoderWeights) -> EncoderWeights:
    """`stored` with the adapters that a network from `build_tunable_encoder` has now."""
    weights, adapters = stored.plain().unpacked(), {}
    for layer in tunable.layers:
        name, _, part = layer.name.rpartition(".")
        if part in ("down", "up"):
            scale = _output_scale(weights, name) if part == "up" else 1
            adapters[layer.name] = layer.get_weights()[0] * scale
    return stored.with_adapters(adapters)


def patch_tokens(crop: keras.KerasTensor, weights: Weights, dense: Dense) -> keras.KerasTensor:
    """A normalised token for each patch."""
    grid = crop.shape[1] // PATCH
    patches = ops.transpose(ops.reshape(crop, (-1, grid, PATCH, grid, PATCH)), (0, 1, 3, 2, 4))
    x = dense(ops.reshape(patches, (-1, grid * grid, PATCH * PATCH)), "patches")
    # The class token comes first. It is a constant, so it is stored with the positions.
    x = ops.pad(x, ((0, 0), (1, 0), (0, 0))) + weights["positions"]
    for block in range(sum(name.endswith("qkv.kernel") for name in weights)):
        qkv = dense(_normalised(x) * weights[f"{block}.qkv.gain"], f"{block}.qkv")
        x = x + dense(_attention(qkv), f"{block}.mix")
        hidden = dense(_normalised(x) * weights[f"{block}.expand.gain"], f"{block}.expand")
        x = x + dense(_gelu(hidden), f"{block}.contract")
    return _normalised(x)[:, 1:]


def _embedding(tokens: keras.KerasTensor) -> keras.KerasTensor:
    _, count, width = tokens.shape
    rings = _ring_means(math.isqrt(count))
    pooled = ops.matmul(ops.transpose(tokens, (0, 2, 1)), rings)
    return ops.reshape(pooled, (-1, width * rings.shape[1]))


def _ring_means(grid: int) -> NDArray[np.float32]:
    """A column for each square ring of patches around the centre, which averages over it.

    The rings keep a mass's core, its margin and its surroundings apart, however it is turned.
    """
    from_centre = np.abs(np.arange(grid) - (grid - 1) / 2).astype(int)
    ring = np.maximum(from_centre[:, None], from_centre).ravel()
    members = ring[:, None] == np.unique(ring)
    return np.asarray(members / members.sum(axis=0), np.float32)


def _attention(qkv: keras.KerasTensor) -> keras.KerasTensor:
    _, count, width = qkv.shape
    heads = ops.reshape(qkv, (-1, count, width // HEAD_WIDTH, HEAD_WIDTH))
    query, key, value = ops.split(ops.transpose(heads, (0, 2, 1, 3)), 3, axis=1)
    attention = ops.softmax(ops.matmul(query, ops.transpose(key, (0, 1, 3, 2))) / HEAD_WIDTH**0.5)
    mixed = ops.transpose(ops.matmul(attention, value), (0, 2, 1, 3))
    return ops.reshape(mixed, (-1, count, width // 3))


def _normalised(x: keras.KerasTensor) -> keras.KerasTensor:
    centred = x - ops.mean(x, axis=-1, keepdims=True)
    return centred / ops.sqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + 1e-6)


def _gelu(x: keras.KerasTensor) -> keras.KerasTensor:
    """Keras's own uses erfc, which ONNX lacks."""
    return x * (1 + ops.erf(x / 2**0.5)) * 0.5


def frozen_dense(x: keras.KerasTensor, weights: Weights, name: str) -> keras.KerasTensor:
    kernel, bias = weights[f"{name}.kernel"], weights[f"{name}.bias"]
    layer = keras.layers.Dense(len(bias), kernel_initializer="zeros", trainable=False, name=name)
    y = layer(x)
    layer.set_weights([kernel, bias])
    return y


def adapted_dense(
    x: keras.KerasTensor, weights: Weights, name: str, adapters: Weights
) -> keras.KerasTensor:
    """Keras's own adapters compute the whole kernel's gradient, which is not needed."""
    scale = _output_scale(weights, name)
    down, up = (
        keras.layers.Dense(units, use_bias=False, kernel_initializer=start, name=f"{name}.{part}")
        for part, units, start in (
            ("down", ADAPTER_RANK, "lecun_normal"),
            ("up", len(scale), "zeros"),
        )
    )
    y = frozen_dense(x, weights, name) + up(down(x)) * scale
    if down.name in adapters:
        down.set_weights([adapters[down.name]])
        up.set_weights([adapters[up.name] / scale])
    return y


def _output_scale(weights: Weights, name: str) -> NDArray[np.float32]:
    """DINOv2's outputs differ widely in size, and each should change in proportion."""
    return np.asarray(np.linalg.norm(weights[f"{name}.kernel"], axis=0) + 1e-12, np.float32)
