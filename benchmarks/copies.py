"""How surely altered copies are known again, and how far different images are from passing for one.

    python benchmarks/copies.py DATA [--crowd 100000]

DATA holds cbis-ddsm-800, dmid and cdd-cesm-512. The copies are sought among all their images and a
crowd of made-up prints, whose spots are drawn at random from the real ones. No model runs.
"""

import argparse
import base64
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from mammo_retina.imaging.breast import survey_of
from mammo_retina.imaging.breast_print import LEAST_SHARED, candidates
from mammo_retina.imaging.copies import LEAST_LIKENESS, image_keys, key_of, likeness, look_alikes
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.imaging.reading import read_mammogram

SETS = ("cbis-ddsm-800", "dmid", "cdd-cesm-512")
EVERY = 10


def trimmed(pixels, share):
    rows, columns = (round(share * side) for side in pixels.shape)
    return pixels[rows:-rows, columns:-columns]


def as_jpeg(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], 0)


CHANGES = {
    "trimmed by 2 % on each side": lambda a: trimmed(a, 0.02),
    "trimmed by 5 %": lambda a: trimmed(a, 0.05),
    "padded": lambda a: np.pad(a, ((40, 0), (130, 170))),
    "turned by 90 degrees": np.rot90,
    "trimmed, padded, turned, JPEG": lambda a: as_jpeg(np.rot90(np.pad(trimmed(a, 0.02), 50))),
    "JPEG at quality 50": as_jpeg,
    "squashed to 256 x 256": lambda a: cv2.resize(a, (256, 256), interpolation=cv2.INTER_AREA),
    "a mirrored negative": lambda a: 255 - a[:, ::-1],
    "gamma 1.6": lambda a: (a / 255) ** 1.6,
    "local contrast": lambda a: cv2.createCLAHE(2, (8, 8)).apply(a),
}


def key_of_pixels(pixels):
    image = Mammogram(np.ascontiguousarray(pixels))
    return key_of(image, survey_of(image))


def print_pairs(names, keys):
    """Compare every image with every other, and return the pairs that pass for copies."""
    canvases, prints = [key.fingerprint for key in keys], [key.breast_print for key in keys]
    print(f"{len(keys)} images, {prints.count('')} without a breast print")
    between, shared = np.triu(likeness(canvases, canvases), 1), defaultdict(int)
    for i, j, count in candidates(prints, prints):
        shared[i, j] = max(shared[i, j], count * (i < j))
    copies = {pair for pair, count in shared.items() if count >= LEAST_SHARED}
    copies |= set(map(tuple, np.argwhere(between >= LEAST_LIKENESS).tolist()))
    for i, j in sorted(copies):
        print(f"{names[i]} and {names[j]}: canvas {between[i, j]:.2f}, {shared[i, j]} spots")
    most = max(count for count in shared.values() if count < LEAST_SHARED)
    print(f"other pairs: at most {between[between < LEAST_LIKENESS].max():.2f}, and {most} spots")
    return copies


def print_changes(paths, keys, copies, crowd):
    sample = [read_mammogram(path).pixels for path in paths[::EVERY]]
    changed = [key_of_pixels(change(pixels)) for change in CHANGES.values() for pixels in sample]
    own = np.tile(np.arange(0, len(paths), EVERY), len(CHANGES))
    prints, random = [key.breast_print for key in keys], np.random.default_rng(0)
    spots = np.frombuffer(b"".join(map(base64.b64decode, prints)), np.uint16)
    prints += [base64.b64encode(one).decode() for one in random.choice(spots, (crowd, 96))]

    shared, most, start = np.zeros(len(changed), int), 0, time.process_time()
    for i, j, count in candidates([key.breast_print for key in changed], prints):
        if j == own[i]:
            shared[i] = max(shared[i], count)
        elif tuple(sorted((own[i], j))) not in copies:
            most = max(most, count)
    seconds = time.process_time() - start
    print(f"{len(changed)} sought among {len(prints)} in {seconds:.0f} s; others had {most} spots")

    known = shared >= LEAST_SHARED
    for i, j in look_alikes(*([key.fingerprint for key in each] for each in (changed, keys))):
        known[i] |= j == own[i]
    for n, name in enumerate(CHANGES):
        part = slice(n * len(sample), (n + 1) * len(sample))
        counts = shared[part][shared[part] >= LEAST_SHARED]
        print(
            f"{name}: {known[part].sum()} of {len(sample)} known; {len(counts)} by their breast, "
            f"with {counts.min()} spots or more, and {np.median(counts):.0f} in the median"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--crowd", type=int, default=0)
    given = parser.parse_args()
    paths = [path for name in SETS for path in sorted((given.data / name / "images").iterdir())]
    keys = image_keys(paths)
    print_changes(paths, keys, print_pairs([path.name for path in paths], keys), given.crowd)


if __name__ == "__main__":
    main()
