"""What has been fetched, on disk and within a limit. Several runs may share it."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from demosmith.errors import UsageError
from demosmith.storage import cache_folder, whole_file

DEFAULT_GIGABYTES = 10.0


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
    try:
        with fetching(key):
            with suppress(FileNotFoundError):  # another process has fetched it meanwhile
                return entry.open("rb")
            for abandoned in entry.parent.glob(f".{entry.name}.partial-*"):
                abandoned.unlink()
            with whole_file(entry) as partial:
                fill(partial)
            file = entry.open("rb")
        _evict(entry)
    except OSError as error:
        raise UsageError(
            f"cannot write to the cache {entry.parent}: {error.strerror}.\n"
            "Free some space or lower DEMOSMITH_CACHE_GB, and run the same command to continue."
        ) from error
    return file


def fetching(key: object, kind: str = "entry") -> FileLock:
    """One process at a time fetches a thing. Things share a few thousand lock files, which need no cleaning up."""
    return FileLock(cache_folder() / "locks" / f"{kind}-{_entry(key).name[:3]}")


def _entry(key: object) -> Path:
    return cache_folder() / "remote" / hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def _evict(newest: Path) -> None:
    """The least recently used go first. What is being fetched right now stays."""
    entries = []
    for path in newest.parent.iterdir():
        with suppress(FileNotFoundError):
            entries.append((path.stat(), path))
    excess = sum(status.st_size for status, _ in entries) - cache_limit()
    for status, path in sorted(entries, key=lambda own: own[0].st_mtime):
        if excess > 0 and path != newest:
            with (
                suppress(OSError),
                FileLock(cache_folder() / "locks" / f"entry-{path.name.lstrip('.')[:3]}", timeout=0),
            ):
                path.unlink()
                excess -= status.st_size
