"""When a diagnosis belongs to an exam, and when a negative exam was followed for long enough."""

import calendar
from collections.abc import Iterable
from datetime import date
from enum import Enum, auto

# An exam that comes sooner after a round began is its work-up or its short-term follow-up.
MONTHS_BETWEEN_ROUNDS = 9


class Timing(Enum):
    """When a diagnosis was made, as seen from one exam."""

    EARLIER = auto()
    WITHIN = auto()
    LATER = auto()


class Timeline:
    """One woman's screening rounds, from the dates of her exams, and the window in months."""

    def __init__(self, exams: Iterable[date], months: int) -> None:
        self._months = months
        self._rounds: list[date] = []
        for day in sorted(exams):
            if not self._rounds or day >= months_after(self._rounds[-1], MONTHS_BETWEEN_ROUNDS):
                self._rounds.append(day)

    def timing(self, exam: date, diagnosis: date) -> Timing:
        """A diagnosis is within an exam's window only until her next round begins."""
        if diagnosis < exam:
            return Timing.EARLIER
        is_after_a_round = any(exam < start <= diagnosis for start in self._rounds)
        is_late = is_after_a_round or diagnosis > months_after(exam, self._months)
        return Timing.LATER if is_late else Timing.WITHIN

    def is_followed(self, exam: date, last_follow_up: date) -> bool:
        return last_follow_up >= months_after(exam, self._months)


def months_after(day: date, months: int) -> date:
    """The same day of a later month or, if that month is too short, its last."""
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    if year > date.max.year:
        return date.max
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
