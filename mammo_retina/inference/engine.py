"""Opening a model's file in the library that runs it: ONNX Runtime, or TensorFlow for a snapshot.

Each library is imported only for its own kind of file, since TensorFlow takes seconds.
"""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from mammo_retina.errors import InputError
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import Manifest, read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, ENCODER, open_model
from mammo_retina.model_files.unet_settings import UNetSettings
from mammo_retina.prefetch import usable_cores

log = logging.getLogger(__name__)

# From a batch of shape (images, rows, columns, channels) to the network's outputs.
Engine = Callable[[Pixels], Sequence[Pixels]]

CUDA, ROCM, CPU = "CUDAExecutionProvider", "ROCMExecutionProvider", "CPUExecutionProvider"
# Their options, in order of preference. The first two come with onnxruntime-gpu or -rocm.
# By default cuDNN would time all its algorithms for each new size, and every breast has another.
PROVIDERS = {CUDA: {"cudnn_conv_algo_search": "HEURISTIC"}, ROCM: {}, CPU: {}}


def load_detector_engines(
    path: Path, threads: int | None = None
) -> tuple[Engine, Engine | None, Manifest[DetectorSettings]]:
    """The detector, the second stage's encoder if the model has one, and the manifest."""
    model, manifest = open_model(path), read_manifest(path, DetectorSettings)
    if model.is_export:
        detector = OnnxEngine(path, threads, graph=model.network())
        if not manifest.settings.second_stage:
            return detector, None, manifest
        return detector, OnnxEngine(path, threads, graph=model.network(ENCODER)), manifest

    from mammo_retina.inference.keras_engine import KerasEngine
    from mammo_retina.networks.encoder import build_encoder
    from mammo_retina.networks.retinanet import with_box_decoding
    from mammo_retina.networks.snapshot import load_network

    engine = KerasEngine(with_box_decoding(load_network(path), manifest.settings.anchors))
    if not manifest.settings.second_stage:
        return engine, None, manifest
    return engine, KerasEngine(build_encoder(EncoderWeights.from_snapshot(path))), manifest


def load_breast_engine(path: Path, threads: int | None = None) -> Engine:
    """The whole-breast network."""
    model = open_model(path)
    if model.is_export:
        return OnnxEngine(path, threads, graph=model.network(BREAST))

    from mammo_retina.inference.keras_engine import KerasEngine
    from mammo_retina.networks.whole_breast import build_whole_breast

    return KerasEngine(build_whole_breast(EncoderWeights(model.network(BREAST))))


def load_unet_engine(path: Path, threads: int | None = None) -> tuple[Engine, UNetSettings]:
    model, settings = open_model(path), read_manifest(path, UNetSettings).settings
    if model.is_export:
        return OnnxEngine(path, threads, graph=model.network()), settings

    from mammo_retina.inference.keras_engine import KerasEngine
    from mammo_retina.networks.snapshot import load_network

    return KerasEngine(load_network(path)), settings


class OnnxEngine:
    """An exported network in ONNX Runtime, whose telemetry the package has switched off."""

    def __init__(self, path: Path, threads: int | None = None, *, graph: bytes) -> None:
        """`graph` is a serialised ONNX model, and `path` names its source in errors."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Its default counts the machine's cores, not those that a container or a queue grants.
        options.intra_op_num_threads = threads or usable_cores()
        # Idle threads would otherwise spin on the cores that decode the next image.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Every breast has another size, so a memory plan would never be used twice.
        options.enable_mem_pattern = False
        available = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
        if CUDA in available:
            onnxruntime.preload_dlls()  # Finds CUDA and cuDNN where pip installs them.
        providers = [(name, PROVIDERS[name]) for name in available]
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise InputError(f"{path} cannot be loaded: {error}") from error
        wanted, used = available[0], self._session.get_providers()[0]
        if used != wanted:
            log.warning("%s could not start, so %s runs on %s", wanted, path.name, used)
        else:
            level = logging.DEBUG if used == CPU else logging.INFO
            log.log(level, "%s runs on %s", path.name, used)

    def __call__(self, batch: Pixels) -> list[Pixels]:
        return list(self._session.run(None, {self._session.get_inputs()[0].name: batch}))
