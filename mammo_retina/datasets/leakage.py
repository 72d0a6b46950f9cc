"""What must not be divided between sets: a patient's images, and copies of one image."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from mammo_retina.domain.exam import Identified, possible_patients
from mammo_retina.errors import some_of
from mammo_retina.imaging.copies import altered_copies, image_keys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Overlap:
    """The patients that two sets share, and pairs of identical images that have other patients."""

    patients: list[str]
    copies: list[tuple[Path, Path]]

    def __bool__(self) -> bool:
        return bool(self.patients or self.copies)

    def __str__(self) -> str:
        """Such as `2 patient(s) (a, b) and 1 identical image(s) (c.png = d.png)`."""
        pairs = [f"{first.name} = {second.name}" for first, second in self.copies]
        parts = (("patient(s)", self.patients), ("identical image(s)", pairs))
        return " and ".join(f"{len(of):,} {what} ({some_of(of)})" for what, of in parts if of)


def leakage_groups(images: Sequence[Identified]) -> list[str]:
    """A key for each image, equal for those that belong in one set, whatever their order.

    Patients who share a copy of an image are one group, named after the first of them.
    """
    patients = possible_patients(images)
    linked = DisjointSet(patients)
    owners: dict[str, str] = {}
    for patient, digest in zip(patients, _digests(images), strict=True):
        linked.merge(owners.setdefault(digest, patient), patient)
    for group in _with_look_alikes(images, patients):
        for patient in group:
            linked.merge(min(group), patient)
    names = {
        patient: first for group in linked.subsets() for first in [min(group)] for patient in group
    }
    return [names[patient] for patient in patients]


def overlap(first: Sequence[Identified], second: Sequence[Identified]) -> Overlap:
    """What would leak if a model learnt from one set and was scored on the other."""
    images = [*first, *second]
    records = list(zip(images, possible_patients(images), _digests(images), strict=True))
    ours, theirs = records[: len(first)], records[len(first) :]
    shared = {patient for _, patient, _ in ours} & {patient for _, patient, _ in theirs}
    originals = {digest: image.path for image, _, digest in ours}
    copies = [
        (originals[digest], image.path)
        for image, patient, digest in theirs
        if digest in originals and patient not in shared
    ]
    return Overlap(sorted(shared), copies)


def sharing_a_picture(images: Sequence[Identified], others: Sequence[Identified]) -> set[Path]:
    """Those of `images` whose patient shares a picture, however altered, with one of `others`."""
    groups = leakage_groups([*images, *others])
    taken = set(groups[len(images) :])
    return {image.path for image, group in zip(images, groups, strict=False) if group in taken}


def _with_look_alikes(images: Sequence[Identified], patients: Sequence[str]) -> list[set[str]]:
    """Groups of patients whose images include trimmed, turned, resized or retouched copies."""
    keys = image_keys([image.path for image in images])
    linked = DisjointSet(patients)
    for i, j in altered_copies(keys, keys):
        linked.merge(patients[i], patients[j])
    groups: list[set[str]] = linked.subsets()
    if len(groups) == 1 and len(linked) > 2:
        # Only a test pattern or a simulation is one picture throughout.
        log.warning("all these patients have the same picture, so no score on them is honest")
        return []
    return groups


def _digests(images: Sequence[Identified]) -> list[str]:
    """A file that is absent or unreadable is a copy of nothing."""
    keys = image_keys([image.path for image in images])
    return [key.digest or str(image.path) for key, image in zip(keys, images, strict=True)]
