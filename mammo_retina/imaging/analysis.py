"""From a file to all that a prediction needs of it, in one read."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_retina.imaging.breast import (
    BreastRegion,
    Survey,
    find_breast,
    find_breasts_either_way,
    surveys_of,
)
from mammo_retina.imaging.formats import Format, format_of
from mammo_retina.imaging.header import ImageHeader, header_of
from mammo_retina.imaging.mammogram import Mammogram, Pixels
from mammo_retina.imaging.pictures import for_display
from mammo_retina.imaging.preparation import Preparation, PreparedImage, prepare_breast
from mammo_retina.imaging.reading import read_header, read_mammogram, read_pixels
from mammo_retina.imaging.suitability import unsuitable_pixels
from mammo_retina.imaging.transform import Transform

# JPEG 2000 holds each image at a half, a quarter and so on of its size. Coarsest first.
_REDUCTIONS = (8, 4, 2)


@dataclass(frozen=True, eq=False)
class AnalysisInput:
    """Every transform starts from the file's own coordinates, whatever resolution was decoded.

    Attributes:
        breasts: An entry for each breast in the picture, under the likelier polarity.
        other_polarity: The same under the opposite polarity. Empty unless that is in doubt.
        unsuitable: Why the pixels are no mammogram, or nothing. They are prepared all the same.
        thumbnail: 8-bit grey for an overlay, if that was asked for.
        image: The pixels at full size, if they were asked for.
        survey: That of `image`, if one was made for the preparations.
    """

    header: ImageHeader
    breasts: list[dict[Preparation, PreparedImage]]
    other_polarity: list[dict[Preparation, PreparedImage]]
    unsuitable: str
    thumbnail: tuple[Pixels, Transform] | None = None
    image: Mammogram | None = None
    survey: Survey | None = None


def read_for_analysis(
    path: Path,
    preparations: Collection[Preparation],
    thumbnail_side: int | None = None,
    *,
    keep_image: bool = False,
) -> AnalysisInput:
    """Raises as `read_mammogram` does. Lossy JPEG 2000 is decoded only as finely as is needed."""
    if reduced := preparations and _read_reduced(path, preparations, thumbnail_side):
        return replace(reduced, image=read_mammogram(path) if keep_image else None)
    return read_whole(path, preparations, thumbnail_side, keep_image=keep_image)


def read_whole(
    path: Path,
    preparations: Collection[Preparation],
    thumbnail_side: int | None = None,
    *,
    keep_image: bool = False,
) -> AnalysisInput:
    """The same, from every pixel."""
    if keep_image:
        header, image = read_header(path), read_mammogram(path)
    else:  # Without the time that a digest of the pixels takes.
        header, _, pixels = read_pixels(path)
        image = Mammogram(pixels, polarity_known=header.polarity_known)
    content = for_analysis(image, preparations)
    return replace(
        content,
        header=header,
        thumbnail=for_display(image.pixels, thumbnail_side) if thumbnail_side else None,
        image=image if keep_image else None,
        survey=content.survey if keep_image else None,
    )


def for_analysis(image: Mammogram, preparations: Collection[Preparation]) -> AnalysisInput:
    """The same for an image that is already in memory."""
    surveys = surveys_of(image) if preparations else iter(())
    likelier, other = next(surveys, None), next(surveys, None)
    breasts, other_polarity = (
        [prepare_breast(breast, preparations) for breast in survey.breasts()] if survey else []
        for survey in (likelier, other)
    )
    unsuitable = unsuitable_pixels(image.pixels)
    return AnalysisInput(header_of(image), breasts, other_polarity, unsuitable, survey=likelier)


def as_positive(image: Mammogram) -> Mammogram:
    """The image with dense tissue bright, even if its file holds a negative."""
    is_negative = find_breast(image).spread < 0
    pixels = image.pixels.max() - image.pixels if is_negative else image.pixels
    return replace(image, pixels=pixels, polarity_known=True)


def _read_reduced(
    path: Path, preparations: Collection[Preparation], thumbnail_side: int | None
) -> AnalysisInput | None:
    """From the coarsest resolution that no preparation has to enlarge, if the file offers one."""
    if format_of(path) is not Format.DICOM:
        return None
    from mammo_retina.imaging.jpeg_2000 import reducible  # pydicom is slow to import.

    if (source := reducible(path)) is None:
        return None
    header = read_header(path)
    # A breast is no larger than its image, and how much smaller shows only once it is found.
    scale = max(each.scale(header.width, header.height) for each in preparations)
    scale = max(scale, (thumbnail_side or 0) / max(header.width, header.height))
    for factor in _REDUCTIONS:
        if factor * scale > 1 or (pixels := source.grey_pixels(factor)) is None:
            continue
        if unsuitable_pixels(pixels):  # Averaging can mislead this check, so redo it at full size.
            return None
        likelier, other = find_breasts_either_way(Mammogram(pixels, polarity_known=True))
        scale = max(_scale(each, one, factor) for each in preparations for one in likelier + other)
        if factor * scale <= 1:
            shrink = source.transform(factor)
            breasts, other_polarity = (
                [_from_reduced(breast, preparations, factor, shrink) for breast in found]
                for found in (likelier, other)
            )
            content = AnalysisInput(header, breasts, other_polarity, "")
            if not thumbnail_side:
                return content
            thumbnail, to_thumbnail = for_display(pixels, thumbnail_side)
            return replace(content, thumbnail=(thumbnail, shrink.then(to_thumbnail)))
    return None


def _scale(preparation: Preparation, breast: BreastRegion, factor: int) -> float:
    """Working pixels for each of the file's own."""
    height, width = breast.pixels.shape
    return preparation.scale(factor * width, factor * height)


def _from_reduced(
    breast: BreastRegion, preparations: Collection[Preparation], factor: int, shrink: Transform
) -> dict[Preparation, PreparedImage]:
    rescaled = {
        each: replace(each, fixed_scale=factor * _scale(each, breast, factor))
        for each in preparations
    }
    prepared = prepare_breast(breast, rescaled.values())
    return {
        each: replace(prepared[used], transform=shrink.then(prepared[used].transform))
        for each, used in rescaled.items()
    }
