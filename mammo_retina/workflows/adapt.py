"""Fitting a model's cancer score to a site, from breast labels without boxes."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mammo_retina.atomic import write_json
from mammo_retina.datasets.leakage import leakage_groups
from mammo_retina.datasets.output_folder import OutputFolder, output_folder
from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.datasets.results import ERRORS, write_errors
from mammo_retina.digests import file_digest
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Indices
from mammo_retina.domain.exam import Exam, patients_of
from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.evaluation.bootstrap import numbered
from mammo_retina.inference.breast_features import unpacked
from mammo_retina.inference.store import STORES, ResultStore
from mammo_retina.model_files.breast import BreastHead, Features
from mammo_retina.model_files.manifest import Manifest, describe, read_manifest
from mammo_retina.model_files.onnx_file import copy_with_manifest
from mammo_retina.model_files.overrides import updated
from mammo_retina.model_files.seen import read_seen
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.options.adapt import AdaptOptions
from mammo_retina.options.models import ModelOptions
from mammo_retina.progress import with_progress
from mammo_retina.training.breast_head import FOLDS, REPEATS, LabelledBreasts, SiteFit, fit_site
from mammo_retina.training.sources import Labelled, breasts_in, check_confounder, label_of
from mammo_retina.workflows.analysis import resume_exams
from mammo_retina.workflows.exam_files import ExamFiles
from mammo_retina.workflows.models import model_file, model_name, open_predictor
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record

log = logging.getLogger(__name__)

MODEL, METRICS = "model.onnx", "metrics.json"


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
    manifest, own = _adaptable(source, options)
    images = read_pooled(tables, allow_unreadable=True)
    check_confounder(images, options.confounder)
    left_out: Counter[str] = Counter()
    breasts = _usable_breasts(images, source, left_out)
    _refuse_too_few(breasts, left_out)

    names, inputs = (
        (MODEL, METRICS, ERRORS, RUN_RECORD),
        [*tables, source, *filter(None, [options.predictions])],
    )
    with output_folder(
        options.output_dir, names, overwrite=options.overwrite, inputs=inputs
    ) as out:
        out.refuse_to_replace_inputs()
        rows, failed = _features(breasts, options, out)
        left_out["not_analysed"] = rows.count(None)
        breasts = [breast for breast, row in zip(breasts, rows, strict=True) if row]
        _refuse_too_few(breasts, left_out)
        labelled = LabelledBreasts.of(list(filter(None, rows)), breasts, options.confounder)
        labelled = replace(labelled, patients=_patients(breasts))
        fit = fit_site(labelled, own, options.seed or 0)
        head = updated(fit.head, prevalence=options.prevalence)
        metrics = _metrics(fit, labelled) | {"prevalence": head.prevalence}

        used = [image for breast in breasts for image in breast.images]
        adapted = _adapted_manifest(source, manifest, head, metrics, used)
        out.clear()
        copy_with_manifest(source, out.path / MODEL, adapted)
        metrics = {"adapted": model_name(options.model), **metrics, "left_out": dict(+left_out)}
        write_json(out.path / METRICS, metrics)
        _report_failures(failed, out.path / ERRORS)
        write_run_record(out.path, "adapt", options)
    return Adaptation(out.path / MODEL, fit, metrics, len(failed))


def _adaptable(
    source: Path, options: AdaptOptions
) -> tuple[Manifest[DetectorSettings], BreastHead]:
    if source.suffix.lower() != ".onnx":
        raise InputError(f"adapt takes an ONNX model; export {source} with convert-model first")
    manifest = read_manifest(source, DetectorSettings)
    if not (head := manifest.settings.cancer_head):
        raise InputError(
            f"{model_name(options.model)} has no cancer score to adapt. It needs a second stage "
            "that was trained on a table with pathology or cancer, or a whole-breast network"
        )
    return manifest, head


def _usable_breasts(
    images: Sequence[AnnotatedImage], model: Path, left_out: Counter[str]
) -> list[Labelled]:
    """The model's scores of patients that it has seen are too good, and would mislead the fit."""
    seen = read_seen(model).seen_among(images)
    usable = []
    for breast in breasts_in(images):
        if label_of(breast) is None:
            left_out["without_label"] += 1
        elif breast.images[0].path in seen:
            left_out["seen_by_the_model"] += 1
        else:
            usable.append(breast)
    return usable


def _refuse_too_few(breasts: Sequence[Labelled], left_out: Counter[str]) -> None:
    """Each fold of the cross-validation needs breasts with cancer and without."""
    patients = patients_of([breast.images[0] for breast in breasts])
    counts = Counter(label for _, label in set(zip(patients, map(label_of, breasts), strict=True)))
    if min(counts[True], counts[False]) < FOLDS:
        raise InputError(
            f"adapt needs breasts with cancer and without, each from {FOLDS} patients or more, but "
            f"has them from {counts[True]} and {counts[False]}{left_out_text(left_out)}"
        )


def left_out_text(left_out: Mapping[str, int]) -> str:
    causes = [f"{count} {cause.replace('_', ' ')}" for cause, count in left_out.items() if count]
    return f". Breasts left out: {', '.join(causes)}" if causes else ""


def _patients(breasts: Sequence[Labelled]) -> Indices:
    images = [image for breast in breasts for image in breast.images]
    group_of = dict(zip((image.path for image in images), leakage_groups(images), strict=True))
    return numbered([group_of[breast.images[0].path] for breast in breasts])


def _features(
    breasts: Sequence[Labelled], options: AdaptOptions, folder: OutputFolder
) -> tuple[list[Features | None], list[ImageResult]]:
    """Each breast's features, and the images that failed. An interrupted run goes on."""
    shared = ("model", "force", "threads", "workers")
    running = ModelOptions(**{name: getattr(options, name) for name in shared})
    predictor = open_predictor(running)
    model, failed = predictor.description, []
    rows = _predicted_earlier(breasts, options.predictions, model.features_digest)
    rest = [place for place, row in enumerate(rows) if row is None]
    store = ResultStore.of_model(model.digest, folder.path, folder.in_progress)
    exams = [Exam(breasts[place].images) for place in rest]
    results = resume_exams(predictor, exams, ExamFiles(model), running, store) if exams else ()
    for place, stored in zip(rest, results, strict=True):
        content = max(image.breast_features for image in stored.result.images)
        rows[place] = unpacked(content, model.features_digest)
        failed += stored.result.with_status(Status.FAILED)
    return rows, failed


def _predicted_earlier(
    breasts: Sequence[Labelled], folder: Path | None, origin: str
) -> list[Features | None]:
    """The features in a run's folder, for each breast whose files and views it had exactly."""
    if folder is None:
        return [None] * len(breasts)
    files = (folder / STORES).glob("*.jsonl")
    known = {
        frozenset((image.file_digest, image.identity.view) for image in breast.images): features
        for file in files
        for stored in ResultStore(file, folder)
        for breast in stored.result.breasts
        if (features := unpacked(max(image.breast_features for image in breast.images), origin))
    }
    if not known:
        raise InputError(
            f"--predictions: {folder} holds no results of this model from this release. "
            "It must be the folder of a `predict` run that left the model's settings as they are"
        )

    def lookup(breast: Labelled) -> Features | None:
        with suppress(OSError):  # Analysing it will give the cause.
            views = ((file_digest(image.path), image.identity.view) for image in breast.images)
            return known.get(frozenset(views))
        return None

    rows = list(with_progress(map(lookup, breasts), "checking", len(breasts), unit="breast"))
    log.info("%s has %d of the %d breasts", folder, len(rows) - rows.count(None), len(rows))
    return rows


def _metrics(fit: SiteFit, breasts: LabelledBreasts) -> dict[str, Any]:
    estimates = {"before": fit.before, "after": fit.after, "gain": fit.after - fit.before}
    return {
        "breasts": len(breasts.cancer),
        "with_cancer": int(breasts.cancer.sum()),
        "patients": len(set(breasts.patients)),
        "sources": len(set(breasts.sources)),
        "method": f"{FOLDS}-fold cross-validation by patient, repeated {REPEATS} times",
        **{name: {"auc": one.value, "interval": one.interval} for name, one in estimates.items()},
        "ranking": "adapted" if fit.wins else "original",
    }


def _adapted_manifest(
    source: Path,
    manifest: Manifest[DetectorSettings],
    head: BreastHead,
    metrics: Mapping[str, Any],
    images: Sequence[AnnotatedImage],
) -> Manifest[DetectorSettings]:
    settings, provenance = manifest.settings, manifest.provenance
    settings = replace(settings, breast_head=head)
    provenance = {**provenance, "adaptations": [*provenance.get("adaptations", []), metrics]}
    seen = read_seen(source).adding(images)
    return describe(settings, seen.stored_in(provenance))


def _report_failures(failed: Sequence[ImageResult], table: Path) -> None:
    if failed:
        write_errors(table, ((image.path, image.reason) for image in failed))
        log.warning("%d image(s) failed; %s lists them", len(failed), table)
