"""Finding the exam that a table's row means. A row that could mean two visits means neither."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

from mammo_retina.datasets.dates import CERTAIN, DAY_FIRST, MONTH_FIRST, date_readings, orders_shown
from mammo_retina.datasets.row_keys import KEYS, RowKeys
from mammo_retina.domain.exam import Exam, Image
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.ids import ROUNDED, loose_id, same_id, unless_rounded

_ORDERS = {DAY_FIRST, MONTH_FIRST}


class NoJoinError(Exception):
    """Why a row cannot be used."""


@dataclass(frozen=True, eq=False, slots=True)
class Study(Generic[Image]):
    """An exam that equals only itself, and so is quick to hash."""

    identity: ImageIdentity
    images: Sequence[Image]


@dataclass(frozen=True, slots=True)
class Visit(Generic[Image]):
    """The study that a row means, or those of one woman and day that share its accession.

    Attributes:
        patient_id: The table's, with any leading zeros that only the images have kept.
    """

    studies: Sequence[Study[Image]]
    patient_id: str

    @property
    def identity(self) -> ImageIdentity:
        return self.studies[0].identity

    @property
    def images(self) -> list[Image]:
        return [image for study in self.studies for image in study.images]

    def images_of(self, sides: str) -> list[Image]:
        """The images of side L, R or both. Raises `NoJoinError` if there is none."""
        if not sides:
            raise NoJoinError("it names no side: left, right or bilateral")
        if images := [image for image in self.images if image.identity.side in set(sides)]:
            return images
        raise NoJoinError(f"its exam has no image of side {' or '.join(sides)}")


class _Index(Generic[Image]):
    """Studies by one of their IDs, which a spreadsheet may have taken for a number."""

    def __init__(self, key: str, studies: Iterable[Study[Image]], rows: Iterable[RowKeys]) -> None:
        self._studies: dict[str, list[Study[Image]]] = defaultdict(list)
        for study in studies:
            for value in {getattr(image.identity, key) for image in study.images} - {""}:
                self._studies[value].append(study)
        self._written = {getattr(row, key) for row in rows}

    @cached_property
    def _unwritten(self) -> dict[str, list[str]]:
        loosely = defaultdict(list)
        for value in sorted(self._studies.keys() - self._written):
            loosely[loose_id(value)].append(value)
        return loosely

    @cached_property
    def _shared(self) -> set[str]:
        return {
            value
            for value, studies in self._studies.items()
            if any(s.identity.patient_id != studies[0].identity.patient_id for s in studies)
        }

    def matches(self, written: str) -> list[str]:
        """The images' IDs that a cell could mean. 7 can mean 007, unless the table has 007 too."""
        if written in self._studies:
            return [written]
        return self._unwritten.get(loose_id(written), []) if written else []

    def studies(self, written: str) -> list[Study[Image]]:
        matches = self.matches(written)
        if len(matches) > 1:
            raise NoJoinError(f"{written} could be {' or '.join(matches)}")
        return self._studies[matches[0]] if matches else []

    def is_written(self, value: str) -> bool:
        return value in self._written

    def is_shared(self, written: str) -> bool:
        """Whether several patients have this ID, as where each one's studies count from 1."""
        return not self._shared.isdisjoint(self.matches(written))


class ExamFinder(Generic[Image]):
    """Joins rows to exams by study or accession, or else by patient and date.

    All of a table's rows are needed, since they are evidence of what each one means.
    """

    def __init__(
        self, rows: Iterable[RowKeys], exams: Iterable[Exam[Image]], date_order: str | None = None
    ) -> None:
        distinct = list(dict.fromkeys(rows))
        studies = [Study(exam.identity, exam.images) for exam in exams]
        self._patients, self._studies, self._accessions = (
            _Index(key, studies, distinct) for key in KEYS
        )
        self._dates = {study.identity.study_date for study in studies} - {""}
        self._visits_in_table = Counter(row.patient_id for row in distinct)
        self._orders = {date_order} if date_order else self._orders_shown(distinct)

        self._found: dict[RowKeys, list[Study[Image]]] = {}
        self._not_found: dict[RowKeys, str] = {}
        self._claimants: dict[Study[Image], set[str]] = defaultdict(set)
        for row in distinct:
            try:
                self._found[row] = found = self._studies_of(row)
            except NoJoinError as reason:
                self._not_found[row] = str(reason)
            else:
                self._claimants[found[0]] |= {_patient_of(row, found[0].identity)} - {""}

    def visit_of(self, row: RowKeys) -> Visit[Image]:
        """The visit that one of the table's rows means. Raises `NoJoinError` with the reason."""
        if row in self._not_found:
            raise NoJoinError(self._not_found[row])
        studies = self._found[row]
        if len(claimants := self._claimants[studies[0]]) > 1:
            raise NoJoinError(f"rows give its exam the patients {' and '.join(sorted(claimants))}")
        return Visit(studies, min(claimants, default=""))

    def days(self, row: RowKeys) -> set[str]:
        """The days that a row's date could mean."""
        if row.date in self._dates:
            return {row.date}
        readings = date_readings(row.date)
        in_order = {day for order, day in readings.items() if order in (CERTAIN, *self._orders)}
        return in_order or set(readings.values())

    def _studies_of(self, row: RowKeys) -> list[Study[Image]]:
        if named := self._named_by(row):
            return self._confirmed(row, named)
        if own := self._patients.studies(row.patient_id):
            return self._by_date(row, own)
        stated = [f"{key} {getattr(row, key)}" for key in KEYS if getattr(row, key)]
        if not stated:
            raise NoJoinError("it names no patient, accession or study")
        hint = " (a spreadsheet has rounded it)" if ROUNDED.search(" ".join(stated)) else ""
        raise NoJoinError(f"no mammogram has the {' or '.join(stated)}{hint}")

    def _named_by(self, row: RowKeys) -> list[Study[Image]]:
        by_study = self._studies.studies(row.study_id)
        if row.patient_id and self._studies.is_shared(row.study_id):
            own = self._patients.studies(row.patient_id)
            by_study = [
                study
                for study in own
                if any(same_id(i.identity.study_id, row.study_id) for i in study.images)
            ]
        by_accession = self._accessions.studies(row.accession)
        if by_study and by_accession and set(by_study).isdisjoint(by_accession):
            raise NoJoinError("its study and its accession are those of different exams")
        return by_study or by_accession

    def _confirmed(self, row: RowKeys, named: list[Study[Image]]) -> list[Study[Image]]:
        """A mistyped accession can be another exam's, which the patient or the date then shows."""
        patients, days = self._patients.matches(row.patient_id), self.days(row)
        # If the table never names a header's patient ID, take that ID for a pseudonym.
        fitting = [s for s in named if s.identity.patient_id in patients] or [
            study
            for study in named
            if not row.patient_id
            or not study.identity.patient_id
            or not (patients or self._patients.is_written(study.identity.patient_id))
        ]
        if not fitting:
            owner = named[0].identity.patient_id
            raise NoJoinError(f"the exam that it names is of patient {owner}, not {row.patient_id}")
        if dated := [study for study in fitting if study.identity.study_date in days]:
            fitting = dated
        elif fitting[0].identity.study_date:
            own = self._patients.studies(fitting[0].identity.patient_id)
            if any(study.identity.study_date in days for study in own):
                raise NoJoinError("its accession or study is of one exam, and its date of another")
        visits = [study.identity for study in fitting]
        if len({(v.patient_id, v.person_number, v.study_date) for v in visits}) > 1:
            raise NoJoinError(_could_be(fitting))
        return fitting

    def _by_date(self, row: RowKeys, own: list[Study[Image]]) -> list[Study[Image]]:
        accession = unless_rounded(row.accession)
        # A table's "study" may be a name of its own, which says nothing of a UID.
        is_uid = re.fullmatch(r"\d+(\.\d+){2,}", row.study_id)
        uid = row.study_id if is_uid or self._studies.matches(row.study_id) else ""
        possible = [
            s
            for s in own
            if not ((accession and s.identity.accession) or (uid and s.identity.study_id))
        ]
        if not possible:
            raise NoJoinError(f"the patient has no exam {uid or accession}; {_has(own)}")
        days = self.days(row)
        if row.date and not days:
            raise NoJoinError(f"'{row.date}' is no date")
        dated = [study for study in possible if study.identity.study_date in days]
        if dated and len(days) > 1:
            raise NoJoinError(
                f"the date {row.date} is ambiguous: {' or '.join(sorted(days))}; "
                "write it as YYYY-MM-DD, or import with --date-order day-first or month-first"
            )
        if not dated:
            if days and all(study.identity.study_date for study in possible):
                raise NoJoinError(f"the patient has no exam on {row.date}; {_has(own)}")
            if len(own) > 1:
                raise NoJoinError(_could_be(own))
            if self._visits_in_table[row.patient_id] > 1:
                raise NoJoinError("the table has several visits, and nothing tells which is here")
        if len(dated) > 1:
            raise NoJoinError(_could_be(dated))
        return dated or possible

    def _orders_shown(self, rows: Sequence[RowKeys]) -> set[str]:
        """The order of day and month, if a day above 12 or the headers' dates show it."""
        if proven := orders_shown(row.date for row in rows):
            return proven
        readings = {row: date_readings(row.date) for row in rows}
        witnesses = defaultdict(set)
        for row in (row for row in rows if len(readings[row]) > 1):
            try:
                named = self._named_by(row)
                studies = named or self._patients.studies(row.patient_id)
            except NoJoinError:
                continue
            dates = {study.identity.study_date for study in studies}
            fitting = [order for order, day in readings[row].items() if day in dates]
            if len(fitting) == 1:
                witnesses[fitting[0]].add(row.patient_id)
                proven |= set(fitting) if named else set()
        # One patient may have had another exam on the swapped date. Two are no coincidence.
        proven |= {order for order, patients in witnesses.items() if len(patients) > 1}
        return proven if proven and len(witnesses) == 1 else _ORDERS


def _patient_of(row: RowKeys, exam: ImageIdentity) -> str:
    is_the_exams = ROUNDED.fullmatch(row.patient_id) or same_id(exam.patient_id, row.patient_id)
    return exam.patient_id if is_the_exams else row.patient_id


def _could_be(studies: Iterable[Study[Image]]) -> str:
    return f"it is ambiguous, and could mean the exam {' or '.join(_names(studies))}"


def _has(studies: Iterable[Study[Image]]) -> str:
    return f"the images are of {', '.join(_names(studies))}"


def _names(studies: Iterable[Study[Image]]) -> list[str]:
    identities = (study.identity for study in studies)
    return sorted(
        f"{i.study_date} {i.accession or i.study_id}".strip()
        + (f" of person {i.person_number}" if i.person_number else "")
        for i in identities
    )
