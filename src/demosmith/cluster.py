"""A Dask cluster as the executor of a job."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

from demosmith.errors import UsageError, missing_extra

CONNECT_SECONDS = 10
# A cluster may still be growing when the job starts.
FEWEST_SLOTS = 16


@contextmanager
def cluster_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """The executor, and how many shards it can work on at once. Dask reruns those of a worker that dies."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise missing_extra("--cluster", "cluster", error.name) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"no Dask scheduler answers at {address}.\nGive its address, such as tcp://node17:8786."
        ) from error
    with client:
        try:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), FEWEST_SLOTS)
        except (KilledWorker, CommClosedError, CancelledError) as error:
            raise UsageError(
                f"the cluster lost a shard ({type(error).__name__}).\n"
                "See that its scheduler runs and that its workers have enough memory. Run the same command to continue."
            ) from error
