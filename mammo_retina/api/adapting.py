"""`mammo_retina.adapt`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_retina.api.arguments import PathLike, TableLike, documented, options_from
from mammo_retina.api.frames import read_listing
from mammo_retina.datasets.results import ERRORS
from mammo_retina.options.adapt import AdaptOptions
from mammo_retina.workflows import adapt as workflow


@dataclass(frozen=True, repr=False, eq=False)
class AdaptResult:
    """What `adapt` wrote.

    Attributes:
        model: The adapted model, to pass as `model=`.
        metrics: What `metrics.json` holds, with the cross-validated AUC `before` and `after`.
        errors: The images that failed. With any, the command exits with status 1.
    """

    model: Path
    metrics: dict[str, Any]
    errors: pd.DataFrame

    def __repr__(self) -> str:
        metrics = self.metrics
        return (
            f"<AdaptResult: {self.model} has the {metrics['ranking']} ranking; AUC on "
            f"{metrics['breasts']} breasts {metrics['before']['auc']:.3f} before and "
            f"{metrics['after']['auc']:.3f} after; {len(self.errors)} errors>"
        )


@documented(AdaptOptions)
def adapt(
    labels: TableLike,
    *,
    add: TableLike | Sequence[TableLike] = (),
    model: PathLike | None = None,
    predictions: PathLike | None = None,
    prevalence: float | None = None,
    confounder: str | None = None,
    force: bool = False,
    threads: int | None = None,
    workers: int | None = None,
    seed: int | None = None,
    output_dir: PathLike = Path("outputs/adapt"),
    overwrite: bool = False,
) -> AdaptResult:
    """Write a copy of a model whose cancer score is fitted to a site's labels. Its marks stay.

    An image that cannot be analysed raises no error: see `errors` and `metrics["left_out"]`.

    Raises:
        InputError: An option, the model or a table cannot be used, or too few breasts have labels.
    """
    with options_from(AdaptOptions, dict(locals())) as options:
        done = workflow.adapt(options)
    errors = read_listing(options.output_dir / ERRORS, ["path", "error"])
    return AdaptResult(done.model.absolute(), done.metrics, errors)
