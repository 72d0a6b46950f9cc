"""Seconds per full-size mammogram of the paper's network, against stock keras-retinanet.

    python benchmarks/paper_speed.py cbis-ddsm-full-size paper.onnx

Whatever sizes the model was trained at, it runs at the paper's scale and on the paper's tiles.
Both sides are timed from file to boxes, without start-up.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from measuring import HEIGHT, WIDTH, cost_of, full_size_copies

from mammo_retina import read_mammogram
from mammo_retina.imaging.breast import find_breasts
from mammo_retina.imaging.preparation import prepare_breast
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.training.detector.recipe import MARTINS_2019

STOCK = Path(__file__).with_name("peers") / "stock_retinanet.py"
PAPER = MARTINS_2019.settings


def seconds_per_image(model: Pipeline, files: Sequence[Path], tiled: bool, cropped: bool) -> float:
    pipeline = replace(model, settings=replace(model.settings, tiling=PAPER.tiling, tiled=tiled))
    started = time.perf_counter()
    for file in files:
        for breast in find_breasts(read_mammogram(file)):
            part = breast if cropped else replace(breast, box=(0, 0, WIDTH, HEIGHT))
            pipeline(prepare_breast(part, [PAPER.preparation])[PAPER.preparation])
    return (time.perf_counter() - started) / len(files)


def stock_seconds(files: Sequence[Path], cut: str) -> float:
    return float(cost_of(sys.executable, STOCK, cut, *files).printed[-1])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("source", type=Path, help="a folder of JPEG files")
    parser.add_argument("model", type=Path, help="an export of a martins2019 snapshot")
    args = parser.parse_args()
    model = Pipeline.load(args.model)
    with tempfile.TemporaryDirectory() as scratch:
        files = full_size_copies(args.source, Path(scratch, "images"))
        few = files[:2]  # Uncropped, every image costs the same.
        stock = stock_seconds(few, "tiles")
        times = {
            "Stock, 35 tiles": stock,
            "Stock, one pass": stock_seconds(few, "whole"),
            "Ours, the same 35 tiles": seconds_per_image(model, few, tiled=True, cropped=False),
            "Ours, the same one pass": seconds_per_image(model, few, tiled=False, cropped=False),
            "Ours, tiles of the breast": seconds_per_image(model, files, tiled=True, cropped=True),
            "Ours, one pass over the breast": seconds_per_image(
                model, files, tiled=False, cropped=True
            ),
        }
    print("| Pipeline | Seconds an image | Times as fast as stock's tiles |\n| --- | --- | --- |")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.3g} | {stock / seconds:.1f} |")


if __name__ == "__main__":
    main()
