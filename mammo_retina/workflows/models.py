"""Opening the model that a user names."""

import logging
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from mammo_retina.inference.predictor import Predictor, PredictorSpec
from mammo_retina.model_files.bundled import DETECTOR_ONNX
from mammo_retina.options.models import ModelOptions

log = logging.getLogger(__name__)

BUNDLED = Path("bundled")
MODEL_SUFFIXES = (".keras", ".onnx", ".h5")


def predictor_spec(options: ModelOptions, **changes: Any) -> PredictorSpec:
    """`changes` are further fields of the spec, such as `score_threshold` or another `model`."""
    shared = {f.name for f in fields(PredictorSpec)} & {f.name for f in fields(ModelOptions)}
    values = {name: getattr(options, name) for name in shared} | changes
    for name in ("model", "outline_model"):
        path = values.get(name)
        values[name] = None if path in (None, BUNDLED) else path.absolute()
    values["outline"] = bool(changes.get("outline") or changes.get("outline_model"))
    return PredictorSpec(**values)


def open_predictor(options: ModelOptions, **changes: Any) -> Predictor:
    spec = predictor_spec(options, **changes)
    choose_device(model_file(spec.model), options.gpu)
    predictor = Predictor(spec)
    if not predictor.settings.calibration.fitted:
        log.info(
            "%s was not calibrated on validation data, so its scores only rank", predictor.name
        )
    return predictor


def choose_device(model: Path, gpu: Sequence[int] | None) -> None:
    if model.suffix.lower() == ".keras" and model.is_file():
        from mammo_retina.networks.devices import select_gpus

        log.info("running %s on %s", model.name, ", ".join(select_gpus(gpu)) or "the CPU")
    elif gpu:
        log.info("--gpu has no effect on an ONNX model; choose its GPU with CUDA_VISIBLE_DEVICES")


def is_model(path: Path) -> bool:
    return path == BUNDLED or path.suffix.lower() in MODEL_SUFFIXES


def model_file(path: Path | None, bundled: Path = DETECTOR_ONNX) -> Path:
    return bundled if path is None or path == BUNDLED else path


def model_name(path: Path | None) -> str:
    return "the bundled model" if path is None or path == BUNDLED else path.name
