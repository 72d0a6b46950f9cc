"""`mammo_retina.import_data`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from mammo_retina.api.arguments import PathLike, TableLike, documented, options_from
from mammo_retina.api.frames import WrittenTables, read_listing
from mammo_retina.datasets.importers.dicom import UNLABELLED
from mammo_retina.datasets.importers.records import Action
from mammo_retina.datasets.importers.sheet_import import UNJOINED
from mammo_retina.options.data import ImportOptions
from mammo_retina.workflows import import_data as workflow


@dataclass(frozen=True, repr=False, eq=False)
class ImportResult(WrittenTables):
    """What `import_data` wrote. Its `tables` are `annotations`, or the data set's official sets.

    Attributes:
        counts: Of images, patients, boxes and so on.
        log: What `import.log` holds: the `action`, `name` and `cause` of each repair or problem.
        unjoined: The rows of `labels` that found no image, with `why_unjoined`.
        unlabelled: The images that got no row, with the `reason`.
        headings: The headings of `labels` that were taken for each role, and the `other` ones.
        label_map: Each `value` of a result that is not known, with its `count`. Fill in `cancer`,
            and pass it back as `label_map`. With any, the command exits with status 1.
    """

    counts: Mapping[str, int]
    log: pd.DataFrame
    unjoined: pd.DataFrame
    unlabelled: pd.DataFrame
    headings: Mapping[str, Sequence[str]]
    label_map: pd.DataFrame

    @property
    def errors(self) -> pd.DataFrame:
        """The rows of `log` that failed. With any, the command exits with status 1."""
        return self.log[self.log["action"] == Action.FAILED.value]

    def __repr__(self) -> str:
        images, patients = (self.counts.get(name, 0) for name in ("images", "patients"))
        return (
            f"<ImportResult: {images} images of {patients} patients in {self.folder}, tables "
            f"{list(self.tables)}; {len(self.errors)} errors, {len(self.unjoined)} unjoined rows, "
            f"{len(self.unlabelled)} unlabelled images, {len(self.label_map)} unknown results>"
        )


@documented(ImportOptions)
def import_data(
    dataset: Literal["cbis-ddsm", "inbreast", "vindr", "mias", "coco", "dicom"],
    source: PathLike,
    *,
    labels: TableLike | None = None,
    boxes: TableLike | None = None,
    column: Mapping[str, str | Sequence[str]] | None = None,
    label_map: TableLike | None = None,
    follow_up: int = 12,
    date_order: Literal["day-first", "month-first"] | None = None,
    unlabelled_as_normal: bool = False,
    tables: PathLike | None = None,
    images: PathLike | None = None,
    findings: str | Sequence[str] = ("mass",),
    check_pixels: bool = False,
    drawn_on: Literal["stored", "shown"] | None = None,
    stretched: bool = False,
    source_name: str | None = None,
    output_dir: PathLike = Path("outputs/import"),
    overwrite: bool = False,
) -> ImportResult:
    """Turn a downloaded data set or a DICOM export into annotation tables, as `import` does.

    An image or a row that fails raises no error: see `errors`, `unjoined` and `unlabelled`.
    Nor does a result that is not known: see `label_map`.

    Raises:
        InputError: An option or a table cannot be used, no image was imported, or `output_dir`
            holds a different import.
    """
    column = column and {role: [h] if isinstance(h, str) else h for role, h in column.items()}
    with options_from(ImportOptions, dict(locals())) as options:
        done = workflow.import_data(options)
    folder = done.folder.absolute()
    entries = [(action.value, *entry) for action in Action for entry in done.log.of(action)]
    return ImportResult(
        folder,
        {table.stem: table.absolute() for table in done.tables},
        done.counts,
        pd.DataFrame(entries, columns=["action", "name", "cause"]),
        read_listing(folder / UNJOINED, ["line", "why_unjoined"]),
        read_listing(folder / UNLABELLED, ["path", "reason"]),
        done.headings,
        pd.DataFrame(
            [(value, None, count) for value, count in done.unlisted.items()],
            columns=["value", "cancer", "count"],
        ),
    )
