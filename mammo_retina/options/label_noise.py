"""The options of `study` and `audit`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from mammo_retina.options.fields import (
    REQUIRED,
    Count,
    Natural,
    Seed,
    cache_dir_option,
    gpu_option,
    option,
    output_dir_option,
    overwrite_option,
    seed_option,
)

_network = partial(option, group="the network that judges masses")


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    config: Path = option(REQUIRED, "a TOML file, such as those in configs/", positional=True)
    output_dir: Path = output_dir_option("study")
    data: Path | None = option(None, "your copy of the data, in the place of its path")
    estimate: bool = option(False, "only say how long it would take")
    cache_dir: Path | None = cache_dir_option()
    gpu: tuple[Natural, ...] | None = gpu_option()


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    annotations: Path = option(REQUIRED, "an annotation table; it is only read", positional=True)
    label: str = option(REQUIRED, "density, birads, pathology or another", metavar="COLUMN")
    output_dir: Path = output_dir_option("audit")
    overwrite: bool = overwrite_option()
    folds: Annotated[int, Meta(ge=2)] = option(5, "how many folds")
    steps: Count | None = _network(None, "for each fold (default: 20 passes over its pictures)")
    side: Annotated[int, Meta(ge=32, le=1024)] | None = _network(
        None, "of the pictures (default: 64)"
    )
    imagenet_weights: bool = _network(
        False, "fine-tune a ResNet-18 from Hugging Face, in the place of the narrow network"
    )
    seed: Seed | None = seed_option()
    cache_dir: Path | None = cache_dir_option()
    gpu: tuple[Natural, ...] | None = gpu_option()
