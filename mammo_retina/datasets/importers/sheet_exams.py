"""Which woman, exam and image each row of a sheet names, and which others it might mean."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from mammo_retina.datasets.dates import CERTAIN, date_readings, orders_shown
from mammo_retina.datasets.exam_finding import ExamFinder, NoJoinError
from mammo_retina.datasets.importers.biopsy_sheet import SheetRow
from mammo_retina.datasets.importers.pacs_export import Instance
from mammo_retina.datasets.row_keys import KEYS, RowKeys
from mammo_retina.domain.exam import ImageFile, group_into_exams, patients_of
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.ids import loose_id, same_id, unless_rounded


@dataclass(eq=False)
class ExportedExam:
    """An exam of the export.

    Attributes:
        identity: What its headers say.
        stated: What the sheet adds.
        day: The date that the sheet gives it, or else its own.
        hers: All its patient's exams, with this one.
    """

    images: Sequence[Instance]
    identity: ImageIdentity
    day: date | None
    stated: ImageIdentity = field(default_factory=ImageIdentity)
    hers: list["ExportedExam"] = field(default_factory=list)


@dataclass
class Placed:
    """Where a row belongs.

    Attributes:
        exams: The exam that it names, which an archive may have divided; none if there is a `why`.
        image: The image that it names.
        hers: Its patient's exams, if it is plain who she is.
        possible: The exams that it could mean, if it joins none.
    """

    exams: Sequence[ExportedExam] = ()
    why: str = ""
    image: Instance | None = None
    hers: Sequence[ExportedExam] = ()
    possible: Sequence[ExportedExam] = ()


class SheetExams:
    """Places every row. `images_named` gives the images that a row's `image_id` could mean."""

    def __init__(
        self,
        rows: Sequence[SheetRow],
        images: Sequence[Instance],
        images_named: Callable[[str], Sequence[Instance]],
        date_order: str | None,
    ) -> None:
        grouped = group_into_exams(images)
        self.exams = [
            ExportedExam(e.images, e.identity, _only(date_readings(e.identity.study_date).values()))
            for e in grouped
        ]
        self._exam_of = {image: exam for exam in self.exams for image in exam.images}
        named = {
            row: [image for image in images_named(row.image) if image in self._exam_of]
            for row in rows
            if row.image
        }
        keys = {row: self._keys(row, named.get(row, ())) for row in rows}
        dates = (text for r in rows for text in (r.keys.date, r.diagnosis_date, r.last_follow_up))
        self._orders = {date_order} if date_order else orders_shown(dates)
        order = min(self._orders) if len(self._orders) == 1 else None
        self._finder = ExamFinder(keys.values(), grouped, order)

        self.doubts: list[tuple[int, str]] = []
        self._names_images = any(named.values())
        self.placed = {row: self._join(row, keys[row], named.get(row, ())) for row in rows}
        self._index = self._index_patients()
        self._written = {row.keys.patient_id for row in rows}
        above = Placed()
        for row, placed in self.placed.items():
            if placed.exams:
                placed.hers = placed.exams[0].hers
            elif row.image or any(keys[row][: len(KEYS)]):
                self._surmise(keys[row], row.may_be_cancer, placed)
            else:  # Perhaps a second biopsy, under cells that were merged before it was a CSV file.
                near = above.hers if row.diagnosis_date else above.exams
                placed.possible = near or above.possible
            above = placed

    def days(self, text: str) -> set[str]:
        """The days that one of the sheet's dates could mean, as YYYY-MM-DD."""
        if not self._orders:
            return self._finder.days(RowKeys(date=text)) if text else set()
        readings = date_readings(text)
        in_order = {day for order, day in readings.items() if order in (CERTAIN, *self._orders)}
        return in_order or set(readings.values())

    def day(self, text: str) -> date | None:
        return _only(self.days(text))

    def _keys(self, row: SheetRow, named: Sequence[Instance]) -> RowKeys:
        """The row of an image names that image's exam."""
        patient = row.keys.patient_id
        own = [i for i in named if not patient or same_id(i.identity.patient_id, patient)]
        own = own or [i for i in named if i.uid == row.image or not i.identity.patient_id]
        if len(own) != 1:
            return row.keys
        known = own[0].identity
        return row.keys._replace(patient_id=patient or known.patient_id, study_id=known.study_id)

    def _join(self, row: SheetRow, keys: RowKeys, named: Sequence[Instance]) -> Placed:
        is_found = any(same_id(image.identity.patient_id, keys.patient_id) for image in named)
        if self._names_images and row.image and not (is_found or any(keys[1:])):
            return Placed(why=f"no mammogram of its patient is the image {row.image}")
        try:
            visit = self._finder.visit_of(keys)
        except NoJoinError as reason:
            return Placed(why=str(reason))
        days, dated = self._finder.days(keys), visit.identity.study_date
        if days and dated and dated not in days:
            doubt = f"its date is {keys.date}, but the exam that it names is of {dated}"
            self.doubts.append((row.line, doubt))
        stated = ImageIdentity(
            patient_id=visit.patient_id,
            study_date=dated or str(_only(days) or ""),
            accession=visit.identity.accession or unless_rounded(keys.accession),
        )
        exams = list(dict.fromkeys(self._exam_of[image] for image in visit.images))
        for exam in exams:
            exam.stated = exam.stated.or_else(stated)
            # An anonymiser may have shifted the header's date, and not the sheet's.
            exam.day = _only(days) or exam.day
        own = [image for image in named if self._exam_of[image] in exams]
        return Placed(exams, image=own[0] if len(own) == 1 else None)

    def _index_patients(self) -> dict[tuple[str, str], list[ExportedExam]]:
        """Set `hers` by the IDs that the table will have, and index the exams by loose IDs."""
        renamed = defaultdict(set)
        for exam in self.exams:
            if exam.identity.patient_id and exam.stated.patient_id:
                renamed[exam.identity.patient_id].add(exam.stated.patient_id)
        index = defaultdict(list)
        for exam in self.exams:
            ids = renamed[exam.identity.patient_id]
            inherited = min(ids) if len(ids) == 1 else exam.identity.patient_id
            patient = exam.stated.patient_id or inherited
            exam.stated = exam.stated.or_else(ImageIdentity(patient_id=patient))
            index["patient_id", loose_id(patient)].append(exam)
            for key in KEYS[1:]:
                index[key, loose_id(getattr(exam.identity, key))].append(exam)
        patients: dict[str, list[ExportedExam]] = defaultdict(list)
        files = [ImageFile(e.images[0].path, e.stated.or_else(e.identity)) for e in self.exams]
        for exam, patient in zip(self.exams, patients_of(files), strict=True):
            exam.hers = patients[patient]
            exam.hers.append(exam)
        return index

    def _surmise(self, keys: RowKeys, may_be_cancer: bool, placed: Placed) -> None:
        """Find the patient and the possible exams of a row that joins none."""
        alike, by_study, by_accession = (
            self._index.get((key, loose_id(written)), []) if written else []
            for key, written in zip(KEYS, keys, strict=False)
        )
        own = [exam for exam in alike if exam.stated.patient_id == keys.patient_id] or [
            exam for exam in alike if exam.stated.patient_id not in self._written
        ]
        named = [*by_study, *by_accession]
        if own and all(exam.hers is own[0].hers for exam in (*own, *named)):
            placed.hers = own
        days, accession = self._finder.days(keys), unless_rounded(keys.accession)

        def could_be(exam: ImageIdentity) -> bool:
            if days and exam.study_date:
                return exam.study_date in days
            # The accession may be the biopsy's own, and a cancer of unknown date bears on any exam.
            return may_be_cancer or not (accession and exam.accession)

        placed.possible = [*named, *(exam for exam in own or alike if could_be(exam.identity))]


def _only(days: Iterable[str]) -> date | None:
    distinct = set(days)
    return date.fromisoformat(distinct.pop()) if len(distinct) == 1 else None
