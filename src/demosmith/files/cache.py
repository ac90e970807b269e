"""The cache: image features, built encoders, remote files and checkpoints."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from demosmith.errors import UsageError


def cache_folder() -> Path:
    """`$DEMOSMITH_CACHE`, or the user's cache."""
    folder = Path(os.environ.get("DEMOSMITH_CACHE") or user_cache_path("demosmith"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot create the cache {folder}: {error.strerror}.\nSet DEMOSMITH_CACHE to a writable folder."
        ) from error
    return folder
