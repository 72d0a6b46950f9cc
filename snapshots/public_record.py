"""Record whom a model has seen in published data sets, whose IDs need no key.

    python snapshots/public_record.py OUT.json --training dmid dmid/train.csv \\
        --validation dmid dmid/val.csv

Each flag takes a source's name and one of its tables, and may be repeated. `bundle.py --seen` puts
such files into a model. Never use this on a hospital's IDs: anybody could read them back.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.domain.exam import ImageFile
from mammo_retina.imaging.copies import image_keys
from mammo_retina.model_files.seen import SeenRecord


def images_of(tables: list[list[str]]) -> list[ImageFile]:
    images = [
        ImageFile(image.path, replace(image.identity, source=source))
        for source, table in tables
        for image in read_annotations(table, check_images=False)
    ]
    for image, key in zip(images, image_keys([image.path for image in images]), strict=True):
        if not key.digest:
            raise SystemExit(f"{image.path} cannot be read")
    return images


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("out", type=Path)
    for flag in ("--training", "--validation"):
        parser.add_argument(flag, nargs=2, action="append", default=[], metavar=("SOURCE", "TABLE"))
    given = parser.parse_args()
    record = SeenRecord().adding(*map(images_of, (given.training, given.validation)), public=True)
    given.out.write_bytes(msgspec.json.encode(record.sets) + b"\n")
    for each in record.sets:
        counts = len(each.patients), len(each.images), len(each.breast_prints)
        print("{}: {} patients, {} images, {} breast prints".format(each.exposure, *counts))
