"""Read the benchmark's files, with errors that name the file and the place."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from demosmith.errors import BenchmarkError
from demosmith.files import text as text_files

LARGEST_FILE = 200_000_000


def read_text(path: Path, largest: int = LARGEST_FILE) -> str:
    return text_files.read_text(path, largest, BenchmarkError)


def read_json(path: Path, **options: Any) -> Any:
    return _parsed(read_text(path), path, 0, **options)


def read_json_lines(path: Path) -> list[tuple[int, Any]]:
    """Each line's number and content."""
    lines = enumerate(read_text(path).split("\n"))
    return [(number + 1, _parsed(line, path, number)) for number, line in lines if line.strip()]


@contextmanager
def expecting(place: object, form: str) -> Iterator[None]:
    """Turn what content of the wrong shape raises into one message."""
    try:
        yield
    except KeyError as error:
        raise BenchmarkError(f"{place} has no entry {error}.\nIt should be {form}.") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise BenchmarkError(f"{place} is not as expected ({error}).\nIt should be {form}.") from error


def _parsed(text: str, path: Path, lines_before: int, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise BenchmarkError(
            f"{path}, line {lines_before + error.lineno}, column {error.colno}: {error.msg}.\n"
            "The JSON is cut short or damaged. Restore the file."
        ) from error
    except (RecursionError, ValueError) as error:
        raise BenchmarkError(f"{path} is nested too deeply, or holds an absurd number.\nRestore the file.") from error
