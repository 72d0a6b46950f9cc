from mammo_retina.datasets.import_flow import (
    IMPORT_FLOW,
    ImportFlow,
    read_import_flow,
    write_import_flow,
)

FLOW = ImportFlow(files=5, files_excluded={"a copy of another file": 1}, rows=2, breasts=2)


def test_the_counts_belong_to_the_table_as_it_was_written(tmp_path):
    table, part = tmp_path / "annotations.csv", tmp_path / "val.csv"
    table.write_text("path,cancer\na.dcm,1\nb.dcm,0\n")
    part.write_text("path,cancer\na.dcm,1\n")
    assert read_import_flow(table) is None

    write_import_flow(table, FLOW)
    assert read_import_flow(table) == FLOW
    assert read_import_flow(table).images == 4
    assert read_import_flow(part) is None

    table.write_text("path,cancer\na.dcm,0\nb.dcm,0\n")
    assert read_import_flow(table) is None


def test_damaged_counts_are_no_counts(tmp_path):
    table = tmp_path / "annotations.csv"
    table.write_text("path,cancer\na.dcm,1\n")
    (tmp_path / IMPORT_FLOW).write_text('{"flow": ')
    assert read_import_flow(table) is None
