"""Deriving a command's flags from its dataclass of options. `checked` judges their values."""

from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import Field, fields
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import inspect

from mammo_retina.options.checking import alternatives
from mammo_retina.options.fields import REQUIRED, flag, help_text


def add_options(
    parser: ArgumentParser,
    kind: type[Any],
    *,
    hidden: Collection[str] = (),
    without: Collection[str] = (),
    **defaults: Any,
) -> None:
    """Add a flag for each field. `defaults` are those in which the command differs from Python."""
    group = cache(lambda title: parser.add_argument_group(title) if title else parser)
    for one in (one for one in fields(kind) if one.name not in without):
        keywords = _keywords(one, defaults.get(one.name, one.default))
        if one.name in hidden:
            keywords["help"] = SUPPRESS
        name = one.name if keywords.pop("positional", False) else flag(one.name)
        group(keywords.pop("group", None)).add_argument(name, **keywords)


def add_dataset_type(parser: ArgumentParser) -> None:
    parser.add_argument("dataset_type", choices=["csv"], help="as in keras-retinanet")


def _keywords(one: Field[Any], default: Any) -> dict[str, Any]:
    """The arguments of `add_argument`. What the field itself states wins."""
    kind, stated = alternatives(one)[0], dict(one.metadata)
    stated["help"] = help_text(one, default).replace("%", "%%")
    derived: dict[str, Any] = {} if default is REQUIRED else {"default": default}
    if isinstance(kind, inspect.BoolType):
        derived["action"] = "store_true" if default is False else BooleanOptionalAction
        return derived | stated

    if isinstance(kind, inspect.DictType):
        action = _NamedLists if isinstance(kind.value_type, inspect.VarTupleType) else _Named
        return derived | stated | {"action": action, "help": f"{stated['help']}; may repeat"}

    item = kind.item_type if isinstance(kind, inspect.VarTupleType) else kind
    derived["type"] = read = _reader(item)
    if isinstance(item, inspect.LiteralType):
        derived["metavar"] = "{" + ",".join(map(str, item.values)) + "}"
    if stated.get("positional"):
        derived["nargs"] = "+" if item is not kind else None if default is REQUIRED else "?"
        return derived | stated

    derived["required"] = default is REQUIRED
    if stated.pop("commas", False):
        derived["type"] = partial(_list, read)
    elif item is not kind and "action" not in stated:
        derived |= {"action": "append", "default": None if default is None else []}
        stated["help"] += "; may repeat"
    return derived | stated


class _Named(Action):
    """Collects each `NAME=VALUE` into a dictionary."""

    def __call__(self, parser: ArgumentParser, args: Any, text: Any, flag: Any = None) -> None:
        name, _, value = (part.strip() for part in text.partition("="))
        known = getattr(args, self.dest) or {}
        if not (name and value):
            parser.error(f"{flag}: expected {self.metavar}, got '{text}'")
        if name in known:
            parser.error(f"{flag} names '{name}' twice")
        setattr(args, self.dest, {**known, name: value})


class _NamedLists(Action):
    """Collects each `NAME=VALUE` into a dictionary of lists. A value may be empty."""

    def __call__(self, parser: ArgumentParser, args: Any, text: Any, flag: Any = None) -> None:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            parser.error(f"{flag}: expected {self.metavar}, got '{text}'")
        known = getattr(args, self.dest) or {}
        setattr(args, self.dest, {**known, name: [*known.get(name, ()), value]})


def _reader(kind: inspect.Type) -> Callable[[str], Any]:
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        return _number
    return Path if isinstance(kind, inspect.CustomType) else str


def _list(read: Callable[[str], Any], text: str) -> list[Any]:
    """A name may be left empty, as in `--balance ""`, but a number may not."""
    return [read(part.strip()) for part in text.split(",") if part.strip() or read is not str]


def _number(text: str) -> float | str:
    """Text that is no number is kept, so that `checked` can say what it expected."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text
