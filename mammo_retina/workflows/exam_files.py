"""The files that a run writes for each exam, beside its rows in the tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.digests import digest_of
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.result import ExamResult
from mammo_retina.imaging.outline import outline_mask
from mammo_retina.imaging.pictures import save_mask
from mammo_retina.inference.loading import Needs
from mammo_retina.inference.model import ModelDescription
from mammo_retina.inference.predictor import Analysis
from mammo_retina.inference.store import StoredExam
from mammo_retina.reporting.overlays import OverlayWriter, PictureNames

MASKS, DICOM = "masks", "dicom"


@dataclass(frozen=True)
class ExamFiles:
    """Writes an exam's files. It pickles, so that a worker can do so while it has the pixels.

    Attributes:
        inspections: Also keep each image's `Inspection` with the result.
    """

    model: ModelDescription
    folder: Path = Path()
    overlays: PictureNames | None = None
    masks: PictureNames | None = None
    measurement_report: bool = False
    cad_sr: bool = False
    previews: bool = False
    small_previews: bool = False
    inspections: bool = False

    @property
    def needs(self) -> Needs:
        return Needs(thumbnail=bool(self.overlays), inspection=self.inspections)

    def digest(self, exam: Exam[Identified]) -> str:
        """Changes with whatever decides which files an exam gets, where, and with which truth."""
        places = [names and names(exam.images[0].path) for names in (self.overlays, self.masks)]
        kinds = self.measurement_report, self.cad_sr, self.previews, self.inspections
        truth = [i.boxes.tolist() for i in exam.images if isinstance(i, AnnotatedImage)]
        return digest_of((places, kinds, truth))[:16]

    def are_written(self, exam: Exam[Identified], stored: StoredExam) -> bool:
        is_whole = not stored.output_errors and all(file.exists() for file in stored.files)
        return is_whole and stored.outputs == self.digest(exam)

    def __call__(self, analysis: Analysis) -> StoredExam:
        result = analysis.result
        files = OverlayWriter(self.overlays)(analysis) if self.overlays else []
        files += self._write_masks(result)
        errors = {}
        not_dicom = 0
        if self.measurement_report or self.cad_sr:
            # The DICOM libraries take longer to import than an exam takes to analyse.
            from mammo_retina.reporting.dicom.results import write_dicom_results

            dicom = write_dicom_results(
                result,
                self.folder / DICOM,
                self.model,
                measurement_report=self.measurement_report,
                cad_sr=self.cad_sr,
            )
            files, errors = files + dicom.written, dicom.failed
            not_dicom = len(dicom.not_dicom)
        if self.previews:
            from mammo_retina.reporting.review.report import write_previews

            write_previews(self.folder, result, small=self.small_previews)
        return StoredExam(
            result,
            self.digest(analysis.exam),
            tuple(files),
            tuple(errors.items()),
            not_dicom,
            tuple(analysis.inspections.items()),
        )

    def _write_masks(self, result: ExamResult) -> Iterator[Path]:
        for image in result.images:
            for number, mark in enumerate(result.shown(image), start=1):
                if self.masks and mark.outline and image.size:
                    file = self.masks.numbered(image.path, number)
                    save_mask(file, outline_mask(mark.outline, image.size))
                    yield file
