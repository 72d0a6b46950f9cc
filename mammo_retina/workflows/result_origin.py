"""Which model made saved results, so that the patients it has seen can be set apart."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mammo_retina.datasets.results import DETECTIONS, IMAGES, RESULT_TABLES
from mammo_retina.datasets.table import PathResolver, read_table
from mammo_retina.digests import file_digest, has_digest
from mammo_retina.domain.exam import Identified
from mammo_retina.errors import InputError
from mammo_retina.model_files.seen import Exposure, SeenRecord, first_release_seen, read_seen
from mammo_retina.workflows.models import BUNDLED, is_model, is_users, model_file
from mammo_retina.workflows.run_record import RUN_RECORD, RunRecord, read_run_record, recorded_model

# The digest of the model that release 0.1 bundled. That release wrote no `run.json`.
_FIRST_DETECTOR = "5abc9f9f597d160d005e274553344bf74f094fe4ac423f5a1b3537b7bbbfef82"


@dataclass(frozen=True)
class Origin:
    """What is known of the model behind some results. For another tool's, that is nothing.

    Attributes:
        digest: That of the model's file.
        seen: The model's own record of its patients.
        stated: The exposures that an evaluation listed with its results, if it did.
        missing: One of our models made the results, but is not at hand to say whom it has seen.
        stated_without_key: That evaluation could not check the patients' IDs.
    """

    digest: str | None = None
    seen: SeenRecord = field(default_factory=SeenRecord)
    stated: Mapping[Path, Exposure] | None = None
    missing: bool = False
    stated_without_key: bool = False

    @property
    def ids_unchecked(self) -> bool:
        return self.stated_without_key or self.seen.lacks_key

    @classmethod
    def of_model(cls, model: Path | None, digest: str | None) -> "Origin":
        """For a run of the model that the user named so, whose file then had this digest."""
        if is_users(model):
            return cls()
        if digest and has_digest(file := model_file(model), digest):
            return cls(digest, read_seen(file))
        return cls(digest, missing=True)

    def with_model(self, model: Path, table: Path) -> "Origin":
        """Take the user's word for the model, and check it wherever there is a digest."""
        if is_users(model) or not (self.digest or self.missing):
            raise InputError(f"give either {model} or {table}, and the other with --compare")
        if model == BUNDLED and self.digest in (None, _FIRST_DETECTOR):
            return Origin(_FIRST_DETECTOR, first_release_seen())
        file = model_file(model)
        seen, digest = read_seen(file), file_digest(file)
        if self.digest not in (None, digest):
            raise InputError(
                f"{model} is not the file that made {table}; to score it too, use --compare"
            )
        return Origin(digest, seen)

    def seen_among(self, images: Sequence[Identified]) -> dict[Path, Exposure] | None:
        """The images of the patients that the model has seen, or None if that is not known."""
        if not self.seen:
            return None if self.stated is None else dict(self.stated)
        return {**(self.stated or {}), **self.seen.seen_among(images)}


def origin_of(table: Path, record: RunRecord | None) -> Origin:
    """For a table that one of our runs wrote. `record` is the `run.json` beside it, if any."""
    if record and record.command == "predict":
        return Origin.of_model(*recorded_model(record, table.parent))
    facts = record.facts if record else {}
    digest, missing = facts.get("model_digest"), bool(facts.get("model_missing"))
    if digest == _FIRST_DETECTOR:
        return Origin(digest, first_release_seen())
    stated = _stated_exposures(table.with_name(IMAGES))
    without_key = bool(facts.get("ids_unchecked"))
    return Origin(digest, stated=stated, missing=missing, stated_without_key=without_key)


def origin_of_lone_table(table: Path) -> Origin:
    """For a table without an `images.csv` of its run: release 0.1's, or another tool's."""
    if table.name not in RESULT_TABLES:
        return Origin()
    if table.name == DETECTIONS and not table.with_name(IMAGES).exists():
        if table.with_name(".journal").is_file():
            # Most likely the bundled model made it, or one that was trained from that.
            return Origin(None, first_release_seen(), missing=True)
        with suppress(OSError, ValueError, KeyError, TypeError):
            metrics = json.loads(table.with_name("metrics.json").read_bytes())
            if "cohort" not in metrics and metrics["scored"] == "the bundled model":
                return Origin(_FIRST_DETECTOR, first_release_seen())
            if "cohort" not in metrics and is_model(Path(metrics["scored"])):
                return Origin(missing=True)
    with suppress(InputError):
        record = read_run_record(table.with_name(RUN_RECORD))
        # Scoring the table in its own folder has replaced 0.1's metrics.json by a record.
        if has_digest(table, record.digests.get(table.name, "")):
            digest = record.facts.get("model_digest")
            if digest == _FIRST_DETECTOR:
                return Origin(digest, first_release_seen())
            return Origin(digest, missing=bool(digest or record.facts.get("model_missing")))
        if record.command == "predict":  # Its table was changed, and may still be that model's.
            return replace(origin_of(table, record), missing=True)
    return Origin()


def _stated_exposures(images: Path) -> dict[Path, Exposure] | None:
    rows = read_table(images, ("path",)).rows if images.is_file() else []
    if not any(row["seen"] for row in rows):
        return None
    resolve, seen = PathResolver(images), (Exposure.TRAINING, Exposure.VALIDATION)
    return {resolve(row["path"]): Exposure(row["seen"]) for row in rows if row["seen"] in seen}
