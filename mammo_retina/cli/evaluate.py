"""`evaluate`: score a model or saved results, and perhaps compare two."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mammo_retina.cli.arguments import add_dataset_type, add_options
from mammo_retina.errors import InputError
from mammo_retina.options.checking import checked
from mammo_retina.options.evaluate import EvaluateOptions

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_dataset_type(parser)
    add_options(parser, EvaluateOptions, output_dir=Path("outputs/evaluate"))
    parser.add_argument(
        "model_by_position", type=Path, nargs="?", metavar="model", help="the same as --model"
    )
    parser.add_argument("--convert-model", action="store_true", help="not needed here")


def run(args: Namespace) -> int:
    # CLASSES and MODEL are both optional, so a lone one is told apart by its name.
    from mammo_retina.reporting.review import PAGE
    from mammo_retina.workflows.evaluate import evaluate
    from mammo_retina.workflows.models import is_model
    from mammo_retina.workflows.scoring import SUMMARY

    if args.classes and not args.model_by_position and is_model(args.classes):
        args.classes, args.model_by_position = None, args.classes
    if args.model_by_position and args.model:
        raise InputError(
            f"give either {args.model_by_position} or {args.model}, and the other with --compare"
        )
    args.model = args.model_by_position or args.model
    if args.convert_model:
        log.info("--convert-model is not needed: a snapshot runs as it is")

    evaluation = evaluate(checked(EvaluateOptions, vars(args)))
    print(evaluation)
    print(f"\nAll tables and figures: {args.output_dir / SUMMARY}")
    if args.report or args.small_report:
        print(f"Review the cases in {args.output_dir / PAGE}")
    return 1 if evaluation.errors else 0
