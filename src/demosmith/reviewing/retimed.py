"""An episode as a plan serves it, and what the plan cut."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Ints
from demosmith.numerics.series import runs
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock, annotation_clock
from demosmith.retiming.plan import Plan
from demosmith.reviewing.episodes import signals

# A step that keeps less of its time than this is cut, and a cut is shown from this many seconds on.
CUT = 0.1
SHORTEST_CUT = 0.1


@dataclass(frozen=True)
class Retimed:
    """`shown` has the recorded frame of each new one's picture."""

    description: dict[str, Any]
    shown: Ints


def retimed(plan: Plan, number: int) -> Retimed:
    corpus = plan.corpus
    planned = plan.match(corpus.episode(number))
    clock = planned.timing.episode_clock
    rows = corpus.rows(number, [*corpus.action.columns, *corpus.state.columns])
    new = corpus.episode_from(
        number, Retimer(corpus, plan.channels).retimed(rows, planned.episode, clock, planned.solved)
    )
    part, index = corpus.locate(number)
    whole = annotation_clock(part, index, clock) or clock
    first = corpus.first_frame(number)
    times = np.minimum(whole.times, len(clock) - 1).round(2).tolist()
    cuts = list(_cuts(clock, first, len(times), corpus.fps))
    return Retimed(signals(new.actions, new.states) | {"times": times, "cuts": cuts}, clock.nearest_frames + first)


def _cuts(clock: Clock, first: int, recorded: int, fps: float) -> Iterator[dict[str, Any]]:
    """In recorded frames. A step takes time only for a reason, so a cut is of where there was none."""
    steps = len(clock.times) - 1
    for start, stop in ((0, first), (first + steps + 1, recorded)):
        if start < stop:
            yield {"frames": [start, stop], "reason": "trimmed by the plan's edits"}
    for run in runs(clock.durations[:-1] < CUT):
        if run.stop - run.start >= max(SHORTEST_CUT * fps, 2):
            if clock.times[run.start] < 1:
                reason = "idle before the first motion"
            elif clock.times[-1] - clock.times[run.stop] < fps:
                reason = "idle at the end"
            else:
                reason = "a pause, in which no hand works and nothing is waited for"
            yield {"frames": [first + run.start, first + run.stop], "reason": reason}
