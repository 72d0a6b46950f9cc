"""The options of `export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mammo_retina.options.fields import REQUIRED, option, output_dir_option, overwrite_option


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    paths: tuple[Path, ...] = option(
        REQUIRED,
        "image files, folders, or tables with a path column",
        positional=True,
        metavar="PATH",
    )
    layout: Literal["png", "nyu", "mirai"] = option(
        "png", "plain PNGs, or as NYU's models or Mirai take them"
    )
    force: bool = option(False, "also export unsuitable images, such as specimens")
    output_dir: Path = output_dir_option("export")
    overwrite: bool = overwrite_option()
