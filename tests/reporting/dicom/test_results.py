import shutil
from dataclasses import replace

import pydicom
import pytest
from PIL import Image
from pydicom.sr.codedict import codes

from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.domain.result import Status
from tests.reporting.dicom.checkers import assert_conformant
from tests.reporting.dicom.samples import (
    MASS,
    MODEL,
    OUTLINED,
    STUDY,
    evidence,
    regions,
    source,
    try_to_write,
    values,
    view,
    write,
)

ANALYSED, UNSUITABLE, FAILED = Status


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def summary(report):
    (code,) = values(report, codes.DCM.CADProcessingAndFindingsSummary)
    return code


def statements(report):
    texts = values(report, codes.DCM.Comment) + values(report, codes.DCM.ImpressionDescription)
    return "\n".join(texts).splitlines()[2:]


def uids(paths):
    datasets = map(pydicom.dcmread, paths)
    return [uid for d in datasets for uid in (d.SeriesInstanceUID, d.SOPInstanceUID)]


def test_output_joins_the_study_in_new_series_and_leaves_the_sources_untouched(tmp_path):
    normal, marked = source(tmp_path / "a.dcm"), source(tmp_path / "b.dcm")
    before = [path.read_bytes() for path in (normal, marked)]
    report, state = written = write({normal: [], marked: [MASS]}, tmp_path)

    assert_conformant(written)
    assert [path.read_bytes() for path in (normal, marked)] == before
    assert files(tmp_path / "out") == sorted(written)
    assert (report.name, state.name) == ("report.dcm", "marks-1-b.dcm")
    sources, outputs = ([*map(pydicom.dcmread, paths)] for paths in ([normal, marked], written))
    assert {(d.PatientID, d.StudyInstanceUID) for d in outputs} == {("0001", STUDY)}
    assert len({d.SeriesInstanceUID for d in sources + outputs}) == 4
    assert all("research use only" in d.SeriesDescription for d in outputs)
    assert set(evidence(report)) == {d.SOPInstanceUID for d in sources}
    (shown_on,) = regions(report)[0].roi.ContentSequence
    assert shown_on.referenced_sop_instance_uid == sources[1].SOPInstanceUID


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"StudyInstanceUID": "1.2.3"}),
        ({}, {"PatientID": "0002"}),
        ({"PatientID": None}, {"PatientID": None, "PatientName": "Other^One"}),
        ({"StudyInstanceUID": None, "PatientID": "anonymous"},) * 2,
    ],
    ids=["two studies", "one UID, two patients", "one UID, two names", "no UID"],
)
def test_what_may_be_different_studies_is_never_mixed(tmp_path, first, second):
    images = [source(tmp_path / n / "1.dcm", **tags) for n, tags in (("a", first), ("b", second))]
    reports = write({image: [] for image in images}, tmp_path)

    assert sorted(map(evidence, reports)) == sorted(
        [pydicom.dcmread(image).SOPInstanceUID] for image in images
    )


def test_a_copy_of_an_image_is_reported_once(tmp_path):
    image = source(tmp_path / "a.dcm")
    copy = shutil.copy(image, tmp_path / "copy.dcm")
    report, _ = write({image: [MASS], copy: [MASS]}, tmp_path)

    assert len(regions(report)) == 1


def test_another_image_under_the_same_uid_fails_alone(tmp_path):
    first, second = (source(tmp_path / f"{n}.dcm", SOPInstanceUID="1.2.3") for n in "ab")
    found = {first: [MASS], second: [replace(MASS, score=0.5)]}
    outcome = try_to_write(found, tmp_path)

    assert list(outcome.failed) == [second]
    assert f"differs from {first} but has its SOPInstanceUID" in outcome.failed[second]
    assert len(regions(outcome.written[0])) == 1


@pytest.mark.parametrize("study", [STUDY, None])
def test_a_second_run_replaces_a_study_and_keeps_other_files(tmp_path, study):
    image = source(tmp_path / "a.dcm", StudyInstanceUID=study)
    report, _ = write({image: [MASS]}, tmp_path)
    earlier = pydicom.dcmread(report)
    note = report.with_name("my notes.dcm")
    note.touch()
    write({image: []}, tmp_path)

    assert files(tmp_path / "out") == [note, report]
    assert regions(report) == []
    assert pydicom.dcmread(report).StudyInstanceUID == earlier.StudyInstanceUID
    assert pydicom.dcmread(report).SOPInstanceUID != earlier.SOPInstanceUID


@pytest.mark.parametrize("text", ["../x", "..", "a/b", "..\\x", "é" * 300])
def test_no_tag_steers_a_file_out_of_the_folder(tmp_path, text):
    tags = dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "PatientID"), text)
    image = source(tmp_path / "a.dcm", **tags)
    written = write({image: [MASS]}, tmp_path)

    assert files(tmp_path) == sorted([image, *written])
    assert [path.resolve().parent.parent for path in written] == [tmp_path.resolve() / "out"] * 2


def test_other_formats_and_failures_are_named_and_the_rest_is_written(tmp_path):
    picture, gone = tmp_path / "picture.png", tmp_path / "gone.dcm"
    Image.new("L", (64, 64)).save(picture)
    good = source(tmp_path / "good.dcm", ImageLaterality="R")
    missed = source(tmp_path / "missed.dcm", StudyInstanceUID="1.2.3")
    palette = source(tmp_path / "palette.dcm", PhotometricInterpretation="PALETTE COLOR")
    found = {path: [MASS] for path in (picture, gone, good, palette)}
    found[missed] = [replace(MASS, box=(100, 100, 120, 120))]
    outcome = try_to_write(found, tmp_path)

    assert outcome.not_dicom == [picture]
    assert set(outcome.failed) == {gone, missed, palette}
    assert "lies outside" in outcome.failed[missed]
    assert "palette colour" in outcome.failed[palette]
    assert [path.name for path in outcome.written] == [
        "report.dcm",
        "marks-1-good.dcm",
        "report.dcm",
    ]
    assert len(regions(outcome.written[0])) == 2
    assert summary(outcome.written[2]) == "111244"


def test_a_study_that_cannot_be_saved_stops_no_other(tmp_path):
    found = {
        source(tmp_path / f"{n}.dcm", StudyInstanceUID=f"1.2.{n}", SOPInstanceUID=f"1.3.{n}"): []
        for n in (1, 2)
    }
    blocked, other = write(found, tmp_path)
    shutil.rmtree(blocked.parent)
    blocked.parent.touch()
    outcome = try_to_write(found, tmp_path)

    assert list(outcome.failed) == [tmp_path / "1.dcm"]
    assert outcome.written == [other]


@pytest.mark.parametrize(
    ("views", "expected"),
    [
        ([(ANALYSED, []), (UNSUITABLE, [])], "111241"),
        ([(ANALYSED, [replace(MASS, score=0.29)])], "111241"),
        ([(ANALYSED, [MASS]), (ANALYSED, [])], "111242"),
        ([(ANALYSED, []), (FAILED, [])], "111243"),
        ([(ANALYSED, [MASS]), (FAILED, [])], "111244"),
        ([(FAILED, [])], "111245"),
        ([(UNSUITABLE, [])], "111245"),
    ],
)
def test_the_summary_tells_no_findings_from_no_analysis(tmp_path, views, expected):
    results = [
        view(source(tmp_path / f"{n}.dcm"), marks, status, reason="why")
        for n, (status, marks) in enumerate(views)
    ]
    report, *_, cad = write(results, tmp_path, cad_sr=True)

    assert_conformant([report, cad])
    assert summary(report) == summary(cad) == expected
    assert len(evidence(report)) == len(evidence(cad)) == len(views)


def test_each_view_is_listed_with_its_fate_and_without_paths(tmp_path):
    folder = tmp_path / "Doe, Jane"
    spot = source(folder / "1", ViewPosition="CC SPOT", ImageLaterality="R")
    raw = source(folder / "jane raw.dcm", ImageLaterality="R")
    cut = source(folder / "jane.dcm", ViewPosition="MLO")
    cut.write_bytes(cut.read_bytes()[:-100])
    (empty := folder / "jane-2.dcm").touch()
    results = [
        view(cut, status=FAILED, reason=f"{cut} is cut short: see /var/log/x.log"),
        view(empty, status=FAILED, reason=f"{empty.name} is empty"),
        view(raw, status=UNSUITABLE, reason=f"it is the raw twin of {spot.name}"),
        view(spot, [MASS]),
    ]
    report, _, cad = write(results, tmp_path, cad_sr=True)

    assert_conformant([report, cad])
    assert statements(report) == statements(cad)
    assert statements(report)[:4] == [
        "Right CC (spot): analysed, 1 mark.",
        "Right CC: unsuitable, not analysed: it is the raw twin of another file of the exam.",
        "Left MLO: failed, not analysed: the file is cut short: see a file.",
        "Unknown side, unknown view: failed, not analysed: the file is empty.",
    ]
    assert [line.split(",")[0] for line in statements(report)[4:]] == [
        "Right breast: incomplete",
        "Left breast: incomplete",
    ]
    assert "INCOMPLETE" in pydicom.dcmread(cad).SeriesDescription


def test_a_view_whose_marks_cannot_be_written_never_looks_clear(tmp_path):
    found = {source(tmp_path / "a.dcm"): [replace(MASS, box=(100, 100, 120, 120))]}
    (report,) = try_to_write(found | {source(tmp_path / "b.dcm"): []}, tmp_path).written

    assert summary(report) == "111243"


@pytest.mark.parametrize(
    ("marks", "status", "expected"), [([MASS], ANALYSED, "111242"), ([], FAILED, "111243")]
)
def test_no_study_of_a_table_s_exam_claims_more_than_the_exam(tmp_path, marks, status, expected):
    table = ImageIdentity("woman 1", "visit 1", side="R")
    clear = source(tmp_path / "a.dcm")
    other = source(tmp_path / "b.dcm", StudyInstanceUID="1.2.3", PatientID="2", ViewPosition="MLO")
    results = [view(clear, table=table), view(other, marks, status, table)]
    reports = write(results, tmp_path, measurement_report=False, cad_sr=True)

    assert_conformant(reports)
    filed = [(d.PatientID, d.StudyInstanceUID) for d in map(pydicom.dcmread, reports)]
    assert filed == [("0001", STUDY), ("2", "1.2.3")]
    assert list(map(summary, reports)) == [expected, expected]
    assert values(reports[0], codes.DCM.ImageLaterality) == [codes.SCT.RightBreast.value]


def test_two_exams_of_one_dicom_study_keep_both_their_reports(tmp_path):
    for name in "ab":
        write([view(source(tmp_path / f"{name}.dcm"), table=ImageIdentity(name))], tmp_path)

    assert len(files(tmp_path / "out")) == 2


@pytest.mark.parametrize("tags", [{}, {"StudyInstanceUID": None, "SeriesInstanceUID": None}])
def test_the_same_input_gives_the_same_uids_under_any_name(tmp_path, tags):
    first, second = (source(tmp_path / name, **tags) for name in ("a.dcm", "b.dcm"))
    copies = shutil.copy(second, tmp_path / "1"), shutil.copy(first, tmp_path / "2")
    written = write({first: [OUTLINED], second: []}, tmp_path / "one", cad_sr=True)
    again = write({copies[0]: [], copies[1]: [OUTLINED]}, tmp_path / "two", cad_sr=True)

    assert uids(written) == uids(again)
    assert len(set(uids(written))) == 2 * len(written)


def test_other_content_or_another_model_gives_other_uids(tmp_path):
    image, other = source(tmp_path / "a.dcm"), source(tmp_path / "b.dcm")
    moved = replace(OUTLINED, box=(4.5, 10.0, 24.5, 40.5))
    runs = [
        ({image: [OUTLINED]}, MODEL),
        ({image: [moved]}, MODEL),
        ({other: [OUTLINED]}, MODEL),
        ({image: [OUTLINED]}, replace(MODEL, digest="other")),
    ]
    found = [u for marks, m in runs for u in uids(write(marks, tmp_path, model=m, cad_sr=True))]

    assert len(set(found)) == len(found) == 4 * 8


def test_a_file_cut_short_anywhere_never_gives_an_all_clear_or_another_study(tmp_path):
    sound, whole = source(tmp_path / "a.dcm"), source(tmp_path / "b.dcm").read_bytes()
    exam, cut = ImageIdentity("0001", STUDY), tmp_path / "cut.dcm"
    for length in (0, 140, 400, 700, whole.index(STUDY.encode()) + 10, 1200, len(whole) - 1):
        cut.write_bytes(whole[:length])
        views = [view(sound), view(cut, status=FAILED, table=exam)]
        (report,) = write(views, tmp_path, measurement_report=False, cad_sr=True)

        assert summary(report) == "111243"
        assert_conformant([report])
