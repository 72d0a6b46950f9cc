"""The options of `send` and `serve`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from mammo_retina.options.fields import (
    REQUIRED,
    Count,
    Fraction,
    NonNegative,
    Prevalence,
    option,
    prevalence_option,
)
from mammo_retina.options.models import (
    ModelOptions,
)

_tls = partial(option, group="TLS (any of these turns it on for every connection)", metavar="PEM")
_results = partial(option, group="results")


@dataclass(frozen=True, kw_only=True)
class TlsOptions:
    """Without `tls_ca`, the system vouches for the archive, and callers need no certificate."""

    tls_cert: Path | None = _tls(None, "our own certificate")
    tls_key: Path | None = _tls(None, "its key, if that is a file of its own")
    tls_ca: Path | None = _tls(None, "who must have signed the other side's")

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls_cert or self.tls_key or self.tls_ca)


@dataclass(frozen=True, kw_only=True)
class PeerOptions(TlsOptions):
    """How we present ourselves on the network."""

    ae_title: str = option("MAMMORETINA", "our own AE title")


@dataclass(frozen=True, kw_only=True)
class SendOptions(PeerOptions):
    folder: Path = option(
        REQUIRED, "the output folder of predict --dicom or --cad-sr", positional=True
    )
    to: str = option(REQUIRED, "the archive", metavar="AET@HOST:PORT")


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions(ModelOptions):
    score_threshold: Fraction | None = _results(None, "default: the model's own")
    prevalence: Prevalence | None = prevalence_option()
    dicom: bool = _results(False, "also send a TID 1500 report and presentation states")
    cad_sr: bool = _results(True, "send a Mammography CAD SR")


@dataclass(frozen=True, kw_only=True)
class ServeOptions(AnalysisOptions, PeerOptions):
    spool: Path = option(REQUIRED, "where images and reports wait", metavar="DIR")
    send_to: str = option(REQUIRED, "the archive for the results", metavar="AET@HOST:PORT")
    port: Annotated[int, Meta(ge=0, le=2**16 - 1)] = option(11112, "the port to listen on")
    host: str = option("127.0.0.1", "the address to listen on; any but loopback needs --allow")
    allow: tuple[str, ...] = option((), "accept only this caller", metavar="AET[@HOST]")
    quiet_time: NonNegative = option(
        15, "report on a study once no image of it has come for this long", metavar="SECONDS"
    )
    max_size: Count = option(200, "refuse a larger mammogram; volumes always pass", metavar="MB")
    keep_days: NonNegative = option(
        30, "forget a finished study this long after its last image", metavar="DAYS"
    )
