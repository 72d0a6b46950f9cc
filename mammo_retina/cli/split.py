"""`split`: run the workflow, and show how alike the sets are."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.data import SplitOptions

if TYPE_CHECKING:
    from mammo_retina.workflows.split import Split

MAX_SHOWN_VALUES = 8


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, SplitOptions)


def run(args: Namespace) -> int:
    from mammo_retina.workflows.split import split

    result = split(checked(SplitOptions, vars(args)))
    _show_balance(result)
    print(f"Wrote {', '.join(path.name for path in result.tables)} in {args.output_dir}")
    return 0


def _show_balance(result: "Split") -> None:
    sets = list(result.sets.values())
    rows = {
        "": list(result.sets),
        "images": [f"{each.images:,}" for each in sets],
        "boxes": [f"{each.boxes:,}" for each in sets],
        "patients": [f"{each.patients:,}" for each in sets],
    }
    for column in sets[0].values:
        counts = [each.values[column] for each in sets]
        for value in sorted(set().union(*counts) - {""})[:MAX_SHOWN_VALUES]:
            rows[f"  {column} {value}"] = [f"{c[value] / c.total():.0%}" for c in counts]
    width = max(map(len, rows))
    for name, cells in rows.items():
        print(f"{name:{width}}" + "".join(f"{cell:>9}" for cell in cells))
