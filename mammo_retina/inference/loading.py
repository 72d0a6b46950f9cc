"""Loading an exam's files for a model, with a reason for each that cannot be analysed."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_retina.digests import file_digest
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Box, as_boxes, centres, contains
from mammo_retina.domain.exam import Exam, Identified, ImageFile
from mammo_retina.domain.identity import ImageIdentity, identify
from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.imaging.analysis import (
    AnalysisInput,
    as_positive,
    for_analysis,
    read_for_analysis,
)
from mammo_retina.imaging.header import ImageHeader, UnsuitableError
from mammo_retina.imaging.inspection import Inspection, inspect
from mammo_retina.imaging.mammogram import Mammogram, Pixels
from mammo_retina.imaging.preparation import Preparation, PreparedImage
from mammo_retina.imaging.reading import read_header, read_identity
from mammo_retina.imaging.suitability import unsuitable_images, unsuitable_kind
from mammo_retina.imaging.transform import Transform

log = logging.getLogger(__name__)

# 8-bit grey, and the map from the file's coordinates to it.
Thumbnail = tuple[Pixels, Transform]

THUMBNAIL_SIDE = 1024


@dataclass(frozen=True)
class Needs:
    """What to make of an image while it is decoded: for a model, and for the run's outputs."""

    preparations: frozenset[Preparation] = frozenset()
    pixels: bool = False
    thumbnail: bool = False
    inspection: bool = False

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(*(need | vars(other)[name] for name, need in vars(self).items()))


@dataclass(frozen=True, eq=False)
class LoadedImage:
    path: Path
    identity: ImageIdentity
    content: AnalysisInput
    file_digest: str = ""
    inspection: Inspection | None = None

    @property
    def is_file(self) -> bool:
        """Otherwise these are pixels that a program handed over."""
        return bool(self.file_digest)

    def mammogram(self) -> Mammogram:
        """The pixels as a user's model gets them: never a negative, and with all that is known."""
        assert self.content.image, "the model did not ask for pixels"
        known = self.identity
        return replace(
            as_positive(self.content.image),
            path=self.path if self.is_file else None,
            patient_id=known.patient_id,
            study_id=known.study_id,
            side=known.side,
            view=known.view,
        )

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
    needs: Needs
    # Load unsuitable images too.
    force: bool = False

    def vet(self, exam: Exam[Identified]) -> list[Identified]:
        """Each image, or its `ImageResult` if the exam's headers already rule it out."""
        headers, ruled_out = {}, {}
        for image in exam.images:
            with suppress(Exception):  # Loading it will fail too, and give the reason.
                try:
                    headers[image.path] = read_header(image.path)
                except UnsuitableError as error:
                    ruled_out[image.path] = not_analysed(image, error)
        ruled_out |= self.ruled_out(exam.images, headers)
        return [ruled_out.get(image.path, image) for image in exam.images]

    def ruled_out(
        self, images: Iterable[Identified], headers: Mapping[Path, ImageHeader]
    ) -> dict[Path, ImageResult]:
        reasons = {} if self.force else unsuitable_images(headers)
        return {i.path: _unsuitable(i, reasons[i.path]) for i in images if i.path in reasons}

    def load(self, image: Identified) -> LoadedImage | ImageResult:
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
        needs, inspection = self.needs, None
        content = read_for_analysis(
            image.path,
            needs.preparations,
            THUMBNAIL_SIDE if needs.thumbnail else None,
            keep_image=needs.pixels or needs.inspection,
        )
        if needs.inspection and content.image:
            boxes = image.boxes if isinstance(image, AnnotatedImage) else as_boxes([])
            inspection = inspect(content.image, boxes, content.survey)
        content = replace(content, image=content.image if needs.pixels else None, survey=None)
        return LoadedImage(image.path, image.identity, content, file_digest(image.path), inspection)

    def load_alone(self, image: Path | Mammogram) -> LoadedImage:
        """An unsuitable file raises an error. Pixels in memory are taken for a mammogram."""
        if isinstance(image, Mammogram):
            content = replace(for_analysis(image, self.needs.preparations), image=image)
            if content.unsuitable:
                log.warning("these pixels seem to be no mammogram: %s", content.unsuitable)
            return LoadedImage(Path(), content.header.identity, content)
        loaded = self.read(ImageFile(image, identify(image, header=read_identity(image))))
        reason = unsuitable_kind(loaded.content.header) or loaded.content.unsuitable
        if reason and not self.force:
            raise InputError(f"{image} was not analysed: {reason}")
        return loaded


def not_analysed(image: Identified, error: Exception) -> ImageResult:
    if isinstance(error, UnsuitableError):
        return _unsuitable(image, error.reason)
    reason = str(error) if isinstance(error, InputError) else f"{image.path} failed: {error!r}"
    return ImageResult(image.path, image.identity, Status.FAILED, reason)


def _unsuitable(image: Identified, reason: str) -> ImageResult:
    return ImageResult(image.path, image.identity, Status.UNSUITABLE, reason)
