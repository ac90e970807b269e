"""Run a function on each shard of some work: inline, in a pool of processes, or on a Dask cluster.

Shards are cut by the data alone and their results are read in order, so no result depends on who computed it.
"""

import gc
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from threadpoolctl import threadpool_limits

from demosmith.compat import Self
from demosmith.errors import UsageError
from demosmith.running.checkpoints import Checkpoints, Unsaved
from demosmith.running.cluster import Cluster, connected
from demosmith.running.machine import usable_cores
from demosmith.running.progress import Progress, silent

Shard = TypeVar("Shard")
Result = TypeVar("Result")
# More than one, so that no worker waits for its next shard.
SHARDS_PER_WORKER = 2
_stage = threading.local()
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # loky would take a worker that loads an encoder for one that leaks, replace it, and warn the user.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",
}


@dataclass(frozen=True)
class Workers:
    """Where shards run. This is what every command's `workers` and `cluster` mean.

    `count` is the number of local processes, by default one a core. `cluster` is a Dask scheduler's address.
    """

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
    """One run of a command. Each finished shard is checkpointed until the job succeeds, so that a rerun continues.

    `identity` returns all that the results depend on; it is called only if there is something to checkpoint.
    Without one nothing is checkpointed, and each result can be read once.
    `progress` shows each stage. Checkpoints go into `checkpoint_folder`, by default the cache.
    """

    def __init__(
        self,
        identity: Callable[[], object] | None,
        workers: Workers | None = None,
        progress: Progress = silent,
        checkpoint_folder: Path | None = None,
    ) -> None:
        self.progress = progress
        self._identity = identity
        self._workers = workers or Workers()
        self._checkpoint_folder = checkpoint_folder
        self._processes = self._workers.count or usable_cores()
        self._stack = ExitStack()
        self._pools: dict[int, Executor] = {}
        self._cluster: Cluster | None = None
        self._stages = 0

    def __enter__(self) -> Self:
        if self._workers.cluster:
            self._cluster = self._stack.enter_context(connected(self._workers.cluster))
        # The matrices are small, so more threads only wait for each other; and one gives the same sums anywhere.
        self._stack.enter_context(threadpool_limits(1))
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @property
    def width(self) -> int:
        """How many shards are worked on at once."""
        return self._cluster.width if self._cluster else self._processes

    def warm_up(self, load: Callable[[], object], shards: int) -> None:
        """Have the workers for so many `shards` `load` what they will need, while this process prepares.

        An error is ignored here, and comes again when the work is done.
        """
        count = min(self.width, shards)
        for _ in range(count if count > 1 else 0):
            self._executor().submit(_without_result, load)

    @contextmanager
    def narrowed(self, most: int | None) -> Iterator[None]:
        """Within the block, use at most `most` local processes, unless the user chose their number."""
        usual = self._processes
        self._processes = min(usual, most) if most and self._workers == Workers() else usual
        yield
        self._processes = usual

    def run(
        self, work: Callable[[Shard], Result], shards: Iterable[Shard], label: str, count: int | None = None
    ) -> Results[Result]:
        """`work` and the shards must pickle. Give their `count` if they are made as they are needed."""
        count = len(shards) if isinstance(shards, Sized) else count or 0
        readers = list(self.stream(work, shards, label, count))
        return Results(count, lambda number: readers[number]())

    def stream(
        self,
        work: Callable[[Shard], Result],
        shards: Iterable[Shard],
        label: str,
        count: int,
        runs_inline: Callable[[Shard], bool] = lambda _: False,
    ) -> Iterable[Callable[[], Result]]:
        """For each shard in order, as soon as it is finished, a function that returns its result.

        A shard that `runs_inline` is computed by that function, in this process and with no checkpoint.
        """
        self._stages += 1
        if count <= 1:
            return (partial(_itself, work(shard)) for shard in self.progress(shards, label, count))
        return self.progress(self._in_order(work, shards, self._stages, runs_inline), label, count)

    def _in_order(
        self, work: Callable[[Shard], Result], shards: Iterable[Shard], stage: int, runs_inline: Callable[[Shard], bool]
    ) -> Iterator[Callable[[], Result]]:
        queue: deque[tuple[str, Callable[[], Result]]] = deque()
        running: dict[str, Future[bytes]] = {}
        pickled_work = cache(lambda: pickle.dumps(work))
        for number, shard in enumerate(shards):
            name = f"{stage}-{number}"
            inline = runs_inline(shard)
            queue.append((name, partial(work, shard) if inline else partial(self._checkpoints.load, name)))
            if not inline and not self._checkpoints.has(name):
                if self._processes == 1 and not self._cluster:
                    self._checkpoints.save(name, pickle.dumps(work(shard)))
                else:
                    with _explaining_dead_workers():
                        running[name] = self._executor().submit(_run_shard, pickled_work(), pickle.dumps(shard))
            while queue and (queue[0][0] not in running or len(running) >= SHARDS_PER_WORKER * self.width):
                yield from self._advance(queue, running)
        while queue:
            yield from self._advance(queue, running)

    def _advance(
        self, queue: deque[tuple[str, Callable[[], Result]]], running: dict[str, Future[bytes]]
    ) -> Iterator[Callable[[], Result]]:
        """Checkpoint the shards that have finished, and yield the first of the queue if it is among them."""
        first = queue[0][0]
        if first in running and not running[first].done():
            unfinished = [future for future in running.values() if not future.done()]
            wait({running[first], *unfinished}, return_when=FIRST_COMPLETED)
        for name, future in list(running.items()):
            # Only the first shard's failure is raised, so that the error does not depend on timing.
            if future.done() and (name == first or not (future.cancelled() or future.exception())):
                with _explaining_dead_workers():
                    self._checkpoints.save(name, running.pop(name).result())
        if first not in running:
            yield queue.popleft()[1]

    @cached_property
    def _checkpoints(self) -> Checkpoints | Unsaved:
        if self._identity is None:
            return Unsaved()
        return self._stack.enter_context(Checkpoints(self._identity(), self._checkpoint_folder))

    def _executor(self) -> Executor:
        if self._cluster:
            return self._cluster.executor
        if self.width not in self._pools:
            # Unlike multiprocessing, loky does not run the user's script again in each worker.
            from loky import ProcessPoolExecutor

            pool = ProcessPoolExecutor(
                self.width, initializer=_exit_with_parent, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
            self._stack.callback(pool.shutdown, kill_workers=True)
            self._pools[self.width] = pool
        return self._pools[self.width]


@contextmanager
def _explaining_dead_workers() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise UsageError(
            "a worker stopped, perhaps out of memory.\nRun the same command to continue, with fewer cores or --workers."
        ) from error


def _without_result(load: Callable[[], object]) -> None:
    load()  # what it gives may not pickle


def _itself(result: Result) -> Result:
    return result


def _run_shard(work: bytes, shard: bytes) -> bytes:
    return pickle.dumps(_unpickled(work)(pickle.loads(shard)))


def _unpickled(work: bytes) -> Callable[[Any], Any]:
    """Each thread keeps what its work sets up from shard to shard, and lets it go at the next stage."""
    if getattr(_stage, "work", None) != work:
        _stage.work = _stage.function = None
        gc.collect()  # a corpus and its caches refer to each other
        _stage.function, _stage.work = pickle.loads(work), work
        threadpool_limits(1)
    return _stage.function


def _exit_with_parent(parent: int) -> None:
    """Make a worker ignore Ctrl-C, which its parent handles, and exit if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
