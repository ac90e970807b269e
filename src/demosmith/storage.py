"""Where demosmith writes: a cache, and outputs that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from demosmith.errors import UsageError

_GENERATOR = b'<meta name="generator" content="demosmith">'


def cache_folder() -> Path:
    """The folder for image features and built encoders: `$DEMOSMITH_CACHE`, or the user's cache."""
    folder = Path(os.environ.get("DEMOSMITH_CACHE") or user_cache_path("demosmith"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot create the cache {folder}: {error.strerror}.\nSet DEMOSMITH_CACHE to a writable folder."
        ) from error
    return folder


def check_output(out: Path, sources: Iterable[Path] = ()) -> None:
    """Refuse an output that would replace something or land inside a source."""
    out = out.expanduser()
    _check_outside(out, sources)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UsageError(f"{out} already exists.\nRemove it, or choose another path.")


@contextmanager
def staged_folder(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out` that takes its name only if the block completes.

    What a killed run left there is removed. A lock keeps two runs from sharing it.
    """
    out = out.resolve()
    staging, lock = out.with_name(f".{out.name}.partial"), out.with_name(f".{out.name}.lock")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=0):
            try:
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir()
                yield staging
                staging.replace(out)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                with suppress(OSError):  # Windows removes the lock file itself
                    lock.unlink()
    except Timeout as error:
        raise UsageError(f"another run is writing {out}.\nWait for it, or choose another --out.") from error
    except OSError as error:
        raise UsageError(
            f"cannot write {out}: {error.strerror or error}.\nFree some space or choose another --out."
        ) from error


def check_space(folder: Path, needed: float) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise UsageError(
            f"the output needs about {needed / 1e6:,.0f} MB, and its disk has {free / 1e6:,.0f} MB free.\n"
            "Free some space, choose another --out, or keep fewer episodes or cameras."
        )


@contextmanager
def whole_file(out: Path) -> Iterator[Path]:
    """A hidden file beside `out` that takes its name once the block completes and its bytes are on the disk."""
    partial = out.with_name(f".{out.name}.partial-{uuid.uuid4().hex[:8]}")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)


def write_file(out: Path, text: str, replace: bool = False) -> None:
    """Write a file whole or not at all."""
    if not replace:
        check_output(out)
    try:
        with whole_file(out.expanduser()) as partial:
            partial.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}.\nFree some space or choose another path.") from error


def check_page(out: Path, sources: Iterable[Path] = ()) -> None:
    """A page of ours may be replaced, since it can be made again. Any other file is left alone."""
    with suppress(OSError), out.expanduser().open("rb") as file:
        if _GENERATOR in file.read(1000):
            return _check_outside(out.expanduser(), sources)
    return check_output(out, sources)


def save_page(out: Path, page: str) -> None:
    check_page(out)
    write_file(out, page, replace=True)


def _check_outside(out: Path, sources: Iterable[Path]) -> None:
    for source in sources:
        if isinstance(source, Path) and out.resolve().is_relative_to(source.resolve()):
            raise UsageError(
                f"{out} is inside the dataset {source}, which is never written to.\nChoose a path elsewhere."
            )
