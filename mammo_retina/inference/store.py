"""The one store of a model's results, by exam. Runs resume from it, and tables come from it."""

import json
from collections.abc import Iterator, KeysView
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mammo_retina.datasets.table import PathResolver, relative_path
from mammo_retina.digests import digest_of
from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.result import ExamResult
from mammo_retina.imaging.inspection import Inspection

# The folder, within one of results, that holds a store for each model.
STORES = ".results"


@dataclass(frozen=True)
class StoredExam:
    """An exam's result, and what was written for it.

    Attributes:
        outputs: A digest of the options that decided its `files` and `inspections`.
        output_errors: The analysed images for which some output failed, each with the cause.
        not_dicom: How many of its images DICOM output cannot refer to.
    """

    result: ExamResult
    outputs: str = ""
    files: tuple[Path, ...] = ()
    output_errors: tuple[tuple[Path, str], ...] = ()
    not_dicom: int = 0
    inspections: tuple[tuple[Path, Inspection], ...] = ()


class ResultStore:
    """A file with a line for each exam: its key, and its `StoredExam` as JSON.

    Only each line's place is held in memory. Later releases must read these files.

    Args:
        file: The store, which need not exist yet.
        folder: That of the run's tables. Paths count from it, so that a project can move.
    """

    def __init__(self, file: Path, folder: Path) -> None:
        self.file, self._table = file, folder / "table"
        self._offsets: dict[str, int] = {}
        self._end = 0
        if file.exists():
            with file.open("rb") as lines:
                for line in (line for line in lines if line.endswith(b"\n")):  # A kill cuts one.
                    self._offsets[line.partition(b" ")[0].decode(errors="replace")] = self._end
                    self._end += len(line)

    @classmethod
    def of_model(cls, digest: str, folder: Path, place: Path | None = None) -> "ResultStore":
        """A model's store in a folder of results or, while it is written elsewhere, in `place`."""
        return cls((place or folder) / STORES / f"{digest:.16}.jsonl", folder)

    def key(self, exam: Exam[Identified]) -> str:
        """Changes with the exam's paths and identities. Its results tell if the files changed."""
        images = [(self._name(i.path), replace(i.identity, name_stem="")) for i in exam.images]
        return digest_of((images, exam.stray and self._name(exam.stray)))[:32]

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def keys(self) -> KeysView[str]:
        return self._offsets.keys()

    def __iter__(self) -> Iterator[StoredExam]:
        resolve = PathResolver(self._table)
        return filter(None, (self._read(key, resolve) for key in self._offsets))

    def get(self, key: str) -> StoredExam | None:
        return self._read(key, PathResolver(self._table)) if key in self else None

    def add(self, key: str, stored: StoredExam) -> None:
        # Unlike msgspec, `json` keeps file names that are not UTF-8.
        line = f"{key} {json.dumps(msgspec.to_builtins(stored, enc_hook=self._name))}\n".encode()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("ab") as file:
            file.truncate(self._end)
            file.write(line)
        self._offsets[key], self._end = self._end, self._end + len(line)

    def _name(self, path: Path) -> str:
        return relative_path(path, self._table)

    def _read(self, key: str, resolve: PathResolver) -> StoredExam | None:
        with self.file.open("rb") as file:
            file.seek(self._offsets[key])
            entry = file.readline().partition(b" ")[2]
        try:
            return msgspec.convert(json.loads(entry), StoredExam, dec_hook=lambda _, p: resolve(p))
        except ValueError:  # A power cut can damage a line. The exam is then analysed again.
            return None
