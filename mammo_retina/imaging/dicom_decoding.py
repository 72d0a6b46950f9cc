"""A DICOM file's stored values, whatever its transfer syntax.

Compressed frames go to imagecodecs. Of pydicom's own plugins for lossless and 12-bit JPEG, one is
under the GPL, and the other, GDCM, aborts the whole process on some damaged files.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from mammo_retina.errors import InputError
from mammo_retina.imaging.dicom_file import PIXEL_DATA, read_up_to
from mammo_retina.imaging.dicom_header import pixel_bytes
from mammo_retina.imaging.dicom_values import first_number, text
from mammo_retina.imaging.header import damaged, decoding
from mammo_retina.imaging.mammogram import Pixels, one_channel

_CODECS: dict[uid.UID, Callable[..., Pixels]] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg8_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
}
_END_OF_IMAGE = b"\xff\xd9"
_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def stored_pixels(path: Path, header: Dataset) -> Pixels:
    """One channel of the values in the file, before any grey-level transform. Read-only."""
    with decoding(path):
        return one_channel(stored_channels(path, header))


def stored_channels(path: Path, header: Dataset) -> Pixels:
    """The values in the file: grey, or RGB along a third axis."""
    with decoding(path):
        syntax = _transfer_syntax(path, header)
        dataset = read_with_pixels(path, header)
        if syntax in _CODECS:
            pixels = _decoded_as_declared(dataset, _CODECS[syntax], compressed_frame(dataset))
        elif syntax == uid.RLELossless:
            pixels = _run_length_decoded(dataset)
        else:
            dataset.file_meta.TransferSyntaxUID = syntax
            pixels = pixel_array(
                dataset, allow_excess_frames=False, correct_unused_bits=False, view_only=True
            )
        pixels = _stored_bits(header, pixels.astype(pixels.dtype.newbyteorder("="), copy=False))
        if text(header, "PhotometricInterpretation") == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dataset)
        return pixels


def read_with_pixels(path: Path, header: Dataset) -> Dataset:
    dataset = read_up_to(path, PIXEL_DATA, pixel_bytes(header))
    if not any(dataset.get(keyword) for keyword in _PIXEL_KEYWORDS):
        raise damaged(path, "its pixel data is missing or has no end")
    return dataset


def compressed_frame(dataset: Dataset) -> bytes:
    frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
    if frame.rfind(_END_OF_IMAGE) < 0:  # libjpeg would fill the rest with grey.
        raise ValueError("its compressed pixel data has no end")
    return frame


def _transfer_syntax(path: Path, header: Dataset) -> uid.UID:
    syntax = uid.UID(text(header.file_meta, "TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
    if syntax in (*_CODECS, *uid.UncompressedTransferSyntaxes, uid.RLELossless):
        return syntax
    remedy = "export it again uncompressed"
    if "Process" in syntax.name:  # The JPEG processes that DICOM has retired.
        remedy = f"convert it with dcmdjpeg, from the dcmtk package, or {remedy}"
    raise InputError(f"{path} is encoded as {syntax.name}, which cannot be decoded; {remedy}")


def _run_length_decoded(dataset: Dataset) -> Pixels:
    """Into an array of the header's size, where pydicom would expand whatever the runs say."""
    frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
    cell = np.dtype(f"u{dataset.BitsAllocated // 8}")
    decoded = imagecodecs.dicomrle_decode(frame, cell, out=pixel_bytes(dataset))
    planes = np.frombuffer(decoded, cell).reshape(-1, dataset.Rows, dataset.Columns)
    if text(dataset, "PhotometricInterpretation") == "YBR_FULL" or len(planes) == 1:
        return planes[0]  # type: ignore[no-any-return]
    return np.moveaxis(planes, 0, -1)


def _stored_bits(header: Dataset, cells: Pixels) -> Pixels:
    """The `BitsStored` bits that end at `HighBit`. The others may hold an overlay, or anything."""
    if cells.dtype.kind == "f":
        return cells
    size, bits = 8 * cells.itemsize, int(header.BitsStored)
    # JPEG has no signed samples, and JPEG 2000 encoders get the sign wrong: the header decides.
    signed = header.PixelRepresentation == 1
    values = cells.view(f"{'i' if signed else 'u'}{cells.itemsize}")
    if bits >= size:
        return values
    shift = min(max(int(first_number(header, "HighBit") or 0) + 1 - bits, 0), size - bits)
    lowest, count = -(2 ** (bits - 1)) if signed else 0, 2**bits
    fits = int(values.max()) < lowest + count and (not signed or int(values.min()) >= lowest)
    # Converters move the bits down, or compress only them, and leave `HighBit` as it was.
    if fits and (not shift or (values % 2**shift).any()):
        return values
    masked: Pixels = values << (size - bits - shift)
    masked >>= size - bits
    # Where `BitsStored` is understated, masking would fold bright tissue back to black.
    return values if not (signed or shift) and _roughness(masked) > _roughness(values) else masked


def _roughness(pixels: Pixels) -> float:
    rows = pixels[:: len(pixels) // 256 + 1]
    return float(np.abs(np.diff(rows.astype(np.float64), axis=1)).sum())


def _decoded_as_declared(dataset: Dataset, codec: Callable[..., Pixels], frame: bytes) -> Pixels:
    """Decode into an array of the header's size, so that no frame can claim a larger one.

    The frame alone knows its sample type, and a codec refuses a wrong one before it decodes.
    """
    shape = [dataset.Rows, dataset.Columns]
    if dataset.SamplesPerPixel > 1:
        shape.append(min(dataset.SamplesPerPixel, 4))
    for dtype in ("u2", "u1", "i2", "i1"):
        with suppress(ValueError):
            return codec(frame, out=np.empty(shape, dtype))
    raise ValueError(f"its pixel data is not the {shape[1]} x {shape[0]} px that its header gives")
