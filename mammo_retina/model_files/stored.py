"""Opening a model in any of its forms: a snapshot, an export, or either of them in parts.

Each holds a manifest and networks by name. `docs/files.md` describes the forms.
"""

import base64
import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from mammo_retina.digests import file_digest
from mammo_retina.errors import InputError
from mammo_retina.model_files import onnx_fields

# The name of the member in a `.keras` archive, and of the metadata entry in an ONNX file.
MANIFEST = "mammo_retina.json"
# The networks' names. The main one is the detector, or the U-Net.
MAIN, ENCODER, BREAST = "main", "encoder", "breast"
OPTIMIZER = "optimizer.npz"
FOREIGN_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".h5", ".hdf5")

Readers = Mapping[str, Callable[[], bytes]]


@dataclass(frozen=True)
class Part:
    """A network's own file, which lies beside the manifest that names it."""

    file: str
    sha256: str


@dataclass(frozen=True)
class _InParts:
    parts: dict[str, Part]


@dataclass(frozen=True)
class StoredModel:
    """A model's manifest, as JSON, and its networks, which are read only when asked for."""

    path: Path
    manifest: bytes
    readers: Readers
    parts: Mapping[str, Part] | None = None

    @property
    def is_export(self) -> bool:
        return self.path.suffix.lower() == ".onnx"

    @property
    def digest(self) -> str:
        """The file's digest. It covers any parts too, since their manifest holds their digests."""
        return file_digest(self.path)

    def network(self, name: str = MAIN) -> bytes:
        """An export's ONNX graph; or a snapshot's main Keras archive, or its member `name`."""
        if name not in self.readers:
            raise InputError(f"{self.path} has no {name} network")
        with _explained(self.path):
            return self.readers[name]()

    def keras_file(self) -> Path:
        """The file from which Keras loads a snapshot's main network."""
        if not self.parts:
            return self.path
        self.network(MAIN)  # Checks the part's digest.
        return self.path.with_name(self.parts[MAIN].file)


def open_model(path: Path) -> StoredModel:
    """Read the manifest and find the networks. Nothing in the file is unpickled or run."""
    with _explained(path):
        with path.open("rb") as file:
            is_json = file.read(1) == b"{"
        if path.suffix.lower() in FOREIGN_SUFFIXES:
            raise _foreign(path)
        if is_json:
            return _in_parts(path)
        return _export(path) if path.suffix.lower() == ".onnx" else _snapshot(path)


def open_snapshot(path: Path) -> StoredModel:
    model = open_model(path)
    if model.is_export:
        raise InputError(f"{path} is an export, which only predicts; give its .keras snapshot")
    return model


def _foreign(path: Path, doubt: str = "") -> InputError:
    example = "onnx_classifier" if path.suffix.lower() == ".onnx" else "pytorch_detector"
    return InputError(
        f"{path} is not a mammo-retina model{doubt}. To run another project's model, wrap it in a "
        f"Python file and give that to --model: see docs/other-models.md and examples/{example}.py"
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, msgspec.MsgspecError, ValueError) as error:
        raise _foreign(path, ", or is damaged or cut short") from error


def _snapshot(path: Path) -> StoredModel:
    """Further networks are the members with a bare name. Keras's own all have a suffix."""
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if MANIFEST not in members:
            raise _foreign(path)
        manifest = archive.read(MANIFEST)
    further = [name for name in members if name.isidentifier()]
    own = [name for name in members if name not in (MANIFEST, OPTIMIZER, *further)]
    readers: Readers = {name: partial(_member, path, name) for name in further}
    return StoredModel(path, manifest, {MAIN: partial(_archive_of, path, own), **readers})


def _member(snapshot: Path, name: str) -> bytes:
    with zipfile.ZipFile(snapshot) as archive:
        return archive.read(name)


def _archive_of(snapshot: Path, members: list[str]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in members:
            # A `ZipInfo` has a fixed date, where a plain name would get the time of writing.
            archive.writestr(zipfile.ZipInfo(name), _member(snapshot, name), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _export(path: Path) -> StoredModel:
    """The main network is the file without our entries, so the manifest does not change it."""
    manifest = None
    main: list[tuple[int, int]] = []
    readers: dict[str, Callable[[], bytes]] = {}
    with path.open("rb") as file:
        for field in onnx_fields.fields(file):
            name, value = None, field
            if field.number in (onnx_fields.METADATA, onnx_fields.NETWORK):
                name, value = onnx_fields.read_entry(file, field)
            span = [(value.content, value.end)]
            if name and field.number == onnx_fields.NETWORK:
                readers[name] = partial(_spans, path, span)
            elif name == ENCODER:  # Format versions 2 and 3 have it as text.
                readers[name] = partial(_base64, path, span)
            elif name == MANIFEST:
                manifest = _spans(path, span)
            elif main and main[-1][1] == field.start:
                main[-1] = (main[-1][0], field.end)
            else:
                main.append((field.start, field.end))
    if manifest is None:
        raise _foreign(path, ", or is cut short" if not main else "")
    return StoredModel(path, manifest, {MAIN: partial(_spans, path, main), **readers})


def _spans(path: Path, spans: list[tuple[int, int]]) -> bytes:
    with path.open("rb") as file:
        return b"".join(onnx_fields.read_span(file, *span) for span in spans)


def _base64(path: Path, spans: list[tuple[int, int]]) -> bytes:
    return base64.b64decode(_spans(path, spans))


def _in_parts(path: Path) -> StoredModel:
    manifest = path.read_bytes()
    parts = msgspec.json.decode(manifest, type=_InParts).parts
    readers = {name: partial(_checked, path, part) for name, part in parts.items()}
    return StoredModel(path, manifest, readers, parts)


def _checked(model: Path, part: Part) -> bytes:
    file = model.with_name(part.file)
    if not file.is_file():
        raise InputError(f"{model} is a model in parts, and needs {part.file} beside it")
    content = file.read_bytes()
    if hashlib.sha256(content).hexdigest() != part.sha256:
        raise InputError(f"{file} is damaged, or belongs to another model than {model.name}")
    return content
