"""A study's results as a Mammography CAD SR (PS3.16, TID 4000), which workstations read.

highdicom has no class for it, so the content tree is built here. The templates are not extensible
and their order matters; each function names the one that it follows.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from highdicom import sr
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from mammo_retina import __version__
from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.reporting.dicom import concepts
from mammo_retina.reporting.dicom.concepts import with_children
from mammo_retina.reporting.dicom.content import NumberedMark, ReportedView, StudyContent
from mammo_retina.reporting.dicom.series import PRODUCT, new_instance
from mammo_retina.reporting.dicom.statements import statements

SERIES_NUMBER = 9005
DCM = codes.DCM
# The position of the image library in the tree: the root's second child, after the language.
_LIBRARY = (1, 2)
# An element of 32-bit coordinates holds 8,191 points at most, and a viewer needs far fewer.
_MOST_OUTLINE_POINTS = 1000

_ACQUIRED = sr.RelationshipTypeValues.HAS_ACQ_CONTEXT
_CONTAINS = sr.RelationshipTypeValues.CONTAINS
_INFERRED = sr.RelationshipTypeValues.INFERRED_FROM
_MODIFIES = sr.RelationshipTypeValues.HAS_CONCEPT_MOD
_OBSERVED = sr.RelationshipTypeValues.HAS_OBS_CONTEXT
_PROPERTY = sr.RelationshipTypeValues.HAS_PROPERTIES
_SELECTED = sr.RelationshipTypeValues.SELECTED_FROM

# A mark, and the number of its view in the image library.
_Placed = tuple[int, NumberedMark]


def cad_report(study: StudyContent, replaces: Sequence[Dataset]) -> Dataset:
    masses = _masses(study)
    # Apart from its class and its content, a CAD SR is like any other structured report.
    report = sr.ComprehensiveSR(
        evidence=[view.source.completed for view in study.views],
        content=_root_with_language(),
        is_complete=True,
        previous_versions=replaces or None,
        coding_schemes=[concepts.private_scheme()],
        **new_instance(SERIES_NUMBER, study.title("CAD report")),
    )
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = uid.MammographyCADSRStorage
    return with_children(
        report,
        *report.ContentSequence,
        _container(DCM.ImageLibrary, _CONTAINS, *map(_library_entry, study.views)),
        _overall_impression(study, masses),
        _detections_performed(study),
        _analyses_performed(study, masses),
    )


def _root_with_language() -> Dataset:
    root = sr.ContainerContentItem(DCM.MammographyCADReport, False, template_id="4000")
    return with_children(root, *sr.LanguageOfContentItemAndDescendants(concepts.ENGLISH))


def _masses(study: StudyContent) -> list[list[_Placed]]:
    """The study's marks, with those that the model takes for one mass together."""
    masses = defaultdict(list)
    for number, view in enumerate(study.views, start=1):
        for mark in view.marks:
            masses[mark.detection.match_id or mark.number].append((number, mark))
    return list(masses.values())


def _library_entry(view: ReportedView) -> Dataset:
    """TID 4020."""
    source = view.source.completed
    image = sr.ImageContentItem(
        DCM.SourceImage, source.SOPClassUID, source.SOPInstanceUID, relationship_type=_CONTAINS
    )
    del image.ConceptNameCodeSequence  # The template gives an entry no name.
    return with_children(image, *_acquisition(view))


def _acquisition(view: ReportedView) -> Iterator[Dataset]:
    identity, source = view.result.identity, view.source
    both = codes.SCT.BothBreasts if source.shows_both_breasts else None
    if laterality := concepts.BREASTS.get(identity.side, both):
        yield sr.CodeContentItem(DCM.ImageLaterality, laterality, _ACQUIRED)
    if coded := concepts.VIEWS.get(identity.view, source.view_code):
        modifiers = [concepts.MODIFIERS[m] for m in identity.modifiers if m in concepts.MODIFIERS]
        modifiers += (code for code in source.modifier_codes if code not in modifiers)
        yield with_children(
            sr.CodeContentItem(DCM.ImageView, coded, _ACQUIRED),
            *(sr.CodeContentItem(DCM.ImageViewModifier, code, _MODIFIES) for code in modifiers),
        )
    axes = DCM.PatientOrientationRow, DCM.PatientOrientationColumn
    for axis, direction in zip(axes, source.orientation, strict=False):
        yield sr.TextContentItem(axis, direction, _ACQUIRED)
    moments = {
        (DCM.StudyDate, DCM.StudyTime): (source.completed.StudyDate, source.completed.StudyTime),
        (DCM.ContentDate, DCM.ContentTime): source.made_on,
    }
    for (date_name, time_name), (date, time) in moments.items():
        if date:
            yield sr.DateContentItem(date_name, date, _ACQUIRED)
        if time:
            yield sr.TimeContentItem(time_name, time, _ACQUIRED)
    axes = DCM.HorizontalPixelSpacing, DCM.VerticalPixelSpacing
    for axis, mm in zip(axes, source.spacing or (), strict=False):
        yield sr.NumContentItem(axis, round(mm, 6), codes.UCUM.Millimeter, None, _ACQUIRED)


def _overall_impression(study: StudyContent, masses: Sequence[Sequence[_Placed]]) -> Dataset:
    """TID 4001, with TID 4002 as its properties and a TID 4003 for each mass."""
    impressions = (
        _container(
            concepts.INDIVIDUAL_IMPRESSION,
            _INFERRED,
            _rendering_intent(),
            _composite_feature(study, marks)
            if len(marks) > 1
            else _single_image_finding(study, *marks[0], _CONTAINS),
        )
        for marks in masses
    )
    return with_children(
        sr.CodeContentItem(DCM.CADProcessingAndFindingsSummary, study.summary, _CONTAINS),
        sr.TextContentItem(DCM.ImpressionDescription, "\r\n".join(statements(study)), _PROPERTY),
        *_algorithm(study),
        *(
            concepts.breast_cancer_score(side, score, study.exam.prevalence, _PROPERTY)
            for side, score in study.cancer_scores
        ),
        *impressions,
        *([_density_impression(study)] if study.exam.density else []),
    )


def _density_impression(study: StudyContent) -> Dataset:
    """TID 4003, with a finding that has no geometry: the templates have no other place for it."""
    optional = DCM.PresentationOptionalRenderingDeviceMayPresent
    finding = with_children(
        sr.CodeContentItem(DCM.SingleImageFinding, codes.SCT.BreastComposition, _CONTAINS),
        _rendering_intent(optional),
        *_algorithm(study),
        concepts.breast_composition(study.exam.density, _PROPERTY),
    )
    intent = _rendering_intent(optional)
    return _container(concepts.INDIVIDUAL_IMPRESSION, _INFERRED, intent, finding)


def _composite_feature(study: StudyContent, marks: Sequence[_Placed]) -> Dataset:
    """TID 4004, with TID 4005 as its properties."""
    kind = concepts.composite_feature_type(marks[0][1].class_name)
    return with_children(
        sr.CodeContentItem(DCM.CompositeFeature, kind, _CONTAINS),
        _rendering_intent(),
        sr.CodeContentItem(DCM.CompositeType, DCM.TargetContentItemsAreRelatedSpatially, _PROPERTY),
        sr.CodeContentItem(DCM.ScopeOfFeature, DCM.FeatureDetectedOnMultipleImages, _PROPERTY),
        *_algorithm(study),
        *(_single_image_finding(study, *placed, _INFERRED) for placed in marks),
    )


def _single_image_finding(
    study: StudyContent, image: int, mark: NumberedMark, relationship: sr.RelationshipTypeValues
) -> Dataset:
    """TID 4006, with its geometry as TID 4021."""
    kind = concepts.single_image_finding_type(mark.class_name)
    # A selected region needs a description (TID 4013), and may have no probability of cancer.
    is_region = kind == concepts.SELECTED_REGION
    description = sr.TextContentItem(DCM.SelectedRegionDescription, mark.class_name, _PROPERTY)
    probabilities = {
        DCM.CertaintyOfFinding: mark.detection.score,
        DCM.ProbabilityOfCancer: None if is_region else mark.detection.malignancy,
    }
    centre = np.reshape(mark.box, (2, 2)).mean(axis=0, keepdims=True)
    return with_children(
        sr.CodeContentItem(DCM.SingleImageFinding, kind, relationship),
        _rendering_intent(),
        sr.TextContentItem(DCM.TrackingIdentifier, mark.name, _OBSERVED),
        sr.UIDRefContentItem(DCM.TrackingUniqueIdentifier, mark.tracking_uid, _OBSERVED),
        *_algorithm(study),
        *(
            sr.NumContentItem(name, concepts.percentage(value), codes.UCUM.Percent, None, _PROPERTY)
            for name, value in probabilities.items()
            if value is not None
        ),
        _geometry(DCM.Center, "POINT", centre, image),
        _geometry(DCM.Outline, "POLYLINE", _outline(mark), image),
        *([description] if is_region else []),
    )


def _outline(mark: NumberedMark) -> NDArray[np.float64]:
    """The traced outline if there is one, and otherwise the box, as a closed line."""
    traced = mark.detection.outline.points if mark.detection.outline else ()
    if len(traced) < 3:
        return mark.polyline
    kept = traced[:: math.ceil(len(traced) / _MOST_OUTLINE_POINTS)]
    return np.array([*kept, kept[0]], np.float64)


def _geometry(name: Code, shape: str, points: NDArray[np.float64], image: int) -> Dataset:
    return with_children(
        sr.ScoordContentItem(name, shape, points, None, None, _PROPERTY), _link(image)
    )


def _detections_performed(study: StudyContent) -> Dataset:
    """TID 4015. An unsuitable image that leaves no gap, such as a raw twin, is in neither list.

    An image with a caution is in both: it was searched, and is not cleared.
    """
    searched = study.searched
    missing = [] if study.is_scores_only else study.exam.missing + study.cautioned
    if searched:
        outcome = DCM.PartiallySucceeded if missing else DCM.Succeeded
    else:
        outcome = DCM.Failed if missing else DCM.NotAttempted
    kinds = dict.fromkeys(map(concepts.single_image_finding_type, study.classes))
    lists = {DCM.SuccessfulDetections: searched, DCM.FailedDetections: missing}
    return with_children(
        sr.CodeContentItem(DCM.SummaryOfDetections, outcome, _CONTAINS),
        *(
            _container(
                name,
                _INFERRED,
                *(_performed(study, DCM.DetectionPerformed, kind, images) for kind in kinds),
            )
            for name, images in lists.items()
            if images
        ),
    )


def _analyses_performed(study: StudyContent, masses: Sequence[Sequence[_Placed]]) -> Dataset:
    """TID 4016: pairing marks across views, scoring a breast, and grading density."""
    kinds = []
    if any(len(marks) > 1 for marks in masses):
        kinds.append(codes.SCT.SpatialCollocationAnalysis)
    if study.cancer_scores:
        kinds.append(concepts.OVERALL_ANALYSIS)
    if study.exam.density:
        kinds.append(codes.SCT.BreastCompositionAnalysis)
    if not kinds:
        return sr.CodeContentItem(DCM.SummaryOfAnalyses, DCM.NotAttempted, _CONTAINS)
    analysed = study.exam.with_status(Status.ANALYSED)
    analyses = (_performed(study, DCM.AnalysisPerformed, kind, analysed) for kind in kinds)
    return with_children(
        sr.CodeContentItem(DCM.SummaryOfAnalyses, DCM.Succeeded, _CONTAINS),
        _container(DCM.SuccessfulAnalyses, _INFERRED, *analyses),
    )


def _performed(
    study: StudyContent, name: Code, kind: Code, images: Sequence[ImageResult]
) -> Dataset:
    """TID 4017 and 4018: an algorithm, and those of these images that are in the library."""
    paths = {image.path for image in images}
    entries = (n for n, view in enumerate(study.views, start=1) if view.result.path in paths)
    return with_children(
        sr.CodeContentItem(name, kind, _CONTAINS),
        *_algorithm(study),
        *(_link(entry, _PROPERTY) for entry in entries),
    )


def _algorithm(study: StudyContent) -> list[Dataset]:
    """TID 4019."""
    return [
        sr.TextContentItem(DCM.AlgorithmName, PRODUCT, _PROPERTY),
        sr.TextContentItem(DCM.AlgorithmVersion, __version__, _PROPERTY),
        sr.TextContentItem(DCM.AlgorithmParameters, study.algorithm_parameters, _PROPERTY),
    ]


def _rendering_intent(
    intent: Code = DCM.PresentationRequiredRenderingDeviceIsExpectedToPresent,
) -> Dataset:
    """Only marks at or above the threshold are written, so each is to be shown."""
    return sr.CodeContentItem(DCM.RenderingIntent, intent, _MODIFIES)


def _link(image: int, relationship: sr.RelationshipTypeValues = _SELECTED) -> Dataset:
    """A relationship by reference to an entry of the image library."""
    link = Dataset()
    link.RelationshipType = relationship.value
    link.ReferencedContentItemIdentifier = [*_LIBRARY, image]
    return link


def _container(name: Code, relationship: sr.RelationshipTypeValues, *children: Dataset) -> Dataset:
    return with_children(
        sr.ContainerContentItem(name, False, relationship_type=relationship), *children
    )
