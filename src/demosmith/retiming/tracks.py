"""An episode's values as continuous functions of time, so that they can be read on any clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from demosmith.arrays import Floats, Ints
from demosmith.motion import rotations
from demosmith.motion.channels import Channel, RotationGroup, Rule, rotation_groups
from demosmith.motion.rotations import Form
from demosmith.motion.steps import quaternions_of, steps_of

# Moments this close to a whole frame are that frame, so rounding cannot delay a switch or blend a value.
ON_FRAME = 1e-6


@dataclass(frozen=True)
class Sampling:
    """Where T new frames fall in the source, in frames.

    Absolute values are read at `moments` (..., T). Relative ones are summed between `edges` (..., T + 1).
    """

    moments: Floats
    edges: Floats


class Track:
    """The (N, D) values of one episode, each channel interpolated as its rule requires, in the precision `dtype`.

    A commanded velocity holds for as many frames as its row `spans`.
    """

    def __init__(
        self, values: Floats, channels: Sequence[Channel], dtype: DTypeLike = np.float32, spans: Floats | None = None
    ) -> None:
        self._rates = [at for at, c in enumerate(channels) if c.rule is Rule.RATE]
        if spans is not None and self._rates:
            values = values.copy()
            values[:, self._rates] *= spans[:, None]
        self.values = values
        self._recorded: Floats = values.astype(dtype, order="C")  # frame by frame, as it is read
        self._groups = rotation_groups(channels)
        self._summed = [at for at, c in enumerate(channels) if c.kind.relative and not c.stepwise]
        self._wrapping = {at: c.wraps for at, c in enumerate(channels) if c.wraps and c.rule is Rule.WRAPPING}
        steps = steps_of(values, channels)
        blended = [not (c.stepwise or c.kind.relative or c.form) for c in channels]
        jumps = np.abs(steps) > [c.jump or np.inf for c in channels]
        for part in {c.part for c in channels if c.jump}:  # blending the others would leave the path
            together = [c.part is part for c in channels]
            jumps[:, together] = jumps[:, together].any(axis=1, keepdims=True)
        self._slopes: Floats = np.where(np.array(blended, bool) & ~jumps, steps, 0).astype(dtype, order="C")
        self._quanta = np.array([channels[at].quantum or 0 for at in self._summed])
        self._steps = values[:, self._summed]
        self._sums = np.cumsum(np.vstack([np.zeros(len(self._summed)), self._steps]), axis=0)
        self._orientations = [
            rotations.accumulate(quaternions_of(values, group)) if group.relative else quaternions_of(values, group)
            for group in self._groups
        ]

    def __len__(self) -> int:
        return len(self.values)

    def commands(self, sampling: Sampling) -> Floats:
        """The actions that trace the same path on another clock: (..., T, D)."""
        result = self._absolute(sampling.moments)
        if not self._summed:
            return result
        frames, fractions = _split(sampling.edges, len(self))
        last_step = np.minimum(frames, len(self) - 1)
        result[..., self._summed] = np.diff(self._running_sums(frames, fractions), axis=-2)
        for group, orientations in zip(self._groups, self._orientations, strict=True):
            if group.relative:
                turned = rotations.slerp(orientations[frames], orientations[last_step + 1], fractions)
                turns = rotations.between(turned[..., :-1, :], turned[..., 1:, :])
                result[..., group.columns] = self._in_recorded_form(turns, group, last_step[..., :-1])
        return result

    def readings(self, moments: Floats, paces: Floats) -> Floats:
        """What sensors would read at `moments` (T,) if `paces` source frames passed per new frame.

        A measured step is the one that led to its frame.
        """
        result = self._absolute(moments)
        frames, fractions = _split(moments, len(self) - 1)
        if self._summed:
            result[:, self._summed] = np.diff(self._running_sums(frames + 1, fractions), axis=0, prepend=0)
        if self._rates:
            rates = self.values[:, self._rates]
            now = rates[frames]
            then = rates[np.minimum(frames + 1, len(self) - 1)]
            result[:, self._rates] = (now + fractions[:, None] * (then - now)) * paces[:, None]
        return result

    def _running_sums(self, frames: Ints, fractions: Floats) -> Floats:
        """sum(steps[:frame]) + fraction · steps[frame], rounded to whole quanta where a channel has them."""
        sums = self._sums[frames] + fractions[..., None] * self._steps[np.minimum(frames, len(self) - 1)]
        if (whole := self._quanta > 0).any():
            sums[..., whole] = np.floor(sums[..., whole] / self._quanta[whole] + 0.5) * self._quanta[whole]
        return sums

    def _absolute(self, moments: Floats) -> Floats:
        frames, fractions = _split(moments, len(self) - 1)
        result = self._slopes.take(frames, axis=0)
        result *= fractions.astype(result.dtype)[..., None]
        result += self._recorded.take(frames, axis=0)
        for column, period in self._wrapping.items():
            result[..., column] = _rewrapped(result[..., column], self.values[:, column], period)
        for group, orientations in zip(self._groups, self._orientations, strict=True):
            if not group.relative:
                following = np.minimum(frames + 1, len(self) - 1)
                turned = rotations.slerp(orientations[frames], orientations[following], fractions)
                encoded = self._in_recorded_form(turned, group, np.where(fractions < 0.5, frames, following))
                on_frame = fractions[..., None] == 0
                result[..., group.columns] = np.where(on_frame, result[..., group.columns], encoded)
        return result

    def _in_recorded_form(self, quaternions: Floats, group: RotationGroup, nearest: Ints) -> Floats:
        """Rotations written as the recording writes them, so that state and action keep one convention."""
        recorded = self.values[:, group.columns]
        encoded = rotations.from_quaternions(quaternions, group.form, recorded[nearest] * group.radians)
        encoded = encoded / group.radians
        if group.form is Form.EULER and not group.relative:
            for axis in range(3):
                period = rotations.TURN / group.radians
                encoded[..., axis] = _rewrapped(encoded[..., axis], recorded[:, axis], period)
        return encoded


def _split(moments: Floats, last: int) -> tuple[Ints, Floats]:
    """Moments, cut at `last`, as whole frames and fractions of the following step."""
    moments = np.minimum(moments, last)
    frames = (moments + ON_FRAME).astype(np.intp)
    fractions = moments - frames
    fractions[fractions < ON_FRAME] = 0
    return frames, fractions


def _rewrapped(angles: Floats, recorded: Floats, period: float) -> Floats:
    """Bring angles that crossed the seam back into the recording's range, be that ±period / 2, from 0, or another."""
    slack = period * 1e-6
    if np.abs(np.diff(recorded)).max(initial=0) < period / 2:
        return angles
    low = -period / 2 if recorded.min() < -slack else 0.0
    if np.ptp(recorded) > period + slack:
        return angles
    if recorded.min() < low - slack or recorded.max() > low + period + slack:
        low = (recorded.min() + recorded.max() - period) / 2
    outside = (angles < low - slack) | (angles > low + period + slack)
    return np.where(outside, (angles - low) % period + low, angles)
