"""Finding the image of an export that a table's cell names."""

import os
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from mammo_retina.datasets.importers.files import FileIndex
from mammo_retina.datasets.importers.pacs_export import Export, Instance
from mammo_retina.datasets.table import PathResolver


class InstanceFinder:
    """Finds what a key names: a UID, a path from the table or the export, or a file name."""

    def __init__(self, source: Path, table: Path, export: Export) -> None:
        self._by_path = {instance.path: instance for instance in export.stand_ins}
        self._by_real_path = {path.resolve(): found for path, found in self._by_path.items()}
        self._by_uid = defaultdict(list)
        for instance in self._by_path.values():
            self._by_uid[instance.uid].append(instance)
        # Of all files, so that the name of one that was left out is not taken for another's.
        self._index = FileIndex(export.files)
        self._source = source
        self._resolvers = PathResolver(table), PathResolver(source / table.name)

    def __call__(self, key: str) -> list[Instance]:
        if key in self._by_uid:
            return self._by_uid[key]
        paths = (Path(os.path.realpath(resolve(key))) for resolve in self._resolvers)
        if exact := [self._by_real_path[path] for path in paths if path in self._by_real_path]:
            return exact
        # Every study has an IM1, so a key that names a folder must name the right one.
        folder = PureWindowsPath(key).parent.name.lower()
        return [
            self._by_path[path]
            for path in self._index.matches(key)
            if path in self._by_path
            and (folder in ("", path.parent.name.lower()) or path.parent == self._source)
        ]
