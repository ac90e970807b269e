"""How the robot responds to its commands: the one measurement of the controller's lag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from demosmith.arrays import Floats, columns_of, norms
from demosmith.compat import Self
from demosmith.corpus import Episode
from demosmith.motion.channels import Channel, Channels, Kind, Part
from demosmith.motion.steps import steps_of
from demosmith.numerics.series import smoothed

# Delays are tried up to this many seconds either way, so that a state that is out of step shows too.
LONGEST_DELAY = 3.0
SMOOTHING_SECONDS = 0.15


@dataclass(frozen=True)
class ControllerResponse:
    """The arm's `commands` and `readings` (columns, in pairs), and the typical `lag` between them in frames.

    `correlation` says how well they match at that lag, up to 1. It is 0 where no reading follows a command.
    `scales` is (2, pairs): the RMS step of each command and of each reading.
    """

    channels: Channels
    fps: float
    commands: list[int]
    readings: list[int]
    scales: Floats
    lag: float = 0.0
    correlation: float = 0.0

    @classmethod
    def fit(cls, channels: Channels, sample: Sequence[Episode], fps: float) -> Self:
        pairs = _arm_pairs(channels)
        response = cls(channels, fps, list(pairs), list(pairs.values()), np.ones((2, len(pairs))))
        steps = [response._steps(episode) for episode in sample]
        scales = np.maximum(np.sqrt(np.mean(np.concatenate(steps, axis=2) ** 2, axis=2)), 1e-30)
        response = replace(response, scales=scales)
        curves = [response._correlations(episode_steps) for episode_steps in steps]
        lag, correlation = peak(np.average(curves, axis=0, weights=list(map(len, sample))))
        return replace(response, lag=lag, correlation=correlation)

    def correlations(self, episode: Episode) -> Floats:
        """c[d] = Σ_t a[t] · s[t + d] / (‖a‖ ‖s‖) for the commanded steps a and the measured steps s, d = −L … L."""
        return self._correlations(self._steps(episode))

    def _steps(self, episode: Episode) -> Floats:
        """The smoothed steps of the commands and of the readings: (2, pairs, N)."""
        commanded = _steps_in(self.commands, episode.actions, self.channels.action)
        measured = _steps_in(self.readings, episode.states, self.channels.state)
        return smoothed(np.array([commanded.T, measured.T]).T, SMOOTHING_SECONDS * self.fps).T

    def _correlations(self, steps: Floats) -> Floats:
        longest = round(LONGEST_DELAY * self.fps)
        sizes = norms(norms(steps) / self.scales)
        weights = 1 / self.scales / np.where(sizes, sizes, 1)[:, None]
        size = _fast_length(max(steps.shape[2], longest + 1) + longest)
        # Single precision is enough, and faster.
        scaled = np.zeros((*weights.shape, size), np.float32)
        np.multiply(steps, weights[..., None], out=scaled[..., : steps.shape[2]], casting="same_kind")
        commanded, measured = np.fft.rfft(scaled)
        circular = np.fft.irfft((commanded.conj() * measured).sum(axis=0), size)
        return np.concatenate([circular[size - longest :], circular[: longest + 1]])


def peak(correlations: Floats) -> tuple[float, float]:
    """The delay of the highest correlation, refined by a parabola through its neighbours; and that correlation."""
    best = int(correlations.argmax())
    if not 0 < best < len(correlations) - 1:
        return 0.0, 0.0
    before, highest, after = correlations[best - 1 : best + 2].tolist()
    offset = 0.5 * (before - after) / (before - 2 * highest + after)
    return round(best + offset - len(correlations) // 2, 2), highest


def _fast_length(least: int) -> int:
    """A length of small prime factors, for which the Fourier transform is quick."""
    return min(factor << ((least - 1) // factor).bit_length() for factor in (1, 3, 5, 9))


def _steps_in(columns: list[int], values: Floats, channels: Sequence[Channel]) -> Floats:
    """The steps of some columns. Rotations are slow, and need all their columns, so they are converted only if used."""
    chosen = [channels[column] for column in columns]
    if any(channel.form for channel in chosen):
        return steps_of(values, channels)[:, columns]
    return steps_of(columns_of(values, columns), chosen)


def _arm_pairs(channels: Channels) -> dict[int, int]:
    """The arm's commands whose readings are positions. A robot with no such arm is judged by all but its hands."""
    pairs = {
        command: reading
        for command, reading in channels.pairs().items()
        if channels.action[command].part is not Part.HAND and not channels.action[command].form
    }
    arm = {
        command: reading
        for command, reading in pairs.items()
        if channels.action[command].part in (Part.ARM, Part.END_EFFECTOR)
        and channels.state[reading].kind is Kind.POSITION
    }
    return arm or pairs
