"""The sources of labelled images. Cancers are compared only with healthy breasts of their own
source, since a model would otherwise learn the scanner in place of the disease."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.annotation import AnnotatedImage, has_cancer
from mammo_retina.domain.boxes import Indices
from mammo_retina.domain.exam import Breast, group_into_exams
from mammo_retina.errors import InputError
from mammo_retina.evaluation.bootstrap import numbered

log = logging.getLogger(__name__)

Labelled = Breast[AnnotatedImage]


def breasts_in(images: Sequence[AnnotatedImage]) -> list[Labelled]:
    return [breast for exam in group_into_exams(images) for breast in exam.breasts]


def label_of(breast: Labelled) -> bool | None:
    return has_cancer(image.cancer for image in breast.images)


def check_confounder(images: Sequence[AnnotatedImage], column: str | None) -> None:
    if column and not any(image.columns.get(column) for image in images):
        known = ", ".join(images[0].columns)
        raise InputError(f"--confounder: no image has a value under '{column}'; there are: {known}")


def sources_of(breasts: Sequence[Labelled], confounder: str | None) -> Indices:
    """A number for each breast, equal where its source and its `confounder` column are."""
    firsts = (breast.images[0] for breast in breasts)
    keys = [
        f"{image.source}\n{image.columns.get(confounder)}" if confounder else image.source
        for image in firsts
    ]
    sources, cancer = numbered(keys), np.array([bool(label_of(each)) for each in breasts])
    if len(set(keys)) > 1 and not len(with_both_labels(sources, cancer)):
        log.warning(
            "no source has breasts both with cancer and without, so all count as one; the model "
            "can then learn the scanner, and validation on these sources will not show that"
        )
        return np.zeros_like(sources)
    return sources


def with_both_labels(sources: Indices, cancer: NDArray[np.bool_]) -> Indices:
    """The sources that have breasts with cancer and without."""
    return np.asarray(np.intersect1d(sources[cancer], sources[~cancer]))
