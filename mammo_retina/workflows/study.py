"""A label-noise study: train a classifier for each experiment of a grid, and tabulate them."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from mammo_retina.datasets.output_folder import output_folder
from mammo_retina.imaging.cache import open_store
from mammo_retina.label_noise.config import Experiment, read_study
from mammo_retina.label_noise.noise import Noise
from mammo_retina.label_noise.results import (
    RESULT_FILES,
    accuracies,
    folder_of,
    holds_other_results,
    write_results,
)
from mammo_retina.label_noise.sources import DataSet, read_data_set
from mammo_retina.options.label_noise import StudyOptions
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record
from mammo_retina.workflows.training_run import start_tensorflow

log = logging.getLogger(__name__)

# Building and tracing a network, and then logging and saving it after each epoch.
SECONDS_PER_RUN, SECONDS_PER_EPOCH = 4, 0.2


def study(options: StudyOptions) -> str:
    """Run what is left of a study, and return its results as text. `estimate` only times it."""
    grid = read_study(options.config, options.data)
    with open_store(options.cache_dir) as store:
        data = read_data_set(grid.data, store)
    for experiment in grid.experiments:  # Noise that does not fit the data is refused now.
        experiment.noise.matrix(data.classes, data.transitions)
    folders = {each: folder_of(each, grid, options.output_dir) for each in grid.experiments}
    curves = {experiment: accuracies(folder) for experiment, folder in folders.items()}
    left = {e: epochs for e in curves if (epochs := e.training.epochs - len(curves[e])) > 0}
    outlook = (
        f"{len(left)} of {len(curves)} runs are left, on {len(data.train)} training and "
        f"{len(data.test)} test pictures of {data.classes} classes"
    )
    if left:
        device = start_tensorflow(options.gpu)
        outlook += f". On {device} they will take about {_estimate(left, data)}"
    if options.estimate:
        return outlook
    log.info(outlook)

    with output_folder(options.output_dir, (*RESULT_FILES, RUN_RECORD)) as output:
        if holds_other_results(output.path, folders.values()):
            output.clear()
        write_run_record(output.path, "study", options)
        for experiment in list(left):
            from mammo_retina.label_noise.running import train_classifier

            log.info("run %d of %d: %s", len(curves) - len(left) + 1, len(curves), experiment)
            train_classifier(experiment, data, folders[experiment])
            curves[experiment] = accuracies(folders[experiment])
            # It was only there to resume from, and a grid has hundreds.
            folders[experiment].last.unlink()
            del left[experiment]
            write_results({e: curves[e] for e in curves if e not in left}, folders, output.path)
        return write_results(curves, folders, output.path)


def _estimate(epochs_left: Mapping[Experiment, int], data: DataSet) -> timedelta:
    """One timing stands for all the runs that share a method and its settings."""
    from mammo_retina.label_noise.running import seconds_per_epoch

    timings: dict[Experiment, float] = {}
    total = 0.0
    for experiment, epochs in epochs_left.items():
        kind = replace(experiment, augmentation=(), noise=Noise(), seed=0)
        timings[kind] = timings.get(kind) or seconds_per_epoch(experiment, data)
        total += SECONDS_PER_RUN + epochs * (timings[kind] + SECONDS_PER_EPOCH)
    return timedelta(seconds=round(total))
