"""Open a Zarr store: a folder or a zip file, here or in a remote store."""

import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from zarr.core.buffer import Buffer, default_buffer_prototype
from zarr.storage import LocalStore, MemoryStore, ZipStore

from demosmith.corpus.places import as_remote


def zarr_store(path: Path) -> LocalStore | MemoryStore | ZipStore:
    """Remote chunks come through our own cache, which never takes a lost connection for an empty chunk."""
    remote = as_remote(path)
    if not remote:
        return ZipStore(path, mode="r") if path.is_file() else LocalStore(path, read_only=True)
    if remote.is_file():
        archive = zipfile.ZipFile(remote.open_in_parts())
        files = _Files(set(archive.namelist()), archive.read)
    else:
        names = {own.relative_to(remote).as_posix() for own in remote.rglob("*") if own.is_file()}
        files = _Files(names, lambda name: (remote / name).read_bytes())
    return MemoryStore(cast(Any, files), read_only=True)


class _Files(Mapping[str, Buffer]):
    def __init__(self, names: Collection[str], read: Callable[[str], bytes]) -> None:
        self._names, self._read = names, read

    def __getitem__(self, name: str) -> Buffer:
        if name not in self._names:
            raise KeyError(name)
        return default_buffer_prototype().buffer.from_bytes(self._read(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
