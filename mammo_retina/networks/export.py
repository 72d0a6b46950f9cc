"""A model as one ONNX file that carries its manifest, in float32 or int8."""

import gc
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import keras
import onnx
import tensorflow as tf
import tf2onnx
from onnxruntime import quantization
from tf2onnx import optimizer

from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import Manifest
from mammo_retina.model_files.onnx_file import save_onnx
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, ENCODER, MAIN
from mammo_retina.model_files.unet_settings import UNetSettings
from mammo_retina.networks.encoder import build_encoder
from mammo_retina.networks.retinanet import with_box_decoding
from mammo_retina.networks.whole_breast import build_whole_breast

INPUT = "image"
OPSET = 17
DENSE_LAYERS_IN_A_BLOCK = 4
# Each of tf2onnx's passes takes memory for another copy of the weights, so only these run.
PASSES = {
    "transposes": optimizer.TransposeOptimizer,
    "constants": optimizer.ConstFoldOptimizer,
    "identities": optimizer.IdentityOptimizer,
}


def export_detector(
    path: Path,
    network: keras.Model,
    manifest: Manifest[DetectorSettings],
    encoder: EncoderWeights | None = None,
    int8_examples: Iterable[Pixels] | None = None,
    whole_breast: EncoderWeights | None = None,
) -> None:
    """`int8_examples` are batches like those it will see, which set each activation's range."""
    further = {ENCODER: encoder_graph(encoder, int8_examples is not None)} if encoder else {}
    if whole_breast:
        further[BREAST] = whole_breast_graph(whole_breast, int8_examples is not None)
    graphs = {MAIN: detector_graph(network, manifest.settings, int8_examples), **further}
    save_onnx(path, {name: graph.SerializeToString() for name, graph in graphs.items()}, manifest)


def detector_graph(
    network: keras.Model, settings: DetectorSettings, int8_examples: Iterable[Pixels] | None
) -> onnx.ModelProto:
    decoding = with_box_decoding(network, settings.anchors)
    graph = _converted(decoding, ("boxes", "scores", "attributes"))
    return graph if int8_examples is None else quantised(graph, int8_examples)


def encoder_graph(encoder: EncoderWeights, int8: bool) -> onnx.ModelProto:
    graph = _converted(build_encoder(encoder), ("embedding",))
    return _with_int8_products(graph, encoder.blocks) if int8 else graph


def whole_breast_graph(weights: EncoderWeights, int8: bool) -> onnx.ModelProto:
    graph = _converted(build_whole_breast(weights), ("logits", "tokens"))
    return _with_int8_products(graph, weights.blocks) if int8 else graph


def export_unet(path: Path, network: keras.Model, manifest: Manifest[UNetSettings]) -> None:
    graph = _converted(network, ("logits",), manifest.settings.tile)
    save_onnx(path, {MAIN: graph.SerializeToString()}, manifest)


def _converted(
    network: keras.Model, output_names: Sequence[str], side: int | None = None
) -> onnx.ModelProto:
    """It takes one image at a time and, with `side`, only squares of that size."""
    _, rows, columns, channels = network.input_shape
    signature = [tf.TensorSpec((1, side or rows, side or columns, channels), tf.float32, INPUT)]

    # Otherwise tf2onnx keeps a copy of the whole graph from before each of its passes.
    os.environ["TF2ONNX_CATCH_ERRORS"] = "FALSE"
    model: onnx.ModelProto = tf2onnx.convert.from_keras(
        network, signature, opset=OPSET, optimizers=PASSES
    )[0]
    _rename_outputs(model, output_names)
    # Its graphs are cyclic, so they would stay in memory through the next step.
    gc.collect()
    return model


def _with_int8_products(encoder: onnx.ModelProto, blocks: int) -> onnx.ModelProto:
    """The blocks' dense layers in int8. Their inputs vary too much for fixed ranges."""
    kernels = {tensor.name for tensor in encoder.graph.initializer if len(tensor.dims) == 2}
    _patches, *later = (
        node.name
        for node in encoder.graph.node
        if node.op_type == "MatMul" and node.input[1] in kernels
    )
    dense = later[: DENSE_LAYERS_IN_A_BLOCK * blocks]
    with _quantising() as folder:
        plain, result = Path(folder, "plain.onnx"), Path(folder, "int8.onnx")
        quantization.quant_pre_process(
            encoder, plain, skip_symbolic_shape=True, skip_optimization=True
        )
        quantization.quantize_dynamic(
            plain, result, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=dense
        )
        return onnx.load(result)


@contextmanager
def _quantising() -> Iterator[str]:
    """A scratch folder. Meanwhile the root logger has a handler, or ONNX Runtime would give it one
    for good, and each later message would be printed twice."""
    root, handler = logging.getLogger(), logging.NullHandler()
    root.addHandler(handler)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield folder
    finally:
        root.removeHandler(handler)


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[Pixels]) -> None:
        self._inputs = ({INPUT: batch} for batch in batches)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._inputs, None)


def quantised(model: onnx.ModelProto, examples: Iterable[Pixels]) -> onnx.ModelProto:
    with _quantising() as folder:
        plain, fused, result = (Path(folder, f"{name}.onnx") for name in ("plain", "fused", "int8"))
        onnx.save(model, plain)
        quantization.quant_pre_process(plain, fused, skip_symbolic_shape=True)
        # Unsigned activations with 7-bit weights are the fast path that cannot overflow on AVX2.
        quantization.quantize_static(
            fused,
            result,
            _Examples(examples),
            nodes_to_quantize=_feature_nodes(onnx.load(fused).graph),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(result)


def _feature_nodes(graph: onnx.GraphProto) -> list[str]:
    """The nodes that feed a convolution. The last layers and box decoding stay in float32."""
    needed: set[str] = set()
    names = []
    for node in reversed(graph.node):
        feeds_convolution = not needed.isdisjoint(node.output)
        if feeds_convolution and node.op_type in ("Conv", "Relu", "Add", "MaxPool"):
            names.append(node.name)
        if feeds_convolution or node.op_type == "Conv":
            needed.update(node.input)
    return names


def _rename_outputs(model: onnx.ModelProto, names: Sequence[str]) -> None:
    renamed = {output.name: name for output, name in zip(model.graph.output, names, strict=False)}
    for node in model.graph.node:
        for edges in (node.input, node.output):
            edges[:] = [renamed.get(edge, edge) for edge in edges]
    for value in (*model.graph.output, *model.graph.value_info):
        value.name = renamed.get(value.name, value.name)
