"""What becomes of an object that a sender stores: it is kept, passed over or refused.

One that is not kept still leaves its header in the spool, so that its study's report names it.
"""

import logging
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from pydicom import uid
from pydicom.filereader import data_element_generator
from pynetdicom.dsutils import create_file_meta, encode_file_meta

from mammo_retina.domain.identity import identify
from mammo_retina.errors import InputError
from mammo_retina.imaging.dicom_header import salvage_header
from mammo_retina.imaging.header import NotAnImageError, UnsuitableError
from mammo_retina.imaging.image_kind import frame_count
from mammo_retina.imaging.reading import read_header, read_identity
from mammo_retina.imaging.suitability import unsuitable_kind
from mammo_retina.node.spool import SPOOL_ERRORS, Spool
from mammo_retina.reporting.dicom.source import read_source

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, TOO_LARGE, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xA701, 0xC000
# Never sent: the connection is gone.
BROKEN_OFF = -1
REFUSALS = {
    TOO_LARGE: "the node refused it, because it is larger than --max-size",
    OUT_OF_RESOURCES: "the node refused it, because its disk was full or could not be written",
    CANNOT_UNDERSTAND: "the node refused it, because it has no usable Study Instance UID",
    BROKEN_OFF: "its transfer to the node broke off",
}
# An object's header is sought in this much of its start.
HEADER_BYTES = 2 * 10**6
# Images are refused this far from a full disk, so that those in the spool can still be finished.
RESERVE_BYTES = 100 * 10**6
# Overlays, pixels and the makers' private volumes come after this.
_LAST_HEADER_TAG = 0x5FFF_FFFF


def header_file(start: bytes, syntax: uid.UID, sop_class: uid.UID, instance: uid.UID) -> bytes:
    """A DICOM file without pixels, of the whole elements at the start of an encoded data set."""
    end = 0
    with suppress(Exception):  # A cut or damaged element surfaces as a dozen unrelated types.
        if syntax.is_deflated:
            start = zlib.decompressobj(-zlib.MAX_WBITS).decompress(start, HEADER_BYTES)
            syntax = uid.ExplicitVRLittleEndian
        stream = BytesIO(start)
        for _ in data_element_generator(
            stream,
            syntax.is_implicit_VR,
            syntax.is_little_endian,
            stop_when=lambda tag, _vr, _length: tag > _LAST_HEADER_TAG,
        ):
            if stream.tell() < len(start):
                end = stream.tell()
    meta = create_file_meta(
        sop_class_uid=sop_class, sop_instance_uid=instance, transfer_syntax=syntax
    )
    return bytes(128) + b"DICM" + encode_file_meta(meta) + start[:end]


@dataclass(frozen=True)
class Preview:
    """What an object's header says while its pixels are still arriving."""

    study_uid: str = ""
    needs_pixels: bool = True


class Intake:
    """The way into the spool, for any thread. With `force`, unsuitable images are kept too."""

    def __init__(self, spool: Spool, *, force: bool = False) -> None:
        self.spool, self._force = spool, force
        # The headers and statuses of refused objects that even the spool's reserve could not take.
        self._unrecorded: dict[bytes, int] = {}
        self._lock = threading.Lock()

    def preview(self, header: bytes) -> Preview:
        with suppress(*SPOOL_ERRORS), self.spool.arriving(header) as file:
            return Preview(read_identity(file).study_id, self._needs_pixels(file))
        return Preview()

    def store(self, content: bytes) -> int:
        """The status for a whole file. It is success only once the file is safe on disk."""
        try:
            self.spool.require_room(len(content) + RESERVE_BYTES)
            with self.spool.arriving(content) as file:
                return self._admit(file)
        except SPOOL_ERRORS as error:
            log.warning("the spool cannot take an object: %s", error)
            return OUT_OF_RESOURCES

    def store_header(self, header: bytes, refusal: int) -> int:
        """The status for an object whose pixels were not kept: `refusal`, if the model needs them.

        A volume gets success, since a sender may give up the rest of its study at a refusal.
        """
        try:
            return self._admit_header(header, refusal)
        except SPOOL_ERRORS:
            with self._lock:
                self._unrecorded[header] = refusal
            return OUT_OF_RESOURCES

    def catch_up(self) -> None:
        """Record the refusals that wait in memory. No report may be written while this raises."""
        with self._lock:
            for header, refusal in list(self._unrecorded.items()):
                self._admit_header(header, refusal)
                del self._unrecorded[header]

    def _admit_header(self, header: bytes, refusal: int) -> int:
        with self.spool.arriving(header) as file:
            return self._admit(file, refusal if self._needs_pixels(file) else SUCCESS)

    def _admit(self, file: Path, status: int = SUCCESS) -> int:
        """What is no image, such as our own report sent back to us, is acknowledged and dropped."""
        try:
            read_header(file)
        except NotAnImageError:
            return SUCCESS
        except InputError:
            pass  # It is kept all the same, so that its study's report says that a view is missing.
        try:
            source = read_source(file, analysed=False)
        except InputError:
            return CANNOT_UNDERSTAND
        # Once refused, it can still join an exam by its patient and date.
        if not source.has_study and status in (SUCCESS, BROKEN_OFF):
            return CANNOT_UNDERSTAND
        identity = identify(file, header=read_identity(file))
        self.spool.admit(file, identity, source, REFUSALS.get(status, ""))
        return status

    def _needs_pixels(self, file: Path) -> bool:
        try:
            return self._force or not unsuitable_kind(read_header(file))
        except (NotAnImageError, UnsuitableError):
            return False
        except InputError:
            return frame_count(salvage_header(file)) <= 1
