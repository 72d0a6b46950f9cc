import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mammo_retina import InputError, read_annotations
from mammo_retina.domain.exam import ImageFile
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.model_files import bundled
from mammo_retina.model_files.manifest import MANIFEST, Manifest
from mammo_retina.model_files.seen import Exposure, SeenRecord, read_seen

TRAINING, VALIDATION, UNSEEN = Exposure


@pytest.fixture
def image(tmp_path):
    def image(name, patient="", source="", pixels=None):
        path = tmp_path / f"{name}.png"
        seed = list((pixels or name).encode())
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (40, 40), np.uint8)).save(path)
        return ImageFile(path, ImageIdentity(patient, source=source))

    return image


def model_with(provenance, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(MANIFEST, Manifest("Any", {}, provenance).encode())
    return path


def test_a_patient_is_known_by_her_id_or_by_any_of_her_pixels(image, tmp_path):
    record = SeenRecord().adding([image("a", "ann")], [image("b", "bea")])
    record = read_seen(model_with(record.stored_in({}), tmp_path / "model.keras"))
    asked = [
        image("other-view", "ann"),
        ImageFile(tmp_path / "absent.png", ImageIdentity("bea")),
        image("renamed", "pseudonym", pixels="a"),
        image("its-other-view", "pseudonym"),
        image("new", "cat"),
    ]
    assert record.exposures(asked) == [TRAINING, VALIDATION, TRAINING, TRAINING, UNSEEN]


@pytest.mark.parametrize(
    ("trained", "asked", "expected"),
    [("x", "y", UNSEEN), ("x", "X", TRAINING), ("", "y", TRAINING), ("x", "", TRAINING)],
)
def test_equal_ids_are_two_people_only_under_two_stated_sources(image, trained, asked, expected):
    record = SeenRecord().adding([image("a", "1", trained)])
    assert record.exposures([image("b", "1", asked)]) == [expected]
    assert record.exposures([image("copy", "2", asked, pixels="a")]) == [TRAINING]


def test_records_add_up_and_training_outweighs_validation(image):
    ann, bea, cat = (image(name, name) for name in ("ann", "bea", "cat"))
    first = SeenRecord().adding([ann], [bea])
    assert first.adding([ann], [bea]) == first
    assert first.adding([bea], [ann]).exposures([ann, bea, cat]) == [TRAINING, TRAINING, UNSEEN]
    both = first | SeenRecord().adding([cat])
    assert both.exposures([ann, bea, cat]) == [TRAINING, VALIDATION, TRAINING]


def test_a_record_names_nobody_and_two_records_share_no_digest(image):
    images = [image("scan-of-ann", "MRN-4711", "St Elsewhere")]
    first, second = (SeenRecord().adding(images) for _ in range(2))
    stored = str(first.stored_in({})).lower()
    assert not any(word in stored for word in ("mrn", "scan", "elsewhere", "/"))
    for digest in (*first.sets[0].patients, *first.sets[0].images):
        assert digest not in str(second.stored_in({}))


def test_trained_on_csv_is_read_and_passed_on_as_digests(image, tmp_path):
    named, nameless = image("a", "ann"), image("b")
    (tmp_path / "trained_on.csv").write_text(f"patient_id,path\nann,/gone.png\n,{nameless.path}\n")
    old = read_seen(model_with({}, tmp_path / "old.keras"))
    asked = [named, ImageFile(nameless.path, ImageIdentity("from-header")), image("c", "cat")]
    assert old.exposures(asked) == [TRAINING, TRAINING, UNSEEN]
    (tmp_path / "trained_on.csv").write_text("patient_id,path\ncat,/of-another-model.png\n")
    new = read_seen(model_with(old.stored_in({}), tmp_path / "new.keras"))
    assert new.exposures(asked) == [TRAINING, TRAINING, UNSEEN]


@pytest.mark.parametrize(
    "model",
    [bundled.DETECTOR_ONNX, bundled.DETECTOR_SNAPSHOT, bundled.OUTLINER_ONNX],
    ids=lambda model: model.name,
)
def test_the_bundled_models_know_their_cbis_ddsm_images(model, real_data, tmp_path):
    firsts = [
        read_annotations(real_data / f"cbis-ddsm-800/{part}.csv", check_images=False)[0]
        for part in ("train", "val")
    ]
    copy = ImageFile(Path(shutil.copy(firsts[0].path, tmp_path / "x.jpg")), ImageIdentity("x"))
    stranger = ImageFile(tmp_path / "y.jpg", ImageIdentity("P_99999"))
    exposures = read_seen(model).exposures([*firsts, copy, stranger])
    assert exposures == [TRAINING, VALIDATION, TRAINING, UNSEEN]


def test_a_file_that_is_no_model_is_named(tmp_path):
    (tmp_path / "model.onnx").write_text("no")
    with pytest.raises(InputError, match=r"model\.onnx is not a mammo-retina model"):
        read_seen(tmp_path / "model.onnx")
