"""The node examines images one by one, and still knows what only their study shows."""

from pydicom import uid

from tests.imaging.dicom_builder import write_dicom
from tests.node.steps import analyst_of, description, opened, receive, summary, work
from tests.reporting.review.builders import breast


def test_a_screen_save_and_slices_are_left_out_of_a_report_and_a_caution_is_in_it(tmp_path):
    images = [
        {"SOPClassUID": uid.SecondaryCaptureImageStorage},
        *({"SeriesInstanceUID": "1.5", "SliceLocation": n} for n in range(5)),
        {"BreastImplantPresent": "YES"},
    ]
    files = [
        write_dicom(tmp_path / f"{n}", breast() + n, StudyInstanceUID="1.2", **tags)
        for n, tags in enumerate(images)
    ]
    with opened(tmp_path / "spool") as spool:
        receive(spool, *files)
        (report,) = work(spool, analyst_of(tmp_path))

    said = description(report)
    assert (summary(report), said.count(": analysed")) == ("111243", 1)
    for words in ("screen save", "as in tomosynthesis (5 images)", "a breast with an implant"):
        assert words in said
