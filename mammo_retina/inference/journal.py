"""The exams that a run has finished, so that an interrupted run can go on."""

import json
import os
from collections.abc import KeysView
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mammo_retina import __version__
from mammo_retina.digests import digest_of
from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.result import ExamResult


@dataclass(frozen=True)
class FinishedExam:
    """An exam's result, the files written for it, and the images whose output failed, with why."""

    result: ExamResult
    files: tuple[Path, ...] = ()
    output_errors: tuple[tuple[Path, str], ...] = ()
    # Images that DICOM output cannot refer to.
    not_dicom: int = 0


class Journal:
    """A file whose first line describes the run, followed by a line for each exam.

    Only each line's place is held in memory.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[str, int] = {}
        self.run, self._end = "", 0
        if not path.exists():
            return
        with path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n"):  # A kill can leave half a line.
                    break
                key = line.partition(b" ")[0].strip().decode(errors="replace")
                if self._end:
                    self._offsets[key] = self._end
                else:
                    self.run = key
                self._end += len(line)

    @classmethod
    def start(cls, path: Path, run: str) -> "Journal":
        path.write_text(f"{run}\n")
        return cls(path)

    def keys(self) -> KeysView[str]:
        return self._offsets.keys()

    def get(self, key: str) -> FinishedExam | None:
        if key not in self._offsets:
            return None
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            entry = file.readline().partition(b" ")[2]
        try:
            return msgspec.convert(json.loads(entry), FinishedExam, dec_hook=lambda _, p: Path(p))
        except ValueError:  # A power cut can damage a line. The exam is then analysed again.
            return None

    def add(self, key: str, finished: FinishedExam) -> None:
        # Unlike msgspec, `json` keeps file names that are not UTF-8.
        line = f"{key} {json.dumps(msgspec.to_builtins(finished, enc_hook=os.fspath))}\n".encode()
        with self._path.open("r+b") as file:
            file.seek(self._end)
            file.write(line)
            file.truncate()
        self._offsets[key], self._end = self._end, self._end + len(line)


def exam_key(exam: Exam[Identified], predictor_digest: str) -> str:
    """Changes with the release, the model, its options, and the exam's files and identities."""
    files = [(str(image.path), image.identity, _version(image.path)) for image in exam.images]
    return digest_of((__version__, predictor_digest, files, str(exam.stray)))[:32]


def _version(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
