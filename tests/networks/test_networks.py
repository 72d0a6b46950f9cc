import os
import subprocess
import sys
import zipfile
from dataclasses import replace

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from safetensors.numpy import load_file

from mammo_retina import Detector, InputError, read_annotations, read_mammogram
from mammo_retina.cli.main import main
from mammo_retina.imaging.preparation import prepare
from mammo_retina.inference.keras_engine import KerasEngine
from mammo_retina.inference.pipeline import Pipeline, tiles_for
from mammo_retina.model_files.manifest import MANIFEST, describe, read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.networks.export import quantised
from mammo_retina.networks.normalisation import FusedBatchNormalization
from mammo_retina.networks.resnet import REVISIONS, ResNetBackbone, load_timm_weights, resnet_stages
from mammo_retina.networks.retinanet import build_retinanet, transfer_weights, with_box_decoding
from mammo_retina.networks.snapshot import load_network, save_snapshot
from mammo_retina.training.detector.recipe import COMPACT, MARTINS_2019


def resnet(name):
    image = keras.Input((None, None, 1))
    return keras.Model(image, resnet_stages(image, name))


def imagenet(name):
    try:
        return ResNetBackbone(name).download_imagenet()
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_every_imagenet_tensor_is_loaded(name):
    file, network = imagenet(name), resnet(name)
    assert file.parent.name == REVISIONS[name]
    tensors = load_file(file)
    wanted = {key for key in tensors if not key.startswith("fc.") and "num_batches" not in key}
    assert load_timm_weights(network, file) == wanted
    stem = network.get_layer("resnet_conv1").get_weights()[0]
    assert stem[1, 2, 0, 3] == pytest.approx(tensors["conv1.weight"][3, :, 1, 2].sum())


def test_weights_of_another_backbone_are_refused():
    with pytest.raises(InputError, match="another backbone"):
        load_timm_weights(resnet("resnet34"), imagenet("resnet18"))


@pytest.mark.parametrize(("name", "published"), [("resnet34", 21284672), ("resnet101", 42500160)])
def test_the_other_resnets_have_torchvisions_size(name, published):
    two_colours = 2 * 64 * 7 * 7
    assert sum(np.prod(w.shape) for w in resnet(name).trainable_weights) == published - two_colours


def test_the_papers_network_has_nine_anchors_on_five_levels():
    outputs = build_retinanet(MARTINS_2019.settings)(np.zeros((1, 128, 128, 1), np.float32))
    anchors = 9 * (16**2 + 8**2 + 4**2 + 2**2 + 1)
    assert [output.shape for output in outputs] == [(1, anchors, n) for n in (4, 1, 2)]


def test_fine_tuning_starts_each_new_class_from_the_mass(overfitted):
    source = load_network(overfitted / "best.keras")
    settings = replace(COMPACT.settings, classes=("benign", "malignant"), attributes=())
    target = build_retinanet(settings)
    assert transfer_weights(source, target, COMPACT.settings, settings) == []
    tile = np.random.default_rng(0).normal(size=(1, 64, 64, 1))
    _, scores = target(tile)
    np.testing.assert_allclose(scores, np.tile(source(tile)[1], 2), rtol=1e-4)


def test_a_reloaded_snapshot_gives_the_same_detections(overfitted, phantom_table, tmp_path):
    network = load_network(overfitted / "best.keras")
    network.set_weights([weight * 1.001 for weight in network.get_weights()])
    settings = replace(
        COMPACT.settings, preparation=Pipeline.load(overfitted / "best.keras").settings.preparation
    )
    live = Pipeline(KerasEngine(with_box_decoding(network, settings.anchors)), settings)
    save_snapshot(tmp_path / "m.keras", network, describe(settings, {}))
    file = read_annotations(phantom_table)[0].path
    reloaded = Detector.load(tmp_path / "m.keras").detect(file, score_threshold=0)
    assert reloaded == live(prepare(read_mammogram(file), settings.preparation)) != []


def test_a_snapshot_names_no_patient_and_no_path(overfitted):
    with zipfile.ZipFile(overfitted / "last.keras") as archive:
        text = "".join(archive.read(n).decode() for n in archive.namelist() if n.endswith(".json"))
    assert "resnet18" in text
    assert "phantom" not in text
    assert overfitted.parent.name not in text


def test_exports_give_the_snapshots_detections(overfitted, phantom_table, tmp_path):
    snapshot, exported = overfitted / "best.keras", tmp_path / "m.onnx"
    assert main(["convert-model", str(snapshot), str(exported), "--score-threshold", "0.01"]) == 0
    pipeline, pixels = (
        Pipeline.load(exported),
        read_mammogram(read_annotations(phantom_table)[0].path).pixels,
    )
    prepared = prepare(pixels, pipeline.settings.preparation)

    def table(model):
        marks = Pipeline.load(model)(prepared)
        return np.array([(*mark.box, 1000 * mark.score, 10 * mark.birads) for mark in marks])

    expected = table(snapshot)
    assert pipeline.settings.threshold == 0.01
    assert table(exported) == pytest.approx(expected, abs=0.11)

    (tile,) = tiles_for(prepared, pipeline.settings)
    examples = [tile.cut(prepared.pixels, prepared.air)[None, :, :, None]]
    onnx.save(quantised(onnx.load(exported), examples), tmp_path / "int8.onnx")
    assert (tmp_path / "int8.onnx").stat().st_size < exported.stat().st_size / 3
    assert table(tmp_path / "int8.onnx")[0, :4] == pytest.approx(expected[0, :4], abs=8)


def test_averaging_gives_the_mean_weights_uncalibrated(overfitted, tmp_path):
    first, second, mean = overfitted / "best.keras", tmp_path / "b.keras", tmp_path / "mean.keras"
    network, manifest = load_network(first), read_manifest(first, DetectorSettings)
    weights = network.get_weights()
    network.set_weights([3 * values for values in weights])
    save_snapshot(second, network, manifest)
    assert main(["convert-model", str(first), str(mean), "--average-with", str(second)]) == 0
    for after, before in zip(load_network(mean).get_weights(), weights, strict=True):
        np.testing.assert_allclose(after, 2 * before, rtol=1e-3, atol=1e-6)
    averaged = read_manifest(mean, DetectorSettings)
    parent = dict(manifest.provenance)
    seen = parent.pop("seen")
    assert averaged.provenance == {"average_of": [parent] * 2, "seen": seen}
    assert not averaged.settings.calibration.fitted


def test_averaging_refuses_another_network_and_writing_over_a_source(tmp_path, capsys):
    other = tmp_path / "other.keras"
    with zipfile.ZipFile(other, "w") as archive:
        archive.writestr(MANIFEST, describe(MARTINS_2019.settings, {}).encode())
    for target, cause in [(tmp_path / "mean.keras", "differ in backbone"), (other, "itself")]:
        assert main(["convert-model", "bundled", str(target), "--average-with", str(other)]) != 0
        assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [other]


def test_averaging_with_bundled_refuses_to_write_over_it(tmp_path, monkeypatch, capsys):
    bundled = tmp_path / "detector.keras"
    monkeypatch.setattr("mammo_retina.workflows.convert_model.DETECTOR_SNAPSHOT", bundled)
    assert main(["convert-model", "own.keras", str(bundled), "--average-with", "bundled"]) != 0
    assert "is the snapshot itself" in capsys.readouterr().err


def test_fused_normalisation_trains_as_keras_own_does():
    inputs = tf.random.normal((2, 3, 3, 4), 5, 2, seed=0)
    results = []
    for layer in (FusedBatchNormalization(momentum=0.5), keras.layers.BatchNormalization(-1, 0.5)):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, training=True)
            loss = tf.reduce_sum(outputs**3)
        results.append([outputs, tape.gradient(loss, inputs), *layer.get_weights()])
    for ours, stock in zip(*results, strict=True):
        np.testing.assert_allclose(ours, stock, atol=1e-4)


@pytest.mark.slow
def test_exporting_the_bundled_model_stays_under_three_gigabytes(tmp_path):
    program = """if True:
        import sys
        from mammo_retina.cli.main import main
        status = main(["convert-model", "bundled", sys.argv[1]])
        # `ru_maxrss` would count the peak of the process that started this one.
        print(status, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "m.onnx"])
    status, kilobytes = map(int, printed.split()[-2:])
    assert status == 0
    assert kilobytes < 3e6
