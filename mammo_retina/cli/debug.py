"""`debug`: draw tiles, anchors and augmentation, and report anchor coverage."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from mammo_retina.cli.arguments import add_dataset_type, add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.training import DebugOptions

if TYPE_CHECKING:
    from mammo_retina.workflows.debug import DebugResult

log = logging.getLogger(__name__)

NAMED_MISFITS = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_dataset_type(parser)
    add_options(parser, DebugOptions)
    parser.add_argument("--no-gui", action="store_true", help="open no window")


def run(args: Namespace) -> int:
    from mammo_retina.workflows.debug import debug

    result = debug(checked(DebugOptions, vars(args)))
    _print_coverage(result)
    print(f"Pictures of {len(result.pictures)} of the {result.images} images: {args.output_dir}")
    if result.pictures and not args.no_gui:
        _browse(result.pictures)
    return 0


def _print_coverage(result: "DebugResult") -> None:
    coverage = result.coverage
    misfits = [entry for entry in coverage if not entry.fits]
    print(
        f"{len(coverage) - len(misfits)} of {len(coverage)} masses have an anchor with IoU "
        f"{result.positive_iou} or more; the median best IoU is "
        f"{median(entry.best_iou for entry in coverage):.2f}: {result.coverage_table}"
    )
    for entry in sorted(misfits, key=lambda entry: entry.best_iou)[:NAMED_MISFITS]:
        cause = (
            f"no anchor fits {entry.width:.0f} x {entry.height:.0f} px, IoU {entry.best_iou:.2f}"
        )
        cause = "it lies outside the breast" if entry.is_outside_breast else cause
        print(f"  line {entry.lesion.line}, {entry.image.columns['path']}: {cause}")


def _browse(files: Sequence[Path]) -> None:
    import cv2
    import numpy as np

    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        log.info("there is no display, so no window opens")
        return
    print("In the window: a goes back, q quits, and any other key goes on")
    index = 0
    while index < len(files):
        picture = cv2.imdecode(np.fromfile(files[index], np.uint8), cv2.IMREAD_COLOR)
        cv2.imshow("mammo-retina debug", np.asarray(picture))
        key = cv2.waitKey()
        if key in (ord("q"), ord("\x1b"), -1):
            break
        index = max(index - 1, 0) if key == ord("a") else index + 1
    cv2.destroyAllWindows()
