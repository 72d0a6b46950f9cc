"""The spool and the analyst, step by step and without a network."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from mammo_retina.errors import InputError
from mammo_retina.node.analyst import Analyst
from mammo_retina.node.overview import overview
from mammo_retina.options.node import AnalysisOptions
from tests.node.network import QUICK, instances, write_study
from tests.node.steps import changed, description, examine, fates, images, opened, receive, work
from tests.reporting.dicom.samples import evidence

DAY = 24 * 3600


@pytest.fixture(scope="module")
def analyst(tmp_path_factory):
    return Analyst(AnalysisOptions(**QUICK), tmp_path_factory.mktemp("scratch"))


def test_views_that_come_apart_are_judged_as_if_they_had_come_together(spool, analyst, tmp_path):
    _, files = write_study(tmp_path)
    for file in files:
        receive(spool, file)
        (apart,) = work(spool, analyst)
        assert images(spool) == []
    with opened(tmp_path / "other") as other:
        receive(other, *files)
        (together,) = work(other, analyst)

    assert apart.ContentSequence == together.ContentSequence
    assert apart.SOPInstanceUID != together.SOPInstanceUID


def test_a_study_waits_until_it_is_quiet_and_examined(spool, analyst, tmp_path):
    _, (first, second) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, first)
    examine(spool, analyst)
    assert spool.take_quiet_exam(3600) is None
    receive(spool, second)
    assert spool.take_quiet_exam(0) is None


def test_a_view_that_arrives_while_the_report_is_written_gets_another(spool, analyst, tmp_path):
    _, (first, second) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, first)
    examine(spool, analyst)
    study = spool.take_quiet_exam(0)
    receive(spool, second)
    spool.queue_report(study, analyst.report(study))

    assert [len(evidence(report)) for report in work(spool, analyst)] == [1, 2]


def test_what_comes_under_a_known_uid(spool, analyst, tmp_path):
    _, (file, other) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, file, file)
    assert len(work(spool, analyst)) == 1

    receive(spool, file, changed(file, StationName="added on the way"))
    receive(spool, changed(file, PixelData=b"cut short!"))
    assert work(spool, analyst) == []
    assert images(spool) == list((spool.folder / "failed").iterdir()) == []

    receive(spool, changed(file, ImageLaterality="L"))
    assert [fates(report) for report in work(spool, analyst)] == [["Left CC: analysed"]]

    receive(spool, changed(other, SOPInstanceUID=instances([file]).pop()))
    (clash,) = work(spool, analyst)
    assert sorted(fate.split(": ")[1] for fate in fates(clash)) == ["analysed", "failed"]


def test_a_file_that_fails_again_gives_no_second_report(spool, analyst, tmp_path):
    _, (file,) = write_study(tmp_path, ["RCC"])
    for reports in (1, 0):
        receive(spool, changed(file, PixelData=b"cut short!"))
        assert len(work(spool, analyst)) == reports
        assert len(list((spool.folder / "failed").iterdir())) == 1


def test_a_late_processed_twin_takes_the_place_of_the_raw_image(spool, analyst, tmp_path):
    study, (raw,) = write_study(tmp_path, ["RCC"], PresentationIntentType="FOR PROCESSING")
    _, (processed,) = write_study(tmp_path, ["RCC"], StudyInstanceUID=study)
    for file in (raw, processed):
        receive(spool, file)
        (report,) = work(spool, analyst)

    assert fates(report) == ["Right CC: analysed", "Right CC: unsuitable"]


def test_another_model_vouches_only_for_what_it_can_examine(spool, analyst, tmp_path):
    _, (gone, waiting) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, gone)
    work(spool, analyst)
    receive(spool, waiting)
    examine(spool, analyst)
    spool.resume("second model")

    (report,) = work(spool, analyst)
    assert fates(report) == ["Right MLO: analysed", "Right CC: failed"]
    (study,) = overview(spool.folder)
    assert (study.state, "send it again" in study.notes[0]) == ("failed", True)
    receive(spool, gone, waiting)
    (report,) = work(spool, analyst)
    assert fates(report) == ["Right CC: analysed", "Right MLO: analysed"]
    assert [study.state for study in overview(spool.folder)] == ["done"]


def test_a_restart_carries_on_from_each_step(analyst, tmp_path):
    _, (file,) = write_study(tmp_path, ["RCC"])
    delivered = []
    steps = [
        lambda spool: receive(spool, file),
        lambda spool: spool.take_image(),
        lambda spool: examine(spool, analyst),
        lambda spool: spool.take_quiet_exam(0),
        lambda spool: spool.queue_report(s := spool.take_quiet_exam(0), analyst.report(s)),
        lambda spool: spool.postpone_delivery(spool.next_delivery()[0], "away"),
        lambda spool: shutil.copy(file, spool.folder / "images" / "never acknowledged"),
        lambda spool: delivered.extend(work(spool, analyst)),
    ]
    states = []
    for step in steps:
        with opened(tmp_path / "spool") as spool:
            step(spool)
        states += [study.state for study in overview(spool.folder)]

    assert states == ["waiting"] * 7 + ["done"]
    assert (len(delivered), images(spool)) == (1, [])


def test_a_study_whose_image_broke_off_waits_for_the_others(spool, tmp_path):
    receive(spool, *write_study(tmp_path, ["RCC", "RMLO"])[1])
    other, files = write_study(tmp_path, ["LCC"])
    receive(spool, *files)
    spool.take_image()

    assert spool.take_image().identity.study_id == other


def test_deliveries_back_off_up_to_a_minute_and_hold_up_no_other_study(spool, analyst, tmp_path):
    receive(spool, *write_study(tmp_path, ["RCC"])[1])
    examine(spool, analyst)
    spool.queue_report(study := spool.take_quiet_exam(0), analyst.report(study))

    waits = [spool.postpone_delivery(study.studies[0].key, "away") for _ in range(8)]
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]
    other, files = write_study(tmp_path, ["RCC"])
    receive(spool, *files)
    assert [report.StudyInstanceUID for report in work(spool, analyst)] == [other]


def test_a_report_that_cannot_be_written_keeps_its_images(spool, analyst, tmp_path):
    receive(spool, *write_study(tmp_path, ["RCC"])[1])
    examine(spool, analyst)
    spool.give_up_report(spool.take_quiet_exam(0), "a bug")

    assert (work(spool, analyst), len(images(spool))) == ([], 1)
    assert [study.state for study in overview(spool.folder)] == ["failed"]
    spool.resume("first model")
    assert len(work(spool, analyst)) == 1
    assert [study.state for study in overview(spool.folder)] == ["done"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_name_in_the_spool_comes_from_the_sender(spool, tmp_path):
    _, (file,) = write_study(tmp_path, ["RCC"])
    receive(spool, changed(file, SOPInstanceUID="../../x", PatientID="../y"))

    (kept,) = images(spool)
    assert len(bytes.fromhex(kept.stem)) == 32
    assert kept.stat().st_mode & 0o777 == 0o600


def test_a_spool_has_one_node_and_a_folder_of_its_own(spool, tmp_path):
    with pytest.raises(InputError, match="another run"), opened(spool.folder):
        pass
    with pytest.raises(InputError, match="holds other files"), opened(tmp_path):
        pass
    with pytest.raises(InputError, match="is no spool"):
        list(overview(tmp_path))


def test_a_delivered_study_leaves_no_wording_of_its_headers(spool, analyst, tmp_path):
    free_text = """StudyDescription SeriesDescription ProtocolName BodyPartExamined ImageComments
        PatientName ReferringPhysicianName OperatorsName AcquisitionDeviceProcessingDescription"""
    tags = dict.fromkeys(free_text.split(), "JANE ROE") | {"PatientBirthDate": "19470312"}
    _, files = write_study(tmp_path, ["RCC", "RMLO"], **tags)
    receive(spool, files[0], changed(files[1], PresentationIntentType="FOR PROCESSING"))
    (report,) = work(spool, analyst)

    assert report.StudyDescription == "JANE ROE"
    kept = b"".join(file.read_bytes() for file in spool.folder.rglob("*") if file.is_file())
    assert b"JANE" not in kept.upper()
    assert b"19470312" not in kept


@pytest.mark.parametrize(
    ("tags", "caution"),
    [
        ({"BreastImplantPresent": "YES"}, "implant"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw"),
    ],
)
def test_a_record_keeps_its_view_s_caution(spool, analyst, tmp_path, tags, caution):
    receive(spool, *write_study(tmp_path, ["RCC"], **tags)[1])
    (report,) = work(spool, analyst)

    assert caution in description(report)


def test_finished_studies_expire_and_waiting_ones_never_do(spool, analyst, tmp_path, monkeypatch):
    done, (sound, damaged) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, sound, changed(damaged, PixelData=b"cut short!"))
    work(spool, analyst)
    waiting = []
    for finish in (
        lambda: spool.give_up_report(spool.take_quiet_exam(0), "a bug"),
        lambda: spool.queue_report(exam := spool.take_quiet_exam(0), analyst.report(exam)),
        lambda: None,
    ):
        study, files = write_study(tmp_path, ["RCC"])
        receive(spool, *files)
        examine(spool, analyst)
        finish()
        waiting.append(study)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 29 * DAY)
    assert spool.expire(30 * DAY) == 0
    monkeypatch.setattr(time, "time", lambda: now + 31 * DAY)
    assert spool.expire(30 * DAY) == 2

    assert [study.uid for study in overview(spool.folder)] == waiting[1:]
    assert len(list(spool.folder.glob("*/*"))) == 2
    assert done.encode() not in (spool.folder / "spool.sqlite").read_bytes()


def test_an_upsert_names_its_conflict_as_sqlite_3_34_needs(spool, analyst, tmp_path):
    statements = []
    spool._database.set_trace_callback(statements.append)
    receive(spool, *write_study(tmp_path, ["RCC"])[1])
    work(spool, analyst)

    words = " ".join(" ".join(statements).split())
    assert words.count("ON CONFLICT (") == words.count("DO UPDATE") > 0
    assert "RETURNING" not in words


def test_a_later_release_s_spool_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "spool.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="a later release"), opened(tmp_path):
        pass
