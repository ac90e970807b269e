"""As much of `pathlib.Path` as the readers use, for a file in a remote store.

Whether a file exists is answered from one listing. fsspec's own `exists` would take a lost connection for a
missing file, and an audit would then report it as one.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Any, BinaryIO

from demosmith.corpus.remote.cache import cached
from demosmith.corpus.remote.store import Store

BLOCK = 2**18


@dataclass(frozen=True, order=True)
class RemotePath:
    """`inner` is its name within the `store`, which is '' for the store itself."""

    url: str
    inner: str
    store: Store = field(compare=False)

    def __str__(self) -> str:
        return f"{self.url}/{self.inner}".rstrip("/")

    def __truediv__(self, other: object) -> "RemotePath":
        return self._at(PurePosixPath(self.inner, str(other).replace("\\", "/")).as_posix())

    def __getattr__(self, name: str) -> Any:
        if name not in ("name", "stem", "suffix", "suffixes"):
            raise AttributeError(name)
        # A Hub dataset is called by its name, without its revision.
        return getattr(PurePosixPath(self.inner or re.sub(r"^(hf://[^@]*)@[^/]*", r"\1", self.url)), name)

    @property
    def parent(self) -> "RemotePath":
        return self._at(self.inner.rpartition("/")[0])

    @property
    def parents(self) -> list["RemotePath"]:
        return [self.parent, *self.parent.parents] if self.inner else []

    def relative_to(self, other: "RemotePath") -> PurePosixPath:
        return PurePosixPath(self.inner).relative_to(other.inner)

    def is_file(self) -> bool:
        return self.inner in self.store.files

    def is_dir(self) -> bool:
        return self.inner in self.store.folders

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def stat(self) -> SimpleNamespace:
        *_, size, stamp = self.store.key(self.inner)
        return SimpleNamespace(st_size=size, st_mtime_ns=stamp, st_ctime_ns=0)

    def iterdir(self) -> Iterator["RemotePath"]:
        return map(self._at, sorted(self.store.folders.get(self.inner, ())))

    def glob(self, pattern: str) -> Iterator["RemotePath"]:
        first, _, rest = pattern.partition("/")
        for child in self.iterdir():
            if fnmatchcase(child.inner.rpartition("/")[2], first):
                yield from child.glob(rest) if rest else [child]

    def rglob(self, pattern: str) -> Iterator["RemotePath"]:
        yield from self.glob(pattern)
        for child in filter(RemotePath.is_dir, self.iterdir()):
            yield from child.rglob(pattern)

    def open(self, mode: str = "rb") -> BinaryIO:
        """Fetches the whole file."""
        return self.store.open(self.inner)

    def open_in_parts(self) -> BinaryIO:
        """Fetches only the blocks that are read."""
        return io.BufferedReader(_Blocks(self))

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_text(self, encoding: str, errors: str = "strict") -> str:
        with io.TextIOWrapper(self.open(), encoding, errors) as file:
            return file.read()

    def _at(self, inner: str) -> "RemotePath":
        return RemotePath(self.url, inner, self.store)


class _Blocks(io.RawIOBase):
    def __init__(self, path: RemotePath) -> None:
        self._path = path
        self._size = path.stat().st_size
        self._place = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        if self._place >= self._size:
            return 0
        store = self._path.store
        name = self._path.inner
        start = self._place - self._place % BLOCK
        span = (start, min(start + BLOCK, self._size))
        with cached((store.key(name), span), lambda entry: entry.write_bytes(*store.ranges(name, [span]))) as block:
            block.seek(self._place - start)
            count = len(read := block.read(len(buffer)))
        buffer[:count] = read
        self._place += count
        return count
