"""What a typical episode of the corpus is like, fitted to a sample. Checks compare each episode with it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, Mask, columns_of, correlations, evenly, middle_of
from demosmith.auditing.takes.body import fit_body, widest_of_unit
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.survey import SAMPLE_EPISODES
from demosmith.errors import ChannelError, DatasetError
from demosmith.motion.channels import Channel, Channels, Kind, Part
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.channels.infer import infer_channels
from demosmith.motion.response import ControllerResponse

MIN_SAMPLED = 9
SAMPLE_FRAMES = 30_000
# Radians and degrees differ by 57, metres and centimetres by 100. No way of doing a task differs by this much.
UNITS_APART = 8.0
# A channel has moved once it covers this share of its typical span.
MOVED = 0.1
FOLLOWS = 0.85  # a correlation


class VectorRanges:
    """The ranges of the action or of the state (its `role`), with one entry a channel in each array."""

    def __init__(self, role: str, channels: Sequence[Channel], episodes: Sequence[Floats]) -> None:
        # A spike must not widen the range of a position. A single step or code is meant.
        is_position = np.array([channel.kind is Kind.POSITION for channel in channels], bool)
        calm = [
            np.where(is_position, middle_of(v[:-2], v[1:-1], v[2:]), v[1:-1]) if len(v) > 9 else v for v in episodes
        ]
        lows = np.array([values.min(axis=0) for values in calm])
        highs = np.array([values.max(axis=0) for values in calm])
        moving = {
            c.unit
            for c, varies in zip(channels, np.median(highs - lows, axis=0) > 0, strict=True)
            if c.active and varies
        }
        self.role = role
        self.channels = channels
        self.sample = episodes
        self.low = lows.min(axis=0)
        self.high = highs.max(axis=0)
        self.typical_size = np.median(np.maximum(-lows, highs), axis=0)
        self.typical_span = np.median(highs - lows, axis=0)
        self.unit_span = widest_of_unit(channels, self.typical_span)
        self.unit_moves = np.isin(np.arange(len(channels)), [at for at, c in enumerate(channels) if c.unit in moving])
        self.always_varies = (np.sum(lows == highs, axis=0) <= max(len(episodes) // 20, 1)) & (len(episodes) >= 5)

    @cached_property
    def moving_groups(self) -> list[Ints]:
        """The columns that move in a typical episode, grouped by their unit."""
        groups: list[Ints] = []
        for unit in dict.fromkeys(channel.unit for channel in self.channels):
            members = np.array([c.unit == unit and c.active and c.part is not Part.SCENE for c in self.channels])
            if widest := self.typical_span[members].max(initial=0):
                groups.append(np.flatnonzero(members & (self.typical_span > 0.05 * widest)))
        return groups


class CommandPairs:
    """The columns of the `commands` that have `readings`. Rotations and wrapping angles are left out."""

    def __init__(self, pairs: dict[int, int], action: Sequence[Channel], state: Sequence[Channel]) -> None:
        pairs = {a: s for a, s in pairs.items() if not (action[a].form or action[a].wraps)}
        self.commands = np.array(list(pairs), int)
        self.readings = np.array(list(pairs.values()), int)
        self.relative = np.array(
            [action[a].kind.relative and not state[s].kind.relative for a, s in pairs.items()], bool
        )
        self.hands = np.array([action[a].part is Part.HAND for a in pairs], bool)

    def tracks(self, episode: Episode) -> tuple[Floats, Floats]:
        """Return the commanded and the measured positions, each (N, pairs). Relative commands are summed."""
        commanded = columns_of(episode.actions, self.commands)
        if self.relative.any():
            commanded[:, self.relative] = np.cumsum(commanded[:, self.relative], axis=0)
        return commanded, columns_of(episode.states, self.readings)


class Joints:
    """The position `commands` that have `readings` in their own unit, hands aside.

    A reading is that of the same name, since the evidence may be what is wrong. `lag` frames later, it usually exceeds
    the command by `offsets`, give or take `errors`. `scales` are the widest span in each one's unit.
    """

    def __init__(self, action: VectorRanges, state: VectorRanges, pairs: dict[int, int], lag: float) -> None:
        named = {channel.name: column for column, channel in enumerate(state.channels)}
        found: dict[int, int] = {}
        for command, channel in enumerate(action.channels):
            reading = named.get(channel.name, pairs.get(command))
            is_joint = (
                channel.kind in (Kind.POSITION, Kind.UNKNOWN) and channel.part is not Part.HAND and not channel.wraps
            )
            if is_joint and reading is None and channel.active:
                reading = _moving_along(action, state, command, set(pairs.values()))
            if is_joint and reading is not None and action.unit_moves[command]:
                ratio = state.unit_span[reading] / action.unit_span[command]
                found |= {command: reading} if 1 / 2 < ratio < 2 else {}
        self.commands: Ints = np.array(list(found), np.int64)
        self.readings: Ints = np.array(list(found.values()), np.int64)
        self.scales = action.unit_span[self.commands]
        self.lag = max(round(lag), 0)
        self.offsets, self.errors = np.zeros((2, len(found)))
        for at, (command, reading) in enumerate(found.items()):
            told, read = (
                np.concatenate([v[:, c] for v in side.sample]) for side, c in ((action, command), (state, reading))
            )
            # Away from the ends of its range, where a joint may be at a stop.
            free = np.abs(read - (read.max() + read.min()) / 2) <= 0.4 * np.ptp(read)
            gaps = (read - np.roll(told, self.lag))[free] if free.any() else np.zeros(1)
            self.offsets[at] = np.median(gaps)
            self.errors[at] = np.median(np.abs(gaps - self.offsets[at]))

    def aligned(self, episode: Episode) -> tuple[Floats, Floats]:
        """Each command beside the reading that it leads to."""
        lag = min(self.lag, len(episode) // 2)
        commanded, measured = columns_of(episode.actions, self.commands), columns_of(episode.states, self.readings)
        return commanded[: len(episode) - lag], measured[lag:]


def _moving_along(action: VectorRanges, state: VectorRanges, command: int, taken: set[int]) -> int | None:
    """The reading that follows a command within most episodes, though levels or columns may part between sessions."""
    episodes = zip(action.sample, state.sample, strict=True)
    matches = np.median([correlations(told[:, [command]], read) for told, read in episodes], axis=0)
    matches[list(taken)] = 0
    return int(matches.argmax()) if matches.max(initial=0) > FOLLOWS else None


class Baseline:
    """If the channels' meaning is unclear, `channel_error` says why. Then `channels`, `response`, `body` are None."""

    def __init__(self, corpus: Corpus, sample: Sequence[Episode], stated: ChannelsFile) -> None:
        self.fps = corpus.fps
        self.channels: Channels | None = None
        self.channel_error = ""
        try:
            self.channels = infer_channels(corpus, sample, stated)
        except ChannelError as error:
            if stated != ChannelsFile():
                raise
            self.channel_error = str(error)
        channels = self.channels
        action = channels.action if channels else [Channel(name, Kind.UNKNOWN) for name in corpus.action.names]
        state = channels.state if channels else [Channel(name, Kind.UNKNOWN) for name in corpus.state.names]
        self.action = VectorRanges("action", action, [episode.actions for episode in sample])
        self.state = VectorRanges("state", state, [episode.states for episode in sample])
        self.pairs = CommandPairs(channels.pairs() if channels else {}, action, state)
        # Long episodes would outweigh the others, and may be long for a fault.
        longest = 1.5 * np.median(list(map(len, sample)))
        usual = [episode for episode in sample if len(episode) <= longest]
        self.response = ControllerResponse.fit(channels, usual, self.fps) if channels else None
        pairs = channels.pairs() if channels else {}
        self.joints = Joints(self.action, self.state, pairs, self.response.lag if self.response else 0)
        self.body = fit_body(channels, sample, self.fps) if channels else None
        self._moving = np.concatenate([np.zeros(0, int), *self.action.moving_groups])
        self._relative = np.array([channel.kind.relative for channel in action])[self._moving]

    def displacements(self, episode: Episode) -> Floats:
        """(N, moving commands): the distance from the start, in typical spans. Deltas are summed, and ÷ fps."""
        values = columns_of(episode.actions, self._moving)
        if self._relative.any():
            values[:, self._relative] = np.cumsum(values[:, self._relative], axis=0) / self.fps
        return (values - values[0]) / self.action.typical_span[self._moving]

    def moves_between(self, episode: Episode, frames: Ints) -> Mask:
        """Whether the robot is told to go somewhere else from each of these frames to the next."""
        return np.abs(np.diff(self.displacements(episode)[frames], axis=0)).max(axis=1, initial=0) > MOVED


def typical_sample(corpus: Corpus) -> list[Episode]:
    """Read sound episodes spread evenly over the corpus, without those that seem to be in other units."""
    indices = np.setdiff1d(corpus.meta.episodes.indices, list(corpus.edits.exclude))
    count = int(np.clip(SAMPLE_FRAMES // max(corpus.meta.episodes.lengths.mean(), 1), MIN_SAMPLED, SAMPLE_EPISODES))
    sample = []
    for neighbours in np.split(indices, evenly(len(indices) + 1, count + 1)[1:-1]):
        for index in neighbours[:: len(neighbours) // 4 + 1].tolist():
            with suppress(DatasetError):
                episode = corpus.episode(index)
                if len(episode) > 1 and is_finite(episode):
                    sample.append(episode)
                    break
    if not sample:
        return []
    sizes = np.array([[np.abs(e.actions).mean(), np.abs(e.states).sum() / len(e)] for e in sample]) + 1e-30
    ratios = sizes / np.quantile(sizes, 0.5, axis=0, method="lower")
    typical = np.abs(np.log(ratios)).max(axis=1) < np.log(UNITS_APART)
    return [sample[row] for row in np.flatnonzero(typical)] or sample


def is_finite(episode: Episode) -> bool:
    return bool(np.isfinite(episode.actions).all() and np.isfinite(episode.states).all())
