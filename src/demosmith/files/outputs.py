"""Check output paths, and write outputs that appear whole or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from demosmith.errors import UsageError
from demosmith.files.containment import is_inside

_GENERATOR = b'<meta name="generator" content="demosmith">'
# File systems allow 255 bytes, and the name of a partial file adds 18.
MAX_NAME_BYTES = 237
_WORK_PREFIX = ".demosmith-work."
# What the system puts in a folder that a user takes for empty.
_SYSTEM_ENTRIES = ("lost+found", ".DS_Store")


def check_output(out: Path, sources: Iterable[Path] = ()) -> None:
    """Refuse an output that cannot be written, would replace something, or would land inside a source."""
    with _explaining_errors(out):
        out = out.expanduser()
        check_place(out, sources)
        _check_unused(out.resolve())
        if (lock := work_path(out, "lock")).exists():
            with FileLock(lock, timeout=0):
                pass


def check_file(out: Path, sources: Iterable[Path] = ()) -> None:
    """Refuse what `check_output` refuses, and also an empty folder."""
    check_output(out, sources)
    if out.expanduser().is_dir():
        raise UsageError(f"{out} is a folder, and the output is one file.\nGive a file's name.")


def check_page(out: Path, sources: Iterable[Path] = ()) -> None:
    """Refuse what `check_file` refuses, except an HTML page that demosmith wrote, since it can be made again."""
    with _explaining_errors(out):
        if _is_page(out.expanduser()):
            check_place(out.expanduser(), sources)
        else:
            check_file(out, sources)


def check_place(out: Path, sources: Iterable[Path] = ()) -> None:
    """Refuse a path that lies inside a source, or where nothing can be written."""
    with _explaining_errors(out):
        if max(len(os.fsencode(name)) for name in ("", *out.parts)) > MAX_NAME_BYTES:
            raise OSError(errno.ENAMETOOLONG, f"a name may have {MAX_NAME_BYTES} bytes at most")
        with suppress(FileNotFoundError):
            out.stat()  # raises for a loop of links, or a file on the way
        for source in sources:
            if isinstance(source, Path) and is_inside(out, source):
                raise UsageError(
                    f"{out} is inside the dataset {source}, which is never written to.\nChoose a path elsewhere."
                )
        real = out.resolve()
        folder = next(path for path in (real, *real.parents) if path.is_dir())
        if not os.access(folder, os.W_OK | os.X_OK):
            raise OSError(errno.EACCES, f"{folder} is not writable")


def check_space(folder: Path, needed: float) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise UsageError(
            f"the output needs about {needed / 1e6:,.0f} MB, and its disk has {free / 1e6:,.0f} MB free.\n"
            "Free some space, choose another --out, or keep fewer episodes or cameras."
        )


def work_path(out: Path, purpose: str) -> Path:
    """A hidden path on the disk of the folder `out`: inside it if it exists, since it may be a mount point."""
    out = out.expanduser().resolve()
    return out / f"{_WORK_PREFIX}{purpose}" if out.is_dir() else out.with_name(f".{out.name}.{purpose}")


@contextmanager
def staged_folder(out: Path) -> Iterator[Path]:
    """A hidden folder whose content becomes that of `out` only if the block completes.

    An empty `out` is filled and not replaced. What a killed run left is removed. A lock keeps other runs out.
    """
    with _explaining_errors(out):
        out = out.expanduser().resolve()
        staging = work_path(out, "partial")
        lock = work_path(out, "lock")
        out.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=0):
            try:
                _check_unused(out)
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir()
                yield staging
                _publish(staging, out)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                with suppress(OSError):  # Windows removes the lock file itself
                    lock.unlink()


@contextmanager
def whole_file(out: Path, replace: bool = True) -> Iterator[Path]:
    """A hidden file beside `out` that is renamed to it once the block completes and its bytes are on the disk."""
    partial = out.with_name(f".{out.name}.partial-{uuid.uuid4().hex[:8]}")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if replace:
            partial.replace(out)
        else:
            _rename_unless_taken(partial, out)
    finally:
        partial.unlink(missing_ok=True)


def write_file(out: Path, text: str, replace: bool = False, private: bool = False) -> None:
    """Write a file whole or not at all. Only its owner may read a `private` one."""
    if not replace:
        check_file(out)
    with _explaining_errors(out), whole_file(out.expanduser(), replace) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")  # a name may not be UTF-8


def save_page(out: Path, page: str) -> None:
    check_page(out)
    write_file(out, page, replace=True)


@contextmanager
def _explaining_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except Timeout as error:
        raise UsageError(f"another run is writing {out}.\nWait for it, or choose another --out.") from error
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None)
        remedy = "Free some space or choose another path." if is_full else "Choose another path."
        raise UsageError(f"cannot write {out}: {error.strerror or error}.\n{remedy}") from error


def _check_unused(out: Path) -> None:
    if out.is_dir():
        taken = any(not path.name.startswith((_WORK_PREFIX, *_SYSTEM_ENTRIES)) for path in out.iterdir())
    else:
        taken = os.path.lexists(out)
    if taken:
        raise UsageError(f"{out} already exists.\nRemove it, or choose another path.")


def _is_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _GENERATOR in file.read(1000)


def _publish(staging: Path, out: Path) -> None:
    _check_unused(out)
    if not out.is_dir():
        staging.rename(out)
        return
    # Readers know a dataset by its meta/, so that comes last.
    entries = sorted(staging.iterdir(), key=lambda entry: entry.name == "meta")
    try:
        for entry in entries:
            entry.rename(out / entry.name)
    except BaseException:
        for entry in set(entries) - set(staging.iterdir()):
            (out / entry.name).rename(entry)
        raise


def _rename_unless_taken(partial: Path, out: Path) -> None:
    try:
        os.link(partial, out)  # unlike a rename, it fails if another run has just written `out`
    except OSError:  # or if the file system has no hard links
        _check_unused(out)
        partial.rename(out)
