"""Snapshots: a `.keras` archive with our manifest, the model's further networks and, for resuming,
the optimizer's state."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
from keras_retinanet.initializers import PriorProbability
from keras_retinanet.layers import UpsampleLike
from numpy.typing import NDArray

from mammo_retina.atomic import replacing
from mammo_retina.errors import InputError
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import Manifest
from mammo_retina.model_files.stored import (
    BREAST,
    ENCODER,
    MAIN,
    MANIFEST,
    OPTIMIZER,
    open_snapshot,
)
from mammo_retina.networks.normalisation import FusedBatchNormalization

WEIGHTS = "model.weights.h5"
CUSTOM_OBJECTS = {
    kind.__name__: kind for kind in (UpsampleLike, PriorProbability, FusedBatchNormalization)
}


def save_snapshot(
    path: Path,
    network: keras.Model,
    manifest: Manifest[Any],
    optimizer_state: Sequence[NDArray[Any]] = (),
    *,
    encoder: EncoderWeights | None = None,
    whole_breast: EncoderWeights | None = None,
    float16: bool = False,
) -> None:
    with replacing(path) as scratch:
        network.save(scratch)
        if float16:
            _halve_kernels(scratch)
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(MANIFEST, manifest.encode())
            if encoder:
                archive.writestr(ENCODER, encoder.packed)
            if whole_breast:
                archive.writestr(BREAST, whole_breast.packed)
            _add_state(archive, optimizer_state)


def assemble_snapshot(
    path: Path,
    networks: Mapping[str, bytes],
    manifest: Manifest[Any],
    optimizer_state: Sequence[NDArray[Any]] = (),
) -> None:
    """A snapshot of networks by name, as `StoredModel.network` gives them."""
    with replacing(path) as scratch:
        scratch.write_bytes(networks[MAIN])
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(MANIFEST, manifest.encode())
            for name in sorted(networks.keys() - {MAIN}):
                archive.writestr(name, networks[name])
            _add_state(archive, optimizer_state)


def _add_state(archive: zipfile.ZipFile, optimizer_state: Sequence[NDArray[Any]]) -> None:
    if optimizer_state:
        with archive.open(OPTIMIZER, "w", force_zip64=True) as member:
            np.savez(member, *optimizer_state)


def load_network(path: Path) -> keras.Model:
    """The network in float32, whatever it trained in. Safe mode refuses a file that holds code."""
    file = open_snapshot(path).keras_file()
    try:
        network = keras.saving.load_model(file, CUSTOM_OBJECTS, compile=False, safe_mode=True)
    except (OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be loaded: {error}") from error
    set_precision(network, "float32")
    return network


def averaged_network(snapshots: Sequence[Path]) -> keras.Model:
    """The mean of their weights. It is only sound for snapshots that descend from a common one."""
    network = load_network(snapshots[0])
    totals = network.get_weights()
    for snapshot in snapshots[1:]:
        totals = list(map(np.add, totals, load_network(snapshot).get_weights()))
    network.set_weights([total / len(snapshots) for total in totals])
    return network


def load_optimizer_state(path: Path) -> list[NDArray[Any]]:
    with zipfile.ZipFile(open_snapshot(path).keras_file()) as archive:
        if OPTIMIZER not in archive.namelist():
            raise InputError(
                f"{path} holds no optimizer state. Resume from the run's last.keras, "
                "or start a new run from this file with --weights"
            )
        with archive.open(OPTIMIZER) as member, np.load(member) as arrays:
            return list(arrays.values())


def set_precision(model: keras.Model, policy: str) -> None:
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            set_precision(layer, policy)
        layer.dtype_policy = policy


def _halve_kernels(path: Path) -> None:
    """Store convolution kernels, nearly all of the file, as float16. They load as float32."""
    halved = io.BytesIO()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with h5py.File(io.BytesIO(members[WEIGHTS])) as source, h5py.File(halved, "w") as target:

        def copy(name: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Dataset):
                target[name] = item[()].astype(np.float16) if item.ndim == 4 else item[()]
            else:
                target.require_group(name).attrs.update(item.attrs)

        source.visititems(copy)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {WEIGHTS: halved.getvalue()}).items():
            archive.writestr(name, content)
