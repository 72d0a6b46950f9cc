"""The description that each model file carries. It holds no patient identifier and no path."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from mammo_retina.atomic import replacing
from mammo_retina.errors import InputError
from mammo_retina.model_files.stored import MANIFEST as MANIFEST
from mammo_retina.model_files.stored import open_model, open_snapshot

# Version 2 added the second stage, 3 the detector's scale and the encoder's adapters, and 4
# networks by name, models in parts, a threshold for each class, the whole-breast network and the
# breast head.
FORMAT_VERSION = 4
# The key, in the provenance, of each estimate's mean error beside that of a constant.
ESTIMATES = "estimates"

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Manifest(Generic[Settings]):
    """`kind` names the settings' class, and `provenance` says how the model was trained."""

    kind: str
    settings: Settings
    provenance: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self))


def describe(settings: Settings, provenance: dict[str, Any]) -> Manifest[Settings]:
    return Manifest(type(settings).__name__, settings, provenance)


def useful_estimates(manifest: Manifest[Any]) -> frozenset[str]:
    """The estimates (`birads`, `density`) that beat the best constant on validation data."""
    estimates = manifest.provenance.get(ESTIMATES, {})
    return frozenset(name for name, e in estimates.items() if e["error"] < e["constant_error"])


def read_manifest(model: Path, kind: type[Settings]) -> Manifest[Settings]:
    """The manifest of a model in any form, read without its networks."""
    loose = _read_untyped(model)
    if loose.format_version > FORMAT_VERSION:
        raise InputError(
            f"{model} has format version {loose.format_version}, and this release reads up "
            f"to {FORMAT_VERSION}; upgrade mammo-retina"
        )
    if loose.kind != kind.__name__:
        raise InputError(f"{model} holds {loose.kind}, where {kind.__name__} are needed")
    try:
        return Manifest(loose.kind, msgspec.convert(loose.settings, kind), loose.provenance)
    except msgspec.MsgspecError as error:
        raise InputError(f"{model} has damaged settings: {error}") from error


def read_provenance(model: Path) -> dict[str, Any]:
    """How a model of any kind was trained."""
    return _read_untyped(model).provenance


def _read_untyped(model: Path) -> Manifest[Any]:
    try:
        return msgspec.json.decode(open_model(model).manifest, type=Manifest[Any])
    except msgspec.MsgspecError as error:
        raise InputError(f"{model} has damaged settings: {error}") from error


def is_backbone_file(weights: Path) -> bool:
    """Whether first weights are timm's, which have no manifest, rather than a model of ours."""
    return weights.suffix.lower() == ".safetensors"


def holds(model: Path, kind: type) -> bool:
    """Whether a model's settings are of this class."""
    return _read_untyped(model).kind == kind.__name__


def has_member(snapshot: Path, name: str) -> bool:
    """Whether a snapshot has a network of this name."""
    return name in open_snapshot(snapshot).readers


def write_members(snapshot: Path, members: Mapping[str, bytes]) -> None:
    """Add members to a snapshot, or replace them, and keep the others."""
    with (
        replacing(snapshot) as scratch,
        zipfile.ZipFile(snapshot) as old,
        zipfile.ZipFile(scratch, "w") as new,
    ):
        for entry in old.infolist():
            if entry.filename not in members:
                new.writestr(entry, old.read(entry))
        for name, content in members.items():
            new.writestr(name, content)
