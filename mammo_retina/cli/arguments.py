"""Arguments that several commands take."""

import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path


def number(kind: type[int | float], low: float, high: float = math.inf) -> Callable[[str], float]:
    """An argument type for a finite number from `low` to `high`."""
    noun = "a whole number" if kind is int else "a number"
    expected = f"{noun} from {low:g} to {high:g}" if high < math.inf else f"{noun}, {low:g} or more"

    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not (low <= value <= high and math.isfinite(value)):
            raise ArgumentTypeError(f"expected {expected}, got '{text}'")
        return value

    return parse


count = number(int, 1)
natural = number(int, 0)
fraction = number(float, 0, 1)


def gpu_indices(text: str) -> list[int]:
    return [int(natural(part)) for part in text.split(",")]


def add_dataset(parser: ArgumentParser) -> None:
    parser.add_argument("dataset_type", choices=["csv"], help="as in keras-retinanet")
    parser.add_argument("annotations", type=Path, help="a table of path,x1,y1,x2,y2,class_name")
    parser.add_argument("classes", type=Path, nargs="?", help="a table of name,id (optional)")


def add_pooling(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--add",
        type=Path,
        action="append",
        default=[],
        metavar="TABLE",
        help="pool another table with the first; may repeat",
    )


def add_output_dir(parser: ArgumentParser, name: str) -> None:
    default = Path("outputs", name)
    parser.add_argument("--output-dir", type=Path, default=default, help=f"default: {default}")


def add_gpu(parser: ArgumentParser) -> None:
    parser.add_argument("--gpu", type=gpu_indices, help="GPU index, or several with commas")


def add_preparation(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("preparation (sizes are measured on the breast)")
    side = number(int, 32, 10_000)
    group.add_argument("--image-min-side", type=side, help="scale the short side to this")
    group.add_argument("--image-max-side", type=side, help="but the long side to at most this")
    group.add_argument("--no-resize", action="store_true", help="keep the file's resolution")
    group.add_argument(
        "--sharpen", action=BooleanOptionalAction, help="restore fine detail to blurred images"
    )


def add_architecture(parser: ArgumentParser) -> None:
    parser.add_argument("--backbone", help="resnet18, resnet34, resnet50 or resnet101")
    parser.add_argument("--config", type=Path, help="an INI file of anchors and pyramid levels")


def add_plan(parser: ArgumentParser) -> None:
    """What `train` and `debug` need to make the same tiles."""
    parser.add_argument("--preset", choices=["compact", "martins2019"], help="default: compact")
    add_architecture(parser)
    add_preparation(parser)
    group = parser.add_argument_group("tiles")
    group.add_argument("--tile-size", type=number(int, 64, 4096), help="a multiple of 32")
    group.add_argument(
        "--detector-scale",
        type=number(float, 0.25, 1),
        help="shrink each image by this for the detector alone, which makes it faster",
    )
    group.add_argument(
        "--random-transform",
        action=BooleanOptionalAction,
        help="vary geometry and appearance (default: on for compact)",
    )
    group.add_argument(
        "--augment", metavar="NAMES", help="more operations, as in shear+randaugment"
    )
    add_seed(parser)
    add_cache(parser)


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=number(int, 0, 2**32 - 1), help="default: 0")


def add_cache(parser: ArgumentParser) -> None:
    parser.add_argument("--cache-dir", type=Path, help="keep prepared images here for later runs")


def add_merging(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("inference (default: as the model's file says)")
    group.add_argument(
        "--tiled", action=BooleanOptionalAction, help="overlapping tiles, or else one pass"
    )
    group.add_argument(
        "--flip", action=BooleanOptionalAction, help="also run on the image flipped vertically"
    )
    group.add_argument("--no-rescore", action="store_true", help="merge boxes by plain NMS")
    group.add_argument("--nms-threshold", type=fraction, help="IoU above which marks merge")
    group.add_argument("--max-detections", type=count, help="for each image")


def add_pictures(parser: ArgumentParser) -> None:
    parser.add_argument("--no-overlays", action="store_true", help="draw no pictures of the marks")
    parser.add_argument("--report", action="store_true", help="also write report.html for review")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="delete earlier results, instead of moving them"
    )


def add_analysis(parser: ArgumentParser) -> None:
    """The flags of `ModelOptions`, apart from the model itself."""
    add = parser.add_argument_group("exams").add_argument
    add("--single-view", action="store_true", help="judge each image alone")
    add("--force", action="store_true", help="also analyse unsuitable images")
    add_merging(parser)
    add_preparation(parser)
    add_gpu(parser)
    add = parser.add_argument_group("processes").add_argument
    add("--threads", type=count, metavar="N", help="limit one process to N threads")
    add("--workers", type=count, metavar="N", help="run on N local processes")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_scoring(parser: ArgumentParser) -> None:
    """The flags of `ScoringOptions`."""
    add = parser.add_argument_group("scoring").add_argument
    add("--by", action="append", default=[], metavar="COLUMN", help="or 'size'; may be repeated")
    add("--iou-threshold", type=fraction, help="for a hit (default: 0.2, and 0.5 for mAP)")
    add("--centre-in-box", action="store_true", help="count a hit by the mark's centre instead")
    add("--score-threshold", type=float, help="drop marks below this (default: keep all)")
    add("--ignore-classes", action="store_true", help="let any mark hit any lesion")


def add_run(parser: ArgumentParser) -> None:
    """The flags of `RunOptions`, which any training run has."""
    _add_schedule(parser)
    add = parser.add_argument_group("validation").add_argument
    add(
        "--val-annotations",
        type=Path,
        action="append",
        default=[],
        metavar="TABLE",
        help="picks the best epoch and its threshold; may repeat",
    )
    add("--allow-patient-overlap", action="store_true", help="accept a patient in both sets")
    _add_output(parser)
    _add_hardware(parser)


def _add_schedule(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("schedule (default: the preset's)").add_argument
    add("--epochs", type=count)
    add("--steps", type=count, help="in each epoch")
    add("--batch-size", type=count, help="tiles in each step, over all devices")
    add("--lr", type=number(float, 0), help="the highest learning rate")
    add("--initial-epoch", type=natural, help="skip this many epochs of the schedule")
    add(
        "--time-limit",
        type=number(float, 0),
        metavar="MINUTES",
        help="stop after the last epoch that fits, to be resumed later",
    )


def _add_output(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--overwrite", action="store_true", help="replace the run in that folder")
    add("--no-snapshots", action="store_true", help="write only the logs")
    add("--tensorboard-dir", type=Path, help="default: tensorboard/ in the run's folder")
    add(
        "--tensorboard-freq",
        type=_frequency,
        default="epoch",
        help="'epoch' (default), 'batch' or a step count",
    )


def _add_hardware(parser: ArgumentParser) -> None:
    add_gpu(parser)
    add = parser.add_argument_group("hardware").add_argument
    add("--multi-gpu", type=natural, nargs="?", const=0, metavar="N", help="use N GPUs, or all")
    add("--precision", choices=["float32", "mixed_float16", "mixed_bfloat16"])
    add("--workers", type=natural, default=1, help="threads that make tiles (default: 1)")
    add("--max-queue-size", type=count, default=4, help="batches made ahead (default: 4)")


def _frequency(text: str) -> int | str:
    return text if text in ("epoch", "batch") else int(count(text))
