"""Bundle finished models in parts: a small manifest, and a file for each network.

    python snapshots/bundle.py mammo_retina/model_files/bundled detector.keras detector.onnx

A bundled model must need no site's key. So `--seen RECORD.json`, which may be repeated, replaces
the sealed part of its record by files that `public_record.py` wrote for the same tables.

Saving or exporting a network again gives other bytes, for its date, the names of its nodes and
each CPU's rounding. So a part that holds the same network already is left as it is, and a commit
does not carry it.
"""

import argparse
import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import h5py
import msgspec
import numpy as np
import onnx

from mammo_retina.atomic import replacing, write_json
from mammo_retina.digests import file_digest
from mammo_retina.domain.boxes import Floats
from mammo_retina.imaging.copies import look_alikes
from mammo_retina.model_files.manifest import FORMAT_VERSION
from mammo_retina.model_files.seen import SeenRecord, read_seen
from mammo_retina.model_files.seen_set import PUBLIC
from mammo_retina.model_files.stored import MAIN, Part, open_model


def bundle(source: Path, folder: Path, records: Sequence[Path] = ()) -> Path:
    """Write the parts into `folder`, and return their manifest, which takes the model's name."""
    model, parts, seen = open_model(source), {}, _public_record(source, records)
    for name in model.readers:
        suffix = source.suffix if model.is_export or name == MAIN else ".weights"
        file, network = folder / f"{source.stem}.{name}{suffix}", model.network(name)
        essence = {".onnx": _graph, ".keras": _arrays}.get(suffix, bytes)
        if not file.exists() or essence(file.read_bytes()) != essence(network):
            with replacing(file) as scratch:
                scratch.write_bytes(network)
        parts[name] = Part(file.name, file_digest(file))
    manifest = msgspec.json.decode(model.manifest)
    if seen:
        manifest["provenance"] = seen.stored_in(manifest["provenance"])
    write_json(folder / source.name, manifest | {"format_version": FORMAT_VERSION, "parts": parts})
    return folder / source.name


def _public_record(source: Path, records: Sequence[Path]) -> SeenRecord:
    """The model's public sets and the files'. They must hold every image of its other sets."""
    own = read_seen(source).sets
    public = [s for s in own if s.key == PUBLIC]
    # A table that is recorded again differs only in its salt.
    known = {(s.exposure, s.fingerprints) for s in public}
    given = SeenRecord.from_json(*records).sets
    new = [s for s in given if (s.exposure, s.fingerprints) not in known]
    seen = SeenRecord((*public, *new))
    for each in (each for each in own if each.key != PUBLIC):
        held = [f for s in seen.sets if s.exposure is each.exposure for f in s.fingerprints]
        found = {place for place, _ in look_alikes(each.fingerprints, held)}
        if lost := len(each.fingerprints) - len(found):
            raise SystemExit(f"--seen lacks {lost} image(s) that {source} used in {each.exposure}")
    return seen


def _graph(network: bytes) -> list[tuple[str, int]]:
    """A hash of all that each output is computed from, whatever the nodes' names and order."""
    graph = onnx.load_from_string(network).graph
    hashes = {value.name: hash(value.name) for value in graph.input}
    for tensor in graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        values = _checksum(array) if array.dtype.kind == "f" else array.tobytes()
        hashes[tensor.name] = hash((array.dtype, array.shape, values))
    for node in graph.node:
        attributes = frozenset(attribute.SerializeToString() for attribute in node.attribute)
        inputs = tuple(hashes[name] for name in node.input if name)
        for index, name in enumerate(node.output):
            hashes[name] = hash((node.op_type, attributes, inputs, index))
    return [(value.name, hashes[value.name]) for value in graph.output]


def _checksum(values: Floats) -> tuple[str, bytes]:
    """It changes with the values and their order, but not with their last bits."""
    weighted_sum = np.abs(values).ravel() @ np.linspace(1, 2, values.size)
    return f"{weighted_sum:.6g}", np.signbit(values).tobytes()


def _arrays(network: bytes) -> dict[str, bytes]:
    """The weights of a Keras archive, by their place in it."""
    arrays = {}

    def collect(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset):
            arrays[name] = item[()].tobytes()

    stored = zipfile.ZipFile(io.BytesIO(network)).read("model.weights.h5")
    with h5py.File(io.BytesIO(stored)) as weights:
        weights.visititems(collect)
    return arrays


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--seen", type=Path, action="append", default=[])
    given = parser.parse_args()
    for finished in given.models:
        print(bundle(finished, given.folder, given.seen))
