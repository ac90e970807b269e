"""Readings that repeat exactly while the robot is told to move."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.auditing.baseline import Baseline
from demosmith.auditing.check import Check, Fault, Occurrence
from demosmith.auditing.remedies import LEAVE_OUT
from demosmith.auditing.signals import EpisodeSignals
from demosmith.corpus import Episode
from demosmith.errors import some_of
from demosmith.motion.channels import Part
from demosmith.numerics.series import runs

_TITLE = "A reading is stuck while the robot is told to move"
STUCK_SENSOR = Fault(
    "stuck-sensor",
    "warning",
    _TITLE,
    LEAVE_OUT,
    spoils=True,
    watched=True,
    explains=("out-of-step", "command-offset", "recalibrated", "jump", "video-late"),
)
# A reading is stuck if it repeats exactly for this long, while its command covers this share of its range.
STUCK_SECONDS = 1.0
STUCK_TRAVEL = 0.2


class StuckSensorCheck(Check):
    faults = (STUCK_SENSOR,)

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        episode, baseline = signals.episode, signals.baseline
        window = min(round(STUCK_SECONDS * baseline.fps), len(episode) - 1)
        unpaired = _unpaired_sensors(baseline)
        constant = unpaired[signals.state.span[unpaired] == 0]
        stuck = dict.fromkeys(constant.tolist(), slice(0, len(episode)))
        for column, run in _stuck_runs(episode, baseline, window):
            stuck.setdefault(column, run)
        if stuck and baseline.moves_between(episode, np.arange(0, len(episode), max(window, 1))).any():
            first, run = min(stuck.items())
            names = some_of((baseline.state.channels[column].name for column in sorted(stuck)), 3)
            measured = f"{names} reads {episode.states[run.start, first]:.4g} from frame {run.start} to {run.stop}"
            yield Occurrence(
                STUCK_SENSOR,
                measured,
                frames=(range(run.start, min(run.stop + 1, len(episode))),),
                channel=("state", first),
            )


@lru_cache
def _unpaired_sensors(baseline: Baseline) -> Ints:
    """The state's columns that follow no command, but vary in nearly every episode."""
    state = baseline.state
    varying = [column for group in state.moving_groups for column in group if state.always_varies[column]]
    sensors = [i for i in varying if state.channels[i].part is not Part.HAND and not state.channels[i].on_off]
    return np.setdiff1d(np.array(sensors, int), baseline.pairs.readings)


def _stuck_runs(episode: Episode, baseline: Baseline, window: int) -> Iterator[tuple[int, slice]]:
    """Yield the column of each reading that ignores its command, with the frames in which it does."""
    pairs = baseline.pairs
    commanded, measured = pairs.tracks(episode)
    repeats = measured[window:] == measured[: len(episode) - window]
    ranges = (baseline.action.high - baseline.action.low)[pairs.commands]
    min_travel = STUCK_TRAVEL * np.where(pairs.relative, ranges * baseline.fps, ranges)
    suspects = repeats & (np.abs(commanded[window:] - commanded[: len(episode) - window]) > 0.1 * min_travel)
    # A gripper rests most of the time, and counts only if it never moves.
    for pair in np.flatnonzero(suspects.any(axis=0) & (~pairs.hands | repeats.all(axis=0))).tolist():
        for run in runs(np.diff(measured[:, pair]) == 0):
            if (
                _ignored_travel(baseline, pair, commanded[:, pair], measured[run.start, pair], run, window)
                > min_travel[pair]
            ):
                yield int(pairs.readings[pair]), run


def _ignored_travel(baseline: Baseline, pair: int, commanded: Floats, reading: float, run: slice, window: int) -> float:
    """How far a joint was told to go while its `reading` stayed the same, unless something may have held it."""
    lag = max(round(baseline.response.lag), 0) if baseline.response else 0
    # The last commands of a run have had no time to take effect.
    ignored = commanded[run.start : max(run.stop - lag - window // 4, run.start + 1)]
    if run.stop - run.start == len(commanded) - 1:
        return float(np.ptp(ignored))
    if run.stop - run.start < window or baseline.pairs.hands[pair] or baseline.pairs.relative[pair]:
        return 0
    # A joint at one of its stops can only move away from it.
    column = baseline.pairs.readings[pair]
    share = (reading - baseline.state.low[column]) / (baseline.state.high[column] - baseline.state.low[column])
    return max((ignored.max() - ignored[0]) * (share < 0.95), (ignored[0] - ignored.min()) * (share > 0.05))
