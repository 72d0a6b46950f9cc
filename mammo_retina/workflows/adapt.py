"""Fitting a model's cancer score to a site, from breast labels without boxes."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mammo_retina.atomic import write_json
from mammo_retina.datasets.leakage import leakage_groups
from mammo_retina.datasets.output_folder import OutputFolder, output_folder
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.datasets.results import ERRORS, write_errors
from mammo_retina.domain.annotation import AnnotatedImage, has_cancer
from mammo_retina.domain.boxes import Indices
from mammo_retina.domain.exam import Breast, Exam, group_into_exams, patients_of
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.evaluation.bootstrap import numbered
from mammo_retina.inference.store import ResultStore
from mammo_retina.model_files.manifest import Manifest, describe, read_manifest
from mammo_retina.model_files.onnx_file import copy_with_manifest
from mammo_retina.model_files.second_stage import Linear
from mammo_retina.model_files.seen import read_seen
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.options.adapt import AdaptOptions
from mammo_retina.options.models import ModelOptions
from mammo_retina.training.site import FOLDS, REPEATS, LabelledBreasts, SiteFit, fit_site
from mammo_retina.workflows.analysis import resume_exams
from mammo_retina.workflows.exam_files import ExamFiles
from mammo_retina.workflows.models import model_file, model_name, open_predictor
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record

log = logging.getLogger(__name__)

MODEL, METRICS = "model.onnx", "metrics.json"

Labelled = Breast[AnnotatedImage]


@dataclass(frozen=True)
class Adaptation:
    """`metrics` is what `metrics.json` holds, and `errors` counts the images that failed."""

    model: Path
    fit: SiteFit
    metrics: dict[str, Any]
    errors: int


def adapt(options: AdaptOptions) -> Adaptation:
    """Write a copy of the model with a cancer score fitted to these labels. Its marks stay."""
    source, tables = model_file(options.model), [options.labels, *options.add]
    manifest = _adaptable(source, options)
    images = read_pooled(tables, allow_unreadable=True)
    left_out: Counter[str] = Counter()
    breasts = _usable_breasts(images, source, left_out)
    _refuse_too_few(breasts, left_out)

    names, inputs = (MODEL, METRICS, ERRORS, RUN_RECORD), [*tables, source]
    with output_folder(
        options.output_dir, names, overwrite=options.overwrite, inputs=inputs
    ) as out:
        out.refuse_to_replace_inputs()
        results = _analyse(breasts, options, out)
        failed = [image for result in results for image in result.with_status(Status.FAILED)]
        rows = [max(image.breast_features for image in result.images) for result in results]
        left_out["not_analysed"] = rows.count(b"")
        breasts = [breast for breast, row in zip(breasts, rows, strict=True) if row]
        _refuse_too_few(breasts, left_out)
        features = np.array([np.frombuffer(row) for row in rows if row])
        labelled = LabelledBreasts(
            features, np.array(list(map(_label, breasts))), _patients(breasts)
        )
        fit = fit_site(labelled, _own_head(manifest.settings, features.shape[1]), options.seed or 0)
        metrics = _metrics(fit, labelled)

        out.clear()
        used = [image for breast in breasts for image in breast.images]
        _write_model(source, manifest, fit.head, metrics, used, out.path / MODEL)
        metrics = {"adapted": model_name(options.model), **metrics, "left_out": dict(+left_out)}
        write_json(out.path / METRICS, metrics)
        _report_failures(failed, out.path / ERRORS)
        write_run_record(out.path, "adapt", options)
    return Adaptation(out.path / MODEL, fit, metrics, len(failed))


def _adaptable(source: Path, options: AdaptOptions) -> Manifest[DetectorSettings]:
    if source.suffix.lower() != ".onnx":
        raise InputError(f"adapt takes an ONNX model; export {source} with convert-model first")
    manifest = read_manifest(source, DetectorSettings)
    stage = manifest.settings.second_stage
    if not (stage and stage.heads.malignant):
        raise InputError(
            f"{model_name(options.model)} has no cancer score to adapt. It needs a second stage "
            "that was trained on a table with pathology or cancer"
        )
    return manifest


def _usable_breasts(
    images: Sequence[AnnotatedImage], model: Path, left_out: Counter[str]
) -> list[Labelled]:
    """The model's scores of patients that it has seen are too good, and would mislead the fit."""
    seen = read_seen(model).seen_among(images)
    usable = []
    for breast in (breast for exam in group_into_exams(images) for breast in exam.breasts):
        if _label(breast) is None:
            left_out["without_label"] += 1
        elif breast.images[0].path in seen:
            left_out["seen_by_the_model"] += 1
        else:
            usable.append(breast)
    return usable


def _refuse_too_few(breasts: Sequence[Labelled], left_out: Counter[str]) -> None:
    """Each fold of the cross-validation needs breasts with cancer and without."""
    patients = patients_of([breast.images[0] for breast in breasts])
    counts = Counter(label for _, label in set(zip(patients, map(_label, breasts), strict=True)))
    if min(counts[True], counts[False]) < FOLDS:
        raise InputError(
            f"adapt needs breasts with cancer and without, each from {FOLDS} patients or more, but "
            f"has them from {counts[True]} and {counts[False]}{left_out_text(left_out)}"
        )


def left_out_text(left_out: Mapping[str, int]) -> str:
    causes = [f"{count} {cause.replace('_', ' ')}" for cause, count in left_out.items() if count]
    return f". Breasts left out: {', '.join(causes)}" if causes else ""


def _label(breast: Labelled) -> bool | None:
    return has_cancer(image.cancer for image in breast.images)


def _patients(breasts: Sequence[Labelled]) -> Indices:
    images = [image for breast in breasts for image in breast.images]
    group_of = dict(zip((image.path for image in images), leakage_groups(images), strict=True))
    return numbered([group_of[breast.images[0].path] for breast in breasts])


def _analyse(
    breasts: Sequence[Labelled], options: AdaptOptions, folder: OutputFolder
) -> list[ExamResult]:
    """A result for each breast. An interrupted run goes on where it stopped."""
    running = ModelOptions(model=options.model, force=options.force, threads=options.threads)
    predictor = open_predictor(running, breast_features=True)
    model, exams = predictor.description, [Exam(breast.images) for breast in breasts]
    store = ResultStore.of_model(model.digest, folder.path, folder.in_progress)
    return [s.result for s in resume_exams(predictor, exams, ExamFiles(model), running, store)]


def _own_head(settings: DetectorSettings, width: int) -> Linear:
    """The model's cancer logit is its first feature, unless it has been adapted before."""
    stage = settings.second_stage
    return (stage and stage.site) or Linear((1, *(0,) * (width - 1)))


def _metrics(fit: SiteFit, breasts: LabelledBreasts) -> dict[str, Any]:
    estimates = {"before": fit.before, "after": fit.after, "gain": fit.after - fit.before}
    return {
        "breasts": len(breasts.cancer),
        "with_cancer": int(breasts.cancer.sum()),
        "patients": len(set(breasts.patients)),
        "method": f"{FOLDS}-fold cross-validation by patient, repeated {REPEATS} times",
        **{name: {"auc": one.value, "interval": one.interval} for name, one in estimates.items()},
        "ranking": "adapted" if fit.wins else "original",
    }


def _write_model(
    source: Path,
    manifest: Manifest[DetectorSettings],
    head: Linear,
    metrics: Mapping[str, Any],
    images: Sequence[AnnotatedImage],
    target: Path,
) -> None:
    settings, provenance = manifest.settings, manifest.provenance
    assert settings.second_stage
    settings = replace(settings, second_stage=replace(settings.second_stage, site=head))
    provenance = {**provenance, "adaptations": [*provenance.get("adaptations", []), metrics]}
    seen = read_seen(source).adding(images)
    copy_with_manifest(source, target, describe(settings, seen.stored_in(provenance)))


def _report_failures(failed: Sequence[ImageResult], table: Path) -> None:
    if failed:
        write_errors(table, ((image.path, image.reason) for image in failed))
        log.warning("%d image(s) failed; %s lists them", len(failed), table)
