"""`train`: train a detector or the whole-breast network, or resume a run."""

import logging
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from mammo_retina.cli.arguments import add_dataset_type, add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.training import TrainOptions

if TYPE_CHECKING:
    from mammo_retina.workflows.training_run import TrainResult

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_dataset_type(parser)
    add_options(parser, TrainOptions)
    add_unneeded_flags(parser)


def run(args: Namespace) -> int:
    from mammo_retina.workflows.train import train

    explain_unneeded_flags(args)
    print_result(train(checked(TrainOptions, vars(args))))
    return 0


def add_unneeded_flags(parser: ArgumentParser) -> None:
    for name in ("--multi-gpu-force", "--multiprocessing"):
        parser.add_argument(name, action="store_true", help="keras-retinanet's; not needed here")


def explain_unneeded_flags(args: Namespace) -> None:
    if args.multi_gpu_force:
        log.info("--multi-gpu-force is not needed: --multi-gpu works without it")
    if args.multiprocessing:
        log.info("--multiprocessing is not needed: tiles are made by --workers threads")


def print_result(result: "TrainResult") -> None:
    from mammo_retina.training.run_folder import RunFolder

    folder = RunFolder(result.folder)
    print(f"{result.epochs_done} of {result.epochs} epochs are done; see {folder.log}")
    if folder.last.exists():
        print(
            f"The model is {result.best}"
            if result.finished
            else f"Go on with --snapshot {result.last}"
        )
