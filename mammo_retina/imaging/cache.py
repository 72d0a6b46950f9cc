"""Prepared images on disk, so that training decodes each file once and memory stays flat.

They are pictures of patients. Unless the user names a folder for them, they are kept in a file
without a name, which the system frees when the process ends, however it ends.
"""

import io
import logging
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import IO

import numpy as np
import platformdirs

from mammo_retina.atomic import PARTIAL_PREFIX, replacing
from mammo_retina.digests import digest_of
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.errors import InputError
from mammo_retina.imaging.preparation import Preparation, PreparedImage, prepare
from mammo_retina.imaging.reading import read_mammogram
from mammo_retina.imaging.transform import Transform
from mammo_retina.prefetch import prefetch, usable_cores
from mammo_retina.progress import with_progress

log = logging.getLogger(__name__)

# Raise this when reading or preparing comes to give other pixels for the same file.
REVISION = 4


@dataclass(frozen=True)
class FolderStore:
    """Entries appear whole or not at all, so several runs can share one folder."""

    folder: Path

    def __contains__(self, key: str) -> bool:
        return self._file(key).exists()

    def __getitem__(self, key: str) -> bytes:
        return self._file(key).read_bytes()

    def __setitem__(self, key: str, content: bytes) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self._file(key)) as scratch:
            scratch.touch(mode=0o600)
            scratch.write_bytes(content)

    def _file(self, key: str) -> Path:
        return self.folder / f"prepared-{key}.npz"


class UnnamedStore:
    """Entries one after another in an open file. Several threads may use it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()
        self._extents: dict[str, tuple[int, int]] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._extents

    def __getitem__(self, key: str) -> bytes:
        start, length = self._extents[key]
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)

    def __setitem__(self, key: str, content: bytes) -> None:
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._extents[key] = start, self._file.write(content)


Store = FolderStore | UnnamedStore


@contextmanager
def open_store(folder: Path | None) -> Iterator[Store]:
    """The folder that `--cache-dir` or MAMMO_RETINA_CACHE names, or else one for this run alone."""
    if named := folder or os.environ.get("MAMMO_RETINA_CACHE"):
        yield FolderStore(Path(named))
        return
    # The temporary folder is often held in memory, and the user's cache folder is not.
    disk = platformdirs.user_cache_path("mammo-retina")
    disk.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove_leftovers(disk)
    with tempfile.TemporaryFile(dir=disk) as file:
        yield UnnamedStore(file)


@dataclass(frozen=True)
class PreparedCache:
    store: Store
    preparation: Preparation

    def load(self, image: Path) -> PreparedImage:
        with np.load(io.BytesIO(self.store[self.ensure(image)])) as entry:
            return PreparedImage(
                entry["pixels"], Transform(*entry["transform"].tolist()), float(entry["air"])
            )

    def ensure(self, image: Path) -> str:
        """Prepare an image unless that has been done, and return the key of its entry."""
        status = image.stat()
        facts = (REVISION, image.absolute(), status.st_size, status.st_mtime_ns, self.preparation)
        key = digest_of(facts)[:32]
        if key not in self.store:
            prepared = prepare(read_mammogram(image), self.preparation)
            entry = io.BytesIO()
            np.savez(
                entry,
                pixels=prepared.pixels.astype(np.float16),
                transform=astuple(prepared.transform),
                air=prepared.air,
            )
            self.store[key] = entry.getvalue()
        return key


def fill_cache(cache: PreparedCache, images: Sequence[AnnotatedImage]) -> None:
    """Decode every image once, so that a broken one stops the run now and not hours in."""

    def problem(image: AnnotatedImage) -> str | None:
        try:
            cache.ensure(image.path)
        except InputError as error:
            return f"  line {image.line}: {error}"
        return None

    results = prefetch(problem, images, workers=min(usable_cores(), 8))
    if problems := list(filter(None, with_progress(results, "preparing", len(images)))):
        raise InputError("\n".join([f"{len(problems)} image(s) cannot be read", *problems]))


def _remove_leftovers(folder: Path) -> None:
    """Release 0.1 kept every prepared image here unasked, under names that no other file has."""
    name = "[0-9a-f]" * 32 + ".npz"
    if leftovers := [*folder.glob(name), *folder.glob(PARTIAL_PREFIX + name)]:
        log.info("removing %d prepared images that earlier runs left in %s", len(leftovers), folder)
    for file in leftovers:
        file.unlink(missing_ok=True)
