"""Storing our results in an archive, with C-STORE."""

import ssl
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from mammo_retina.errors import InputError
from mammo_retina.imaging.header import damaged, decoding
from mammo_retina.node.peers import Archive, checked_title, client_context
from mammo_retina.options.node import SendOptions
from mammo_retina.progress import with_progress
from mammo_retina.reporting.dicom.series import PRODUCT

RESULT_CLASSES = (
    uid.MammographyCADSRStorage,
    uid.ComprehensiveSRStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.ColorSoftcopyPresentationStateStorage,
    uid.SegmentationStorage,
)
CONNECTION_TIMEOUT_SECONDS = 10
# Some archives answer this for an instance that they already have.
_DUPLICATE_INSTANCE = 0x0111


class RefusedError(Exception):
    """The archive did not take one object. It may take others."""


@dataclass(frozen=True)
class Sender:
    archive: Archive
    title: str
    tls: ssl.SSLContext | None

    @contextmanager
    def connected(self) -> Iterator[Callable[[Dataset], None]]:
        """Yield a function that stores one object.

        Raises `ConnectionError` if the archive is away or breaks off. The function raises
        `RefusedError` if the archive answers with a failure.
        """
        entity = AE(self.title)
        entity.connection_timeout = CONNECTION_TIMEOUT_SECONDS
        for kind in RESULT_CLASSES:
            syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
            entity.add_requested_context(kind, syntaxes)
        try:
            association = entity.associate(
                self.archive.host,
                self.archive.port,
                ae_title=self.archive.title,
                tls_args=(self.tls, self.archive.host) if self.tls else None,
            )
        except OSError as error:  # The host's name is unknown.
            raise ConnectionError(f"{self.archive} cannot be reached: {error}") from error
        if not association.is_established:
            raise ConnectionError(f"{self.archive} {self._why_not(association)}")
        try:
            yield lambda instance: self._store(association, instance)
        finally:
            association.release()

    def _why_not(self, association: Association) -> str:
        answer = association.acceptor.primitive
        if association.is_rejected and answer:
            return f"rejected a call from {self.title}: {answer.reason_str}"
        if association.rejected_contexts:
            return "accepts none of our SOP classes"
        return "cannot be reached" + (", or the TLS handshake failed" if self.tls else "")

    def _store(self, association: Association, instance: Dataset) -> None:
        kind = instance.SOPClassUID
        if all(context.abstract_syntax != kind for context in association.accepted_contexts):
            raise RefusedError(f"{self.archive} does not accept {kind.name}")
        try:
            status = association.send_c_store(instance).get("Status")
        except RuntimeError:  # The association is no longer established.
            status = None
        if status is None:
            raise ConnectionError(f"{self.archive} broke off the connection, or did not answer")
        if status != _DUPLICATE_INSTANCE and code_to_category(status) not in ("Success", "Warning"):
            meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "unknown"))[1]
            raise RefusedError(f"{self.archive} answered 0x{status:04X} ({meaning})")


@dataclass
class Sent:
    stored: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)


def send(options: SendOptions) -> Sent:
    """Send the DICOM results in a `predict` run's folder, in its `dicom`, or in one study's.

    Nothing else in the folder is sent, so naming the wrong one cannot give away images.
    """
    archive, title = Archive.parse(options.to), checked_title(options.ae_title)
    sender = Sender(archive, title, client_context(options))
    root = options.folder / "dicom" if (options.folder / "dicom").is_dir() else options.folder
    sent = Sent()
    with warnings.catch_warnings():
        # These are about invalid UIDs and names of the sources, which we keep on purpose.
        warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")
        files = sorted([*root.glob("[!.]*.dcm"), *root.glob("*/[!.]*.dcm")])
        results = [file for file in files if _is_result(file, sent)]
        if not results:
            raise InputError(
                f"{options.folder} holds no DICOM results; predict writes them with --dicom or "
                "--cad-sr"
            )
        with sender.connected() as store:
            for file in with_progress(results, "sending", unit="file"):
                try:
                    store(pydicom.dcmread(file))
                    sent.stored.append(file)
                except (RefusedError, ConnectionError) as error:
                    sent.failed[file] = str(error)
    return sent


def _is_result(file: Path, sent: Sent) -> bool:
    try:
        with decoding(file):
            dataset = pydicom.dcmread(file)
            # pydicom reads as much of a value as there is, and half a report must not be sent.
            raw = (e for e in dataset.elements() if isinstance(e, RawDataElement))
            is_cut = any(len(element.value or b"") < element.length for element in raw)
            is_ours = dataset.get("Manufacturer") == PRODUCT
            is_result = is_ours and dataset.get("SOPClassUID") in RESULT_CLASSES
            if is_result and is_cut:
                raise damaged(file, "its last element has no end")
    except InputError as error:
        sent.failed[file] = str(error)
        return False
    return is_result
