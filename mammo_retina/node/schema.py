"""The spool's tables, and the steps that bring an earlier release's up to date.

All the node's SQL must run on SQLite 3.34, which Red Hat Enterprise Linux 9 ships.
"""

import sqlite3

DATABASE, IMAGES, SET_ASIDE, SCRATCH = "spool.sqlite", "images", "failed", "scratch"

# Conditions on a row of `studies`.
HAS_PENDING_VIEWS = "EXISTS (SELECT 1 FROM views WHERE study = key AND pending)"
HAS_UNDELIVERED = "EXISTS (SELECT 1 FROM results WHERE study = key AND content IS NOT NULL)"
IS_OPEN = f"(needs_report OR {HAS_PENDING_VIEWS} OR {HAS_UNDELIVERED})"

_FIRST_TABLES = """
CREATE TABLE IF NOT EXISTS studies (
    key TEXT PRIMARY KEY,
    uid TEXT NOT NULL,
    received REAL NOT NULL,                -- of its last image, as a Unix time
    quiet_since REAL NOT NULL,             -- the same, on the monotonic clock
    personal_details BLOB,                 -- kept only until its results are delivered
    needs_report INTEGER NOT NULL DEFAULT 0,
    report_attempts INTEGER NOT NULL DEFAULT 0,
    report_error TEXT NOT NULL DEFAULT '', -- why its report could not be written
    report_gaps TEXT NOT NULL DEFAULT '',  -- why its report lacks a view, line by line
    delivery_attempts INTEGER NOT NULL DEFAULT 0,
    delivery_error TEXT NOT NULL DEFAULT '',
    retry_at REAL NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS views (
    name TEXT PRIMARY KEY,                 -- of its file: the digest of what was received
    study TEXT NOT NULL,
    instance TEXT NOT NULL,
    identity BLOB NOT NULL,
    pending INTEGER NOT NULL DEFAULT 1,
    attempts INTEGER NOT NULL DEFAULT 0,
    version TEXT,                          -- of the model and program that examined it
    status TEXT,
    reason TEXT,
    pixel_digest TEXT,
    record BLOB
);
CREATE TABLE IF NOT EXISTS results (
    id INTEGER PRIMARY KEY,
    study TEXT NOT NULL,
    sop_class TEXT NOT NULL,
    series TEXT NOT NULL,
    instance TEXT NOT NULL,
    is_current INTEGER NOT NULL DEFAULT 1,
    content BLOB                           -- kept only until it is delivered
);
CREATE INDEX IF NOT EXISTS views_by_study ON views (study);
CREATE INDEX IF NOT EXISTS results_by_study ON results (study);
CREATE INDEX IF NOT EXISTS pending_views ON views (attempts) WHERE pending;
CREATE INDEX IF NOT EXISTS unreported_studies ON studies (quiet_since) WHERE needs_report;
CREATE INDEX IF NOT EXISTS undelivered_results ON results (id) WHERE content IS NOT NULL;
"""
# The first records held a header's descriptions, and no later release can use them.
_EXAMS_AND_EXPIRY = """
ALTER TABLE studies ADD owner TEXT NOT NULL DEFAULT '';  -- shared by all that can be one exam
ALTER TABLE studies ADD kept_since REAL NOT NULL DEFAULT 0;  -- a Unix time, for --keep-days
ALTER TABLE studies ADD delivery_warning TEXT NOT NULL DEFAULT '';
ALTER TABLE views ADD person BLOB NOT NULL DEFAULT '["",""]';  -- name and birth date, sealed
ALTER TABLE views ADD refusal TEXT NOT NULL DEFAULT '';  -- why its file is only a header
CREATE INDEX studies_by_uid ON studies (uid);
CREATE INDEX studies_by_owner ON studies (owner);
UPDATE studies SET owner = uid, kept_since = strftime('%s', 'now');
UPDATE views SET record = NULL, version = '' WHERE version IS NOT NULL;
"""
_STEPS = (_FIRST_TABLES, _EXAMS_AND_EXPIRY)


def bring_up_to_date(database: sqlite3.Connection) -> None:
    """Take each step that the database lacks, whole or not at all."""
    ((taken,),) = database.execute("PRAGMA user_version").fetchall()
    if taken > len(_STEPS):
        raise sqlite3.DatabaseError("a later release of mammo-retina wrote it")
    for number, step in enumerate(_STEPS[taken:], start=taken + 1):
        database.executescript(f"BEGIN; {step} PRAGMA user_version = {number}; COMMIT;")
