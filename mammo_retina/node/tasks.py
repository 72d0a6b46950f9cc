"""What the spool hands to the analyst, and what it gets back."""

from dataclasses import dataclass
from pathlib import Path

from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import Status


@dataclass(frozen=True)
class SpooledImage:
    """An image in the spool.

    Attributes:
        attempts: The times that we began to examine it, this one included.
        refusal: Why the node did not take it. Its file is then only its header.
    """

    path: Path
    identity: ImageIdentity
    attempts: int = 0
    refusal: str = ""


@dataclass(frozen=True)
class Examination:
    """What was made of an image. `record` is all that a report needs of it, and has no pixels."""

    status: Status
    reason: str
    pixel_digest: str
    record: bytes


@dataclass(frozen=True)
class ResultObject:
    """A DICOM object of ours. That of an earlier report comes without its content."""

    study_uid: str
    sop_class: str
    series: str
    instance: str
    content: bytes = b""


@dataclass(frozen=True)
class SpooledStudy:
    """One DICOM study of one woman.

    Attributes:
        personal_details: Empty once its results were delivered.
        views: Each with its record, unless another model examined it.
    """

    key: str
    uid: str
    personal_details: dict[str, str]
    views: list[tuple[SpooledImage, bytes | None]]
    replaces: list[ResultObject]


@dataclass(frozen=True)
class QuietExam:
    """An exam that is ready for its report. It has several studies if its views' UIDs differ.

    Attributes:
        studies: The first has changed since its last report.
        failure: Why the model could not judge it. The report then says so, without the model.
    """

    studies: list[SpooledStudy]
    attempts: int
    failure: str = ""

    @property
    def uid(self) -> str:
        return self.studies[0].uid


@dataclass(frozen=True)
class Report:
    """An exam's objects. `gaps` say why they lack a view that was examined without fault."""

    objects: list[ResultObject]
    gaps: list[str]
