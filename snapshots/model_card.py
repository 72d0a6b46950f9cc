"""Print the model card's tables, from the folders that `evaluate` wrote for each source.

python snapshots/model_card.py RSNA CBIS_DDSM DMID
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_retina.training.whole_breast.density import density_kappa

NAMES = ("RSNA", "CBIS-DDSM", "DMID")
GRADES = dict(zip("1234ABCD", (1, 2, 3, 4) * 2, strict=True))
Figures = dict[str, Any]


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def shown(value: float | None, interval: Sequence[float] | None = None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" + (" ({:.2f} to {:.2f})".format(*interval) if interval else "")


def auc(breasts: Figures) -> str:
    return shown(breasts["auc"], breasts["interval"])


def column(metrics: Figures) -> dict[str, str]:
    breasts, marks = metrics["cancer"]["breast"], metrics["operating_point"]
    cells = {
        "Breasts with cancer, and without": f"{breasts['positives']}, {breasts['negatives']}",
        "AUC of `cancer_score`, by breast": auc(breasts),
        "Sensitivity at 90 % specificity": shown(breasts["sensitivity_at_90_specificity"]),
    }
    if not marks:
        return cells
    froc = metrics["froc"]["all"]
    for fppi in ("0.25", "0.5", "1", "1.25", "1.64"):
        cells[f"Masses found at {fppi} FPPI"] = shown(
            froc["sensitivity"][fppi], froc["interval"][fppi]
        )
    cells["Mean sensitivity"] = shown(froc["mean_sensitivity"], froc["mean_interval"])
    cells["Masses found at the default threshold"] = shown(marks["sensitivity"])
    cells["False marks per image there"] = shown(marks["fppi"])
    return cells


def from_tables(folder: Path) -> dict[str, str]:
    images, breasts, exams, marks = (
        pd.read_csv(folder / f"{name}.csv", dtype={"table_density": str})
        for name in ("images", "breasts", "exams", "detections")
    )
    threshold = json.loads((folder / "run.json").read_text())["facts"]["threshold"]
    healthy = images["path"][images["cancer"] == 0]
    marked = marks["path"][marks["score"] >= threshold].isin(healthy)
    scores = breasts["cancer_score"][breasts["cancer"] == 0]
    cells = {
        "Median `cancer_score` without cancer": f"{scores.median():.4f}",
        "Marks per image without cancer": shown(marked.sum() / len(healthy)),
        "Images turned away": f"{(images['status'] != 'analysed').sum()} of {len(images)}",
    }
    if "table_density" in exams:
        grades = exams["table_density"].map(GRADES)  # An exam with two grades is left out.
        known = grades.notna() & exams["density_score"].notna()
        kappa = density_kappa(grades[known].astype(int), exams["density_score"][known])
        cells["Density, linear-weighted kappa"] = f"{kappa:.2f}, on {known.sum()} exams"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folders", type=Path, nargs=len(NAMES))
    folders = parser.parse_args().folders
    rsna, film, _ = metrics = [json.loads((each / "metrics.json").read_text()) for each in folders]
    columns = [
        column(each) | from_tables(folder) for each, folder in zip(metrics, folders, strict=True)
    ]
    rows = dict.fromkeys(name for each in columns for name in each)
    table(["", *NAMES], ([name, *(each.get(name, "") for each in columns)] for name in rows))
    table(
        ["RSNA", "With cancer, and without", "Breast AUC"],
        (
            [f"{name} {value}", f"{group['positives']}, {group['negatives']}", auc(group)]
            for name in ("site", "machine", "invasive")
            for value, group in rsna["cancer"]["breast"]["by"][name].items()
            if None not in group["interval"]
        ),
    )
    aucs = film["cancer"]["breast"]["by"]
    table(
        ["CBIS-DDSM", "Masses", "At 0.5 FPPI", "Mean sensitivity", "Breast AUC"],
        (
            [
                *(f"{name} {value}", group["lesions"], shown(group["sensitivity"]["0.5"])),
                shown(group["mean_sensitivity"], group["mean_interval"]),
                shown(aucs.get(name, {}).get(value, {}).get("auc")),
            ]
            for name in ("density", "size", "subtlety", "pathology")
            for value, group in film["froc"][name].items()
        ),
    )


if __name__ == "__main__":
    main()
