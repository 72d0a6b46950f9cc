"""The side, view and modifiers that a header gives."""

import numpy as np
import pytest
from pydicom.sr._snomed_dict import mapping
from pydicom.sr.codedict import codes

from mammo_retina.domain.identity import modifiers_in
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.imaging.dicom_view import BREAST_CODES, MODIFIER_CODES, SPECIMEN_CODES, VIEW_CODES
from mammo_retina.imaging.reading import read_header
from tests.imaging.dicom_builder import item, write_dicom

UNCODED = {"ImageLaterality": None, "ViewPosition": None}
PROCESSING = "AcquisitionDeviceProcessingDescription"


@pytest.fixture
def identity(tmp_path):
    def read(**tags):
        return read_header(write_dicom(tmp_path / "a", np.ones((2, 2), "u2"), **tags)).identity

    return read


def modified_by(**code):
    return {"ViewCodeSequence": [item(ViewModifierCodeSequence=[item(**code)])]}


def test_the_code_tables_are_the_standard_s():
    def pairs(group):
        return {(code.value, mapping["SCT"][code.value]) for code in group.concepts.values()}

    assert set(MODIFIER_CODES.values()) == pairs(codes.cid4015)
    assert {*VIEW_CODES.values(), SPECIMEN_CODES} - {VIEW_CODES["XCC"]} == pairs(codes.cid4014)
    assert set(BREAST_CODES.values()) < pairs(codes.cid6022)
    names = {value: name for name, (value, _) in MODIFIER_CODES.items()}
    for code in codes.cid4015.concepts.values():
        assert modifiers_in(code.meaning) == (names[code.value],)


@pytest.mark.parametrize(
    ("tags", "modifier"),
    [
        *((modified_by(CodeValue=c), name) for name, both in MODIFIER_CODES.items() for c in both),
        (modified_by(CodeValue="99X", CodeMeaning="Coathanger"), "other modifier"),
        ({"PartialView": "YES"}, "partial"),
        ({"PartialViewCodeSequence": [item(CodeMeaning="Lateral")]}, "partial"),
        ({"PartialViewDescription": "anterior"}, "partial"),
        ({"SeriesDescription": "LCCRL"}, "rolled lateral"),
        ({"SeriesDescription": "L CC rolled"}, "other modifier"),
        ({"SeriesDescription": "L SCC"}, "spot"),
        ({"SeriesDescription": "L CC ID"}, "implant displaced"),
        ({"SeriesDescription": "L CV"}, "cleavage"),
        ({PROCESSING: "L MAGNIFICATION,CC"}, "magnified"),
    ],
)
def test_only_a_whole_standard_view_makes_a_breast_complete(identity, tmp_path, tags, modifier):
    special, oblique = identity(**tags), identity(ViewPosition="MLO")
    images = tuple(ImageResult(tmp_path, known, Status.ANALYSED) for known in (special, oblique))

    assert (special.view, special.modifiers) == ("CC", (modifier,))
    assert modifiers_in(modifier) == (modifier,)  # As it comes back from a table.
    assert [breast.complete for breast in ExamResult(images, 0).breasts] == [False]


@pytest.mark.parametrize(
    "tags",
    [
        modified_by(),
        {"PartialView": "NO", "PartialViewCodeSequence": []},
        {"SeriesDescription": "L CC ID 7"},
        {"ProtocolName": "Diagnostic with spot views", "StudyDescription": "Magnification"},
    ],
)
def test_a_standard_view_stays_one(identity, tags):
    assert identity(**tags).is_standard


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({PROCESSING: "R MAMMOGRAPHY,CC"}, "R CC"),
        ({PROCESSING: "R MAMMOGRAPHY", "ViewPosition": "MLO"}, "R MLO"),
        ({"SeriesDescription": "Mammo R", "ViewName": "MLO"}, "R MLO"),
        ({"SeriesDescription": "LMLO"}, "L MLO"),
        ({"SeriesDescription": "Right medio-lateral oblique"}, "R MLO"),
        ({"SeriesDescription": "left exaggerated craniocaudal"}, "L XCC"),
        ({"ProtocolName": "RMML"}, "R ML magnified"),
        ({"ImageComments": "L-CC"}, "L CC"),
        ({"PatientOrientation": "MLO", "BodyPartExamined": "LEFT BREAST"}, "L MLO"),
        ({"AnatomicRegionSequence": [item(CodeValue="73056007")]}, "R"),
        ({"SeriesDescription": "R CC", "ImageLaterality": "B"}, "CC"),
        ({"SeriesDescription": "R CC", "ImageLaterality": "L"}, "L"),
        ({"SeriesDescription": "R CC", "ViewPosition": "MLO"}, "MLO"),
        ({"SeriesDescription": "L MLO", "ProtocolName": "R CC spot"}, "L MLO"),
        ({"SeriesDescription": "Left and right, CC and MLO"}, ""),
        ({"ImageComments": "compare this with the left MLO"}, ""),
    ],
    ids=str,
)
def test_descriptions_give_what_the_attributes_leave_open(identity, tags, expected):
    known = identity(**UNCODED | tags)
    assert " ".join([known.side, known.view, *known.modifiers]).strip() == expected
