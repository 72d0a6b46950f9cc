"""Analysing exams on Dask: local processes, or a cluster that shares our file system."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Generic, TypeVar

import cloudpickle
import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, wait

from mammo_retina.domain.exam import Exam, Identified
from mammo_retina.domain.result import ImageResult, Status
from mammo_retina.errors import InputError
from mammo_retina.inference.loading import Needs
from mammo_retina.inference.model import ModelDescription
from mammo_retina.inference.predictor import Analysis, rebuilt
from mammo_retina.inference.spec import PredictorSpec
from mammo_retina.options.models import ModelOptions

log = logging.getLogger(__name__)

Outcome = TypeVar("Outcome")

# Enough to keep a worker busy while results are collected in order.
TASKS_IN_FLIGHT_PER_THREAD = 4
# How often a wait looks at the workers, and how long it lets paused or lost ones hold up the run.
CHECK_SECONDS, IDLE_LIMIT_SECONDS = 5, 120
PACKAGE = "mammo-retina"
LOOPBACK = "127.0.0.1"
_AS_FILE = "give the model as a Python file, which each worker runs for itself"
_LOCAL_SETTINGS = {
    "distributed.scheduler.allowed-failures": 1,
    # By default Dask gives up a worker that is not back 15 s after it died, and starts no other.
    "distributed.deploy.lost-worker-timeout": "365d",
}


@dataclass(frozen=True)
class ExamTask(Generic[Outcome]):
    """What a worker does with an exam. `model` describes the client's predictor."""

    spec: PredictorSpec
    model: ModelDescription
    finish: Callable[[Analysis], Outcome]
    needs: Needs

    def __call__(self, exam: Exam[Identified]) -> Outcome:
        (analysis,) = rebuilt(self.spec, self.model.digest).analyse([exam], self.needs)
        return self.finish(analysis)


def run_on_cluster(
    task: ExamTask[Outcome], exams: Sequence[Exam[Identified]], options: ModelOptions
) -> Iterator[Outcome]:
    """The outcomes in the exams' order. Dask runs again whatever a dying worker had in hand."""
    if not exams:
        return
    # A worker of a cluster runs one task on each of its threads, and each should keep to one core.
    share = max(1, CPU_COUNT // options.workers) if options.workers else 1
    task = replace(task, spec=replace(task.spec, threads=options.threads or share))
    work = _portable(task)
    with _client(options) as client:
        running: dict[Any, int] = {}
        done: dict[int, Outcome] = {}
        suspects: list[int] = []
        submitted = 0
        for turn in range(len(exams)):
            while turn not in done:
                room = TASKS_IN_FLIGHT_PER_THREAD * max(1, sum(client.nthreads().values()))
                while not suspects and submitted < min(turn + room, len(exams)):
                    running[client.submit(work, exams[submitted], pure=False)] = submitted
                    submitted += 1
                if running:
                    # A result is fetched at once, since it would be lost with its worker.
                    for future in _first_done(client, list(running)):
                        number = running.pop(future)
                        try:
                            done[number] = future.result()
                        except KilledWorker:
                            suspects.append(number)
                else:
                    number = suspects.pop()
                    done[number] = _try_alone(client, task, exams[number])
            yield done.pop(turn)


def _portable(task: ExamTask[Outcome]) -> Callable[[Exam[Identified]], Outcome]:
    """Wrap a task to unpickle as it runs. A worker quits at a message that it cannot unpickle."""
    name = task.model.name
    try:
        pickled = cloudpickle.dumps(task)
    except Exception as error:
        raise InputError(f"{name} cannot be sent to workers ({error}); {_AS_FILE}") from error

    def analyse(exam: Exam[Identified]) -> Outcome:
        try:
            unpickled: ExamTask[Outcome] = cloudpickle.loads(pickled)
        except Exception as error:
            raise InputError(f"a worker cannot load {name} ({error}); {_AS_FILE}") from error
        return unpickled(exam)

    return analyse


def _first_done(client: Any, futures: list[Any]) -> Any:
    """Wait for any of the futures, and give up, saying why, if no worker is at work.

    Dask pauses a worker that is short of memory. A loaded model never shrinks, so that may last.
    """
    last_at_work, said = time.monotonic(), ""
    while True:
        with suppress(TimeoutError):
            return wait(futures, CHECK_SECONDS, return_when="FIRST_COMPLETED").done
        workers = client.scheduler_info(n_workers=-1)["workers"]
        paused = {address for address, worker in workers.items() if worker["status"] == "paused"}
        busy = {address for address, tasks in client.processing().items() if tasks}
        if not workers:
            cause, remedy = "no worker is running", "Look at their logs"
        elif paused and busy <= paused:
            cause = f"Dask has paused {len(paused)} worker(s) for lack of memory"
            remedy = "Give each a larger --memory-limit or fewer threads"
        else:
            last_at_work, said = time.monotonic(), ""
            continue
        if time.monotonic() - last_at_work > IDLE_LIMIT_SECONDS:
            raise InputError(
                f"{cause}, and none has worked for {IDLE_LIMIT_SECONDS} s. {remedy}, and run this "
                "again to resume"
            )
        if cause != said:
            log.warning("%s; waiting", cause)
        said = cause


def _try_alone(client: Any, task: ExamTask[Outcome], exam: Exam[Identified]) -> Outcome:
    """Dask blames every exam that a dying worker held, so each gets a try on its own."""
    try:
        (future,) = _first_done(client, [client.submit(_portable(task), exam, pure=False)])
        outcome: Outcome = future.result()
    except KilledWorker:
        return task.finish(_crashed(exam, task.model))
    return outcome


@contextmanager
def _client(options: ModelOptions) -> Iterator[Any]:
    with ExitStack() as stack:
        if options.scheduler:
            try:
                client = stack.enter_context(Client(options.scheduler))
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler at {options.scheduler}: {error}") from error
            if not client.nthreads():
                log.info("waiting for a worker to join %s", options.scheduler)
                client.wait_for_workers(1)
            _check_releases(client)
        else:
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            cluster = LocalCluster(
                n_workers=options.workers,
                threads_per_worker=1,
                # With a limit, Dask would pause a worker whose model fills most of its share.
                memory_limit=0,
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
        yield client


def _check_releases(client: Any) -> None:
    """Dask would wait for ever on a task that a worker cannot import, so this asks its metadata."""
    ours = version(PACKAGE)
    for worker, theirs in client.run(version, PACKAGE, on_error="return").items():
        if theirs != ours:
            raise InputError(
                f"the worker {worker} does not have {PACKAGE} {ours} ({theirs}); "
                "install the same release everywhere"
            )


def _crashed(exam: Exam[Identified], model: ModelDescription) -> Analysis:
    failed = (
        ImageResult(i.path, i.identity, Status.FAILED, f"the exam of {i.path} killed its worker")
        for i in exam.images
    )
    return Analysis(exam, model.exam_result(failed))
