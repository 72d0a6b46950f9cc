"""A study's results as a measurement report (PS3.16, TID 1500), which research viewers read."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from mammo_retina import __version__
from mammo_retina.domain.detection import Outline
from mammo_retina.model_files.settings import ATTRIBUTE_SCALES
from mammo_retina.reporting.dicom import concepts
from mammo_retina.reporting.dicom.concepts import percentage, with_children
from mammo_retina.reporting.dicom.content import NumberedMark, ReportedView, StudyContent
from mammo_retina.reporting.dicom.series import PRODUCT, derived_uid, new_instance
from mammo_retina.reporting.dicom.statements import statements

SERIES_NUMBER = 9001
_CONTAINS = sr.RelationshipTypeValues.CONTAINS
_MODIFIES = sr.RelationshipTypeValues.HAS_CONCEPT_MOD


def measurement_report(study: StudyContent, replaces: Sequence[Dataset]) -> Dataset:
    algorithm = sr.AlgorithmIdentification(PRODUCT, __version__, [study.algorithm_parameters])
    groups = [
        _finding(view, mark, algorithm, study.model.estimates)
        for view in study.views
        for mark in view.marks
    ]
    # OHIF throws on an Imaging Measurement Report that has no region. It shows the template's
    # other titles (CID 7021) as text.
    title = codes.DCM.ImagingMeasurementReport if groups else codes.DCM.OncologyMeasurementReport
    if not groups and (searched := [view for view in study.views if view.result.searched]):
        groups = [_no_finding(study, searched, algorithm)]

    root = with_children(
        sr.ContainerContentItem(title, template_id="1500"),
        *sr.LanguageOfContentItemAndDescendants(concepts.ENGLISH),
        *_device_as_observer(),
        sr.CodeContentItem(codes.DCM.ProcedureReported, codes.SCT.Mammography, _MODIFIES),
        *([_container(codes.DCM.ImagingMeasurements, *groups)] if groups else []),
        _container(concepts.QUALITATIVE_EVALUATIONS, *_outcome(study)),
    )
    return sr.ComprehensiveSR(
        evidence=[view.source.completed for view in study.views],
        content=root,
        is_complete=True,
        previous_versions=replaces or None,
        coding_schemes=[concepts.private_scheme()],
        **new_instance(SERIES_NUMBER, study.title("Report")),
    )


def _container(name: Code, *items: Dataset) -> Dataset:
    return with_children(sr.ContainerContentItem(name, relationship_type=_CONTAINS), *items)


def _device_as_observer() -> sr.ObservationContext:
    device = sr.DeviceObserverIdentifyingAttributes(uid=derived_uid(), name=PRODUCT)
    return sr.ObservationContext(
        observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
    )


def _finding(
    view: ReportedView,
    mark: NumberedMark,
    algorithm: sr.AlgorithmIdentification,
    estimates: frozenset[str],
) -> Dataset:
    source, detection = view.source.completed, mark.detection
    image = sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID)
    region = sr.ImageRegion(sr.GraphicTypeValues.POLYLINE, mark.polyline, image)
    laterality = concepts.LATERALITIES.get(view.result.identity.side)
    certainty = percentage(detection.score)
    (group,) = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(mark.tracking_uid, mark.name),
        referenced_region=region,
        geometric_purpose=codes.SCT.BoundedBy,
        finding_type=concepts.finding_type(mark.class_name),
        finding_sites=[sr.FindingSite(codes.SCT.Breast, laterality)],
        algorithm_id=algorithm,
        measurements=[
            sr.Measurement(codes.DCM.CertaintyOfFinding, certainty, codes.UCUM.Percent),
            *_malignancy(detection.malignancy),
            *_size(view, mark),
            *_outlined_size(detection.outline),
            *_estimates(mark, estimates),
        ],
    )
    _repeat_under_first_number(group, region)
    return group


def _repeat_under_first_number(group: Dataset, region: sr.ImageRegion) -> None:
    """OHIF loads a mark only from there. highdicom will not put it there for us."""
    repeated = deepcopy(region)
    repeated.RelationshipType = sr.RelationshipTypeValues.INFERRED_FROM.value
    first = next(item for item in group.ContentSequence if isinstance(item, sr.NumContentItem))
    with_children(first, repeated)


def _malignancy(value: float | None) -> Iterator[sr.Measurement]:
    if value is not None:
        yield sr.Measurement(codes.DCM.ProbabilityOfCancer, percentage(value), codes.UCUM.Percent)


def _size(view: ReportedView, mark: NumberedMark) -> Iterator[sr.Measurement]:
    if spacing := view.source.spacing:
        x1, y1, x2, y2 = mark.box
        width, height = (x2 - x1) * spacing[0], (y2 - y1) * spacing[1]
        yield sr.Measurement(codes.SCT.Width, round(width, 2), codes.UCUM.Millimeter)
        yield sr.Measurement(codes.DCM.Height, round(height, 2), codes.UCUM.Millimeter)


def _outlined_size(outline: Outline | None) -> Iterator[sr.Measurement]:
    if outline and outline.area_mm2 and outline.diameter_mm:
        yield sr.Measurement(codes.SCT.Area, outline.area_mm2, codes.UCUM.SquareMillimeter)
        yield sr.Measurement(codes.SCT.LongAxis, outline.diameter_mm, codes.UCUM.Millimeter)


def _estimates(mark: NumberedMark, reportable: frozenset[str]) -> Iterator[sr.Measurement]:
    for attribute, name in concepts.ESTIMATES.items():
        value = getattr(mark.detection, attribute)
        if value is not None and attribute in reportable:
            unit = concepts.scale_unit(*ATTRIBUTE_SCALES[attribute])
            yield sr.Measurement(name, float(value), unit, derivation=codes.SCT.Estimated)


def _no_finding(
    study: StudyContent, views: Sequence[ReportedView], algorithm: sr.AlgorithmIdentification
) -> Dataset:
    """A group without a region, which says what looked at which images."""
    images = [(v.source.completed.SOPClassUID, v.source.completed.SOPInstanceUID) for v in views]
    name = f"No {' or '.join(study.classes)} at or above the score threshold"
    (group,) = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(derived_uid(study.model.digest, images), name),
        algorithm_id=algorithm,
        source_images=[sr.SourceImageForMeasurementGroup(*image) for image in images],
    )
    return group


def _outcome(study: StudyContent) -> Iterator[Dataset]:
    yield sr.CodeContentItem(codes.DCM.CADProcessingAndFindingsSummary, study.summary, _CONTAINS)
    for statement in statements(study):
        yield sr.TextContentItem(codes.DCM.Comment, statement, _CONTAINS)
    # A measurement group would be the usual place, but OHIF throws on one without a region.
    for side, score in study.cancer_scores:
        yield concepts.breast_cancer_score(side, score, study.exam.prevalence, _CONTAINS)
    if study.exam.density:
        yield concepts.breast_composition(study.exam.density, _CONTAINS)
