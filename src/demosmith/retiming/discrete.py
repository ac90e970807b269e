"""Codes and events on a new clock. Blending would invent values, and sampling would lose or repeat them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints, Mask
from demosmith.motion.channels.evidence import baseline
from demosmith.numerics.series import padded
from demosmith.retiming.clock import Clock
from demosmith.retiming.tracks import ON_FRAME

# With more distinct values than this in one episode, a switch is noisy, and only its large changes count.
MAX_LEVELS = 32


class TooFewFramesError(ValueError):
    """The new clock has fewer frames than there are codes or events to keep."""


def switches(values: NDArray[Any]) -> Mask:
    """(N, D) codes → (N − 1,): whether the next frame has another one."""
    found = np.zeros(len(values) - 1, bool)
    for track in values.T.astype(np.float64):
        changes = np.abs(track[1:] - track[:-1])
        noisy = np.count_nonzero(changes) > len(changes) / 2 and len(np.unique(track)) > min(MAX_LEVELS, len(track) / 2)
        found |= changes > (np.ptp(track) / 2 if noisy else 0)
    return found


def code_frames(values: NDArray[Any], clock: Clock) -> Ints:
    """The source frame of each new frame: the last one reached, except that every run of a code gets a frame."""
    starts = (~padded(~switches(values), 1, 0)).nonzero()[0]
    lasts = np.concatenate([starts[1:], [len(values)]]) - 1
    new_starts = _distinct(_first_frames(clock, starts), len(clock))
    runs = np.searchsorted(new_starts, np.arange(len(clock)), side="right") - 1
    return np.minimum(np.maximum(clock.reached_frames, starts[runs]), lasts[runs])


def moved_events(values: NDArray[Any], clock: Clock) -> NDArray[Any]:
    """Copy each event, such as a sparse reward, to one new frame. Bursts stay in one piece, and a final one last."""
    usual = np.array(list(map(baseline, values.T)), values.dtype)
    happens = (values != usual).any(axis=1)
    frames = np.flatnonzero(happens)
    starts, stops = np.flatnonzero(np.diff(happens, prepend=False, append=False)).reshape(-1, 2).T
    new_starts = np.where(stops == len(values), len(clock) - (stops - starts), _first_frames(clock, starts))
    wanted = frames + np.repeat(new_starts - starts, stops - starts)
    result = np.tile(usual, (len(clock), 1))
    result[_distinct(wanted, len(clock))] = values[frames]
    return result


def _first_frames(clock: Clock, frames: Ints) -> Ints:
    """The first new frame that has reached each source frame."""
    return np.ceil(clock.times[frames] - ON_FRAME).astype(np.int64)


def _distinct(wanted: Ints, count: int) -> Ints:
    """Shift the frame numbers so that they strictly increase and stay below `count`."""
    if len(wanted) > count:
        raise TooFewFramesError(f"{len(wanted)} of them do not fit into {count} frames")
    ranks = np.arange(len(wanted))
    return np.minimum(np.maximum.accumulate(np.maximum(wanted - ranks, 0)), count - len(wanted)) + ranks
