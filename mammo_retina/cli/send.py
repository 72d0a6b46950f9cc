"""`send`: store a `predict` run's DICOM results in an archive."""

import sys
from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.node.peers import require_pynetdicom
from mammo_retina.options.checking import checked
from mammo_retina.options.node import SendOptions


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, SendOptions)


def run(args: Namespace) -> int:
    require_pynetdicom()
    from mammo_retina.node.sending import send

    sent = send(checked(SendOptions, vars(args)))
    for file, cause in sent.failed.items():
        print(f"{file} was not sent: {cause}", file=sys.stderr)
    for file, warning in sent.warned.items():
        print(f"{file} was stored with a warning: {warning}", file=sys.stderr)
    print(
        f"{len(sent.stored)} of {len(sent.stored) + len(sent.failed)} file(s) stored in {args.to}"
    )
    return 0 if not sent.failed else 1 if sent.stored else 2
