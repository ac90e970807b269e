"""Where demosmith writes: a cache, and outputs that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from demosmith.errors import UsageError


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
    for source in sources:
        if out.resolve().is_relative_to(source.resolve()):
            raise UsageError(
                f"{out} is inside the dataset {source}, which is never written to.\nChoose an --out elsewhere."
            )
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UsageError(f"{out} already exists.\nRemove it or choose another --out.")


@contextmanager
def staged_folder(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out` that takes its name only if the block completes."""
    out = out.resolve()
    staging = out.with_name(f".{out.name}.partial-{uuid.uuid4().hex[:8]}")
    try:
        staging.mkdir(parents=True)
        yield staging
        staging.replace(out)
    except OSError as error:
        raise UsageError(
            f"cannot write {out}: {error.strerror or error}.\nFree some space or choose another --out."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
