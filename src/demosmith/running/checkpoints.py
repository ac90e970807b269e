"""Where a job keeps its finished shards."""

import hashlib
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from demosmith.errors import UsageError
from demosmith.files.outputs import cache_folder, whole_file

KEPT_DAYS = 14


class Checkpoints:
    """A folder `within` another, or in the cache. It goes when the job ends well, or after two weeks."""

    def __init__(self, identity: object, within: Path | None) -> None:
        self._jobs = within or cache_folder() / "jobs"
        self._tidies = within is not None
        self.name = hashlib.sha256(repr((identity, _code_stamp())).encode()).hexdigest()[:24]

    def __enter__(self) -> Self:
        try:
            self._jobs.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._remove_abandoned()
            try:
                self._lock = self._locked(self.name)
            except Timeout:  # the same job is running beside this one
                self.name = uuid.uuid4().hex
                self._lock = self._locked(self.name)
            (self._jobs / self.name).mkdir(exist_ok=True)
        except OSError as error:
            raise self._unwritable(error) from error
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None or not any((self._jobs / self.name).iterdir()):
            self._remove(self.name)
        self._lock.release()
        if self._tidies:
            with suppress(OSError):
                self._jobs.rmdir()

    def has(self, name: str) -> bool:
        return (self._jobs / self.name / name).exists()

    def get(self, name: str) -> bytes:
        return (self._jobs / self.name / name).read_bytes()

    def put(self, name: str, content: bytes) -> None:
        try:
            with whole_file(self._jobs / self.name / name) as partial:
                partial.write_bytes(content)
        except OSError as error:
            raise self._unwritable(error) from error

    def _locked(self, name: str) -> FileLock:
        lock = FileLock(self._jobs / f"{name}.lock", timeout=0)
        lock.acquire()
        return lock

    def _remove_abandoned(self) -> None:
        for folder in self._jobs.iterdir():
            with suppress(Timeout, FileNotFoundError):
                # Beside an output, what was kept for other options is as large as that and of no more use.
                superseded = self._tidies and folder.name != self.name
                if folder.is_dir() and (superseded or time.time() - folder.stat().st_mtime > KEPT_DAYS * 86400):
                    lock = self._locked(folder.name)
                    self._remove(folder.name)
                    lock.release()

    def _remove(self, name: str) -> None:
        shutil.rmtree(self._jobs / name, ignore_errors=True)
        with suppress(OSError):  # Windows removes the lock file itself
            (self._jobs / f"{name}.lock").unlink()

    def _unwritable(self, error: OSError) -> UsageError:
        return UsageError(
            f"cannot keep finished work in {self._jobs}: {error.strerror}.\n"
            "Free some space, and run the same command to continue."
        )


def _code_stamp() -> str:
    """Shards that other code computed must not be mixed in."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
