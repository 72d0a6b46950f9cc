"""The mammograms in a PACS export, each of them once."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mammo_retina.datasets.exams import list_exams
from mammo_retina.datasets.importers.job import Job
from mammo_retina.datasets.importers.records import Action, SkipError
from mammo_retina.domain.exam import ImageFile
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.errors import InputError
from mammo_retina.imaging import dicom_header, suitability
from mammo_retina.imaging.dicom_values import text
from mammo_retina.imaging.formats import Format, format_of
from mammo_retina.imaging.header import ImageHeader, NotAnImageError, UnsuitableError
from mammo_retina.imaging.reading import read_identity


@dataclass(frozen=True, eq=False)
class Instance:
    """`name` is the path within the export. `identity` is from the header, or else that name.

    A `damaged` file's header cannot be read, so its size is unknown and the rest is salvaged.
    """

    name: str
    path: Path
    identity: ImageIdentity
    header: ImageHeader
    uid: str
    scanner: str
    orientation: str
    damaged: bool = False

    @property
    def geometry(self) -> tuple[int, int, str]:
        return self.header.width, self.header.height, self.orientation


@dataclass(frozen=True)
class Export:
    """`files` has every image, also those that are left out.

    `stand_ins` has, for each mammogram, those that are imported in its place: itself, its first
    copy or its processed twins.
    """

    files: Sequence[Path]
    stand_ins: Mapping[Instance, Sequence[Instance]]

    @property
    def kept(self) -> list[Instance]:
        return [instance for instance, others in self.stand_ins.items() if instance in others]


def read_export(job: Job) -> Export:
    listed = (image for exam in list_exams([job.source]) for image in exam.images)
    files = dict(sorted((Path(os.path.relpath(i.path, job.source)).as_posix(), i) for i in listed))
    found = job.each(files, partial(_instance_or_wreck, job), "checking images")
    instances = {each.path: each for each in found if not each.damaged}
    headers = {path: instance.header for path, instance in instances.items()}
    for path, reason in suitability.other_kinds(headers).items():
        job.log.add(Action.SKIPPED, instances.pop(path).name, reason)
        del headers[path]
    copies = suitability.repeated_instances(headers)
    twins = suitability.processed_twins({p: h for p, h in headers.items() if p not in copies})

    stand_ins = {}
    for path, instance in instances.items():
        first = copies.get(path, path)
        stand_ins[instance] = kept = [instances[each] for each in twins.get(first, [first])]
        if path in copies:
            job.log.add(
                Action.SKIPPED, instance.name, f"the same instance as {instances[first].name}"
            )
        elif path in twins:
            job.log.add(Action.SKIPPED, instance.name, f"the raw twin of {kept[0].name}")
        elif instance.header.acquisition and instance.header.acquisition.raw:
            doubt = "a raw image, kept as it has no processed twin"
            job.log.add(Action.DOUBTFUL, instance.name, doubt)
    by_uid = {instance.uid: instance for instance in instances.values() if instance.uid}
    for wreck in (each for each in found if each.damaged):
        if whole := by_uid.get(wreck.uid):
            stand_ins[replace(whole, name=wreck.name, path=wreck.path)] = stand_ins[whole]
        else:
            stand_ins[wreck] = [wreck]
    return Export([image.path for image in files.values()], stand_ins)


def _instance_or_wreck(job: Job, name: str, image: ImageFile) -> Instance:
    try:
        return _instance(name, image)
    except (NotAnImageError, UnsuitableError):
        raise
    except InputError as error:
        job.log.add(Action.FAILED, name, str(error))
    header = ImageHeader(0, 0, identity=read_identity(image.path))
    uid = text(dicom_header.salvage_header(image.path), "SOPInstanceUID")
    return Instance(name, image.path, image.identity, header, uid, "", "", damaged=True)


def _instance(name: str, image: ImageFile) -> Instance:
    try:
        kind = format_of(image.path)
    except NotAnImageError as error:  # It was listed because it should have been an image.
        raise InputError(f"{image.path} is empty or damaged") from error
    if kind is not Format.DICOM:
        raise SkipError("it is not DICOM")
    tags, header = dicom_header.read_described(image.path)
    # So that one woman's image never stands in for another's who has her ID and study.
    known = replace(header.identity, person_number=image.identity.person_number)
    return Instance(
        name,
        image.path,
        image.identity,
        replace(header, identity=known),
        text(tags, "SOPInstanceUID"),
        f"{text(tags, 'Manufacturer')} {text(tags, 'ManufacturerModelName')}".strip(),
        text(tags, "PatientOrientation"),
    )
