"""How alike the fingerprints of an image and its altered copy are, and those of other images.

    python benchmarks/copies.py DATA

DATA holds cbis-ddsm-800, dmid and cdd-cesm-512. No model runs.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from mammo_retina.imaging.copies import LEAST_LIKENESS, fingerprint, image_keys, likeness
from mammo_retina.imaging.reading import read_mammogram

SETS = ("cbis-ddsm-800", "dmid", "cdd-cesm-512")
CHANGES = {
    "JPEG at quality 50": lambda a: cv2.imdecode(
        cv2.imencode(".jpg", a, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_GRAYSCALE
    ),
    "squashed to 256 x 256": lambda a: cv2.resize(a, (256, 256), interpolation=cv2.INTER_AREA),
    "enlarged 1.7 times": lambda a: cv2.resize(a, None, fx=1.7, fy=1.7),
    "a mirrored negative": lambda a: 255 - a[:, ::-1],
    "gamma 1.6": lambda a: (a / 255) ** 1.6,
    "local contrast": lambda a: cv2.createCLAHE(2, (8, 8)).apply(a),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    paths = [path for name in SETS for path in sorted((data / name / "images").iterdir())]
    prints = [key.fingerprint for key in image_keys(paths)]
    print(f"{len(paths)} images, {prints.count('')} without a fingerprint")

    between = np.triu(likeness(prints, prints), 1)
    for i, j in np.argwhere(between >= LEAST_LIKENESS):
        print(f"{paths[i].name} and {paths[j].name}: {between[i, j]:.2f}")
    print(f"the most alike of all other pairs: {between[between < LEAST_LIKENESS].max():.2f}")

    sample = [read_mammogram(path).pixels for path in paths[::10]]
    for name, change in CHANGES.items():
        kept = likeness(prints[::10], [fingerprint(change(a)) for a in sample]).diagonal()
        print(f"{name}: {(kept >= LEAST_LIKENESS).sum()} of {len(kept)} are known again")


if __name__ == "__main__":
    main()
