"""`scores/metrics.json` is what release 0.1 made of the tables beside it, with these options."""

import json
from pathlib import Path

import pytest

from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows.evaluate import evaluate

FOLDER = Path(__file__).with_name("scores")


def flattened(metrics, prefix=()):
    if not isinstance(metrics, dict | list):
        return {prefix: metrics}
    entries = metrics.items() if isinstance(metrics, dict) else enumerate(metrics)
    return {k: v for key, inner in entries for k, v in flattened(inner, (*prefix, key)).items()}


def test_every_key_of_the_released_metrics_keeps_its_value():
    tables = {"annotations": "truth.csv", "detections": "marks.csv"}
    paths = {option: FOLDER / name for option, name in tables.items()}
    paths["compare"] = (FOLDER / "other.csv",)
    now = flattened(evaluate(EvaluateOptions(**paths, by=("size", "pathology"))).metrics)
    then = flattened(json.loads((FOLDER / "metrics.json").read_text()))
    # Each density has four patients, too few for an interval now.
    kept = {
        key: value
        for key, value in then.items()
        if not ("density" in key[:2] and "interval" in str(key))
    }
    assert len(kept) > 200
    assert {key: now[key] for key in kept} == pytest.approx(kept)
