"""Find masses in mammograms, and score each breast for cancer. For research use only.

Start with `predict`, `evaluate` and `train`. Only the names in `__all__` are public.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# ONNX Runtime reports usage over the network unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The networks are written for TensorFlow, whichever backend the user's keras.json names.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

if TYPE_CHECKING:
    from mammo_retina.api.adapting import adapt
    from mammo_retina.api.evaluating import evaluate
    from mammo_retina.api.exporting import export
    from mammo_retina.api.importing import import_data
    from mammo_retina.api.predicting import predict
    from mammo_retina.api.splitting import split
    from mammo_retina.api.training import train
    from mammo_retina.datasets.annotations import read_annotations
    from mammo_retina.datasets.detections import read_detections
    from mammo_retina.domain.detection import Detection
    from mammo_retina.errors import InputError
    from mammo_retina.evaluation.froc import froc
    from mammo_retina.imaging.mammogram import Mammogram
    from mammo_retina.imaging.reading import read_mammogram
    from mammo_retina.inference.detector import Detector

__all__ = [
    "Detection",
    "Detector",
    "InputError",
    "Mammogram",
    "adapt",
    "evaluate",
    "export",
    "froc",
    "import_data",
    "predict",
    "read_annotations",
    "read_detections",
    "read_mammogram",
    "split",
    "train",
]

# Each is imported on first use, so that `--help` does not wait for NumPy and OpenCV.
_MODULES = {
    "Detection": "domain.detection",
    "Detector": "inference.detector",
    "InputError": "errors",
    "Mammogram": "imaging.mammogram",
    "adapt": "api.adapting",
    "evaluate": "api.evaluating",
    "export": "api.exporting",
    "froc": "evaluation.froc",
    "import_data": "api.importing",
    "predict": "api.predicting",
    "read_annotations": "datasets.annotations",
    "read_detections": "datasets.detections",
    "read_mammogram": "imaging.reading",
    "split": "api.splitting",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    """What a notebook offers to complete."""
    return [*__all__, "__version__"]
