"""Declaring an option, and the options and ranges that several commands share."""

from dataclasses import MISSING, Field, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Prevalence = Annotated[float, Meta(gt=0, lt=1)]
NonNegative = Annotated[float, Meta(ge=0)]
Seed = Annotated[int, Meta(ge=0, le=2**32 - 1)]

REQUIRED: Any = MISSING


def option(default: Any, text: str, **command_line: Any) -> Any:
    """A field with its default, or `REQUIRED`, and its help text.

    The field's type decides the flag: `bool` is a switch, `bool | None` a pair of `--x` and
    `--no-x`, a tuple a flag that may repeat, and a dictionary one typed as `NAME=VALUE`.
    `command_line` may hold `group` (a heading in `--help`), `positional`, `commas` (a tuple typed
    as `a,b`), and argparse's own keywords.
    """
    return field(default=default, metadata={"help": text, **command_line})


def flag(name: str) -> str:
    """An option's name on the command line, and in messages."""
    return f"--{name.replace('_', '-')}"


def help_text(one: Field[Any], default: Any) -> str:
    """The option's help, with its default if that is a value."""
    text: str = one.metadata["help"]
    if default is REQUIRED or default is None or default is False or default == ():
        return text
    return f"{text} (default: {','.join(default) if isinstance(default, tuple) else default})"


def output_dir_option(command: str | None) -> Any:
    return option(command and Path("outputs", command), "write the results here", metavar="DIR")


def overwrite_option() -> Any:
    return option(False, "delete earlier results, instead of moving them beside the folder")


def annotations_option() -> Any:
    return option(REQUIRED, "a table of path,x1,y1,x2,y2,class_name, or of labels", positional=True)


def classes_option() -> Any:
    return option(None, "a table of name,id (default: the annotations' classes)", positional=True)


def add_option() -> Any:
    return option((), "further tables to pool with the first", metavar="TABLE")


def confounder_option(**command_line: Any) -> Any:
    text = "compare cancers only with healthy breasts of the same value here, such as the machine"
    return option(None, text, metavar="COLUMN", **command_line)


def prevalence_option() -> Any:
    text = "the share of exams with cancer that cancer_score assumes (default: the model's, 0.007)"
    return option(None, text, metavar="P")


def seed_option() -> Any:
    return option(None, "decides every random choice (default: 0)")


def cache_dir_option() -> Any:
    return option(None, "keep the prepared images here for later runs", metavar="DIR")


def gpu_option() -> Any:
    return option(None, "the index of the GPU to use, or several", commas=True, metavar="N,...")
