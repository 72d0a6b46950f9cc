"""Dates as people and spreadsheets write them, where 03/04/2021 is one of two days."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

DAY_FIRST, MONTH_FIRST, CERTAIN = "day-first", "month-first", "certain"

_TIME = re.compile(r"(?:T|,? +)\d{1,2}:\d\d.*")
_FORMS = {
    CERTAIN: [
        "%Y %m %d",
        *(
            f"{order} {year}"
            for order in ("%d %b", "%d %B", "%b %d", "%B %d")
            for year in ("%Y", "%y")
        ),
    ],
    DAY_FIRST: ["%d %m %Y", "%d %m %y"],
    MONTH_FIRST: ["%m %d %Y", "%m %d %y"],
}
_EXCEL_DAY_ZERO = date(1899, 12, 30)


@lru_cache(maxsize=2**14)
def date_readings(text: str) -> dict[str, str]:
    """The days that `text` could mean, as YYYY-MM-DD, by the order of its day and month."""
    return {order: day.isoformat() for order, day in _readings(_TIME.sub("", text.strip()))}


def orders_shown(dates: Iterable[str]) -> set[str]:
    """The orders of day and month that some of these dates, such as 25/04/2021, must be in."""
    # 25.04.2021 always has the day first, so it is no evidence for dates with slashes.
    readings = (date_readings(text) for text in set(dates) if "." not in text)
    return {min(reading) for reading in readings if len(reading) == 1} - {CERTAIN}


def _readings(text: str) -> Iterator[tuple[str, date]]:
    if re.search("[<>?~]", text):  # A bound or a guess is no day.
        return
    if serial := re.fullmatch(r"([2-6]\d{4})([.,]\d+)?", text):
        # A spreadsheet's count of days, which shows once a cell has lost its format.
        yield CERTAIN, _EXCEL_DAY_ZERO + timedelta(int(serial[1]))
        return
    compact = re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:\.0)?", text)
    words = " ".join(compact.groups() if compact else re.findall(r"\d+|[^\W\d_]+", text))
    for order, forms in _FORMS.items():
        # A date such as 03.04.2021 is never written month first.
        if order == MONTH_FIRST and "." in text:
            continue
        for form in forms if words else ():
            with suppress(ValueError):
                yield order, datetime.strptime(words, form).date()
                break
