"""Reading a sheet of results and joining it to an export, with a log of what is in doubt."""

from pathlib import Path

from mammo_retina.datasets.importers.biopsy_sheet import Sheet, SheetRow, read_sheet
from mammo_retina.datasets.importers.instance_finding import InstanceFinder
from mammo_retina.datasets.importers.job import Job
from mammo_retina.datasets.importers.label_map import LabelMap
from mammo_retina.datasets.importers.pacs_export import Export, Instance
from mammo_retina.datasets.importers.records import Action
from mammo_retina.datasets.importers.sheet_exams import SheetExams
from mammo_retina.datasets.importers.sheet_join import OUT_OF_TIME, Joined
from mammo_retina.datasets.importers.unread_columns import check_unread_columns
from mammo_retina.datasets.table import Cell, write_table
from mammo_retina.errors import raise_row_errors
from mammo_retina.options.data import ImportOptions

UNJOINED = "unjoined.csv"


def read_checked_sheet(job: Job, path: Path, options: ImportOptions, answers: LabelMap) -> Sheet:
    sheet = read_sheet(path, options.column or {}, answers)
    for line, doubt in check_unread_columns(sheet):
        job.log.add(Action.DOUBTFUL, f"{path.name} line {line}", doubt)
    layout = sheet.columns.table.layout
    if layout.unread_sheets:
        doubt = f"its sheet {layout.grid.sheet} is read, and not {', '.join(layout.unread_sheets)}"
        job.log.add(Action.DOUBTFUL, path.name, doubt)
    return sheet


def join_sheet(job: Job, sheet: Sheet, export: Export, options: ImportOptions) -> Joined:
    find = InstanceFinder(job.source, sheet.path, export)

    def images_named(cell: str) -> list[Instance]:
        return list(dict.fromkeys(kept for each in find(cell) for kept in export.stand_ins[each]))

    # A damaged file of no known visit would make its patient's rows ambiguous.
    placed = [i for i in export.kept if i.identity.study or not i.damaged]
    exams = SheetExams(sheet.rows, placed, images_named, options.date_order)
    joined = Joined(sheet, exams, options.follow_up)
    _report(job, sheet, joined, must_all_join=options.unlabelled_as_normal)
    return joined


def _report(job: Job, sheet: Sheet, joined: Joined, must_all_join: bool) -> None:
    path, causes = sheet.path, {row: excluded.cause for row, excluded in joined.unjoined.items()}
    if not joined.identities:
        raise_row_errors(path, [(row.line, cause) for row, cause in causes.items()])
    if must_all_join:
        lost = [row for row, excluded in joined.unjoined.items() if excluded.kind != OUT_OF_TIME]
        raise_row_errors(path, [(row.line, causes[row]) for row in lost])
    for row, cause in causes.items():
        job.log.add(Action.UNJOINED, f"{path.name} line {row.line}", _described(row, cause))
    for line, doubt in joined.doubts:
        job.log.add(Action.DOUBTFUL, f"{path.name} line {line}", doubt)
    if causes:
        names = sheet.columns.names
        rows: list[dict[str, Cell]] = [
            {**{names[c]: row.cells[c] for c in names}, "line": row.line, "why_unjoined": cause}
            for row, cause in causes.items()
        ]
        columns = dict.fromkeys(["line", "why_unjoined", *names.values()])
        write_table(job.staging / UNJOINED, list(columns), rows)


def _described(row: SheetRow, cause: str) -> str:
    patient, _, accession, date = row.keys
    keys = " ".join(filter(None, (patient, accession, date, row.sides)))
    return f"{keys}: {cause}" if keys else cause
