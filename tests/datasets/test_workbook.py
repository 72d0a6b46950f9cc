"""What only a workbook has: merged cells, and cells that are stored but empty."""

import zipfile

import openpyxl
import pytest

from mammo_retina.datasets import limits
from mammo_retina.datasets.records import grids_of
from mammo_retina.errors import InputError


def workbook(path, rows, merged=(), more_xml=""):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(plain := path / "plain.xlsx")
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path / "t.xlsx", "w") as new:
        for part in old.namelist():
            end = b"</sheetData>"
            new.writestr(part, old.read(part).replace(end, more_xml.encode() + end))
    return path / "t.xlsx"


def records(path):
    [grid] = grids_of(path)
    return dict(grid.records())


def test_a_merged_cell_holds_for_the_rows_that_it_spans_and_no_others(tmp_path):
    rows = [["Title"], ["P1", "L", "a"], [None, None, "b"], [None, "R", "c"], [None, "L", "d"]]
    rows += [["P2", "L", "e"], []]
    path = workbook(tmp_path, rows, ["A1:C1", "A2:A4", "B2:B3", "A6:A7", "B6:B7", "C6:C7"])
    assert records(path) == {
        1: ["Title", "", ""],
        2: ["P1", "L", "a"],
        3: ["P1", "L", "b"],
        4: ["P1", "R", "c"],
        5: ["", "L", "d"],
        6: ["P2", "L", "e"],
    }


def test_cells_that_are_only_formatted_do_not_widen_a_table(tmp_path):
    borders = "".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(2, 500))
    last = '<row r="500"><c r="A500"/><c><v>7</v></c></row>'
    assert records(workbook(tmp_path, [["a"]], more_xml=borders + last)) == {
        1: ["a", ""],
        500: ["", "7"],
    }


def test_a_stray_value_far_to_the_right_adds_one_column(tmp_path):
    found = records(workbook(tmp_path, [["a"]], more_xml='<row><c r="XFD2"><v>7</v></c></row>'))
    assert (len(found[1]), found[2][-1]) == (17, "7")


def test_a_row_longer_than_excels_is_refused(tmp_path):
    with pytest.raises(InputError, match="16,384 cells in a row"):
        grids_of(workbook(tmp_path, [["a"]], more_xml=f"<row>{'<c/>' * 20_000}</row>"))


def test_values_scattered_over_too_large_a_grid_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 99)
    with pytest.raises(InputError, match="99 cells"):
        grids_of(workbook(tmp_path, [{column: "x"} for column in range(1, 11)]))
