"""Small sources and findings, and ways to read the output back."""

import warnings
from dataclasses import replace

import highdicom as hd
import numpy as np
import pydicom

from mammo_retina.domain.detection import Detection
from mammo_retina.domain.identity import identify
from mammo_retina.domain.result import ExamResult, ImageResult, Status
from mammo_retina.evaluation.overlap import ellipse_in
from mammo_retina.imaging.outline import trace_outline
from mammo_retina.imaging.reading import read_identity
from mammo_retina.inference.model import ModelDescription
from mammo_retina.reporting.dicom.results import write_dicom_results
from tests.imaging.dicom_builder import write_dicom

MODEL = ModelDescription(
    "test model", "file", "digest", ("mass",), estimates=frozenset({"birads", "density"})
)
MASS = Detection((4.5, 10.0, 24.5, 40.0), "mass", 0.875, birads=3.62, density=2.4)
OUTLINED = replace(MASS, outline=trace_outline(ellipse_in(MASS.box, (64, 48)), 0, 0, None))
STUDY = "1.2.826.0.1.3680043.8.498.1"


def breast(height=64, width=48):
    """12 bits: air at 100, and a half ellipse that rises from 2000 to 3500 at the left edge."""
    y, x = np.mgrid[:height, :width]
    distance = np.hypot(x / (0.7 * width), (y - height / 2) / (0.45 * height))
    return np.where(distance < 1, 3500 - 1500 * distance, 100).astype(np.uint16)


def source(path, pixels=None, **tags):
    with warnings.catch_warnings(action="ignore"):  # Many sources are invalid on purpose.
        defaults = {"StudyInstanceUID": STUDY, "BitsStored": 12}
        return write_dicom(path, breast() if pixels is None else pixels, **defaults | tags)


def view(path, marks=(), status=Status.ANALYSED, table=None, **more):
    with warnings.catch_warnings(action="ignore"):
        identity = identify(path, table, read_identity(path))
    return ImageResult(path, identity, status, candidates=tuple(marks), **more)


def try_to_write(views, tmp_path, model=MODEL, **options):
    """`views` are results, or else the marks of each analysed image."""
    if isinstance(views, dict):
        views = [view(path, marks) for path, marks in views.items()]
    options = {"measurement_report": True, "cad_sr": False} | options
    exam = ExamResult(tuple(views), 0.3, prevalence=model.prevalence)
    return write_dicom_results(exam, tmp_path / "out", model, **options)


def write(views, tmp_path, **options):
    """Each study's report, states, outlines and CAD SR, where nothing is expected to go wrong."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        files = try_to_write(views, tmp_path, **options)
    assert (files.failed, files.not_dicom) == ({}, []), files
    assert [str(w.message) for w in caught if w.category is UserWarning] == []
    return files.written


def _read(report):
    return report if isinstance(report, pydicom.Dataset) else pydicom.dcmread(report)


def items(parent, concept):
    """Every content item with this name under an item, or in a report's file."""
    found = []
    for item in _read(parent).get("ContentSequence", ()):
        if [name.CodeValue for name in item.get("ConceptNameCodeSequence", ())] == [concept.value]:
            found.append(item)
        found += items(item, concept)
    return found


def values(parent, concept):
    """Their texts, numbers or code values."""
    return [
        item.ConceptCodeSequence[0].CodeValue
        if item.ValueType == "CODE"
        else item.MeasuredValueSequence[0].NumericValue
        if item.ValueType == "NUM"
        else item.TextValue
        for item in items(parent, concept)
    ]


def evidence(report):
    (study,) = _read(report).CurrentRequestedProcedureEvidenceSequence
    return [
        instance.ReferencedSOPInstanceUID
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    ]


def regions(report):
    return hd.sr.srread(report).content.get_planar_roi_measurement_groups()


def measurements(region):
    return {m.name.meaning: (m.value, m.unit.value) for m in region.get_measurements()}


def box_of(points):
    """The box that a closed five-point line traces."""
    x1, y1, x2, _, _, y2, *_ = flat = np.ravel(points).tolist()
    assert flat == [x1, y1, x2, y1, x2, y2, x1, y2, x1, y1]
    return x1, y1, x2, y2


def report_boxes(report):
    return [box_of(region.roi.value) for region in regions(report)]


def state_boxes(state):
    graphics = pydicom.dcmread(state).GraphicAnnotationSequence[0].GraphicObjectSequence
    assert {graphic.GraphicAnnotationUnits for graphic in graphics} == {"PIXEL"}
    return [box_of(graphic.GraphicData) for graphic in graphics]
