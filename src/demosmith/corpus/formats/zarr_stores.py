"""Open a Zarr store: a folder or a zip file, here or in a remote store."""

import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, cast

import zarr
from imagecodecs.numcodecs import register_codecs
from numcodecs.errors import UnknownCodecError  # type: ignore[import-untyped]
from zarr.core.buffer import Buffer, default_buffer_prototype
from zarr.storage import LocalStore, MemoryStore

from demosmith.corpus.places import as_remote
from demosmith.errors import DatasetError


def open_arrays(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The store's arrays at any depth, in the order of their names, and the names of its attributes."""
    # UMI compresses pictures with imagecodecs_jpegxl, and Diffusion Policy with imagecodecs_jpeg2k.
    register_codecs(verbose=False)
    try:
        root = zarr.open_group(_store(path), mode="r")
        members = dict(root.members(max_depth=None))
    except FileNotFoundError:
        raise DatasetError(f"{path} has no Zarr group at its top.\nGive the store with data/ and meta/.") from None
    except UnknownCodecError as error:
        problem = f"{path} is compressed with a codec that is not installed ({error})"
        raise DatasetError(f"{problem}.\nInstall the package that provides it.") from None
    arrays = {name: members[name] for name in sorted(members) if isinstance(members[name], zarr.Array)}
    return arrays, list(root.attrs)


def _store(path: Path) -> LocalStore | MemoryStore:
    """Remote chunks come through our own cache, which never takes a lost connection for an empty chunk."""
    remote = as_remote(path)
    if path.is_file():
        files = _zipped(remote.open_in_parts() if remote else path)
    elif remote:
        names = {file.relative_to(remote).as_posix() for file in remote.rglob("*") if file.is_file()}
        files = _StoreFiles(names, lambda name: (remote / name).read_bytes())
    else:
        return LocalStore(path, read_only=True)
    return MemoryStore(cast(Any, files), read_only=True)


def _zipped(file: Path | BinaryIO) -> "_StoreFiles":
    """The store may be the whole archive, or the folder that was zipped."""
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/")]
    groups = [name.rpartition("/") for name in names if name.rpartition("/")[2] in (".zgroup", "zarr.json")]
    top = min((folder + slash for folder, slash, _ in groups), key=len, default="")

    inside = {name.removeprefix(top) for name in names if name.startswith(top)}
    return _StoreFiles(inside, lambda name: archive.read(top + name))


class _StoreFiles(Mapping[str, Buffer]):
    def __init__(self, names: Collection[str], read: Callable[[str], bytes]) -> None:
        self._names = names
        self._read = read

    def __getitem__(self, name: str) -> Buffer:
        if name not in self._names:
            raise KeyError(name)
        return default_buffer_prototype().buffer.from_bytes(self._read(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
