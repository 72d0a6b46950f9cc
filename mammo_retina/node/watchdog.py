"""Time limits on connections.

pynetdicom's own do not end a read that has begun, so a peer that stalls or trickles in the middle
of a message would hold it for ever.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pynetdicom.association import Association

_POLL_SECONDS = 0.1


class Watchdog:
    """Cuts each connection at its deadline, and every connection once `stop` is set."""

    def __init__(self, stop: threading.Event | None = None) -> None:
        self._stop, self._ended = stop or threading.Event(), threading.Event()
        self._deadlines: dict[socket.socket, float] = {}
        self._lock = threading.Lock()

    def allow(self, association: Association, seconds: float) -> None:
        """Move the association's deadline to this long from now."""
        if association.dul.socket and (connection := association.dul.socket.socket):
            with self._lock:
                self._deadlines[connection] = time.monotonic() + seconds

    @contextmanager
    def watching(self) -> Iterator["Watchdog"]:
        """Connections that are still open at the end are cut."""
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._ended.set()
            thread.join()

    def _watch(self) -> None:
        while not self._ended.wait(_POLL_SECONDS):
            self._cut(everything=self._stop.is_set())
        self._cut(everything=True)

    def _cut(self, *, everything: bool) -> None:
        with self._lock:
            for connection, deadline in list(self._deadlines.items()):
                if everything or deadline < time.monotonic():
                    del self._deadlines[connection]
                    with suppress(OSError):  # It is closed already.
                        # A TLS socket's own method would let a write in progress go on in clear.
                        socket.socket.shutdown(connection, socket.SHUT_RDWR)
