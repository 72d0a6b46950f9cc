import hashlib
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from PIL import Image

from mammo_retina import InputError, read_annotations
from mammo_retina.domain.exam import ImageFile
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.model_files import bundled
from mammo_retina.model_files.manifest import MANIFEST, Manifest
from mammo_retina.model_files.seen import Exposure, SeenRecord, read_seen
from mammo_retina.model_files.seen_set import SeenSet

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


def stored(record):
    return SeenRecord(msgspec.convert(record.stored_in({})["seen"], tuple[SeenSet, ...]))


def of_format_3(patient, source):
    """A set as release 0.2 wrote it."""
    slow = hashlib.scrypt(patient.encode(), salt=b"salt", n=256, r=8, p=1, dklen=8).hex()
    named = hashlib.blake2b(source.casefold().encode(), key=b"salt", digest_size=8).hexdigest()
    facts = {"exposure": "training", "salt": "salt", "source": named, "images": []}
    return {"seen": [facts | {"patients": [slow]}]}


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
    [
        ("x", "y", UNSEEN),
        ("St. Mary", "ST MARY", TRAINING),
        ("", "y", TRAINING),
        ("x", "", TRAINING),
        ("x", "unknown", TRAINING),
    ],
)
def test_equal_ids_are_two_people_only_under_two_stated_sources(image, trained, asked, expected):
    record = stored(SeenRecord().adding([image("a", "1", trained)]))
    assert record.exposures([image("b", "1", asked)]) == [expected]
    assert record.exposures([image("copy", "2", asked, pixels="a")]) == [TRAINING]


@pytest.mark.parametrize(("trained", "asked"), [("0041270", "41270"), ("41270.0", "0041270")])
def test_an_id_is_known_however_a_spreadsheet_spelt_it(image, trained, asked):
    record = stored(SeenRecord().adding([image("a", trained)]))
    assert record.exposures([image("b", asked), image("c", "412700")]) == [TRAINING, UNSEEN]


def test_a_placeholder_is_nobody(image):
    record = stored(SeenRecord().adding([image("a", "Anonymous")]))
    assert record.exposures([image("b", "Anonymous")]) == [UNSEEN]


def test_a_match_by_id_alone_says_how_to_tell_the_sites_apart(image, caplog):
    record = SeenRecord().adding([image("a", "1", "x"), image("b", "2", "x")])
    record.exposures([image("new", "1"), image("b", "2")])
    assert "1 patient(s) count as seen by their ID alone (1)" in caplog.text


def test_ids_can_be_tried_only_with_the_key(image, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("MAMMO_RETINA_KEYS", str(tmp_path / "ours"))
    record = stored(SeenRecord().adding([image("a", "7")]))
    asked = [image("copy", "x", pixels="a"), *(image(f"{n}", f"{n}") for n in range(10))]
    at_home = record.exposures(asked)
    assert [n for n, how in enumerate(at_home[1:]) if how is TRAINING] == [7]
    assert not record.lacks_key

    monkeypatch.setenv("MAMMO_RETINA_KEYS", str(tmp_path / "theirs"))
    passed_on = stored(record.adding([image("b", "bea")]))
    assert passed_on.exposures(asked) == [TRAINING] + [UNSEEN] * 10
    assert passed_on.lacks_key
    assert "IDs could not be checked" in caplog.text
    (sealed,) = record.sets
    assert SeenRecord((replace(sealed, key=""),)).exposures(asked[1:]) == [UNSEEN] * 10

    shutil.copy(tmp_path / "ours/site.key", tmp_path / "theirs/ours.key")
    assert passed_on.exposures([*asked, image("c", "bea")]) == [*at_home, TRAINING]


def test_a_record_of_format_3_still_works_and_is_sealed_when_passed_on(image, tmp_path):
    provenance = of_format_3("Ab-007", "St. Mary")
    old = read_seen(model_with(provenance, tmp_path / "old.keras"))
    asked = [image("a", "Ab-007", "ST. MARY"), image("b", "Ab-008"), image("c", "Ab-007", "Mayo")]
    assert old.exposures(asked) == stored(old).exposures(asked) == [TRAINING, UNSEEN, UNSEEN]
    assert provenance["seen"][0]["patients"][0] not in str(old.stored_in({}))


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
    text = str(first.stored_in({})).lower()
    assert not any(word in text for word in ("mrn", "scan", "elsewhere", "/"))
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
    Image.fromarray(np.rot90(np.array(Image.open(copy.path))[16:, 9:-9])).save(tmp_path / "y.png")
    turned = ImageFile(tmp_path / "y.png", ImageIdentity("y"))
    stranger = ImageFile(tmp_path / "z.jpg", ImageIdentity("P_99999"))
    exposures = read_seen(model).exposures([*firsts, copy, turned, stranger])
    assert exposures == [TRAINING, VALIDATION, TRAINING, TRAINING, UNSEEN]


@pytest.mark.parametrize("model", [bundled.DETECTOR_ONNX, bundled.OUTLINER_ONNX])
def test_the_bundled_ids_have_their_source_and_need_no_key(model, image, tmp_path, monkeypatch):
    monkeypatch.setenv("MAMMO_RETINA_KEYS", str(tmp_path / "keys"))
    record = stored(read_seen(model))
    asked = [image("a", "P_00001", "CBIS-DDSM"), image("b", "P_00001", "St Elsewhere")]
    assert record.exposures(asked) == [TRAINING, UNSEEN]
    assert all(each.source and each.breast_prints for each in record.sets)
    assert not record.lacks_key
    assert not (tmp_path / "keys").exists()


def test_a_file_that_is_no_model_is_named(tmp_path):
    (tmp_path / "model.onnx").write_text("no")
    with pytest.raises(InputError, match=r"model\.onnx is not a mammo-retina model"):
        read_seen(tmp_path / "model.onnx")
