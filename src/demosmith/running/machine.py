"""This computer's cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from demosmith.running.progress import Item

Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may run on, which a scheduler may have restricted."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], most: int) -> Iterator[Result]:
    """In order, on at `most` so many cores. It stays only that far ahead, so the caller may stop early."""
    width = min(usable_cores(), most)
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(width) as threads:
        for item in items:
            running.append(threads.submit(work, item))
            if len(running) > width:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def one_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """While an item is being used, a thread makes the next."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, source, None)
            yield item
