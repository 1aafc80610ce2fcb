"""Running jobs on this machine's cores.

A worker is a fresh interpreter that reads jobs from a pipe. Unlike multiprocessing's, it never
imports the caller's script and is no fork of a threaded process, and its death harms no other.
Unlike loky's, it never runs a stray `signal.py` in the current folder, which may be anyone's.
"""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from typing import Any

from weightmax.sweeps.jobs import Ended, Job, Outcome, Payload, Workers, perform

ATTEMPTS = 3
"""A run that takes its worker down this often has failed."""

_START = """
import gc, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)  # It reaches the whole group; the sweep handles it.
sys.path[:] = sys.argv[1:]
gc.disable()  # Importing makes many objects and no garbage.
import weightmax.simulation, weightmax.sweeps.workers
gc.freeze()
gc.enable()
weightmax.sweeps.workers.serve()
"""
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local_workers(payload: Payload, count: int) -> Iterator[Workers]:
    """Up to `count` processes, each started when it is needed. One is this process itself."""
    if count == 1:
        yield lambda jobs: ((job, perform(job, payload)) for job in jobs)
        return
    # A worker that is killed cannot remove its temporary files.
    scratch = tempfile.TemporaryDirectory(prefix="weightmax-", ignore_cleanup_errors=True)
    workers: list[_Worker] = []
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    threads = ThreadPoolExecutor(count)

    def work(job: Job) -> tuple[Job, Outcome]:
        worker = idle.get()
        try:
            return job, worker.perform(job)
        finally:
            idle.put(worker)

    def run(jobs: Sequence[Job]) -> Ended:
        while len(workers) < min(count, len(jobs)):
            workers.append(_Worker(payload, scratch.name))
            idle.put(workers[-1])
        for future in as_completed([threads.submit(work, job) for job in jobs]):
            yield future.result()

    try:
        yield run
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.dismiss()
        threads.shutdown()
        for worker in workers:
            worker.reap()
        scratch.cleanup()


class _Worker:
    """A process that is started when needed, and again if it dies."""

    def __init__(self, payload: Payload, scratch: str) -> None:
        self._payload = payload
        self._environment = {**_ONE_THREAD, **os.environ, "TMPDIR": scratch}
        self._process: Any = None
        self._dismissed, self._starting = False, threading.Lock()

    def perform(self, job: Job) -> Outcome:
        status = None
        for _ in range(ATTEMPTS):
            with self._starting:
                if self._dismissed:
                    break
                message = (job, None if self._process else self._payload)
                self._process = self._process or subprocess.Popen(
                    [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                )
            try:
                pickle.dump(message, self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)  # type: ignore[no-any-return]
            except EOFError, OSError, pickle.UnpicklingError:
                status = self.reap()
        return {"error": f"its worker died {ATTEMPTS} times, the last with exit status {status}"}

    def dismiss(self) -> None:
        with self._starting:
            self._dismissed = True
            if self._process:
                self._process.kill()

    def reap(self) -> int | None:
        with self._starting:
            process, self._process = self._process, None
        if process is None:
            return None
        with suppress(OSError), process:
            process.kill()
        return process.wait()  # type: ignore[no-any-return]


def serve() -> None:
    """A worker's life. It ends, even in mid-run, when the sweep's end of the pipe closes."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever an environment reads or prints must stay out of the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[tuple[Job, Payload]] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(requests))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    job, payload = inbox.get()
    while True:
        outcome = perform(job, payload)
        sys.stdout.flush()
        pickle.dump(outcome, replies)
        replies.flush()
        job, _ = inbox.get()
