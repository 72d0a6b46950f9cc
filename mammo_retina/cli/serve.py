"""`serve`: run the DICOM node until it is told to stop."""

import logging
import os
import signal
import sys
import threading
import time
from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.errors import InputError
from mammo_retina.node.peers import require_pynetdicom
from mammo_retina.options.checking import checked
from mammo_retina.options.node import ServeOptions

log = logging.getLogger(__name__)

STOPPING_SECONDS = 15


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, ServeOptions, without=("workers", "scheduler"))


def run(args: Namespace) -> int:
    if sys.platform == "win32":
        raise InputError(
            "the node does not run on Windows, which cannot flush a folder to disk, so a power cut "
            "could lose an image that was acknowledged; use Linux, or WSL 2"
        )
    require_pynetdicom()
    from mammo_retina.node.serving import serve

    stop = threading.Event()
    # Set from another thread, because the signal may arrive while this one holds the event's lock.
    signal.signal(
        signal.SIGTERM, lambda *_: threading.Thread(target=_stop, args=[stop], daemon=True).start()
    )
    serve(checked(ServeOptions, vars(args)), stop)
    return 0


def _stop(stop: threading.Event) -> None:
    """Stop, even if a name server or a disk hangs. The spool survives an exit at any moment."""
    stop.set()
    time.sleep(STOPPING_SECONDS)
    log.warning("the node has not stopped in %d s, and exits now", STOPPING_SECONDS)
    os._exit(0)
