"""The last step of listing images, which needs all of them at once: who is who, and which visit."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from mammo_retina.datasets.layout import ALIASES
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import Breast, Identified, ImageFile, group_into_exams
from mammo_retina.domain.grouping import person_numbers
from mammo_retina.domain.identity import STANDARD_VIEWS
from mammo_retina.domain.ids import source_key
from mammo_retina.domain.person import Person, people_among
from mammo_retina.errors import InputError, some_of

log = logging.getLogger(__name__)

Listed = TypeVar("Listed", ImageFile, AnnotatedImage)
Cells = Mapping[str, str]
# How many images of a breast it takes.
TWO_VISITS = 2 * len(STANDARD_VIEWS)


def told_apart(images: Sequence[Listed]) -> list[Listed]:
    """Number the women who share an ID or a study, and spell each source as it first appears.

    Names and birth dates are never stored, so the numbers keep the women apart in the results.
    """
    numbers = person_numbers([image.identity for image in images])
    spellings: dict[str, str] = {}
    settled, shared = [], _ids_of_several_people(images)
    for image, number in zip(images, numbers, strict=True):
        known = image.identity
        source = known.source and spellings.setdefault(source_key(known.source), known.source)
        if number and not known.person_number:
            shared.add(known.patient_id or known.study or known.name_stem)
        is_changed = (number, source) != (known.person_number, known.source)
        settled.append(
            replace(image, identity=replace(known, person_number=number, source=source))
            if is_changed
            else image
        )
    if shared:
        log.warning(
            f"{len(shared):,} patient ID(s) or studies have images with different names or birth "
            f"dates, which are put in separate exams: {some_of(sorted(shared))}"
        )
    return settled


def _ids_of_several_people(images: Sequence[Identified]) -> set[str]:
    """Also across visits, where it may be a corrected name, or an ID that was given to everyone."""
    persons: dict[tuple[str, str], list[Person]] = defaultdict(list)
    for known in (image.identity for image in images):
        if known.patient_id and known.person:
            persons[known.patient_id, source_key(known.source)].append(known.person)
    return {patient for (patient, _), hers in persons.items() if any(people_among(hers))}


def refuse_unnamed_visits(
    table: Path, images: Sequence[Identified], rows: Mapping[Path, Cells]
) -> None:
    """Raise `InputError` if there is no study, but another column tells visits apart."""
    unnamed = [image for image in images if not image.identity.study]
    per_breast = Counter((image.identity.patient_id, image.identity.side) for image in unnamed)
    if max(per_breast.values(), default=0) < TWO_VISITS:
        return
    for exam in group_into_exams(unnamed):
        for breast in exam.breasts:
            if columns := _dividing_columns(breast, rows):
                raise InputError(
                    f"{table} names no study, but its column {' or '.join(columns)} divides a "
                    f"breast's images into visits, each with its own CC and MLO, as for "
                    f"{breast.images[0].path.name}. Name that column study_id or, if they are one "
                    "exam, add a study_id that says so"
                )


def _dividing_columns(breast: Breast[Identified], rows: Mapping[Path, Cells]) -> list[str]:
    images = [i for i in breast.images if i.identity.is_standard and i.path in rows]
    if len(images) < TWO_VISITS:
        return []
    views: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for image in images:
        for column, cell in rows[image.path].items():
            if cell and column not in ALIASES:
                views[column][cell].add(image.identity.view)
    return [
        column
        for column, of_value in views.items()
        if sum(found >= STANDARD_VIEWS for found in of_value.values()) > 1
    ]
