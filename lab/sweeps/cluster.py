"""Running jobs on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

lazy import distributed

from weightmax.agents.errors import InputError
from weightmax.sweeps.jobs import Ended, Job, Outcome, Payload, Workers, perform


@contextmanager
def cluster_workers(payload: Payload, cluster: Any) -> Iterator[Workers]:
    """`cluster` is a scheduler's address, a cluster or a client."""
    try:
        client_type = distributed.Client
    except ImportError:
        raise InputError(
            "a cluster needs Dask: run `pip install '.[cluster]'` in weightmax's checkout"
        ) from None

    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, client_type):
            try:
                client = stack.enter_context(client_type(cluster, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"no Dask scheduler answers at {cluster}: {error}") from None
        # As a task's result, unlike scattered data, it can be made again when its holder dies.
        shared = client.submit(lambda: payload, pure=False)
        yield partial(_ended, client, shared)


def _ended(client: Any, payload: Any, jobs: Sequence[Job]) -> Ended:
    killed = []
    for job, outcome in _submitted(client, jobs, payload):
        if outcome is None:
            killed.append(job)
        else:
            yield job, outcome
    # Dask blames a worker's death on every task that it held, so each is tried alone.
    for suspect in killed:
        for job, outcome in _submitted(client, [suspect], payload):
            yield job, outcome or {"error": "its worker died, every time that it was tried"}


def _submitted(client: Any, jobs: Sequence[Job], payload: Any) -> Iterator[tuple[Job, Any]]:
    """Each job's outcome, or None if Dask gave up on it."""
    # Bound to its function, a job is not taken apart as a collection.
    calls = [partial(perform, job) for job in jobs]
    futures = client.map(_run, calls, payload=payload, pure=False, key=f"weightmax-{uuid4().hex}")
    waiting = dict(zip(futures, jobs, strict=True))
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = None
            except Exception as error:
                raise InputError(f"the cluster could not run the sweep: {error!r}") from None
            yield waiting.pop(future), outcome
    finally:
        client.cancel(list(waiting))


def _run(call: Callable[[Payload], Outcome], payload: Payload) -> Outcome:
    return call(payload)
