"""Answering C-ECHO and C-STORE. An image is only put into the spool here, never analysed."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.association import Association
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from mammo_retina.errors import InputError
from mammo_retina.node.intake import (
    BROKEN_OFF,
    HEADER_BYTES,
    REFUSALS,
    SUCCESS,
    TOO_LARGE,
    Intake,
    Preview,
    header_file,
)
from mammo_retina.node.peers import Caller
from mammo_retina.node.watchdog import Watchdog

log = logging.getLogger(__name__)

# In order of preference, so that no sender compresses an image with loss for our sake.
TRANSFER_SYNTAXES = list(
    dict.fromkeys(
        [
            uid.ExplicitVRLittleEndian,
            *uid.UncompressedTransferSyntaxes,
            uid.RLELossless,
            uid.JPEGLosslessSV1,
            uid.JPEGLossless,
            uid.JPEGLSLossless,
            uid.JPEG2000Lossless,
            uid.HTJ2KLossless,
            uid.HTJ2KLosslessRPCL,
            *uid.JPEG2000TransferSyntaxes,
            *uid.JPEGLSTransferSyntaxes,
            *uid.JPEGTransferSyntaxes,
        ]
    )
)
MOST_ASSOCIATIONS = 16
# For the association request, with any TLS handshake, and then for each PDU.
REQUEST_SECONDS, PDU_SECONDS = 30, 60
_PDU_BYTES = 2**20
_CLOSING_SECONDS = 5

# Result, source and reason: permanent, by the service user, for the calling title.
_CALLER_NOT_RECOGNISED = (1, 1, 3)
_IS_COMMAND = 0b1


@dataclass
class _Arrival:
    """The object that an association is sending. Once it `is_cut`, the rest is thrown away."""

    context_id: int | None
    start: bytearray = field(default_factory=bytearray)
    size: int = 0
    preview: Preview | None = None
    is_cut: bool = False


_Arrivals = WeakKeyDictionary[Association, _Arrival]


@dataclass(frozen=True)
class Listener:
    """`callers` are those to accept; if there are none, any is."""

    host: str
    port: int
    title: str
    callers: tuple[Caller, ...]
    max_bytes: int
    tls: ssl.SSLContext | None

    @contextmanager
    def listening(self, intake: Intake) -> Iterator[int]:
        """Receive into the spool, on other threads. Yields the port."""
        entity = AE(self.title)
        entity.require_called_aet = True
        entity.require_calling_aet = [caller.title for caller in self.callers]
        entity.maximum_associations, entity.maximum_pdu_size = MOST_ASSOCIATIONS, _PDU_BYTES
        entity.add_supported_context(Verification)
        for context in AllStoragePresentationContexts:
            entity.add_supported_context(str(context.abstract_syntax), TRANSFER_SYNTAXES)
        watchdog, arrivals = Watchdog(), _Arrivals()
        handlers: list[evt.EventHandlerType] = [
            (evt.EVT_CONN_OPEN, lambda event: watchdog.allow(event.assoc, REQUEST_SECONDS)),
            (evt.EVT_PDU_RECV, lambda event: watchdog.allow(event.assoc, PDU_SECONDS)),
            (evt.EVT_REQUESTED, self._check_caller),
            (evt.EVT_REJECTED, _log_rejection),
            (evt.EVT_PDU_RECV, self._drop_excess, [intake, arrivals]),
            (evt.EVT_C_STORE, _store, [intake, arrivals]),
            (evt.EVT_CONN_CLOSE, _record_broken_off, [intake, arrivals]),
        ]
        try:
            server = entity.start_server(
                (self.host, self.port), block=False, ssl_context=self.tls, evt_handlers=handlers
            )
        except OSError as error:
            raise InputError(f"cannot listen on {self.host}:{self.port}: {error}") from error
        assert server
        try:
            with watchdog.watching():
                try:
                    yield server.server_address[1]
                finally:
                    server.shutdown()
        finally:
            for association in server.active_associations:
                if association.is_established:  # It may be writing to the spool.
                    association.join(_CLOSING_SECONDS)

    def _check_caller(self, event: evt.Event) -> None:
        """pynetdicom can check a caller's title, but not its address."""
        title, address = _calling(event)
        if self.callers and not any(caller.matches(title, address) for caller in self.callers):
            event.assoc.acse.send_reject(*_CALLER_NOT_RECOGNISED)
            _log_rejection(event)
            event.assoc.kill()

    def _drop_excess(self, event: evt.Event, intake: Intake, arrivals: _Arrivals) -> None:
        """Empty the fragments of a volume or of too large an object, so that memory stays level.

        The message still ends, so the sender gets a status and the association lives.
        """
        if not isinstance(event.pdu, P_DATA_TF):
            return
        for item in event.pdu.presentation_data_value_items:
            fragment = item.presentation_data_value or b"\0"
            if fragment[0] & _IS_COMMAND:
                arrivals[event.assoc] = _Arrival(item.presentation_context_id)
                continue
            arrival = arrivals[event.assoc]
            arrival.size += len(fragment) - 1
            if not arrival.preview:
                arrival.start += fragment[1:]
                if arrival.size >= HEADER_BYTES:
                    arrival.preview = intake.preview(_header(event.assoc, arrival))
            if arrival.preview:
                intake.spool.still_arriving(arrival.preview.study_uid)
            is_volume = arrival.preview is not None and not arrival.preview.needs_pixels
            arrival.is_cut = is_volume or arrival.size > self.max_bytes
            if arrival.is_cut:
                item.presentation_data_value = fragment[:1]


def _store(event: evt.Event, intake: Intake, arrivals: _Arrivals) -> int:
    arrival = arrivals.pop(event.assoc)
    status = TOO_LARGE if arrival.is_cut else intake.store(event.encoded_dataset())
    if status != SUCCESS:
        instance = event.request.AffectedSOPInstanceUID  # type: ignore[union-attr]
        status = intake.store_header(_header(event.assoc, arrival, instance), status)
    if status != SUCCESS:
        log.warning("an object from %s: %s", event.assoc.requestor.ae_title, REFUSALS[status])
    return status


def _record_broken_off(event: evt.Event, intake: Intake, arrivals: _Arrivals) -> None:
    if (arrival := arrivals.get(event.assoc)) and arrival.start:
        log.warning("an object from %s: %s", event.assoc.requestor.ae_title, REFUSALS[BROKEN_OFF])
        intake.store_header(_header(event.assoc, arrival), BROKEN_OFF)


def _header(association: Association, arrival: _Arrival, instance: str | None = None) -> bytes:
    context = next(c for c in association.accepted_contexts if c.context_id == arrival.context_id)
    sop_class, syntax = uid.UID(context.abstract_syntax or ""), context.transfer_syntax[0]
    return header_file(bytes(arrival.start), syntax, sop_class, uid.UID(instance or "0"))


def _calling(event: evt.Event) -> tuple[str, str]:
    caller = event.assoc.requestor
    return caller.primitive.calling_ae_title if caller.primitive else "", caller.address


def _log_rejection(event: evt.Event) -> None:
    answer = event.assoc.acceptor.primitive
    log.warning("rejected a call from %s@%s: %s", *_calling(event), answer and answer.reason_str)
