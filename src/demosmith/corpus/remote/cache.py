"""What has been fetched, on disk and within a limit. Several runs may share it."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from demosmith.errors import UsageError
from demosmith.files.outputs import cache_folder, whole_file

DEFAULT_GIGABYTES = 10.0
# Eviction looks at every entry, so it makes room for many more.
FULL_AFTER_EVICTION = 0.9


def cache_limit() -> float:
    """In bytes."""
    text = os.environ.get("DEMOSMITH_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError as error:
        raise UsageError(f"DEMOSMITH_CACHE_GB is {text!r}.\nGive a number of gigabytes.") from error


def is_cached(key: object) -> bool:
    return _entry(key).exists()


def cached(key: object, fill: Callable[[Path], object]) -> BinaryIO:
    """The entry, open for reading, so that it can be evicted without harm. `fill` writes it if it is not there."""
    entry = _entry(key)
    with suppress(FileNotFoundError):
        os.utime(entry)
        return entry.open("rb")
    with fetching(key):
        with suppress(FileNotFoundError):  # another process has fetched it meanwhile
            return entry.open("rb")
        for abandoned in entry.parent.glob(".*.partial-*"):
            abandoned.unlink()
        with whole_file(entry) as partial:
            fill(partial)
        _account_for(entry)
        return entry.open("rb")


@contextmanager
def fetching(key: object, kind: str = "entry") -> Iterator[None]:
    """One process at a time fetches a thing. Things share a few thousand lock files, which need no cleaning up."""
    try:
        with _lock(f"{kind}-{_entry(key).parent.name}"):
            yield
    except OSError as error:
        if error.errno is None:  # not the system's, but a reader's complaint about what was fetched
            raise
        raise UsageError(
            f"cannot write to the cache {cache_folder()}: {os.strerror(error.errno)}.\n"
            "Free some space or lower DEMOSMITH_CACHE_GB, and run the same command to continue."
        ) from error


def _entry(key: object) -> Path:
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    return cache_folder() / "remote" / name[:3] / name[3:32]


def _lock(name: str, timeout: float = -1) -> FileLock:
    return FileLock(cache_folder() / "locks" / name, timeout=timeout)


def _account_for(entry: Path) -> None:
    """A ledger holds the bytes of all entries. Where it is missing or cut short, they are counted anew."""
    ledger = entry.parents[1] / "bytes"
    total = float("inf")
    with _lock("ledger"):
        with suppress(FileNotFoundError, ValueError):
            total = int(ledger.read_text()) + entry.stat().st_size
        ledger.write_text(str(total if total <= cache_limit() else _evict(entry)))


def _evict(newest: Path) -> int:
    """The least recently used go first, and what is being fetched right now stays. Gives the bytes that are left."""
    entries = []
    for path in newest.parents[1].glob("*/*"):
        with suppress(FileNotFoundError):
            entries.append((path.stat(), path))
    total = sum(status.st_size for status, _ in entries)
    for status, path in sorted(entries, key=lambda own: own[0].st_mtime):
        if total > FULL_AFTER_EVICTION * cache_limit() and path != newest:
            # The lock of the newest entry's folder is already ours.
            lock = nullcontext() if path.parent == newest.parent else _lock(f"entry-{path.parent.name}", timeout=0)
            with suppress(OSError), lock:
                path.unlink()
                total -= status.st_size
    return total
