"""Getting hold of a user's model: by running her Python file, or as an object."""

import hashlib
import os
import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

from mammo_retina.digests import digest_of, file_digest
from mammo_retina.errors import InputError


@dataclass(frozen=True)
class UserCode:
    """A module or another object with `score_image` or `score_exam`.

    `digest` changes with its code and its weights, so that results are resumed only without a
    change.
    """

    name: str
    digest: str
    target: Any = field(compare=False, repr=False)
    source: Path = field(compare=False, repr=False)

    @classmethod
    def from_file(cls, file: Path) -> "UserCode":
        """Run the file as `import` would. It can import the modules beside it."""
        source = file.read_bytes()
        digest = hashlib.sha256(source).hexdigest()
        module = ModuleType(f"mammo_retina_model_{digest:.12}")
        module.__file__ = str(file)
        sys.modules[module.__name__] = module
        if str(file.parent) not in sys.path:
            sys.path.insert(0, str(file.parent))
        try:
            # From the bytes that were digested: a cached .pyc can miss a quick edit.
            exec(compile(source, file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{file} cannot be loaded: {_cause(error, file)}") from error
        return cls(file.name, _with_weights(digest, module), module, file)

    @classmethod
    def from_object(cls, target: object) -> "UserCode":
        import cloudpickle

        module = target if isinstance(target, ModuleType) else sys.modules[type(target).__module__]
        source = Path(getattr(module, "__file__", None) or "")
        try:
            # A pickle holds an object's state, but only the name of an importable class.
            digest = hashlib.sha256(cloudpickle.dumps(target)).hexdigest()
            digest = digest_of((digest, source.is_file() and file_digest(source)))
        except Exception:  # Its state cannot be told, so its results are never resumed.
            digest = digest_of(uuid.uuid4())
        name = getattr(target, "__name__", type(target).__name__)
        return cls(name, _with_weights(digest, target), target, source)

    def cause(self, error: BaseException) -> str:
        return _cause(error, self.source)


def _cause(error: BaseException, source: Path) -> str:
    """An error on one line, with the last line of the user's source that ran."""
    if isinstance(error, InputError):
        return str(error)
    lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == str(source)]
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{cause} (line {lines[-1]})" if lines else cause


def _with_weights(digest: str, target: object) -> str:
    """Add the files that the model names as its `weights`, if it does."""
    named = getattr(target, "weights", ())
    files = [
        Path(file)
        for file in (named if isinstance(named, list | tuple) else [named])
        if isinstance(file, str | os.PathLike) and os.path.isfile(file)
    ]
    return digest_of((digest, *map(file_digest, files))) if files else digest
