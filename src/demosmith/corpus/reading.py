"""Read a dataset's files, and tell a damaged file from a fault of demosmith or of the computer."""

import errno
import json
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from demosmith.errors import DamagedFileError, DatasetError, DemosmithError, InternalError, MalformedError, UsageError

LARGEST_JSON = 200_000_000  # bytes
LARGEST_JSON_LINES = 2_000_000_000  # bytes
RESTORE = "Restore it if you have a backup."
EXPORT_SAVES = "`demosmith export` saves the sound episodes, and rebuilds the metadata that their rows prove."
_LFS_POINTER = b"version https://git-lfs"
# An error from one of these libraries means that the file is damaged.
_PARSERS = {"PIL", "av", "google", "h5py", "imagecodecs", "json", "numcodecs", "pyarrow", "zarr", "zipfile"}
_SYSTEM_ERRORS = {errno.EACCES, errno.EPERM, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.ESTALE}


def reading(path: Path, subject: str = "", remedy: str = "") -> AbstractContextManager[None]:
    """A block that reads `path`. Raise `MalformedError(cause)` in it for content that breaks its format.

    That error, an OSError or a parser's error becomes a `DamagedFileError`, and any other an `InternalError`.
    `subject` goes before the message, and `remedy` continues its last sentence.
    """
    return _reading(path, lambda message: DamagedFileError(f"{subject}{message.removesuffix('.')}{remedy}."))


def reading_episode(path: Path, episode: int, camera: str | None = None) -> AbstractContextManager[None]:
    return _reading(path, partial(DamagedFileError, episode=episode, camera=camera, file=path))


def read_json(path: Path) -> Any:
    with reading(path):
        _check_size(path, LARGEST_JSON)
        return json.loads(path.read_bytes())


def read_json_lines(path: Path) -> Iterator[Any]:
    for line in read_lines(path):
        with reading(path):
            value = json.loads(line)
        yield value


def read_lines(path: Path) -> Iterator[bytes]:
    """The lines that are not blank."""
    with reading(path), path.open("rb") as file:
        _check_size(path, LARGEST_JSON_LINES)
        yield from filter(bytes.strip, file)


def is_hidden(name: str) -> bool:
    """Whether a file is no part of a dataset. Zarr's metadata files start with a dot, but are part of it."""
    return name.startswith(".") and name not in (".zarray", ".zattrs", ".zgroup")


def is_lfs_pointer(path: Path) -> bool:
    with suppress(OSError):
        if path.stat().st_size < 1024:
            return path.read_bytes().startswith(_LFS_POINTER)
    return False


@contextmanager
def _reading(path: Path, damaged: Callable[[str], DamagedFileError]) -> Iterator[None]:
    try:
        yield
    except (DemosmithError, MemoryError, ImportError):
        raise
    except FileNotFoundError as error:
        raise damaged(f"{path} is missing.\n{RESTORE}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _SYSTEM_ERRORS:
            raise UsageError(
                f"this computer cannot open {path}: {errno.errorcode[error.errno]} ({_cause(error)}).\n"
                "Check your permissions, and the system's limits."
            ) from error
        if not _is_caused_by_file(error):
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise InternalError(
                f"demosmith failed while reading {path} ({type(error).__name__}: {_cause(error)}, at "
                f"{Path(place.filename).name}:{place.lineno}).\n"
                "If the file follows its format, this is a fault of demosmith. Please report it with this message."
            ) from error
        if is_lfs_pointer(path):
            raise damaged(f"{path} is a Git LFS pointer.\nFetch its content with `git lfs pull`.") from error
        problem = f"has no entry {error}" if isinstance(error, KeyError) else f"cannot be read ({_cause(error)})"
        raise damaged(f"{path} {problem}.\n{RESTORE}") from error


def _is_caused_by_file(error: Exception) -> bool:
    if isinstance(error, OSError | MalformedError):
        return True
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    # A compiled module's frames may have no globals, but have a file name like av/error.py.
    packages = [re.split(r"[./\\]", frame.f_globals.get("__name__") or frame.f_code.co_filename)[0] for frame in frames]
    # Keep the calls below demosmith's innermost frame.
    called = packages[len(packages) - packages[::-1].index("demosmith") :]
    return not isinstance(error, AttributeError) and not _PARSERS.isdisjoint(called)


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).strip().partition("\n")[0].rstrip(".")


def _check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        problem = f"{path} is larger than {limit / 1e6:,.0f} MB, the limit for such metadata"
        raise DatasetError(f"{problem}.\nIs it the right file?")
