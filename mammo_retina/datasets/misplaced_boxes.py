"""Finding the boxes of a table that do not fit their images, or that may be for a turned view."""

from collections.abc import Iterator, Sequence

from mammo_retina.datasets.cells import stated_size
from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.imaging.inspection import inspect_file
from mammo_retina.imaging.orientation import Size, unturned_boxes
from mammo_retina.imaging.reading import ImageHeader
from mammo_retina.prefetch import prefetch, usable_cores
from mammo_retina.progress import with_progress

ASPECT_TOLERANCE = 0.02
ON_AIR = "lies on air, beside the breast; was it drawn on a mirrored, turned or resized copy?"
# The column, and the value in it, by which a row says that its box is for the stored pixels.
DRAWN_ON, STORED = "drawn_on", "stored"

Boxed = Sequence[tuple[AnnotatedImage, ImageHeader]]
# A line of the table, and what is wrong with it.
Problem = tuple[int, str]


def misplaced_boxes(boxed: Boxed, *, check_air: bool = True) -> list[Problem]:
    """Headers are checked first, since `check_air` decodes every image that has a box."""
    misfits = [problem for image, header in boxed for problem in _misfits(image, header)]
    return misfits or _on_air(boxed if check_air else ()) or _perhaps_turned(boxed)


def same_shape(first: Size, second: Size) -> bool:
    """Whether one size could be the other, scaled alike on both axes."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= ASPECT_TOLERANCE


def _misfits(image: AnnotatedImage, header: ImageHeader) -> Iterator[Problem]:
    name, width, height = image.columns["path"], header.width, header.height
    for lesion in (*image.lesions, *image.ignored):
        x1, y1, x2, y2 = lesion.box
        if header.orientation != 1 and lesion.columns.get(DRAWN_ON, "").lower() not in ("", STORED):
            yield lesion.line, f"{DRAWN_ON} can only be {STORED}. {_if_turned(name)}"
        elif x1 >= width or y1 >= height or x2 <= 0 or y2 <= 0:
            yield lesion.line, f"the box lies outside {name}, which is {width} x {height} px"
        elif (size := stated_size(lesion.columns, lesion.box)) and not same_shape(
            size, (width, height)
        ):
            cause = (
                f"the box is for a picture of {size[0]} x {size[1]} px, but {name} has another "
                f"aspect ratio, {width} x {height}; if the box fits, delete width and height"
            )
            yield lesion.line, cause


def _on_air(boxed: Boxed) -> list[Problem]:
    images = [image for image, _ in boxed if image.lesions]
    inspections = prefetch(lambda i: inspect_file(i.path, i.boxes), images, min(usable_cores(), 4))
    checked = with_progress(inspections, "checking boxes", len(images))
    return [
        (image.lesions[place].line, f"the box {ON_AIR}")
        for inspection, image in zip(checked, images, strict=True)
        for place in inspection.boxes_on_air
    ]


def _perhaps_turned(boxed: Boxed) -> list[Problem]:
    """Boxes that fit the stored pixels, but would also fit the view that EXIF turns them to.

    One tool drew the table, so a single box that cannot be for the turned view settles it.
    """
    doubtful = [
        (image, header)
        for image, header in boxed
        if header.orientation != 1 and not all(map(_is_for_stored_pixels, image.lesions))
    ]
    for image, header in doubtful:
        as_shown = unturned_boxes(image.boxes, (header.width, header.height), header.orientation)
        if inspect_file(image.path, as_shown).boxes_on_air:
            return []
    return [
        (
            image.line,
            f"viewers turn this image by its EXIF orientation, and the box fits either way. If it "
            f"is for the stored pixels, add a column {DRAWN_ON} that says {STORED}. "
            + _if_turned(image.columns["path"]),
        )
        for image, _ in doubtful
    ]


def _if_turned(name: str) -> str:
    return f"If the box was drawn on the turned view, save {name} upright, as a viewer shows it"


def _is_for_stored_pixels(lesion: Lesion) -> bool:
    """Only the review page writes `image_digest`, and it never turns an image."""
    return bool(lesion.columns.get(DRAWN_ON) or lesion.columns.get("image_digest"))
