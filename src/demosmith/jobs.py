"""Run a function on each shard of some work: inline, in a pool of processes, or on a Dask cluster.

Shards are cut by the data alone and their results are read in order, so no result depends on who computed it.
"""

import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

from threadpoolctl import threadpool_limits

from demosmith.errors import UsageError
from demosmith.machine import usable_cores
from demosmith.progress import Progress, silent
from demosmith.shelf import Shelf

Shard = TypeVar("Shard")
Result = TypeVar("Result")
# Shards that are handed out for each worker, so that none waits while results are collected in order.
QUEUED = 4
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Workers:
    """A `count` of local processes, by default one a core; or the address of a Dask scheduler."""

    count: int | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and (self.count < 1 or self.cluster):
            raise UsageError(f"--workers is {self.count}.\nGive 1 or more; with --cluster, leave it out.")


@dataclass(frozen=True)
class Results(Generic[Result]):
    """Each shard's result, in order. They are read one at a time, as often as needed."""

    count: int
    read: Callable[[int], Result]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Result]:
        return map(self.read, range(self.count))


class Job:
    """One run of a command. Finished shards are kept until it ends well, so that a rerun continues.

    `identity` gives all that the results depend on. It is called only if there is something to keep.
    """

    def __init__(
        self, identity: Callable[[], object], workers: Workers | None = None, progress: Progress = silent
    ) -> None:
        self.progress = progress
        self._identity, self._workers = identity, workers or Workers()
        self._width = self._workers.count or usable_cores()
        self._stack = ExitStack()
        self._stages = 0

    def __enter__(self) -> Self:
        # The matrices are small, so more threads only wait for each other; and one gives the same sums anywhere.
        self._stack.enter_context(threadpool_limits(1))
        if self._workers.cluster:
            _ = self._executor  # a wrong address should not wait for the first stage
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @cached_property
    def shelf(self) -> Shelf:
        return self._stack.enter_context(Shelf(self._identity()))

    def run(
        self, work: Callable[[Shard], Result], shards: Iterable[Shard], label: str, count: int | None = None
    ) -> Results[Result]:
        """`work` and the shards must pickle. Give their `count` if they are made as they are needed."""
        count = len(shards) if isinstance(shards, Sized) else count or 0
        self._stages += 1
        stage = self._stages
        if count <= 1:
            results = [work(shard) for shard in self.progress(shards, label, count)]
            return Results(count, results.__getitem__)
        shelf = self.shelf
        try:
            for name, outcome in self.progress(self._started(work, shards, stage), label, count):
                if outcome:
                    shelf.put(name, outcome.result())
        except BrokenExecutor as error:
            raise UsageError(
                "a worker stopped, perhaps for want of memory.\nRun the same command to continue, with fewer --workers."
            ) from error
        return Results(count, lambda number: pickle.loads(shelf.get(f"{stage}-{number}")))

    def _started(
        self, work: Callable[[Shard], Result], shards: Iterable[Shard], stage: int
    ) -> Iterator[tuple[str, Future[bytes] | None]]:
        waiting: deque[tuple[str, Future[bytes] | None]] = deque()
        inline = self._width == 1 and not self._workers.cluster
        packed = b"" if inline else pickle.dumps(work)
        for number, shard in enumerate(shards):
            name, outcome = f"{stage}-{number}", None
            if not self.shelf.has(name):
                if inline:
                    self.shelf.put(name, pickle.dumps(work(shard)))
                else:
                    outcome = self._executor.submit(_work_on, packed, pickle.dumps(shard))
            waiting.append((name, outcome))
            if inline or len(waiting) > QUEUED * self._width:
                yield waiting.popleft()
        yield from waiting

    @cached_property
    def _executor(self) -> Executor:
        if self._workers.cluster:
            from demosmith.cluster import cluster_executor

            executor, self._width = self._stack.enter_context(cluster_executor(self._workers.cluster))
            return executor
        # Unlike multiprocessing, loky does not run the user's script again in each worker.
        from loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(self._width, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD)
        self._stack.callback(pool.shutdown, kill_workers=True)
        return pool


def _work_on(work: bytes, shard: bytes) -> bytes:
    function = pickle.loads(work)
    with threadpool_limits(1):
        return pickle.dumps(function(pickle.loads(shard)))


def _follow(parent: int) -> None:
    """The parent ends its workers. If it is killed outright, they end themselves."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
