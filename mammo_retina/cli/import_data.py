"""`import`: run the workflow, and show what was written and what to check."""

import shlex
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
    _show_headings(result)
    if result.counts:
        _show_counts(result)
    _show_unlabelled(result)
    _show_files(result)
    if result.unlisted:
        _ask_for_labels(result)
    return 1 if result.log.of(Action.FAILED) or result.unlisted else 0


def _show_headings(result: "Import") -> None:
    if result.headings:
        print("The sheet's headings were taken as follows; --column ROLE=HEADING changes one")
        width = max(map(len, result.headings))
        for role, headings in result.headings.items():
            print(f"  {role:{width}}  {', '.join(headings) or 'none'}")


def _show_unlabelled(result: "Import") -> None:
    if result.headings and result.flow and result.flow.breasts_unlabelled:
        print(f"Of {result.flow.breasts:,} breast(s), these have no label:")
        for reason, count in result.flow.breasts_unlabelled.items():
            print(f"{count:10,}  {reason}")


def _ask_for_labels(result: "Import") -> None:
    from mammo_retina.datasets.importers.label_map import LABEL_MAP

    file = str(result.folder / LABEL_MAP)
    print(
        f"{result.waiting_breasts:,} breast(s) wait on {file}, which lists "
        f"{len(result.unlisted):,} result(s) that are not known. Fill in its column cancer with 1, "
        f"0 or unknown, and import again with --label-map {shlex.quote(file)} --overwrite"
    )


def _show_counts(result: "Import") -> None:
    published = result.published
    names = list({**result.counts, **published})
    width = max(map(len, names))
    print(f"{'':{width}}  imported{'  published' if published else ''}")
    for name in names:
        expected = f"{published[name]:11,}" if name in published else ""
        print(f"{name:{width}}{result.counts.get(name, 0):10,}{expected}")


def _show_files(result: "Import") -> None:
    from mammo_retina.datasets.importers.dicom import UNLABELLED
    from mammo_retina.datasets.importers.records import Action
    from mammo_retina.datasets.importers.sheet_import import UNJOINED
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
