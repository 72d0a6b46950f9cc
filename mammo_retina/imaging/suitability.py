"""Whether an image is a mammogram that a model should judge: by header, exam and pixels.

Research exports have odd or missing tags, so an image is turned away only on positive evidence.
Each reason is a clause, such as "it is a specimen", and an empty one means suitable.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np

from mammo_retina.domain.identity import IMPLANT_DISPLACED, ImageIdentity
from mammo_retina.domain.result import IMPLANT, RAW
from mammo_retina.errors import InputError
from mammo_retina.imaging.header import Acquisition, ImageHeader
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.reading import copy_key, read_dicom_channels

# A volume has dozens of slices. A series may hold an exam's four views, without naming them.
_FEWEST_SLICES = 5
# A mark has a strong colour on more than a few pixels. A tint has it on most of the picture.
_FEWEST_MARK_PIXELS, _LARGEST_MARK_SHARE = 20, 0.05
_SAMPLE_SIDE, _BLOCK_SIDE = 256, 8
# Of the grey range, as the least noise that any image has.
_ROUNDING = 0.01

_Described = tuple[Path, ImageIdentity, Acquisition]


def unsuitable_images(headers: Mapping[Path, ImageHeader]) -> dict[Path, str]:
    """Why each unsuitable image of an exam or export is so. The others have no entry."""
    reasons = other_kinds(headers)
    mammograms = {path: header for path, header in headers.items() if path not in reasons}
    for path, twins in processed_twins(mammograms).items():
        reasons[path] = f"it is the raw twin of {twins[0].name}"
    for path, first in repeated_instances(mammograms).items():
        reasons.setdefault(path, f"it is the same instance as {first.name}")
    return reasons


def unsuitable_kind(header: ImageHeader) -> str:
    """What one header alone shows: another modality or body part, a specimen and so on."""
    return header.acquisition.unsuitable if header.acquisition else ""


def other_kinds(headers: Mapping[Path, ImageHeader]) -> dict[Path, str]:
    """The images that are no mammograms, by their headers, their colours or their study."""
    reasons = {path: why for path, header in headers.items() if (why := unsuitable_kind(header))}
    rest = [
        (path, header.identity, header.acquisition)
        for path, header in headers.items()
        if header.acquisition and path not in reasons
    ]
    reasons |= dict.fromkeys(_slices(rest), "it is one of a series of slices, as in tomosynthesis")
    for path, _, made in rest:
        if made.captured and made.colour and path not in reasons and _has_coloured_marks(path):
            reasons[path] = "it is a screen save, with marks in colour"
    rest = [image for image in rest if image[0] not in reasons]
    capture = "it is a secondary capture beside the original mammograms, such as a screen save"
    return reasons | dict.fromkeys(_screen_copies(rest), capture)


def _slices(images: Sequence[_Described]) -> Iterator[Path]:
    """The images of one series and view that lie at several depths."""
    stacks: dict[object, dict[Path, tuple[float, ...]]] = defaultdict(dict)
    for path, known, made in images:
        if made.series_uid and made.slice_position:
            stacks[made.series_uid, known][path] = made.slice_position
    for positions in stacks.values():
        if len(set(positions.values())) >= _FEWEST_SLICES:
            yield from positions


def _has_coloured_marks(path: Path) -> bool:
    try:
        pixels = np.atleast_3d(read_dicom_channels(path))
    except InputError:  # Whoever needs its pixels will say why they cannot be had.
        return False
    channels = [pixels[..., n] for n in range(min(pixels.shape[2], 3))]
    brightest, darkest = reduce(np.maximum, channels), reduce(np.minimum, channels)
    coloured = np.count_nonzero(brightest - darkest > brightest.max() // 3)
    return bool(_FEWEST_MARK_PIXELS <= coloured <= _LARGEST_MARK_SHARE * brightest.size)


def _screen_copies(images: Sequence[_Described]) -> Iterator[Path]:
    """The secondary captures that add no view to the processed mammograms of their study."""
    views, visit = defaultdict(set), attrgetter("patient_id", "person_number", "study")
    for _, known, made in images:
        if known.study and not (made.captured or made.raw):
            views[visit(known)].add((known.side, known.view))
    for path, known, made in images:
        shown, own = views[visit(known)], (known.side, known.view)
        if made.captured and shown and (own in shown or not all(own)):
            yield path


def cautions(images: Sequence[tuple[ImageIdentity, ImageHeader]]) -> Iterator[str]:
    """The `ImageResult.caution` of each image of an exam.

    An implant that one view states is in that breast's other views too.
    """
    sides = {known.side for known, header in images if _states_implant(known, header)} - {""}
    for known, header in images:
        grounds = {
            RAW: header.acquisition and header.acquisition.raw,
            IMPLANT: known.side in sides or _states_implant(known, header),
        }
        yield ", ".join(word for word, holds in grounds.items() if holds)


def _states_implant(known: ImageIdentity, header: ImageHeader) -> bool:
    made = header.acquisition
    return IMPLANT_DISPLACED in known.modifiers or bool(made and made.implant)


def repeated_instances(headers: Mapping[Path, ImageHeader]) -> dict[Path, Path]:
    """For each later copy of a DICOM instance, the first.

    Careless anonymisers give different images one UID, so the header and the pixels must agree too.
    """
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
