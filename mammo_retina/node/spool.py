"""The node's memory: the images that wait, what was made of each, and the results to deliver.

Every change of state is one SQLite transaction. A file is on disk before a row names it, and is
deleted only after the rows no longer need it, so a kill at any moment loses nothing.

A view's row outlives its image. With it, a view that comes late is judged together with the earlier
ones, and a view that comes again is recognised.
"""

import errno
import hashlib
import math
import os
import shutil
import sqlite3
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from mammo_retina.atomic import sole_writer
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import Status
from mammo_retina.errors import InputError
from mammo_retina.node.membership import identity_of, sealed_person, studies_of_exam, study_of
from mammo_retina.node.schema import (
    DATABASE,
    HAS_PENDING_VIEWS,
    HAS_UNDELIVERED,
    IMAGES,
    IS_OPEN,
    SCRATCH,
    SET_ASIDE,
    bring_up_to_date,
)
from mammo_retina.node.tasks import (
    Examination,
    QuietExam,
    Report,
    ResultObject,
    SpooledImage,
    SpooledStudy,
)

if TYPE_CHECKING:
    from mammo_retina.reporting.dicom.source import Source

SPOOL_ERRORS = (OSError, sqlite3.OperationalError)
LONGEST_RETRY_SECONDS = 60


@contextmanager
def open_spool(folder: Path, seal: bytes) -> Iterator["Spool"]:
    """Make the spool or take it over, for this process alone.

    `seal` is the key of the digests that stand for names and birth dates. It is not stored here.
    """
    folder = folder.absolute()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    others = [entry for entry in folder.glob("[!.]*") if entry.name != "lost+found"]
    if others and folder / DATABASE not in others:
        raise InputError(f"{folder} holds other files; give the spool an empty or a new folder")
    folder.chmod(0o700)
    with sole_writer(folder):
        (folder / DATABASE).touch(0o600)
        with closing(sqlite3.connect(folder / DATABASE, 60, check_same_thread=False)) as database:
            try:
                database.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
                bring_up_to_date(database)
            except sqlite3.DatabaseError as error:
                raise InputError(f"{folder / DATABASE} cannot be used: {error}") from error
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)
            for name in (IMAGES, SET_ASIDE, SCRATCH):
                (folder / name).mkdir(0o700, exist_ok=True)
            _flush(folder)
            yield Spool(folder, database, seal)


class Spool:
    """An open spool, which any thread may use. Call `resume` first."""

    def __init__(self, folder: Path, database: sqlite3.Connection, seal: bytes) -> None:
        self.folder, self.version, self._seal = folder, "", seal
        # When a part of an object last came, by its study's UID, and a repeated image, by its key.
        self._in_transit: dict[str, float] = {}
        self._repeated: dict[str, float] = {}
        self._database, self._lock = database, threading.RLock()
        database.row_factory = sqlite3.Row

    def resume(self, version: str) -> None:
        """Carry on from where the last node stopped, with the model that `version` stands for."""
        with self._lock:
            self.version = version
            # The monotonic clock starts again with the machine.
            self._change(f"UPDATE studies SET quiet_since = 0 WHERE NOT {IS_OPEN}")
            # A sender that was cut off gets the whole quiet time to finish.
            self._change(
                f"""UPDATE studies SET quiet_since = ?, retry_at = 0, report_error = ''
                WHERE {IS_OPEN}""",
                time.monotonic(),
            )
            for file in list((self.folder / IMAGES).iterdir()):
                if found := self._rows("SELECT study FROM views WHERE name = ?", file.name):
                    self._tidy(found[0]["study"])
                else:  # It was never acknowledged, or was a copy.
                    file.unlink()
            # What another model examined is examined again, if it is still here to be reported on.
            unreported = f"SELECT key FROM studies WHERE needs_report OR {HAS_PENDING_VIEWS}"
            for view in self._rows(
                f"SELECT name FROM views WHERE version != ? AND study IN ({unreported})", version
            ):
                if self._path(view).exists():
                    self._change("UPDATE views SET pending = 1 WHERE name = ?", view["name"])

    def require_room(self, size: int) -> None:
        if shutil.disk_usage(self.folder).free < size:
            raise OSError(errno.ENOSPC, "the disk is almost full")

    @contextmanager
    def arriving(self, content: bytes) -> Iterator[Path]:
        """Yield the content as a file, and delete it unless it is admitted."""
        with tempfile.TemporaryDirectory(dir=self.folder / SCRATCH) as scratch:
            file = Path(scratch, f"{hashlib.sha256(content).hexdigest()}.dcm")
            file.touch(0o600)
            file.write_bytes(content)
            yield file

    def still_arriving(self, study_uid: str) -> None:
        """Keep a study from counting as quiet, since a volume can take minutes to arrive."""
        self._in_transit[study_uid] = time.monotonic()

    def admit(self, file: Path, identity: ImageIdentity, source: "Source", refusal: str) -> None:
        """Queue an arriving image, unless it waits already or this model has dealt with it.

        With a `refusal`, the file is only the image's header, and it will fail for that reason.
        """
        _flush(file)
        uid, person = source.completed.StudyInstanceUID, sealed_person(identity, self._seal)
        with self._lock, self._database as database:
            file.replace(self.folder / IMAGES / file.name)
            _flush(self.folder / IMAGES)
            known = self._rows("SELECT * FROM views WHERE name = ?", file.name)
            key = known[0]["study"] if known else study_of(database, uid, identity, person)
            if known and (known[0]["pending"] or self._is_dealt_with(known[0])):
                database.execute(
                    "UPDATE studies SET quiet_since = ? WHERE key = ?", (time.monotonic(), key)
                )
                # Its file stays for the quiet time: a new view may follow, and a model need both.
                self._repeated[key] = time.monotonic()
                return
            key, now = key or uuid.uuid4().hex, time.time()
            database.execute(
                "INSERT OR IGNORE INTO studies (key, uid, received, quiet_since) VALUES (?,?,0,0)",
                (key, uid),
            )
            database.execute(
                """UPDATE studies SET received = ?, kept_since = ?, quiet_since = ?, owner = ?,
                personal_details = ?, report_error = '' WHERE key = ?""",
                (
                    *(now, now, time.monotonic(), identity.patient_id or identity.accession or uid),
                    *(msgspec.json.encode(source.personal_details), key),
                ),
            )
            database.execute(
                """INSERT INTO views (name, study, instance, identity, person, refusal)
                VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET pending = 1,
                attempts = 0, person = excluded.person, refusal = excluded.refusal""",
                (
                    *(file.name, key, source.completed.SOPInstanceUID),
                    *(msgspec.json.encode(identity), person, refusal),
                ),
            )

    def take_image(self) -> SpooledImage | None:
        """The next image to examine. A study in which one has broken off waits for the others.

        The attempt is counted first, because the image might take the whole node down.
        """
        with self._lock:
            for row in self._rows(
                """SELECT * FROM views WHERE pending ORDER BY
                study IN (SELECT study FROM views WHERE pending AND attempts), attempts, rowid
                LIMIT 1"""
            ):
                self._change("UPDATE views SET attempts = attempts + 1 WHERE name = ?", row["name"])
                attempts = row["attempts"] + 1
                return SpooledImage(self._path(row), identity_of(row), attempts, row["refusal"])
        return None

    def record(self, image: SpooledImage, examination: Examination) -> None:
        """Keep an image's examination, unless it adds nothing to that of the same instance."""
        with self._lock:
            (view,) = self._rows("SELECT * FROM views WHERE name = ?", image.path.name)
            earlier = self._rows(
                "SELECT * FROM views WHERE study = ? AND instance = ? AND status IS NOT NULL",
                *(view["study"], view["instance"]),
            )
            copy_of = next((e for e in earlier if self._repeats(e, image, examination)), None)
            if copy_of:
                dropped = [] if copy_of["name"] == view["name"] else [view]
            else:
                others = (e for e in earlier if e["name"] != view["name"])
                dropped = [e for e in others if self._is_superseded(e, image, examination)]
            with self._database as database:
                database.execute(
                    """UPDATE views SET pending = 0, attempts = 0, version = ?, status = ?,
                    reason = ?, pixel_digest = ?, record = ? WHERE name = ?""",
                    (self.version, *astuple(examination), view["name"]),
                )
                database.executemany(
                    "DELETE FROM views WHERE name = ?", [(d["name"],) for d in dropped]
                )
                # A view that was examined before may be in a report, which must then do without it.
                if not copy_of or (dropped and view["status"]):
                    database.execute(
                        "UPDATE studies SET needs_report = 1 WHERE key = ?", (view["study"],)
                    )
            if examination.status is not Status.FAILED:
                (self.folder / SET_ASIDE / view["name"]).unlink(missing_ok=True)
            for row in dropped:
                self._delete_file(row)
            self._tidy(view["study"])

    def take_quiet_exam(self, quiet_seconds: float) -> QuietExam | None:
        """An exam whose views have changed, are all examined, and have stopped arriving."""
        since = time.monotonic() - quiet_seconds
        with self._lock:
            self._forget_arrivals(since)
            for (key,) in self._rows(
                f"""SELECT key FROM studies WHERE needs_report AND quiet_since <= ?
                AND NOT {HAS_PENDING_VIEWS} ORDER BY report_attempts, quiet_since""",
                since,
            ):
                studies = studies_of_exam(self._database, key)
                if not any(self._is_awaited(study, since) for study in studies):
                    attempts = studies[0]["report_attempts"] + 1
                    exam = QuietExam([self._spooled(study) for study in studies], attempts)
                    self._change_exam(exam, "report_attempts = ?", attempts)
                    return exam
        return None

    def put_back(self, task: SpooledImage | QuietExam) -> None:
        """Take back the attempt at a task that was interrupted through no fault of its own."""
        if isinstance(task, QuietExam):
            self._change_exam(task, "report_attempts = report_attempts - 1")
        else:
            self._change("UPDATE views SET attempts = attempts - 1 WHERE name = ?", task.path.name)

    def queue_report(self, exam: QuietExam, report: Report) -> None:
        """An image that arrived meanwhile is still pending, and will ask for another report."""
        keys = {study.uid: study.key for study in exam.studies}
        with self._lock, self._database as database:
            for study in exam.studies:
                database.execute("UPDATE results SET is_current = 0 WHERE study = ?", (study.key,))
                database.execute(
                    """UPDATE studies SET needs_report = 0, report_attempts = 0, report_error = '',
                    report_gaps = ?, delivery_warning = '' WHERE key = ?""",
                    ("\n".join(report.gaps), study.key),
                )
            database.executemany(
                """INSERT INTO results (study, sop_class, series, instance, content)
                VALUES (?, ?, ?, ?, ?)""",
                [
                    (keys[r.study_uid], r.sop_class, r.series, r.instance, r.content)
                    for r in report.objects
                ],
            )

    def give_up_report(self, exam: QuietExam, error: str) -> None:
        """Its images stay. It is tried again only at the next start, or when an image comes."""
        changes = "report_error = ?, report_attempts = 0, quiet_since = ?"
        self._change_exam(exam, changes, error, math.inf)

    def next_delivery(self) -> tuple[str, str, dict[int, bytes]] | None:
        """A study's key and UID, and its undelivered results by their numbers, oldest first."""
        undelivered = "FROM results JOIN studies ON study = key WHERE content IS NOT NULL"
        with self._lock:
            for key, uid in self._rows(
                f"SELECT key, uid {undelivered} AND retry_at <= ? ORDER BY retry_at, id LIMIT 1",
                time.monotonic(),
            ):
                rows = self._rows(f"SELECT id, content {undelivered} AND key = ? ORDER BY id", key)
                return key, uid, {row["id"]: row["content"] for row in rows}
        return None

    def delivered(self, key: str, number: int, warning: str = "") -> None:
        with self._lock:
            if warning:
                self._change("UPDATE studies SET delivery_warning = ? WHERE key = ?", warning, key)
            self._change("UPDATE results SET content = NULL WHERE id = ?", number)
            self._tidy(key)

    def postpone_delivery(self, key: str, error: str) -> float:
        """Wait twice as long as last time before delivering this study. Returns the seconds."""
        with self._lock:
            ((attempts,),) = self._rows("SELECT delivery_attempts FROM studies WHERE key = ?", key)
            seconds: int = min(2 ** min(attempts, 10), LONGEST_RETRY_SECONDS)
            self._change(
                """UPDATE studies SET delivery_attempts = delivery_attempts + 1, retry_at = ?,
                delivery_error = ? WHERE key = ?""",
                *(time.monotonic() + seconds, error, key),
            )
        return seconds

    def expire(self, keep_seconds: float) -> int:
        """Forget the old studies that wait for nothing, and return their number.

        One that may be part of a report now being written stays.
        """
        with self._lock:
            keys = self._rows(
                f"""SELECT key FROM studies WHERE kept_since <= ? AND NOT {HAS_PENDING_VIEWS}
                AND NOT {HAS_UNDELIVERED} AND (NOT needs_report OR quiet_since = ?)
                AND owner NOT IN (SELECT owner FROM studies WHERE needs_report AND report_attempts)
                """,
                *(time.time() - keep_seconds, math.inf),
            )
            for (key,) in keys:
                for view in self._rows("SELECT name FROM views WHERE study = ?", key):
                    self._delete_file(view)
            with self._database as database:
                database.executemany("DELETE FROM views WHERE study = ?", keys)
                database.executemany("DELETE FROM results WHERE study = ?", keys)
                database.executemany("DELETE FROM studies WHERE key = ?", keys)
        return len(keys)

    def _forget_arrivals(self, before: float) -> None:
        for uid in [uid for uid, last in self._in_transit.copy().items() if last <= before]:
            del self._in_transit[uid]
        for key in [key for key, last in self._repeated.items() if last <= before]:
            self._tidy(key)
            del self._repeated[key]

    def _is_awaited(self, study: sqlite3.Row, since: float) -> bool:
        """Whether more of a study is expected. One that was given up holds up no other."""
        is_recent = since < study["quiet_since"] < math.inf or study["uid"] in self._in_transit
        pending = self._rows("SELECT 1 FROM views WHERE study = ? AND pending", study["key"])
        return is_recent or bool(pending)

    def _spooled(self, study: sqlite3.Row) -> SpooledStudy:
        key, uid = study["key"], study["uid"]
        views = [
            (
                SpooledImage(self._path(view), identity_of(view)),
                view["record"] if view["version"] == self.version else None,
            )
            for view in self._rows("SELECT * FROM views WHERE study = ? ORDER BY name", key)
        ]
        replaces = [
            ResultObject(uid, result["sop_class"], result["series"], result["instance"])
            for result in self._rows("SELECT * FROM results WHERE study = ? AND is_current", key)
        ]
        details = msgspec.json.decode(study["personal_details"] or "{}")
        return SpooledStudy(key, uid, details, views, replaces)

    def _is_dealt_with(self, view: sqlite3.Row) -> bool:
        """Whether the same image, sent again, could add nothing to its study's report."""
        is_current = view["version"] == self.version and view["status"] != Status.FAILED
        return is_current and not self._has_gaps(view["study"])

    def _has_gaps(self, key: str) -> bool:
        return bool(self._rows("SELECT 1 FROM studies WHERE key = ? AND report_gaps != ''", key))

    def _repeats(self, earlier: sqlite3.Row, image: SpooledImage, new: Examination) -> bool:
        """Whether the image is the earlier one again: in another encoding, say, or damaged."""
        if earlier["version"] != self.version:
            return False
        if new.status is Status.FAILED:
            return not identity_of(earlier).contradictions(image.identity)
        known = earlier["status"], earlier["pixel_digest"], identity_of(earlier)
        is_same = known == (new.status, new.pixel_digest, image.identity)
        return is_same and not self._has_gaps(earlier["study"])

    def _is_superseded(self, earlier: sqlite3.Row, image: SpooledImage, new: Examination) -> bool:
        """By a sound copy, or by the same pixels under a corrected header.

        Anything else under the same UID stays, so that the report tells of the clash.
        """
        if earlier["status"] == Status.FAILED or earlier["version"] != self.version:
            return not identity_of(earlier).contradictions(image.identity)
        return new.status is not Status.FAILED and earlier["pixel_digest"] == new.pixel_digest

    def _tidy(self, key: str) -> None:
        """Set a study's failed images aside and, once nothing is left to do, delete the rest.

        A refused view's file is only a header, and is of no use in finding a fault.
        """
        is_open = self._rows(f"SELECT 1 FROM studies WHERE key = ? AND {IS_OPEN}", key)
        if not is_open:
            self._change(
                """UPDATE studies SET personal_details = NULL, delivery_attempts = 0,
                delivery_error = '', retry_at = 0 WHERE key = ?""",
                key,
            )
        for view in self._rows(
            """SELECT name, status = ? AND refusal = '' AS is_kept FROM views
            WHERE study = ? AND NOT pending AND (is_kept OR ?)""",
            *(Status.FAILED, key, not is_open),
        ):
            file = self._path(view)
            if view["is_kept"] and file.exists():
                file.replace(self.folder / SET_ASIDE / file.name)
            elif not is_open:
                file.unlink(missing_ok=True)

    def _delete_file(self, view: sqlite3.Row) -> None:
        for place in (IMAGES, SET_ASIDE):
            (self.folder / place / view["name"]).unlink(missing_ok=True)

    def _path(self, view: sqlite3.Row) -> Path:
        return self.folder / IMAGES / str(view["name"])

    def _rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        return self._database.execute(query, values).fetchall()

    def _change(self, statement: str, *values: object) -> None:
        with self._lock, self._database as database:
            database.execute(statement, values)

    def _change_exam(self, exam: QuietExam, changes: str, *values: object) -> None:
        with self._lock, self._database as database:
            rows = [(*values, study.key) for study in exam.studies]
            database.executemany(f"UPDATE studies SET {changes} WHERE key = ?", rows)


def _flush(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
