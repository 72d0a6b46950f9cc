"""One entry in the record of whom a model has seen, and looking images up in such entries.

Model files hold these digests, so their recipes must not change.
"""

import hashlib
import hmac
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property, partial
from typing import Annotated

import msgspec

from mammo_retina.domain.exam import Identified, stand_in
from mammo_retina.domain.ids import loose_id, source_key
from mammo_retina.imaging.breast_print import PRINT_PATTERN
from mammo_retina.imaging.copies import ImageKey, altered_copies, image_keys
from mammo_retina.model_files.site_key import held_keys

# In place of a key's name, for a published data set.
PUBLIC = "public"
_DIGEST_BYTES = 8


class Exposure(StrEnum):
    """What a model had to do with a patient."""

    TRAINING = "training"
    # It picked the epoch, the calibration or the threshold.
    VALIDATION = "validation"
    UNSEEN = "unseen"


@dataclass(frozen=True)
class SeenSet:
    """The images of one source that one run used in one way.

    Attributes:
        source: A digest, or empty.
        fingerprints: Of whole canvases. Models before format version 3 have none.
        breast_prints: Models before format version 4 have none.
        key: Names the key that seals `source` and `patients`, or is `PUBLIC`. It is empty until
            the set is stored, and in models before format version 4.
    """

    exposure: Exposure
    salt: str
    source: str
    patients: tuple[str, ...]
    images: tuple[str, ...]
    fingerprints: tuple[str, ...] = ()
    breast_prints: tuple[Annotated[str, msgspec.Meta(pattern=PRINT_PATTERN)], ...] = ()
    key: str = ""

    def sealed(self, key: bytes) -> "SeenSet":
        """This set, such that no ID or source can be tried against it without the key."""
        seal = partial(_seal, key)
        patients = tuple(sorted(map(seal, self.patients)))
        return replace(self, source=seal(self.source), patients=patients, key=seal(self.salt))

    def sealing(self) -> Callable[[str], str] | None:
        """What turns a plain digest into one of this set's, or None if the key is not at hand."""
        if self.key in ("", PUBLIC):
            return lambda digest: digest
        seals = (partial(_seal, key) for key in held_keys())
        return next((seal for seal in seals if seal(self.salt) == self.key), None)


class ImageIndex:
    """Some images to look up. Each look-up gives the places of those that are in the sets."""

    def __init__(self, images: Sequence[Identified]) -> None:
        self._images = images
        self._id_digest = cache(_slow_digest)

    @cached_property
    def _keys(self) -> list[ImageKey]:
        """An image that cannot be read has an empty one, and can still be known by its patient."""
        return image_keys([image.path for image in self._images])

    def named(self, sets: Sequence[SeenSet]) -> set[int]:
        """By their patient's ID, unless both sides state a source and these differ."""
        found = set()
        for each in sets:
            if seal := each.sealing():
                patients = set(each.patients)
                sources = {image.identity.source for image in self._images}
                sources = {name for name in sources if _may_be_from(name, each, seal)}
                found |= {
                    place
                    for place, image in enumerate(self._images)
                    for name in (id_spellings(image) if image.identity.source in sources else ())
                    if seal(self._id_digest(name, each.salt)) in patients
                }
        return found

    def identical(self, sets: Sequence[SeenSet]) -> set[int]:
        return {
            place
            for each in sets
            for images in [set(each.images)]
            for place, key in enumerate(self._keys)
            if _digest(key.digest, each.salt) in images
        }

    def altered(self, sets: Sequence[SeenSet]) -> set[int]:
        theirs = [ImageKey(fingerprint=text) for each in sets for text in each.fingerprints]
        theirs += [ImageKey(breast_print=text) for each in sets for text in each.breast_prints]
        return {place for place, _ in altered_copies(self._keys, theirs)} if theirs else set()

    def lacking(self, sets: Sequence[SeenSet]) -> list[int]:
        """The images of which the sets lack anything: the patient, the pixels or a breast print."""
        printed = self.identical([each for each in sets if each.breast_prints])
        printed |= {place for place in self.identical(sets) if not self._keys[place].breast_print}
        held = printed & self.named(sets)
        return [place for place in range(len(self._images)) if place not in held]

    def seen_set(self, places: Sequence[int], exposure: Exposure, salt: str) -> SeenSet:
        """Sorted, so that the order does not link a patient to her images or to a table's rows."""
        names = {id_spellings(self._images[place])[0] for place in places}
        keys = [self._keys[place] for place in places]
        return SeenSet(
            exposure,
            salt,
            _digest(source_key(self._images[places[0]].identity.source), salt),
            tuple(sorted(self._id_digest(name, salt) for name in names)),
            tuple(sorted({_digest(key.digest, salt) for key in keys} - {""})),
            tuple(sorted({key.fingerprint for key in keys} - {""})),
            tuple(sorted({key.breast_print for key in keys} - {""})),
        )


def id_spellings(image: Identified) -> tuple[str, str]:
    """The patient's ID as a set holds it, and as written, which is how format version 3 held it."""
    name = image.identity.patient_id or stand_in(image)
    return loose_id(name), name


def _may_be_from(source: str, seen_set: SeenSet, seal: Callable[[str], str]) -> bool:
    """Format version 3 held a source in lower case, with its spaces and punctuation."""
    spellings = (source_key(source), source.casefold())
    digests = {seal(_digest(name, seen_set.salt)) for name in spellings}
    return seen_set.source in digests or not (seen_set.source and source_key(source))


def _seal(key: bytes, digest: str) -> str:
    return digest and hmac.digest(key, digest.encode(), "sha256")[:_DIGEST_BYTES].hex()


def _digest(text: str, salt: str) -> str:
    keyed = hashlib.blake2b(_as_bytes(text), key=salt.encode(), digest_size=_DIGEST_BYTES)
    return text and keyed.hexdigest()


def _slow_digest(text: str, salt: str) -> str:
    """That of models before format version 4, so that their sets can be sealed too."""
    return hashlib.scrypt(
        _as_bytes(text), salt=salt.encode(), n=256, r=8, p=1, dklen=_DIGEST_BYTES
    ).hex()


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
