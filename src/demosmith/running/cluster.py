"""A Dask cluster as the executor of a job."""

import asyncio
import math
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from demosmith.errors import UsageError, missing_extra

CONNECT_SECONDS = 10
WORKER_SECONDS = 600
RECOUNT_SECONDS = 1


class Cluster:
    """Dask reruns the shards of a worker that dies."""

    def __init__(self, client: Any) -> None:
        self.executor: Executor = client.get_executor(pure=False)
        self._client = client
        self._width = 1
        self._counted = -math.inf

    @property
    def width(self) -> int:
        """How many shards it can work on at once. Workers may join at any time."""
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._width = max(sum(self._client.nthreads().values()), 1)
            self._counted = time.monotonic()
        return self._width


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client, KilledWorker  # Dask is optional
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise missing_extra("--cluster", "cluster", error.name) from error
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
            thread.submit(asyncio.run, asyncio.wait_for(_check_reachable(address), CONNECT_SECONDS)).result()
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, asyncio.TimeoutError) as error:
        raise UsageError(
            f"no Dask scheduler answers at {address}.\nGive its address, such as tcp://node17:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except (TimeoutError, asyncio.TimeoutError) as error:
            raise UsageError(f"no worker has joined {address}.\nStart some with `dask worker {address}`.") from error
        try:
            yield Cluster(client)
        except (KilledWorker, CommClosedError, CancelledError) as error:
            raise UsageError(
                f"the cluster lost a shard ({type(error).__name__}).\n"
                "See that its scheduler runs and that its workers have enough memory. Run the same command to continue."
            ) from error


async def _check_reachable(address: str) -> None:
    """Dask's client waits for ever on a port that accepts connections and says nothing, such as a dashboard's."""
    from distributed import Security  # Dask is optional
    from distributed.comm import connect

    await (await connect(address, **Security().get_connection_args("client"))).close()
