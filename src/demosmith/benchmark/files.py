"""Read the benchmark's files, with errors that name the file and the place."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from demosmith.errors import BenchmarkError, nearest
from demosmith.files.text import read_text

MAX_BYTES = 200_000_000


def read_json(path: Path, **options: Any) -> Any:
    return _parse(read_text(path, MAX_BYTES, BenchmarkError), path, 1, **options)


def read_json_lines(path: Path) -> list[tuple[str, Any]]:
    """Each line's place, for messages, and its content."""
    lines = enumerate(read_text(path, MAX_BYTES, BenchmarkError).split("\n"), 1)
    return [(f"{path}, line {number}", _parse(line, path, number)) for number, line in lines if line.strip()]


def check_task(name: str, tasks: Sequence[str], place: object, among: str = "one of the checkout's tasks") -> str:
    if name not in tasks:
        raise BenchmarkError(f"{place}: {name} is not {among}.\nDid you mean: {nearest(str(name), tasks)}?")
    return name


@contextmanager
def expecting(place: object, form: str) -> Iterator[None]:
    """Report an error raised by content of the wrong shape as: `place` should be `form`."""
    try:
        yield
    except KeyError as error:
        raise BenchmarkError(f"{place} has no entry {error}.\nIt should be {form}.") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise BenchmarkError(f"{place} is not as expected ({error}).\nIt should be {form}.") from error


def _parse(text: str, path: Path, first_line: int, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise BenchmarkError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno}: {error.msg}.\n"
            "The JSON is cut short or damaged. Restore the file."
        ) from error
    except (RecursionError, ValueError) as error:
        raise BenchmarkError(f"{path} is nested too deeply, or holds an absurd number.\nRestore the file.") from error
