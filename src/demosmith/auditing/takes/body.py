"""The robot as the audit follows it: a few coordinates for the arms, and one level for each hand."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from demosmith.arrays import Floats, columns_of, correlations, group_by
from demosmith.corpus import Episode
from demosmith.motion.channels import Channel, Channels, Kind, Part

COORDINATES = 6
# A part that covers less than this share of the widest one of its kind only rests.
WORKING = 0.15
# A hand opens or closes once it turns back by this share of its usual span.
STROKE = 0.35
STROKES_PER_SECOND = 10
# A reading has followed its command after this long, unless a held thing stops it by this share of the span.
SETTLING_SECONDS = 0.5
BLOCKED = 0.03
_ARM_PARTS = Part.ARM, Part.END_EFFECTOR, Part.BASE, Part.BODY
_SIDE = re.compile("left|right", re.IGNORECASE)


class Stroke(NamedTuple):
    """The hand moves one way from frame `start` to `stop`."""

    hand: int
    start: int
    stop: int
    opens: bool


@dataclass(frozen=True)
class Hand:
    """`columns` @ `weights` is its level, which rises as it opens and has a usual span of 1.

    `readings` are the state's columns that follow them, if all are followed. `agreement` is their usual correlation.
    """

    name: str
    columns: list[int]
    weights: Floats
    readings: list[int]
    agreement: float

    def level(self, episode: Episode) -> Floats:
        return columns_of(episode.actions, self.columns).dot(self.weights)

    def reading(self, episode: Episode) -> Floats:
        return columns_of(episode.states, self.readings).dot(self.weights)


class Body:
    """`joints` are the action's columns that place the robot. `names` say where their positions come from.

    `scales` are the widest usual span in each joint's unit, and `working` marks the joints that take part.
    """

    def __init__(self, channels: Channels, sample: Sequence[Episode], fps: float) -> None:
        self.fps = fps
        self.joints = [column for column, channel in enumerate(channels.action) if _places_robot(channel)]
        self.channels = [channels.action[column] for column in self.joints]
        pairs = channels.pairs()
        self._readings = {
            at: pairs[column]
            for at, column in enumerate(self.joints)
            if self.channels[at].kind.relative
            and column in pairs
            and channels.state[pairs[column]].kind is Kind.POSITION
        }
        self.summed = [at for at, c in enumerate(self.channels) if c.kind.relative and at not in self._readings]
        self.names = [
            channels.state[self._readings[at]].name if at in self._readings else channel.name
            for at, channel in enumerate(self.channels)
        ]
        sides = np.array([("right" in name.lower()) - ("left" in name.lower()) for name in self.names])
        self._left, self._right = np.flatnonzero(sides < 0), np.flatnonzero(sides > 0)
        positions = [self.positions(episode) for episode in sample]
        self.spans = _usual_spans(positions)
        self.scales = widest_of_unit(self.channels, self.spans)
        self.working = self.spans > WORKING * self.scales
        self._axes = _principal_axes(positions, self.working / self.scales)
        # The usual extent of a path is 1.
        self._axes /= np.median([np.linalg.norm(np.ptp(own @ self._axes, axis=0)) for own in positions]) or 1
        self.hands = _hands(channels, sample)
        self.hands = [self._opening_upwards(at, sample, positions) for at in range(len(self.hands))]

    def positions(self, episode: Episode) -> Floats:
        """(N, joints). A relative command has the position of its reading or, without one, its sum."""
        positions = columns_of(episode.actions, self.joints)
        if self._readings:
            positions[:, list(self._readings)] = episode.states[:, list(self._readings.values())]
        if self.summed:
            positions[:, self.summed] = np.cumsum(positions[:, self.summed], axis=0)
        for at, channel in enumerate(self.channels):
            if channel.wraps:
                positions[:, at] = np.unwrap(positions[:, at], period=channel.wraps)
        return positions

    def path(self, positions: Floats) -> Floats:
        return (self._axes.T @ positions.T).T

    def leading_side(self, positions: Floats) -> int:
        """−1 or 1 if only the left or only the right arm works, and otherwise 0."""
        if not len(self._left) or not len(self._right):
            return 0
        spans = np.ptp(positions, axis=0) / self.scales
        left, right = spans[self._left].max(), spans[self._right].max()
        if min(left, right) > max(left, right) / 3 or max(left, right) < 2 * WORKING:
            return 0
        return 1 if right > left else -1

    def levels(self, episode: Episode) -> Floats:
        """(hands, N)."""
        return np.array([hand.level(episode) for hand in self.hands]).reshape(len(self.hands), len(episode))

    def strokes(self, hand: int, level: Floats) -> list[Stroke]:
        """The swings of a `level`, each without the rest before and after it."""
        stride = max(round(self.fps / STROKES_PER_SECOND), 1)
        turns = [turn * stride for turn in _turning_points(level[::stride].tolist())]
        strokes = []
        for start, stop in itertools.pairwise(turns):
            done = (level[start : stop + 1] - level[start]) / (level[stop] - level[start])
            end = int((done > 0.8).argmax())
            beginning = end - int((done[end::-1] < 0.3).argmax())
            strokes.append(Stroke(hand, start + beginning, start + end, bool(level[stop] > level[start])))
        return strokes

    def blocked(self, at: int, episode: Episode) -> float:
        """How much more open a hand stays than a steady command tells it, less how much more closed."""
        hand = self.hands[at]
        level = hand.level(episode)
        wait = round(SETTLING_SECONDS * self.fps) + 1
        steady = np.abs(level[wait:] - level[:-wait]) < 0.05
        gaps = np.sort((hand.reading(episode) - level)[wait:][steady])
        return float(gaps[len(gaps) // 20] + gaps[-1 - len(gaps) // 20]) if len(gaps) else 0

    def _opening_upwards(self, at: int, sample: Sequence[Episode], positions: Sequence[Floats]) -> Hand:
        """A held thing keeps the reading on the open side of its command. Failing that, the arm carries when closed."""
        hand = self.hands[at]
        levels = [hand.level(episode) for episode in sample]
        votes = 0.0
        for level, own in zip(levels, positions, strict=True):
            strokes = self.strokes(at, level)[:3]
            ends = [stroke.start for stroke in strokes[1:]] or [len(level) - 1]
            carried = [
                np.linalg.norm(np.ptp(self.path(own[stroke.stop : max(end, stroke.stop) + 1]), axis=0))
                for stroke, end in zip(strokes, ends, strict=False)
            ]
            votes += (-1 if strokes[np.argmax(carried)].opens else 1) if carried else 0
        if hand.readings:
            blocked = np.median([self.blocked(at, episode) for episode in sample])
            votes = blocked if BLOCKED < abs(blocked) < 1 and hand.agreement > 0.5 else votes
        return hand if votes >= 0 else replace(hand, weights=-hand.weights)


def fit_body(channels: Channels, sample: Sequence[Episode], fps: float) -> Body | None:
    """None if no command moves the robot."""
    return Body(channels, sample, fps) if any(map(_places_robot, channels.action)) else None


def widest_of_unit(channels: Sequence[Channel], spans: Floats) -> Floats:
    """For each channel, the largest of the `spans` among those of its unit. It is never 0."""
    widest = np.ones(len(channels))
    for members in group_by(range(len(channels)), lambda at: channels[at].unit).values():
        widest[members] = spans[members].max() or 1
    return widest


def _places_robot(channel: Channel) -> bool:
    moves = channel.active and (channel.kind in (Kind.POSITION, Kind.UNKNOWN) or channel.kind.relative)
    return (
        moves and channel.part in _ARM_PARTS and not channel.form and (channel.part is Part.ARM or not channel.angular)
    )


def _usual_spans(episodes: Sequence[Floats]) -> Floats:
    """Above the median, since only some tasks may use an arm."""
    return np.quantile([np.ptp(values, axis=0) for values in episodes], 0.75, axis=0)


def _principal_axes(episodes: Sequence[Floats], weights: Floats, most: int = COORDINATES) -> Floats:
    """(D, at most `most`): the weighted directions in which episodes move the most."""
    moves = np.vstack([values - values.mean(axis=0) for values in episodes]) * weights
    return weights[:, None] * np.linalg.eigh(moves.T @ moves)[1][:, ::-1][:, :most]


def _hands(channels: Channels, sample: Sequence[Episode]) -> list[Hand]:
    """Neighbouring values of one side are the fingers of one hand."""

    def side(column: int) -> str | None:
        channel = channels.action[column]
        is_hand = channel.part is Part.HAND and channel.kind in (Kind.GRIPPER, Kind.POSITION)
        return "".join(_SIDE.findall(channel.name)[:1]).lower() if is_hand else None

    pairs = channels.pairs()
    found = []
    for name, run in itertools.groupby(range(len(channels.action)), side):
        if name is not None and (columns := [column for column in run if channels.action[column].active]):
            values = [episode.actions[:, columns] for episode in sample]
            weights = _principal_axes(values, np.ones(len(columns)), 1)
            span = float(_usual_spans([own @ weights for own in values])[0])
            title = channels.action[columns[0]].name if len(columns) == 1 else f"the {name} hand".replace("  ", " ")
            readings = [pairs[column] for column in columns] if pairs.keys() >= set(columns) else []
            level = weights[:, 0] / (span or 1)
            matches = [
                correlations(e.actions[:, columns] @ level, e.states[:, readings] @ level) for e in sample if readings
            ]
            found.append((span, Hand(title, columns, level, readings, float(np.median(matches or 0)))))
    widest = max((span for span, _ in found), default=0)
    return [hand for span, hand in found if span > WORKING * widest]


def _turning_points(level: Sequence[float]) -> list[int]:
    """The lows and highs in turn, that lie a `STROKE` apart."""
    turns: list[int] = []
    low = high = direction = 0
    lowest = highest = level[0]
    for at, value in enumerate(level):
        if value < lowest:
            low, lowest = at, value
        elif value > highest:
            high, highest = at, value
        if direction <= 0 and value - lowest > STROKE:
            turns.append(low)
            direction, high, highest = 1, at, value
        elif direction >= 0 and highest - value > STROKE:
            turns.append(high)
            direction, low, lowest = -1, at, value
    return [*turns, high if direction > 0 else low] if turns else []
