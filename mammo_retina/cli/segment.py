"""`segment`: train or score the U-Net."""

from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.cli.train import print_result
from mammo_retina.options.checking import checked
from mammo_retina.options.segment import SegmentEvaluateOptions, SegmentTrainOptions


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_subparsers(dest="action", required=True).add_parser
    add_options(add("train", help="train a U-Net, or resume a run"), SegmentTrainOptions)
    add_options(add("evaluate", help="score a U-Net against true masks"), SegmentEvaluateOptions)


def run(args: Namespace) -> int:
    from mammo_retina.workflows.segment_evaluate import segment_evaluate
    from mammo_retina.workflows.segment_train import segment_train

    if args.action == "train":
        print_result(segment_train(checked(SegmentTrainOptions, vars(args))))
        return 0
    result = segment_evaluate(checked(SegmentEvaluateOptions, vars(args)))
    print(f"{result.text}\n\nScores and masks: {args.output_dir}")
    return 1 if result.errors else 0
