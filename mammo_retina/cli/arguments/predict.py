from argparse import ArgumentParser
from pathlib import Path

from mammo_retina.cli.arguments.shared import (
    add_gpu,
    add_merging,
    add_output_dir,
    add_pictures,
    add_preparation,
    fraction,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="files and folders")
    parser.add_argument("--model", type=Path, help=".keras or .onnx (default: bundled)")
    parser.add_argument(
        "--score-threshold", type=fraction, help="default: the model's; 0 keeps every candidate"
    )
    add_output_dir(parser, "predict")
    add_pictures(parser)
    parser.add_argument(
        "--dicom", action="store_true", help="also write structured reports and presentation states"
    )
    parser.add_argument("--outline", action="store_true", help="outline and measure each mass")
    parser.add_argument("--outline-model", type=Path, help="with this U-Net (default: bundled)")
    add_merging(parser)
    add_preparation(parser)
    add_gpu(parser)
