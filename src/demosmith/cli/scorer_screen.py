"""The scorer's screen. It knows each trial only by its code, so it cannot show which policy ran."""

import os
import re
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import typer
from rich.console import Console

from demosmith.cli.terminal import say
from demosmith.errors import UsageError
from demosmith.evaluation.trials.keypad import Keypad
from demosmith.evaluation.trials.launcher import Status
from demosmith.evaluation.trials.session import ScoringSession

REFRESH_SECONDS = 0.3
_STATUSES = {
    Status.WAITING: "Set the scene up. [s] starts the policy, and the robot moves.",
    Status.RUNNING: "The policy is running. [x] stops it.",
    Status.ENDED: "The policy has ended. [s] starts it again.",
    Status.FAILED: "The policy's command failed. [s] starts it again. Its output, which may name it, is in {log}",
}
_QUIT = ("q", "\x04")
# Keys such as Page Up arrive as several characters, digits among them.
_KEY = re.compile(r"\x1b\[[0-9;]*.|\x1bO.|.", re.DOTALL)


def run_screen(session: ScoringSession) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("scoring by key needs a terminal.\nRun it in one, or give a filled-in sheet with --sheet.")
    keypad = Keypad(session)
    launcher = session.launcher
    shown = ""
    with _keys() as keys:
        while True:
            text = "\n".join([*_lines(session), "", *_launch_lines(session), _prompt(session, keypad)])
            if text != shown:
                Console().clear()
                say(shown := text)
            if (key := next(keys, "q").lower()) in _QUIT:
                return
            if launcher and key == "s" and session.trial:
                launcher.start(session.trial)
            elif launcher and key == "x":
                launcher.stop()
            elif key:
                keypad.press(key)
            if launcher:
                launcher.follow(session.trial)


@contextmanager
def _keys() -> Iterator[Iterator[str]]:
    """An empty key comes when none has for a moment, so that the end of a policy shows."""
    if sys.platform == "win32":
        yield iter(typer.getchar, "")
        return
    import termios
    import tty

    # Unbuffered for the whole session: `getchar` would discard what is typed while a trial is being saved.
    usual = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin, termios.TCSANOW)
    # A closed window must still stop the policy, which these signals do not reach. Nor may Ctrl-Z leave it unwatched.
    endings = signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT, signal.SIGTSTP
    handlers = {number: signal.signal(number, lambda *_: sys.exit(1)) for number in endings}
    try:
        yield _typed()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)


def _typed() -> Iterator[str]:
    while True:
        if not select.select([sys.stdin], [], [], REFRESH_SECONDS)[0]:
            yield ""
        elif chunk := os.read(sys.stdin.fileno(), 1024):
            yield from _KEY.findall(chunk.decode(errors="replace"))
        else:
            return


def _launch_lines(session: ScoringSession) -> Iterator[str]:
    if session.launcher and session.trial:
        yield _STATUSES[session.launcher.status].format(log=session.launcher.log)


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
