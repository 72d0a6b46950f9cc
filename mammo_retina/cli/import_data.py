"""`import`: run the workflow, and show what was written and what to check."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.data import ImportOptions

if TYPE_CHECKING:
    from mammo_retina.workflows.import_data import Import


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, ImportOptions)


def run(args: Namespace) -> int:
    from mammo_retina.datasets.importers.records import Action
    from mammo_retina.workflows.import_data import import_data

    result = import_data(checked(ImportOptions, vars(args)))
    if result.counts:
        _show_counts(result)
    _show_files(result)
    return 1 if result.log.of(Action.FAILED) else 0


def _show_counts(result: "Import") -> None:
    published = result.published
    names = list({**result.counts, **published})
    width = max(map(len, names))
    print(f"{'':{width}}  imported{'  published' if published else ''}")
    for name in names:
        expected = f"{published[name]:11,}" if name in published else ""
        print(f"{name:{width}}{result.counts.get(name, 0):10,}{expected}")


def _show_files(result: "Import") -> None:
    from mammo_retina.datasets.importers.dicom import UNJOINED, UNLABELLED
    from mammo_retina.datasets.importers.records import Action
    from mammo_retina.workflows.import_data import CONTACT_SHEET, LOG

    folder, logged = result.folder, result.log.counts()
    for table, count in result.tables.items():
        print(f"Wrote {table}: {count:,} image(s)")
    summary = ", ".join(f"{logged[action]:,} {action}" for action in Action if logged[action])
    print(f"Wrote {folder / LOG}: {summary or 'nothing was repaired or skipped'}")
    if UNJOINED in result.files:
        print(f"Rows that did not join are listed, each with its reason, in {folder / UNJOINED}")
    if UNLABELLED in result.files:
        print(
            f"Images without a label are listed in {folder / UNLABELLED}. Give them rows in "
            "--labels or --boxes or, if they are normal, pass --unlabelled-as-normal"
        )
    if CONTACT_SHEET in result.files:
        print(f"Check the images and any boxes by eye in {folder / CONTACT_SHEET}")
