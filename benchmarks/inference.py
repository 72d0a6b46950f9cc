"""Seconds per full-size mammogram, from file to boxes, against two peers.

    python -m venv peer && peer/bin/pip install torch torchvision
    python benchmarks/inference.py cbis-ddsm-full-size --torch-python peer/bin/python

Start-up is left out on all sides. Ours is the difference between two runs of `predict`.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from measuring import MAMMO_RETINA, cost_of, full_size_copies, linked

PEERS = Path(__file__).with_name("peers")


def seconds_per_image(files: Sequence[Path], laps: int, *flags: object) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (
            cost_of(
                *(*MAMMO_RETINA, "predict", linked(files, count, Path(scratch, f"{count}"))),
                *("--output-dir", Path(scratch, f"found-{count}"), *flags),
            ).seconds
            for count in (2, 2 + laps * len(files))
        )
    return (many - few) / (laps * len(files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder of JPEG files")
    parser.add_argument("--torch-python", type=Path, required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = full_size_copies(args.source, Path(scratch, "images"))
        stock, torch = (
            float(cost_of(*peer, *files[:2]).printed[-1])
            for peer in (
                (sys.executable, PEERS / "stock_retinanet.py", "tiles"),
                (args.torch_python, PEERS / "torchvision_retinanet.py"),
            )
        )
        times = {
            "Stock keras-retinanet, 35 tiles of ResNet-50": stock,
            "torchvision RetinaNet-50 at 2000 x 1500": torch,
            "Bundled model": seconds_per_image(files, 8, "--no-overlays"),
            "Bundled model, drawing overlays too": seconds_per_image(files, 8),
        }
    print("| Pipeline | Seconds | Against stock | Against torchvision |\n" + "| --- " * 4 + "|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.3g} | {stock / seconds:.1f} | {torch / seconds:.1f} |")


if __name__ == "__main__":
    main()
