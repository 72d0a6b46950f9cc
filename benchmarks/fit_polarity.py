"""Fit the weights of the polarity rule, and compare them with those in imaging/polarity.py.

    python benchmarks/fit_polarity.py DATA [--every N]

DATA holds cbis-ddsm-800, dmid and cdd-cesm-512, whose images are all positives. The weights are
fitted on the images of each train.csv, altered as in finding_breasts.py. Both sets of weights are
then tried on the images of each val.csv. The default sample takes about a minute of one core.
"""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from finding_breasts import SETS, facing_right, versions
from sklearn.linear_model import LogisticRegression

from mammo_retina import read_annotations, read_mammogram
from mammo_retina.imaging.breast import inside_blank_borders
from mammo_retina.imaging.polarity import NEGATIVE, POSITIVE, WEIGHTS, PolarityEvidence


def images_of(data, table):
    """The paths in each set's table of this name. CDD-CESM has no val.csv."""
    tables = [data / name / table for name in SETS if (data / name / table).exists()]
    return [image.path for each in tables for image in read_annotations(each, check_images=False)]


def altered(paths):
    """Yield each version of each image that shows one breast."""
    random = np.random.default_rng(0)
    for film in map(facing_right, paths):
        yield from (each for each, breasts in versions(film, film, random).values() if breasts == 1)


def evidence_in(picture):
    x1, y1, x2, y2 = inside_blank_borders(picture, (0, 0, *picture.shape[::-1]))
    return PolarityEvidence(picture[y1:y2, x1:x2])


def fitted_weights(positives):
    """A negative reverses every sign, so it needs no measuring, and there is no intercept."""
    measured = (evidence_in(picture).signs for picture in positives)
    signs = np.array([[each.get(name, 0) for name in WEIGHTS] for each in measured])
    # In like units, so that the penalty weighs on all signs alike.
    units = np.sqrt(np.mean(signs**2, axis=0))
    fit = LogisticRegression(fit_intercept=False).fit(
        np.vstack([signs, -signs]) / units, np.repeat([POSITIVE, NEGATIVE], len(signs))
    )
    weights = fit.coef_[0] / units
    return {name: float(f"{weight:.2g}") for name, weight in zip(WEIGHTS, weights, strict=True)}


def count_errors(positives, candidates):
    """For each set of weights, how the whole rule does on these pictures and their negatives."""
    counts = {name: Counter() for name in candidates}
    for picture in positives:
        for truth, pixels in ((POSITIVE, picture), (NEGATIVE, 255 - picture)):
            evidence = evidence_in(pixels)
            for name, weights in candidates.items():
                found = evidence.polarities(weights=weights)
                counts[name].update(
                    {
                        "Pictures": 1,
                        "Searched only the wrong way": int(truth not in found),
                        "Wrong way first": int(found[0] != truth),
                        "Searched both ways": int(len(found) == 2),
                    }
                )
    return counts


def print_table(rows):
    columns = list(next(iter(rows.values())))
    print(f"| Weights | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(str(row[column]) for column in columns)} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=6, help="take every Nth image; 1 for all")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    training = images_of(args.data, "train.csv")[:: args.every]
    validation = images_of(args.data, "val.csv")
    sample = validation[:: args.every]
    print(f"Fitted on {len(training)} images, and tried on {len(sample)}.\n")
    candidates = {"in use": WEIGHTS, "fitted": fitted_weights(altered(training))}
    print_table(candidates)
    print_table(count_errors(altered(sample), candidates))

    for path in validation:
        evidence = evidence_in(read_mammogram(path).pixels)
        before, after = (evidence.polarities(weights=weights) for weights in candidates.values())
        if before != after:
            print(f"{path}, unaltered, would go from {before} to {after}")


if __name__ == "__main__":
    main()
