"""From a public function's arguments to a workflow's options."""

import inspect
import os
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from datetime import date
from numbers import Real
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from mammo_retina.datasets.table import Cell, column_name, write_table
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.options.checking import Options, checked
from mammo_retina.options.fields import help_text
from mammo_retina.workflows.models import IN_MEMORY

PathLike: TypeAlias = str | os.PathLike[str]
TableLike: TypeAlias = PathLike | pd.DataFrame


class ScoresImages(Protocol):
    def score_image(self, image: Mammogram, /) -> Any: ...


class ScoresExams(Protocol):
    def score_exam(self, images: list[Mammogram], /) -> Any: ...


ModelLike: TypeAlias = PathLike | ScoresImages | ScoresExams

_PATH_COLUMNS = ("path", "mask_path", "first_image")
Function = TypeVar("Function", bound=Callable[..., Any])


def documented(kind: type[Any]) -> Callable[[Function], Function]:
    """Put the options' help into a function's docstring, as its `Args:` section."""
    helps = {one.name: help_text(one, one.default) for one in fields(kind)}

    def document(function: Function) -> Function:
        lines = (f"{name}: {helps[name]}" for name in inspect.signature(function).parameters)
        wrapper = textwrap.TextWrapper(96, initial_indent=" " * 4, subsequent_indent=" " * 8)
        section = "\n".join(["Args:", *map(wrapper.fill, lines), "", "Raises:"])
        function.__doc__ = (inspect.getdoc(function) or "").replace("Raises:", section)
        return function

    return document


@contextmanager
def options_from(kind: type[Options], arguments: Mapping[str, Any]) -> Iterator[Options]:
    """Each DataFrame becomes a private temporary table for as long as the block runs.

    That way a DataFrame is checked by the same rules as a file, and gives the same result.
    """
    with ExitStack() as temporary:

        def plain(name: str, value: Any) -> Any:
            if isinstance(value, pd.DataFrame):
                folder = temporary.enter_context(tempfile.TemporaryDirectory())
                # `add` names a table without a source after its folder.
                file = Path(folder, name, "DataFrame.csv")
                _write_frame(value, file)
                return file
            if isinstance(value, Mapping):
                return {key: plain(name, item) for key, item in value.items()}
            if isinstance(value, list | tuple | pd.Series | np.ndarray | Iterator):
                return tuple(plain(f"{name}-{n}", item) for n, item in enumerate(value, start=1))
            return value.item() if isinstance(value, np.generic) else value

        yield checked(kind, {name: plain(name, value) for name, value in arguments.items()})


def with_stand_ins(value: Any, place: str, in_memory: dict[Path, object]) -> Any:
    """Replace each object among these models or results by a path that `in_memory` maps to it."""
    if isinstance(value, Mapping):
        return {name: with_stand_ins(one, name, in_memory) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return [with_stand_ins(one, f"{place}-{n}", in_memory) for n, one in enumerate(value, 1)]
    if value is None or isinstance(value, str | os.PathLike | pd.DataFrame):
        return value
    path = IN_MEMORY / place / getattr(value, "__name__", type(value).__name__)
    in_memory[path] = value
    return path


def _write_frame(frame: pd.DataFrame, file: Path) -> None:
    if any(frame.index.names):
        frame = frame.reset_index(drop=not frame.columns.intersection(frame.index.names).empty)
    headings = list(map(str, frame.columns))
    is_path = [column_name(heading) in _PATH_COLUMNS for heading in headings]
    rows = (
        dict(zip(headings, map(_cell, values, is_path), strict=True))
        for values in frame.itertuples(index=False)
    )
    write_table(file, headings, rows)


def _cell(value: Any, is_path: bool) -> Cell:
    """A relative path counts from the working directory, as everywhere in Python."""
    if pd.isna(value) is True or (isinstance(value, str) and not value):
        return None
    if is_path:
        return str(Path(str(value)).absolute())
    if isinstance(value, Real | np.bool_):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        number: Any = value
        return int(number) if float(number).is_integer() else float(number)
    return f"{value:%Y-%m-%d}" if isinstance(value, date) else str(value)
