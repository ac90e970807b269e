"""Commands that drive the robot along the retimed path.

A controller is a filter, so commands that are only played at another speed give another motion. With G its response,
u the recorded commands and u₀ the resampled ones, the correction δ minimises

    ‖G (u₀ + δ) − (G u)(observed moments)‖² + λ ‖δ‖².

The target is the motion that the commands explain, and not the readings. So a command that presses keeps its offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats, group_by
from demosmith.files.schemas import stored_keys
from demosmith.motion.channels import Channel
from demosmith.numerics.series import padded, rows_at, running_sum
from demosmith.retiming.clock import Clock
from demosmith.retiming.tracks import Track
from demosmith.retiming.values import retime

# λ is the square of the response's error, so that a poor fit corrects little, and at least this.
REGULARISATION = 0.002
RESPONSE_KEYS = stored_keys("column taps error smoothing values steps")
# A correction that breaks a limit shrinks by this factor until it no longer does.
BACK_OFF = 0.7
MAX_BACK_OFFS = 40


@dataclass(frozen=True)
class Response:
    """position[t] = Σ taps[k] · path[t − k], where the path is action `column`, or its running sum if it is relative.

    The taps add up to 1. `error` is the share of the held-out motion that they miss, once it is smoothed over
    `smoothing` frames. `values` and `steps` are the lowest and highest that were demonstrated.
    """

    column: int
    taps: tuple[float, ...]
    error: float
    smoothing: float
    values: tuple[float, ...]
    steps: tuple[float, ...]


@dataclass(frozen=True)
class Solved:
    """The `commands` of some `columns` of the action, one row for each new frame."""

    columns: list[int]
    channels: Sequence[Channel]
    commands: Floats

    @cached_property
    def track(self) -> Track:
        return Track(self.commands, self.channels)

    def at_rate(self, ratio: float) -> Floats:
        """At `ratio` times the plan's frame rate."""
        return retime(self.commands, self.channels, Clock.recorded(len(self.commands)).scaled(ratio), True, ratio)


def solve(actions: Floats, channels: Sequence[Channel], responses: Sequence[Response], clock: Clock) -> Solved | None:
    """None if there is nothing to correct."""
    if not responses or clock.as_recorded:
        return None
    columns = [response.column for response in responses]
    channels = [channels[column] for column in columns]
    track = Track(actions[:, columns], channels, np.float64, clock.spans)
    as_timed = Clock.recorded(len(track), clock.spans)
    recorded = track.commands(as_timed.sampling)
    resampled = track.commands(clock.sampling)
    moments = np.interp(clock.observed, np.arange(len(track)), as_timed.times)
    solved = np.empty((len(clock), len(responses)))
    for relative, places in group_by(range(len(channels)), lambda place: channels[place].kind.relative).items():
        own = [responses[place] for place in places]
        old, new = (running_sum(rows[:, places]) if relative else rows[:, places] for rows in (recorded, resampled))
        error = _between_frames(_motion(own, old), moments) - _motion(own, new)[: len(clock)]
        correction = _inverse(own, padded(error, 0, relative))
        # The path starts and ends where it did, so that steps keep their sum.
        correction[[0, -1]] = 0
        path = new + _within_limits(correction, new, own, relative)
        solved[:, places] = np.diff(path, axis=0) if relative else path
    return Solved(columns, channels, solved)


def _motion(responses: Sequence[Response], paths: Floats) -> Floats:
    """(N, responses): how the robot follows each path, from rest at its start."""
    moves = (
        np.convolve(path, own.taps)[: len(path)] for own, path in zip(responses, (paths - paths[0]).T, strict=True)
    )
    return paths[0] + np.array(list(moves)).T


def _inverse(responses: Sequence[Response], motion: Floats) -> Floats:
    """argmin ‖G δ − motion‖² + λ ‖δ‖², frequency by frequency. The padding keeps the two ends apart."""
    size = 1 << (len(motion) + 8 * max(len(own.taps) for own in responses)).bit_length()
    filters = [_inverse_filter(tuple(own.taps), own.error, own.smoothing, size) for own in responses]
    return np.fft.irfft(np.fft.rfft(motion.T, size) * np.array(filters), size).T[: len(motion)]


@lru_cache(128)
def _inverse_filter(taps: tuple[float, ...], error: float, smoothing: float, size: int) -> NDArray[np.complex128]:
    gain = np.fft.rfft(taps, size)
    # The fit knows less of quicker motion, and correcting that would only make the commands rough.
    doubt = error * (1 + (2 * np.pi * np.fft.rfftfreq(size) * smoothing) ** 2)
    return gain.conj() / (np.abs(gain) ** 2 + np.maximum(doubt**2, REGULARISATION))


def _between_frames(motion: Floats, moments: Floats) -> Floats:
    """By a Catmull-Rom spline, since straight lines would cut every corner."""
    frames = moments.astype(np.intp)
    x = (moments - frames)[:, None]
    a, b, c, d = (rows_at(motion, (frames + offset).clip(0, len(motion) - 1)) for offset in range(-1, 3))
    return b + x / 2 * (c - a + x * (2 * a - 5 * b + 4 * c - d + x * (3 * (b - c) + d - a)))


def _within_limits(correction: Floats, paths: Floats, responses: Sequence[Response], relative: bool) -> Floats:
    """No limit is broken that the resampled paths keep."""

    def widened(bounds: Floats, values: Floats) -> tuple[Floats, Floats]:
        return np.minimum(bounds[:, 0] - values, 0), np.maximum(bounds[:, 1] - values, 0)

    if not relative:
        correction = correction.clip(*widened(np.array([own.values for own in responses]), paths))
    limits = np.array([own.steps for own in responses])
    lowest, highest = widened(limits, paths[1:] - paths[:-1])
    slack = 1e-7 * np.ptp(limits, axis=1)
    lowest, highest = lowest - slack, highest + slack
    for _ in range(MAX_BACK_OFFS):
        steps = correction[1:] - correction[:-1]
        broken = padded((steps < lowest) | (steps > highest), 1, 1)
        if not broken.any():
            break
        np.multiply(correction, BACK_OFF, out=correction, where=broken[1:] | broken[:-1])
    return correction
