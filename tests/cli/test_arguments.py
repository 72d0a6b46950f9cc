"""Flags are derived from the options' fields, and wrong values are refused by their flag."""

import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

import pytest

from mammo_retina.cli import train
from mammo_retina.options.checking import checked
from mammo_retina.options.training import TrainOptions


def test_each_kind_of_flag_reaches_its_field():
    parser = ArgumentParser()
    train.add_arguments(parser)
    line = (
        "--gpu 0,1 csv --add b a --add c --no-sharpen names --lr 1e-4 --tensorboard-freq 5 "
        "--no-weights --preset compact --multi-gpu"
    )
    assert checked(TrainOptions, vars(parser.parse_intermixed_args(line.split()))) == TrainOptions(
        annotations=Path("a"),
        classes=Path("names"),
        add=(Path("b"), Path("c")),
        gpu=(0, 1),
        sharpen=False,
        lr=1e-4,
        tensorboard_freq=5,
        no_weights=True,
        preset="compact",
        multi_gpu=0,
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train csv a --epochs 1.5", "--epochs: expected a whole number (at least 1), got 1.5"),
        ("train csv a --lr inf", "--lr: expected a number (at least 0), got inf"),
        ("train csv a --preset big", "--preset: expected one of compact, martins2019, got 'big'"),
        ("predict a --gpu 0,x", "--gpu: expected one or more values, each a whole number"),
        ("import coco a --findings ,", "--findings: expected one or more values"),
        ("segment train a --snapshot b --model c", "--snapshot contradicts --model"),
    ],
)
def test_a_wrong_value_is_refused_by_its_flag(run, line, message):
    assert message in run(line, status=2)


def test_help_imports_no_slow_library():
    program = (
        "import sys; from mammo_retina.cli.main import COMMANDS, command_module; "
        "[command_module(name) for name in COMMANDS]; print('numpy' in sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"False\n"
