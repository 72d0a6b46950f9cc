"""Checking options against their types and ranges, whether typed as flags or given in Python."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from mammo_retina.errors import InputError
from mammo_retina.options.fields import flag

Options = TypeVar("Options", bound=Any)


def checked(
    kind: type[Options], values: Mapping[str, Any], as_path: Callable[[Any], Path] = Path
) -> Options:
    """Options of this kind from those `values` that it has a field for. Paths may be text."""
    given = (one for one in fields(kind) if one.name in values)
    options: Options = kind(**{one.name: _checked(one, values[one.name], as_path) for one in given})
    return options


def alternatives(one: Field[Any]) -> tuple[inspect.Type, ...]:
    """The types that an option's value may have, apart from None."""
    kind = inspect.type_info(one.type)
    kinds = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    return tuple(kind for kind in kinds if not isinstance(kind, inspect.NoneType))


def _checked(one: Field[Any], value: Any, as_path: Callable[[Any], Path]) -> Any:
    kinds = alternatives(one)
    # One value may stand where several may, as in `by="density"`.
    if isinstance(kinds[0], inspect.VarTupleType) and isinstance(
        value, str | float | int | os.PathLike
    ):
        value = (value,)
    if value is None and one.default == ():
        return ()
    name = one.name if one.metadata.get("positional") else flag(one.name)
    problem = InputError(f"{name}: expected {' or '.join(map(_described, kinds))}, got {value!r}")
    if isinstance(value, float) and not math.isfinite(value):
        raise problem
    try:
        return msgspec.convert(value, one.type, dec_hook=lambda _, path: as_path(path))
    except msgspec.ValidationError as error:
        raise problem from error


def _described(kind: inspect.Type) -> str:
    match kind:
        case inspect.IntType() | inspect.FloatType():
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
            limits = [f"{words} {bound}" for words, bound in bounds.items() if bound is not None]
            return f"{noun} ({', '.join(limits)})" if limits else noun
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case inspect.VarTupleType():
            return f"one or more values, each {_described(kind.item_type)}"
        case inspect.DictType():
            return f"a dictionary of names, each with {_described(kind.value_type)}"
        case inspect.BoolType():
            return "True or False"
        case inspect.StrType():
            return f"text that matches {kind.pattern}" if kind.pattern else "text"
    return "a path"
