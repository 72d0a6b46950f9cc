"""What a spool has waiting, failed and done. It can be read while the node runs."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from mammo_retina.errors import InputError
from mammo_retina.node.schema import DATABASE, HAS_PENDING_VIEWS, HAS_UNDELIVERED, SET_ASIDE


class State(StrEnum):
    WAITING = "waiting"
    # Its report could not be written, or was delivered and says that a view failed.
    FAILED = "failed"
    DONE = "done"


@dataclass(frozen=True)
class StudyOverview:
    """`notes` say what it waits for, and why each of its views was not analysed."""

    state: State
    uid: str
    received: datetime
    views: int
    notes: list[str]


def overview(spool: Path) -> Iterator[StudyOverview]:
    """Every study, in the order in which their last images arrived."""
    file = spool / DATABASE
    if not file.is_file():
        raise InputError(f"{spool} is no spool: it has no {DATABASE}")
    try:
        with closing(sqlite3.connect(file, 60)) as database:
            database.row_factory = sqlite3.Row
            studies = database.execute(
                f"""SELECT *, needs_report OR {HAS_PENDING_VIEWS} AS unreported,
                {HAS_UNDELIVERED} AS undelivered FROM studies ORDER BY received"""
            ).fetchall()
            for study in studies:
                views = database.execute(
                    "SELECT name, pending, status, reason FROM views WHERE study = ?",
                    (study["key"],),
                ).fetchall()
                yield _summarised(spool, study, views)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{file} cannot be read: {error}") from error


def _summarised(spool: Path, study: sqlite3.Row, views: list[sqlite3.Row]) -> StudyOverview:
    examined = [view for view in views if not view["pending"]]
    unsuitable = Counter(view["reason"] for view in examined if view["status"] == "unsuitable")
    notes = [f"{count} unsuitable: {reason}" for reason, count in unsuitable.items()]
    # A spool that no node of this release has opened lacks the column.
    if warning := dict(study).get("delivery_warning"):
        notes.append(f"stored with a warning: {warning}")
    failures = [
        f"{_set_aside(spool, view)}: {view['reason']}"
        for view in examined
        if view["status"] == "failed"
    ] + study["report_gaps"].splitlines()
    if study["report_error"]:
        state, stage = State.FAILED, [f"no report could be written: {study['report_error']}"]
    elif study["undelivered"]:
        state, stage = State.WAITING, ["for the archive", study["delivery_error"]]
    elif study["unreported"]:
        state, stage = State.WAITING, ["for analysis, or for the quiet time to pass"]
    else:
        state, stage = State.FAILED if failures else State.DONE, []
    received = datetime.fromtimestamp(study["received"])
    all_notes = [note for note in (*stage, *failures, *notes) if note]
    return StudyOverview(state, study["uid"], received, len(views), all_notes)


def _set_aside(spool: Path, view: sqlite3.Row) -> Path | str:
    file = spool / SET_ASIDE / str(view["name"])
    return file if file.exists() else "a view"
