"""`split`: write sets or folds that share no patient and no identical image."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.atomic import write_json
from mammo_retina.datasets import splits
from mammo_retina.datasets.annotations import ATTRIBUTES, annotated_images
from mammo_retina.datasets.cells import BOX_COLUMNS, parse_box, parse_pathology
from mammo_retina.datasets.output_folder import OutputFolder, output_folder
from mammo_retina.datasets.pooling import pooled, read_tables
from mammo_retina.datasets.splits import Groups, Images
from mammo_retina.datasets.table import (
    Cell,
    PathResolver,
    Row,
    Table,
    column_name,
    relative_path,
    write_table,
)
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import patients_of
from mammo_retina.errors import InputError, some_of
from mammo_retina.options.data import SplitOptions
from mammo_retina.workflows.run_record import RUN_RECORD, describe_run, read_run_record

log = logging.getLogger(__name__)

DEFAULT_SHARE = 0.15
SETS, FOLDS = ("train.csv", "val.csv", "test.csv"), ("fold-*-train.csv", "fold-*-val.csv")


@dataclass(frozen=True)
class SetSummary:
    """`values` counts the patients with each value of each balanced column."""

    images: int
    boxes: int
    patients: int
    values: Mapping[str, Counter[str]]


@dataclass(frozen=True)
class Split:
    """`sets` has train, val and test, or each fold and test."""

    tables: list[Path]
    sets: Mapping[str, SetSummary]


def split(options: SplitOptions) -> Split:
    inputs = [options.annotations, *options.add]
    tables = read_tables(inputs)
    images = pooled({table.path: annotated_images(table, check_images=False) for table in tables})
    source = _SourceRows(tables)
    balance = _balanced_columns(options, source.columns)
    sets = _divide(splits.grouped(images), options, balance)

    folder = options.output_dir
    parts = {folder / f"{name}.csv": part for name, part in _tables(sets).items()}
    OutputFolder(folder, [path.name for path in parts], inputs).refuse_to_replace_inputs()
    names = _replaced_names(folder, inputs)
    with (
        output_folder(folder, names, overwrite=options.overwrite, inputs=inputs) as output,
        output.staging() as stage,
    ):
        for path, groups in parts.items():
            rows = (row for i in splits.images_in(groups, images) for row in source.rows(i, path))
            write_table(stage / path.name, source.columns, rows)
        write_json(stage / RUN_RECORD, describe_run(folder, "split", options))
        output.publish(stage, disposable=[RUN_RECORD] if _was_split(folder) else [])

    summaries = {name: _summary(groups, balance) for name, groups in sets.items()}
    _log_doubts(images, sets)
    return Split(list(parts), summaries)


class _SourceRows:
    """The rows of the tables that were read, rewritten so that they mean the same in one table."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._rows: dict[Path, list[tuple[Row, PathResolver]]] = defaultdict(list)
        columns: list[str] = []
        for table in tables:
            resolve = PathResolver(table.path)
            for row in table.rows:
                self._rows[resolve(row["path"])].append((row, resolve))
            # A table without a header need not have the optional columns.
            present = {c for c in ATTRIBUTES if any(c in row for row in table.rows)}
            columns += (c for c in table.columns if c in present or c not in ATTRIBUTES)
        if len({"x1" in table.columns for table in tables}) > 1:
            columns.append("label_only")
        self.columns = list(dict.fromkeys(columns))

    def rows(self, image: AnnotatedImage, table: Path) -> Iterator[dict[str, Cell]]:
        listed = self._rows[image.path]
        # Of an image that two tables list, pooling has kept the rows of one.
        kept = next(resolve for row, resolve in listed if row is image.columns)
        for row in (row for row, resolve in listed if resolve is kept):
            cells: dict[str, Cell] = {**row, "path": relative_path(image.path, table)}
            if "x1" not in row:
                cells["label_only"] = 1
            elif box := parse_box(row):
                cells |= zip(BOX_COLUMNS, box, strict=True)
            if row["mask_path"]:
                cells["mask_path"] = relative_path(kept(row["mask_path"]), table)
            if "cancer" not in row.layout.columns:
                cells["cancer"] = _flag(parse_pathology(row["pathology"]))
            if any(resolve is not kept for _, resolve in listed):
                cells |= {"cancer": _flag(image.cancer), "density": image.density}
                cells["patient_id"] = image.patient_id
            yield cells


def _replaced_names(folder: Path, inputs: Sequence[Path]) -> tuple[str, ...]:
    """Folds of a `train.csv` in this folder do not put the `test.csv` beside it out of date."""
    sets = [folder / name for name in SETS if (folder / name).exists()]
    splits_a_set = any(path.samefile(table) for path in sets for table in inputs)
    return FOLDS if splits_a_set else (*SETS, *FOLDS)


def _was_split(folder: Path) -> bool:
    record = folder / RUN_RECORD
    return record.exists() and read_run_record(record).command == "split"


def _flag(value: bool | None) -> int | None:
    return None if value is None else int(value)


def _balanced_columns(options: SplitOptions, columns: Sequence[str]) -> list[str]:
    if options.balance is None:
        return [column for column in splits.BALANCED_COLUMNS if column in columns]
    chosen = list(map(column_name, options.balance))
    if missing := [column for column in chosen if column not in columns]:
        raise InputError(f"{options.annotations} has no column {missing[0]}: {', '.join(columns)}")
    return chosen


def _divide(groups: Groups, options: SplitOptions, balance: Sequence[str]) -> dict[str, Groups]:
    if options.folds and options.val is not None:
        raise InputError("--val cannot be used with --folds, where each fold validates in turn")
    test = options.test
    if test is None:
        test = 0 if options.folds or len(groups) < 3 else DEFAULT_SHARE
    val = 0 if options.folds else DEFAULT_SHARE if options.val is None else options.val
    if val + test >= 1:
        raise InputError(f"--val {val:g} and --test {test:g} leave nothing to train on")
    shares = {"train": 1 - val - test, "val": val, "test": test}
    shares = {name: share for name, share in shares.items() if share}
    if len(groups) < (count := len(shares) + (options.folds or 1) - 1):
        raise InputError(
            f"{options.annotations} has {len(groups)} patient(s), too few for {count} sets; "
            "patients who share an identical image count as one"
        )
    sets = splits.split_groups(groups, shares, options.seed, balance)
    if not options.folds:
        return sets
    folds = splits.fold_groups(sets.pop("train"), options.folds, options.seed, balance)
    return {f"fold-{number}": fold for number, fold in enumerate(folds, start=1)} | sets


def _tables(sets: Mapping[str, Groups]) -> dict[str, Groups]:
    """A set is a table, and a fold is two: itself, and the other folds to train on."""
    folds = [name for name in sets if name.startswith("fold")]
    tables: dict[str, Groups] = {}
    for name in folds:
        others = (sets[other] for other in folds if other != name)
        tables[f"{name}-train"] = {group: fold[group] for fold in others for group in fold}
        tables[f"{name}-val"] = sets[name]
    return tables | {name: groups for name, groups in sets.items() if name not in folds}


def _summary(groups: Groups, balance: Sequence[str]) -> SetSummary:
    images = [image for members in groups.values() for image in members]
    values = {c: Counter(splits.patient_value(g, c) for g in groups.values()) for c in balance}
    return SetSummary(len(images), sum(len(i.lesions) for i in images), len(groups), values)


def _log_doubts(images: Images, sets: Mapping[str, Groups]) -> None:
    if unnamed := sum(not image.patient_id for image in images):
        log.info(
            f"{unnamed:,} image(s) have no patient ID in the table or a header; only their studies "
            "and file names kept their views together"
        )
    if joined := len(set(patients_of(images))) - sum(map(len, sets.values())):
        log.info(f"{joined:,} patient(s) were joined to another by a copy of an image, or a study")
    if absent := sum(not image.path.exists() for image in images):
        log.info(f"{absent:,} image(s) are not on disk, so headers and pixels were not compared")
    empty = [
        name
        for name, groups in sets.items()
        if not any(i.lesions or i.cancer for members in groups.values() for i in members)
    ]
    if empty:
        log.warning(f"too few patients have a lesion or a cancer: {some_of(empty)} got none")
