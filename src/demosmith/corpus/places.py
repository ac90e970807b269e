"""Where a dataset is: a folder, a file, a Hugging Face dataset id or an fsspec URL."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias, cast

from demosmith.corpus.reading import is_hidden
from demosmith.errors import UsageError

if TYPE_CHECKING:
    from demosmith.corpus.remote.path import RemotePath

# The result of `export` or `debias` stands for its folder.
Place: TypeAlias = str | os.PathLike[str]
Places: TypeAlias = Place | Sequence[Place]
_HUB_ID = re.compile(r"(?P<id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>.+))?")
_HUB_URL = re.compile(r"hf://datasets/(?P<id>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?(?P<inner>/.*)?")


def as_list(places: Places) -> list[Place]:
    listed = places if isinstance(places, Sequence) and not isinstance(places, str) else [places]
    if odd := [place for place in listed if not isinstance(place, str | os.PathLike) and not hasattr(place, "glob")]:
        raise UsageError(f"a {type(odd[0]).__name__} is no dataset.\nGive its folder or file, its Hub id, or its URL.")
    return [Path(place) if isinstance(place, os.PathLike) else place for place in listed]


def visible_files(folder: Path, *patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern) if not is_hidden(path.name))


def hdf5_files(path: Path) -> list[Path]:
    """The path itself if it is an HDF5 file, or else the HDF5 files in it."""
    return [path] if path.suffix in (".hdf5", ".h5") and path.is_file() else visible_files(path, "*.hdf5", "*.h5")


def as_remote(path: object) -> "RemotePath | None":
    return None if isinstance(path, str | os.PathLike) else cast("RemotePath", path)


def locate(place: Place) -> Path:
    """The absolute `Path` of a local place, or the `RemotePath` of a remote one, which readers use like a `Path`."""
    if as_remote(place):
        return cast(Path, place)
    text = os.fspath(place)
    local = Path(place).expanduser()
    # A mistyped path under a folder that exists is not sent to the Hub as a name.
    may_be_id = isinstance(place, str) and not os.path.exists(local.parent)  # noqa: PTH110 (a long URL is no error)
    hub = _HUB_URL.fullmatch(text) or (_HUB_ID.fullmatch(text) if may_be_id else None)
    if hub or "://" in text:
        return _locate_remote(text, hub)
    real = local.resolve()
    # In the Hub's cache a file is a link to a blob, whose name does not tell its format.
    return local.parent.resolve() / local.name if not real.suffix and os.path.isfile(real) else real  # noqa: PTH113


def hub_revision(path: Path) -> tuple[str, str] | None:
    """The id and the commit of a whole dataset on the Hub."""
    match = _HUB_URL.fullmatch(str(path))
    return (match["id"], match["revision"]) if match and not match["inner"] else None


def hub_snapshots(path: Path) -> list[Path]:
    """The snapshot in the Hub's cache that `path` is in, if any: datasets--OWNER--NAME/snapshots/COMMIT."""
    folders = (path, *path.parents)
    return [folder for folder in folders if folder.parent.name == "snapshots" and "--" in folder.parent.parent.name]


@contextmanager
def readable(path: Path) -> Iterator[str | BinaryIO]:
    """A local file's name, or an open remote file, for a library that takes either."""
    if remote := as_remote(path):
        with remote.open() as file:
            yield file
    else:
        yield str(path)


def copy_file(source: Path, target: Path) -> None:
    if as_remote(source):
        with source.open("rb") as original, target.open("wb") as copy:
            shutil.copyfileobj(original, copy)
    else:
        shutil.copyfile(source, target)  # the kernel copies


def _locate_remote(url: str, hub: re.Match[str] | None) -> Path:
    from demosmith.corpus.remote import path, store  # filelock and platformdirs stay out of a trainer's process

    if hub:
        url = store.pinned_url(hub["id"], hub["revision"]) + (hub.groupdict().get("inner") or "")
    elif re.search(r"://[^/]*@|\?|::", url):
        raise UsageError(
            "the dataset's URL has a login, a query or a chain in it, and would be stored in plans and reports.\n"
            "Give the plain URL, and log in as the store's own tools do."
        )
    opened = store.Store(url)
    return cast(Path, path.RemotePath(opened.url, "", opened))
