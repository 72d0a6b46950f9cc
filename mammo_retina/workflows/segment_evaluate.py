"""Scoring a U-Net's masks against the true ones, in the image's own pixels."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from mammo_retina.datasets.detections import read_detections
from mammo_retina.datasets.mask_tables import MaskedRow, MaskTable
from mammo_retina.datasets.output_folder import output_folder
from mammo_retina.datasets.results import ERRORS, write_errors
from mammo_retina.domain.boxes import Box
from mammo_retina.errors import SHOWN_REASONS, InputError
from mammo_retina.evaluation.matching import HitRule, match_all
from mammo_retina.evaluation.overlap import ellipse_in, image_scores, outline_scores
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.outline import outline_mask
from mammo_retina.imaging.pictures import save_mask
from mammo_retina.imaging.preparation import prepare
from mammo_retina.imaging.reading import read_header, read_mammogram
from mammo_retina.inference.engine import load_unet_engine
from mammo_retina.inference.outliner import Outliner
from mammo_retina.inference.segmenting import segment_image
from mammo_retina.model_files.bundled import OUTLINER_ONNX
from mammo_retina.model_files.seen import read_seen
from mammo_retina.options.segment import SegmentEvaluateOptions
from mammo_retina.progress import with_progress
from mammo_retina.reporting.mask_scores import (
    METRICS,
    SCORES,
    MaskScore,
    mask_metrics,
    mask_metrics_text,
    write_mask_scores,
)
from mammo_retina.workflows.models import choose_device, model_file, model_name
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record
from mammo_retina.workflows.segment_train import read_masks

log = logging.getLogger(__name__)

MASKS = "masks"


@dataclass(frozen=True)
class SegmentEvaluation:
    """`metrics` is what `metrics.json` holds, and `errors` gives each failed mask's cause."""

    metrics: dict[str, Any]
    text: str
    errors: dict[Path, str]


def segment_evaluate(options: SegmentEvaluateOptions) -> SegmentEvaluation:
    """Write each predicted mask, and score them. Patients that the model has seen count apart."""
    table, folder = read_masks(options.annotations), options.output_dir
    boxes = _boxes(table, options.detections)
    rows = [row for row in table.rows if row.line in boxes or not table.has_boxes]
    files = _mask_files(table.rows, folder / MASKS)
    model = model_file(options.model, OUTLINER_ONNX)
    segment = _segmenter(model, table, boxes, options)
    exposures = read_seen(model).exposures(table.images)
    exposure_of = {i.path: exposure for i, exposure in zip(table.images, exposures, strict=True)}

    scores: list[MaskScore] = []
    failures = {}
    inputs = filter(None, (options.annotations, options.detections, model))
    names = (MASKS, ERRORS, METRICS, SCORES, RUN_RECORD)
    with output_folder(folder, names, overwrite=options.overwrite, inputs=inputs) as output:
        for row in with_progress(rows, "outlining", unit="mask"):
            try:
                truth, predicted = row.read_mask(), segment(row)
            except InputError as error:
                failures[row.mask_path] = str(error)
                continue
            if not scores:
                output.clear()
            save_mask(files[row.line], predicted)
            score = _score(predicted, truth, boxes.get(row.line))
            scores.append(MaskScore(row, exposure_of[row.image.path], *score))
        causes = "".join(f"\n  {cause}" for cause in list(failures.values())[:SHOWN_REASONS])
        if not scores:
            raise InputError(f"no mask of {options.annotations} could be scored{causes}")
        if failures:
            write_errors(folder / ERRORS, failures.items())
            log.warning(
                "%d mask(s) failed; %s lists them%s", len(failures), folder / ERRORS, causes
            )
        true_boxes = "true" if table.has_boxes else None
        metrics = {
            "scored": model_name(options.model),
            "boxes": options.detections.name if options.detections else true_boxes,
            "without_mask": table.without_mask,
            "not_detected": len(table.rows) - len(rows),
            "failed": len(rows) - len(scores),
            **mask_metrics(scores),
        }
        write_mask_scores(scores, metrics, folder)
        write_run_record(folder, "segment-evaluate", replace(options, model=model))
    return SegmentEvaluation(metrics, mask_metrics_text(metrics), failures)


def _score(
    predicted: Pixels, truth: Pixels, box: Box | None
) -> tuple[dict[str, float], dict[str, float] | None]:
    """The model's metrics and, where there is a box, those of an ellipse in it."""
    if box is None:
        return image_scores(predicted, truth), None
    return outline_scores(predicted, truth), outline_scores(ellipse_in(box, truth.shape), truth)


def _boxes(table: MaskTable, detections: Path | None) -> dict[int, Box]:
    """By line: each lesion's own box, or that of the mark that hits it."""
    if not detections:
        return {row.line: row.lesion.box for row in table.rows if row.lesion}
    boxes = {
        matched.image.lesions[claim].line: mark.box
        for matched in match_all(table.images, read_detections(detections), HitRule())
        for mark, claim in zip(matched.marks, matched.claims, strict=True)
        if claim is not None
    }
    if not boxes:
        raise InputError(f"no mark of {detections} hits an annotated box")
    return boxes


def _mask_files(rows: Sequence[MaskedRow], folder: Path) -> dict[int, Path]:
    """By line: the true mask's name, with the line in it where several rows share one file."""
    root = os.path.commonpath({row.mask_path.parent for row in rows})
    inputs = {path for row in rows for path in (row.mask_path, row.image.path)}
    files: dict[Path, int] = {}
    for row in rows:
        file = folder.resolve() / row.mask_path.relative_to(root).with_suffix(".png")
        if file in inputs:
            raise InputError(f"a prediction would replace {file}; choose another --output-dir")
        files[file.with_stem(f"{file.stem}-line-{row.line}") if file in files else file] = row.line
    return {line: file for file, line in files.items()}


def _segmenter(
    model: Path, table: MaskTable, boxes: dict[int, Box], options: SegmentEvaluateOptions
) -> Callable[[MaskedRow], Pixels]:
    choose_device(model, options.gpu)
    if table.has_boxes:
        return partial(_outline, Outliner.load(model), boxes, not options.detections)
    engine, settings = load_unet_engine(model)
    if settings.preparation:
        raise InputError(
            f"{model_name(options.model)} outlines boxes, and {options.annotations} has none"
        )
    return lambda row: (
        segment_image(engine, settings, read_mammogram(row.image.path).pixels) > settings.threshold
    )


def _outline(outliner: Outliner, boxes: dict[int, Box], tight: bool, row: MaskedRow) -> Pixels:
    header = read_header(row.image.path)
    prepared = prepare(read_mammogram(row.image.path), outliner.preparation)
    outline = outliner(boxes[row.line], prepared, header, tight=tight)
    return outline_mask(outline, (header.width, header.height))
