"""Running the analyst in a process that a file or a model may kill or hang without harm."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection
from typing import Any

from mammo_retina.errors import InputError
from mammo_retina.node.analyst import Analyst
from mammo_retina.node.tasks import Examination, QuietExam, Report, SpooledImage

log = logging.getLogger(__name__)

TIME_LIMIT_SECONDS, LOADING_LIMIT_SECONDS = 120, 600
_POLL_SECONDS = 0.1


class AnalystError(Exception):
    """A task raised an error, killed its process or took too long."""


class TooSlowError(AnalystError):
    """A task took too long."""


class StoppedError(Exception):
    """The node was told to stop before the answer came."""


class AnalystProcess:
    """Runs an `Analyst`'s methods in a child process, which ends when this process does."""

    def __init__(self, make_analyst: Callable[[], Analyst], stop: threading.Event) -> None:
        self._make_analyst, self._stop = make_analyst, stop
        self._process: multiprocessing.process.BaseProcess | None = None

    @property
    def is_alive(self) -> bool:
        return bool(self._process and self._process.is_alive())

    def start(self) -> str:
        """Load the model, and return the analyst's version."""
        self.stop()
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(self._make_analyst, theirs))
        self._process.start()
        theirs.close()
        try:
            version, notes = self._answer("it", LOADING_LIMIT_SECONDS)
        except AnalystError as error:
            self.stop()
            raise InputError(f"the model cannot be loaded: {error}") from error
        for level, note in notes:
            log.log(level, note)
        return str(version)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None

    def examine(self, image: SpooledImage) -> Examination:
        examination: Examination = self._ask("examine", image)
        return examination

    def report(self, exam: QuietExam) -> Report:
        report: Report = self._ask("report", exam)
        return report

    def _ask(self, method: str, argument: object) -> Any:
        with suppress(ConnectionError):  # It has died, which the answer shows.
            self._connection.send((method, argument))
        return self._answer("its analysis", TIME_LIMIT_SECONDS)

    def _answer(self, task: str, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while not self._connection.poll(_POLL_SECONDS):
            if self._stop.is_set():
                raise StoppedError
            if time.monotonic() > deadline:
                self.stop()
                raise TooSlowError(f"{task} took more than {seconds} seconds")
        try:
            error, answer = self._connection.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise AnalystError("the analysis crashed") from None
        if error:
            raise AnalystError(error)
        return answer


def _work(make_analyst: Callable[[], Analyst], connection: Connection) -> None:
    # The node decides when to stop: a signal to its whole group must not look like a crash.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")  # pydicom's quote values, such as a patient's name.
    try:
        analyst, notes = _loaded(make_analyst)
    except Exception as error:
        connection.send((_described(error), None))
        return
    with suppress(EOFError, ConnectionError):
        connection.send(("", (analyst.version(), notes)))
        while True:
            method, argument = connection.recv()
            try:
                answer = "", getattr(analyst, method)(argument)
            except Exception as error:
                answer = _described(error), None
            connection.send(answer)


def _loaded(make_analyst: Callable[[], Analyst]) -> tuple[Analyst, list[tuple[int, str]]]:
    """The analyst, and what its loading logged, such as whether it runs on a GPU.

    What is logged later stays out of the node's log, since it can quote a file's text.
    """
    ours, kept = logging.getLogger("mammo_retina"), BufferingHandler(capacity=100)
    ours.setLevel(logging.INFO)
    ours.addHandler(kept)
    analyst = make_analyst()
    return analyst, [(record.levelno, record.getMessage()) for record in kept.buffer]


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError | OSError) else repr(error)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
