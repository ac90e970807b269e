"""The scorer's screen. It never has the key, so it cannot show which policy ran."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console

from demosmith.cli.terminal import say
from demosmith.errors import UsageError
from demosmith.evaluation.trials.keypad import Keypad
from demosmith.evaluation.trials.session import ScoringSession

_QUIT = ("q", "\x04")
# Keys such as Page Up arrive as several characters, digits among them.
_KEY = re.compile(r"\x1b\[[0-9;]*.|\x1bO.|.", re.DOTALL)


def run_screen(session: ScoringSession) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("scoring by key needs a terminal.\nRun it in one, or give a filled-in sheet with --sheet.")
    keypad = Keypad(session)
    with _keys() as keys:
        while True:
            Console().clear()
            say("\n".join([*_lines(session), "", _prompt(session, keypad)]))
            if (key := next(keys, "q").lower()) in _QUIT:
                return
            keypad.press(key)


@contextmanager
def _keys() -> Iterator[Iterator[str]]:
    if sys.platform == "win32":
        yield iter(typer.getchar, "")
        return
    import termios
    import tty

    # Unbuffered for the whole session: `getchar` would discard what is typed while a trial is being saved.
    usual = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin, termios.TCSANOW)
    try:
        chunks = iter(lambda: os.read(sys.stdin.fileno(), 1024).decode(errors="replace"), "")
        yield (key for chunk in chunks for key in _KEY.findall(chunk))
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)


def _lines(session: ScoringSession) -> Iterator[str]:
    yield f"{session.done} of {len(session.trials)} trials are saved.\n"
    if not (trial := session.trial):
        yield "That was the last one."
        return
    yield f"Trial {trial.number}, code {trial.code}\n{trial.task} · {trial.condition} · start position {trial.start}\n"
    for place, step in enumerate(session.schedule.steps[trial.task]):
        mark = f"{session.scores[place]:g}" if place < len(session.scores) else ">" * (place == len(session.scores))
        yield f" {mark:>4}  {step}"
    if saved := ", ".join(f"{score:g}" for score in session.saved_scores):
        yield f"\nThis trial is saved as {saved}, which stands until every step is scored anew."


def _prompt(session: ScoringSession, keypad: Keypad) -> str:
    if keypad.refused:
        return (
            f"{keypad.refused!r} is not a score, and no key counts until you take it back.\n"
            "Type 1, 5 or 0 for each step, or end a decimal with Enter.\n[u] undo   [q] quit"
        )
    if not session.trial:
        return "[u] undo   [q] quit"
    return f"[1] done   [5] half done   [0] failed   [u] undo   [q] quit   {keypad.unfinished}".rstrip()
