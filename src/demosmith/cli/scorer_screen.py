"""The scorer's screen. It never has the key, so it cannot show which policy ran."""

import sys
from collections.abc import Iterator

from blessed import Terminal

from demosmith.cli.terminal import say
from demosmith.errors import UsageError
from demosmith.evaluation.trials.scoring import Scoring

_SCORES = {"1": 1.0, "5": 0.5, "0": 0.0}
_UNDO, _QUIT = ("u", "\b", "\x7f"), ("q", "\x04", "")


def run_screen(scoring: Scoring) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("scoring by key needs a terminal.\nRun it in one, or give a filled-in sheet with --sheet.")
    terminal = Terminal()
    with terminal.fullscreen(), terminal.cbreak(), terminal.hidden_cursor():
        while True:
            print(terminal.home + terminal.clear, end="")
            say("\n".join(_lines(scoring)))
            key = str(terminal.inkey()).lower()
            if key in _QUIT:
                return
            if key in _UNDO:
                scoring.undo()
            elif key in _SCORES:
                scoring.score(_SCORES[key])


def _lines(scoring: Scoring) -> Iterator[str]:
    yield f"{scoring.done} of {len(scoring.trials)} trials are saved.\n"
    if not (trial := scoring.trial):
        yield "That was the last one.\n\n[u] undo   [q] quit"
        return
    yield f"Trial {trial.number}, code {trial.code}\n{trial.task} · {trial.condition} · start position {trial.start}\n"
    for place, step in enumerate(scoring.schedule.steps[trial.task]):
        mark = f"{scoring.scores[place]:g}" if place < len(scoring.scores) else ">" * (place == len(scoring.scores))
        yield f" {mark:>4}  {step}"
    yield "\n[1] done   [5] half done   [0] failed   [u] undo   [q] quit"
