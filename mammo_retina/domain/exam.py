"""Grouping images into patients, exams and breasts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from mammo_retina.domain.grouping import exam_places, patient_ids, with_sources
from mammo_retina.domain.identity import STANDARD_VIEWS, ImageIdentity
from mammo_retina.domain.ids import loose_id


class Identified(Protocol):
    """Any record of an image: listed, annotated or analysed."""

    @property
    def path(self) -> Path: ...

    @property
    def identity(self) -> ImageIdentity: ...


Image = TypeVar("Image", bound=Identified, covariant=True)


@dataclass(frozen=True, slots=True)
class ImageFile:
    """An image that is yet to be analysed."""

    path: Path
    identity: ImageIdentity


@dataclass(frozen=True, slots=True)
class Breast(Generic[Image]):
    """An exam's images of one side. An image whose side is unknown is a breast of its own."""

    side: str
    images: tuple[Image, ...]


@dataclass(frozen=True)
class Exam(Generic[Image]):
    """One visit of one patient. `stray` is an unreadable file that could be a view it lacks."""

    images: tuple[Image, ...]
    stray: Path | None = None

    @cached_property
    def identity(self) -> ImageIdentity:
        """The patient and the study that the images share."""
        return ImageIdentity.of_exam(image.identity for image in self.images)

    @property
    def breasts(self) -> list[Breast[Image]]:
        """The right breast, the left one, and then each image of unknown side."""
        of_side = defaultdict(list)
        for image in self.images:
            of_side[image.identity.side].append(image)
        known = [Breast(side, tuple(of_side[side])) for side in "RL" if side in of_side]
        return known + [Breast("", (image,)) for image in of_side[""]]


def patient_name(image: Identified) -> str:
    """The patient's ID or, without one, whatever else the views of her exam share."""
    known = image.identity
    number = f" #{known.person_number}" if known.person_number else ""
    return known.patient_id or stand_in(image) + number


def patients_of(images: Sequence[Identified]) -> list[str]:
    """A key for each image, equal where the patient is the same.

    An ID is one patient, whatever her names. Without an ID, each exam counts as a patient.
    """
    identities = [image.identity for image in images]
    return with_sources(_names(images, patient_ids(identities), patient_name), identities)


def possible_patients(images: Sequence[Identified]) -> list[str]:
    """As `patients_of`, but doubt joins: for dividing sets, and for whom a model has seen.

    All spellings of an ID, such as 007 and 7, are one key. So is a study without an ID, whatever
    names its images bear.
    """
    identities = [replace(image.identity, person_number=0) for image in images]
    ids, spellings = patient_ids(identities), dict[str, str]()
    for patient in sorted(set(ids)):
        spellings.setdefault(loose_id(patient), patient)
    names = _names(images, [spellings[loose_id(patient)] for patient in ids], stand_in)
    return with_sources(names, identities)


def group_into_exams(images: Iterable[Image]) -> list[Exam[Image]]:
    """Exams in the order of their first images, by the rule of `grouping.exam_places`."""
    listed = list(images)
    exams = exam_places([image.identity for image in listed])
    return [Exam(tuple(listed[place] for place in places)) for places in exams]


def stand_in(image: Identified) -> str:
    """What an image without a patient ID is known by."""
    known = image.identity
    return known.study_id or known.accession or known.name_stem or str(image.path)


def _names(
    images: Sequence[Identified], ids: Sequence[str], name_of: Callable[[Identified], str]
) -> list[str]:
    """The `ids`, with one name for all the images of each exam that has none."""
    names = list(ids)
    unnamed = [place for place, patient in enumerate(ids) if not patient]
    for exam in exam_places([images[place].identity for place in unnamed]):
        name = min(name_of(images[unnamed[n]]) for n in exam)
        for n in exam:
            names[unnamed[n]] = name
    return names


def studies_of_strays(
    strays: Sequence[Identified], images: Iterable[Identified]
) -> dict[Path, ImageIdentity]:
    """For files too damaged to name their study, the only one that each can be of, if there is one.

    That study then counts a failed view, instead of passing for whole.
    """
    return {
        stray.path: stray.identity.or_else(studies[0])
        for stray, studies in possible_studies(strays, images)
        if len(studies) == 1
    }


def possible_studies(
    strays: Sequence[Identified], images: Iterable[Identified]
) -> Iterator[tuple[Identified, list[ImageIdentity]]]:
    """Each file that does not name its study, and the studies that may have lost it.

    They are sought in the nearest folder that has any study, and must fit what else is known of
    the file. If several do, only those count that lack a standard view which it could be.
    """
    strays = [stray for stray in strays if not stray.identity.study_id]
    around = {folder for stray in strays for folder in stray.path.parents}
    studies: dict[Path, dict[int, ImageIdentity]] = defaultdict(dict)
    views = {}
    exams = group_into_exams(image for image in images if image.identity.study_id) if strays else []
    for key, exam in enumerate(exams):
        study = replace(exam.identity, name_stem="")
        identities = (image.identity for image in exam.images)
        views[key] = {(known.side, known.view) for known in identities if known.is_standard}
        for folder in around.intersection(f for image in exam.images for f in image.path.parents):
            studies[folder][key] = study
    for stray in strays:
        known = stray.identity
        nearest = next((studies[f] for f in stray.path.parents if f in studies), {})
        fitting = [key for key, study in nearest.items() if not study.contradictions(known)]
        if len(fitting) > 1:
            could_be = set(
                product(known.side or "RL", [known.view] if known.view else STANDARD_VIEWS)
            )
            fitting = [key for key in fitting if could_be - views[key]]
        yield stray, [nearest[key] for key in fitting]
