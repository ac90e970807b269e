"""Where a dataset is: a folder, a file, a Hugging Face dataset id or an fsspec URL."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias, cast
from urllib.parse import quote, unquote

from demosmith.errors import UsageError

if TYPE_CHECKING:
    from demosmith.corpus.remote.path import RemotePath

Place: TypeAlias = str | Path
Places: TypeAlias = Place | Sequence[Place]
_HUB_ID = re.compile(r"(?P<id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>.+))?")
_HUB_URL = re.compile(r"hf://datasets/(?P<id>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?(?P<inner>/.*)?")


def listed(places: Places) -> list[Place]:
    return list(places) if isinstance(places, Sequence) and not isinstance(places, str) else [places]


def is_hidden(name: str) -> bool:
    """Whether a file is no part of a dataset. Zarr keeps its metadata under such names."""
    return name.startswith(".") and name not in (".zarray", ".zattrs", ".zgroup")


def as_remote(path: object) -> "RemotePath | None":
    return None if isinstance(path, str | Path) else cast("RemotePath", path)


def locate(place: Place) -> Path:
    """A remote place is given as a `RemotePath`, which the readers can use as they use a `Path`."""
    if as_remote(place):
        return cast(Path, place)
    text = str(place)
    local = Path(place).expanduser()
    # A mistyped path under a folder that exists is not sent to the Hub as a name.
    may_be_id = isinstance(place, str) and not os.path.exists(local.parent)  # noqa: PTH110 (a long URL is no error)
    hub = _HUB_URL.fullmatch(text) or (_HUB_ID.fullmatch(text) if may_be_id else None)
    if not hub and "://" not in text:
        real = local.resolve()
        # In the Hub's cache a file is a link to a blob, whose name does not tell its format.
        return local.parent.resolve() / local.name if not real.suffix and os.path.isfile(real) else real  # noqa: PTH113
    from demosmith.corpus.remote.path import RemotePath
    from demosmith.corpus.remote.store import Store

    if not hub and re.search(r"://[^/]*@|\?|::", text):
        raise UsageError(
            "the dataset's URL has a login, a query or a chain in it, and would be stored in plans and reports.\n"
            "Give the plain URL, and log in as the store's own tools do."
        )
    store = Store(_pinned(**hub.groupdict()) if hub else text)
    return cast(Path, RemotePath(store.url, "", store))


def hub_revision(path: Path) -> tuple[str, str] | None:
    """The id and the commit of a whole dataset on the Hub."""
    found = _HUB_URL.fullmatch(str(path))
    return (found["id"], found["revision"]) if found and not found["inner"] else None


def hub_snapshots(path: Path) -> list[Path]:
    """The snapshot in the Hub's cache that `path` is in, if any: datasets--OWNER--NAME/snapshots/COMMIT."""
    folders = (path, *path.parents)
    return [own for own in folders if own.parent.name == "snapshots" and "--" in own.parent.parent.name]


@contextmanager
def readable(path: Path) -> Iterator[str | BinaryIO]:
    """What to hand a library that takes a name or an open file."""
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


def _pinned(id: str, revision: Any, inner: str | None = None) -> str:
    """At one commit, so that a push changes neither a running job nor what a plan refers to."""
    from huggingface_hub import HfApi

    from demosmith.corpus.remote.store import explained

    try:
        commit = HfApi().dataset_info(id, revision=revision and unquote(revision)).sha
    except Exception as error:  # the Hub's client lets through the errors of whichever HTTP library it uses
        problem = explained(f"hf://datasets/{id}" + (f"@{quote(revision, safe='%')}" if revision else ""), error)
        raise type(problem)(f"{id} is no local folder, and {problem}") from None
    return f"hf://datasets/{id}@{commit}{inner or ''}"
