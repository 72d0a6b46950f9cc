"""The other ends of the node's connections: the archive, the callers, and TLS."""

import ipaddress
import re
import socket
import ssl
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from mammo_retina.errors import InputError
from mammo_retina.options.node import TlsOptions

_TITLE = re.compile(r"[ -\[\]-~]{1,16}")


def require_pynetdicom() -> None:
    if not find_spec("pynetdicom"):
        raise InputError("this needs the extra 'node': pip install 'mammo-retina[node]'")


def checked_title(title: str) -> str:
    if not _TITLE.fullmatch(title.strip()):
        raise InputError(
            f"'{title}' is no AE title, which has 1 to 16 ASCII characters and no backslash"
        )
    return title.strip()


@dataclass(frozen=True)
class Archive:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Archive":
        """From `AET@HOST:PORT`. An IPv6 address stands in brackets."""
        parts = re.fullmatch(r"(.+)@(\[.+\]|[^:@\s]+):([0-9]{1,5})", text.strip())
        if not parts or not 0 < int(parts[3]) < 2**16:
            raise InputError(f"expected AET@HOST:PORT, such as PACS@127.0.0.1:4242; got '{text}'")
        return cls(checked_title(parts[1]), parts[2].strip("[]"), int(parts[3]))

    def __str__(self) -> str:
        return f"{self.title}@{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True)
class Caller:
    """A sender that the node accepts: from these addresses, or from any if there are none."""

    title: str
    addresses: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, text: str) -> "Caller":
        """From `AET` or `AET@HOST`. The host's name is looked up now, and not at each call."""
        title, at, host = text.rpartition("@")
        if not at:
            return cls(checked_title(text))
        return cls(checked_title(title), _addresses(host))

    def matches(self, title: str, address: str) -> bool:
        # A socket that listens on IPv6 gives an IPv4 caller's address this prefix.
        from_there = not self.addresses or address.removeprefix("::ffff:") in self.addresses
        return from_there and title == self.title


def check_exposure(host: str, callers: tuple[Caller, ...]) -> None:
    """Other machines may reach the node only if the callers to accept are named."""
    if not callers and not all(ipaddress.ip_address(a).is_loopback for a in _addresses(host)):
        raise InputError(
            f"other machines can reach {host}, so name each caller to accept with --allow AET@HOST"
        )


def _addresses(host: str) -> frozenset[str]:
    try:
        return frozenset(str(found[4][0]) for found in socket.getaddrinfo(host.strip("[]"), None))
    except (OSError, UnicodeError) as error:
        raise InputError(f"the host '{host}' is unknown: {error}") from error


class _LateHandshake(ssl.SSLContext):
    """Shake hands in the association's thread, so that a silent caller holds up no other."""

    def wrap_socket(self, *args: Any, **kwargs: Any) -> ssl.SSLSocket:
        kwargs["do_handshake_on_connect"] = False
        return super().wrap_socket(*args, **kwargs)


def client_context(options: TlsOptions) -> ssl.SSLContext | None:
    if not options.uses_tls:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not options.tls_ca:
        context.load_default_certs()
    return _with_files(options, context)


def server_context(options: TlsOptions) -> ssl.SSLContext | None:
    if not options.uses_tls:
        return None
    if not options.tls_cert:
        raise InputError("a node that uses TLS needs a certificate of its own: give --tls-cert")
    context = _LateHandshake(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED if options.tls_ca else ssl.CERT_NONE
    return _with_files(options, context)


def _with_files(options: TlsOptions, context: ssl.SSLContext) -> ssl.SSLContext:
    if options.tls_key and not options.tls_cert:
        raise InputError("--tls-key needs the certificate that it belongs to: give --tls-cert")
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if options.tls_cert:
            context.load_cert_chain(options.tls_cert, options.tls_key)
    except OSError as error:
        files = " and ".join(str(file) for file in (options.tls_cert, options.tls_key) if file)
        raise InputError(f"no PEM certificate with its key is in {files}: {error}") from error
    try:
        if options.tls_ca:
            context.load_verify_locations(options.tls_ca)
    except OSError as error:
        raise InputError(f"no PEM certificate is in {options.tls_ca}: {error}") from error
    return context
