"""Open an HDF5 file, here or in a remote store, and list what a group of it holds."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5g, h5l, h5o
from numpy.typing import NDArray

from demosmith.corpus.formats.arrays import read_array
from demosmith.corpus.formats.fields import field_value, plain_text
from demosmith.corpus.formats.inventory import TEXT, UNSUPPORTED, ArraySpec, Specs, layout_error
from demosmith.corpus.places import as_remote
from demosmith.corpus.vectors import WIDEST
from demosmith.errors import DatasetError

# A starting state has one row, and a camera's matrix three or four.
MAX_CONSTANT_ROWS = 4
# What h5py raises for a damaged file.
READ_ERRORS = (OSError, RuntimeError)


def open_hdf5(path: Path) -> h5py.File:
    return h5py.File(remote.open_in_parts() if (remote := as_remote(path)) else path, "r")


def read_arrays(group: h5py.Group, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Read those of the named arrays that exist."""
    members = {name: group.get(name) for name in names}
    return {name: read_array(member) for name, member in members.items() if isinstance(member, h5py.Dataset)}


def row_count(group: h5py.Group, name: str) -> int:
    member = group.get(name)
    return member.shape[0] if isinstance(member, h5py.Dataset) and member.shape and member.size else 0


def list_arrays(group: h5py.Group, length: int, unread: Collection[str]) -> tuple[Specs, dict[str, Any]]:
    """An episode's arrays, and as fields its attributes and small constant arrays. Empty arrays are skipped."""
    arrays = {}
    fields = {name: _attribute(group, name) for name in group.attrs if name not in unread}
    for name, stored in _datasets(group.id, unread):
        if stored is None:
            arrays[name] = ArraySpec((), UNSUPPORTED)
        elif (shape := stored.shape) is not None and 0 not in shape:
            rows = shape[0] if shape else 0
            if rows <= MAX_CONSTANT_ROWS and rows != length and math.prod(shape) <= WIDEST:
                fields[name] = field_value(name, h5py.Dataset(stored)[()])
            else:
                arrays[name] = ArraySpec.of(shape, _dtype(name, stored), length)
    return arrays, fields


def list_episode_file(
    path: Path, main_array: str, unread: Collection[str], amend: Callable[[h5py.File, Specs], Specs]
) -> tuple[int, Specs, dict[str, Any]]:
    """The length, arrays and fields of a file with one episode. All are empty if it cannot be read."""
    with suppress(*READ_ERRORS), open_hdf5(path) as file:
        if length := row_count(file, main_array):
            arrays, fields = list_arrays(file, length, unread)
            return length, amend(file, arrays), fields
    return 0, {}, {}


def unknown_layout(path: Path, group: h5py.Group) -> DatasetError:
    shapes = {name: stored.shape or () for name, stored in _datasets(group.id) if stored}
    place = path if group.name == "/" else f"{group.name} in {path}"
    remedy = "Store the commands as `action`, one file an episode (ALOHA), or as `data/demo_N/actions` (robomimic)."
    return layout_error(f"{place} is HDF5 in a layout that demosmith does not know", shapes, remedy)


def _attribute(group: h5py.Group, name: str) -> Any:
    try:
        return field_value(name, group.attrs[name])
    except (OSError, TypeError):  # of a type that NumPy lacks
        return None


def _dtype(name: str, stored: h5d.DatasetID) -> np.dtype[Any]:
    dtype: np.dtype[Any] = stored.dtype
    if dtype.kind in "fiub":
        return dtype
    if h5py.check_string_dtype(dtype) and math.prod(stored.shape[1:]) == 1:
        first = h5py.Dataset(stored)[(0,) * stored.rank]
        return UNSUPPORTED if plain_text(name, first) is None else TEXT
    return UNSUPPORTED


def _datasets(
    group: h5g.GroupID, unread: Collection[str] = (), prefix: str = "", above: tuple[h5g.GroupID, ...] = ()
) -> Iterator[tuple[str, h5d.DatasetID | None]]:
    """The group's arrays by name, at any depth. None stands for a broken link, or one that leaves the folder.

    It uses h5py's low-level calls, which take a fifth of the time, because every episode is listed.
    """
    links: list[tuple[bytes, int]] = []
    group.links.iterate(lambda link, info: links.append((link, info.type)), info=True)
    for link, kind in links:
        name = prefix + link.decode(errors="replace")
        if name in unread:
            continue
        member = _follow(group, link, kind)
        if member is None or isinstance(member, h5d.DatasetID):
            yield name, member
        elif isinstance(member, h5g.GroupID) and member not in (*above, group):
            yield from _datasets(member, unread, f"{name}/", (*above, group))


def _follow(group: h5g.GroupID, link: bytes, kind: int) -> Any:
    if kind == h5l.TYPE_EXTERNAL:
        target = PurePath(group.links.get_val(link)[0].decode(errors="replace"))
        if target.is_absolute() or ".." in target.parts:
            return None
    try:
        return h5o.open(group, link)
    except KeyError:
        if kind == h5l.TYPE_HARD:
            raise OSError(f"the header of {link.decode(errors='replace')} is unreadable") from None
        return None
