"""Whatever is within the limits is read, and the rest is refused, in a bounded memory."""

import subprocess
import sys
import zipfile

import pytest

from mammo_retina.datasets.limits import MAX_ROWS
from mammo_retina.datasets.table import read_table
from mammo_retina.errors import InputError

CAPPED = """
import resource, sys
import mammo_retina.datasets.{module} as reader
from mammo_retina.errors import InputError
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {megabytes} * 10**6,) * 2)
try:
    print(len(reader.read_{module}(sys.argv[1], {options})))
except InputError as error:
    print(error)
"""
BOXES = "path,x1,y1,x2,y2,class_name"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux")


def read_capped(path, module, megabytes):
    options = "check_images=False" if module == "annotations" else ""
    code = CAPPED.format(module=module, megabytes=megabytes, options=options)
    try:
        return subprocess.check_output([sys.executable, "-c", code, path], text=True).strip()
    finally:
        path.unlink()


def write_rows(path, header, row, count):
    with path.open("w") as file:
        file.write(f"{header}\n")
        file.writelines(row.format(n=n, exam=n // 4, fifth=n // 5) + "\n" for n in range(count))
    return path


@linux_only
def test_one_endless_line_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(499 * 10**6)
    assert "too long" in read_capped(tmp_path / "t.csv", "annotations", 100)


@linux_only
def test_a_table_of_too_many_cells_is_refused(tmp_path):
    header = BOXES + "".join(f",c{n}" for n in range(2000))
    table = write_rows(tmp_path / "t.csv", header, "{n}.png" + "," * 2005, 20_000)
    assert "20,000,000 cells" in read_capped(table, "annotations", 300)


def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 101 * 10**6)
    with pytest.raises(InputError, match="above the limit of 100 MB"):
        read_table(tmp_path / "t.xlsx", ["path"])


@linux_only
@pytest.mark.slow
@pytest.mark.parametrize(("rows", "said"), [(MAX_ROWS, str(MAX_ROWS)), (MAX_ROWS + 1, "limit")])
def test_the_longest_annotation_table_takes_under_2_gb(tmp_path, rows, said):
    header = f"{BOXES},patient_id,study_id,side,view,cancer"
    row = "images/{n}.dcm,{n}.5,20,9{n}.5,40,mass,P{exam},1.2.826.0.1.3680043.8.{exam},L,CC,0"
    assert said in read_capped(
        write_rows(tmp_path / "t.csv", header, row, rows), "annotations", 2000
    )


@linux_only
@pytest.mark.slow
def test_the_longest_detections_table_takes_under_2_gb(tmp_path):
    row = "images/{fifth}.dcm,{n}.5,20,9{n}.5,40,mass,0.{n},3.5,2.5,0.{n}," + "x" * 70
    header = f"{BOXES},score,birads,density,malignancy,study_id"
    table = write_rows(tmp_path / "t.csv", header, row, 2_999_999)
    assert read_capped(table, "detections", 2000) == str(MAX_ROWS)
