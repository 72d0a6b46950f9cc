"""A spool that 3ea64f6 left, with a study at each stage."""

import tarfile
import time
from pathlib import Path

from mammo_retina.node.overview import overview
from tests.node.network import PATIENT, write_study
from tests.node.steps import analyst_of, fates, opened, receive, work


def test_the_node_carries_on_from_it(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "spool" / "spool.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder, analyst = tmp_path / "spool", analyst_of(tmp_path)
    assert [study.state for study in overview(folder)] == ["done", *["waiting"] * 3]
    assert b"ROE1" in (folder / "spool.sqlite").read_bytes()

    with opened(folder) as spool:
        spool._change("UPDATE studies SET received = 0")
        assert spool.expire(3600) == 0  # Their time counts from the upgrade.
        reports = work(spool, analyst)
        assert [report.StudyInstanceUID for report in reports] == ["1.2.2", "1.2.3", "1.2.4"]
        assert [(r.PatientName, fates(r)) for r in reports] == [
            (PATIENT, ["Right CC: analysed"])
        ] * 3
        assert b"ROE1" not in (folder / "spool.sqlite").read_bytes()

        _, late = write_study(tmp_path, ["RMLO"], StudyInstanceUID="1.2.1", AccessionNumber="A1")
        receive(spool, *late)
        (report,) = work(spool, analyst)
        assert fates(report) == ["Right MLO: analysed", "Right CC: failed"]
        assert report.PredecessorDocumentsSequence

        now = time.time()
        monkeypatch.setattr(time, "time", lambda: now + 7200)
        assert spool.expire(3600) == 4
