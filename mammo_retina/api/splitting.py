"""`mammo_retina.split`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mammo_retina.api.arguments import PathLike, TableLike, documented, options_from
from mammo_retina.api.frames import WrittenTables
from mammo_retina.options.data import SplitOptions
from mammo_retina.workflows import split as workflow


@dataclass(frozen=True, repr=False, eq=False)
class SplitResult(WrittenTables):
    """What `split` wrote. Its `tables` are `train`, `val` and `test`, or `fold-1-train` and so on.

    Attributes:
        summary: A row for each set or fold, with its images, boxes and patients, and its number
            of patients with each value of the balanced columns.
    """

    summary: pd.DataFrame

    def __repr__(self) -> str:
        return f"<SplitResult in {self.folder}>\n{self.summary.to_string()}"


@documented(SplitOptions)
def split(
    annotations: TableLike,
    *,
    add: TableLike | Sequence[TableLike] = (),
    val: float | None = None,
    test: float | None = None,
    folds: int | None = None,
    balance: str | Sequence[str] | None = None,
    seed: int = 0,
    output_dir: PathLike = Path("outputs/split"),
    overwrite: bool = False,
) -> SplitResult:
    """Write sets or folds that share no patient and no identical image.

    Raises:
        InputError: An option or a table cannot be used, or `output_dir` holds a different split.
    """
    with options_from(SplitOptions, dict(locals())) as options:
        done = workflow.split(options)
    summary = pd.DataFrame(list(map(_counts, done.sets.values())), index=list(done.sets))
    return SplitResult(
        options.output_dir.absolute(),
        {table.stem: table.absolute() for table in done.tables},
        summary.fillna(0).astype(int),
    )


def _counts(one: workflow.SetSummary) -> dict[str, int]:
    return {"images": one.images, "boxes": one.boxes, "patients": one.patients} | {
        f"{column} {value}": count
        for column, counts in one.values.items()
        for value, count in sorted(counts.items())
        if value
    }
