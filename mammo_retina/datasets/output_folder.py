"""The folder that a command writes to: it holds one run at a time, and loses no earlier one.

Results make way for a new run: `clear` moves them beside the folder, by the ledger. Imported or
split tables and trained models never move, since other files point at them. So they stay out of
the ledger, and `publish` replaces them, but only with `overwrite`.
"""

import csv
import filecmp
import json
import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mammo_retina.atomic import next_free, replacing, sole_writer, write_json
from mammo_retina.datasets.records import guarded, unguarded
from mammo_retina.datasets.results import RESULT_TABLES
from mammo_retina.digests import file_digest
from mammo_retina.errors import InputError, some_of

log = logging.getLogger(__name__)

# Lists what runs have written here, so that a user's own files in the folder are left alone.
LEDGER = ".outputs.json"
# Holds the digests of the tables and the paths of the images, so it cannot outlive either.
_RESULT_INDEX = ".results/index.json"
# Release 0.1 kept no ledger. Each of its commands' folders is recognised by one file.
_SHARED = ("detections.csv", "errors.csv", "overlays", "report.html", "report")
_WRITTEN_WITHOUT_LEDGER = {
    ".journal": (".journal", "masks", "dicom", *_SHARED),
    "froc.png": ("metrics.json", "froc*.png", *_SHARED),
    "scores.csv": ("scores.csv", "metrics.json", "errors.csv", "masks"),
    "coverage.csv": ("coverage.csv", "*.*.png"),
    "suspects.csv": ("suspects*",),
}


@dataclass
class OutputFolder:
    """`names` are glob patterns for what the run writes in the folder.

    Attributes:
        other_names: What the same command writes under other flags.
        moved_to: Where `clear` has put the earlier results, if there were any.
        published: Whether `publish` has put new files in place.
    """

    path: Path
    names: Collection[str]
    inputs: Collection[Path] = ()
    overwrite: bool = False
    other_names: Collection[str] = ()
    moved_to: Path | None = None
    published: bool = False

    @property
    def in_progress(self) -> Path:
        """Where an interrupted run keeps its progress: never among another run's results."""
        inside, beside = self._places_for_progress()
        return beside if recorded_names(self.path) else inside

    def forget_progress(self) -> None:
        for place in self._places_for_progress():
            shutil.rmtree(place, ignore_errors=True)

    def _places_for_progress(self) -> tuple[Path, Path]:
        return self.path / ".in-progress", Path(f"{self.path.resolve()}.in-progress")

    def earlier_results(self) -> list[Path]:
        """What `clear` would move. Inputs stay, and so does the rest of the run that made them."""
        recorded = recorded_names(self.path)
        if self._holds_inputs():
            recorded = [name for name in recorded if name in self.other_names]
        matching = self._matching([*self.names, *recorded])
        return [item for item in matching if not self._is_input(item)]

    def clear(self) -> None:
        """Move earlier results to a folder beside this one. Call it before the first write.

        Call it late, too: a run that fails before then leaves the folder as it was.
        """
        staying = recorded_names(self.path) if self._holds_inputs() else []
        self._move(self.earlier_results())
        write_json(self.path / LEDGER, sorted({*self.names, *staying}))

    def clear_derived(self) -> None:
        """For a run that adds to its results: move what other commands have made of them."""
        own = self._matching(self.names)
        self._move([item for item in self.earlier_results() if item not in own])

    def resume(self) -> None:
        """An earlier release may have begun this run, and recorded fewer names."""
        write_json(self.path / LEDGER, sorted({*self.names, *recorded_names(self.path)}))

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty folder for new files. Whatever is not published from it is deleted."""
        stage = self.path / ".staging"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir(parents=True)
        try:
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def publish(
        self, stage: Path, *, earlier: Iterable[Path] = (), disposable: Collection[str] = ()
    ) -> None:
        """Put the staged files in place of those that match `names`, and of further `earlier` ones.

        Without `overwrite`, refuse to change or delete any file but the `disposable` ones.
        """
        new = {self.path / f.relative_to(stage): f for f in stage.rglob("*") if f.is_file()}
        self._refuse_inputs_among(new)
        old = {file for file in (*self._matching(self.names), *earlier) if file.exists()}
        stale = [file for file in old.difference(new) if not self._is_input(file)]
        changed = [f for f in new if f.exists() and not filecmp.cmp(f, new[f], shallow=False)]
        lost = {str(f.relative_to(self.path)) for f in (*changed, *stale)}.difference(disposable)
        if lost and not self.overwrite:
            tables = [name for name in lost if name.endswith(".csv")]
            raise InputError(
                f"{self.path} holds {some_of(tables or lost)}, which this run would change or "
                "leave out of date; pass --overwrite to replace or delete them, or choose another "
                "--output-dir"
            )
        # The last old file gives way to the first new one in one step, so that a crash leaves
        # neither an old set beside a new one, nor a run without a snapshot.
        for file in (*stale, *changed[1:]):
            file.unlink()
        for target in dict.fromkeys([*changed, *new]):
            target.parent.mkdir(exist_ok=True)
            shutil.move(new[target], target)
        self.published = True

    def _move(self, earlier: Collection[Path]) -> None:
        if not earlier:
            return
        ours = self._matching(recorded_names(self.path))
        self.moved_to = self._new_sibling()
        write_json(self.moved_to / LEDGER, [item.name for item in earlier])
        for item in earlier:
            shutil.move(item, self.moved_to)
        tables = [self.moved_to / t.name for t in earlier if t.name in RESULT_TABLES and t in ours]
        for table in tables:
            before = file_digest(table)
            _redirect_inner_paths(table, self.path.resolve().name)
            if file_digest(table) != before:
                (self.moved_to / _RESULT_INDEX).unlink(missing_ok=True)
        if not self.overwrite:
            log.info("the earlier results in %s have moved to %s", self.path, self.moved_to)

    def refuse_foreign_folders(self) -> None:
        """A data set's own `masks/`, for one, must be neither moved nor added to."""
        ours = self._matching(recorded_names(self.path))
        for item in self._matching(self.names):
            if item not in ours and item.is_dir() and any(item.iterdir()):
                raise InputError(
                    f"{item} was not written by mammo-retina, and results would go there; "
                    "choose another --output-dir"
                )

    def refuse_to_replace_inputs(self) -> None:
        self._refuse_inputs_among(self._matching(self.names))

    def _refuse_inputs_among(self, items: Iterable[Path]) -> None:
        if replaced := list(filter(self._is_input, items)):
            raise InputError(f"{replaced[0]} would be overwritten; choose another --output-dir")

    def _matching(self, names: Iterable[str]) -> list[Path]:
        return sorted({item for name in names for item in self.path.glob(name)})

    def _is_input(self, item: Path) -> bool:
        return item.exists() and any(map(item.samefile, filter(os.path.exists, self._protected)))

    @cached_property
    def _protected(self) -> set[Path]:
        """The inputs, and the folders that hold them."""
        return {place for path in map(Path.resolve, self.inputs) for place in (path, *path.parents)}

    def _holds_inputs(self) -> bool:
        return any(map(self._is_input, self._matching(recorded_names(self.path))))

    def _new_sibling(self) -> Path:
        """Make a folder at the same depth, so that the relative paths in its tables still hold."""
        folder = self.path.resolve()
        sibling = next_free(Path(f"{folder}.earlier"))
        try:
            sibling.mkdir(mode=folder.stat().st_mode & 0o777)
        except OSError as error:
            raise InputError(
                f"{self.path} holds earlier results, and {sibling} cannot be made for them: "
                f"{error.strerror}. Choose another --output-dir"
            ) from error
        return sibling


@contextmanager
def output_folder(
    path: Path,
    names: Collection[str],
    *,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
    other_names: Collection[str] = (),
) -> Iterator[OutputFolder]:
    """Lock a folder for one run. `overwrite` deletes the earlier results once the run succeeds."""
    folder = OutputFolder(path, names, list(inputs), overwrite, other_names)
    with sole_writer(path):
        folder.refuse_foreign_folders()
        try:
            yield folder
        except BaseException:
            if overwrite and folder.moved_to:
                log.warning(
                    "the run did not finish; the earlier results are in %s", folder.moved_to
                )
            raise
        if not folder.published:  # New tables do not end another command's interrupted run.
            folder.forget_progress()
        if folder.overwrite and folder.moved_to:
            shutil.rmtree(folder.moved_to)


def _redirect_inner_paths(table: Path, old_folder: str) -> None:
    """Images that lie inside the output folder stay there, so a moved table must point back."""

    def redirected(cell: str) -> str:
        path = unguarded(cell)
        is_inner = path and not (path.startswith("../") or os.path.isabs(path))
        return guarded(f"../{old_folder}/{path}") if is_inner else cell

    # A table that a spreadsheet has since saved in another encoding stays as it is.
    with (
        suppress(csv.Error, UnicodeError),
        replacing(table) as scratch,
        table.open(encoding="utf-8", newline="") as old,
        scratch.open("w", encoding="utf-8", newline="") as new,
    ):
        rows, writer = csv.reader(old), csv.writer(new, lineterminator="\n")
        writer.writerow(header := next(rows, []))
        places = {place for place, name in enumerate(header) if name in ("path", "first_image")}
        writer.writerows(
            [redirected(c) if n in places else c for n, c in enumerate(r)] for r in rows
        )


def recorded_names(folder: Path) -> list[str]:
    """The patterns of what earlier runs have written in a folder."""
    if (folder / LEDGER).exists():
        # A ledger that came with a copied folder must not reach outside it.
        names = json.loads((folder / LEDGER).read_text())
        return [name for name in names if name == Path(name).name and name not in ("", "..")]
    earlier = (names for sign, names in _WRITTEN_WITHOUT_LEDGER.items() if (folder / sign).exists())
    return [name for names in earlier for name in names]
