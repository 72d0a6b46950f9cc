"""ResNets, laid out and named as in PyTorch so that timm's weights fit."""

import os
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras_retinanet.models import Backbone
from keras_retinanet.models.retinanet import retinanet
from safetensors import SafetensorError
from safetensors.numpy import load_file

from mammo_retina.errors import InputError
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.networks.normalisation import FusedBatchNormalization

BLOCKS = {
    "resnet18": (2, 2, 2, 2),
    "resnet34": (3, 4, 6, 3),
    "resnet50": (3, 4, 6, 3),
    "resnet101": (3, 4, 23, 3),
}
BOTTLENECKED = ("resnet50", "resnet101")
# The commits of timm's weights on Hugging Face. That of resnet101 is yet to be checked and pinned.
REVISIONS = {
    "resnet18": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet34": "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
    "resnet50": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "resnet101": "main",
}
PREFIX = "resnet_"
_TIMM_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def resnet_stages(image: keras.KerasTensor, name: str) -> dict[str, keras.KerasTensor]:
    """The outputs C2 to C5, at strides 4 to 32."""
    x = keras.layers.ReLU()(_conv_norm(image, 64, 7, 2, "conv1", "bn1"))
    x = keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
    stages = {}
    for stage, blocks in enumerate(BLOCKS[name]):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            place = f"layer{stage + 1}.{block}"
            x = _residual_block(x, 64 * 2**stage, stride, name in BOTTLENECKED, place)
        stages[f"C{stage + 2}"] = x
    return stages


def backbone_layers(network: keras.Model) -> list[keras.Layer]:
    """The ResNet's layers that have weights."""
    return [layer for layer in network.layers if layer.name.startswith(PREFIX)]


def load_timm_weights(network: keras.Model, file: Path) -> set[str]:
    """Fill the ResNet from a safetensors file, and return the names of the tensors used."""
    try:
        tensors = load_file(file)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{file} is not a readable safetensors file: {error}") from error
    used = set()
    for layer in backbone_layers(network):
        for variable in layer.weights:
            name = f"{layer.name.removeprefix(PREFIX)}.{_TIMM_NAMES[variable.name]}"
            value = tensors.get(name, np.empty(0))
            if value.ndim == 4:
                # A grey image is the same in all three colours, so their kernels add up.
                is_grey_stem = name == "conv1.weight" and variable.shape[2] == 1
                value = value.sum(axis=1, keepdims=True) if is_grey_stem else value
                value = value.transpose(2, 3, 1, 0)
            if value.shape != tuple(variable.shape):
                raise InputError(f"{file} has no {name} that fits; is it for another backbone?")
            variable.assign(value)
            used.add(name)
    unused = [name for name in tensors.keys() - used if name.endswith("conv1.weight")]
    if unused:
        raise InputError(f"{file} has more layers ({min(unused)}); is it for another backbone?")
    return used


def _residual_block(
    x: keras.KerasTensor, width: int, stride: int, bottleneck: bool, place: str
) -> keras.KerasTensor:
    if bottleneck:
        convolutions = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
    else:
        convolutions = [(width, 3, stride), (width, 3, 1)]
    y = x
    for number, shape in enumerate(convolutions, start=1):
        y = keras.layers.ReLU()(y) if number > 1 else y
        y = _conv_norm(y, *shape, f"{place}.conv{number}", f"{place}.bn{number}")
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = _conv_norm(x, y.shape[-1], 1, stride, f"{place}.downsample.0", f"{place}.downsample.1")
    return keras.layers.ReLU()(keras.layers.Add()([x, y]))


def _conv_norm(
    x: keras.KerasTensor, filters: int, kernel: int, stride: int, conv_name: str, norm_name: str
) -> keras.KerasTensor:
    # With a stride, TensorFlow's "same" pads one side only, where PyTorch pads both.
    if stride > 1 and kernel > 1:
        x = keras.layers.ZeroPadding2D(kernel // 2)(x)
    x = keras.layers.Conv2D(
        filters,
        kernel,
        stride,
        padding="valid" if stride > 1 else "same",
        use_bias=False,
        kernel_initializer="he_normal",
        name=PREFIX + conv_name,
    )(x)
    return FusedBatchNormalization(momentum=0.97, epsilon=1e-5, name=PREFIX + norm_name)(x)


class ResNetBackbone(Backbone):
    """For keras-retinanet, whose own ResNets no longer build."""

    def validate(self) -> None:
        if self.backbone not in BLOCKS:
            raise InputError(f"the backbone {self.backbone} is not one of: {', '.join(BLOCKS)}")

    def retinanet(self, num_classes: int, **options: Any) -> keras.Model:
        image = keras.Input((None, None, 1), name="image")
        return retinanet(image, resnet_stages(image, self.backbone), num_classes, **options)

    def preprocess_image(self, inputs: Pixels) -> Pixels:
        """Prepared images are standardised already, and lack only the channel axis."""
        return inputs[..., None]

    def download_imagenet(self) -> Path:
        """timm's ImageNet weights, from the Hugging Face cache if they are there."""
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        repository, name = f"timm/{self.backbone}.a1_in1k", "model.safetensors"
        revision = REVISIONS[self.backbone]
        if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
            return Path(cached)
        try:
            return Path(hf_hub_download(repository, name, revision=revision))
        except Exception as error:  # The hub's HTTP errors share no narrower base class.
            raise InputError(
                f"the ImageNet weights {repository} cannot be downloaded ({error}). Give a copy "
                f"of its {name} with --weights, or use --weights bundled or --no-weights"
            ) from error
