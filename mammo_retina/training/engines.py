"""A finished network as an engine, for the fits that follow the last epoch."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.imaging.cache import PreparedCache
from mammo_retina.inference.engine import Engine, OnnxEngine, load_detector_engines
from mammo_retina.inference.keras_engine import KerasEngine
from mammo_retina.inference.pipeline import INT8_IMAGES, Pipeline, middle_window
from mammo_retina.model_files.bundled import DETECTOR_ONNX, DETECTOR_SNAPSHOT
from mammo_retina.model_files.encoder_weights import ENCODER, EncoderWeights
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, MAIN, open_model
from mammo_retina.networks.encoder import build_encoder
from mammo_retina.networks.export import detector_graph, encoder_graph, whole_breast_graph
from mammo_retina.networks.retinanet import with_box_decoding
from mammo_retina.networks.snapshot import load_network
from mammo_retina.networks.whole_breast import build_whole_breast
from mammo_retina.prefetch import Item, Result, prefetch
from mammo_retina.progress import with_progress

# From this many images on, exporting to int8 first is quicker than running TensorFlow on a CPU.
MIN_IMAGES_FOR_INT8 = 300


def two_at_a_time(
    work: Callable[[Item], Result], items: Sequence[Item], doing: str, unit: str = "image"
) -> list[Result]:
    """One image alone leaves cores idle, while it is read and between its networks."""
    return list(with_progress(prefetch(work, items, workers=2, ahead=4), doing, len(items), unit))


def detector_engine(
    snapshot: Path,
    settings: DetectorSettings,
    cache: PreparedCache,
    int8_images: Sequence[AnnotatedImage],
) -> Engine:
    """In int8 if there are images to set its ranges."""
    network = load_network(snapshot)
    if not int8_images:
        return KerasEngine(with_box_decoding(network, settings.anchors))
    chosen = np.random.default_rng(0).permutation(len(int8_images))[:INT8_IMAGES]
    examples = (middle_window(cache.load(int8_images[i].path), settings) for i in chosen)
    graph = detector_graph(network, settings, examples).SerializeToString()
    return OnnxEngine(snapshot, graph=graph)


def encoder_engine(encoder: EncoderWeights, in_int8: bool) -> Engine:
    if in_int8:
        return OnnxEngine(Path(ENCODER), graph=encoder_graph(encoder, True).SerializeToString())
    return KerasEngine(build_encoder(encoder))


def marks_pipeline(
    snapshot: Path, cache: PreparedCache, images: Sequence[AnnotatedImage], on_gpu: bool
) -> tuple[Pipeline, str]:
    """A snapshot's detector and second stage, for these images, and a digest of their networks."""
    settings = read_manifest(snapshot, DetectorSettings).settings.without_breast()
    names = [MAIN, ENCODER] if settings.second_stage else [MAIN]

    def digest(model: Path) -> str:
        return hashlib.sha256(b"".join(map(open_model(model).network, names))).hexdigest()

    if not on_gpu and digest(snapshot) == digest(DETECTOR_SNAPSHOT):  # It is exported already.
        detector, encoder, _ = load_detector_engines(DETECTOR_ONNX)
        return Pipeline(detector, settings, encoder), digest(DETECTOR_ONNX)
    in_int8 = not on_gpu and len(images) >= MIN_IMAGES_FOR_INT8
    detector = detector_engine(snapshot, settings, cache, images if in_int8 else ())
    encoder = None
    if settings.second_stage:
        encoder = encoder_engine(EncoderWeights.from_snapshot(snapshot), in_int8)
    return Pipeline(detector, settings, encoder), f"{digest(snapshot)} {_precision(in_int8)}"


def frozen_blocks(weights: EncoderWeights, images: int, on_gpu: bool) -> tuple[Engine, str]:
    """The whole-breast network, for this many images, and a digest of what gives its tokens."""
    in_int8 = not on_gpu and images >= MIN_IMAGES_FOR_INT8
    engine: Engine
    if in_int8:
        graph = whole_breast_graph(weights, True).SerializeToString()
        engine = OnnxEngine(Path(BREAST), graph=graph)
    else:
        engine = KerasEngine(build_whole_breast(weights))
    return engine, f"{weights.blocks_digest} {_precision(in_int8)}"


def _precision(in_int8: bool) -> str:
    return "int8" if in_int8 else "float32"
