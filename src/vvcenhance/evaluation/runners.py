"""Where jobs run: in local processes, or on a Dask cluster."""

import logging
import os
import queue
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import loky
import psutil

from vvcenhance.capacity import usable_cores
from vvcenhance.errors import UsageError, VvcEnhanceError
from vvcenhance.evaluation.jobs import DetectJob, EncodeJob

Job = EncodeJob | DetectJob
Submit = Callable[[Job], Future[None]]


@contextmanager
def local_runner(slots: int) -> Iterator[Submit]:
    """Each slot has a process of its own, so that one crash fails one job."""
    threads = str(max(1, usable_cores() // slots))
    idle: queue.SimpleQueue[loky.ProcessPoolExecutor] = queue.SimpleQueue()
    everyone: list[loky.ProcessPoolExecutor] = []

    def hire() -> None:
        worker = loky.ProcessPoolExecutor(
            1, initializer=_start_worker, env={"OMP_NUM_THREADS": threads}
        )
        everyone.append(worker)
        idle.put(worker)

    def run(job: Job) -> None:
        worker = idle.get()
        try:
            worker.submit(job).result()
        except loky.BrokenProcessPool as error:
            worker = None
            raise VvcEnhanceError(
                "Its process died; memory may have run out. Try fewer --jobs."
            ) from error
        finally:
            idle.put(worker) if worker else hire()

    def submit(job: Job) -> Future[None]:
        return _run_here(job) if _must_run_here(job) else pool.submit(run, job)

    # Loky takes the memory of importing torch for a leak.
    warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
    for _ in range(slots):
        hire()
    pool = ThreadPoolExecutor(slots)
    try:
        yield submit
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in everyone:
            worker.shutdown(kill_workers=True)


def _must_run_here(job: Job) -> bool:
    """A user's function need not survive pickling, or threads."""
    return isinstance(job, DetectJob) and callable(job.settings.detector)


def _run_here(job: Job) -> Future[None]:
    future: Future[None] = Future()
    try:
        job()
        future.set_result(None)
    except Exception as error:
        future.set_exception(error)
    return future


def _start_worker() -> None:
    logging.getLogger("vvcenhance").setLevel(logging.ERROR)  # The sweep has said it all once.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The sweep ends its workers itself.
    sweep = psutil.Process(os.getppid())

    def die_with_the_sweep() -> None:
        while sweep.is_running() and os.getppid() == sweep.pid:
            time.sleep(0.5)
        for encoder in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                encoder.kill()
        os._exit(1)

    threading.Thread(target=die_with_the_sweep, daemon=True).start()


@contextmanager
def cluster_runner(address: str) -> Iterator[Submit]:
    """Dask runs a job again if its worker is lost."""
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError(
            "--cluster needs Dask. Install vvcenhance with its `cluster` extra."
        ) from error
    try:
        client: Any = Client(address, timeout=15, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise VvcEnhanceError(f"No Dask scheduler answers at {address} ({error}).") from error
    with client:
        executor = client.get_executor(pure=False)
        yield lambda job: executor.submit(_on_cluster, job)


def _on_cluster(job: Job) -> None:
    if not job.output.parent.is_dir():
        raise VvcEnhanceError(
            f"The worker cannot see {job.output.parent}. Use a folder that all machines share."
        )
    job()
