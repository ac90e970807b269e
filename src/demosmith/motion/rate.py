"""The action rate: how far the robot is told to move within a chunk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, columns_of, group_by, norms
from demosmith.corpus import Episode
from demosmith.errors import ChannelError
from demosmith.motion.channels import Channel, Channels, Kind, Part, rotation_groups
from demosmith.motion.steps import steps_of
from demosmith.numerics.series import running_sum, smoothed

SMOOTHING_SECONDS = 0.06
# An orientation that only wobbles must not count as much as a hand that travels.
SLOWEST_TYPICAL_TURN = 0.5  # radians a second


def chunk_rates(step_lengths: Floats, chunk: int) -> Floats:
    """v[t] = sum(step_lengths[t : t + chunk]), cut at the episode's end."""
    travelled = running_sum(step_lengths)
    starts = np.arange(len(step_lengths))
    return travelled[np.minimum(starts + chunk, len(step_lengths))] - travelled[starts]


def net_speeds(steps: Floats, fps: float) -> Floats:
    """(N, K) steps → (N,) speeds. Smoothing comes before the norm, so that jitter cancels."""
    return norms(smoothed(steps, SMOOTHING_SECONDS * fps))


def typical_speed(speeds: Floats) -> float:
    """The distance-weighted median: half of the path is covered faster than this, so pauses do not lower it."""
    ordered = np.sort(speeds)
    covered = ordered.cumsum()
    return float(ordered[covered.searchsorted(covered[-1] / 2)])


@dataclass(frozen=True)
class UnitGroup:
    """Channels of the action, or of the state, that share a unit."""

    in_state: bool
    columns: tuple[int, ...]
    part: Part

    def of(self, actions: Floats, states: Floats) -> Floats:
        return columns_of(states if self.in_state else actions, self.columns)


def unit_groups(channels: Sequence[Channel], columns: Sequence[int], in_state: bool) -> list[UnitGroup]:
    # Nothing is known of an unclear channel's unit, so it is a group by itself.
    members = group_by(columns, lambda at: (channels[at].unit, channels[at].kind is Kind.UNKNOWN and at))
    return [UnitGroup(in_state, tuple(group), channels[group[0]].part) for group in members.values()]


def all_steps(episode: Episode, channels: Channels) -> tuple[Floats, Floats]:
    return steps_of(episode.actions, channels.action), steps_of(episode.states, channels.state)


@dataclass(frozen=True)
class RateMetric:
    """The channels that count toward the rate. Each group is divided by its typical step while moving."""

    channels: Channels
    groups: tuple[UnitGroup, ...]
    scales: tuple[float, ...]

    @property
    def names(self) -> list[str]:
        return [self._vector(group)[column].name for group in self.groups for column in group.columns]

    def steps(self, action_steps: Floats, state_steps: Floats) -> Floats:
        """(N, K), in typical steps."""
        parts = zip(self.groups, self.scales, strict=True)
        return np.concatenate([group.of(action_steps, state_steps) / scale for group, scale in parts], axis=1)

    def origin(self, episode: Episode) -> Floats:
        """(K,): where the steps start from, as far as the data tells."""
        starts = [group.of(episode.actions[:1], episode.states[:1])[0] for group in self.groups]
        return np.concatenate(starts) * self._origin_scales

    @cached_property
    def _origin_scales(self) -> Floats:
        return np.array(
            [
                (channel.kind is Kind.POSITION and not channel.wraps) / scale
                for group, scale in zip(self.groups, self.scales, strict=True)
                for channel in (self._vector(group)[column] for column in group.columns)
            ]
        )

    def _vector(self, group: UnitGroup) -> tuple[Channel, ...]:
        return self.channels.state if group.in_state else self.channels.action


def fit_rate_metric(channels: Channels, sample: Sequence[Episode], fps: float) -> RateMetric:
    """End-effector motion where the data has it, otherwise arm joints; and the base."""
    groups = (
        _moving(channels.action, Part.END_EFFECTOR)
        or _moving(channels.state, Part.END_EFFECTOR, in_state=True)
        or _moving(channels.action, Part.ARM)
    ) + _moving(channels.action, Part.BASE) or _moving(channels.action, Part.BODY)
    if not groups:
        raise ChannelError(
            "no arm or base channel of the actions moves, so there is no pace to measure.\n"
            "If one does, give it a kind and `active: true` in a --channels file."
        )
    steps = [all_steps(episode, channels) for episode in sample]
    scales = []
    for group in groups:
        scale = typical_speed(np.concatenate([net_speeds(group.of(*pair), fps) for pair in steps]))
        turns = (channels.state if group.in_state else channels.action)[group.columns[0]].form
        scales.append(max(scale, SLOWEST_TYPICAL_TURN / fps if turns else 1e-12))
    return RateMetric(channels, tuple(groups), tuple(scales))


def _moving(channels: Sequence[Channel], part: Part, in_state: bool = False) -> list[UnitGroup]:
    spare = {at for group in rotation_groups(channels) for at in range(group.columns.start + 3, group.columns.stop)}
    columns = [
        column
        for column, channel in enumerate(channels)
        if channel.part is part
        and channel.active
        and not channel.stepwise
        and column not in spare
        and not (in_state and channel.kind.relative)
    ]
    return unit_groups(channels, columns, in_state)
