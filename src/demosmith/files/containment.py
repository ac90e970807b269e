"""Whether a path lies inside a dataset, by any route."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

# Linked folders lie near a dataset's top, and it may have millions of files.
MAX_ENTRIES = 20_000
MAX_IN_A_FOLDER = 2_000


def is_inside(path: Path, source: Path) -> bool:
    """True also within a folder that the `source` links to, such as a `data/` on another disk."""
    # The path as typed, with all links resolved, and with all but its last part resolved.
    routes = (path.absolute(), path.resolve(), path.parent.resolve() / path.name)
    normalised = (Path(os.path.normpath(route)) for route in routes)
    enclosing = {_identity(folder) for route in normalised for folder in (route, *route.parents)} - {None}
    return any(_identity(folder) in enclosing for folder in (source, *_linked_folders(source)))


def _linked_folders(source: Path) -> Iterator[Path]:
    real = source.resolve()
    waiting = deque([source])
    budget = MAX_ENTRIES
    while waiting and budget > 0:
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in islice(entries, MAX_IN_A_FOLDER):
                budget -= 1
                if entry.name.startswith(".") or not _is_folder(entry):
                    continue
                if entry.is_symlink():
                    # A link to a folder around the dataset does not make all of that a part of it.
                    if real.is_relative_to(os.path.realpath(entry)):
                        continue
                    yield Path(entry)
                waiting.append(Path(entry))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that cannot be followed
        return False


def _identity(path: Path) -> tuple[int, int] | None:
    """Device and inode: the same through links and bind mounts, and in any letter case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
