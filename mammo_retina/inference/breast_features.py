"""A breast's features as a result keeps them, so that `adapt` need not run the model again."""

from dataclasses import dataclass

import msgspec
import numpy as np

from mammo_retina.model_files.breast import EMBEDDING, Features


@dataclass(frozen=True)
class _Stored:
    origin: str
    values: dict[str, bytes]


def packed(features: Features, origin: str) -> bytes:
    """`origin` is a digest of the model, and of the options that can change a feature."""
    values = {name: value.astype(_precision(name)).tobytes() for name, value in features.items()}
    return msgspec.msgpack.encode(_Stored(origin, values))


def unpacked(content: bytes, origin: str) -> Features | None:
    """None if there are none, or if they have another origin."""
    stored = msgspec.msgpack.decode(content, type=_Stored) if content else None
    if stored is None or stored.origin != origin:
        return None
    return {name: np.frombuffer(value, _precision(name)) for name, value in stored.values.items()}


def _precision(name: str) -> str:
    """The embedding is nearly all of the size, and noisier than float16."""
    return "<f2" if name == EMBEDDING else "<f8"
