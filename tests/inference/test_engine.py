"""What is asked of ONNX Runtime where it has a GPU's provider. A stand-in takes its place."""

import logging
from pathlib import Path
from unittest.mock import Mock

import onnxruntime
import pytest

from mammo_retina.inference.engine import CPU, CUDA, OnnxEngine


def opened(monkeypatch, available, started):
    runtime = Mock()
    runtime.get_available_providers.return_value = available
    runtime.InferenceSession.return_value.get_providers.return_value = started
    for name in ("get_available_providers", "preload_dlls", "InferenceSession"):
        monkeypatch.setattr(onnxruntime, name, getattr(runtime, name))
    OnnxEngine(Path("model.onnx"), graph=b"")
    return runtime


def test_cuda_s_libraries_are_loaded_first_and_cudnn_does_not_search(monkeypatch):
    runtime = opened(monkeypatch, ["TensorrtExecutionProvider", CUDA, CPU], [CUDA, CPU])

    calls = [name for name, *_ in runtime.mock_calls]
    assert calls.index("preload_dlls") < calls.index("InferenceSession")
    providers = runtime.InferenceSession.call_args.kwargs["providers"]
    assert providers == [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}), (CPU, {})]


@pytest.mark.parametrize(
    ("available", "started", "said"),
    [
        ([CUDA, CPU], [CUDA, CPU], [f"model.onnx runs on {CUDA}"]),
        ([CUDA, CPU], [CPU], [f"{CUDA} could not start, so model.onnx runs on {CPU}"]),
        ([CPU], [CPU], []),
    ],
)
def test_the_log_says_whether_the_gpu_is_used(monkeypatch, caplog, available, started, said):
    with caplog.at_level(logging.INFO, "mammo_retina"):
        runtime = opened(monkeypatch, available, started)

    assert caplog.messages == said
    assert runtime.preload_dlls.called == (CUDA in available)
