"""Use all of this computer's cores."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may run on, which a scheduler may have restricted."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Threads:
    """Each core consumes a stream of its own, such as a video's frames.

    When the block ends, the streams end early, so that an error or Ctrl-C does not wait for them.
    """

    def __init__(self) -> None:
        self._cores = usable_cores()
        self._pool = ThreadPoolExecutor(self._cores)
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)

    def consume(self, work: Callable[[Iterator[Item]], Result], stream: Iterable[Item]) -> Future[Result]:
        return self._pool.submit(work, itertools.takewhile(lambda _: not self._stopped.is_set(), stream))

    def ahead(self, items: Iterable[Item]) -> Iterator[Item]:
        """Draw `items` far enough ahead that the work which they start keeps every core busy."""
        waiting: deque[Item] = deque()
        for item in items:
            waiting.append(item)
            if len(waiting) > 2 * self._cores:
                yield waiting.popleft()
        yield from waiting

    def map(self, work: Callable[[Iterator[Item]], Result], streams: Iterable[Iterable[Item]]) -> Iterator[Result]:
        return (future.result() for future in self.ahead(self.consume(work, stream) for stream in streams))
