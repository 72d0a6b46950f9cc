"""Joining a sheet's rows to an export's breasts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from mammo_retina.datasets.exam_finding import ExamFinder, NoJoinError, Visit
from mammo_retina.datasets.importers.biopsy_sheet import SheetRow
from mammo_retina.datasets.importers.pacs_export import Instance
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.ids import unless_rounded


@dataclass
class Joined:
    """What became of a sheet's rows.

    Attributes:
        rows: The rows that label each image. An image of a joined exam's other breast has none.
        identities: What the sheet adds to the header of each image of a joined exam.
        unjoined: Why each of the other rows was not used.
        doubts: What to check about rows that were used.
    """

    rows: dict[Instance, list[SheetRow]] = field(default_factory=dict)
    identities: dict[Instance, ImageIdentity] = field(default_factory=dict)
    unjoined: dict[SheetRow, str] = field(default_factory=dict)
    doubts: list[tuple[int, str]] = field(default_factory=list)


def join_sheet(
    rows: Sequence[SheetRow], images: Sequence[Instance], date_order: str | None = None
) -> Joined:
    finder = ExamFinder((row.keys for row in rows), group_into_exams(images), date_order)
    joined = Joined()
    for row in rows:
        try:
            visit = finder.visit_of(row.keys)
            labelled = visit.images_of(row.sides)
        except NoJoinError as reason:
            joined.unjoined[row] = str(reason)
            continue
        days = finder.days(row.keys)
        stated = _stated_identity(row, visit, days)
        for image in visit.images:
            joined.rows.setdefault(image, []).extend([row] if image in labelled else [])
            joined.identities[image] = joined.identities.get(image, stated).or_else(stated)
        joined.doubts += ((row.line, doubt) for doubt in _doubts(row, visit, days))
    return joined


def _stated_identity(row: SheetRow, visit: Visit[Instance], days: Collection[str]) -> ImageIdentity:
    return ImageIdentity(
        patient_id=visit.patient_id,
        study_date=visit.identity.study_date or (min(days) if len(days) == 1 else ""),
        accession=visit.identity.accession or unless_rounded(row.keys.accession),
    )


def _doubts(row: SheetRow, visit: Visit[Instance], days: Collection[str]) -> Iterator[str]:
    if row.cancer and len(row.sides) > 1:
        yield "it is bilateral, so both breasts count as having cancer"
    if days and (dated := visit.identity.study_date) and dated not in days:
        yield f"its date is {row.keys.date}, but the exam that it names is of {dated}"
