"""Writing an export: one ONNX file with the main network, the manifest and any further networks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mammo_retina.atomic import replacing
from mammo_retina.model_files.manifest import Manifest
from mammo_retina.model_files.onnx_fields import METADATA, NETWORK, encode_entry
from mammo_retina.model_files.stored import MAIN, MANIFEST, open_model


def save_onnx(path: Path, networks: Mapping[str, bytes], manifest: Manifest[Any]) -> None:
    """`networks` are serialised ONNX models by name. Other tools see only the main one."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(networks[MAIN])
        file.write(encode_entry(METADATA, MANIFEST, manifest.encode()))
        for name, graph in networks.items():
            if name != MAIN:
                file.write(encode_entry(NETWORK, name, graph))


def copy_with_manifest(source: Path, target: Path, manifest: Manifest[Any]) -> None:
    """Copy an export's networks under another manifest. The copy of one in parts is one file."""
    model = open_model(source)
    save_onnx(target, {name: model.network(name) for name in model.readers}, manifest)
