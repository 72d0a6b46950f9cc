"""`demo`: the bundled model on phantoms, from images to the review page."""

from pathlib import Path

from mammo_retina.atomic import sole_writer
from mammo_retina.datasets.phantoms import TABLE, is_phantom_table, write_phantoms
from mammo_retina.errors import InputError
from mammo_retina.options.evaluate import EvaluateOptions
from mammo_retina.workflows.evaluate import evaluate
from mammo_retina.workflows.scoring import Evaluation


def demo(folder: Path) -> Evaluation:
    if (folder / TABLE).exists() and not is_phantom_table(folder / TABLE):
        raise InputError(f"{folder / TABLE} is not the demo's own; choose another --output-dir")
    with sole_writer(folder):
        table = write_phantoms(folder)
    return evaluate(EvaluateOptions(annotations=table, output_dir=folder, report=True))
