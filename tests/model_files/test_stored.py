import base64
import io
import pickle
import runpy
import zipfile
from dataclasses import replace
from pathlib import Path

import h5py
import msgspec
import numpy as np
import onnx
import pytest
from PIL import Image

from mammo_retina import InputError
from mammo_retina.domain.exam import ImageFile
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.inference.engine import load_detector_engines
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.linear import Linear
from mammo_retina.model_files.manifest import describe, read_manifest, read_provenance
from mammo_retina.model_files.onnx_file import copy_with_manifest, save_onnx
from mammo_retina.model_files.second_stage import Heads, SecondStage
from mammo_retina.model_files.seen import SeenRecord, read_seen
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import ENCODER, MAIN, MANIFEST, open_model
from mammo_retina.training.detector.recipe import COMPACT

bundle = runpy.run_path(str(Path(__file__).parents[2] / "snapshots/bundle.py"))["bundle"]
SETTINGS = replace(COMPACT.settings, second_stage=SecondStage("", Heads(Linear((1,)))))
DESCRIBED = describe(SETTINGS, {"note": "é"})


def times(factor, name="k", operation="Mul"):
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17], metadata_props: ["theirs": ""]>
        g (float[1] x) => (float[1] y) <float[1] {name} = {{{factor}}}>
        {{ y = {operation}(x, {name}) }}
    """).SerializeToString()


def export(path, manifest=DESCRIBED, **networks):
    save_onnx(path, {MAIN: times(2), ENCODER: times(3)} | networks, manifest)
    return path


def snapshot(path, kernel=1.0, date="today"):
    weights = io.BytesIO()
    with h5py.File(weights, "w") as file:
        file["layers/dense/vars/0"] = [kernel]
    members = {"metadata.json": date, "model.weights.h5": weights.getvalue(), ENCODER: b"arrays"}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {MANIFEST: DESCRIBED.encode()}).items():
            archive.writestr(name, content)
    return path


def answers(path):
    *engines, manifest = load_detector_engines(path, threads=1)
    return [engine(np.ones(1, np.float32))[0].item() for engine in engines], manifest


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_export_is_valid_onnx_with_any_networks_as_bytes(tmp_path):
    third = bytes(range(256)) * 100
    path = export(tmp_path / "m.onnx", breast=third)
    assert third in path.read_bytes()
    onnx.checker.check_model(path)
    onnx.save(onnx.load(path), path)
    assert open_model(path).network("breast") == third
    assert open_model(path).network() == times(2)
    assert answers(path) == ([2, 3], DESCRIBED)
    assert read_provenance(path) == {"note": "é"}


def test_only_a_public_record_of_all_its_images_is_bundled(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (128, 128), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    images = [ImageFile(tmp_path / "a.png", ImageIdentity("ann", source="open"))]
    sealed = describe(SETTINGS, SeenRecord().adding(images).stored_in({}))
    model, folder = export(tmp_path / "m.onnx", sealed), tmp_path / "bundled"
    folder.mkdir()
    with pytest.raises(SystemExit, match="lacks 1 image"):
        bundle(model, folder)
    public = SeenRecord().adding(images, public=True)
    (tmp_path / "seen.json").write_bytes(msgspec.json.encode(public.sets))
    bundled = bundle(model, folder, [tmp_path / "seen.json"])
    assert read_seen(bundled) == public
    again = SeenRecord().adding(images, public=True)
    (tmp_path / "seen.json").write_bytes(msgspec.json.encode(again.sets))
    assert read_seen(bundle(bundled, tmp_path / "next", [tmp_path / "seen.json"])) == public


def test_a_copy_of_any_form_is_the_same_whole_file(tmp_path):
    whole, old = export(tmp_path / "m.onnx"), onnx.load_from_string(times(2))
    old.metadata_props.add(key=MANIFEST, value=replace(DESCRIBED, format_version=3).encode())
    old.metadata_props.add(key=ENCODER, value=base64.b64encode(times(3)))
    onnx.save(old, tmp_path / "old.onnx")
    for source in (tmp_path / "old.onnx", bundle(whole, tmp_path / "parts")):
        assert answers(source) == ([2, 3], DESCRIBED)
        copy_with_manifest(source, tmp_path / "copy.onnx", DESCRIBED)
        assert (tmp_path / "copy.onnx").read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ({"main": times(2, name="renamed")}, set()),
        ({"main": times(2.0000003)}, set()),
        ({"main": times(-2)}, {"m.onnx", "m.main.onnx"}),
        ({"manifest": describe(replace(SETTINGS, threshold=0.1), {})}, {"m.onnx"}),
        ({"encoder": times(4)}, {"m.onnx", "m.encoder.onnx"}),
        ({"main": times(2, operation="Add")}, {"m.onnx", "m.main.onnx"}),
    ],
)
def test_only_what_changed_is_written_anew(tmp_path, change, changed):
    parts = bundle(export(tmp_path / "m.onnx"), tmp_path / "parts")
    before, digest = contents(parts.parent), open_model(parts).digest
    bundle(export(tmp_path / "m.onnx", **change), parts.parent)
    assert {name for name, now in contents(parts.parent).items() if now != before[name]} == changed
    assert (open_model(parts).digest != digest) == bool(changed)


def test_a_snapshot_in_parts_changes_with_its_weights_and_not_its_date(tmp_path):
    parts = bundle(snapshot(tmp_path / "m.keras"), tmp_path / "parts")
    assert read_manifest(parts, DetectorSettings) == DESCRIBED
    assert EncoderWeights.from_snapshot(parts).packed == b"arrays"
    before = contents(parts.parent)
    bundle(snapshot(tmp_path / "m.keras", date="tomorrow"), parts.parent)
    assert contents(parts.parent) == before
    bundle(snapshot(tmp_path / "m.keras", kernel=2.0), parts.parent)
    assert open_model(parts).keras_file().read_bytes() != before["m.main.keras"]


def test_a_wrong_or_missing_part_is_named(tmp_path):
    parts = bundle(export(tmp_path / "m.onnx"), tmp_path / "parts")
    parts.with_name("m.encoder.onnx").write_bytes(times(4))
    with pytest.raises(InputError, match=r"m\.encoder\.onnx is damaged, or belongs to another"):
        answers(parts)
    parts.with_name("m.main.onnx").unlink()
    with pytest.raises(InputError, match=r"needs m\.main\.onnx beside it"):
        answers(parts)


def test_an_export_that_is_cut_anywhere_is_refused(tmp_path):
    path = export(tmp_path / "m.onnx")
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"m\.onnx"):
            open_model(path).network(ENCODER)


def test_an_export_is_no_snapshot(tmp_path):
    with pytest.raises(InputError, match=r"is an export.*\.keras snapshot"):
        EncoderWeights.from_snapshot(export(tmp_path / "m.onnx"))


@pytest.mark.parametrize("suffix", ["onnx", "keras", "pt", "PTH", "ckpt", "safetensors", "h5"])
def test_a_foreign_model_points_to_an_example(tmp_path, suffix):
    path = tmp_path / f"theirs.{suffix}"
    path.write_bytes(times(2) if suffix == "onnx" else pickle.dumps({"weights": [1]}))
    if suffix == "keras":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("config.json", "{}")
    example = "onnx_classifier" if suffix == "onnx" else "pytorch_detector"
    advice = rf"theirs\.{suffix} is not a mammo-retina model\. .*Python file.*examples/{example}"
    with pytest.raises(InputError, match=advice):
        load_detector_engines(path)
