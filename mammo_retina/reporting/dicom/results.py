"""Write an exam's result as DICOM objects, each under the study of its source."""

import itertools
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydicom import Dataset, uid

from mammo_retina.digests import digest_of
from mammo_retina.domain.identity import VIEWS
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.imaging.formats import Format, format_of
from mammo_retina.inference.model import ModelDescription
from mammo_retina.reporting.dicom.cad_report import cad_report
from mammo_retina.reporting.dicom.content import (
    ReportedView,
    StudyContent,
    numbered_marks,
    view_label,
)
from mammo_retina.reporting.dicom.measurement_report import measurement_report as tid_1500_report
from mammo_retina.reporting.dicom.presentation_state import presentation_state
from mammo_retina.reporting.dicom.segmentation import segmentation
from mammo_retina.reporting.dicom.series import assign_uids, save
from mammo_retina.reporting.dicom.source import Source, read_source

REPORT_NAME, CAD_REPORT_NAME = "report.dcm", "cad.dcm"
_OUR_FILES = (REPORT_NAME, CAD_REPORT_NAME, "marks-[0-9]*.dcm", "outlines-[0-9]*.dcm")


@dataclass
class DicomFiles:
    """`not_dicom` are analysed images in other formats. `failed` gives each image's cause."""

    written: list[Path] = field(default_factory=list)
    not_dicom: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)

    @contextmanager
    def recording_failure(self, *images: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # An odd header surfaces as any of a dozen types.
            cause = str(error) if isinstance(error, InputError | OSError) else repr(error)
            self.failed |= dict.fromkeys(images, f"DICOM output failed: {cause}")


def write_dicom_results(
    result: ExamResult,
    folder: Path,
    model: ModelDescription,
    *,
    measurement_report: bool,
    cad_sr: bool,
    replaces: Sequence[Dataset] = (),
    sources: Mapping[Path, Source | None] | None = None,
) -> DicomFiles:
    """Write a subfolder for each DICOM study in the exam, replacing our earlier files in it.

    Failures are returned, not raised.

    Args:
        result: The exam, with its failed and unsuitable views.
        folder: Where the studies' subfolders go.
        model: What made the result.
        measurement_report: Write a TID 1500 report, presentation states and any segmentations.
        cad_sr: Write a Mammography CAD SR.
        replaces: The class, instance, series and study UIDs of reports that these supersede.
        sources: Each image's source, for a caller that has read them and may not have the files.
    """
    files = DicomFiles()
    with warnings.catch_warnings():
        # These are about the source's values, which we mend or keep on purpose.
        warnings.filterwarnings("ignore", category=UserWarning, module="pydicom|highdicom")
        referred_to = _without_repeats(result.images)
        if sources is None:
            sources = {
                image.path: _source(
                    image,
                    files,
                    with_voi=measurement_report and bool(result.shown(image)),
                )
                for image in referred_to
            }
        sources = {image.path: sources[image.path] for image in referred_to}
        for study in _studies(result, sources, model, files):
            with files.recording_failure(*(view.result.path for view in study.views)):
                objects: dict[str, Dataset] = {}
                if measurement_report:
                    earlier = _earlier(replaces, study, uid.ComprehensiveSRStorage)
                    objects[REPORT_NAME] = tid_1500_report(study, earlier)
                    objects |= _image_objects(study, files)
                if cad_sr:
                    earlier = _earlier(replaces, study, uid.MammographyCADSRStorage)
                    objects[CAD_REPORT_NAME] = cad_report(study, earlier)
                _assign_uids(objects, model)
                _save_all(objects, folder / _folder_name(study), files)
    return files


def _without_repeats(images: Sequence[ImageResult]) -> list[ImageResult]:
    """Of a study's unsuitable images that are alike, such as a volume's slices, only the first."""
    firsts: dict[object, ImageResult] = {}
    for image in images:
        alike = image.identity.study_id, view_label(image.identity), image.reason
        firsts.setdefault(alike if image.status is Status.UNSUITABLE else image.path, image)
    return list(firsts.values())


def _studies(
    result: ExamResult,
    sources: Mapping[Path, Source | None],
    model: ModelDescription,
    files: DicomFiles,
) -> list[StudyContent]:
    """Sort the views by the study that an archive files them under.

    An analysed view whose marks cannot be written counts as failed, so that it never looks clear.
    """
    images: list[ImageResult] = []
    studies: dict[tuple[str, str], dict[str, ReportedView]] = defaultdict(dict)
    numbers = itertools.count(1)
    for image in sorted(result.images, key=lambda image: _place(image, sources.get(image.path))):
        if source := sources.get(image.path):
            views, instance = studies[source.study_key], source.completed.SOPInstanceUID
            if instance in views and _are_copies(views[instance].result, image):
                continue
            marks = []
            with files.recording_failure(image.path):
                if instance in views and image.analysed:
                    raise InputError(
                        f"{image.path} differs from {views[instance].result.path} but has its "
                        "SOPInstanceUID, so a viewer could not tell whose marks are whose"
                    )
                marks = numbered_marks(source, result.shown(image), numbers, model)
            views.setdefault(instance, ReportedView(_as_written(image, files), source, marks))
        images.append(_as_written(image, files))
    exam = replace(result, images=tuple(images))
    return [StudyContent(exam, list(views.values()), model) for views in studies.values()]


def _source(image: ImageResult, files: DicomFiles, with_voi: bool) -> Source | None:
    if not image.analysed:
        # Its reason is already known. Without a study, it is only mentioned in its exam's reports.
        with suppress(InputError, OSError):
            source = read_source(image.path, analysed=False)
            return source if source.has_study else None
        return None
    with files.recording_failure(image.path):
        if format_of(image.path) is Format.DICOM:
            return read_source(image.path, analysed=True, with_voi=with_voi)
        files.not_dicom.append(image.path)
    return None


def _place(image: ImageResult, source: Source | None) -> tuple[object, ...]:
    """The hanging order. It does not depend on file names, and so neither do the UIDs."""
    known = image.identity
    view = VIEWS.index(known.view) if known.view in VIEWS else len(VIEWS)
    instance = source.completed.SOPInstanceUID if source else ""
    return not image.analysed, ("R", "L", "").index(known.side), known.modifiers, view, instance


def _are_copies(one: ImageResult, other: ImageResult) -> bool:
    first, second = (
        (i.status, i.identity.side, i.identity.view, [(c.box, c.score) for c in i.candidates])
        for i in (one, other)
    )
    return first == second


def _as_written(image: ImageResult, files: DicomFiles) -> ImageResult:
    if image.path not in files.failed:
        return image
    return ImageResult(image.path, image.identity, Status.FAILED, files.failed[image.path])


def _earlier(reports: Sequence[Dataset], study: StudyContent, kind: str) -> list[Dataset]:
    wanted = kind, study.views[0].source.completed.StudyInstanceUID
    return [report for report in reports if (report.SOPClassUID, report.StudyInstanceUID) == wanted]


def _image_objects(study: StudyContent, files: DicomFiles) -> dict[str, Dataset]:
    objects: dict[str, Dataset] = {}
    for number, view in enumerate((view for view in study.views if view.marks), start=1):
        with files.recording_failure(view.result.path):
            name = f"{number}-{_plain(view.result.path.name.removesuffix('.dcm'))}.dcm"
            objects[f"marks-{name}"] = presentation_state(view, number)
            if any(mark.detection.outline for mark in view.marks):
                objects[f"outlines-{name}"] = segmentation(view, number)
    return objects


def _assign_uids(objects: dict[str, Dataset], model: ModelDescription) -> None:
    series = defaultdict(list)
    for instance in objects.values():
        series[instance.SeriesNumber].append(instance)
    for members in series.values():
        assign_uids(members, model.digest)


def _save_all(objects: dict[str, Dataset], folder: Path, files: DicomFiles) -> None:
    for name, instance in objects.items():
        save(instance, folder / name)
    # Only now, so that no caller takes a part of a study's objects for the whole.
    files.written += (folder / name for name in objects)
    for path in [path for pattern in _OUR_FILES for path in folder.glob(pattern)]:
        if path.name not in objects:
            path.unlink()


def _folder_name(study: StudyContent) -> str:
    """The study's UID, or the file's name if it has none, and a digest that keeps it unique.

    A table can divide one DICOM study between exams, so the exam is part of the digest.
    """
    source, exam = study.views[0].source, study.exam.identity
    known_as = source.completed.StudyInstanceUID if source.has_study else source.path.stem
    key: tuple[str, ...] = (*source.study_key, exam.patient_id, exam.study, exam.source)
    key += (str(exam.person_number),) if exam.person_number else ()
    return f"{_plain(known_as)}_{digest_of(key)[:10]}"


def _plain(name: str) -> str:
    """Part of a file name that is safe, and not hidden, on any system."""
    return re.sub(r"[^A-Za-z0-9.-]+", "_", name).lstrip(".-")[:64]
