"""Opening the model that a user names."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from types import MappingProxyType
from typing import Any

from mammo_retina.inference.predictor import Predictor
from mammo_retina.inference.spec import PredictorSpec, is_code
from mammo_retina.inference.user_code import UserCode
from mammo_retina.model_files.bundled import DETECTOR_ONNX
from mammo_retina.model_files.stored import FOREIGN_SUFFIXES
from mammo_retina.options.fields import flag
from mammo_retina.options.models import MergingOverrides, ModelOptions, PreparationOverrides

log = logging.getLogger(__name__)

BUNDLED = Path("bundled")
# Those that we cannot run are models too, and get a message that says how to wrap them.
MODEL_SUFFIXES = (".keras", ".onnx", ".py", *FOREIGN_SUFFIXES)

# Options hold only plain values. There, a model or a result that is given from Python has a
# stand-in path in this folder, and an `InMemory` maps that path to the object.
IN_MEMORY = Path("<memory>")
InMemory = Mapping[Path, object]
NOTHING_IN_MEMORY: InMemory = MappingProxyType({})


def open_predictor(
    options: ModelOptions, in_memory: InMemory = NOTHING_IN_MEMORY, **changes: Any
) -> Predictor:
    """`changes` are further fields of the spec, or another `model`."""
    names = (one.name for one in fields(PredictorSpec) if hasattr(options, one.name))
    values = {name: getattr(options, name) for name in names} | changes
    values["outline"] = bool(values.get("outline") or values.get("outline_model"))
    values["outline_model"] = _absolute(values.get("outline_model"))
    model = values["model"]
    if is_users(model):
        _explain_idle_options(options, model)
    else:
        choose_device(model_file(model), options.gpu)
    values["model"] = (
        UserCode.from_object(in_memory[model]) if model in in_memory else _absolute(model)
    )
    predictor = Predictor(PredictorSpec(**values))
    if values.get("prevalence") and predictor.description.prevalence is None:
        log.warning(
            "--prevalence leaves the scores of %s as they are, since it does not state what "
            "share of cancers they assume; the models that `train` and `adapt` now write do",
            predictor.description.name,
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


def is_users(model: Path | None) -> bool:
    """Whether a model is the user's Python code, as a file or as an object."""
    return model is not None and (is_code(model) or model.is_relative_to(IN_MEMORY))


def model_file(path: Path | None, bundled: Path = DETECTOR_ONNX) -> Path:
    return bundled if path is None or path == BUNDLED else path


def model_name(path: Path | None) -> str:
    return "the bundled model" if path is None or path == BUNDLED else path.name


def _absolute(model: Path | None) -> Path | None:
    """None stands for the bundled file, which a worker may have installed elsewhere."""
    return None if model is None or model == BUNDLED else model.absolute()


def _explain_idle_options(options: ModelOptions, model: Path) -> None:
    ours = [one.name for kind in (PreparationOverrides, MergingOverrides) for one in fields(kind)]
    for name in (*ours, "single_view", "gpu"):
        if getattr(options, name) and name != "max_detections":
            log.info("%s has no effect on %s", flag(name), model.name)
