"""A source's grey-level transforms, as a presentation state must repeat them (PS3.4 N.2).

A viewer drops the image's own transforms for the state's, so whatever is left out is lost.
"""

from typing import Any

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from mammo_retina.imaging.dicom_grey import LookupTable, Voi, lookup_table
from mammo_retina.imaging.dicom_values import numbers, text

_WHITE = 2**16 - 1
_UNSPECIFIED = hd.RescaleTypeValues.US


def grey_transforms(header: Dataset, voi: Voi | None) -> dict[str, Any]:
    """The arguments that make a grayscale state show the image as it shows itself, under `voi`."""
    return {
        "modality_lut_transformation": _modality(header),
        "voi_lut_transformations": [_values_of_interest(voi)] if voi else None,
        "presentation_lut_transformation": _presentation(header),
    }


def _modality(header: Dataset) -> hd.ModalityLUTTransformation:
    if table := lookup_table(header, "ModalityLUTSequence"):
        lut = hd.ModalityLUT(_UNSPECIFIED, 0, table[1].astype(np.uint16))
        _start_at(lut, table[0])
        return hd.ModalityLUTTransformation(modality_lut=lut)
    return hd.ModalityLUTTransformation(
        rescale_intercept=next(iter(numbers(header, "RescaleIntercept")), 0.0),
        rescale_slope=next(iter(numbers(header, "RescaleSlope")), 0.0) or 1.0,
        rescale_type=_UNSPECIFIED,
    )


def _values_of_interest(voi: Voi) -> hd.pr.SoftcopyVOILUTTransformation:
    if isinstance(voi, LookupTable):
        lut = hd.VOILUT(0, _in_16_bits(voi.entries))
        _start_at(lut, voi.first)
        return hd.pr.SoftcopyVOILUTTransformation(voi_luts=[lut])
    if voi.function == "LINEAR":
        return hd.pr.SoftcopyVOILUTTransformation(voi.center, max(voi.width, 1))
    return hd.pr.SoftcopyVOILUTTransformation(voi.center, voi.width, voi_lut_function=voi.function)


def _presentation(header: Dataset) -> hd.PresentationLUTTransformation:
    """MONOCHROME1 means nothing under a state, so its one inversion is spelt out."""
    inverse = text(header, "PhotometricInterpretation") == "MONOCHROME1"
    if table := lookup_table(header, "PresentationLUTSequence"):
        entries = _in_16_bits(table[1])
        if inverse and entries[0] < entries[-1]:
            entries = _WHITE - entries
        return hd.PresentationLUTTransformation(presentation_lut=hd.PresentationLUT(0, entries))
    inverse |= text(header, "PresentationLUTShape").upper() == "INVERSE"
    return hd.PresentationLUTTransformation("INVERSE" if inverse else "IDENTITY")


def _in_16_bits(entries: NDArray[np.float64]) -> NDArray[np.uint16]:
    """A state's tables have 8 or 16 bits. An image's often use fewer than they declare."""
    white = 2 ** max(int(entries.max()).bit_length(), 1) - 1
    stretched: NDArray[np.uint16] = np.rint(entries * (_WHITE / white)).astype(np.uint16)
    return stretched


def _start_at(lut: hd.LUT, first: int) -> None:
    """highdicom's constructors take no negative first value, which signed pixels need."""
    count, _, bits = lut.LUTDescriptor
    lut.add_new("LUTDescriptor", "SS" if first < 0 else "US", [count, first, bits])
    lut["LUTData"].VR = "OW"
