"""Turn whatever a missing, damaged or absurdly large file raises into one message."""

import json
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from demosmith.errors import DamagedFileError, DatasetError

LARGEST_JSON, LARGEST_JSON_LINES = 200_000_000, 2_000_000_000  # bytes


@contextmanager
def reading(path: Path, subject: str = "", remedy: str = "") -> Iterator[None]:
    remedy = f"Restore or download it again{remedy}."
    try:
        yield
    except FileNotFoundError as error:
        raise DamagedFileError(f"{subject}{path} is missing.\n{remedy}") from error
    except KeyError as error:
        raise DamagedFileError(f"{subject}{path} has no entry {error}.\n{remedy}") from error
    except (
        OSError,
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        OverflowError,
        RuntimeError,
        zlib.error,
        pa.ArrowException,
    ) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DamagedFileError(
            f"{subject}{path} cannot be read ({cause}).\nIt may be cut short, or a Git LFS pointer. {remedy}"
        ) from error


def reading_episode(path: Path, episode: int) -> AbstractContextManager[None]:
    return reading(path, f"episode {episode}: ", f", or leave the episode out with --exclude {episode}")


def read_json(path: Path) -> Any:
    with reading(path):
        _check_size(path, LARGEST_JSON)
        return json.loads(path.read_bytes())


def read_json_lines(path: Path) -> Iterator[Any]:
    with reading(path), path.open("rb") as file:
        _check_size(path, LARGEST_JSON_LINES)
        yield from (json.loads(line) for line in file if line.strip())


def _check_size(path: Path, largest: int) -> None:
    if path.stat().st_size > largest:
        raise DatasetError(
            f"{path} is larger than {largest / 1e6:,.0f} MB, the limit for such metadata.\nIs it the right file?"
        )
