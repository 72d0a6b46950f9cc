"""How often a real mammogram's polarity, number of breasts or suitability is misjudged.

    python benchmarks/finding_breasts.py DATA [--every N]

DATA holds cbis-ddsm-800, dmid and cdd-cesm-512, whose images are all positives of one breast. Each
is also altered as exports alter them, and each version is tried as a negative too. No model runs.
"""

import argparse
from collections import Counter
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from mammo_retina.imaging.breast import find_breasts, find_breasts_either_way
from mammo_retina.imaging.pictures import shrunk
from mammo_retina.imaging.reading import read_mammogram
from mammo_retina.imaging.suitability import unsuitable_pixels

SETS = ("cbis-ddsm-800", "dmid", "cdd-cesm-512")


def versions(film, other, random):
    """Pictures made from a film, each with the number of breasts that it shows."""

    def white(shape):
        return random.integers(248, 256, shape, np.uint8)

    height, width = film.shape
    tissue = cv2.morphologyEx((film > 12).view(np.uint8), cv2.MORPH_OPEN, np.ones((15, 15)))
    x, y, wide, tall = cv2.boundingRect(tissue)
    banded, band = film.copy(), round(height * random.uniform(0.04, 0.1))
    for part in (np.s_[:band], np.s_[-band:], np.s_[:, -round(width * random.uniform(0.1, 0.2)) :]):
        banded[part] = white(film[part].shape)
    edge = round(height * random.uniform(0.08, 0.25))
    framed = white((height + 2 * edge, width + 2 * edge))
    framed[edge:-edge, edge:-edge] = film
    depth = cv2.distanceTransform(np.pad(tissue, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    (row, column), half = np.unravel_index(depth.argmax(), depth.shape), int(depth.max()) - 1
    other = cv2.resize(other, (round(other.shape[1] * height / len(other)), height))
    return {
        "as it is": (film, 1),
        "cropped to the breast": (film[y : y + tall, x : x + wide], 1),
        "white bands": (banded, 1),
        "white frame": (framed, 1),
        "air painted white": (np.where(tissue, film, white(film.shape)), 1),
        "tissue only": (film[row - half : row + half, column - half : column + half], 1),
        "back to back": (np.hstack([other[:, ::-1], film]), 2),
        "face to face": (np.hstack([film, other[:, ::-1]]), 2),
        "facing one way": (np.hstack([film, other]), 2),
    }


def facing_right(path):
    film = shrunk(read_mammogram(path).pixels, 512).round().astype(np.uint8)
    return film[:, ::-1].copy() if find_breasts(film)[0].faces_left else film


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth image")
    parser.add_argument("--first", type=int, default=0, help="start from this image")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    random, errors, count = np.random.default_rng(0), {}, 0
    for name in SETS:
        paths = sorted((args.data / name / "images").iterdir())
        for index in range(args.first, len(paths), args.every):
            count += 1
            film, other = facing_right(paths[index]), facing_right(paths[index - 1])
            for version, (picture, breasts) in versions(film, other, random).items():
                found = find_breasts(picture)
                as_positive, as_negative = (
                    {breast.spread > 0 for breast in chain(*find_breasts_either_way(each))}
                    for each in (picture, 255 - picture)
                )
                errors.setdefault(version, Counter()).update(
                    {
                        "Taken for a negative": int(True not in as_positive),
                        "Negative not turned": int(False not in as_negative),
                        "Searched both ways": int(len(as_positive) == 2),
                        "Too few breasts": int(len(found) < breasts),
                        "Too many": int(len(found) > breasts),
                        "Turned away": int(bool(unsuitable_pixels(picture))),
                    }
                )
    columns = list(errors["as it is"])
    print(f"| Of {count} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for version, counts in errors.items():
        print(f"| {version} | {' | '.join(str(counts[column]) for column in columns)} |")


if __name__ == "__main__":
    main()
