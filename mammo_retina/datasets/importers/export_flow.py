"""Counting what the import of a hospital's export left out or left unlabelled, and why."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.datasets.import_flow import ImportFlow
from mammo_retina.datasets.importers.pacs_export import Export, Instance
from mammo_retina.datasets.importers.records import ImportedImage
from mammo_retina.domain.annotation import has_cancer
from mammo_retina.domain.exam import Exam, ImageFile

NO_ROW = "no row gives its result"


@dataclass(frozen=True)
class Tally:
    """The imported images by their paths, and why each that has no label has none."""

    exams: Sequence[Exam[ImageFile]]
    images: Mapping[Path, ImportedImage]
    reasons: Mapping[Path, str]

    def flow(
        self, export: Export, chosen: Collection[Instance], rows: int, row_exclusions: Iterable[str]
    ) -> ImportFlow:
        """`chosen` are the images that a table named, of which some may have failed since."""
        files = {
            "unsuitable, or not DICOM": len(export.files) - len(export.stand_ins),
            "a copy or a raw twin of another file": len(export.stand_ins) - len(export.kept),
            "no row names it or its exam": len(export.kept) - len(chosen),
            "its boxes or pixels cannot be used": len(chosen) - len(self.images),
        }
        reasons = [[self._reason(b.images) for b in exam.breasts] for exam in self.exams]
        return ImportFlow(
            files=len(export.files),
            files_excluded={reason: count for reason, count in files.items() if count},
            rows=rows,
            rows_excluded=_counted(row_exclusions),
            exams=len(reasons),
            exams_unlabelled=_counted(_telling(of_exam) for of_exam in reasons if all(of_exam)),
            breasts=sum(map(len, reasons)),
            breasts_unlabelled=_counted(r for of_exam in reasons for r in of_exam if r),
        )

    def _reason(self, views: Sequence[ImageFile]) -> str:
        """Why a breast has no label; nothing if it has one."""
        if has_cancer(self.images[view.path].cancer for view in views) is not None:
            return ""
        return _telling(self.reasons[view.path] for view in views if view.path in self.reasons)


def _telling(reasons: Iterable[str]) -> str:
    return next((reason for reason in reasons if reason != NO_ROW), NO_ROW)


def _counted(reasons: Iterable[str]) -> dict[str, int]:
    return dict(Counter(reasons).most_common())
