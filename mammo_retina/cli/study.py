"""`study`: compare augmentations and training methods under label noise."""

from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.label_noise import StudyOptions


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, StudyOptions)


def run(args: Namespace) -> int:
    from mammo_retina.workflows.study import study

    result = study(checked(StudyOptions, vars(args)))
    print(result if args.estimate else f"{result}\n\nTables and curves: {args.output_dir}")
    return 0
