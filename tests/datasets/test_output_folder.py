import shutil
from contextlib import suppress

import pytest

from mammo_retina.datasets.output_folder import output_folder
from mammo_retina.errors import InputError


def publish(folder, files, **options):
    with output_folder(folder, ["*.csv"], **options) as output, output.staging() as stage:
        for name, text in files.items():
            (stage / name).write_text(text)
        output.publish(stage)


def tables(folder):
    return {file.name: file.read_text() for file in folder.glob("*.csv")}


@pytest.mark.parametrize(("image", "index_holds"), [("../a.png", True), ("a.png", False)])
def test_a_moved_index_goes_if_its_tables_were_rewritten(tmp_path, image, index_holds):
    folder, names = tmp_path / "found", [".results", "images.csv"]
    with output_folder(folder, names) as output:
        output.clear()
        (folder / ".results").mkdir()
        (folder / ".results/index.json").write_text("{}")
        (folder / "images.csv").write_text(f"path,status\n{image},analysed\n")
    with output_folder(folder, names) as output:
        output.clear()
    assert (output.moved_to / ".results/index.json").exists() == index_holds


def test_published_tables_and_other_commands_results_leave_each_other_alone(tmp_path):
    folder = tmp_path / "study"
    with suppress(KeyboardInterrupt), output_folder(folder, ["metrics.json"]) as output:
        output.in_progress.mkdir()
        raise KeyboardInterrupt
    publish(folder, {"train.csv": "old"})
    assert output.in_progress.exists()
    with output_folder(folder, ["metrics.json"], overwrite=True) as output:
        output.clear()
    assert tables(folder) == {"train.csv": "old"}


def test_an_input_is_not_replaced_under_another_name(tmp_path):
    publish(tmp_path / "sets", {"train.csv": "old"})
    (tmp_path / "mine.csv").hardlink_to(tmp_path / "sets/train.csv")
    inputs = [tmp_path / "mine.csv"]
    with pytest.raises(InputError, match="would be overwritten"):
        publish(tmp_path / "sets", {"train.csv": "new"}, overwrite=True, inputs=inputs)
    assert tables(tmp_path / "sets") == {"train.csv": "old"}


@pytest.mark.parametrize(("moves", "left"), [(0, ["old"]), (1, ["new"])])
def test_a_crash_while_publishing_neither_mixes_two_runs_nor_empties_the_folder(
    tmp_path, monkeypatch, moves, left
):
    def crashing_move(source, target):
        if not next(allowed, False):
            raise KeyboardInterrupt
        source.replace(target)

    allowed, names = iter([True] * moves), ["train.csv", "val.csv"]
    publish(tmp_path, dict.fromkeys([*names, "test.csv"], "old"))
    monkeypatch.setattr(shutil, "move", crashing_move)
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, dict.fromkeys(names, "new"), overwrite=True)
    assert list(tables(tmp_path).values()) == left
