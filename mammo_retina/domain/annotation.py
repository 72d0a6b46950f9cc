"""What is known to be true of an image."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.domain.boxes import Box, Boxes, as_boxes
from mammo_retina.domain.identity import ImageIdentity


@dataclass(frozen=True, slots=True)
class Lesion:
    """One box of an annotation table. `columns` holds every cell of its row, as text.

    `malignant` is the lesion's own pathology, where that is known. `lesion_id` is equal for one
    lesion in the views of a breast, where the table gives it.
    """

    box: Box
    class_name: str
    birads: int | None
    line: int
    columns: Mapping[str, str]
    malignant: bool | None = None
    lesion_id: str = ""
    # The lines of other rows that give the same box.
    repeats: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class AnnotatedImage:
    """An image and its lesions. `line` and `columns` are those of its first row.

    Attributes:
        ignored: Regions in which a mark is neither a hit nor false, and which teach neither.
        cancer: What the image's own rows say of its breast; None if they do not say.
        label_only: It comes from a label table, which says nothing of where lesions are.
        unboxed_finding: It has a cancer, another finding or BI-RADS 3 to 5, but no box for that.
        damaged: The table says that its file cannot be read.
    """

    path: Path
    lesions: tuple[Lesion, ...]
    identity: ImageIdentity
    density: int | None
    line: int
    columns: Mapping[str, str]
    ignored: tuple[Lesion, ...] = ()
    cancer: bool | None = None
    label_only: bool = False
    unboxed_finding: bool = False
    damaged: bool = False

    @property
    def boxes(self) -> Boxes:
        return as_boxes([lesion.box for lesion in self.lesions])

    @property
    def ignored_boxes(self) -> Boxes:
        return as_boxes([region.box for region in self.ignored])

    @property
    def patient_id(self) -> str:
        return self.identity.patient_id

    @property
    def source(self) -> str:
        """The data set, spelt alike for all its images, or else the name of the table's folder."""
        return self.identity.source or self.columns.get("source", "")

    @property
    def is_fully_boxed(self) -> bool:
        """Whether all that lies outside its boxes may be taught as background."""
        return not (self.label_only or self.unboxed_finding)

    @property
    def is_normal(self) -> bool:
        return self.is_fully_boxed and not (self.lesions or self.ignored)


def has_cancer(labels: Iterable[bool | None]) -> bool | None:
    """For the rows of a breast: True if any says so, None if none says anything, else False."""
    stated = set(labels)
    return True if True in stated else False if False in stated else None


def combined_result(results: Iterable[bool | None]) -> bool | None:
    """Combine a breast's lesions or biopsies: True if any is, False if all are, and else None."""
    found = set(results)
    return True if True in found else False if found == {False} else None
