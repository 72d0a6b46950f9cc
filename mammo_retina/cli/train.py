"""`train`: train a detector, or resume a run."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mammo_retina.cli.arguments import (
    add_dataset,
    add_plan,
    add_pooling,
    add_run,
    fraction,
    natural,
    number,
)

if TYPE_CHECKING:
    from mammo_retina.workflows.training_run import TrainResult

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_dataset(parser)
    add_pooling(parser)
    parser.add_argument(
        "--snapshot-path", type=Path, help="the run's folder (default: snapshots/run-N)"
    )
    parser.add_argument(
        "--box-weight", type=number(float, 0), help="of the box loss, against the class loss"
    )
    add_plan(parser)
    _add_start(parser)
    _add_second_stage(parser)
    add_run(parser)
    _add_keras_retinanet_flags(parser)


def _add_start(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("first weights")
    add = group.add_mutually_exclusive_group().add_argument
    add("--snapshot", type=Path, help="resume a run from its last.keras")
    add("--imagenet-weights", action="store_true", help="from Hugging Face (the default)")
    add("--weights", type=Path, help="'bundled', a .keras snapshot, or a timm .safetensors file")
    add("--no-weights", action="store_true", help="random weights")
    group.add_argument("--freeze-backbone", action="store_true", help="leave the ResNet as it is")
    group.add_argument(
        "--no-attributes", action="store_true", help="estimate no BI-RADS or density"
    )


def _add_second_stage(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("second stage, fitted after the last epoch").add_argument
    add("--no-second-stage", action="store_true", help="train the detector alone")
    add(
        "--second-stage-images",
        type=number(int, 1),
        metavar="N",
        help="fit it on at most N images (default: one for every four tiles of the run)",
    )
    add(
        "--encoder",
        type=Path,
        help="'bundled', a .keras snapshot, or a DINOv2 .safetensors file "
        "(default: that of the first weights, or else plain DINOv2)",
    )
    add("--encoder-steps", type=natural, metavar="N", help="tune the encoder for N steps first")


def _add_keras_retinanet_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("more of keras-retinanet's flags").add_argument
    add("--optimizer-clipnorm", type=number(float, 0), help="of all gradients together; 0 for none")
    add("--reduce-lr-patience", type=natural, help="cut the rate after this many flat epochs")
    add("--reduce-lr-factor", type=fraction, help="by this factor, in the place of cosine decay")
    add("--group-method", choices=["none", "random", "ratio"], help="none keeps the table's order")
    add("--no-evaluation", action="store_true", help="skip the FROC after each epoch")
    add("--compute-val-loss", action="store_true", help="also log the validation losses")
    add("--weighted-average", action="store_true", help="weight the logged mAP by class size")
    add("--multi-gpu-force", action="store_true", help="not needed here")
    add("--multiprocessing", action="store_true", help="not needed here")


def run(args: Namespace) -> int:
    from mammo_retina.workflows.options import checked
    from mammo_retina.workflows.train import TrainOptions, train

    explain_unneeded_flags(args)
    print_result(train(checked(TrainOptions, vars(args))))
    return 0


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
