"""The node: receive images, report on each study once it is quiet, and deliver the reports.

The three run side by side and meet only in the spool, so none waits for another. An image is
examined as soon as it arrives, which leaves little to do when the quiet time ends.
"""

import io
import logging
import secrets
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import pydicom

from mammo_retina.domain.result import Status
from mammo_retina.errors import InputError
from mammo_retina.model_files.site_key import own_key
from mammo_retina.node.analyst import Analyst, failed_examination
from mammo_retina.node.intake import Intake
from mammo_retina.node.peers import (
    Archive,
    Caller,
    check_exposure,
    checked_title,
    client_context,
    server_context,
)
from mammo_retina.node.process import AnalystError, AnalystProcess, StoppedError, TooSlowError
from mammo_retina.node.receiving import Listener
from mammo_retina.node.schema import SCRATCH, SET_ASIDE
from mammo_retina.node.sending import RefusedError, Sender
from mammo_retina.node.spool import SPOOL_ERRORS, Spool, open_spool
from mammo_retina.node.tasks import QuietExam, Report, SpooledImage
from mammo_retina.options.node import ServeOptions

log = logging.getLogger(__name__)

# A crash may have another cause than the file, such as a lack of memory, so it gets a second try.
MOST_CRASHES = 2
# A node that is killed cannot tell why, and blames the file at hand only after this many tries.
MOST_ATTEMPTS = 5
_IDLE_SECONDS, _SPOOL_TROUBLE_SECONDS = 0.05, 5
_WORKING_BYTES = 10**7
_EXPIRY_SECONDS, _DAY_SECONDS = 10, 24 * 3600


def serve(options: ServeOptions, stop: threading.Event, analyst: type[Analyst] = Analyst) -> None:
    """Run until `stop` is set. What is unfinished then stays in the spool for the next start."""
    if not (options.cad_sr or options.dicom):
        raise InputError("with --no-cad-sr and without --dicom, there would be nothing to send")
    title, callers = checked_title(options.ae_title), tuple(map(Caller.parse, options.allow))
    check_exposure(options.host, callers)
    sender = Sender(Archive.parse(options.send_to), title, client_context(options))
    listener = Listener(
        options.host,
        options.port,
        title,
        callers,
        options.max_size * 10**6,
        server_context(options),
    )
    with ExitStack() as stack, suppress(StoppedError):
        # pydicom's warnings quote values, such as a patient's name, which must stay out of the log.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        spool = stack.enter_context(open_spool(options.spool, _seal()))
        process = AnalystProcess(partial(analyst, options, spool.folder / SCRATCH), stop)
        stack.callback(process.stop)
        spool.resume(process.start())
        intake = Intake(spool, force=options.force)
        stack.callback(_record_refusals, intake)
        port = stack.enter_context(listener.listening(intake))
        log.info("%s listens on %s:%d, and sends to %s", title, options.host, port, sender.archive)
        with ThreadPoolExecutor(2) as pool:
            others = [
                pool.submit(_repeat, partial(_deliver_next, spool, sender, stop), stop),
                pool.submit(_repeat, partial(_expire, spool, options), stop, _EXPIRY_SECONDS),
            ]
            _repeat(partial(_analyse_next, intake, process, options.quiet_time), stop)
            for other in others:
                other.result()


def _seal() -> bytes:
    """The key with which the spool tells two women apart, without keeping their names."""
    try:
        return own_key()
    except (InputError, OSError) as error:
        log.warning(
            "the site's key cannot be kept (%s), so a view that comes after a restart will be "
            "reported apart from its study's earlier ones",
            error,
        )
        return secrets.token_bytes()


def _record_refusals(intake: Intake) -> None:
    try:
        intake.catch_up()
    except SPOOL_ERRORS:
        log.warning("the spool cannot record some refused views; send their studies again")


def _repeat(step: Callable[[], bool], stop: threading.Event, pause: float = _IDLE_SECONDS) -> None:
    """`step` returns whether it found work. If one loop ends, the whole node does."""
    try:
        while not stop.is_set():
            try:
                if not step():
                    stop.wait(pause)
            except SPOOL_ERRORS as error:
                log.warning("the spool cannot be written, so work is paused: %s", error)
                stop.wait(_SPOOL_TROUBLE_SECONDS)
    finally:
        stop.set()


def _analyse_next(intake: Intake, process: AnalystProcess, quiet_seconds: float) -> bool:
    spool = intake.spool
    spool.require_room(_WORKING_BYTES)  # Or else a sound image would be blamed for a full disk.
    _revive(spool, process)
    intake.catch_up()
    if not (task := spool.take_quiet_exam(quiet_seconds) or spool.take_image()):
        return False
    try:
        if isinstance(task, QuietExam):
            _report(spool, process, task)
        else:
            _examine(spool, process, task)
    except StoppedError:
        spool.put_back(task)
    return True


def _revive(spool: Spool, process: AnalystProcess) -> bool:
    """Start the analyst again if it has died. Returns whether its records are still of use."""
    if not process.is_alive and (version := process.start()) != spool.version:
        spool.resume(version)  # The model's file was replaced meanwhile.
        return False
    return True


def _examine(spool: Spool, process: AnalystProcess, image: SpooledImage) -> None:
    try:
        if image.attempts > MOST_ATTEMPTS:
            raise AnalystError(f"the node died {MOST_ATTEMPTS} times while analysing it")
        examination = (
            failed_examination(image, image.refusal) if image.refusal else process.examine(image)
        )
    except AnalystError as error:
        if image.attempts < MOST_CRASHES:
            log.warning("the analysis of %s broke off, and will be tried again", image.path.name)
            return
        examination = failed_examination(image, str(error))
    spool.record(image, examination)
    # A reason can quote the file's text, so the log leaves it to the spool command.
    if examination.status is Status.FAILED and not image.refusal:
        log.warning("%s failed, and is set aside in %s", image.path.name, spool.folder / SET_ASIDE)


def _report(spool: Spool, process: AnalystProcess, exam: QuietExam) -> None:
    try:
        report = _written(spool, process, exam)
    except AnalystError as error:
        spool.give_up_report(exam, str(error))
        log.warning("study %s: no report could be written; its images are kept", exam.uid)
        return
    if report:
        spool.queue_report(exam, report)
        views = sum(len(study.views) for study in exam.studies)
        replaces = any(study.replaces for study in exam.studies)
        replacing = ", replacing the earlier report" if replaces else ""
        log.info("study %s: reported on %d view(s)%s", exam.uid, views, replacing)


def _written(spool: Spool, process: AnalystProcess, exam: QuietExam) -> Report | None:
    """The report, or nothing if it is to be tried again. If the model fails, the report says so.

    What ran out of time gets no second try, since every other study waits meanwhile.
    """
    if exam.attempts > MOST_ATTEMPTS:
        raise AnalystError(f"the node died {MOST_ATTEMPTS} times while writing it")
    try:
        return process.report(exam)
    except AnalystError as error:
        log.warning("study %s: its views could not be judged together", exam.uid)
        is_final = exam.attempts >= MOST_CRASHES or isinstance(error, TooSlowError)
        if is_final and _revive(spool, process):
            return process.report(replace(exam, failure=f"the exam was not judged: {error}"))
        return None


def _expire(spool: Spool, options: ServeOptions) -> bool:
    if forgotten := spool.expire(options.keep_days * _DAY_SECONDS):
        log.info("forgot %d finished study record(s) after --keep-days", forgotten)
    return False


def _deliver_next(spool: Spool, sender: Sender, stop: threading.Event) -> bool:
    if not (due := spool.next_delivery()):
        return False
    key, study_uid, results = due
    errors = []
    try:
        with sender.connected(stop) as store:
            for number, content in results.items():
                try:
                    if warning := store(pydicom.dcmread(io.BytesIO(content))):
                        log.warning("study %s: stored with a warning: %s", study_uid, warning)
                    spool.delivered(key, number, warning)
                except RefusedError as error:  # The archive may still take the other kinds.
                    errors.append(str(error))
    except ConnectionError as error:
        if stop.is_set():
            return False
        errors.append(str(error))
    if errors:
        seconds = spool.postpone_delivery(key, errors[0])
        log.warning("study %s: %s; trying again in %d s", study_uid, errors[0], seconds)
    else:
        log.info("study %s: delivered %d object(s)", study_uid, len(results))
    return True
