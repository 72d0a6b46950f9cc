"""Whether an image is a mammogram that a model should judge. Nothing else decides this.

Research exports have odd or missing tags, so an image is turned away only on positive evidence.
Each reason is a clause, such as "it is a specimen", and an empty one means suitable.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from mammo_retina.domain.identity import VIEWS
from mammo_retina.imaging.header import Acquisition, ImageHeader
from mammo_retina.imaging.mammogram import Pixels

_RADIOGRAPHS = {"MG", "CR", "DX", "RG"}
_OTHER_MODALITY = re.compile(
    r"CT|MR|US|NM|PT|XA|RF|IO|PX|BMD|ES|XC|GM|SM|TG|DG|PA|BDUS|IVUS|IVOCT|OCT|OPT?|ECG|DOC|RT\w+"
)
_OTHER_CLASS = re.compile(
    r"\b(Ultrasound|US|CT|MR|PET|Positron|Nuclear|Angiographic|Radiofluoroscopic|VL|Intra-Oral)\b"
)
_BREAST = re.compile(r"BREAST|MAM|SEIN|SENO|BRUST|BORST|AXILL")
_UNSTATED = re.compile(r"|UNKNOWN|UNSPECIFIED|NONE|OTHER|N/?A|ANON\w*|REMOVED|(SOFT ?)?TISSUE")
# Not the chest, which some plate readers write for every image.
_FAR_FROM_THE_BREAST = re.compile(
    r"HAND|FINGER|WRIST|ELBOW|SHOULDER|FOOT|ANKLE|KNEE|HIP|PELVIS|ABDOMEN|SPINE|SKULL|HEAD|EXTREMITY"
)
_GENERAL_RADIOGRAPHY_VIEWS = {"PA", "AP", "LL", "RL"}
_QUALITY_CONTROL = re.compile(r"\b(PHANTOM|FLAT[ _-]?FIELD|QC|QUALITY CONTROL)\b")
_BIOPSY = re.compile(r"STEREO|PREFIRE|POSTFIRE|POSTBIOPSY|POSTMARKER|TOMO_SCOUT")
_CONTRAST = re.compile(r"SUBTRACT|RECOMBINED|HIGH_ENERGY")
# The standard's word, and the makers' names for their products.
_SYNTHESISED = re.compile(
    r"GENERATED|SYNTH(?!ESIS|ESE\b)|\b[CS][ _-]?VIEW|V[ _-]?PREVIEW|(INSIGHT|INTELLIGENT)[ _-]?2D"
)

_SAMPLE_SIDE, _BLOCK_SIDE = 256, 8
# Of the grey range, as the least noise that any image has.
_ROUNDING = 0.01


def unsuitable_images(headers: Mapping[Path, ImageHeader]) -> dict[Path, str]:
    """Why each unsuitable image of an exam or export is so. The others have no entry."""
    reasons = {path: unsuitable_kind(header) for path, header in headers.items()}
    copies = repeated_instances(headers)
    for path, twins in processed_twins(headers).items():
        reasons[path] = reasons[path] or f"it is the raw twin of {twins[0].name}"
    for path, first in copies.items():
        reasons[path] = reasons[path] or f"it is the same instance as {first.name}"
    return {path: reason for path, reason in reasons.items() if reason}


def unsuitable_kind(header: ImageHeader) -> str:
    """What one header alone shows: another modality or body part, a specimen and so on."""
    made = header.acquisition
    if made is None:
        return ""
    grounds = {
        "it is tomosynthesis, not a two-dimensional mammogram": is_tomosynthesis(made),
        f"its modality is {made.modality}": _OTHER_MODALITY.fullmatch(made.modality),
        f"its class is {made.storage_class}": made.modality not in _RADIOGRAPHS
        and _OTHER_CLASS.search(made.storage_class),
        "it is a specimen": made.specimen
        or "SPECIMEN" in made.description + made.body_part + made.image_type,
        "it is a quality-control image": made.quality_control
        or _QUALITY_CONTROL.search(f"{made.description} {made.body_part} {made.image_type}"),
        "it was taken to guide a biopsy": _BIOPSY.search(made.image_type),
        "it is a contrast subtraction or high-energy image": _CONTRAST.search(made.image_type),
    }
    reason = next((reason for reason, holds in grounds.items() if holds), "")
    return reason or _other_body_part(made, header.identity.view)


def is_tomosynthesis(made: Acquisition) -> bool:
    """Slices or projections. The 2D view that is synthesised from them is a mammogram."""
    typed = "TOMO" in made.image_type or ("VOLUME" in made.image_type and made.modality == "MG")
    projections = "Breast Projection" in made.storage_class
    if made.frames > 1:
        return projections or "Tomosynthesis" in made.storage_class or "TOMO" in made.image_type
    if "2D" in made.image_type or _SYNTHESISED.search(f"{made.image_type} {made.description}"):
        return False
    return projections or typed


def repeated_instances(headers: Mapping[Path, ImageHeader]) -> dict[Path, Path]:
    """For each later copy of a DICOM instance, the first.

    Careless anonymisers give different images one UID, so the header and the pixels must agree too.
    """
    from mammo_retina.imaging.reading import copy_key  # The DICOM reader imports this module.

    alike = defaultdict(list)
    for path, header in headers.items():
        if header.acquisition and header.acquisition.instance_uid:
            alike[header].append(path)
    copies = {}
    for paths in (paths for paths in alike.values() if len(paths) > 1):
        firsts: dict[str, Path] = {}
        for path in paths:
            if (first := firsts.setdefault(copy_key(path), path)) != path:
                copies[path] = first
    return copies


def processed_twins(headers: Mapping[Path, ImageHeader]) -> dict[Path, list[Path]]:
    """For each raw image that has them, the processed images made from the same exposure.

    They name it as their source or else show the same view. Raw images that outnumber the processed
    ones of their view are all kept, since nothing tells which of them lacks a twin.
    """
    made = {
        p: h.acquisition for p, h in headers.items() if h.acquisition and not unsuitable_kind(h)
    }
    raws = {path: each.instance_uid for path, each in made.items() if each.raw}
    raw_uids = set(raws.values())
    by_source, by_view, unclaimed = defaultdict(list), defaultdict(list), defaultdict(set)
    for path in (path for path in made if path not in raws):
        known = headers[path].identity
        for uid in raw_uids.intersection(made[path].source_uids):
            by_source[uid].append(path)
        if (
            known.study
            and known.side
            and known.view
            and raw_uids.isdisjoint(made[path].source_uids)
        ):
            by_view[known].append(path)
    for path, uid in raws.items():
        if uid not in by_source:
            unclaimed[headers[path].identity].add(uid or str(path))
    twins = {}
    for path, uid in raws.items():
        known = headers[path].identity
        if uid in by_source:
            twins[path] = by_source[uid]
        elif len(by_view[known]) >= len(unclaimed[known]):
            twins[path] = by_view[known]
    return twins


def unsuitable_pixels(pixels: Pixels) -> str:
    """What the pixels alone show: a blank image, perhaps noisy, shaded or labelled, or a mask."""
    rows, columns = (np.linspace(0, side - 1, _SAMPLE_SIDE).astype(int) for side in pixels.shape)
    sample = pixels[np.ix_(rows, columns)].astype(np.float32)
    # Thin strokes, bright or dark, are lettering.
    unlabelled = sample
    for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        unlabelled = cv2.morphologyEx(unlabelled, operation, np.ones((7, 7)))
    blocks = cv2.resize(
        unlabelled, (_SAMPLE_SIDE // _BLOCK_SIDE,) * 2, interpolation=cv2.INTER_AREA
    )
    darkest, brightest = np.percentile(_without_slope(blocks), [2, 98])
    # In noise, regions differ less than neighbouring pixels do. In a breast they differ far more.
    noise = max(np.median(np.abs(np.diff(sample))), _ROUNDING * np.ptp(blocks))
    if brightest - darkest <= 1.5 * noise:
        return "it is blank"
    _, counts = np.unique(sample, return_counts=True)
    if np.sort(counts)[-2:].sum() > 0.985 * sample.size:
        return "it has only two grey levels, like a mask or a page of text"
    return ""


def _without_slope(picture: Pixels) -> Pixels:
    """An exposure without a breast is brighter toward one side."""
    rows, columns = np.indices(picture.shape).reshape(2, -1)
    plane = np.column_stack([rows, columns, np.ones(picture.size)])
    sloping = picture.ravel() - plane @ np.linalg.lstsq(plane, picture.ravel())[0]
    # A label would tilt the plane of an image that has no slope.
    return min(picture.ravel(), sloping, key=lambda v: np.ptp(np.percentile(v, [2, 98])))


def _other_body_part(made: Acquisition, view: str) -> str:
    if _BREAST.search(made.body_part):
        return ""
    # A study of the "breast" may hold a chest radiograph, and one of mammography hardly does.
    is_worded_so = _BREAST.search(made.description) or re.search(r"\bMAM+O", made.procedure)
    mammographic = made.modality == "MG" or view in VIEWS or is_worded_so
    stated = not _UNSTATED.fullmatch(made.body_part)
    if _FAR_FROM_THE_BREAST.search(made.body_part) or (stated and not mammographic):
        return f"its body part is {made.body_part}"
    if view in _GENERAL_RADIOGRAPHY_VIEWS and not mammographic:
        return f"it is a radiograph in the {view} view"
    return ""
