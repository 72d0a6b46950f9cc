"""How `spool.tar.xz` was made. Run it from a checkout of 3ea64f6, with the file to write."""

import sys
import tarfile
import tempfile
from pathlib import Path

from mammo_retina.node.analyst import Analyst
from mammo_retina.node.receiving import store
from mammo_retina.node.spool import open_spool
from mammo_retina.options.node import AnalysisOptions
from tests.node.network import QUICK, write_study

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    analyst = Analyst(AnalysisOptions(**QUICK), folder)
    with open_spool(folder / "spool") as spool:
        spool.resume(analyst.version())
        # Delivered, reported, examined and only received.
        for number in (1, 2, 3, 4):
            tags = {"StudyInstanceUID": f"1.2.{number}", "AccessionNumber": f"A{number}"}
            _, (file,) = write_study(folder, ["RCC"], SeriesDescription=f"ROE{number}", **tags)
            store(file.read_bytes(), spool, "SENDER")
            if number <= 3:
                spool.record(image := spool.take_image(), analyst.examine(image))
            if number <= 2:
                spool.queue_report(study := spool.take_quiet_study(0), analyst.report(study))
            if number == 1:
                key, _, (result,) = spool.next_delivery()
                spool.delivered(key, result)
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        archive.add(folder / "spool", "spool")
