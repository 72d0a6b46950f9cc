"""What the rows of a sheet make of one image: its breast's label, and its cells in the table."""

from dataclasses import dataclass, field
from datetime import date

from mammo_retina.datasets.importers.biopsy_sheet import SheetRow
from mammo_retina.datasets.importers.sheet_columns import DIAGNOSIS_DATE, IMAGE, RESULT
from mammo_retina.datasets.table import Cell
from mammo_retina.domain.annotation import combined_result


@dataclass(frozen=True)
class Vote:
    """What one row says of one breast in one exam.

    Attributes:
        reason: Why `cancer` is None, where it is.
        describes: The row's other cells, such as the age, are of this exam.
        joined: False for a row that may or may not be of this breast, and so only casts doubt.
        days: From the exam to the diagnosis of the row's cancer.
    """

    row: SheetRow
    cancer: bool | None
    reason: str = ""
    describes: bool = False
    joined: bool = True
    diagnosed: date | None = None
    days: int | None = None


@dataclass
class SheetLabel:
    """The votes on an image's breast. `own_rows` are the rows of this very image."""

    votes: list[Vote] = field(default_factory=list)
    own_rows: list[SheetRow] = field(default_factory=list)

    @property
    def cancer(self) -> bool | None:
        return combined_result(vote.cancer for vote in self.votes)

    @property
    def has_row(self) -> bool:
        return any(vote.joined for vote in self.votes)

    @property
    def waits(self) -> bool:
        """Whether the label map could change it."""
        return self.cancer is None and any(vote.row.unlisted for vote in self.votes)

    @property
    def reason(self) -> str:
        """Why it is unknown."""
        return min(self.votes, key=_weight).reason

    @property
    def density(self) -> int | None:
        return next(filter(None, (row.density for row in self._describing())), None)

    def columns(self) -> dict[str, Cell]:
        cells: dict[str, Cell] = {}
        for row in self._describing():
            cells |= {name: cell for name, cell in row.columns.items() if name not in cells}
        if len(names := {row.image for row in self.own_rows}) == 1:
            cells[IMAGE] = names.pop()
        joined = sorted((vote for vote in self.votes if vote.joined), key=_weight)
        if joined:
            cells[RESULT] = joined[0].row.words
        if dated := [vote for vote in joined if vote.diagnosed]:
            # The cancer that settles the label comes first, and then the nearest.
            first = min(dated, key=lambda vote: (_weight(vote)[:2], abs(vote.days or 0)))
            cells |= {DIAGNOSIS_DATE: str(first.diagnosed), "days_to_diagnosis": first.days}
        return cells

    def _describing(self) -> list[SheetRow]:
        votes = sorted((vote for vote in self.votes if vote.describes), key=_weight)
        own = [vote for vote in votes if vote.row in self.own_rows]
        return [vote.row for vote in own or votes]


def _weight(vote: Vote) -> tuple[bool, ...]:
    """Sorts first the vote that settles the label: a cancer, and else a doubt."""
    return not vote.cancer, vote.cancer is False, not vote.row.unlisted, not vote.describes
