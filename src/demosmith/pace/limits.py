"""How fast each channel may be driven: no faster than it was demonstrated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, columns_of, group_by, norms
from demosmith.compat import Self
from demosmith.motion.channels import Channel, Channels, Part, Rule
from demosmith.motion.channels.evidence import NEGLIGIBLE

# Keys move a target by one amount: all but this share of the squared steps are nearly the largest,
UNLIKE_KEYS = 0.05
NEARLY = 0.8
# and this share of those end at once.
TAPPED = 0.25


@dataclass(frozen=True)
class Limits:
    """The largest step of each action channel, and of each gripper reading, up and down."""

    channels: Channels
    up: Floats
    down: Floats

    @classmethod
    def demonstrated(cls, channels: Channels, steps: Floats) -> Self:
        """From `limited_steps`, or from just their extremes."""
        up = steps.max(axis=0, initial=0)
        down = -steps.min(axis=0, initial=0)
        # A command range may be lopsided; a joint moves as fast one way as the other.
        relative = np.array([channel.kind.relative for channel in limited_channels(channels)])
        idle = np.where(relative | [channel.active for channel in limited_channels(channels)], 0, NEGLIGIBLE)
        either = np.maximum(np.maximum(up, down), idle)
        up, down = np.where(relative, up, either), np.where(relative, down, either)
        # An unused arm could go as fast as the one in use. Its tremor is no limit.
        for unit in group_by(range(len(channels.action)), lambda at: channels.action[at].unit).values():
            unused = [at for at in unit if not channels.action[at].active]
            up[unused] = down[unused] = either[unit].max()
        return cls(channels, up, down)

    def of(self, column: int) -> tuple[float, float]:
        """The lowest and highest step of an action channel."""
        return -float(self.down[column]), float(self.up[column])

    def merged(self, other: Self) -> Self:
        return type(self)(self.channels, np.maximum(self.up, other.up), np.maximum(self.down, other.down))

    def with_keys_at(self, pace: float, action_steps: Floats) -> Self:
        """How far a key moves an absolute target says nothing of the robot's limit, so a faster `pace` may raise it."""
        factors = np.ones(len(self.up))
        for column, channel in enumerate(self.channels.action):
            if (
                channel.rule is Rule.BLENDED
                and channel.part is not Part.HAND
                and _moves_in_taps(action_steps[:, column])
            ):
                factors[column] = max(pace, 1)
        return type(self)(self.channels, self.up * factors, self.down * factors)

    def shares(self, steps: Floats) -> Floats:
        """Each of the `limited_steps` as a share of its channel's limit: (N, C). A step may shrink to that duration."""
        up, down = self._divisors
        shares = np.maximum(steps / up, steps / down)
        # Values that are never blended skip whole frames, so twice the margin is needed.
        skips = shares[:, self._stepwise]
        shares[:, self._stepwise] = np.maximum(skips, np.minimum(2 * skips, 1))
        return shares

    @cached_property
    def _divisors(self) -> tuple[Floats, Floats]:
        return np.maximum(self.up, 1e-300), -np.maximum(self.down, 1e-300)

    @cached_property
    def _stepwise(self) -> Ints:
        return np.flatnonzero([channel.stepwise for channel in limited_channels(self.channels)])


def limited_channels(channels: Channels) -> list[Channel]:
    return [*channels.action, *(channels.state[column] for column in channels.gripper_readings)]


def _moves_in_taps(steps: Floats) -> bool:
    sizes = np.abs(steps) / (np.abs(steps).max() or 1)
    taps = sizes > NEARLY
    others = sizes[~taps]
    ended = np.count_nonzero(taps[:-1] & (sizes[1:] < 1 - NEARLY))
    return bool(others @ others < UNLIKE_KEYS * (sizes @ sizes) and ended >= max(TAPPED * taps.sum(), 10))


def limited_steps(channels: Channels, action_steps: Floats, state_steps: Floats) -> Floats:
    """(N, C): the steps of the `limited_channels`. An orientation's is the angle that it turns through."""
    steps = np.concatenate([action_steps, columns_of(state_steps, channels.gripper_readings)], axis=1)
    for group in channels.commanded_orientations:
        steps[:, group.columns] = norms(steps[:, group.columns])[:, None]
    return steps
