"""Turn a label table into a table of model-labelled boxes, to teach a model screening images.

    python snapshots/model_labels.py detector.keras labels.csv boxes.csv

In a breast with cancer, the most suspicious of a view's strong marks becomes a malignant mass, and
the other marks are ignored. A breast without cancer is all background, since few of its marks look
like masses. Nobody has checked these boxes: never score on them.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mammo_retina import Detection
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.datasets.table import Cell, write_table
from mammo_retina.domain.boxes import areas, as_boxes, sizes
from mammo_retina.imaging.cache import PreparedCache, open_store
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.inference.pipeline import Judgement
from mammo_retina.inference.whole_breast import ABOVE_AIR
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.training.sources import Labelled, breasts_in, label_of
from mammo_retina.training.whole_breast.head import judged_by_marks

# In RSNA's training images, weaker marks are hardly more common with cancer than without.
FAINT, STRONG = 0.2, 0.7
# Marks with air around them are nipples, and those wider than this, as prepared, are whole glands.
MAX_AIR, MAX_SIDE = 0.02, 110
CORNERS = ("x1", "y1", "x2", "y2")
BOX_COLUMNS = (*CORNERS, "class_name", "pathology", "ignore", "lesion_id")

Cells = dict[str, Cell]


def could_be_a_mass(mark: Detection, prepared: PreparedImage) -> bool:
    box = prepared.transform.apply(as_boxes([mark.box]))
    margins = np.outer([-1, 1], sizes(box)[0] / 4).ravel()
    x1, y1, x2, y2 = (box[0] + margins).clip(0).round().astype(int)
    air = np.mean(prepared.pixels[y1:y2, x1:x2] < prepared.air + ABOVE_AIR)
    return bool(air <= MAX_AIR and areas(box)[0] <= MAX_SIDE**2)


def cancers_of(
    breast: Labelled, marks: Sequence[Sequence[Detection]], cache: PreparedCache
) -> list[Detection | None]:
    """In each view, the most suspicious mark that is strong, or whose match in another view is."""
    pictures = [cache.load(image.path) for image in breast.images]
    likely = [
        [mark for mark in view if could_be_a_mass(mark, picture)]
        for picture, view in zip(pictures, marks, strict=True)
    ]
    matched = {m.match_id for view in likely for m in view if m.score >= STRONG and m.match_id}
    return [
        max(
            (mark for mark in view if mark.score >= STRONG or mark.match_id in matched),
            key=lambda mark: mark.malignancy or 0,
            default=None,
        )
        for view in likely
    ]


def rows_of(breast: Labelled, judgement: Judgement, cache: PreparedCache) -> Iterator[Cells]:
    """A view with cancer and no box teaches no background."""
    marks = [[m for m in view if m.score >= FAINT and label_of(breast)] for view in judgement.marks]
    cancers = cancers_of(breast, marks, cache)
    for image, view, cancer in zip(breast.images, marks, cancers, strict=True):
        cells: Cells = {**image.columns, "path": str(image.path.absolute())}
        if not cancer:
            yield cells
            continue
        for mark in view:
            lesion = {"class_name": mark.class_name, "lesion_id": mark.match_id or image.path.stem}
            kind: Cells = {"pathology": "malignant"} if mark is cancer else {"ignore": 1}
            yield cells | dict(zip(CORNERS, mark.box, strict=True)) | lesion | kind


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("snapshot", "labels", "out"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    images = read_pooled([given.labels], check_images=False)
    breasts, settings = breasts_in(images), read_manifest(given.snapshot, DetectorSettings).settings
    with open_store(None) as store:
        judged = judged_by_marks(given.snapshot, breasts, store, on_gpu=False)
        prepared = PreparedCache(store, settings.preparation)
        rows = [
            row
            for breast, judgement in zip(breasts, judged, strict=True)
            for row in rows_of(breast, judgement, prepared)
        ]
    write_table(given.out, [*images[0].columns, *BOX_COLUMNS], rows)
    print(sum("pathology" in row for row in rows), "cancers are boxed")
