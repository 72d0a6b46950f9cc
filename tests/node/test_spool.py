"""The spool and the analyst, step by step and without a network."""

import io
import shutil
from types import SimpleNamespace

import pydicom
import pytest
from pydicom.sr.codedict import codes

from mammo_retina.errors import InputError
from mammo_retina.node.analyst import Analyst
from mammo_retina.node.overview import overview
from mammo_retina.node.receiving import OUT_OF_RESOURCES, SUCCESS, store
from mammo_retina.node.spool import open_spool
from mammo_retina.options.node import AnalysisOptions
from tests.node.network import QUICK, instances, write_study
from tests.reporting.dicom.samples import evidence, values


@pytest.fixture(scope="module")
def analyst(tmp_path_factory):
    return Analyst(AnalysisOptions(**QUICK), tmp_path_factory.mktemp("scratch"))


@pytest.fixture
def spool(tmp_path):
    with open_spool(tmp_path / "spool") as opened:
        opened.resume("first model")
        yield opened


def receive(spool, *files):
    assert [store(file.read_bytes(), spool, "SENDER") for file in files] == [SUCCESS] * len(files)


def examine(spool, analyst):
    while image := spool.take_image():
        spool.record(image, analyst.examine(image))


def work(spool, analyst):
    """Do all that is waiting, and return the reports that were delivered."""
    examine(spool, analyst)
    while study := spool.take_quiet_study(0):
        spool.queue_report(study, analyst.report(study))
    reports = []
    while due := spool.next_delivery():
        for number, content in due[2].items():
            reports.append(pydicom.dcmread(io.BytesIO(content)))
            spool.delivered(due[0], number)
    return reports


def changed(file, **tags):
    dataset = pydicom.dcmread(file)
    dataset.update(tags)
    dataset.save_as(copy := file.with_name(f"changed-{file.name}"))
    return copy


def fates(report):
    lines = values(report, codes.DCM.ImpressionDescription)[0].splitlines()[1:]
    return [line.split(",")[0] for line in lines if "breast:" not in line]


def images(spool):
    return list((spool.folder / "images").iterdir())


def test_views_that_come_apart_are_judged_as_if_they_had_come_together(spool, analyst, tmp_path):
    _, files = write_study(tmp_path)
    for file in files:
        receive(spool, file)
        (apart,) = work(spool, analyst)
        assert images(spool) == []
    with open_spool(tmp_path / "other") as other:
        other.resume("first model")
        receive(other, *files)
        (together,) = work(other, analyst)

    assert apart.ContentSequence == together.ContentSequence
    assert apart.SOPInstanceUID != together.SOPInstanceUID


def test_a_study_waits_until_it_is_quiet_and_examined(spool, analyst, tmp_path):
    _, (first, second) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, first)
    examine(spool, analyst)
    assert spool.take_quiet_study(3600) is None
    receive(spool, second)
    assert spool.take_quiet_study(0) is None


def test_a_view_that_arrives_while_the_report_is_written_gets_another(spool, analyst, tmp_path):
    _, (first, second) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, first)
    examine(spool, analyst)
    study = spool.take_quiet_study(0)
    receive(spool, second)
    spool.queue_report(study, analyst.report(study))

    assert [len(evidence(report)) for report in work(spool, analyst)] == [1, 2]


def test_what_comes_under_a_known_uid(spool, analyst, tmp_path):
    _, (file, other) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, file, file)
    assert len(work(spool, analyst)) == 1

    receive(spool, file, changed(file, StationName="an archive added this"))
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


def test_two_patients_under_one_study_uid_are_never_mixed(spool, analyst, tmp_path):
    _, (first, second) = write_study(tmp_path, ["RCC", "RMLO"])
    receive(spool, first, changed(second, PatientID="2", PatientName="Other"))

    found = [(r.PatientID, str(r.PatientName), len(evidence(r))) for r in work(spool, analyst)]
    assert found == [("0001", "Secret^Name", 1), ("2", "Other", 1)]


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
        lambda spool: spool.take_quiet_study(0),
        lambda spool: spool.queue_report(s := spool.take_quiet_study(0), analyst.report(s)),
        lambda spool: spool.postpone_delivery(spool.next_delivery()[0], "away"),
        lambda spool: shutil.copy(file, spool.folder / "images" / "never acknowledged"),
        lambda spool: delivered.extend(work(spool, analyst)),
    ]
    states = []
    for step in steps:
        with open_spool(tmp_path / "spool") as spool:
            spool.resume("first model")
            step(spool)
        states += [study.state for study in overview(spool.folder)]

    assert states == ["waiting"] * 7 + ["done"]
    assert (len(delivered), images(spool)) == (1, [])


def test_deliveries_back_off_up_to_a_minute_and_hold_up_no_other_study(spool, analyst, tmp_path):
    receive(spool, *write_study(tmp_path, ["RCC"])[1])
    examine(spool, analyst)
    spool.queue_report(study := spool.take_quiet_study(0), analyst.report(study))

    waits = [spool.postpone_delivery(study.key, "away") for _ in range(8)]
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]
    other, files = write_study(tmp_path, ["RCC"])
    receive(spool, *files)
    assert [report.StudyInstanceUID for report in work(spool, analyst)] == [other]


def test_a_report_that_cannot_be_written_keeps_its_images(spool, analyst, tmp_path):
    receive(spool, *write_study(tmp_path, ["RCC"])[1])
    examine(spool, analyst)
    spool.postpone_report(spool.take_quiet_study(0), "a bug")

    assert (work(spool, analyst), len(images(spool))) == ([], 1)
    assert [study.state for study in overview(spool.folder)] == ["failed"]
    spool.resume("first model")
    assert len(work(spool, analyst)) == 1
    assert [study.state for study in overview(spool.folder)] == ["done"]


def test_a_full_disk_gets_a_refusal_and_leaves_nothing(spool, tmp_path, monkeypatch):
    _, (file,) = write_study(tmp_path, ["RCC"])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**7))

    assert store(file.read_bytes(), spool, "SENDER") == OUT_OF_RESOURCES
    assert list(spool.folder.glob("*/*")) == list(overview(spool.folder)) == []


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_name_in_the_spool_comes_from_the_sender(spool, tmp_path):
    _, (file,) = write_study(tmp_path, ["RCC"])
    receive(spool, changed(file, SOPInstanceUID="../../x", PatientID="../y"))

    (kept,) = images(spool)
    assert len(bytes.fromhex(kept.stem)) == 32
    assert kept.stat().st_mode & 0o777 == 0o600


def test_a_spool_has_one_node_and_a_folder_of_its_own(spool, tmp_path):
    with pytest.raises(InputError, match="another run"), open_spool(spool.folder):
        pass
    with pytest.raises(InputError, match="holds other files"), open_spool(tmp_path):
        pass
    with pytest.raises(InputError, match="is no spool"):
        list(overview(tmp_path))
