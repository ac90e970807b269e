"""Where a job keeps its finished shards."""

import hashlib
import pickle
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from demosmith.compat import Self
from demosmith.errors import UsageError
from demosmith.files.cache import cache_folder
from demosmith.files.outputs import whole_file

KEPT_DAYS = 14


class Checkpoints:
    """One file for each finished shard, in a locked folder under `parent` or in the cache.

    The folder is removed when the job succeeds. After a failure, it stays for two weeks.
    """

    def __init__(self, identity: object, parent: Path | None) -> None:
        self._parent = parent or cache_folder() / "jobs"
        self._beside_output = parent is not None
        self._folder = self._parent / hashlib.sha256(repr((identity, code_hash())).encode()).hexdigest()[:24]

    def __enter__(self) -> Self:
        with self._explaining_errors():
            self._parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._remove_abandoned()
            try:
                self._lock = _locked(self._folder)
            except Timeout:  # the same job is running beside this one
                self._folder = self._parent / uuid.uuid4().hex
                self._lock = _locked(self._folder)
            self._folder.mkdir(exist_ok=True)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None or not any(self._folder.iterdir()):
            _remove(self._folder)
        self._lock.release()
        if self._beside_output:
            with suppress(OSError):
                self._parent.rmdir()

    def has(self, name: str) -> bool:
        return (self._folder / name).exists()

    def load(self, name: str) -> Any:
        return pickle.loads((self._folder / name).read_bytes())

    def save(self, name: str, pickled: bytes) -> None:
        with self._explaining_errors(), whole_file(self._folder / name) as partial:
            partial.write_bytes(pickled)

    def _remove_abandoned(self) -> None:
        for folder in self._parent.iterdir():
            with suppress(Timeout, FileNotFoundError):
                # Beside an output, the checkpoints for other options are as large as it is, and of no more use.
                superseded = self._beside_output and folder != self._folder
                if folder.is_dir() and (superseded or time.time() - folder.stat().st_mtime > KEPT_DAYS * 86400):
                    lock = _locked(folder)
                    _remove(folder)
                    lock.release()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(
                f"cannot keep finished work in {self._parent}: {error.strerror}.\n"
                "Free some space, and run the same command to continue."
            ) from error


class Unsaved(dict[str, bytes]):
    """In place of `Checkpoints`, for results that are read once as they come."""

    has = dict.__contains__
    save = dict.__setitem__

    def load(self, name: str) -> Any:
        return pickle.loads(self.pop(name))


def _locked(folder: Path) -> FileLock:
    lock = FileLock(f"{folder}.lock", timeout=0)
    lock.acquire()
    return lock


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # Windows removes the lock file itself
        Path(f"{folder}.lock").unlink()


def code_hash() -> str:
    """A hash of demosmith's source, so that shards computed by another version are not reused."""
    digest = hashlib.sha256()
    package = Path(__file__).parents[1]
    # Reports only show results.
    for path in sorted(set(package.rglob("*.py")) - set(package.glob("report/*.py"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()
