from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

from mammo_retina import read_annotations
from mammo_retina.imaging.cache import FolderStore, PreparedCache
from mammo_retina.imaging.preparation import Preparation
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.second_stage import Cropping
from mammo_retina.networks.encoder import build_encoder, build_tunable_encoder
from mammo_retina.training.run_folder import RunFolder
from mammo_retina.training.second_stage import tuning
from mammo_retina.training.second_stage.crops import CropGenerator
from mammo_retina.training.second_stage.samples import Searched
from tests.inference.test_second_stage import candidates
from tests.networks.test_encoder import random_dinov2

SIDE = 56
# On a phantom's tissue, away from its mass.
FALSE_BOX = (290, 620, 350, 680)


@pytest.fixture(scope="module")
def crops_of(tmp_path_factory):
    cache = PreparedCache(FolderStore(tmp_path_factory.mktemp("cache")), Preparation(400, 400))

    def crops_of(images):
        searched = [Searched.of(i, candidates([FALSE_BOX], [0.5]), ["mass"]) for i in images]
        return CropGenerator(searched, cache, Cropping(SIDE), seed=0)

    return crops_of


@pytest.fixture
def plain(tmp_path, monkeypatch):
    monkeypatch.setattr("mammo_retina.model_files.encoder_weights.BLOCKS", 1)
    save_file(random_dinov2(), tmp_path / "dino.safetensors")
    return EncoderWeights.from_dinov2(tmp_path / "dino.safetensors", SIDE)


def test_crops_alternate_between_lesions_and_false_candidates(crops_of, phantom_table):
    generator = crops_of(read_annotations(phantom_table))
    crops, (answers, patches) = generator.batch(range(8))
    assert answers[:, 0].tolist() == [1, 0] * 4
    assert np.isnan(answers[1::2, 1:]).all()
    assert set(answers[::2, 2]) <= {-0.5, 0.5}
    middles = patches.reshape(8, 4, 4)[:, 1:3, 1:3].mean(axis=(1, 2))
    assert middles[::2].min() > 0.4 > middles[1::2].max()
    np.testing.assert_array_equal(generator.batch(range(5, 6))[0][0], crops[5])


def test_an_image_with_an_unboxed_finding_teaches_no_background(crops_of, phantom_table):
    images = [replace(image, unboxed_finding=True) for image in read_annotations(phantom_table)]
    _, (answers, patches) = crops_of(images).batch(range(4))
    assert answers[:, 0].all()
    assert np.isnan(patches).any()
    assert not (patches == 0).any()


def test_tuning_learns_resumes_and_leaves_dinov2_recoverable(
    crops_of, phantom_table, plain, tmp_path, monkeypatch
):
    crops = crops_of(read_annotations(phantom_table))
    monkeypatch.setattr(tuning, "MAX_EPOCH_STEPS", 15)
    monkeypatch.setattr(tuning, "VALIDATION_BATCHES", 1)
    folder = RunFolder(tmp_path / "encoder")
    tuned = tuning.tune_encoder(plain, crops, crops, 30, folder)
    first, second = np.genfromtxt(folder.log, delimiter=",", names=True)["mass_loss"]
    assert second < first < np.log(2)
    assert tuned.plain().digest == plain.digest != tuned.digest

    log = folder.log.read_text()
    assert tuning.tune_encoder(plain, crops, None, 30, folder).digest == tuned.digest
    assert folder.log.read_text() == log

    # What is exported is what was tuned, and a further run starts from it.
    pixels, _ = crops.batch(range(2))
    tunable = build_tunable_encoder(tuned, 1)
    [standardising] = [layer for layer in tunable.layers if "normalization" in layer.name]
    apart = type(tunable)(tunable.input, standardising.input)(pixels)
    merged = build_encoder(tuned)(pixels)
    np.testing.assert_allclose(merged, apart, atol=1e-4)
    assert np.abs(merged - build_encoder(plain)(pixels)).max() > 0.01
