"""Loading an exam's files for the network, with a reason for each that cannot be analysed."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.domain.boxes import Box, as_boxes, centres, contains
from mammo_retina.domain.exam import Exam, Identified, ImageFile
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.imaging.analysis import AnalysisInput, for_analysis, read_for_analysis
from mammo_retina.imaging.header import ImageHeader, UnsuitableError
from mammo_retina.imaging.mammogram import Mammogram, Pixels
from mammo_retina.imaging.preparation import Preparation, PreparedImage
from mammo_retina.imaging.reading import read_header
from mammo_retina.imaging.suitability import unsuitable_images, unsuitable_kind
from mammo_retina.imaging.transform import Transform

log = logging.getLogger(__name__)

# 8-bit grey, and the map from the file's coordinates to it.
Thumbnail = tuple[Pixels, Transform]

THUMBNAIL_SIDE = 1024


@dataclass(frozen=True, eq=False)
class LoadedImage:
    path: Path
    identity: ImageIdentity
    content: AnalysisInput

    def breast_around(self, box: Box, preparation: Preparation) -> PreparedImage:
        """Of the breasts in the picture, the one that holds this box."""
        found = self.content.breasts + self.content.other_polarity
        breasts = [breast[preparation] for breast in found]
        for breast in breasts:
            extent = as_boxes([0, 0, *breast.pixels.shape[::-1]])
            if contains(extent, centres(breast.transform.apply(as_boxes(box)))).any():
                return breast
        return breasts[0]


@dataclass(frozen=True)
class Loader:
    preparations: frozenset[Preparation]
    # Load unsuitable images too.
    force: bool = False
    thumbnails: bool = False

    def vet(self, exam: Exam[Identified]) -> list[ImageFile | ImageResult]:
        """Each image, or its result if the exam's headers already rule it out."""
        headers = {}
        for image in exam.images:
            with suppress(Exception):  # Loading it will fail too, and give the reason.
                headers[image.path] = read_header(image.path)
        ruled_out = self.ruled_out(exam.images, headers)
        return [ruled_out.get(i.path) or ImageFile(i.path, i.identity) for i in exam.images]

    def ruled_out(
        self, images: Iterable[Identified], headers: Mapping[Path, ImageHeader]
    ) -> dict[Path, ImageResult]:
        reasons = {} if self.force else unsuitable_images(headers)
        return {i.path: _unsuitable(i, reasons[i.path]) for i in images if i.path in reasons}

    def load(self, image: ImageFile | ImageResult) -> LoadedImage | ImageResult:
        """A bad file gives a result and raises nothing, so that the others are still analysed."""
        if isinstance(image, ImageResult):
            return image
        try:
            loaded = self.read(image)
        except Exception as error:
            return not_analysed(image, error)
        reason = "" if self.force else loaded.content.unsuitable
        return _unsuitable(image, reason) if reason else loaded

    def read(self, image: Identified) -> LoadedImage:
        side = THUMBNAIL_SIDE if self.thumbnails else None
        content = read_for_analysis(image.path, self.preparations, side)
        return LoadedImage(image.path, image.identity, content)

    def load_alone(self, image: Path | Mammogram) -> LoadedImage:
        """An unsuitable file raises an error. Pixels in memory are taken for a mammogram."""
        if isinstance(image, Mammogram):
            content, path = for_analysis(image, self.preparations), Path()
            if content.unsuitable:
                log.warning("these pixels seem to be no mammogram: %s", content.unsuitable)
        else:
            content, path = read_for_analysis(image, self.preparations), image
            reason = unsuitable_kind(content.header) or content.unsuitable
            if reason and not self.force:
                raise InputError(f"{image} was not analysed: {reason}")
        return LoadedImage(path, content.header.identity, content)


def not_analysed(image: Identified, error: Exception) -> ImageResult:
    if isinstance(error, UnsuitableError):
        return _unsuitable(image, error.reason)
    reason = str(error) if isinstance(error, InputError) else f"{image.path} failed: {error!r}"
    return ImageResult(image.path, image.identity, Status.FAILED, reason)


def _unsuitable(image: Identified, reason: str) -> ImageResult:
    return ImageResult(image.path, image.identity, Status.UNSUITABLE, reason)
