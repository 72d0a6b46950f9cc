"""The options of `adapt`."""

from dataclasses import dataclass
from pathlib import Path

from mammo_retina.options.fields import (
    REQUIRED,
    Count,
    Prevalence,
    Seed,
    add_option,
    confounder_option,
    option,
    output_dir_option,
    overwrite_option,
    prevalence_option,
    seed_option,
)


@dataclass(frozen=True, kw_only=True)
class AdaptOptions:
    labels: Path = option(
        REQUIRED, "a table of path,cancer; any boxes in it are not used", positional=True
    )
    output_dir: Path = output_dir_option("adapt")
    add: tuple[Path, ...] = add_option()
    model: Path | None = option(None, "an .onnx model with a cancer score (default: bundled)")
    predictions: Path | None = option(
        None, "reuse the results in this folder, which `predict` wrote", metavar="DIR"
    )
    prevalence: Prevalence | None = prevalence_option()
    confounder: str | None = confounder_option()
    overwrite: bool = overwrite_option()
    force: bool = option(False, "also use unsuitable images")
    threads: Count | None = option(None, "limit the model to N threads", metavar="N")
    workers: Count | None = option(
        None, "run on this many local processes (extra: cluster)", metavar="N"
    )
    seed: Seed | None = seed_option()
