import csv
import math
import re
from datetime import datetime

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mammo_retina.datasets.cells import parse_birads, parse_density, parse_number
from mammo_retina.datasets.limits import MAX_TABLE_MB
from mammo_retina.datasets.table import read_table, write_table
from mammo_retina.errors import InputError

COLUMNS = ("path", "score")


@pytest.fixture
def read(tmp_path):
    def written_and_read(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", COLUMNS)

    return written_and_read


@given(st.lists(st.text("=+-@' \t\r\n\",;a1é", max_size=6), min_size=1, max_size=8))
@example(["=cmd|' /C calc'!A0", "'=1", " a ", "a '", "'", "a\rb", "-3", "'-3", "-3+1", "007"])
@example(["a;=1+1", 'a;"=1', "a;'=1", "a\t@b", "a\n=1", "a; +1"])
def test_written_text_is_no_formula_and_reads_back_unchanged(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_table(path, COLUMNS, [{"path": text, "score": 1} for text in texts])
    assert [row["path"] for row in read_table(path, COLUMNS).rows] == texts
    with path.open(encoding="utf-8", newline="") as file:
        for cell, _ in csv.reader(file):
            assert cell[:1] not in tuple("=+-@\t\r\n ") or float(cell) < 0
    # As a spreadsheet splits it that expects semicolons, and so takes our quotes for text.
    assert not re.search(r'[;\t]"* *[=+@-]', path.read_text("utf-8"))


def test_numbers_are_written_as_numbers(tmp_path):
    values = [-3.5, "-3", 123456789012, 2.0, math.nan, None]
    write_table(tmp_path / "t.csv", COLUMNS, [{"path": "a", "score": v} for v in values])
    written = (tmp_path / "t.csv").read_bytes()
    assert written == b"path,score\na,-3.5\na,-3\na,123456789012\na,2\na,\na,\n"


def test_rows_know_their_lines(read):
    table = read('sep=;\nTitle\npath;score\n\n"a\n";1\n;\nb;2')
    assert [(row.line, row["path"]) for row in table.rows] == [(5, "a"), (8, "b")]


def test_no_column_is_lost_to_another(read):
    table = read("Image,Path,score,Notes,notes\n1,a,2,x,y\n")
    assert table.columns == ("image", "path", "score", "notes", "notes 2")
    assert list(table.rows[0].values()) == ["1", "a", "2", "x", "y"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "t.csv: the file is empty"),
        ('path,score\na,1\n"b,2\nc,3\n', "line 3 opens a quote"),
        ('path,score\n"a,1\n"b",2\n', "line 2 opens a quote"),
        ('path,score\na,"1', "line 2 opens a quote"),
        pytest.param('a,1\n"b,2\n' + "c,3\n" * 40_000, "line 2 opens a quote", id="long"),
        ("path,score\na,0,5\n", "line 2: more cells than headings"),
        ("file,image,score\n", "file and image on line 1 could each be path"),
        ("a|1\nb|2\n", "separated by commas, semicolons or tabs"),
        ("path,score\né,1".encode("cp1252"), "not UTF-8 text; save it as 'CSV UTF-8'"),
        (b"\xd0\xcf\x11\xe0 and so on", "an .xls or password-protected workbook"),
        (b"PK\x03\x04 cut short", "is a workbook or archive that cannot be read"),
        ("path,score".encode("utf-16"), "not UTF-8 text"),
    ],
)
def test_what_is_no_table_names_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_workbook_is_read_under_any_name_as_its_cells_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet("May")
    for row in (
        ["Title"],
        [],
        ["Path", "Score", "MRN", "day"],
        ["a", 1.234, 7, datetime(2021, 4, 3)],
    ):
        sheet.append(row)
    sheet["C4"].number_format = "0000"
    book.save(tmp_path / "t.csv")
    [row] = read_table(tmp_path / "t.csv", COLUMNS).rows
    assert (row.line, list(row.values())) == (4, ["a", "1.234", "0007", "2021-04-03"])
    assert parse_number(row, "score") == 1.234

    book.copy_worksheet(sheet).title = "June"
    book.save(tmp_path / "t.csv")
    with pytest.raises(InputError, match="May and June could each be the table"):
        read_table(tmp_path / "t.csv", COLUMNS)


def test_the_size_limit_is_checked_before_reading(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.write(b"\xff")
        file.truncate(MAX_TABLE_MB * 10**6 + 1)
    with pytest.raises(InputError, match="above the limit of 500 MB"):
        read_table(tmp_path / "t.csv", COLUMNS)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("a;12,5", 12.5),
        ('a,"12,5"', 12.5),
        ("a;0,125", 0.125),
        ("a,1.234", 1.234),
        ("a;1,234\nb;0,5", 1.234),
        ("a\t1.234\nb\t1234.567", 1.234),
        ('a,"1,234.5"', 1234.5),
        ("path;score\na;1.234,5", 1234.5),
        ("path;score\na;1\N{NO-BREAK SPACE}234,5", 1234.5),
        ("a;1'234", 1234),
        ("a,1.5E+03", 1500),
        ("a,\N{MINUS SIGN}3", -3),
    ],
)
def test_numbers_as_people_write_them(read, text, number):
    assert parse_number(read(text).rows[0], "score") == number


@pytest.mark.parametrize("text", ['a,"1,234"', "a;1.234", "a;1,234", "a;1.234\nb;0,5"])
def test_a_mark_before_three_digits_is_ambiguous_unless_the_table_settles_it(read, text):
    with pytest.raises(ValueError, match=r"score \(1.234\) is ambiguous"):
        parse_number(read(text).rows[0], "score")


@pytest.mark.parametrize("text", ["nan", "inf", "1_0", "1,2,3", "1 2", "#DIV/0!"])
def test_what_is_no_number(read, text):
    with pytest.raises(ValueError, match="is not a number"):
        parse_number(read(f"path;score\na;{text}").rows[0], "score")


@pytest.mark.parametrize("text", ["4", "4.0", "4,0", "4a", "4 C", "BI-RADS 4", "birads-4b", "IV"])
def test_birads(text):
    assert parse_birads(text) == 4


@pytest.mark.parametrize("text", ["3", "3.0", "C", "c", "DENSITY C", "ACR 3", "III"])
def test_density(text):
    assert parse_density(text) == 3


def test_unknown_categories():
    assert [parse_birads(text) for text in ("", "NA", "0")] == [None, None, 0]
    assert [parse_density(text) for text in ("", "n/a", "0")] == [None, None, None]
