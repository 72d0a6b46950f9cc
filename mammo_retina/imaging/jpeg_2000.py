"""Decoding a lossy JPEG 2000 DICOM image at a fraction of its size, in a fraction of the time.

A lossless one is decoded whole, so that it gets the answer of the same pixels stored plain. The
wavelet's own reduction differs from ours, and even from that of the image's mirror image.

Pillow does this, as imagecodecs cannot. Wherever the result might not be the whole image made
smaller, nothing is returned and the caller decodes it all, which also names any damage.
"""

import struct
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid

from mammo_retina.imaging.dicom_decoding import compressed_frame, read_with_pixels
from mammo_retina.imaging.dicom_grey import grey_pixels, is_inverse
from mammo_retina.imaging.dicom_header import read_dicom_header
from mammo_retina.imaging.dicom_values import first_number, numbers, text
from mammo_retina.imaging.header import decoding
from mammo_retina.imaging.image_kind import is_for_processing
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.transform import Transform

# The codestream starts with its SIZ segment (ISO 15444-1, A.5.1): size, origin, tiling,
# the number of components, and the first one's sign and depth.
_START = b"\xff\x4f\xff\x51"
_SIZ = struct.Struct(">8x4I16xHB")
# The wavelet overshoots at edges, but by less than this share of the grey range.
_OVERSHOOT = 0.25
# Each marker segment starts with its code and its length. COD (A.6.1) names the wavelet.
_SEGMENT, _COD, _WAVELET_AT, _IRREVERSIBLE = struct.Struct(">HH"), 0xFF52, 13, 0


@dataclass(frozen=True)
class ReducibleImage:
    """`depth` is the bits per sample of the codestream, which may exceed `BitsStored`."""

    path: Path
    header: Dataset
    codestream: bytes
    depth: int

    def grey_pixels(self, factor: int) -> Pixels | None:
        """`factor` is a power of two. None if the file cannot be read at that size."""
        try:
            with Image.open(BytesIO(self.codestream), formats=["JPEG2000"]) as image:
                image.reduce = factor.bit_length() - 1  # type: ignore[method-assign, assignment]
                image.load()
                cells = np.asarray(image)
        except OSError:  # Too few resolutions, a size that Pillow rounds wrongly, or damage.
            return None
        # Pillow moves the bits to the top of their cell, and counts signed values from the lowest.
        values = (cells >> (8 * cells.itemsize - self.depth)).astype(np.int32)
        count, signed = 2 ** int(self.header.BitsStored), self.header.PixelRepresentation == 1
        if signed:
            values -= 2 ** (self.depth - 1) - count // 2
        if values.max() > (1 + _OVERSHOOT) * count or values.min() < -_OVERSHOOT * count:
            return None  # The unused bits hold something, and it is too late to mask them.
        values = values.clip(0, count - 1)
        stored = (values - signed * count // 2).astype(f"{'i' if signed else 'u'}{cells.itemsize}")
        return grey_pixels(self.path, self.header, stored)

    @staticmethod
    def transform(factor: int) -> Transform:
        """Each reduced pixel is centred on the first of those that it stands for."""
        shift = (1 - 1 / factor) / 2
        return Transform(1 / factor, 1 / factor, shift, shift)


def reducible(path: Path) -> ReducibleImage | None:
    """The file's codestream, if it is lossy JPEG 2000 and a smaller copy would be faithful."""
    header = read_dicom_header(path)
    with decoding(path):
        syntax = text(header.file_meta, "TransferSyntaxUID")
        if syntax not in uid.JPEG2000TransferSyntaxes or not _can_be_averaged(header):
            return None
        frame = compressed_frame(read_with_pixels(path, header))
        start = frame.find(_START)  # Some writers wrap it as a JP2 file.
        if start < 0:
            return None
        *layout, depth_and_sign = _SIZ.unpack_from(frame, start)
        signed, depth = depth_and_sign >> 7, (depth_and_sign & 0x7F) + 1
        as_declared = (
            layout == [header.Columns, header.Rows, 0, 0, 1]
            and signed == header.PixelRepresentation
            and header.BitsStored <= depth <= 16
            and _is_lossy(frame, start)
        )
    return ReducibleImage(path, header, frame[start:], depth) if as_declared else None


def _is_lossy(frame: bytes, start: int) -> bool:
    """By the codestream's wavelet, since the general transfer syntax allows either kind."""
    place = start + 2
    while place + _WAVELET_AT < len(frame):
        code, length = _SEGMENT.unpack_from(frame, place)
        if code == _COD:
            return frame[place + _WAVELET_AT] == _IRREVERSIBLE
        place += 2 + length
    return False


def _can_be_averaged(header: Dataset) -> bool:
    """Not a raw signal, packed bits, or padding that is brighter than air: averages spoil them."""
    bits = int(header.BitsStored)
    darkest = (2**bits - 1) * is_inverse(header) - 2 ** (bits - 1) * (
        header.PixelRepresentation == 1
    )
    padding = numbers(header, "PixelPaddingValue") + numbers(header, "PixelPaddingRangeLimit")
    overlay_bit = header.get((0x6000, 0x0102))
    return (
        text(header, "PhotometricInterpretation").startswith("MONOCHROME")
        and not is_for_processing(header)
        and first_number(header, "HighBit") in (None, bits - 1)
        and not (overlay_bit and overlay_bit.value)
        and (not padding or darkest in padding)
    )
