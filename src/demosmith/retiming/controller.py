"""Commands that drive the robot along the retimed path.

A controller is a filter, so commands that are only played at another speed give another motion. With G its response,
u the recorded commands and u₀ the resampled ones, the correction δ minimises

    ‖G (u₀ + δ) − (G u)(observed moments)‖² + λ ‖δ‖².

The target is the motion that the commands explain, and not the readings. So a command that presses keeps its offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats
from demosmith.files.schemas import stored_keys
from demosmith.motion.channels import Channel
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

    def motion(self, path: Floats) -> Floats:
        """From rest at the path's start."""
        return path[0] + np.convolve(path - path[0], self.taps)[: len(path)]

    def inverse(self, motion: Floats) -> Floats:
        """argmin ‖G δ − motion‖² + λ ‖δ‖², frequency by frequency. The padding keeps the two ends apart."""
        size = 1 << (len(motion) + 8 * len(self.taps)).bit_length()
        gain = np.fft.rfft(self.taps, size)
        # The fit knows less of quicker motion, and correcting that would only make the commands rough.
        doubt = self.error * (1 + (2 * np.pi * np.fft.rfftfreq(size) * self.smoothing) ** 2)
        penalty = np.maximum(doubt**2, REGULARISATION)
        spectrum = np.fft.rfft(motion, size) * gain.conj() / (np.abs(gain) ** 2 + penalty)
        return np.fft.irfft(spectrum, size)[: len(motion)]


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
    for place, response in enumerate(responses):
        relative = channels[place].kind.relative
        old, new = (_path(rows[:, place], relative) for rows in (recorded, resampled))
        error = _between_frames(response.motion(old), moments) - response.motion(new)[: len(clock)]
        correction = response.inverse(np.pad(error, (0, relative)))
        # The path starts and ends where it did, so that steps keep their sum.
        correction[[0, -1]] = 0
        path = new + _within_limits(correction, new, response, relative)
        solved[:, place] = np.diff(path) if relative else path
    return Solved(columns, channels, solved)


def _between_frames(motion: Floats, moments: Floats) -> Floats:
    """By a Catmull-Rom spline, since straight lines would cut every corner."""
    frames = moments.astype(np.intp)
    x = moments - frames
    a, b, c, d = motion[np.clip(frames + np.arange(-1, 3)[:, None], 0, len(motion) - 1)]
    return b + x / 2 * (c - a + x * (2 * a - 5 * b + 4 * c - d + x * (3 * (b - c) + d - a)))


def _path(commands: Floats, relative: bool) -> Floats:
    return np.cumsum(np.append(0.0, commands)) if relative else commands.astype(np.float64)


def _within_limits(correction: Floats, path: Floats, response: Response, relative: bool) -> Floats:
    """No limit is broken that the resampled path keeps."""

    def widened(bounds: Sequence[float], values: Floats) -> tuple[Floats, Floats]:
        return np.minimum(bounds[0] - values, 0), np.maximum(bounds[1] - values, 0)

    if not relative:
        correction = np.clip(correction, *widened(response.values, path))
    lowest, highest = widened(response.steps, np.diff(path))
    slack = 1e-7 * np.ptp(response.steps)
    for _ in range(MAX_BACK_OFFS):
        steps = np.diff(correction)
        broken = (steps < lowest - slack) | (steps > highest + slack)
        if not broken.any():
            break
        correction[np.convolve(broken, [1, 1]) > 0] *= BACK_OFF
    return correction
