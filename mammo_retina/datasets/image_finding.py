"""Finding the annotated image that a table's row names by its path, name or instance UID."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from mammo_retina.datasets.exam_finding import NoJoinError
from mammo_retina.datasets.exporting.names import export_id, export_id_in
from mammo_retina.datasets.table import PathResolver
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.errors import InputError, some_of
from mammo_retina.imaging.reading import read_header

Index = dict[str, list[AnnotatedImage]]


class ImageFinder:
    """Each index is built when a row first needs it, so only a UID causes headers to be read."""

    def __init__(self, table: Path, images: Sequence[AnnotatedImage]) -> None:
        self._images, self._resolve = images, PathResolver(table)
        self._endings: dict[int, Index] = {}

    def find(self, file: str, uid: str) -> AnnotatedImage | None:
        """The image, if it is annotated. Raises `NoJoinError` if the row could mean several."""
        found = self._named(file) if file else []
        if len(found) != 1 and uid:
            found = self._by_uid.get(uid, found)
        if len(found) > 1:
            raise NoJoinError(f"{file or uid} could be {some_of([str(i.path) for i in found])}")
        return found[0] if found else None

    def _named(self, cell: str) -> list[AnnotatedImage]:
        """A path counts from its table's folder. If no file is there, it may be a path's end."""
        written = cell.replace("\\", "/").removeprefix("./")
        name = written.rpartition("/")[2]
        if exported := export_id_in(name):
            return self._exported.get(exported) or self._originals.get(exported, [])
        path = self._resolve(cell)
        if image := self._by_path.get(path):
            return [image]
        if os.path.lexists(path):
            return []
        return self._by_ending(written.count("/") + 1).get(written, [])

    @cached_property
    def _by_path(self) -> dict[Path, AnnotatedImage]:
        return {image.path: image for image in self._images}

    @cached_property
    def _exported(self) -> Index:
        return self._index(lambda image: [export_id_in(image.path.name)])

    @cached_property
    def _originals(self) -> Index:
        return self._index(lambda image: [export_id(image.path)])

    @cached_property
    def _by_uid(self) -> Index:
        return self._index(lambda image: [image.columns.get("sop_instance_uid") or _uid(image)])

    def _by_ending(self, depth: int) -> Index:
        """Images by the last `depth` parts of their paths, with and without the suffix."""

        def endings(image: AnnotatedImage) -> set[str]:
            ending = "/".join(image.path.parts[-depth:])
            return {ending, os.path.splitext(ending)[0]}

        if depth not in self._endings:
            self._endings[depth] = self._index(endings)
        return self._endings[depth]

    def _index(self, keys_of: Callable[[AnnotatedImage], Iterable[str]]) -> Index:
        index = defaultdict(list)
        for image in self._images:
            for key in keys_of(image):
                index[key].append(image)
        return index


def _uid(image: AnnotatedImage) -> str:
    try:
        made = read_header(image.path).acquisition
    except InputError:
        return ""
    return made.instance_uid if made else ""
