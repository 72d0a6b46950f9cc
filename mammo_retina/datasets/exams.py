"""Listing the exams that a user's files, folders and tables stand for."""

import logging
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mammo_retina.datasets.annotations import Contradictions, read_image_table
from mammo_retina.datasets.listing import refuse_unnamed_visits, told_apart
from mammo_retina.datasets.walking import absolute, files_under
from mammo_retina.domain.exam import Exam, ImageFile, group_into_exams, possible_studies
from mammo_retina.domain.identity import identify
from mammo_retina.imaging.formats import IMAGE_SUFFIXES
from mammo_retina.imaging.reading import NotAnImageError, read_header, read_identity
from mammo_retina.progress import with_progress

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_DICOM_SUFFIXES = ("", ".dcm", ".dicom", ".dic", ".ima", ".img")
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
# Empty files that DICOM media and archives carry.
_HOUSEKEEPING = {"lockfile", "version", "readme", "license", "dicomdir"}


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and not os.path.isdir(path)


def list_exams(
    paths: Sequence[Path], skip_folder: Callable[[Path], bool] = lambda _: False
) -> list[Exam[ImageFile]]:
    """Read the header of every image in these files, folders and tables, and group them.

    In a folder, what is no image is passed over. A file that is named, or that should have been an
    image, is listed even if it cannot be read, so that it is reported as failed.
    """
    images: dict[Path, ImageFile] = {}
    unreadable: list[Path] = []
    for table in filter(is_table, paths):
        contradictions, rows = Contradictions(), read_image_table(table)
        for row in with_progress(list(rows), "reading headers"):
            header = read_identity(row.path)
            contradictions.check(row.path.name, row.identity, header)
            images.setdefault(
                row.path, replace(row, identity=identify(row.path, row.identity, header))
            )
            if not header.study_id and not _is_readable(row.path):
                unreadable.append(row.path)
        contradictions.report(table)
        cells = {image.path: row for image, row in rows.items()}
        refuse_unnamed_visits(table, [images[path] for path in cells], cells)

    walked = [path for path in paths if not is_table(path)]
    named = set(map(absolute, walked))
    files = [file for file in files_under(walked, skip_folder) if file not in images]
    others = []
    for file in with_progress(files, "reading headers", unit="file"):
        try:
            header = read_header(file).identity
        except Exception as error:  # The predictor meets it again, and records the reason.
            if isinstance(error, NotAnImageError) and file not in named:
                others.append(file)
                continue
            header = read_identity(file)
            unreadable.append(file)
        images[file] = ImageFile(file, identify(file, header=header))

    patterns = {_name_pattern(file) for file, image in images.items() if image.identity.study_id}
    damaged_files = [
        file for file in others if patterns and _could_be_damaged_dicom(file, patterns)
    ]
    images |= {file: ImageFile(file, identify(file)) for file in damaged_files}
    if passed_over := len(others) - len(damaged_files):
        log.info("passed over %d file(s) that are no images", passed_over)
    strays = [*damaged_files, *(file for file in unreadable if _has_dicom_name(file, patterns))]
    return _exams_with_strays({i.path: i for i in told_apart(list(images.values()))}, strays)


def _exams_with_strays(
    images: Mapping[Path, ImageFile], strays: Sequence[Path]
) -> list[Exam[ImageFile]]:
    """Assign an unreadable file to its study. If several could own it, mark each as incomplete."""
    placed = {}
    in_doubt: dict[str, Path] = {}
    for stray, studies in possible_studies([images[file] for file in strays], images.values()):
        if len(studies) == 1:
            placed[stray.path] = ImageFile(stray.path, stray.identity.or_else(studies[0]))
        else:
            in_doubt |= {study.study_id: stray.path for study in studies}
    exams = group_into_exams({**images, **placed}.values())
    return (
        [replace(e, stray=in_doubt.get(e.identity.study_id)) for e in exams] if in_doubt else exams
    )


def _is_readable(file: Path) -> bool:
    try:
        read_header(file)
    except Exception:
        return False
    return True


def _name_pattern(file: Path) -> str:
    """Equal for the files that an archive has numbered, such as IM9 and IM10."""
    return re.sub(r"\d[\d.]*", "#", file.name)


def _has_dicom_name(file: Path, dicom_patterns: Collection[str]) -> bool:
    """Archives name a file IM0001, 12.dcm, or by its UID, whose last part looks like a suffix."""
    return (
        file.suffix.lower() in _DICOM_SUFFIXES
        or file.suffix[1:].isdigit()
        or _name_pattern(file) in dicom_patterns
    )


def _could_be_damaged_dicom(file: Path, dicom_patterns: Collection[str]) -> bool:
    """An empty or binary file under a name that an archive would give an image.

    Text counts too if it is numbered as the images are: a failed download leaves an error page.
    """
    is_packed = Path(file.stem).suffix.lower() == ".dcm" and file.suffix.lower() in _PACKED_SUFFIXES
    is_named_so = is_packed or _has_dicom_name(file, dicom_patterns)
    if not is_named_so or file.name.lower() in _HOUSEKEEPING:
        return False
    try:
        with file.open("rb") as content:
            start = content.read(4096)
    except OSError:
        return True
    if start[128:132] == b"DICM" or file.suffix.lower() in IMAGE_SUFFIXES:
        return False
    is_text = start and start.translate(None, bytes(range(32))) == start.translate(None, b"\t\n\r")
    return not is_text or _name_pattern(file) in dicom_patterns
