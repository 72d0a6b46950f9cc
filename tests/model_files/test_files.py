import json
import zipfile
from dataclasses import replace

import pytest

from mammo_retina import Detector, InputError
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.model_files.anchor_config import read_anchor_config
from mammo_retina.model_files.manifest import MANIFEST, describe, read_manifest
from mammo_retina.model_files.settings import Anchors, DetectorSettings
from mammo_retina.training.detector.recipe import COMPACT

DEFAULTS = COMPACT.settings.anchors


def test_a_model_saved_without_the_sharpening_setting_does_not_sharpen(tmp_path):
    saved = json.loads(describe(COMPACT.settings, {}).encode())
    saved["settings"]["preparation"] = {"min_side": 700, "max_side": 900, "fixed_scale": None}
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr(MANIFEST, json.dumps(saved))
    settings = read_manifest(tmp_path / "m.keras", DetectorSettings).settings
    assert settings.preparation == Preparation(700, 900, sharpen=False)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    later = replace(describe(COMPACT.settings, {}), format_version=99)
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr(MANIFEST, later.encode())
    with pytest.raises(InputError, match=r"m\.keras has format version 99.*upgrade"):
        read_manifest(tmp_path / "m.keras", DetectorSettings)


@pytest.mark.parametrize("name", ["m.keras", "m.onnx", "resnet50_csv_01.h5"])
def test_a_file_that_is_no_model_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"not a model")
    with pytest.raises(InputError, match=name):
        Detector.load(tmp_path / name)


def config(tmp_path, text):
    (tmp_path / "config.ini").write_bytes(text.encode())
    return read_anchor_config(tmp_path / "config.ini", DEFAULTS)


def test_keras_retinanets_config_as_notepad_saves_it(tmp_path):
    text = """\ufeff[Anchor_Parameters]\r
Sizes   = 32 64 128 256 512  # px\r
strides = 8 16 32 64 128\r
ratios  = 0.5, 1, 2, 3\r
scales  = 1 1.2 1.6\r
"""
    assert config(tmp_path, text) == Anchors(ratios=(0.5, 1, 2, 3), scales=(1, 1.2, 1.6))


def test_new_levels_take_sizes_in_proportion(tmp_path):
    assert config(tmp_path, "[pyramid_levels]\nlevels = 2 3 4 5").sizes == (14, 28, 56, 112)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sizes = 32 64", "2 sizes do not fit 3 levels"),
        ("ratios = 0,5 1", "not numbers"),
        ("ratio = 1", "ratio is not a setting"),
        ("strides = 8 16 33", "strides"),
        ("scales = 0", "positive"),
    ],
)
def test_a_bad_config_names_the_cause(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"config.ini: .*{cause}"):
        config(tmp_path, f"[anchor_parameters]\n{line}")
