"""Joining a sheet's rows to an export's breasts, with regard to when each result was found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from mammo_retina.datasets.importers.biopsy_sheet import Sheet, SheetRow
from mammo_retina.datasets.importers.follow_up import Timeline, Timing
from mammo_retina.datasets.importers.pacs_export import Instance
from mammo_retina.datasets.importers.result_terms import Result
from mammo_retina.datasets.importers.sheet_columns import DIAGNOSIS_DATE, LAST_FOLLOW_UP
from mammo_retina.datasets.importers.sheet_exams import ExportedExam, Placed, SheetExams
from mammo_retina.datasets.importers.sheet_labels import SheetLabel, Vote
from mammo_retina.domain.identity import ImageIdentity, modifiers_in, view_in
from mammo_retina.errors import raise_row_errors

NO_EXAM, NO_SIDE, NO_BREAST = "names no single exam", "names no side", "no image of its side"
OUT_OF_TIME = "a biopsy that belongs to no exam in time"
_EARLIER_CANCER = "a cancer before the exam"
_UNDATED = "a cancer that cannot be placed in time"
_IN_DOUBT = "a row that did not join may be its own"
# A later date, such as 9999-12-31, stands for "none".
_MOST_YEARS_TO_DIAGNOSIS = 40

Votes = list[tuple[ExportedExam, Vote]]


class Exclusion(NamedTuple):
    """Why a row labels nothing: a `kind` to count it under, and the `cause` in full."""

    kind: str
    cause: str


class Joined:
    """What became of a sheet's rows. `months` is the window of follow-up.

    Attributes:
        labels: What the rows say of each image. An image that none speaks of is missing.
        identities: What the sheet adds to the header of each image of a joined exam.
        unfollowed: Why each of these images cannot be negative, for want of follow-up.
        unjoined: Why each of the other rows was not used.
        doubts: What to check about rows that were used.
    """

    def __init__(self, sheet: Sheet, exams: SheetExams, months: int) -> None:
        self.labels: dict[Instance, SheetLabel] = {}
        self.identities: dict[Instance, ImageIdentity] = {}
        self.unfollowed: dict[Instance, str] = {}
        self.unjoined: dict[SheetRow, Exclusion] = {}
        self.doubts = [*sheet.doubts, *exams.doubts]
        self._exams, self._months = exams, months
        self._has_dates = DIAGNOSIS_DATE in sheet.columns.headings
        self._check_dates(sheet)
        self._of_image = {
            placed.image: _image_identity(row)
            for row, placed in exams.placed.items()
            if placed.image
        }
        # By her first exam.
        self._her_rows: dict[ExportedExam, list[SheetRow]] = defaultdict(list)
        for row, placed in exams.placed.items():
            for first in placed.hers[:1]:
                self._her_rows[first].append(row)
        for row, placed in exams.placed.items():
            self._join(row, placed)
        if LAST_FOLLOW_UP in sheet.columns.headings:
            for first, rows in self._her_rows.items():
                self._check_follow_up(first.hers, rows)

    def _check_dates(self, sheet: Sheet) -> None:
        ambiguous = []
        for row, placed in self._exams.placed.items():
            dates = {LAST_FOLLOW_UP: row.last_follow_up}
            dates |= {DIAGNOSIS_DATE: row.diagnosis_date} if _is_timed(row, placed) else {}
            for role, text in dates.items() if placed.hers else ():
                if len(days := self._exams.days(text)) > 1:
                    cause = f"its {role}, {text}, could be {' or '.join(sorted(days))}"
                    advice = "import with --date-order day-first or month-first"
                    ambiguous.append((row.line, f"{cause}; {advice}"))
                elif text and not days:
                    self.doubts.append((row.line, f"its {role}, '{text}', is no whole date"))
        raise_row_errors(sheet.path, ambiguous)

    def _join(self, row: SheetRow, placed: Placed) -> None:
        if _is_timed(row, placed):
            votes = list(self._timed_votes(row, placed))
            late = f"its biopsy of {row.diagnosis_date} is not within the follow-up of any exam"
            excluded = Exclusion(OUT_OF_TIME, late)
        else:
            vote = Vote(row, row.result.cancer, row.result.value, describes=True)
            votes = [(exam, vote) for exam in placed.exams]
            excluded = Exclusion(NO_EXAM, placed.why)
        sides = row.sides or (self._side(placed.image) if placed.image else "")
        if not sides and row.is_of_exam and row.result is not Result.CANCER:
            sides = "LR"

        if not votes:
            self.unjoined[row] = excluded
            if excluded.kind == NO_EXAM:
                self._cast_doubt(row, [*placed.possible, *self._just_before(row, placed)], sides)
        elif not sides:
            self.unjoined[row] = Exclusion(NO_SIDE, "it names no side: left, right or bilateral")
            self._cast_doubt(row, [exam for exam, vote in votes if vote.cancer is not False], sides)
        elif not any(self._images(exam, sides) for exam, _ in votes):
            cause = f"its exam has no image of side {' or '.join(sides)}"
            self.unjoined[row] = Exclusion(NO_BREAST, cause)
        else:
            for exam, vote in votes:
                self._cast(vote, exam, sides, placed)
            if row.result is Result.CANCER:
                self.doubts += [(row.line, doubt) for doubt in self._cancer_doubts(row, votes)]

    def _cancer_doubts(self, row: SheetRow, votes: Votes) -> Iterator[str]:
        if len(row.sides) > 1:
            yield "it is bilateral, so both breasts count as having cancer"
        if self._has_dates and not (row.diagnosis_date or row.names_exam):
            yield f"it has no {DIAGNOSIS_DATE}, so its cancer is taken to be of her only exam"
        if row.names_exam and not any(vote.cancer for _, vote in votes):
            yield f"its cancer of {row.diagnosis_date} counts for none of her exams"

    def _just_before(self, row: SheetRow, placed: Placed) -> list[ExportedExam]:
        """Find the exams whose work-up may be the exam, not in the export, that a row names."""
        if not (placed.hers and (day := self._exams.day(row.keys.date))):
            return []
        timing = self._timeline(placed.hers).timing
        return [e for e in placed.hers if e.day and timing(e.day, day) is Timing.WITHIN]

    def _timed_votes(self, row: SheetRow, placed: Placed) -> Iterator[tuple[ExportedExam, Vote]]:
        """Compare a row's date of diagnosis with each of its patient's exams."""
        found, timeline = self._exams.day(row.diagnosis_date), self._timeline(placed.hers)
        # A benign row without a date says that she had no cancer until her last follow-up.
        is_benign = row.result is Result.NO_CANCER
        of_all_exams = not row.diagnosis_date if is_benign else row.unlisted or not found
        for exam in placed.hers:
            timing = timeline.timing(exam.day, found) if exam.day and found else None
            is_named = exam in placed.exams
            describes = is_named or (timing is Timing.WITHIN and not _names_exam(row, placed))
            vote = Vote(row, row.result.cancer, row.result.value, describes)
            if any(_may_be_two_women(exam, other) for other in placed.exams or placed.hers):
                yield exam, Vote(row, None, "its ID has several names or birth dates")
            elif row.result is Result.CANCER:
                is_certain = is_named and _names_exam(row, placed)
                yield exam, _cancer_vote(vote, exam.day, found, timing, is_certain)
            elif of_all_exams or timing is Timing.WITHIN or (is_named and not timing):
                yield exam, vote

    def _timeline(self, hers: Sequence[ExportedExam]) -> Timeline:
        """An exam that only the sheet knows of is a round too."""
        days = [self._exams.day(row.keys.date) for row in self._her_rows[hers[0]]]
        return Timeline(filter(None, [*days, *(exam.day for exam in hers)]), self._months)

    def _cast(self, vote: Vote, exam: ExportedExam, sides: str, placed: Placed) -> None:
        images = self._images(exam, sides)
        for image in exam.images if images else ():
            self.identities[image] = self._of_image.get(image, ImageIdentity()).or_else(exam.stated)
        view = view_in(vote.row.view) if exam in placed.exams and not placed.image else ""
        for image in images:
            label = self.labels.setdefault(image, SheetLabel())
            label.votes.append(vote)
            if image is placed.image or (view and view == image.identity.view):
                label.own_rows.append(vote.row)

    def _cast_doubt(self, row: SheetRow, exams: Sequence[ExportedExam], sides: str) -> None:
        """A breast that may have this row is not negative by its other rows."""
        if row.result not in (Result.NO_CANCER, Result.BLANK):
            for image in (image for exam in exams for image in self._images(exam, sides or "LR")):
                vote = Vote(row, None, _IN_DOUBT, joined=False)
                self.labels.setdefault(image, SheetLabel()).votes.append(vote)

    def _check_follow_up(self, hers: Sequence[ExportedExam], rows: Sequence[SheetRow]) -> None:
        last = max(filter(None, (self._exams.day(r.last_follow_up) for r in rows)), default=None)
        cancers = [self._exams.day(r.diagnosis_date) for r in rows if r.result is Result.CANCER]
        timeline = self._timeline(hers)
        for exam in hers:
            day = exam.day
            # A cancer after this exam shows that she was followed until then.
            if day and any(found and found >= day for found in cancers):
                continue
            if not (day and last):
                self.unfollowed |= dict.fromkeys(exam.images, "no known length of follow-up")
            elif not timeline.is_followed(day, last):
                reason = f"followed for less than {self._months} months"
                self.unfollowed |= dict.fromkeys(exam.images, reason)

    def _images(self, exam: ExportedExam, sides: str) -> list[Instance]:
        return [image for image in exam.images if self._side(image) in set(sides)]

    def _side(self, image: Instance) -> str:
        return self._of_image.get(image, image.identity).side or image.identity.side


def _names_exam(row: SheetRow, placed: Placed) -> bool:
    return bool(row.keys.study_id or row.keys.accession or row.keys.date or placed.image)


def _is_timed(row: SheetRow, placed: Placed) -> bool:
    """Whether a row is compared with all her exams: a dated cancer, or a row that names none."""
    if not placed.hers or (_names_exam(row, placed) and not row.may_be_cancer):
        return False
    return bool(row.diagnosis_date or (row.last_follow_up and row.result is Result.NO_CANCER))


def _cancer_vote(
    vote: Vote, day: date | None, found: date | None, timing: Timing | None, is_certain: bool
) -> Vote:
    """Label one exam by a cancer. Without both dates, only the exam that its row names is 1."""
    if not (day and found) or found.year - day.year > _MOST_YEARS_TO_DIAGNOSIS:
        return replace(vote, cancer=is_certain or None, reason=_UNDATED, diagnosed=found)
    cancer = None if timing is Timing.EARLIER else timing is Timing.WITHIN
    days = (found - day).days
    return replace(vote, cancer=cancer, reason=_EARLIER_CANCER, diagnosed=found, days=days)


def _may_be_two_women(one: ExportedExam, other: ExportedExam) -> bool:
    return one.identity.person.differs_from(other.identity.person)


def _image_identity(row: SheetRow) -> ImageIdentity:
    side = row.sides if len(row.sides) == 1 else ""
    return ImageIdentity(side=side, view=view_in(row.view), modifiers=modifiers_in(row.view))
