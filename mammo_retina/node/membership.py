"""The spool's side of `domain.grouping`: the study that an image joins, and the study's exam.

A row of `studies` is one DICOM study of one woman. Which rows make an exam is decided anew for each
report, so it does not depend on the order in which their images came.
"""

import sqlite3
from dataclasses import replace

import msgspec

from mammo_retina.domain.grouping import exam_places, joins_exam
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.person import Person


def identity_of(view: sqlite3.Row) -> ImageIdentity:
    return msgspec.json.decode(view["identity"], type=ImageIdentity)


def sealed_person(identity: ImageIdentity, seal: bytes) -> bytes:
    return msgspec.json.encode(identity.person.sealed(seal))


def study_of(database: sqlite3.Connection, uid: str, identity: ImageIdentity, person: bytes) -> str:
    """The key of the only study with this UID that an image fits, or else nothing."""
    arriving = _with_person(identity, person)
    rows = database.execute("SELECT key FROM studies WHERE uid = ?", (uid,)).fetchall()
    fitting = [key for (key,) in rows if joins_exam(arriving, _identities(database, key))]
    return str(fitting[0]) if len(fitting) == 1 else ""


def studies_of_exam(database: sqlite3.Connection, key: str) -> list[sqlite3.Row]:
    """This study, followed by the others of its exam."""
    studies = database.execute(
        """SELECT * FROM studies WHERE owner = (SELECT owner FROM studies WHERE key = ?)
        ORDER BY key != ?, uid""",
        (key, key),
    ).fetchall()
    owned = [(study, known) for study in studies for known in _identities(database, study["key"])]
    _, *others = exam_places([known for _, known in owned])
    strangers = {owned[place][0]["key"] for exam in others for place in exam} - {key}
    return [study for study in studies if study["key"] not in strangers]


def _identities(database: sqlite3.Connection, key: str) -> list[ImageIdentity]:
    views = database.execute("SELECT DISTINCT identity, person FROM views WHERE study = ?", (key,))
    return [_with_person(identity_of(view), view["person"]) for view in views.fetchall()]


def _with_person(identity: ImageIdentity, sealed: bytes) -> ImageIdentity:
    return replace(identity, person=Person.from_sealed(msgspec.json.decode(sealed)))
