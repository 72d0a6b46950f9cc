"""`convert-model`: export a snapshot."""

from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.convert_model import ConvertOptions


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, ConvertOptions)


def run(args: Namespace) -> int:
    from mammo_retina.workflows.convert_model import convert_model

    written = convert_model(checked(ConvertOptions, vars(args)))
    print(f"Wrote {written} ({written.stat().st_size / 1e6:.1f} MB)")
    return 0
