"""The DICOM node between DCMTK's storescu and pynetdicom's storescp, all on loopback.

    python benchmarks/node.py endurance [--studies 200]
    python benchmarks/node.py latency FOLDER_OF_JPEG_MAMMOGRAMS [--quiet-times 15 1]
    python benchmarks/node.py volumes FOLDER_OF_JPEG_MAMMOGRAMS [--exams 3] [--megabytes 500]

`endurance` sends small phantom studies from four senders, kills the node twice and stops the
archive once. It fails unless each study ends with one current report on all four of its views.
`volumes` sends full-size exams that each carry two tomosynthesis volumes between their views. It
fails unless the sender is never refused and each report has all four views analysed.
"""

import argparse
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
import pydicom
from measuring import HEIGHT, MAMMO_RETINA, WIDTH
from pydicom import Dataset, uid

from mammo_retina.datasets.phantoms import draw_phantom
from mammo_retina.node.overview import State, overview

LOOPBACK = "127.0.0.1"
# In full, because pynetdicom installs programs of the same names.
STORESCU, ECHOSCU = "/usr/bin/storescu", "/usr/bin/echoscu"
# Not DCMTK's, which listens on every interface.
STORESCP = (sys.executable, "-m", "pynetdicom", "storescp", "--bind-address", LOOPBACK)
VIEWS = ("RCC", "RMLO", "LCC", "LMLO")
SENDERS = 4
# The rows and columns of a tomosynthesis slice, and its size at two bytes a pixel.
FRAME, FRAME_BYTES = (2500, 2000), 10**7


class Server:
    """A program that listens on a free port, which it takes as its last argument."""

    def __init__(self, title: str, log: Path, *command: object) -> None:
        with socket.create_server((LOOPBACK, 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = ["-aec", title, LOOPBACK, str(self.port)]
        self._log, self._command = log, [*map(str, command), str(self.port)]

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stderr=log)
        while subprocess.run([ECHOSCU, *self.address], capture_output=True).returncode:
            if self.process.poll() is not None:
                raise SystemExit(self._log.read_text())
            time.sleep(0.2)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def takes(self, files: Sequence[Path]) -> bool:
        sent = subprocess.run([STORESCU, "-R", *self.address, *files], capture_output=True)
        return sent.returncode == 0

    def megabytes(self) -> float:
        """The resident memory of the program and its children."""
        parent = psutil.Process(self.process.pid)
        return sum(p.memory_info().rss for p in (parent, *parent.children())) / 1e6


def servers(folder: Path, *flags: str) -> tuple[Server, Server]:
    """An archive that stores into `folder/archive`, and a node that sends to it."""
    (folder / "archive").mkdir(parents=True)
    archive = Server("PACS", folder / "archive.log", *STORESCP, "-od", folder / "archive")
    where = [f"--spool={folder / 'spool'}", f"--send-to=PACS@{LOOPBACK}:{archive.port}"]
    command = [*MAMMO_RETINA, "serve", *where, *flags, "--port"]
    return archive, Server("MAMMORETINA", folder / "node.log", *command)


def write_study(pictures: Sequence[np.ndarray], folder: Path) -> list[Path]:
    study = uid.generate_uid()
    (folder / study).mkdir(parents=True)
    for name, pixels in zip(VIEWS, pictures, strict=True):
        image = Dataset()
        image.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16)
        image.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
        image.Modality, image.PatientID, image.StudyInstanceUID = "MG", study[-12:], study
        image.SeriesInstanceUID = uid.generate_uid()
        image.ImageLaterality, image.ViewPosition = name[0], name[1:]
        image.save_as(folder / study / name, enforce_file_format=True)
    return [folder / study / name for name in VIEWS]


def write_volume(view: Path, pixels: Path) -> Path:
    """Tomosynthesis of a view. Its pixels are copied from a file, and never held."""
    volume = pydicom.dcmread(view, stop_before_pixels=True)
    volume.SOPClassUID = uid.BreastTomosynthesisImageStorage
    volume.SOPInstanceUID, volume.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    volume.ImageType = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "NONE"]
    volume.Rows, volume.Columns = FRAME
    volume.NumberOfFrames = pixels.stat().st_size // FRAME_BYTES
    with pixels.open("rb") as content:
        volume.add_new("PixelData", "OW", content)
        volume.save_as(file := view.with_suffix(".tomo"), enforce_file_format=True)
    return file


def full_size(images: Path) -> list[np.ndarray]:
    files = sorted(images.glob("*.jpg"))[: len(VIEWS)]
    return [cv2.resize(cv2.imread(str(f), 0), (WIDTH, HEIGHT)).astype(int) * 257 for f in files]


def instances_in(report: Dataset, sequence: str) -> set[str]:
    elements = (element for item in report.get(sequence, ()) for element in item.iterall())
    return {e.value for e in elements if e.keyword == "ReferencedSOPInstanceUID"}


def wait_until(condition: Callable[[], bool], step: float) -> None:
    deadline = time.monotonic() + 1800
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the node has not finished in half an hour")
        time.sleep(step)


def endurance(count: int, folder: Path) -> None:
    random = np.random.default_rng(0)
    pictures = [draw_phantom(random, v[0], v[1:], density=2, birads=5)[0][::3, ::3] for v in VIEWS]
    studies = [write_study(pictures, folder / "sent") for _ in range(count)]
    archive, node = servers(folder, "--quiet-time=2", "--image-max-side=192", "--threads=1")
    acknowledged: list[Sequence[Path]] = []
    memory: list[tuple[int, float]] = []
    ended = threading.Event()

    def send(study: Sequence[Path]) -> None:
        """As a modality does, it sends the whole study again if any image was not acknowledged."""
        while not (node.takes(study) or ended.wait(1)):
            pass
        acknowledged.append(study)

    def delivered() -> int:
        reports = len(list((folder / "archive").iterdir()))
        with suppress(psutil.NoSuchProcess):
            memory.append((reports, node.megabytes()))
        return reports

    started = time.monotonic()
    with ThreadPoolExecutor(SENDERS) as senders, archive, node:
        try:
            sending = senders.map(send, studies)
            wait_until(lambda: len(acknowledged) >= count // 10, 0.05)
            node.kill()
            node.start()
            wait_until(lambda: delivered() >= count * 0.1, 0.5)
            archive.kill()
            time.sleep(10)
            node.kill()
            print(f"killed for the second time at {len(acknowledged)} studies acknowledged")
            node.start()
            time.sleep(5)
            archive.start()
            wait_until(lambda: delivered() >= count, 0.5)
            list(sending)
            wait_until(lambda: all(s.state != State.WAITING for s in overview(folder / "spool")), 1)
        finally:
            ended.set()
    print(f"{count} studies in {time.monotonic() - started:.0f} s")
    for tenth in range(1, 11):
        if samples := [mb for reports, mb in memory if min(10 * reports // count, 10) == tenth]:
            print(f"  {tenth * count // 10:4} reports or more: {max(samples):.0f} MB")
    check_archive(studies, folder)


def check_archive(studies: Sequence[Sequence[Path]], folder: Path) -> None:
    reports = [pydicom.dcmread(file) for file in (folder / "archive").iterdir()]
    replaced = set().union(*(instances_in(r, "PredecessorDocumentsSequence") for r in reports))
    current = [report for report in reports if report.SOPInstanceUID not in replaced]
    covered = (instances_in(r, "CurrentRequestedProcedureEvidenceSequence") for r in current)
    sent = (frozenset(pydicom.dcmread(file).SOPInstanceUID for file in study) for study in studies)
    whole = Counter(map(frozenset, covered)) == Counter(sent)
    states = Counter(str(study.state) for study in overview(folder / "spool"))
    left = len(list((folder / "spool").glob("*/*")))
    print(f"{len(current)} current reports, {len(replaced)} replaced; {dict(states)}")
    print(f"each study has one on all its views: {whole}; files left in the spool: {left}")
    if not whole or left or states != {"done": len(studies)}:
        raise SystemExit("FAILED")


def latency(images: Path, quiet_seconds: float, repeats: int, folder: Path) -> None:
    pictures = full_size(images)
    archive, node = servers(folder, f"--quiet-time={quiet_seconds}")
    seconds = []
    with archive, node:
        for _ in range(repeats):
            if not node.takes(write_study(pictures, folder / "sent")):
                raise SystemExit("the node refused a study")
            last_image = time.time()
            wait_until(
                lambda: all(s.state != State.WAITING for s in overview(folder / "spool")), 0.2
            )
            stored = max(file.stat().st_mtime for file in (folder / "archive").iterdir())
            seconds.append(stored - last_image - quiet_seconds)
        memory = node.megabytes()
    print(
        f"four views of {WIDTH} x {HEIGHT}, quiet time {quiet_seconds:g} s: the report came "
        f"{statistics.median(seconds):.2f} s after it (median of {repeats}, "
        f"at most {max(seconds):.2f} s); {memory:.0f} MB"
    )


def volumes(images: Path, exams: int, megabytes: int, quiet_seconds: float, folder: Path) -> None:
    pictures, pixels = full_size(images), folder / "pixels"
    with pixels.open("wb") as zeros:
        zeros.truncate(max(2, megabytes * 10**6 // FRAME_BYTES) * FRAME_BYTES)
    archive, node = servers(folder, f"--quiet-time={quiet_seconds}")
    sending, late, receiver, whole, spooled = [], [], [], [], []

    def sample() -> None:
        receiver.append(psutil.Process(node.process.pid).memory_info().rss / 1e6)
        whole.append(node.megabytes())
        with suppress(FileNotFoundError):
            spooled.append(sum(f.stat().st_size for f in (folder / "spool").rglob("*")) / 1e6)

    def send(files: Sequence[Path]) -> float:
        started = time.time()
        if not node.takes(files):
            raise SystemExit("FAILED: the node refused a part of an exam")
        sending.append(time.time() - started)
        return time.time()

    def is_done(sent: Future[float]) -> bool:
        sample()
        return sent.done() and all(s.state != State.WAITING for s in overview(folder / "spool"))

    with ThreadPoolExecutor(1) as sender, archive, node:
        sample()
        for _ in range(exams):
            rcc, rmlo, lcc, lmlo = write_study(pictures, folder / "sent")
            files = [rcc, rmlo, write_volume(rmlo, pixels), lcc, write_volume(lcc, pixels), lmlo]
            sent = sender.submit(send, files)
            wait_until(partial(is_done, sent), 0.2)
            last_image = sent.result()
            stored = max(file.stat().st_mtime for file in (folder / "archive").iterdir())
            late.append(stored - last_image - quiet_seconds)
            shutil.rmtree(folder / "sent")
    reports = [pydicom.dcmread(file) for file in (folder / "archive").iterdir()]
    texts = ("\n".join(e.value for e in r.iterall() if e.keyword == "TextValue") for r in reports)
    analysed = [len(set(re.findall(r"\w+ \w+: analysed", text))) for text in texts]
    print(
        f"{exams} exam(s) of four {WIDTH} x {HEIGHT} views and two volumes of "
        f"{pixels.stat().st_size / 1e6:.0f} MB: each was sent in {statistics.median(sending):.1f} "
        f"s, and its report came {statistics.median(late):.2f} s after the quiet time of "
        f"{quiet_seconds:g} s (medians)\n"
        f"the receiving process grew from {receiver[0]:.0f} to at most {max(receiver):.0f} MB; the "
        f"whole node held at most {max(whole):.0f} MB, and the spool {max(spooled):.0f} MB\n"
        f"views analysed in each report: {analysed}"
    )
    if analysed != [len(VIEWS)] * exams:
        raise SystemExit("FAILED")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("endurance").add_argument("--studies", type=int, default=200)
    add = parts.add_parser("latency").add_argument
    add("images", type=Path)
    add("--quiet-times", type=float, nargs="+", default=[15, 1])
    add("--repeats", type=int, default=3)
    add = parts.add_parser("volumes").add_argument
    add("images", type=Path)
    add("--exams", type=int, default=3)
    add("--megabytes", type=int, default=500, help="of each volume")
    add("--quiet-time", type=float, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.part == "endurance":
            endurance(args.studies, Path(folder))
        elif args.part == "volumes":
            volumes(args.images, args.exams, args.megabytes, args.quiet_time, Path(folder))
        else:
            for number, seconds in enumerate(args.quiet_times):
                latency(args.images, seconds, args.repeats, Path(folder, str(number)))


if __name__ == "__main__":
    main()
