"""An image's marks as a presentation state, which a viewer draws over the untouched image."""

from typing import Any

import highdicom as hd
from highdicom import pr
from PIL import ImageCms

from mammo_retina.errors import InputError
from mammo_retina.imaging.dicom_values import text
from mammo_retina.reporting.dicom.concepts import MARK_COLOUR
from mammo_retina.reporting.dicom.content import NumberedMark, ReportedView
from mammo_retina.reporting.dicom.display import grey_transforms
from mammo_retina.reporting.dicom.series import PRODUCT, RESEARCH_ONLY, new_instance

_PIXEL, _DISPLAY = pr.AnnotationUnitsValues.PIXEL, pr.AnnotationUnitsValues.DISPLAY
_BOTTOM_STRIP = (0.02, 0.95, 0.98, 0.99)
# A state's laterality belongs to its series, so each breast has its own.
_SERIES = {"R": (9002, "Right marks"), "L": (9003, "Left marks"), "": (9004, "Marks")}


def presentation_state(view: ReportedView, instance_number: int) -> hd.SOPClass:
    """One state for one image, since views differ in size, window and polarity."""
    display, completed = view.source.display, view.source.completed
    if text(display, "PhotometricInterpretation") == "PALETTE COLOR":
        raise InputError(f"marks cannot be drawn over {view.source.path}, a palette colour image")
    side = view.result.identity.side
    layer = pr.GraphicLayer("MARKS", order=1, display_color=MARK_COLOUR)
    annotation = pr.GraphicAnnotation(
        [completed],
        layer,
        graphic_objects=[_box(mark) for mark in view.marks],
        text_objects=[*map(_label, view.marks), _disclaimer()],
    )
    arguments: dict[str, Any] = new_instance(*_SERIES[side], instance_number) | {
        "referenced_images": [completed],
        "content_label": "MARKS",
        "content_description": f"{PRODUCT} marks, {RESEARCH_ONLY}",
        "graphic_layers": [layer],
        "graphic_annotations": [annotation],
    }
    state: hd.SOPClass
    if completed.SamplesPerPixel == 1:
        transforms = grey_transforms(display, view.source.voi)
        state = pr.GrayscaleSoftcopyPresentationState(**arguments, **transforms)
    else:
        profile = display.get("ICCProfile") or _srgb_profile()
        state = pr.ColorSoftcopyPresentationState(**arguments, icc_profile=profile)
    state.Laterality = side
    if (spacing := view.source.spacing) and spacing[0] != spacing[1]:
        tall_by_wide = [round(10_000 * mm / max(spacing)) for mm in reversed(spacing)]
        state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio = tall_by_wide
    return state


def _box(mark: NumberedMark) -> pr.GraphicObject:
    return pr.GraphicObject(
        pr.GraphicTypeValues.POLYLINE,
        mark.polyline,
        _PIXEL,
        tracking_id=mark.name,
        tracking_uid=mark.tracking_uid,
    )


def _label(mark: NumberedMark) -> pr.TextObject:
    """Anchored at the box's lower left corner, so that the text runs under the mass."""
    return pr.TextObject(
        f"{mark.name}: {mark.detection.score:.0%}",
        _PIXEL,
        anchor_point=(mark.box[0], mark.box[3]),
        anchor_point_visible=False,
    )


def _disclaimer() -> pr.TextObject:
    return pr.TextObject(f"{PRODUCT}: {RESEARCH_ONLY}", _DISPLAY, bounding_box=_BOTTOM_STRIP)


def _srgb_profile() -> bytes:
    """DICOM wants an input device's profile. A display's differs only in the class at byte 12."""
    display = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return display[:12] + b"scnr" + display[16:]
