"""Which patients and images a model has seen, kept in its own file.

Images are kept as digests and fingerprints, which anybody who has the image can check. An ID could
be guessed, so its digest is sealed with the site's key, which is not in the file.
"""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from mammo_retina.datasets.table import read_table
from mammo_retina.domain.exam import Identified, ImageFile, possible_patients
from mammo_retina.domain.identity import ImageIdentity, identify
from mammo_retina.domain.ids import source_key
from mammo_retina.errors import InputError, some_of
from mammo_retina.model_files.bundled import DIGITAL_SEEN, FILM_SEEN
from mammo_retina.model_files.manifest import read_provenance
from mammo_retina.model_files.seen_set import PUBLIC, ImageIndex, SeenSet, id_spellings
from mammo_retina.model_files.seen_set import Exposure as Exposure
from mammo_retina.model_files.site_key import key_folder, own_key

log = logging.getLogger(__name__)

# The record's key in a manifest's provenance.
SEEN = "seen"
# Release 0.1 listed the training images in this file, beside the model.
TRAINED_ON = "trained_on.csv"
# Its bundled models, and all that descend from them, are known by these counts of training data.
_CBIS_DDSM_COUNTS = (
    {"images": 1085, "lesions": 1164, "patients": 607},
    {"images": 1033, "lesions": 1108, "patients": 590},
)
# Later bundled models, and their descendants, hold sets with these salts, which lack sources and
# breast prints. The files describe the same images in full.
_FULLER_RECORDS = {
    "30b00f98911b2764ce361b0a890efe5f": (FILM_SEEN,),
    "18393af7747f392219c47d1f41fc0ed7": (DIGITAL_SEEN,),
    "0f5b2b4d413d2c9e58a74d4caa5171e5": (DIGITAL_SEEN,),
    "05b3054b465898799419b72a46a04e10": (DIGITAL_SEEN,),
    "60547f389b34f9ff22862341c7be00a8": (FILM_SEEN, DIGITAL_SEEN),
}


@dataclass(frozen=True)
class SeenRecord:
    """All that a model and its ancestors have seen.

    `listed` holds the rows of a `trained_on.csv`, which become digests when the record is stored.
    """

    sets: tuple[SeenSet, ...] = ()
    listed: tuple[ImageFile, ...] = ()

    @classmethod
    def from_json(cls, *files: Path) -> "SeenRecord":
        """The record in files that each hold a list of sets."""
        lists = (msgspec.json.decode(file.read_bytes(), type=list[SeenSet]) for file in files)
        return cls(tuple(each for sets in lists for each in sets))

    def __bool__(self) -> bool:
        return bool(self.sets or self.listed)

    def __or__(self, other: "SeenRecord") -> "SeenRecord":
        return SeenRecord(
            tuple(dict.fromkeys(self.sets + other.sets)),
            tuple(dict.fromkeys(self.listed + other.listed)),
        )

    @property
    def lacks_key(self) -> bool:
        """Whether some IDs cannot be checked here, being sealed with another site's key."""
        return any(each.sealing() is None for each in self.sets)

    def exposures(self, images: Sequence[Identified]) -> list[Exposure]:
        """For each image, the closest that the model came to its patient.

        A patient is known by her ID or by a copy of any of her images. Equal IDs are two
        people only where both tables state different sources. Every image is decoded.
        """
        index, patients = ImageIndex(images), possible_patients(images)
        found: dict[str, Exposure] = {}
        by_image: set[str] = set()
        for exposure in (Exposure.VALIDATION, Exposure.TRAINING):
            sets = [each for each in self.sets if each.exposure is exposure]
            copies = index.identical(sets) | index.altered(sets)
            listed = self._listed_among(images) if exposure is Exposure.TRAINING else set()
            found |= {patients[place]: exposure for place in copies | listed | index.named(sets)}
            by_image |= {patients[place] for place in copies | listed}
        if images and self.lacks_key:
            log.warning(
                "patient IDs could not be checked against all that the model has seen, since the "
                "key of the site that trained it is not in %s. Copies of its images are found",
                key_folder(),
            )
        sourceless = {p for p, i in zip(patients, images, strict=True) if not i.identity.source}
        if doubtful := sorted(sourceless.intersection(found) - by_image):
            log.warning(
                "%d patient(s) count as seen by their ID alone (%s). If they are other people than "
                "the model's, name their site in a column called source",
                len(doubtful),
                some_of(doubtful),
            )
        return [found.get(patient, Exposure.UNSEEN) for patient in patients]

    def seen_among(self, images: Sequence[Identified]) -> dict[Path, Exposure]:
        """The `exposures` of those images whose patients the model has seen."""
        exposures = zip(images, self.exposures(images), strict=True)
        return {image.path: how for image, how in exposures if how is not Exposure.UNSEEN}

    def adding(
        self,
        training: Sequence[Identified],
        validation: Sequence[Identified] = (),
        *,
        public: bool = False,
    ) -> "SeenRecord":
        """This record and a new run's images. Those that it holds already add nothing.

        `public` is for published data sets, whose IDs are then never sealed.
        """
        salt, added = secrets.token_hex(16), []
        for exposure, images in (
            (Exposure.TRAINING, [*self.listed, *training]),
            (Exposure.VALIDATION, validation),
        ):
            index, by_source = ImageIndex(images), defaultdict(list)
            for place in index.lacking([each for each in self.sets if each.exposure is exposure]):
                by_source[source_key(images[place].identity.source)].append(place)
            added += [index.seen_set(places, exposure, salt) for places in by_source.values()]
        return SeenRecord(self.sets + tuple(replace(s, key=PUBLIC) if public else s for s in added))

    def stored_in(self, provenance: Mapping[str, Any]) -> dict[str, Any]:
        """A model's provenance with this record in it. Open IDs are sealed with this site's key."""
        sets = self.adding(()).sets if self.listed else self.sets
        sealed = dict.fromkeys(each if each.key else each.sealed(own_key()) for each in sets)
        return {**provenance, SEEN: msgspec.to_builtins(tuple(sealed))}

    def _listed_among(self, images: Sequence[Identified]) -> set[int]:
        names = {name for row in self.listed for name in (*id_spellings(row), str(row.path))}
        return {
            place
            for place, image in enumerate(images if names else ())
            if not names.isdisjoint((*id_spellings(image), str(image.path)))
        }


def read_seen(model: Path) -> SeenRecord:
    """The record of a `.keras` or `.onnx` model. It is empty if nothing is known."""
    provenance = read_provenance(model)
    if SEEN not in provenance:
        bundled = any(run.get("training_data") in _CBIS_DDSM_COUNTS for run in _lineage(provenance))
        sets = first_release_seen().sets if bundled else ()
        return SeenRecord(sets, _listed_in(model.with_name(TRAINED_ON)))
    try:
        sets = msgspec.convert(provenance[SEEN], tuple[SeenSet, ...])
    except msgspec.ValidationError as error:
        raise InputError(f"{model} has a damaged record of its patients: {error}") from error
    files = dict.fromkeys(file for each in sets for file in _FULLER_RECORDS.get(each.salt, ()))
    own = tuple(each for each in sets if each.salt not in _FULLER_RECORDS)
    return SeenRecord.from_json(*files) | SeenRecord(own)


def first_release_seen() -> SeenRecord:
    """The record of the models that release 0.1 bundled."""
    return SeenRecord.from_json(FILM_SEEN)


def without_seen(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """For nesting in a descendant's provenance, whose own record holds the same."""
    return {key: value for key, value in provenance.items() if key != SEEN}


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
