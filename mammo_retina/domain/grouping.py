"""The one rule for which images are of one patient, and which of one exam.

It works on identities alone. `domain.exam` applies it to any record of an image.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from mammo_retina.domain.identity import STANDARD_VIEWS, ImageIdentity
from mammo_retina.domain.ids import source_key
from mammo_retina.domain.person import people_among

Identities = Sequence[ImageIdentity]
# Positions in a list of identities.
Places = list[int]


def exam_places(identities: Identities) -> list[Places]:
    """The positions of each exam's images, with the exams in the order of their first images.

    - Images with other IDs, names or birth dates are never one exam.
    - Otherwise a study is one exam. Without a study, a patient's images are; and without either,
      the files of a folder whose names differ only in side and view.
    - A patient's studies of one date are one exam, since an anonymiser may give each view its own
      UID. They stay apart if their accessions differ, or a standard view is in two of them.
    """
    exams = (
        exam
        for visit in _visits(identities)
        for woman in _women(identities, visit)
        for exam in _exams(identities, woman)
    )
    return sorted(map(sorted, exams))


def joins_exam(image: ImageIdentity, exam: Identities) -> bool:
    """Whether `exam_places` makes one exam of an arriving image and an exam's earlier images.

    A receiver tries each exam that has the image's study UID, patient ID or accession, and starts
    a new one unless exactly one fits. A stored identity has lost its `person`. To keep her, store
    `identity.person.sealed(key)` beside it, with a key that lies elsewhere, such as
    `model_files.site_key.own_key()`. Then give every identity here, the arriving one too, as
    `replace(identity, person=Person.from_sealed(sealed))`.
    """
    return len(exam_places([*exam, image])) == 1


def person_numbers(identities: Identities) -> list[int]:
    """Each image's `person_number`: from 1 where a visit holds several women, and otherwise 0."""
    numbers = [identity.person_number for identity in identities]
    for visit in _visits(identities):
        if len(women := _women(identities, visit)) > 1:
            for number, woman in enumerate(women, start=1):
                for place in woman:
                    numbers[place] = number
    return numbers


def patient_ids(identities: Identities) -> list[str]:
    """Each image's patient ID. An image without one takes its study's, if that has just one."""
    of_study = defaultdict(set)
    for known in identities:
        if known.patient_id and known.study_id:
            of_study[known.study_id, known.person_number].add(known.patient_id)
    only = {study: min(ids) for study, ids in of_study.items() if len(ids) == 1}
    return [i.patient_id or only.get((i.study_id, i.person_number), "") for i in identities]


def with_sources(names: Sequence[str], identities: Identities) -> list[str]:
    """Each patient's name, with her source added where that makes two people of one name.

    It does so only if every image with the name states a source, and these differ.
    """
    keys = [source_key(identity.source) for identity in identities]
    if len(set(keys)) < 2:
        return list(names)
    sources: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, str] = {}
    for name, key, identity in zip(names, keys, identities, strict=True):
        sources[name].add(key)
        spellings[key] = min(spellings.get(key, identity.source), identity.source)
    return [
        f"{name} ({spellings[key]})" if len(sources[name]) > 1 and all(sources[name]) else name
        for name, key in zip(names, keys, strict=True)
    ]


def _visits(identities: Identities) -> Iterator[Places]:
    """The images that may be one exam: a study, and its patient's other studies of that date."""
    ids = patient_ids(identities)
    owners = with_sources(
        [
            f"ID {patient}" if patient else known.study_id or known.accession or known.name_stem
            for patient, known in zip(ids, identities, strict=True)
        ],
        identities,
    )
    visits: dict[Hashable, Places] = defaultdict(list)
    for study in _by(range(len(ids)), lambda n: (owners[n] or n, identities[n].study)):
        first = study[0]
        date = _stated(identities[n].study_date for n in study)
        accession = _stated(identities[n].accession for n in study)
        if ids[first] and (date or accession):
            visits["patient", owners[first], date or accession] += study
        elif accession:
            visits["accession", accession, date, source_key(identities[first].source)] += study
        else:
            yield study
    yield from map(sorted, visits.values())


def _women(identities: Identities, visit: Places) -> list[Places]:
    """Divide a visit by name and birth date, or, where these are lost, by `person_number`."""
    if not any(identities[n].person_number or identities[n].person for n in visit):
        return [visit]
    people = dict(zip(visit, people_among([identities[n].person for n in visit]), strict=True))
    return _by(
        visit, lambda n: (people[n], not identities[n].person and identities[n].person_number)
    )


def _exams(identities: Identities, woman: Places) -> Iterator[Places]:
    studies = _by(woman, lambda n: identities[n].study)
    if len(studies) == 1:
        yield woman
        return
    accessions = [_stated(identities[n].accession for n in study) for study in studies]
    is_divided = len(set(accessions) - {""}) > 1
    for order in _by(range(len(studies)), lambda n: is_divided and accessions[n]):
        parts = [studies[n] for n in order]
        if len(parts) == 1 or _repeat_a_view([identities[n] for n in part] for part in parts):
            yield from parts
        else:
            yield [n for part in parts for n in part]


def _repeat_a_view(studies: Iterable[Identities]) -> bool:
    views = Counter(
        (side, view)
        for study in studies
        for side, view in {(known.side, known.view) for known in study if known.is_standard}
        if side and view in STANDARD_VIEWS
    )
    return any(count > 1 for count in views.values())


def _stated(values: Iterable[str]) -> str:
    return min(filter(None, values), default="")


def _by(places: Iterable[int], key: Callable[[int], Hashable]) -> list[Places]:
    groups = defaultdict(list)
    for place in places:
        groups[key(place)].append(place)
    return list(groups.values())
