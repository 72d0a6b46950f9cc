"""`serve`: run the DICOM node until it is told to stop."""

import signal
import threading
from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.node.peers import require_pynetdicom
from mammo_retina.options.checking import checked
from mammo_retina.options.node import ServeOptions


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, ServeOptions, without=("workers", "scheduler"))


def run(args: Namespace) -> int:
    require_pynetdicom()
    from mammo_retina.node.serving import serve

    stop = threading.Event()
    # Set from another thread, because the signal may arrive while this one holds the event's lock.
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    serve(checked(ServeOptions, vars(args)), stop)
    return 0
