"""When the arm moves, when it stands still, and when a gripper or another part moves instead."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from demosmith.arrays import Floats, Ints, Mask, dots, norms
from demosmith.corpus import Episode
from demosmith.motion.channels import Channels, Kind, Part, Rule
from demosmith.motion.rate import (
    SMOOTHING_SECONDS,
    RateMetric,
    UnitGroup,
    all_steps,
    net_speeds,
    typical_speed,
    unit_groups,
)
from demosmith.numerics.series import over_windows, padded, rows_at, running_sum, runs, smoothed

SHORTEST_PAUSE = 0.25  # seconds
# Shares of an episode's own speed: below the first it is still; up to the second, jitter may explain it.
STILL = 0.08
JITTERY = 0.3
# Steps are erratic if each one correlates with the next by less than this.
ERRATIC = 0.15
# Slower motion is no stop if it goes on steadily for four shortest pauses: above this speed, and within this cosine.
CREEPING = 0.02
STEADY = 0.5
# Another part is busy above this share of its typical speed and this share of its range a second.
BUSY_SPEED = 0.15
BUSY_RANGE = 0.08
# Seconds that a switched gripper is given: at least, with no reading to go by, and at most.
SETTLES_AT_LEAST = 0.2
SETTLES_UNSEEN = 0.5
SETTLES_AT_MOST = 1.5


def creeps(path: Floats, typical: float, fps: float) -> Mask:
    """Where an (N + 1, K) path is slow and steady, as in an insertion. A tremor turns back, and a stop goes nowhere."""
    span = max(round(SHORTEST_PAUSE * fps), 2)
    if len(path) <= 4 * span:
        return np.zeros(len(path) - 1, bool)
    strides = path[span:] - path[:-span]
    sizes = norms(strides)
    slow = (sizes > CREEPING * typical * span) & (sizes < JITTERY * typical * span)
    turns = dots(strides[:-span], strides[span:])
    onward = slow[:-span] & slow[span:] & (turns > STEADY * sizes[:-span] * sizes[span:])
    return _covered(onward[: -2 * span] & onward[span:-span] & onward[2 * span :], 4 * span)


def _covered(starts: Mask, size: int) -> Mask:
    """The steps of the windows of this `size` that begin at the `starts`."""
    return over_windows(np.maximum, padded(starts, size - 1, size - 1), size)


@dataclass(frozen=True)
class OtherPart:
    """A part outside the rate, such as a hand, a head or the arm's readings. Its `steps` are in typical ones."""

    fps: float
    steps: Floats
    measured: bool
    is_hand: bool

    @cached_property
    def speeds(self) -> Floats:
        return net_speeds(self.steps, self.fps)

    @cached_property
    def moves(self) -> Mask:
        """Above its noise."""
        return self.speeds > BUSY_SPEED


@dataclass(frozen=True)
class Motion:
    """One episode. Step t leads from frame t to t + 1, and distances are in typical steps.

    `hand_commands` is (N, H), each as a share of its range. `switched` marks the steps in which a code changes.
    """

    fps: float
    origin: Floats
    steps: Floats
    hand_commands: Floats
    switched: Mask
    other_parts: Sequence[OtherPart]

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def hands(self) -> Floats:
        return smoothed(self.hand_commands, SMOOTHING_SECONDS * self.fps)

    @cached_property
    def settling(self) -> Mask:
        """Steps in which a switched gripper is on its way."""
        readings = [part.moves for part in self.other_parts if part.is_hand and part.measured]
        gripping = reduce(np.logical_or, readings, np.zeros(len(self), bool))
        least = max(round((SETTLES_AT_LEAST if readings else SETTLES_UNSEEN) * self.fps), 1)
        settling = np.zeros(len(self), bool)
        for frame in self.switched.nonzero()[0].tolist():
            stop = frame + 1 + least
            stop += int(padded(gripping[stop : frame + round(SETTLES_AT_MOST * self.fps)], 0, 1).argmin())
            settling[frame:stop] = True
        return settling

    @cached_property
    def busy(self) -> Mask:
        """Steps in which something outside the rate moves."""
        return reduce(np.logical_or, (part.moves for part in self.other_parts), self.settling)

    @cached_property
    def distances(self) -> Floats:
        """The Euclidean length of each step."""
        return norms(self.steps)

    @cached_property
    def lengths(self) -> Floats:
        """The L1 length of each step, which is what the rate adds up."""
        return np.abs(self.steps).sum(axis=1)

    @cached_property
    def path(self) -> Floats:
        """(N + 1, K)."""
        return self.origin + running_sum(self.steps)

    @cached_property
    def motionless(self) -> bool:
        return bool(
            norms(self.path.max(axis=0) - self.path.min(axis=0)) < max(0.15 * self.fps, 2) or self.still[:-1].all()
        )

    @cached_property
    def median_speed(self) -> float:
        return typical_speed(net_speeds(self.steps, self.fps))

    @cached_property
    def readings(self) -> Floats:
        """(N, R): the measured steps of what the commands move, except hands."""
        measured = (part.steps for part in self.other_parts if part.measured and not part.is_hand)
        return np.hstack([np.empty((len(self), 0)), *measured])

    @cached_property
    def creeping(self) -> Mask:
        """Where the commands creep and the arm follows. It does not follow the offset of a device at rest."""
        commanded = creeps(self.path, self.median_speed, self.fps)
        if not commanded.any() or not self.readings.size:
            return commanded
        measured = norms(smoothed(self.readings, SHORTEST_PAUSE * self.fps))
        return commanded & (measured > CREEPING / 2 * self.median_speed)

    @cached_property
    def still(self) -> Mask:
        """Steps of any window, as long as the shortest pause, in which the path stays in a small box.

        The box may be larger if the steps are erratic and lead nowhere. What creeps is not still.
        """
        window = max(round(SHORTEST_PAUSE * self.fps), 4)
        if len(self) < window:
            return np.zeros(len(self), bool)
        sizes = norms(over_windows(np.maximum, self.path, window + 1) - over_windows(np.minimum, self.path, window + 1))
        travel = self.median_speed * window
        onward = np.correlate(dots(self.steps[1:], self.steps[:-1]), np.ones(window - 1))
        energy = np.correlate(self.distances**2, np.ones(window))
        calm = sizes <= np.where(onward < ERRATIC * energy, JITTERY, STILL) * travel
        return _covered(calm, window) & ~self.creeping

    @cached_property
    def moving(self) -> Mask:
        return ~self.still

    @cached_property
    def speeds(self) -> Floats:
        """Net speed. Where the path is still, only its drift counts."""
        speeds = np.zeros(len(self))
        for run in runs(self.still):
            speeds[run] = norms(self.steps[run].sum(axis=0)) / (run.stop - run.start)
        moving = self.moving.nonzero()[0]
        speeds[moving] = net_speeds(rows_at(self.steps, moving), self.fps)
        return speeds

    @cached_property
    def moving_speed(self) -> float:
        return 0.0 if self.motionless else float(self.speeds @ self.moving / np.count_nonzero(self.moving))


@dataclass(frozen=True)
class SecondaryGroup:
    """Channels that do not count toward the rate, such as a gripper. A step above `busy_above` is no pause."""

    group: UnitGroup
    span: float
    busy_above: float


@dataclass(frozen=True)
class MotionReader:
    metric: RateMetric
    secondary_groups: tuple[SecondaryGroup, ...]
    fps: float

    @cached_property
    def _codes(self) -> Ints:
        return np.flatnonzero([channel.rule is Rule.CODE for channel in self.metric.channels.action])

    def read(self, episode: Episode, steps: tuple[Floats, Floats] | None = None) -> Motion:
        channels = self.metric.channels
        steps = steps or all_steps(episode, channels)
        other_parts = []
        hands: list[Floats] = [np.empty((len(episode), 0))]
        for secondary in self.secondary_groups:
            group = secondary.group
            is_hand = group.part is Part.HAND
            typical = secondary.busy_above / BUSY_SPEED
            other_parts.append(OtherPart(self.fps, group.of(*steps) / typical, group.in_state, is_hand))
            if is_hand and not group.in_state and not channels.action[group.columns[0]].kind.relative:
                hands.append(group.of(episode.actions, episode.states) / secondary.span)
        switched = np.logical_or.reduce(steps[0].T[self._codes] != 0)
        origin = self.metric.origin(episode)
        return Motion(self.fps, origin, self.metric.steps(*steps), np.concatenate(hands, axis=1), switched, other_parts)


def fit_motion_reader(metric: RateMetric, sample: Sequence[Episode], fps: float) -> MotionReader:
    steps = [all_steps(episode, metric.channels) for episode in sample]
    secondary_groups = []
    for group in _groups_outside(metric, metric.channels):
        tracks = [group.of(*pair) for pair in steps]
        span = max(float(np.ptp(np.cumsum(track, axis=0), axis=0).max()) for track in tracks)
        typical = typical_speed(np.concatenate([net_speeds(track, fps) for track in tracks]))
        if span > 0:
            secondary_groups.append(SecondaryGroup(group, span, max(BUSY_SPEED * typical, BUSY_RANGE * span / fps)))
    return MotionReader(metric, tuple(secondary_groups), fps)


def _groups_outside(metric: RateMetric, channels: Channels) -> list[UnitGroup]:
    """Other action channels, and the readings of those that take part: an arm arrives after its command."""
    commanded = [at for at, channel in enumerate(channels.action) if channel.active]
    followers = channels.pairs().values()
    measured = [
        at
        for at, channel in enumerate(channels.state)
        if channel.active and (at in followers or channel.kind is Kind.GRIPPER)
    ]
    groups = unit_groups(channels.action, commanded, False) + unit_groups(channels.state, measured, True)
    in_rate = {(group.in_state, column) for group in metric.groups for column in group.columns}
    return [group for group in groups if (group.in_state, group.columns[0]) not in in_rate]
