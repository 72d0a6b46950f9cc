"""`run.json`: a run's options, versions and files, from which it can be repeated.

Its paths count from its own folder, like those of a table, so a project can move as a whole.
"""

import importlib
import logging
import os
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, get_type_hints
from urllib.parse import quote, unquote

import msgspec

from mammo_retina import __version__
from mammo_retina.atomic import next_free, write_json
from mammo_retina.datasets.exams import is_table
from mammo_retina.digests import file_digest
from mammo_retina.errors import InputError
from mammo_retina.model_files.bundled import DETECTOR_ONNX, DETECTOR_SNAPSHOT
from mammo_retina.options.checking import checked
from mammo_retina.workflows.models import IN_MEMORY, is_users

log = logging.getLogger(__name__)

RUN_RECORD = "run.json"
FORMAT_VERSION = 1
# `repeat` calls `workflows.NAME.NAME(options)` for each of these.
REPEATABLE = (
    *("predict", "evaluate", "train", "cross-validate", "adapt", "split"),
    *("segment-train", "segment-evaluate", "audit", "study", "debug", "export"),
)

_BUNDLED = "bundled"
_PACKAGES = (
    *("numpy", "scipy", "scikit-learn", "opencv-python", "pydicom"),
    *("onnxruntime", "tensorflow", "keras"),
)
_OUTPUT_FOLDERS = ("output_dir", "snapshot_path")
# A record may come from someone else, so it must not delete files or send images anywhere.
_NOT_REPEATED = ("overwrite", "save_path", "tensorboard_dir", "cache_dir", "scheduler")


@dataclass(frozen=True)
class RunRecord:
    """`digests` has the SHA-256 of each table and model. `facts` is what else the run knew."""

    format_version: int
    command: str
    options: dict[str, Any]
    versions: dict[str, str]
    digests: dict[str, str]
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Repetition:
    """`result` is what the command's workflow returned."""

    command: str
    output_dir: Path
    result: Any


def describe_run(
    folder: Path,
    command: str,
    options: Any,
    *,
    inputs: Iterable[Path] = (),
    facts: Mapping[str, Any] | None = None,
) -> RunRecord:
    """Every file that the options name gets a digest, and so do further `inputs`."""
    files = dict.fromkeys([*_named_files(options), *inputs])
    return RunRecord(
        FORMAT_VERSION,
        command,
        msgspec.to_builtins(options, enc_hook=lambda path: _name(path, folder)),
        _versions(),
        {_name(file, folder): file_digest(file) for file in files if file.is_file()},
        dict(facts or {}),
    )


def write_run_record(
    folder: Path,
    command: str,
    options: Any,
    *,
    inputs: Iterable[Path] = (),
    facts: Mapping[str, Any] | None = None,
) -> None:
    record = describe_run(folder, command, options, inputs=inputs, facts=facts)
    write_json(folder / RUN_RECORD, record)


def read_run_record(file: Path) -> RunRecord:
    try:
        record = msgspec.json.decode(file.read_bytes(), type=RunRecord)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{file} is no run record: {error}") from error
    if record.format_version > FORMAT_VERSION:
        raise InputError(f"{file} was written by a later release of mammo-retina")
    return record


def recorded_model(record: RunRecord, folder: Path) -> tuple[Path, str | None]:
    """The model that a run named, and the digest that its file had."""
    name = record.options.get("model") or _BUNDLED
    file = _name(DETECTOR_ONNX, Path()) if name == _BUNDLED else name
    return _path(name, folder), record.digests.get(file)


def repeat(file: Path, output_dir: Path | None = None, code: Sequence[Path] = ()) -> Repetition:
    """Run again what a record describes, by default into a new folder beside the record's.

    A model in a Python file runs only if it is among the `code` that the user has named now.
    """
    file = file / RUN_RECORD if file.is_dir() else file
    record, folder = read_run_record(file), file.parent
    if record.command not in REPEATABLE:
        raise InputError(f"{file} records '{record.command}', which cannot be repeated")
    _check_digests(record, file)
    now = _versions()
    for package, then in record.versions.items():
        if now.get(package) != then:
            log.warning("the run had %s %s, and this is %s", package, then, now.get(package))

    name = record.command.replace("-", "_")
    workflow = getattr(importlib.import_module(f"mammo_retina.workflows.{name}"), name)
    kind = next(iter(get_type_hints(workflow).values()))
    kept = {key: value for key, value in record.options.items() if key not in _NOT_REPEATED}
    if unknown := kept.keys() - {one.name for one in fields(kind)}:
        raise InputError(f"{file} has options that {record.command} lacks: {', '.join(unknown)}")
    try:
        options = checked(kind, kept, lambda text: _path(os.fspath(text), folder))
    except (InputError, TypeError) as error:
        raise InputError(f"{file}: {error}") from error
    _refuse_unnamed_code(options, code, file)
    output_dir = output_dir or next_free(Path(f"{folder.resolve()}.repeat"))
    options = replace(options, **{k: output_dir for k in _OUTPUT_FOLDERS if hasattr(options, k)})
    return Repetition(record.command, output_dir, workflow(options))


def _named_files(options: Any) -> Iterator[Path]:
    """The tables, models and settings among the options. Images get no digest."""
    has_results = any(getattr(options, name, None) for name in ("detections", "scores"))
    if getattr(options, "model", _BUNDLED) is None and not has_results:
        yield DETECTOR_ONNX
    for name, path in _paths_in(options):
        if str(path) == _BUNDLED:
            yield DETECTOR_SNAPSHOT if name in ("weights", "encoder") else DETECTOR_ONNX
        elif name not in (*_OUTPUT_FOLDERS, *_NOT_REPEATED) and (name != "paths" or is_table(path)):
            yield path


def _paths_in(options: Any) -> Iterator[tuple[str, Path]]:
    for name, value in vars(options).items():
        values = value.values() if isinstance(value, dict) else value
        for one in values if isinstance(value, tuple | dict) else [value]:
            if isinstance(one, Path):
                yield name, one


def _refuse_unnamed_code(options: Any, code: Sequence[Path], record: Path) -> None:
    named = {file.resolve() for file in code}
    for path in (path for _, path in _paths_in(options) if is_users(path)):
        if path.is_relative_to(IN_MEMORY):
            raise InputError(f"{record} cannot be repeated: {path.name} was an object in Python")
        if path.resolve() not in named:
            raise InputError(
                f"{record} would run the code in {path}. If you trust it, name it with --model"
            )


def _check_digests(record: RunRecord, file: Path) -> None:
    problems = []
    for name, digest in record.digests.items():
        path = _path(name, file.parent)
        if not path.is_file():
            problems.append(f"{path} is missing")
        elif file_digest(path) != digest:
            problems.append(f"{path} has changed")
    if problems:
        raise InputError("\n  ".join([f"{file} cannot be repeated, since", *problems]))


def _name(path: Path, folder: Path) -> str:
    """A bundled file has the same name wherever the package is installed."""
    if str(path) == _BUNDLED or path.is_relative_to(IN_MEMORY):
        return path.as_posix()
    if path.parent == DETECTOR_ONNX.parent:
        return f"{_BUNDLED}:{path.name}"
    # As in a URL, since JSON cannot hold a name that is not UTF-8.
    relative = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
    return quote(Path(relative).as_posix(), safe="/ ", errors="surrogateescape")


def _path(name: str, folder: Path) -> Path:
    if name.startswith(f"{_BUNDLED}:"):
        return DETECTOR_ONNX.with_name(name.removeprefix(f"{_BUNDLED}:"))
    if name == _BUNDLED or Path(name).is_relative_to(IN_MEMORY):
        return Path(name)
    return Path(os.path.normpath(folder.resolve() / unquote(name, errors="surrogateescape")))


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "mammo-retina": __version__}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
