"""Writes `format-3.tar.xz`. Run it in an empty folder, with commit 3ea64f6 installed.

It gives the narrow detector of `make.py` a second stage, with random heads on a tiny encoder
that has adapters. That release's code writes the snapshot, the export and their results.
"""

import runpy
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from mammo_retina.cli.main import main
from mammo_retina.model_files import encoder_weights
from mammo_retina.model_files.manifest import FORMAT_VERSION, describe, read_manifest
from mammo_retina.model_files.second_stage import Cropping, Heads, Linear, Scoring, SecondStage
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.networks.snapshot import load_network, save_snapshot

HERE = Path(__file__).resolve().parent
WIDTH, SIDE, RINGS = 64, 56, 2
random = np.random.default_rng(0)


def run(command):
    assert main(command.split()) == 0


def tiny_encoder():
    encoder_weights.BLOCKS = 1
    random_dinov2 = runpy.run_path(HERE.parents[1] / "networks/test_encoder.py")["random_dinov2"]
    random_dinov2.__globals__["WIDTH"] = WIDTH
    save_file(random_dinov2(), "dino.safetensors")
    plain = encoder_weights.EncoderWeights.from_dinov2(Path("dino.safetensors"), SIDE)
    down, up = random.normal(0, 0.1, (2, 16, WIDTH)).astype(np.float32)
    return plain.with_adapters({"0.mix.down": down.T, "0.mix.up": up})


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


assert FORMAT_VERSION == 3
for name in ("phantoms", "detector"):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")
first, encoder = Path("detector.keras"), tiny_encoder()
heads = Heads(*(Linear(tuple(row)) for row in random.normal(0, 0.1, (3, WIDTH * RINGS)).tolist()))
scoring, cropping = Scoring(alone=Linear((1, 1, 0))), Cropping(SIDE, min_score=0)
manifest = read_manifest(first, DetectorSettings)
stage = SecondStage(encoder.digest, heads, scoring, cropping)
settings = replace(manifest.settings, second_stage=stage, detector_scale=0.9)
snapshot, described = Path("format-3/model.keras"), describe(settings, manifest.provenance)
save_snapshot(snapshot, load_network(first), described, encoder=encoder, float16=True)
run(f"convert-model {snapshot} format-3/model.onnx")
with tarfile.open(HERE / "format-3.tar.xz", "w:xz", preset=3) as archive:
    for kind in ("onnx", "keras"):
        model, found = f"format-3/model.{kind}", f"format-3/found-{kind}"
        flags = "--score-threshold 0 --max-detections 3 --no-overlays"
        run(f"predict val.csv --model {model} {flags} --output-dir {found}")
        for path in (model, f"{found}/detections.csv", f"{found}/breasts.csv"):
            archive.add(path, filter=anonymous)
