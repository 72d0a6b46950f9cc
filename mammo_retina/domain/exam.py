"""Grouping images into patients, exams and breasts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from mammo_retina.domain.identity import ImageIdentity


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


@dataclass(frozen=True, slots=True)
class Exam(Generic[Image]):
    """One study of one patient. `stray` is an unreadable file that could be a view it lacks."""

    images: tuple[Image, ...]
    stray: Path | None = None

    @property
    def identity(self) -> ImageIdentity:
        """The patient and the study that the images share."""
        known = reduce(ImageIdentity.or_else, (image.identity for image in self.images))
        return replace(known, side="", view="", modifiers=())

    @property
    def breasts(self) -> list[Breast[Image]]:
        """The right breast, the left one, and then each image of unknown side."""
        of_side = {s: tuple(i for i in self.images if i.identity.side == s) for s in ("R", "L", "")}
        known = [Breast(side, of_side[side]) for side in "RL" if of_side[side]]
        return known + [Breast("", (image,)) for image in of_side[""]]


def patient_name(image: Identified) -> str:
    """The patient's ID or, without one, whatever else the views of her exam share."""
    known = image.identity
    return (
        known.patient_id or known.study_id or known.accession or known.name_stem or str(image.path)
    )


def patients_of(images: Sequence[Identified]) -> list[str]:
    """A key for each image, equal where the patient is the same.

    Equal IDs are two people only if every image with that ID states a source, and these differ.
    """
    names = [patient_name(image) for image in images]
    sources = defaultdict(set)
    for name, image in zip(names, images, strict=True):
        sources[name].add(image.identity.source)
    return [
        f"{name} ({image.identity.source})"
        if len(sources[name]) > 1 and all(sources[name])
        else name
        for name, image in zip(names, images, strict=True)
    ]


def group_into_exams(images: Iterable[Image]) -> list[Exam[Image]]:
    """Exams in the order of their first images.

    An exam is one study of one patient; without a study, one patient's images; and without either,
    the files of a folder whose names differ only in side and view.
    """
    listed = list(images)
    exams = defaultdict(list)
    for patient, image in zip(patients_of(listed), listed, strict=True):
        exams[patient, image.identity.study].append(image)
    return [Exam(tuple(members)) for members in exams.values()]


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
    studies: dict[Path, dict[tuple[str, str], ImageIdentity]] = defaultdict(dict)
    views = defaultdict(set)
    for image in images if strays else ():
        if (known := image.identity).study_id:
            key, study = (known.patient_id, known.study_id), Exam((image,)).identity
            if known.is_standard:
                views[key].add((known.side, known.view))
            for folder in around.intersection(image.path.parents):
                studies[folder].setdefault(key, replace(study, name_stem=""))
    for stray in strays:
        known = stray.identity
        nearest = next((studies[f] for f in stray.path.parents if f in studies), {})
        fitting = [key for key, study in nearest.items() if not study.contradictions(known)]
        if len(fitting) > 1:
            could_be = set(
                product(known.side or "RL", [known.view] if known.view else ["CC", "MLO"])
            )
            fitting = [key for key in fitting if could_be - views[key]]
        yield stray, [nearest[key] for key in fitting]
