"""The weights of the second stage's encoder, or of the whole-breast network: DINOv2's and, once it
is tuned, its adapters.

They travel as one compressed `.npz` of 7-bit kernels, a fifth of their size in float32, which is
what the int8 export uses too.
"""

import hashlib
import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from mammo_retina.errors import InputError
from mammo_retina.model_files.stored import ENCODER as ENCODER
from mammo_retina.model_files.stored import open_snapshot

PATCH = 14
# The later blocks describe everyday objects, and tell cancers from benign masses less well.
BLOCKS = 6
LARGEST_LEVEL = 64
# The names of the arrays of the whole-breast network's head start with this.
HEAD = "head."
IMAGENET_MEAN, IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])

Array = NDArray[np.float32]
Weights = dict[str, Array]


@dataclass(frozen=True)
class EncoderWeights:
    packed: bytes

    @classmethod
    def from_snapshot(cls, snapshot: Path) -> "EncoderWeights":
        return cls(open_snapshot(snapshot).network(ENCODER))

    @classmethod
    def from_dinov2(cls, file: Path, side: int) -> "EncoderWeights":
        """From the `model.safetensors` of facebook/dinov2-small, for crops of `side` pixels."""
        try:
            tensors = load_file(file)
            arrays = {"positions": _positions(tensors, side // PATCH), **_patch_layer(tensors)}
            for block in range(BLOCKS):
                arrays |= _block(tensors, block)
        except (OSError, SafetensorError) as error:
            raise InputError(f"{file} is not a readable safetensors file: {error}") from error
        except KeyError as error:
            raise InputError(f"{file} is not a DINOv2 model: it has no {error}") from error
        return cls._of(arrays)

    @classmethod
    def _of(cls, arrays: Mapping[str, NDArray[Any]]) -> "EncoderWeights":
        packed = io.BytesIO()
        np.savez_compressed(packed, allow_pickle=False, **arrays)
        return cls(packed.getvalue())

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.packed).hexdigest()[:16]

    @property
    def side(self) -> int:
        """Of the crops that it takes, in pixels."""
        return math.isqrt(len(self._arrays["positions"]) - 1) * PATCH

    @property
    def blocks(self) -> int:
        return sum(name.endswith("qkv.gain") for name in self._arrays)

    @property
    def width(self) -> int:
        """Of a token."""
        return int(self._arrays["positions"].shape[1])

    @property
    def head(self) -> Weights:
        return {name: array for name, array in self._arrays.items() if name.startswith(HEAD)}

    @property
    def blocks_digest(self) -> str:
        """Equal for weights that give equal tokens, whatever their heads."""
        names = sorted(self._arrays.keys() - self.head.keys())
        return hashlib.sha256(b"".join(self._arrays[name].tobytes() for name in names)).hexdigest()

    def first_blocks(self, count: int) -> "EncoderWeights":
        later = tuple(f"{block}." for block in range(count, self.blocks))
        return self._of({k: array for k, array in self._arrays.items() if not k.startswith(later)})

    def with_arrays(self, arrays: Weights) -> "EncoderWeights":
        """With further arrays, such as the whole-breast network's head, or new values for them."""
        return self._of(self._arrays | arrays)

    @property
    def adapters(self) -> Weights:
        """Tuning adds the product of a layer's `down` and `up` to its kernel."""
        return {k: array for k, array in self._arrays.items() if k.endswith((".down", ".up"))}

    def with_adapters(self, adapters: Weights) -> "EncoderWeights":
        plain = {name: array for name, array in self._arrays.items() if name not in self.adapters}
        return self._of(plain | adapters)

    def plain(self) -> "EncoderWeights":
        """As it was before it saw any mammogram."""
        return self.with_adapters({}) if self.adapters else self

    def unpacked(self) -> Weights:
        """`positions`, each normalisation's `gain`, and each dense layer's `kernel` and `bias`."""
        arrays = dict(self._arrays)
        for name in [key.removesuffix(".step") for key in arrays if key.endswith(".step")]:
            arrays[f"{name}.kernel"] = arrays.pop(f"{name}.levels") * arrays.pop(f"{name}.step")
        for name in [key.removesuffix(".down") for key in arrays if key.endswith(".down")]:
            change = arrays.pop(f"{name}.down") @ arrays.pop(f"{name}.up")
            arrays[f"{name}.kernel"] = arrays[f"{name}.kernel"] + change
        return arrays

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        with np.load(io.BytesIO(self.packed)) as stored:
            return dict(stored)


def _patch_layer(tensors: Weights) -> Weights:
    """It takes greys of 0 to 1, and stays in float32: rounding hurts most here."""
    kernel, bias = _layer(tensors, "embeddings.patch_embeddings.projection")
    colours = kernel.T.reshape(len(bias), 3, -1) / IMAGENET_SPREAD[:, None]
    # A grey crop is the same in all three colours, so their kernels add up.
    return {
        "patches.kernel": colours.sum(axis=1).T.astype(np.float32),
        "patches.bias": (bias - colours.sum(axis=2) @ IMAGENET_MEAN).astype(np.float32),
    }


def _block(tensors: Weights, block: int) -> dict[str, NDArray[Any]]:
    """The normalisations' offsets and the layer scales are folded into the dense layers."""
    at = f"encoder.layer.{block}"
    parts = [_layer(tensors, f"{at}.attention.attention.{p}") for p in ("query", "key", "value")]
    kernels, biases = zip(*parts, strict=True)
    arrays = {}
    for name, (kernel, bias), norm in (
        ("qkv", (np.hstack(kernels), np.hstack(biases)), "norm1"),
        ("expand", _layer(tensors, f"{at}.mlp.fc1"), "norm2"),
    ):
        gain, offset = _layer(tensors, f"{at}.{norm}")
        arrays[f"{block}.{name}.gain"] = gain
        arrays |= _rounded(f"{block}.{name}", kernel, bias + np.einsum("i,ij", offset, kernel))
    for name, (kernel, bias), scale in (
        ("mix", _layer(tensors, f"{at}.attention.output.dense"), "layer_scale1"),
        ("contract", _layer(tensors, f"{at}.mlp.fc2"), "layer_scale2"),
    ):
        gain = tensors[f"{at}.{scale}.lambda1"]
        arrays |= _rounded(f"{block}.{name}", kernel * gain, bias * gain)
    return arrays


def _layer(tensors: Weights, name: str) -> tuple[Array, Array]:
    return tensors[f"{name}.weight"].T, tensors[f"{name}.bias"]


def _rounded(name: str, kernel: Array, bias: Array) -> dict[str, NDArray[Any]]:
    step = np.maximum(np.abs(kernel).max(axis=0), 1e-12) / LARGEST_LEVEL
    levels = (kernel / step).round().astype(np.int8)
    return {f"{name}.levels": levels, f"{name}.step": step, f"{name}.bias": bias}


def _positions(tensors: Weights, grid: int) -> Array:
    """The class token with its position, then the patches' positions, resampled to our grid."""
    first, *patches = tensors["embeddings.position_embeddings"][0]
    trained = round(len(patches) ** 0.5)
    planes = np.transpose(patches).reshape(-1, trained, trained)
    resized = [cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in planes]
    rows = np.reshape(resized, (len(planes), -1)).T
    return np.vstack([first + tensors["embeddings.cls_token"][0], rows]).astype(np.float32)
