"""The description that each model file carries. It holds no patient identifier and no path."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from mammo_retina.atomic import replacing
from mammo_retina.errors import InputError

# Version 2 added the second stage, and 3 the detector's scale and the encoder's adapters.
FORMAT_VERSION = 3
# The name of the member in a `.keras` archive, and of the metadata entry in an ONNX file.
MANIFEST = "mammo_retina.json"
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
    """Those of `birads` and `density` that beat the best constant guess on validation data."""
    estimates = manifest.provenance.get(ESTIMATES, {})
    return frozenset(name for name, e in estimates.items() if e["error"] < e["constant_error"])


def decode_manifest(text: bytes | str, kind: type[Settings], source: Path) -> Manifest[Settings]:
    try:
        loose = msgspec.json.decode(text, type=Manifest[Any])
        if loose.format_version > FORMAT_VERSION:
            raise InputError(
                f"{source} has format version {loose.format_version}, and this release reads up "
                f"to {FORMAT_VERSION}; upgrade mammo-retina"
            )
        if loose.kind != kind.__name__:
            raise InputError(f"{source} holds {loose.kind}, where {kind.__name__} are needed")
        return Manifest(loose.kind, msgspec.convert(loose.settings, kind), loose.provenance)
    except msgspec.MsgspecError as error:
        raise InputError(f"{source} has damaged settings: {error}") from error


def read_manifest(snapshot: Path, kind: type[Settings]) -> Manifest[Settings]:
    """The manifest of a `.keras` snapshot, read without TensorFlow."""
    return decode_manifest(read_member(snapshot, MANIFEST), kind, snapshot)


def read_provenance(model: Path) -> dict[str, Any]:
    """How a `.keras` or `.onnx` model of any kind was trained."""
    text: str | bytes
    try:
        if model.suffix.lower() == ".onnx":
            import onnx

            entries = onnx.load(model, load_external_data=False).metadata_props
            text = {entry.key: entry.value for entry in entries}[MANIFEST]
        else:
            with zipfile.ZipFile(model) as archive:
                text = archive.read(MANIFEST)
        return msgspec.json.decode(text, type=Manifest[Any]).provenance
    except Exception as error:  # Protobuf's, zip's and JSON's errors share no narrower base class.
        raise InputError(f"{model} cannot be read as a mammo-retina model: {error}") from error


def is_backbone_file(weights: Path) -> bool:
    """Whether first weights are timm's, which have no manifest, rather than a model of ours."""
    return weights.suffix.lower() == ".safetensors"


def holds(snapshot: Path, kind: type) -> bool:
    """Whether a snapshot's settings are of this class."""
    try:
        return (
            msgspec.json.decode(read_member(snapshot, MANIFEST), type=Manifest[Any]).kind
            == kind.__name__
        )
    except msgspec.MsgspecError:
        return False


def has_member(snapshot: Path, name: str) -> bool:
    with _opened(snapshot) as archive:
        return name in archive.namelist()


def read_member(snapshot: Path, name: str) -> bytes:
    with _opened(snapshot) as archive:
        return archive.read(name)


@contextmanager
def _opened(snapshot: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(snapshot) as archive:
            yield archive
    except OSError as error:
        raise InputError(f"{snapshot} cannot be read: {error.strerror}") from error
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{snapshot} is not a mammo-retina snapshot, or is cut short") from error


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
