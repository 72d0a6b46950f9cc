"""Time `evaluate` on the saved results of 100,000 breasts, from its start to `summary.html`.

    python benchmarks/scoring.py [--breasts 100000] [--candidates 2] [--only study]

Each patient has four images, and every case is scored by density and site. The `study` has a
reader, weights and three tables of scores. The others score the tables that `predict` writes. The
values are random: only the time and the memory matter. With boxes, both grow with the candidates.
"""

import argparse
import contextlib
import os
import platform
import random
import tempfile
from pathlib import Path

from measuring import MAMMO_RETINA, cost_of

from mammo_retina.datasets.results import BREASTS, CANDIDATES, DETECTIONS, IMAGES, ResultTables
from mammo_retina.datasets.table import write_table
from mammo_retina.domain.detection import Detection
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import ExamResult, ImageResult, Status

LESION = (100, 100, 150, 150)
PREVALENCE = 0.05
MODELS = ("a", "b", "c")
# The truth, and the options.
CASES = {
    "study": "labels.csv --reader recalled --weight weight --cancer-threshold 0.3 "
    + " ".join(f"--scores {name}={name}.csv" for name in MODELS),
    "breasts": "labels.csv --detections found/breasts.csv",
    "detections": "labels.csv --detections found/detections.csv",
    "boxes": "boxes.csv --detections found/detections.csv",
}


def write_study(folder: Path, breasts: int, candidates: int) -> None:
    draw = random.Random(0)
    shared = "path,patient_id,side,view,density,site,weight,recalled,cancer"
    labels, boxes = [shared], [f"{shared},x1,y1,x2,y2,class_name"]
    exams, tables = [], {f"{name}.csv": ["patient_id,side,score"] for name in MODELS}
    for patient in range(breasts // 2):
        images, known = [], f"{patient % 4 + 1},S{patient % 5},{patient % 3 + 1}"
        for side in "RL":
            cancer = draw.random() < PREVALENCE
            score = draw.betavariate(*((3, 2) if cancer else (1, 8)))
            for lines in tables.values():
                lines.append(f"P{patient},{side},{score * draw.uniform(0.3, 1):.6f}")
            recalled = draw.random() < (0.85 if cancer else 0.02)
            for view in ("CC", "MLO"):
                name = f"images/{patient:06}-{side}{view}.dcm"
                row = f"{name},P{patient},{side},{view},{known},{recalled:d},{cancer:d}"
                labels.append(row)
                boxes.append(row + (",{},{},{},{},mass".format(*LESION) if cancer else ",,,,,"))
                identity = ImageIdentity(f"P{patient}", side=side, view=view)
                marks = random_marks(draw, candidates, cancer)
                # The path is given as its table has it, which makes writing far quicker.
                images.append(
                    ImageResult(f"../{name}", identity, Status.ANALYSED, "", marks, None, score)
                )
        exams.append(ExamResult(tuple(images), threshold=0.5))
    layout = ResultTables()
    for table in (DETECTIONS, CANDIDATES, IMAGES, BREASTS):
        rows = (row for exam in exams for row in layout.rows(table, exam))
        write_table(folder / "found" / table, layout.columns(table), rows)
    for name, lines in (("labels.csv", labels), ("boxes.csv", boxes), *tables.items()):
        (folder / name).write_text("\n".join(lines), encoding="utf-8")


def random_marks(draw: random.Random, count: int, on_lesion: bool) -> tuple[Detection, ...]:
    marks = [Detection(LESION, "mass", draw.betavariate(3, 2))] if on_lesion else []
    while len(marks) < count:
        x, y = draw.uniform(200, 900), draw.uniform(200, 900)
        marks.append(Detection((x, y, x + 50, y + 50), "mass", draw.betavariate(1, 4)))
    return tuple(sorted(marks, key=lambda mark: -mark.score))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--breasts", type=int, default=100_000)
    parser.add_argument("--candidates", type=int, default=2, help="for each image")
    parser.add_argument("--only", choices=CASES, action="append")
    args = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print(f"| {args.breasts:,} breasts | Time | CPU time | Memory |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_study(Path(scratch), args.breasts, args.candidates)
        for case in args.only or CASES:
            options = f"{CASES[case]} --by site --output-dir {case}".split()
            cost = cost_of(*MAMMO_RETINA, "evaluate", "csv", *options)
            seconds = f"{cost.seconds:.0f} s | {cost.cpu_seconds:.0f} s"
            print(f"| {case} | {seconds} | {cost.megabytes:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
