"""Rows that a recorder filled with what it had: the last reading again, or the reading in place of the command."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from demosmith.arrays import columns_of
from demosmith.auditing.baseline import Baseline
from demosmith.auditing.check import Check, Fault, Occurrence
from demosmith.auditing.remedies import LEAVE_OUT, Remedy
from demosmith.auditing.signals import EpisodeSignals, Series
from demosmith.corpus import Episode
from demosmith.numerics.series import runs

REPEATED_FRAMES = Fault(
    "repeated-frames",
    "warning",
    "Each reading is written several times, so the robot moves in stutters",
    Remedy("Record at a frame rate that the sensors keep up with."),
    convention=True,
    explains=("out-of-step", "jump", "spike", "video-late", "frozen-camera", "stuck-sensor"),
)
ACTION_COPIES_STATE = Fault(
    "action-copies-state",
    "warning",
    "The action is a copy of the state for a while, as when the leader drops out",
    LEAVE_OUT,
    spoils=True,
    watched=True,
    explains=("out-of-step", "jump", "spike"),
)
# The arm moves in earnest above this share of its widest span a second.
MOVING = 0.08
LONGEST_REPEAT = 0.4  # seconds
# Of the readings in such motion, at least this share are repeated.
REPEATED_SHARE = 0.3
SHORTEST_COPY = 0.15  # seconds


class RepeatCheck(Check):
    faults = REPEATED_FRAMES, ACTION_COPIES_STATE

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        episode, baseline = signals.episode, signals.baseline
        if len(baseline.joints.readings):
            yield from _repeats(signals.state, baseline)
            if not _always_copied(baseline):
                yield from _copies(episode, baseline)


def _repeats(state: Series, baseline: Baseline) -> Iterator[Occurrence]:
    """A robot cannot stop dead between two fast steps."""
    joints = baseline.joints
    sizes = (columns_of(state.step_sizes, joints.readings) / joints.scales).max(axis=1)
    changes = sizes.nonzero()[0]
    waits = changes[1:] - changes[:-1]
    fast = np.minimum(sizes[changes[1:]], sizes[changes[:-1]]) > MOVING * waits / baseline.fps
    fast &= waits <= max(LONGEST_REPEAT * baseline.fps, 6)
    repeated = fast & (waits > 1)
    if np.count_nonzero(repeated) >= max(REPEATED_SHARE * np.count_nonzero(fast), 8):
        frames = range(changes[:-1][repeated][0], changes[1:][repeated][-1] + 1)
        measured = f"in motion, a reading stands in {waits[fast].mean():.2g} rows on average"
        column = int(joints.readings[np.argmax(state.span[joints.readings] / joints.scales)])
        yield Occurrence(REPEATED_FRAMES, measured, frames=(frames,), channel=("state", column))


@lru_cache
def _always_copied(baseline: Baseline) -> bool:
    joints = baseline.joints
    pairs = zip(baseline.action.sample, baseline.state.sample, strict=True)
    return bool(np.median([np.mean(a[:, joints.commands] == s[:, joints.readings]) for a, s in pairs]) > 0.9)


def _copies(episode: Episode, baseline: Baseline) -> Iterator[Occurrence]:
    joints = baseline.joints
    commanded, measured = columns_of(episode.actions, joints.commands), columns_of(episode.states, joints.readings)
    same = commanded == measured
    window = max(round(SHORTEST_COPY * baseline.fps), 3)
    found = []
    for run in runs(same.sum(axis=1) >= 0.4 * len(joints.commands)):
        if run.stop - run.start <= window:
            continue
        # At rest, an exact controller has the same values in both. One arm of two may drop out alone.
        moves = np.abs(np.diff(measured[run], axis=0)) * same[run].all(axis=0) / joints.scales
        if np.count_nonzero(moves.max(axis=1, initial=0)) >= window and moves.sum(axis=0).max() > 0.01:
            found.append((range(run.start, run.stop), int(joints.commands[moves.sum(axis=0).argmax()])))
    if found:
        frames, column = found[0]
        text = f"the action equals the state from frame {frames.start} to {frames.stop - 1}, while the arm moves"
        yield Occurrence(ACTION_COPIES_STATE, text, frames=tuple(own for own, _ in found), channel=("action", column))
