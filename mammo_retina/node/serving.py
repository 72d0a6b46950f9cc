"""The node: receive images, report on each study once it is quiet, and deliver the reports.

The three run side by side and meet only in the spool, so none waits for another. An image is
examined as soon as it arrives, which leaves little to do when the quiet time ends.
"""

import io
import logging
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pydicom

from mammo_retina.domain.result import Status
from mammo_retina.errors import InputError
from mammo_retina.node.analyst import Analyst, AnalystError, AnalystProcess, failed_examination
from mammo_retina.node.peers import (
    Archive,
    Caller,
    check_exposure,
    checked_title,
    client_context,
    server_context,
)
from mammo_retina.node.receiving import Listener
from mammo_retina.node.sending import RefusedError, Sender
from mammo_retina.node.spool import (
    SCRATCH,
    SET_ASIDE,
    SPOOL_ERRORS,
    Spool,
    open_spool,
)
from mammo_retina.node.tasks import QuietStudy, SpooledImage
from mammo_retina.options.node import ServeOptions

log = logging.getLogger(__name__)

# A crash may have another cause than the file, such as a lack of memory, so it gets a second try.
MOST_CRASHES = 2
# A node that is killed cannot tell why, and blames the file at hand only after this many tries.
MOST_ATTEMPTS = 5
_IDLE_SECONDS, _SPOOL_TROUBLE_SECONDS = 0.05, 5
_WORKING_BYTES = 10**7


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
    with ExitStack() as stack:
        # pydicom's warnings quote values, such as a patient's name, which must stay out of the log.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        spool = stack.enter_context(open_spool(options.spool))
        process = AnalystProcess(partial(analyst, options, spool.folder / SCRATCH))
        stack.callback(process.stop)
        spool.resume(process.start())
        port = stack.enter_context(listener.listening(spool))
        log.info("%s listens on %s:%d, and sends to %s", title, options.host, port, sender.archive)
        with ThreadPoolExecutor(1) as pool:
            delivering = pool.submit(_repeat, partial(_deliver_next, spool, sender), stop)
            _repeat(partial(_analyse_next, spool, process, options.quiet_time), stop)
            delivering.result()


def _repeat(step: Callable[[], bool], stop: threading.Event) -> None:
    """`step` returns whether it found work. If one loop ends, the whole node does."""
    try:
        while not stop.is_set():
            try:
                if not step():
                    stop.wait(_IDLE_SECONDS)
            except SPOOL_ERRORS as error:
                log.warning("the spool cannot be written, so work is paused: %s", error)
                stop.wait(_SPOOL_TROUBLE_SECONDS)
    finally:
        stop.set()


def _analyse_next(spool: Spool, process: AnalystProcess, quiet_seconds: float) -> bool:
    spool.require_room(_WORKING_BYTES)  # Or else a sound image would be blamed for a full disk.
    if not process.is_alive and (version := process.start()) != spool.version:
        spool.resume(version)  # The model's file was replaced meanwhile.
    if study := spool.take_quiet_study(quiet_seconds):
        _report(spool, process, study)
    elif image := spool.take_image():
        _examine(spool, process, image)
    else:
        return False
    return True


def _examine(spool: Spool, process: AnalystProcess, image: SpooledImage) -> None:
    try:
        if image.attempts > MOST_ATTEMPTS:
            raise AnalystError(f"the node died {MOST_ATTEMPTS} times while analysing it")
        examination = process.examine(image)
    except AnalystError as error:
        if image.attempts < MOST_CRASHES:
            log.warning("the analysis of %s broke off, and will be tried again", image.path.name)
            return
        examination = failed_examination(image, str(error))
    spool.record(image, examination)
    # A reason can quote the file's text, so the log leaves it to the spool command.
    if examination.status is Status.FAILED:
        log.warning("%s failed, and is set aside in %s", image.path.name, spool.folder / SET_ASIDE)


def _report(spool: Spool, process: AnalystProcess, study: QuietStudy) -> None:
    try:
        if study.attempts > MOST_ATTEMPTS:
            raise AnalystError(f"the node died {MOST_ATTEMPTS} times while writing it")
        report = process.report(study)
    except AnalystError as error:
        if study.attempts >= MOST_CRASHES:
            spool.postpone_report(study, str(error))
            log.warning("study %s: no report could be written; its images are kept", study.uid)
        return
    spool.queue_report(study, report)
    replacing = ", replacing the earlier report" if study.replaces else ""
    log.info("study %s: reported on %d view(s)%s", study.uid, len(study.views), replacing)


def _deliver_next(spool: Spool, sender: Sender) -> bool:
    if not (due := spool.next_delivery()):
        return False
    key, study_uid, results = due
    errors = []
    try:
        with sender.connected() as store:
            for number, content in results.items():
                try:
                    store(pydicom.dcmread(io.BytesIO(content)))
                    spool.delivered(key, number)
                except RefusedError as error:  # The archive may still take the other kinds.
                    errors.append(str(error))
    except ConnectionError as error:
        errors.append(str(error))
    if errors:
        seconds = spool.postpone_delivery(key, errors[0])
        log.warning("study %s: %s; trying again in %d s", study_uid, errors[0], seconds)
    else:
        log.info("study %s: delivered %d object(s)", study_uid, len(results))
    return True
