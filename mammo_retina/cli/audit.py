"""`audit`: rank annotation rows by how doubtful their label is."""

import logging
from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.label_noise import AuditOptions

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, AuditOptions)


def run(args: Namespace) -> int:
    from mammo_retina.label_noise.suspects import PAGE, TABLE
    from mammo_retina.workflows.audit import audit

    result, folder = audit(checked(AuditOptions, vars(args))), args.output_dir
    (log.warning if result.is_weak else print)(result.verdict)
    print(f"Most doubtful first: {folder / TABLE}, and in pictures: {folder / PAGE}")
    return 0
