"""Results go to standard output; progress and errors go to standard error."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from demosmith.running.progress import Item

# Control characters, and the surrogates that stand for a name's bytes that are not UTF-8.
_UNPRINTABLE = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160), *range(0xD800, 0xE000)], "\ufffd")


def say(text: str, to_stderr: bool = False) -> None:
    """Print text that may come from a dataset, which must not steer the terminal."""
    typer.echo(text.translate(_UNPRINTABLE), err=to_stderr)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"note: {note}", to_stderr=True)


def say_json(result: Mapping[str, Any]) -> None:
    typer.echo(json.dumps(result, allow_nan=False))


def progress_bar(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """A bar with the time left on a terminal, and one line in a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        say(f"{label} ({total})", to_stderr=True)
        yield from items
        return
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True) as bar:
        yield from bar.track(items, total, description=label)


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1) -> None:
    """The first `words` columns are text, and the others are figures."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join([*map(str.ljust, line[:words], widths), *map(str.rjust, line[words:], widths[words:])]))
