"""Ranking annotation rows by how doubtful their label is, with models that have not seen them."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import GroupKFold

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.leakage import leakage_groups
from mammo_retina.datasets.output_folder import output_folder
from mammo_retina.datasets.table import column_name
from mammo_retina.domain.boxes import Floats
from mammo_retina.errors import InputError
from mammo_retina.imaging.cache import PreparedCache, open_store
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.label_noise.config import Experiment, Training
from mammo_retina.label_noise.density import density_probabilities, measure_breast
from mammo_retina.label_noise.noise import Labels, Noise
from mammo_retina.label_noise.pictures import Subject, pictures_of, subjects_of
from mammo_retina.label_noise.sources import Examples
from mammo_retina.label_noise.suspects import (
    PAGE,
    PICTURES,
    TABLE,
    Audit,
    judge,
    write_page,
    write_suspects,
)
from mammo_retina.options.fields import flag
from mammo_retina.options.label_noise import AuditOptions
from mammo_retina.prefetch import prefetch
from mammo_retina.progress import with_progress
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record
from mammo_retina.workflows.training_run import start_tensorflow

log = logging.getLogger(__name__)

MAX_CLASSES = 20
SIDE, BATCH_SIZE, PASSES = 64, 32, 20

Folds = Sequence[tuple[Labels, Labels]]


def audit(options: AuditOptions) -> Audit:
    """Judge one column's labels, and write the ranking as a table and a page."""
    column, table = column_name(options.label), options.annotations
    if (options.output_dir / TABLE).resolve() == table.resolve():
        raise InputError(f"the result would replace {table}; choose another --output-dir")
    subjects = _subjects(column, options)
    classes = sorted({subject.label for subject in subjects})
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{column} has {len(classes)} known value(s) in {table}; "
            f"an audit needs 2 to {MAX_CLASSES}"
        )
    folds = _folds(subjects, options)
    names = (TABLE, PAGE, PICTURES, RUN_RECORD)
    with (
        output_folder(
            options.output_dir, names, overwrite=options.overwrite, inputs=[table]
        ) as output,
        open_store(options.cache_dir) as store,
    ):
        cache = PreparedCache(store, Preparation())
        if column == "density":
            probabilities = _by_measures(subjects, folds, cache, options)
        else:
            labels = np.array([classes.index(subject.label) for subject in subjects])
            examples = Examples(pictures_of(subjects, cache, options.side or SIDE), labels)
            probabilities = _by_network(examples, folds, options)
        result = judge(subjects, column, classes, probabilities)
        output.clear()
        write_run_record(output.path, "audit", options)
        write_suspects(result, table, output.path)
        write_page(result, cache, output.path)
    return result


def _subjects(column: str, options: AuditOptions) -> list[Subject]:
    images = read_annotations(options.annotations)
    if not any(column in image.columns for image in images):
        raise InputError(f"{options.annotations} has no column {options.label}")
    subjects = subjects_of(images, column)
    of_masses = any(subject.lesion for subject in subjects)
    total = sum(len(image.lesions) for image in images) if of_masses else len(images)
    if total > len(subjects):
        log.info("%d label(s) of %s are unknown, and are left out", total - len(subjects), column)
    if of_masses and (boxless := sum(image.label_only for image in images)):
        log.info("%d image(s) from a label table are left out, since masses are judged", boxless)
    if not any(image.patient_id for image in images):
        log.warning(
            "without patient_id, a wrong label that all of a patient's views share may be missed"
        )
    return subjects


def _folds(subjects: Sequence[Subject], options: AuditOptions) -> Folds:
    patients = leakage_groups([subject.image for subject in subjects])
    if len(set(patients)) < options.folds:
        raise InputError(f"{len(set(patients))} patient(s) are too few for --folds {options.folds}")
    splitter = GroupKFold(options.folds, shuffle=True, random_state=options.seed or 0)
    return list(splitter.split(patients, groups=patients))


def _by_measures(
    subjects: Sequence[Subject], folds: Folds, cache: PreparedCache, options: AuditOptions
) -> Floats:
    for name in ("steps", "side", "imagenet_weights", "gpu"):
        if getattr(options, name):
            log.info("%s has no effect: density is judged without a network", flag(name))
    measured = prefetch(lambda s: measure_breast(cache.load(s.image.path)), subjects, workers=2)
    measures = np.array(list(with_progress(measured, "measuring", len(subjects))))
    return density_probabilities(measures, np.array([int(s.label) for s in subjects]), folds)


def _by_network(examples: Examples, folds: Folds, options: AuditOptions) -> Floats:
    """Training is short and augmented, so that the network does not memorise wrong labels."""
    log.info("judging %d labels on %s", len(examples), start_tensorflow(options.gpu))

    from mammo_retina.label_noise.running import out_of_fold_probabilities

    known = len(examples) * (1 - 1 / options.folds)
    training = Training(
        network="resnet18" if options.imagenet_weights else "narrow",
        imagenet=options.imagenet_weights,
        epochs=1,
        steps_per_epoch=options.steps or math.ceil(PASSES * known / BATCH_SIZE),
        batch_size=BATCH_SIZE,
        learning_rate=0.01 if options.imagenet_weights else 0.05,
        decay="cosine",
    )
    experiment = Experiment(("crop", "flip"), Noise(), "plain", options.seed or 0, training)
    return out_of_fold_probabilities(examples, folds, experiment)
