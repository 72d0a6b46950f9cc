"""Storing our results in an archive, with C-STORE."""

import ssl
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from mammo_retina.errors import InputError
from mammo_retina.imaging.header import damaged, decoding
from mammo_retina.node.peers import Archive, checked_title, client_context
from mammo_retina.node.watchdog import Watchdog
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
# To connect, with any TLS handshake; and then to associate, to store each object, and to release.
CONNECTION_SECONDS, ANSWER_SECONDS = 10, 30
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
    def connected(self, stop: threading.Event | None = None) -> Iterator[Callable[[Dataset], str]]:
        """Yield a function that stores one object, and returns the archive's warning, if any.

        Raises `ConnectionError` if the archive is away, stalls or breaks off, or `stop` is set. The
        function raises `RefusedError` if the archive answers with a failure.
        """
        with Watchdog(stop).watching() as watchdog:
            association = self._associate(watchdog)

            def store(instance: Dataset) -> str:
                watchdog.allow(association, ANSWER_SECONDS)
                return self._store(association, instance)

            yield store
            watchdog.allow(association, ANSWER_SECONDS)
            association.release()

    def _associate(self, watchdog: Watchdog) -> Association:
        entity = AE(self.title)
        entity.connection_timeout = CONNECTION_SECONDS
        for kind in RESULT_CLASSES:
            syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
            entity.add_requested_context(kind, syntaxes)
        opened = threading.Event()

        def watch(event: evt.Event) -> None:
            watchdog.allow(event.assoc, ANSWER_SECONDS)
            opened.set()

        try:
            association = entity.associate(
                self.archive.host,
                self.archive.port,
                ae_title=self.archive.title,
                tls_args=(self.tls, self.archive.host) if self.tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, watch)],
            )
        except OSError as error:  # The host's name is unknown.
            raise ConnectionError(f"{self.archive} cannot be reached: {error}") from error
        if not association.is_established:
            raise ConnectionError(f"{self.archive} {self._why_not(association, opened.is_set())}")
        return association

    def _why_not(self, association: Association, was_connected: bool) -> str:
        answer = association.acceptor.primitive
        if association.is_rejected and answer:
            return f"rejected a call from {self.title}: {answer.reason_str}"
        if association.rejected_contexts:
            return "accepts none of our SOP classes"
        cause = _no_answer() if was_connected else "cannot be reached"
        return cause + (", or the TLS handshake failed" if self.tls else "")

    def _store(self, association: Association, instance: Dataset) -> str:
        kind = instance.SOPClassUID
        if all(context.abstract_syntax != kind for context in association.accepted_contexts):
            raise RefusedError(f"{self.archive} does not accept {kind.name}")
        try:
            status = association.send_c_store(instance).get("Status")
        except RuntimeError:  # The association is no longer established.
            status = None
        if status is None:
            raise ConnectionError(f"{self.archive} {_no_answer()}")
        if status == _DUPLICATE_INSTANCE or code_to_category(status) == "Success":
            return ""
        meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "unknown"))[1]
        answer = f"{self.archive} answered 0x{status:04X} ({meaning})"
        if code_to_category(status) != "Warning":
            raise RefusedError(answer)
        return answer


def _no_answer() -> str:
    return f"broke off the connection, or did not answer within {ANSWER_SECONDS} s"


@dataclass
class Sent:
    """`warned` gives the archive's warning on files that it stored."""

    stored: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    warned: dict[Path, str] = field(default_factory=dict)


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
                    if warning := store(pydicom.dcmread(file)):
                        sent.warned[file] = warning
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
