"""What each change of scanner, size or border costs a model, in masses found and in cancer AUC.

python benchmarks/robustness.py val.csv [MORE.csv] [--model M]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mammo_retina import Detection, froc, read_mammogram
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.domain.boxes import as_boxes
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.evaluation.roc import breast_auc
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import prepare
from mammo_retina.imaging.transform import Transform
from mammo_retina.inference.engine import Engine
from mammo_retina.inference.pipeline import Pipeline
from mammo_retina.model_files.bundled import DETECTOR_ONNX
from mammo_retina.progress import with_progress

# From 8-bit pixels to others, with the map of their coordinates.
Change = Callable[[Pixels], tuple[Pixels, Transform]]
RANDOM = np.random.default_rng(0)


def in_place(change: Callable[[Pixels], Pixels]) -> Change:
    return lambda grey: (np.clip(change(grey), 0, 255).round().astype(np.uint8), Transform())


def padded(grey: Pixels, x: int, y: int) -> tuple[Pixels, Transform]:
    return np.pad(grey, ((y, y), (x, x))), Transform(shift_x=x, shift_y=y)


def labelled(grey: Pixels) -> Pixels:
    """A white card with letters, in the darkest corner."""
    height, width = grey.shape
    rows, columns = height // 12, width // 4
    corners = [(y, x) for y in (10, height - rows - 10) for x in (10, width - columns - 10)]
    y, x = min(corners, key=lambda at: grey[at[0] : at[0] + rows, at[1] : at[1] + columns].mean())
    picture = cv2.rectangle(grey.copy(), (x, y), (x + columns, y + rows), 255, cv2.FILLED)
    return cv2.putText(picture, "L MLO", (x + 5, y + rows - 20), cv2.FONT_HERSHEY_SIMPLEX, 1, 0, 2)


CHANGES: dict[str, Change] = {
    "none": in_place(lambda grey: grey),
    "gamma 0.6": in_place(lambda grey: 255 * (grey / 255) ** 0.6),
    "gamma 1.6": in_place(lambda grey: 255 * (grey / 255) ** 1.6),
    "local contrast (CLAHE, limit 2, 8 x 8)": in_place(cv2.createCLAHE(2, (8, 8)).apply),
    "blur (sigma 1.5 px)": in_place(lambda grey: cv2.GaussianBlur(grey, (0, 0), 1.5)),
    "half the size": lambda grey: (
        cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
        Transform(0.5, 0.5),
    ),
    "noise (sigma 5 of 255)": in_place(lambda grey: RANDOM.normal(grey, 5)),
    "three times the size": lambda grey: (
        cv2.resize(grey, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),
        Transform(3, 3),
    ),
    "mirrored": lambda grey: (grey[:, ::-1], Transform(-1, shift_x=grey.shape[1])),
    "padded to a square": lambda grey: padded(grey, *(max(grey.shape) - np.flip(grey.shape)) // 2),
    "a margin of half the size": lambda grey: padded(grey, *np.flip(grey.shape) // 2),
    "a bright label": in_place(labelled),
    "light on dark reversed": in_place(lambda grey: 255 - grey),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, nargs="+", help="of 8-bit images")
    parser.add_argument("--model", type=Path, default=DETECTOR_ONNX)
    args = parser.parse_args()
    pipeline, images = Pipeline.load(args.model), read_pooled(args.annotations)
    pipeline = replace(pipeline, engine=remembering(pipeline.engine))
    if pipeline.encoder:
        pipeline = replace(pipeline, encoder=remembering(pipeline.encoder, 512))
    if pipeline.whole_breast:
        pipeline = replace(pipeline, whole_breast=remembering(pipeline.whole_breast, 512))
    marks: dict[str, dict[Path, list[Detection]]] = defaultdict(dict)
    cancer_scores: dict[str, dict[Path, float]] = defaultdict(dict)
    breasts = [breast.images for exam in group_into_exams(images) for breast in exam.breasts]
    for views in with_progress(breasts, "changing", unit="breast"):
        originals = [read_mammogram(view.path).pixels for view in views]
        for name, change in CHANGES.items():
            changed, transforms = zip(*map(change, originals), strict=True)
            forms = pipeline.settings.preparations
            prepared = ({each: prepare(pixels, each) for each in forms} for pixels in changed)
            evidence = zip(
                (v.identity for v in views), map(pipeline.examine_all, prepared), strict=True
            )
            judgement = pipeline.judge(list(evidence), single_view=False)
            for view, found, transform in zip(views, judgement.marks, transforms, strict=True):
                marks[name][view.path] = [moved(mark, transform.inverse()) for mark in found]
                if judgement.cancer_score is not None:
                    cancer_scores[name][view.path] = judgement.cancer_score

    print(
        "| Change | Mean sensitivity | Difference | Breast AUC | Difference |\n"
        + "| --- " * 5
        + "|"
    )
    scores = {
        name: (froc(images, marks[name]).mean_sensitivity, breast_auc(images, cancer_scores[name]))
        for name in CHANGES
    }
    for name, both in scores.items():
        cells = (f"{s:.3f} | {s - base:+.3f}" for s, base in zip(both, scores["none"], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


def moved(mark: Detection, transform: Transform) -> Detection:
    return replace(mark, box=tuple(transform.apply(as_boxes(mark.box))[0]))


def remembering(engine: Engine, size: int = 64) -> Engine:
    """Preparation undoes several of the changes exactly, and the network need not run again."""

    @lru_cache(size)
    def run(pixels: bytes, shape: tuple[int, ...]) -> Sequence[Pixels]:
        return engine(np.frombuffer(pixels, np.float32).reshape(shape))

    return lambda batch: run(batch.tobytes(), batch.shape)


if __name__ == "__main__":
    main()
