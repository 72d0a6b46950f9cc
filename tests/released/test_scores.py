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


def test_every_key_of_the_released_metrics_keeps_its_value_but_for_wider_intervals():
    tables = {"annotations": "truth.csv", "detections": "marks.csv"}
    paths = {option: FOLDER / name for option, name in tables.items()}
    paths["compare"] = (FOLDER / "other.csv",)
    now = flattened(evaluate(EvaluateOptions(**paths, by=("size", "pathology"))).metrics)
    then = flattened(json.loads((FOLDER / "metrics.json").read_text()))
    assert then.keys() <= now.keys()
    # That release's percentile intervals were too narrow, and its p-values too small.
    kept = {k: v for k, v in then.items() if not any(w in str(k) for w in ("interval", "p_value"))}
    assert len(kept) > 100
    assert {key: now[key] for key in kept} == pytest.approx(kept)
    widths = [
        (now[*key[:-1], 1] - now[key], then[*key[:-1], 1] - then[key])
        for key in then
        if key[:3] == ("froc", "all", "interval") and key[-1] == 0
    ]
    assert len(widths) == 7
    assert all(new > old for new, old in widths)
