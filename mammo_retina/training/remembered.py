"""What frozen networks make of each image, computed once and kept beside the prepared images.

An entry's key is a digest of the network and of its input, so no entry can be out of date.
"""

import hashlib
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammo_retina.digests import digest_of
from mammo_retina.imaging.cache import Store
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.inference.evidence import Evidence
from mammo_retina.inference.merging import Candidates
from mammo_retina.inference.pairing import Placement
from mammo_retina.inference.pipeline import Pipeline

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Memory:
    """`origin` is a digest of the networks whose answers are kept."""

    store: Store
    origin: str

    def recall(self, pixels: Pixels, facts: object, compute: Callable[[], Arrays]) -> Arrays:
        """The result of `compute`, which depends only on the networks, `pixels` and `facts`."""
        content = hashlib.sha256(pixels.tobytes()).hexdigest()
        key = digest_of((self.origin, content, pixels.shape, facts))[:32]
        if key not in self.store:
            entry = io.BytesIO()
            np.savez(entry, allow_pickle=False, **compute())
            self.store[key] = entry.getvalue()
        with np.load(io.BytesIO(self.store[key])) as stored:
            return dict(stored)


def remembered_evidence(memory: Memory, pipeline: Pipeline, prepared: PreparedImage) -> Evidence:
    """What `pipeline.examine` gives."""

    def examine() -> Arrays:
        found = pipeline.examine(prepared)
        return vars(found.candidates) | vars(found.placement) | {"embeddings": found.embeddings}

    settings = pipeline.settings
    facts = (
        *(prepared.transform, prepared.air, settings.detector_scale, settings.flip),
        *(settings.tiled, settings.tiling, settings.merging, settings.calibration),
        settings.second_stage and settings.second_stage.cropping,
    )
    kept = memory.recall(prepared.pixels, facts, examine)
    return Evidence(
        Candidates(kept["boxes"], kept["scores"], kept["labels"], kept["attributes"]),
        kept["embeddings"],
        Placement(kept["centres"], kept["sizes"], kept["skin"]),
    )
