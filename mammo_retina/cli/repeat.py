"""`repeat`: run again what a run record describes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("record", type=Path, help="a run.json, or the folder that holds it")
    parser.add_argument("--output-dir", type=Path, help="default: a new folder beside the run's")
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        metavar="FILE.py",
        help="a Python model that the run used, which runs only if it is named here; may repeat",
    )


def run(args: Namespace) -> int:
    from mammo_retina.workflows.run_record import repeat

    repeated = repeat(args.record, args.output_dir, args.model)
    print(f"Repeated {repeated.command} on the same tables and model: {repeated.output_dir}")
    return 1 if getattr(repeated.result, "errors", 0) else 0
