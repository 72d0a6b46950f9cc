"""The peak memory of training from labels, as the table grows. One breast in 200 has cancer.

python benchmarks/label_scale.py [--counts 1000 10000] [--steps 20]

The images are small and made up, so the figures show what the table costs and not the pixels.
Arguments that it does not know go to `train`.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from measuring import MAMMO_RETINA, cost_of

HEIGHT, WIDTH = 140, 90


def write_labels(folder, count):
    """Exams of four images, each with a texture of its own."""
    random, rows = np.random.default_rng(0), ["path,patient_id,side,view,cancer"]
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    breast = np.hypot(x / (0.8 * WIDTH), 2.2 * (y / HEIGHT - 0.5)) < 1
    for number in range(count):
        texture = cv2.resize(random.uniform(80, 220, (14, 9)), (WIDTH, HEIGHT))
        cv2.imwrite(str(folder / f"{number}.png"), (texture * breast).astype(np.uint8))
        side, view = "LR"[number // 2 % 2], ("CC", "MLO")[number % 2]
        rows.append(f"{number}.png,{number // 4},{side},{view},{int(number // 2 % 200 == 0)}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--steps", type=int, default=20)
    args, flags = parser.parse_known_args()
    print("| Images | Peak MB | CPU seconds |\n| --- | --- | --- |")
    for count in args.counts:
        with tempfile.TemporaryDirectory() as scratch:
            labels = write_labels(Path(scratch), count)
            cost = cost_of(
                *(*MAMMO_RETINA, "train", "csv", labels, "--snapshot-path", Path(scratch, "run")),
                *("--breast-size", HEIGHT, "--epochs", 1, "--steps", args.steps, *flags),
            )
        print(f"| {count:,} | {cost.megabytes:.0f} | {cost.cpu_seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
