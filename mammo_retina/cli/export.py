"""`export`: write 16-bit PNGs for a model that needs an environment of its own."""

from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.export import ExportOptions


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, ExportOptions)


def run(args: Namespace) -> int:
    from mammo_retina.workflows.export import export

    done = export(checked(ExportOptions, vars(args)))
    print(f"{done.images} image(s) of {done.exams} exam(s): {done.table}")
    if done.model_input:
        print(f"Give the model {done.model_input}")
    print(f"Then: mammo-retina evaluate csv {done.table} --scores NAME=ITS_OUTPUT.csv")
    return 1 if done.failed else 0
