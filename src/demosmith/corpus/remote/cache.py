"""The disk cache of fetched files. It has a size limit, and processes and threads may share it."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from demosmith.errors import UsageError
from demosmith.files.cache import cache_folder
from demosmith.files.outputs import whole_file

DEFAULT_GIGABYTES = 10.0
# Eviction scans every entry, so it frees a tenth of the cache at once.
FULL_AFTER_EVICTION = 0.9


def cache_limit() -> float:
    """The cache's size limit, in bytes."""
    text = os.environ.get("DEMOSMITH_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError as error:
        raise UsageError(f"DEMOSMITH_CACHE_GB is {text!r}.\nGive a number of gigabytes.") from error


def is_cached(key: object) -> bool:
    return _entry(key).exists()


def cached(key: object, fill: Callable[[Path], object]) -> BinaryIO:
    """Open an entry, which `fill` writes if it is missing. An open entry stays readable after its eviction."""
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
        _add_to_total(entry)
        return entry.open("rb")


@contextmanager
def fetching(key: object, kind: str = "entry") -> Iterator[None]:
    """Let one process or thread at a time fetch `key`. Keys share 4,096 lock files, which need no cleaning up."""
    try:
        with _lock(f"{kind}-{_entry(key).parent.name}"):
            yield
    except OSError as error:
        if error.errno is None:  # a parser's error about the fetched bytes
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


def _add_to_total(entry: Path) -> None:
    """Update the stored size of the cache. If it is missing, damaged or over the limit, evict and recount."""
    ledger = entry.parents[1] / "bytes"
    total = float("inf")
    with _lock("ledger"):
        with suppress(FileNotFoundError, ValueError):
            total = int(ledger.read_text()) + entry.stat().st_size
        ledger.write_text(str(total if total <= cache_limit() else _evict(entry)))


def _evict(newest: Path) -> int:
    """Delete the least recently used entries, except those being fetched, and return the bytes that are left."""
    entries = []
    for path in newest.parents[1].glob("*/*"):
        with suppress(FileNotFoundError):
            entries.append((path.stat(), path))
    total = sum(status.st_size for status, _ in entries)
    for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime):
        if total > FULL_AFTER_EVICTION * cache_limit() and path != newest:
            # The lock of the newest entry's folder is already ours.
            lock = nullcontext() if path.parent == newest.parent else _lock(f"entry-{path.parent.name}", timeout=0)
            with suppress(OSError), lock:
                path.unlink()
                total -= status.st_size
    return total
