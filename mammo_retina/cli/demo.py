"""`demo`: show every step on phantoms."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    default = Path("outputs/demo")
    parser.add_argument("--output-dir", type=Path, default=default, help=f"default: {default}")


def run(args: Namespace) -> int:
    from mammo_retina.datasets.phantoms import TABLE
    from mammo_retina.reporting.review import PAGE
    from mammo_retina.workflows.demo import demo
    from mammo_retina.workflows.scoring import SUMMARY

    folder = args.output_dir
    print(demo(folder))
    print("\nDrawn phantoms show that the parts work, not how accurate the model is.")
    print(f"Their table: {folder / TABLE}")
    print(f"All tables and figures: {folder / SUMMARY}")
    print(f"Review the marks in {folder / PAGE}")
    return 0
