"""When the arm moves, when it stands still, and when a gripper or another part moves instead."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from demosmith.arrays import Floats, Mask
from demosmith.corpus import Episode
from demosmith.motion.channels import Channels, Kind, Part, Rule
from demosmith.motion.rate import RateMetric, UnitGroup, all_steps, net_speeds, smoothed, typical_speed, unit_groups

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


def runs(mask: Mask) -> list[slice]:
    """Each stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def creeps(steps: Floats, typical: float, fps: float) -> Mask:
    """Where (N, K) steps are slow and steady, as in an insertion. A tremor turns back, and a stop goes nowhere."""
    span = max(round(SHORTEST_PAUSE * fps), 2)
    if len(steps) < 4 * span:
        return np.zeros(len(steps), bool)
    path = np.cumsum(np.pad(steps, [(1, 0), (0, 0)]), axis=0)
    strides = path[span:] - path[:-span]
    sizes = np.linalg.norm(strides, axis=1)
    slow = (sizes > CREEPING * typical * span) & (sizes < JITTERY * typical * span)
    turns = np.einsum("nk,nk->n", strides[:-span], strides[span:])
    onward = slow[:-span] & slow[span:] & (turns > STEADY * sizes[:-span] * sizes[span:])
    starts = onward[: -2 * span] & onward[span:-span] & onward[2 * span :]
    return maximum_filter1d(np.pad(starts, (0, 4 * span - 1)), 4 * span, mode="constant", origin=2 * span - 1)


@dataclass(frozen=True)
class OtherPart:
    """A part outside the rate, such as a hand, a head or the arm's readings. It `moves` above its noise."""

    steps: Floats
    moves: Mask
    measured: bool
    is_hand: bool


@dataclass(frozen=True)
class Motion:
    """One episode. Step t leads from frame t to t + 1, and distances are in typical steps.

    `hands` is (N, H), each hand value as a share of its range. `settling` marks steps in which a switched
    gripper is on its way.
    """

    fps: float
    origin: Floats
    steps: Floats
    hands: Floats
    settling: Mask
    other_parts: Sequence[OtherPart]

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def busy(self) -> Mask:
        """Steps in which something outside the rate moves."""
        return np.any([self.settling, *(part.moves for part in self.other_parts)], axis=0)

    @cached_property
    def lengths(self) -> Floats:
        """The L1 length of each step, which is what the rate adds up."""
        return np.abs(self.steps).sum(axis=1)

    @cached_property
    def path(self) -> Floats:
        """(N + 1, K)."""
        return self.origin + np.cumsum(np.vstack([np.zeros_like(self.origin), self.steps]), axis=0)

    @cached_property
    def motionless(self) -> bool:
        return bool(np.linalg.norm(np.ptp(self.path, axis=0)) < max(0.15 * self.fps, 2) or self.still[:-1].all())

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
        commanded = creeps(self.steps, self.median_speed, self.fps)
        if not commanded.any() or not self.readings.size:
            return commanded
        measured = np.linalg.norm(smoothed(self.readings, SHORTEST_PAUSE * self.fps), axis=1)
        return commanded & (measured > CREEPING / 2 * self.median_speed)

    @cached_property
    def still(self) -> Mask:
        """Steps of any window, as long as the shortest pause, in which the path stays in a small box.

        The box may be larger if the steps are erratic and lead nowhere. What creeps is not still.
        """
        window = max(round(SHORTEST_PAUSE * self.fps), 4)
        if len(self) < window:
            return np.zeros(len(self), bool)
        ahead = {"size": window + 1, "axis": 0, "origin": -((window + 1) // 2)}
        boxes = maximum_filter1d(self.path, **ahead) - minimum_filter1d(self.path, **ahead)
        sizes = np.linalg.norm(boxes[: len(self) + 1 - window], axis=1)
        travel = self.median_speed * window
        onward = np.convolve(np.sum(self.steps[1:] * self.steps[:-1], axis=1), np.ones(window - 1), "valid")
        energy = np.convolve(np.sum(self.steps**2, axis=1), np.ones(window), "valid")
        calm = sizes <= np.where(onward < ERRATIC * energy, JITTERY, STILL) * travel
        return (np.convolve(calm, np.ones(window, int)) > 0) & ~self.creeping

    @cached_property
    def moving(self) -> Mask:
        return ~self.still

    @cached_property
    def speeds(self) -> Floats:
        """Net speed. Where the path is still, only its drift counts."""
        steps = self.steps.copy()
        speeds = np.zeros(len(self))
        for run in runs(self.still):
            speeds[run] = np.linalg.norm(steps[run].mean(axis=0))
        if self.moving.any():
            speeds[self.moving] = net_speeds(steps[self.moving], self.fps)
        return speeds

    @cached_property
    def moving_speed(self) -> float:
        return 0.0 if self.motionless else float(self.speeds[self.moving].mean())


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

    def read(self, episode: Episode, steps: tuple[Floats, Floats] | None = None) -> Motion:
        channels = self.metric.channels
        steps = steps or all_steps(episode, channels)
        other_parts = []
        gripping: Mask | None = None
        hands: list[Floats] = [np.empty((len(episode), 0))]
        for secondary in self.secondary_groups:
            group = secondary.group
            moves = net_speeds(group.of(*steps), self.fps) > secondary.busy_above
            is_hand = group.part is Part.HAND
            typical = secondary.busy_above / BUSY_SPEED
            other_parts.append(OtherPart(group.of(*steps) / typical, moves, group.in_state, is_hand))
            if is_hand and group.in_state:
                gripping = moves if gripping is None else gripping | moves
            elif is_hand and not channels.action[group.columns[0]].kind.relative:
                hands.append(smoothed(group.of(episode.actions, episode.states), 0.06 * self.fps) / secondary.span)
        switched = np.count_nonzero(steps[0][:, [channel.rule is Rule.CODE for channel in channels.action]], axis=1) > 0
        settling = self._settling(switched, gripping)
        return Motion(
            self.fps,
            self.metric.origin(episode),
            self.metric.steps(*steps),
            np.hstack(hands),
            settling,
            other_parts,
        )

    def _settling(self, switched: Mask, gripping: Mask | None) -> Mask:
        settling = np.zeros_like(switched)
        for frame in np.flatnonzero(switched):
            stop = frame + 1 + max(round((SETTLES_UNSEEN if gripping is None else SETTLES_AT_LEAST) * self.fps), 1)
            if gripping is not None:
                stop += np.argmin(np.append(gripping[stop : frame + round(SETTLES_AT_MOST * self.fps)], False))
            settling[frame:stop] = True
        return settling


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
