"""`mammo_retina.export`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from mammo_retina.api.arguments import PathLike, TableLike, documented, options_from
from mammo_retina.api.frames import WrittenTables, read_listing
from mammo_retina.options.export import ExportOptions
from mammo_retina.workflows import export as workflow


@dataclass(frozen=True, repr=False, eq=False)
class ExportResult(WrittenTables):
    """What `export` wrote. Evaluate the model's scores on `tables["annotations"]`.

    Attributes:
        model_input: NYU's `data.pkl` or Mirai's `metadata.csv`; None for plain PNGs.
        counts: Of the images and exams that were written.
        left_out: The other images, each with its `status` and `reason`.
    """

    model_input: Path | None
    counts: dict[str, int]
    left_out: pd.DataFrame

    @property
    def errors(self) -> pd.DataFrame:
        """The rows of `left_out` that failed. With any, the command exits with status 1."""
        return self.left_out[self.left_out["status"] == workflow.FAILED]

    def __repr__(self) -> str:
        return (
            f"<ExportResult: {self.counts['images']} images of {self.counts['exams']} exams in "
            f"{self.folder}; {len(self.left_out)} left out, {len(self.errors)} of them errors>"
        )


@documented(ExportOptions)
def export(
    paths: TableLike | Iterable[TableLike],
    *,
    layout: Literal["png", "nyu", "mirai"] = "png",
    force: bool = False,
    output_dir: PathLike = Path("outputs/export"),
    overwrite: bool = False,
) -> ExportResult:
    """Write 16-bit PNGs and their table, for a model that needs an environment of its own.

    An image that cannot be written raises no error: `left_out` gives the reason.

    Raises:
        InputError: An option or a table cannot be used, or no image was written.
    """
    with options_from(ExportOptions, dict(locals())) as options:
        done = workflow.export(options)
    folder = options.output_dir.absolute()
    return ExportResult(
        folder,
        {done.table.stem: done.table.absolute()},
        done.model_input and done.model_input.absolute(),
        {"images": done.images, "exams": done.exams},
        read_listing(folder / workflow.LEFT_OUT, ["path", "status", "reason"]),
    )
