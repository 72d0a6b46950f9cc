import shutil

import cv2
import numpy as np
import pytest
from pydicom import uid

from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.imaging.reading import UnsuitableError, read_header, read_mammogram
from mammo_retina.imaging.suitability import unsuitable_images, unsuitable_kind, unsuitable_pixels
from tests.imaging.dicom_builder import item, write_dicom

PIXELS = np.arange(24, dtype=np.uint16).reshape(6, 4)
BARE = {
    "SOPClassUID": uid.SecondaryCaptureImageStorage,
    "AnatomicRegionSequence": None,
    "ViewPosition": None,
}
TOMOSYNTHESIS = {"SOPClassUID": uid.BreastTomosynthesisImageStorage, "NumberOfFrames": 1}
RAW = {"PresentationIntentType": "FOR PROCESSING"}


def typed(*values):
    return {"ImageType": ["DERIVED", "PRIMARY", *values]}


@pytest.fixture
def write(tmp_path):
    def written(name="a", pixels=PIXELS, **tags):
        return write_dicom(tmp_path / name, pixels, **{"StudyInstanceUID": "1.2.3", **tags})

    return written


def reasons(*paths):
    found = unsuitable_images({path: read_header(path) for path in paths})
    return {path.name: reason for path, reason in found.items()}


@pytest.mark.parametrize(
    "tags",
    [
        *({**BARE, "Modality": modality} for modality in ("OT", "CR", "DX", "RG", "SC", "", None)),
        {**BARE, "Modality": "OT", "BodyPartExamined": "UNKNOWN"},
        {**BARE, "Modality": "CR", "BodyPartExamined": "MAMMA", "ViewPosition": "AP"},
        {"Modality": "CR", "BodyPartExamined": "CHEST", "ViewPosition": "MLO"},
        {**BARE, "BodyPartExamined": "CHEST"},
        {**BARE, "Modality": "CR", "BodyPartExamined": "CHEST", "StudyDescription": "Mammography"},
        {**BARE, "Modality": "DX", "BodyPartExamined": "THORAX", "ProtocolName": "MAMMO L"},
        {**BARE, "SOPClassUID": uid.CTImageStorage},
        {"QualityControlImage": "NO", "StudyDescription": "Mammogram and specimen"},
        typed("POST_CONTRAST", "NONE", "LOW_ENERGY"),
        RAW,
        {**TOMOSYNTHESIS, **typed("TOMOSYNTHESIS", "GENERATED_2D")},
        {**TOMOSYNTHESIS, **typed("TOMOSYNTHESIS", "NONE"), "SeriesDescription": "L CC C-View"},
        {**TOMOSYNTHESIS, **typed("VOLUME"), "SeriesDescription": "V-Preview"},
        typed("TOMO_2D", "LEFT"),
        {"DerivationDescription": "Synthesized from tomosynthesis slices"},
        typed("TOMO", "INSIGHT_2D"),
        typed("TOMO_PROJ", "GENERATED_2D"),
        {"PatientName": "Control^017", "PatientID": "ACR-017"},
        {"PatientID": "QC-CONTROL-017"},
        {"StudyDescription": "Wire localisation and specimen"},
        {**BARE, "ConversionType": "WSD", "SeriesDescription": "full mammogram images"},
        {**BARE, "ConversionType": "DF", "BurnedInAnnotation": "YES"},
        {**BARE, "BurnedInAnnotation": "YES", "SeriesDescription": "L CC Tomo C-View"},
        {**BARE, "SeriesDescription": "L CC without annotations"},
        {**BARE, "SeriesDescription": "Combo tomo 2D", "StudyDescription": "Tomosynthesis"},
        {"BurnedInAnnotation": "YES", "ImageType": ["DERIVED", "SECONDARY"]},
        {"SeriesDescription": "Screening with tomosynthesis", "ProtocolName": "L CC Tomo"},
        {**typed("TOMOSYNTHESIS", "GENERATED_2D"), "VolumetricProperties": "VOLUME"},
    ],
    ids=str,
)
def test_odd_exports_and_synthesised_views_get_in(write, tags):
    assert unsuitable_kind(read_header(write(**tags))) == ""


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"Modality": "US"}, "modality is US"),
        ({"Modality": "XA"}, "modality is XA"),
        ({"Modality": "OT", "SOPClassUID": uid.MRImageStorage}, "class is MR Image"),
        ({**BARE, "Modality": "DX", "BodyPartExamined": "CHEST"}, "body part is CHEST"),
        ({**BARE, "Modality": "CR", "ViewPosition": "PA"}, "PA view"),
        ({**BARE, "Modality": "DX", "AnatomicRegionSequence": [item(CodeMeaning="Lung")]}, "LUNG"),
        ({"BodyPartExamined": "HAND"}, "body part is HAND"),
        ({"ViewCodeSequence": [item(CodeValue="G-8310")]}, "specimen"),
        ({"ViewPosition": "SPECIMEN"}, "specimen"),
        ({"QualityControlImage": "YES"}, "quality-control"),
        ({"PatientName": "ACR^Phantom"}, "quality-control"),
        ({"PatientID": "daily_qc_2"}, "quality-control"),
        ({**BARE, "StudyDescription": "Breast specimen"}, "specimen"),
        ({"SeriesDescription": "Flat field"}, "quality-control"),
        ({**BARE, "BurnedInAnnotation": "YES"}, "screen save"),
        ({**BARE, "ConversionType": "DRW"}, "screen save"),
        ({**BARE, "SeriesDescription": "Annotated images"}, "screen save"),
        ({"SeriesDescription": "SecurView Secondary Capture"}, "screen save"),
        (typed("SCREEN SAVE"), "screen save"),
        (typed("STEREO_PLUS"), "biopsy"),
        (typed("POST_CONTRAST", "SUBTRACTION"), "subtraction"),
    ],
)
def test_other_kinds_of_image_are_named_but_can_be_read(write, tags, reason):
    assert reason in unsuitable_kind(read_header(write(**tags)))
    assert read_mammogram(write(**tags)).pixels.shape == PIXELS.shape


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({**TOMOSYNTHESIS, "NumberOfFrames": 50}, "it is tomosynthesis"),
        ({**TOMOSYNTHESIS, **typed("TOMOSYNTHESIS", "NONE")}, "it is tomosynthesis"),
        (typed("TOMO_PROJ"), "it is tomosynthesis"),
        (TOMOSYNTHESIS, "it is tomosynthesis"),
        ({"VolumetricProperties": "VOLUME"}, "it is tomosynthesis"),
        ({"VolumeBasedCalculationTechnique": "MPR"}, "it is tomosynthesis"),
        ({"DerivationDescription": "Tomosynthesis reconstruction"}, "it is tomosynthesis"),
        ({"TomoClass": "TOMOSYNTHESIS"}, "it is tomosynthesis"),
        ({"NumberOfTomosynthesisSourceImages": 15}, "it is tomosynthesis"),
        ({"ConcatenationUID": "1.2", "SeriesDescription": "S-View"}, "it is tomosynthesis"),
        ({"SeriesDescription": "ROUTINE3D_VOL_RCC"}, "it is tomosynthesis"),
        ({**BARE, "SeriesDescription": "R CC Breast Tomosynthesis Image"}, "it is tomosynthesis"),
        ({**BARE, "SeriesDescription": "R CC tomosynth."}, "it is tomosynthesis"),
        ({"Modality": "US", "NumberOfFrames": 90}, "its modality is US"),
        ({"Modality": "SM", "Rows": 60000, "Columns": 60000}, "its modality is SM"),
    ],
)
def test_volumes_and_films_are_unsuitable_and_no_failures(write, tags, reason):
    with pytest.raises(UnsuitableError) as caught:
        read_header(write(**tags))
    assert caught.value.reason.startswith(reason)


@pytest.mark.parametrize(
    ("tags_of", "are_slices"),
    [
        (lambda n: {"SliceLocation": n}, True),
        (lambda n: {"ImagePositionPatient": [0, 0, n], "SeriesDescription": "Tomo+C-View"}, True),
        (lambda n: {"InstanceNumber": n, "SeriesDescription": "L CC Tomosynthesis"}, True),
        (lambda n: {"InstanceNumber": n, "SliceThickness": 1}, True),
        (lambda n: {"InstanceNumber": n, "SliceLocation": 0}, False),
        (lambda n: {"SliceLocation": n, "ImageLaterality": "LR"[n % 2]}, False),
    ],
)
def test_a_series_of_one_view_at_many_depths_is_slices(write, tags_of, are_slices):
    series = [write(f"{n}", SeriesInstanceUID="1.5", **tags_of(n)) for n in range(5)]
    assert list(reasons(*series, write("2D"))) == list("01234" * are_slices)


@pytest.mark.parametrize(
    ("circle", "tint", "is_screen_save"), [((255, 200, 0), 1, True), (0, 1, False), (0, 0.5, False)]
)
def test_a_capture_with_marks_in_colour_is_a_screen_save(write, circle, tint, is_screen_save):
    pixels = (np.indices((200, 200)).sum(0)[..., None] // 2 * [tint, 1, 1]).astype(np.uint8)
    cv2.circle(pixels, (90, 90), 20, circle)
    rgb = {"PhotometricInterpretation": "RGB", "SamplesPerPixel": 3, "PlanarConfiguration": 0}
    assert bool(reasons(write(pixels=pixels, **BARE, **rgb))) == is_screen_save


def test_real_mammograms_that_are_secondary_captures_get_in(real_data):
    headers = {path: read_header(path) for path in sorted((real_data / "dicom").iterdir())}
    assert [(h.identity.side, h.identity.view) for h in headers.values()] == [
        ("L", "MLO"),
        ("L", "CC"),
    ]
    assert unsuitable_images(headers) == {}


@pytest.mark.parametrize("original", [{}, {"SOPClassUID": uid.ComputedRadiographyImageStorage}])
def test_a_capture_beside_the_originals_gets_in_only_with_a_view_of_its_own(write, original):
    images = [
        write("original", **original),
        write("drawn on", ImageType=["DERIVED", "SECONDARY"], BurnedInAnnotation="YES"),
        write("no view", **BARE, ImageLaterality="R"),
        write("same view", **BARE | {"ViewPosition": "CC"}),
        write("other view", **BARE | {"ViewPosition": "MLO"}),
        write("other study", **BARE, StudyInstanceUID="1.2.4"),
        write("film", **BARE, ConversionType="DF"),
        write("synthesised", **BARE, SeriesDescription="L CC C-View"),
    ]
    assert list(reasons(*images)) == ["drawn on", "no view", "same view"]


def test_a_raw_image_gives_way_only_to_its_own_twin(write):
    named = write("named", **RAW, SOPInstanceUID="1.9", ViewPosition="MLO")
    source = [item(ReferencedSOPInstanceUID="1.9")]
    shown = [write("mlo", SourceImageSequence=source, ViewPosition="MLO"), write("cc")]
    others = [
        write("same view", **RAW),
        write("repeat", **RAW, ViewPosition="MLO"),
        write("other side", **RAW, ImageLaterality="R"),
        write("other study", **RAW, StudyInstanceUID="1.2.4"),
    ]
    assert reasons(named, *shown, *others) == {
        "named": "it is the raw twin of mlo",
        "same view": "it is the raw twin of cc",
    }


def test_two_raw_exposures_with_one_processed_image_are_both_kept(write):
    assert reasons(write("a", **RAW), write("b", **RAW), write("c")) == {}


def test_a_copy_has_the_same_uid_and_the_same_pixels(write, tmp_path):
    first, other = write("first", SOPInstanceUID="1.9"), write("b", ~PIXELS, SOPInstanceUID="1.9")
    copy = shutil.copy(first, tmp_path / "copy")
    assert reasons(first, other, copy) == {"copy": "it is the same instance as first"}


@pytest.mark.parametrize("noise", [0, 30])
@pytest.mark.parametrize("label", ["", "R MLO"])
def test_a_blank_image_is_unsuitable(noise, label):
    pixels = np.random.default_rng(0).normal(500, noise, (900, 700)).astype(np.uint16)
    text = cv2.putText(np.zeros(pixels.shape, np.uint8), label, (20, 90), 0, 2, 255, 5)
    assert unsuitable_pixels(pixels + 10 * text.astype(np.uint16))


@pytest.mark.parametrize("noise", [0, 10])
def test_an_exposure_that_only_darkens_to_one_side_is_blank(noise):
    y, x = np.mgrid[:900, :700]
    pixels = np.random.default_rng(0).normal(500 + 3 * x + y, noise).astype(np.uint16)
    assert unsuitable_pixels(pixels) == "it is blank"


def test_a_mask_is_unsuitable():
    mask = cv2.circle(np.zeros((900, 700), np.uint8), (300, 400), 200, 255, cv2.FILLED)
    assert "two grey levels" in unsuitable_pixels(mask)


def test_a_small_faint_or_noisy_breast_is_suitable():
    random = np.random.default_rng(0)
    phantom = draw_phantom(random, "L", "CC", 1, None)[0]
    for pixels in (np.pad(phantom, 600), phantom // 2000, random.normal(phantom, 6000)):
        assert unsuitable_pixels(pixels) == ""


def test_the_protocol_can_name_a_specimen_and_the_paddle_a_spot_view(write):
    assert reasons(write(ProtocolName="Specimen L")) == {"a": "it is a specimen"}
    assert read_header(write(PaddleDescription="10cm SPOT")).identity.modifiers == ("spot",)
