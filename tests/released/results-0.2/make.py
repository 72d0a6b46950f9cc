"""Wrote the folders beside it, with 3ea64f6, in a copy of this folder.

That copy also held `../saved-work/images`, and the table of `test_cross_validate.py` as `six/`.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from unittest import mock

from mammo_retina.cli.main import main

for command in (
    "predict truth.csv --no-overlays --output-dir predicted",
    "evaluate csv truth.csv --no-overlays --output-dir evaluated",
    "evaluate csv truth.csv --detections predicted/detections.csv "
    "--compare predicted/candidates.csv --output-dir compared",
):
    main(command.split())

stopped = mock.patch("mammo_retina.workflows.cross_validate.train_on", side_effect=StopIteration)
with stopped, suppress(StopIteration):
    main(
        [
            "cross-validate",
            "csv",
            "six/annotations.csv",
            "--folds=3",
            "--lr=0.01",
            "--output-dir=cv",
        ]
    )
shutil.move("cv", "cross-validated")

for pattern in ("*/*.png", "*/*.pdf", "*/*.html", "*/.[jl]*", "*/metrics.csv", "compared/[bdim]*"):
    for file in Path().glob(pattern):
        file.unlink()
