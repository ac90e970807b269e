"""The part of `pathlib.Path` that the readers use, for a file in a remote store.

Whether a file exists is answered from one listing. On S3, universal-pathlib's `is_file` takes a lost connection for
a missing file, which an audit would then report.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Any, BinaryIO

from fsspec.spec import AbstractBufferedFile

from demosmith.corpus.remote.cache import cached
from demosmith.corpus.remote.parquet import RemoteParquet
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
        return self._with_inner(PurePosixPath(self.inner, str(other).replace("\\", "/")).as_posix())

    def __getattr__(self, name: str) -> Any:
        if name not in ("name", "stem", "suffix", "suffixes"):
            raise AttributeError(name)
        # A Hub dataset is called by its name, without its revision.
        return getattr(PurePosixPath(self.inner or re.sub(r"^(hf://[^@]*)@[^/]*", r"\1", self.url)), name)

    @property
    def parent(self) -> "RemotePath":
        return self._with_inner(self.inner.rpartition("/")[0])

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
        return map(self._with_inner, sorted(self.store.folders.get(self.inner, ())))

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
        """Fetch the whole file, and open it."""
        return self.store.open(self.inner)

    def open_in_parts(self) -> BinaryIO:
        """Open the file so that only the blocks that are read are fetched."""
        options = {"cache_type": "blockcache", "block_size": BLOCK, "cache_options": {"maxblocks": 2}}
        return _BlockReader(self.store, self.inner, size=self.stat().st_size, **options)

    def open_parquet(self) -> RemoteParquet:
        return RemoteParquet(self.store, self.inner)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_text(self, encoding: str, errors: str = "strict") -> str:
        with io.TextIOWrapper(self.open(), encoding, errors) as file:
            return file.read()

    def _with_inner(self, inner: str) -> "RemotePath":
        return RemotePath(self.url, inner, self.store)


class _BlockReader(AbstractBufferedFile):  # type: ignore[misc]
    """fsspec's block cache asks for whole blocks, which come through the disk cache."""

    def _fetch_range(self, start: int, end: int) -> bytes:
        span = (start, min(end, self.size))
        key = (self.fs.key(self.path), span)
        with cached(key, lambda entry: entry.write_bytes(*self.fs.ranges(self.path, [span]))) as block:
            return block.read()
