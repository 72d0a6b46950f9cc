import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError
from mammo_retina.imaging.dicom_header import read_dicom_header
from mammo_retina.imaging.image_kind import is_for_processing
from mammo_retina.imaging.reading import NotAnImageError, read_header, read_identity, read_mammogram
from tests.imaging.dicom_builder import item, write_dicom

PIXELS = np.arange(24, dtype=np.uint16).reshape(6, 4)
NO_IMAGE = {"Rows": None, "Columns": None, "PixelData": None}
DISTANCES = {"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 330}
needs_checkers = pytest.mark.skipif(
    not (shutil.which("dciodvfy") and shutil.which("dcmmkdir")),
    reason="dicom3tools or dcmtk is not installed",
)


@pytest.fixture
def write(tmp_path):
    return lambda **tags: write_dicom(tmp_path / "IM0001", PIXELS, **tags)


@needs_checkers
@pytest.mark.parametrize("tags", [{}, {"PhotometricInterpretation": "MONOCHROME1"}])
def test_the_files_that_tests_build_are_conformant(write, tags):
    verdict = subprocess.run(["dciodvfy", write(**tags)], capture_output=True, text=True).stderr
    assert "MammographyImageForPresentation" in verdict
    assert "Error" not in verdict


def test_the_header_needs_no_pixel_data(write):
    path = write(PatientID="007", StudyInstanceUID="1.2.3", ImageLaterality="R", PixelData=None)
    header = read_header(path)
    assert (header.width, header.height, header.spacing_mm) == (4, 6, (0.1, 0.1))
    assert header.identity == ImageIdentity("007", "1.2.3", "2020-01-01", side="R", view="CC")
    with pytest.raises(InputError, match="pixel data is missing"):
        read_mammogram(path)


def test_the_mammogram_carries_the_header(write):
    image = read_mammogram(write(StudyInstanceUID="1.2.3", ViewPosition="MLO"))
    assert (image.spacing_mm, image.patient_id, image.study_id) == ((0.1, 0.1), "0001", "1.2.3")
    assert (image.side, image.view) == ("L", "MLO")


@pytest.mark.parametrize("void", [None, ""])
def test_what_the_file_lacks_is_empty(write, void):
    keywords = (
        "PatientID StudyInstanceUID StudyDate ImagerPixelSpacing ImageLaterality ViewPosition"
    )
    header = read_header(write(**dict.fromkeys(keywords.split(), void)))
    assert (header.spacing_mm, header.identity) == (None, ImageIdentity())


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        ({"ImagerPixelSpacing": [0.2, 0.1]}, (0.1, 0.2)),
        ({"ImagerPixelSpacing": None, "PixelSpacing": 0.07}, (0.07, 0.07)),
        ({"PixelSpacing": [0, 0]}, (0.1, 0.1)),
        ({"EstimatedRadiographicMagnificationFactor": 2}, (0.05, 0.05)),
        ({"EstimatedRadiographicMagnificationFactor": 2, "PixelSpacing": [0.1] * 2}, (0.05, 0.05)),
        ({"EstimatedRadiographicMagnificationFactor": 2, "PixelSpacing": [0.3] * 2}, (0.3, 0.3)),
        (DISTANCES, (0.05, 0.05)),
        ({**DISTANCES, "EstimatedRadiographicMagnificationFactor": 1}, (0.05, 0.05)),
        ({**DISTANCES, "EstimatedRadiographicMagnificationFactor": 1.25}, (0.08, 0.08)),
        ({**DISTANCES, "DistanceSourceToPatient": 0}, (0.1, 0.1)),
        ({**DISTANCES, "DistanceSourceToPatient": 62}, (0.1, 0.1)),
    ],
)
def test_spacing_is_width_then_height_in_the_breast(write, tags, spacing):
    assert read_header(write(**tags)).spacing_mm == spacing


def test_side_and_view_come_from_either_of_their_tags(write):
    header = read_header(write(ImageLaterality=None, Laterality="R", ViewPosition="XCCL"))
    assert (header.identity.side, header.identity.view) == ("R", "XCCL")
    header = read_header(write(ImageLaterality="B", ViewCodeSequence=[item(CodeValue="R-10226")]))
    assert (header.identity.side, header.identity.view) == ("", "MLO")


def test_a_raw_image_is_known_by_its_intent_or_its_class(write):
    raw_class = uid.DigitalMammographyXRayImageStorageForProcessing
    assert not is_for_processing(read_dicom_header(write()))
    assert is_for_processing(read_dicom_header(write(PresentationIntentType="FOR PROCESSING")))
    assert is_for_processing(read_dicom_header(write(SOPClassUID=raw_class)))


@pytest.mark.parametrize(
    "tags",
    [
        {"SOPClassUID": uid.ComprehensiveSRStorage, **NO_IMAGE},
        {"SOPClassUID": uid.MammographyCADSRStorage, **NO_IMAGE},
        {"SOPClassUID": uid.GrayscaleSoftcopyPresentationStateStorage, **NO_IMAGE},
        {"SOPClassUID": uid.EncapsulatedPDFStorage, **NO_IMAGE},
        {"SOPClassUID": uid.SegmentationStorage, "NumberOfFrames": 3},
        {"SOPClassUID": "1.3.12.2.1107.5.9.1", **NO_IMAGE},
    ],
)
def test_other_objects_are_no_images(write, tags):
    with pytest.raises(NotAnImageError, match="holds no image"):
        read_mammogram(write(**tags))


@needs_checkers
def test_a_dicomdir_is_no_image(tmp_path, write):
    subprocess.run(["dcmmkdir", "--invent", write().name], cwd=tmp_path, check=True)
    with pytest.raises(NotAnImageError, match="Media Storage Directory"):
        read_mammogram(tmp_path / "DICOMDIR")


def test_a_png_has_no_dicom_header(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    with pytest.raises(NotAnImageError, match="is not DICOM"):
        read_dicom_header(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage, "NumberOfFrames": 50}, "tomosynth"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO_PROJ"]}, "is tomosynthesis"),
        ({"NumberOfFrames": 2}, "holds 2 frames"),
        (NO_IMAGE, "gives no image size"),
    ],
)
def test_images_that_cannot_be_used_are_not_passed_over(write, tags, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_header(write(**tags))
    assert not isinstance(caught.value, NotAnImageError)


def modified_by(code):
    return {"ViewCodeSequence": [item(ViewModifierCodeSequence=[item(CodeValue=code)])]}


@pytest.mark.parametrize(
    ("tags", "modifiers"),
    [
        (modified_by("399055006"), ("spot",)),
        (modified_by("R-102D6"), ("magnified",)),
        (modified_by("399209000"), ("implant displaced",)),
        (modified_by("442581004"), ("nipple in profile",)),
        ({"ViewPosition": "CCID"}, ("implant displaced",)),
        ({"SeriesDescription": "L CC Spot Mag"}, ("magnified", "spot")),
        ({"EstimatedRadiographicMagnificationFactor": 1.07}, ()),
        (DISTANCES, ("magnified",)),
    ],
)
def test_view_modifiers(write, tags, modifiers):
    identity = read_header(write(**tags)).identity
    assert (identity.view, identity.modifiers) == ("CC", modifiers)


def test_a_synthesised_view_is_described_by_its_functional_groups(write):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.09, 0.08])],
        FrameAnatomySequence=[item(FrameLaterality="R")],
        FrameVOILUTSequence=[item(WindowCenter=10, WindowWidth=11, VOILUTFunction="LINEAR")],
    )
    frame_type = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]
    path = write(
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        ImageType=frame_type[:3],
        NumberOfFrames=1,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            item(XRay3DFrameTypeSequence=[item(FrameType=frame_type)])
        ],
        **dict.fromkeys(["ImagerPixelSpacing", "ImageLaterality", "WindowCenter", "WindowWidth"]),
    )
    image = read_mammogram(path)
    assert (image.spacing_mm, image.side) == ((0.08, 0.09), "R")
    assert (
        np.ptp(image.pixels.ravel()[:5])
        == np.ptp(image.pixels.ravel()[15:])
        == 0
        < image.pixels.max()
    )


@pytest.mark.filterwarnings("ignore")
def test_a_file_cut_anywhere_gives_only_true_facts_of_its_identity(write):
    path = write(AccessionNumber="A17")
    whole, identity = path.read_bytes(), read_header(path).identity
    for kept in range(0, len(whole), 7):
        path.write_bytes(whole[:kept])
        assert not read_identity(path).contradictions(identity)
        if kept > whole.index(identity.study_id.encode()) + len(identity.study_id):
            assert read_identity(path).study_id == identity.study_id
    assert read_identity(path) == identity
    assert read_identity(path.with_name("gone")) == ImageIdentity()


@pytest.mark.filterwarnings("ignore")
def test_an_image_cut_anywhere_in_its_header_is_not_passed_over(write):
    path = write()
    whole = path.read_bytes()
    for kept in range(132, len(whole), 3):
        path.write_bytes(whole[:kept])
        with pytest.raises(InputError, match="damaged or cut short"):
            read_mammogram(path)
