"""Running jobs on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.sweeps.jobs import Job, Outcome, perform
from weightmax.sweeps.luggage import Luggage


def run_on_cluster(
    jobs: Sequence[Job], luggage: Luggage, cluster: Any
) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job as it ends. `cluster` is a scheduler's address, a cluster or a client."""
    try:
        import distributed
    except ImportError:
        raise InputError("a cluster needs Dask: install weightmax[cluster]") from None

    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"no Dask scheduler answers at {cluster}: {error}") from None
        # As a task's result, unlike scattered data, it can be made again when its holder dies.
        shared = client.submit(lambda: luggage, pure=False)
        futures = client.map(lambda job, held: perform(job, held), jobs, held=shared, pure=False)
        stack.callback(client.cancel, futures)
        job_of = dict(zip(futures, jobs, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except distributed.KilledWorker as error:
                outcome = {"error": f"its worker died {error.allowed_failures + 1} times"}
            except Exception as error:
                raise InputError(f"the cluster could not run the sweep: {error!r}") from None
            yield job_of[future], outcome
