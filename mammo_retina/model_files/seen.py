"""Which patients and images a model has seen, kept in its own file as salted digests and
the images' fingerprints.

These cannot be turned back into an ID, a path or a picture. They do answer "was this one
used?" for whoever holds the file, which is their purpose, so IDs that are short enough to try one
by one can be recovered. A slow hash only raises the price of that; pseudonyms remove the risk.
"""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec

from mammo_retina.datasets.table import read_table
from mammo_retina.domain.exam import Identified, ImageFile, patient_name, patients_of
from mammo_retina.domain.identity import ImageIdentity, identify
from mammo_retina.errors import InputError
from mammo_retina.imaging.copies import ImageKey, image_keys, look_alikes
from mammo_retina.model_files.manifest import read_provenance

# The record's key in a manifest's provenance.
SEEN = "seen"
# Release 0.1 listed the training images in this file, beside the model.
TRAINED_ON = "trained_on.csv"
# Its bundled models, and all that descend from them, are known by these counts of training data.
_CBIS_DDSM_COUNTS = (
    {"images": 1085, "lesions": 1164, "patients": 607},
    {"images": 1033, "lesions": 1108, "patients": 590},
)
_CBIS_DDSM_RECORD = Path(__file__).parent / "bundled" / "cbis_ddsm_seen.json"
_DIGEST_BYTES = 8


class Exposure(StrEnum):
    """What a model had to do with a patient."""

    TRAINING = "training"
    # It picked the epoch, the calibration or the threshold.
    VALIDATION = "validation"
    UNSEEN = "unseen"


@dataclass(frozen=True)
class SeenSet:
    """The images of one source that one run used in one way. `source` is a digest, or empty."""

    exposure: Exposure
    salt: str
    source: str
    patients: tuple[str, ...]
    images: tuple[str, ...]
    # By which an altered copy is known. Models before format version 3 have none.
    fingerprints: tuple[str, ...] = ()


@dataclass(frozen=True)
class SeenRecord:
    """All that a model and its ancestors have seen.

    `listed` holds the rows of a `trained_on.csv`, which become digests when the record is stored.
    """

    sets: tuple[SeenSet, ...] = ()
    listed: tuple[ImageFile, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.sets or self.listed)

    def __or__(self, other: "SeenRecord") -> "SeenRecord":
        return SeenRecord(
            tuple(dict.fromkeys(self.sets + other.sets)),
            tuple(dict.fromkeys(self.listed + other.listed)),
        )

    def exposures(self, images: Sequence[Identified]) -> list[Exposure]:
        """For each image, the closest that the model came to its patient.

        A patient is known by her ID or by a copy of any of her images. Equal IDs are two
        people only where both tables state different sources. Every image is decoded.
        """
        found = [Exposure.UNSEEN] * len(images)
        index = _Index(images)
        patients = patients_of(images)
        for exposure in (Exposure.VALIDATION, Exposure.TRAINING):
            known = self._known(index, exposure)
            seen = {p for p, *how in zip(patients, *known, strict=True) if any(how)}
            found = [exposure if p in seen else e for p, e in zip(patients, found, strict=True)]
        return found

    def seen_among(self, images: Sequence[Identified]) -> dict[Path, Exposure]:
        """The `exposures` of those images whose patients the model has seen."""
        exposures = zip(images, self.exposures(images), strict=True)
        return {image.path: how for image, how in exposures if how is not Exposure.UNSEEN}

    def adding(
        self, training: Sequence[Identified], validation: Sequence[Identified] = ()
    ) -> "SeenRecord":
        """This record and a new run's images. Those that it holds already add nothing."""
        salt = secrets.token_hex(16)
        record = SeenRecord(self.sets)
        for exposure, images in (
            (Exposure.TRAINING, [*self.listed, *training]),
            (Exposure.VALIDATION, validation),
        ):
            index = _Index(images)
            by_source = defaultdict(list)
            for place, new in enumerate(record._lacks(index, exposure)):
                if new:
                    by_source[images[place].identity.source].append(place)
            record |= SeenRecord(
                tuple(index.seen_set(places, exposure, salt) for places in by_source.values())
            )
        return record

    def stored_in(self, provenance: Mapping[str, Any]) -> dict[str, Any]:
        """A model's provenance with this record in it."""
        sets = self.adding(()).sets if self.listed else self.sets
        return {**provenance, SEEN: msgspec.to_builtins(sets)}

    def _known(self, index: "_Index", exposure: Exposure) -> list[list[bool]]:
        """Each way of knowing an image gives a list with an answer for every image."""
        ways = (index.has_patient, index.has_pixels, index.has_look)
        known = [way(each) for each in self.sets if each.exposure is exposure for way in ways]
        if exposure is Exposure.TRAINING and self.listed:
            names = {name for row in self.listed for name in (patient_name(row), row.path)}
            known.append([not names.isdisjoint((patient_name(i), i.path)) for i in index.images])
        return known

    def _lacks(self, index: "_Index", exposure: Exposure) -> list[bool]:
        lacking = [True] * len(index.images)
        for seen_set in (seen_set for seen_set in self.sets if seen_set.exposure is exposure):
            looks = zip(index.keys, index.has_look(seen_set), strict=True)
            has_look = [is_known or not key.fingerprint for key, is_known in looks]
            ways = index.has_patient(seen_set), index.has_pixels(seen_set), has_look
            lacking = [new and not all(held) for new, *held in zip(lacking, *ways, strict=True)]
        return lacking


def read_seen(model: Path) -> SeenRecord:
    """The record of a `.keras` or `.onnx` model. It is empty if nothing is known."""
    provenance = read_provenance(model)
    if SEEN in provenance:
        try:
            return SeenRecord(msgspec.convert(provenance[SEEN], tuple[SeenSet, ...]))
        except msgspec.ValidationError as error:
            raise InputError(f"{model} has a damaged record of its patients: {error}") from error
    sets: tuple[SeenSet, ...] = ()
    if any(run.get("training_data") in _CBIS_DDSM_COUNTS for run in _lineage(provenance)):
        sets = first_release_seen().sets
    return SeenRecord(sets, _listed_in(model.with_name(TRAINED_ON)))


def first_release_seen() -> SeenRecord:
    """The record of the models that release 0.1 bundled."""
    return SeenRecord(msgspec.json.decode(_CBIS_DDSM_RECORD.read_bytes(), type=tuple[SeenSet, ...]))


def without_seen(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """For nesting in a descendant's provenance, whose own record holds the same."""
    return {key: value for key, value in provenance.items() if key != SEEN}


class _Index:
    """The digests of some images, each computed only when it is first needed."""

    def __init__(self, images: Sequence[Identified]) -> None:
        self.images = images
        self._patient_digest = cache(_slow_digest)

    @cached_property
    def keys(self) -> list[ImageKey]:
        """An image that cannot be read has an empty one, and can still be known by its patient."""
        return image_keys([image.path for image in self.images])

    def has_patient(self, seen_set: SeenSet) -> list[bool]:
        patients = set(seen_set.patients)
        return [
            _may_share_patients(image.identity, seen_set)
            and self._patient_digest(patient_name(image), seen_set.salt) in patients
            for image in self.images
        ]

    def has_pixels(self, seen_set: SeenSet) -> list[bool]:
        images = set(seen_set.images)
        return [_digest(key.digest, seen_set.salt) in images for key in self.keys]

    def has_look(self, seen_set: SeenSet) -> list[bool]:
        ours = [key.fingerprint for key in self.keys]
        known = {place for place, _ in look_alikes(ours, seen_set.fingerprints)}
        return [place in known for place in range(len(self.images))]

    def seen_set(self, places: Sequence[int], exposure: Exposure, salt: str) -> SeenSet:
        """Sorted, so that the order does not link a patient to her images or to a table's rows."""
        names = {patient_name(self.images[place]) for place in places}
        keys = [self.keys[place] for place in places]
        return SeenSet(
            exposure,
            salt,
            _digest(self.images[places[0]].identity.source.casefold(), salt),
            tuple(sorted(self._patient_digest(name, salt) for name in names)),
            tuple(sorted({_digest(key.digest, salt) for key in keys if key.digest})),
            tuple(sorted({key.fingerprint for key in keys if key.fingerprint})),
        )


def _may_share_patients(identity: ImageIdentity, seen_set: SeenSet) -> bool:
    source = _digest(identity.source.casefold(), seen_set.salt)
    return source == seen_set.source or not (source and seen_set.source)


def _digest(text: str, salt: str) -> str:
    keyed = hashlib.blake2b(_as_bytes(text), key=salt.encode(), digest_size=_DIGEST_BYTES)
    return text and keyed.hexdigest()


def _slow_digest(text: str, salt: str) -> str:
    """About half a millisecond, since an ID can be guessed where pixels cannot."""
    return hashlib.scrypt(
        _as_bytes(text), salt=salt.encode(), n=256, r=8, p=1, dklen=_DIGEST_BYTES
    ).hex()


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _lineage(provenance: object) -> Iterator[dict[str, Any]]:
    if isinstance(provenance, dict):
        yield provenance
        parents: Iterable[object] = provenance.get("average_of") or [provenance.get("started_from")]
        for parent in parents:
            yield from _lineage(parent)


def _listed_in(table: Path) -> tuple[ImageFile, ...]:
    rows = read_table(table, ("patient_id", "path")).rows if table.exists() else []
    return tuple(
        ImageFile(Path(row["path"]), identify(Path(row["path"]), ImageIdentity(row["patient_id"])))
        for row in rows
    )
