"""`mammo-retina COMMAND`: find the command, and turn its outcome into an exit status."""

import argparse
import importlib
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

from mammo_retina import __version__
from mammo_retina.errors import InputError

COMMANDS = {
    "demo": "detect, score and report on generated phantoms, offline",
    "import": "write annotation tables for a public data set or a DICOM folder",
    "split": "split annotations by patient",
    "debug": "draw tiles, anchors and augmentation, and report anchor coverage",
    "train": "train a detector, or resume a run",
    "cross-validate": "train and score every fold, and pool the results",
    "adapt": "fit a model to a site from breast labels, without boxes",
    "evaluate": "score models and saved results, side by side",
    "predict": "find masses and score each breast, in files, folders or a table",
    "export": "write 16-bit PNGs for a model that needs its own environment",
    "repeat": "run again what a run record describes",
    "send": "send the DICOM results of a predict run to an archive",
    "serve": "receive studies as a DICOM node, and send back reports",
    "spool": "show what a node has waiting, failed and done",
    "convert-model": "export a snapshot for inference",
    "segment": "train or score the U-Net that outlines masses",
    "study": "compare augmentations and training methods under label noise",
    "audit": "rank annotation rows by how doubtful their label is",
}
UNUSABLE_INPUT, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0, or 1 if some inputs failed, or 2 if none could be used."""
    argv = list(sys.argv[1:] if argv is None else argv)
    command = _command_parser().parse_args(argv[:1]).command
    module = command_module(command)
    parser = argparse.ArgumentParser(f"mammo-retina {command}", description=COMMANDS[command])
    module.add_arguments(parser)
    # Options may stand between positional arguments, which argparse denies to subcommands.
    args = (parser.parse_args if command == "segment" else parser.parse_intermixed_args)(argv[1:])

    try:
        with _log_on_stderr():
            return int(module.run(args))
    except (InputError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return UNUSABLE_INPUT
    except KeyboardInterrupt:
        print(f"\n{parser.prog}: interrupted; what was finished is kept", file=sys.stderr)
        return INTERRUPTED


def command_module(command: str) -> ModuleType:
    name = "import_data" if command == "import" else command.replace("-", "_")
    return importlib.import_module(f"mammo_retina.cli.{name}")


class _StderrHandler(logging.Handler):
    """Writes above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        kind = "note" if record.levelno < logging.WARNING else "warning"
        tqdm.write(f"{kind}: {self.format(record).rstrip()}", sys.stderr)


@contextmanager
def _log_on_stderr() -> Iterator[None]:
    """Show what the library logs, and other libraries' warnings, while a command runs."""
    handler = _StderrHandler()
    ours, captured = logging.getLogger("mammo_retina"), logging.getLogger("py.warnings")
    level = ours.level
    ours.setLevel(logging.INFO)
    logging.captureWarnings(True)
    for logger in (ours, captured):
        logger.addHandler(handler)
    try:
        yield
    finally:
        ours.setLevel(level)
        logging.captureWarnings(False)
        for logger in (ours, captured):
            logger.removeHandler(handler)


def _command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "mammo-retina",
        description="Find masses in mammograms, and score each breast. For research use only.",
        epilog="commands:\n" + "\n".join(f"  {name:15}{does}" for name, does in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="see COMMAND --help")
    return parser
