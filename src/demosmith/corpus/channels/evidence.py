"""What the recorded numbers say about a channel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Mask

# Two millimetres or milliradians at most: no motion in any robot's units.
NEGLIGIBLE = 2e-3
PERIODS = (2 * np.pi, 360.0, 4096.0)


@dataclass(frozen=True)
class Signals:
    """One vector over several episodes, each (N, D)."""

    episodes: Sequence[Floats]

    @cached_property
    def values(self) -> Floats:
        return np.vstack(self.episodes)

    @cached_property
    def changes(self) -> Floats:
        return np.vstack([np.diff(episode, axis=0) for episode in self.episodes])

    @cached_property
    def constant(self) -> Mask:
        return np.ptp(self.values, axis=0) == 0

    def travel(self, column: int, relative: bool) -> float:
        """The farthest that the channel gets within one episode."""
        tracks = (episode[:, column] for episode in self.episodes)
        return max(float(np.ptp(np.cumsum([0, *track]) if relative else track)) for track in tracks)

    def only_jitters(self, column: int, relative: bool) -> bool:
        """Whether a value says next to nothing about the following one."""
        tracks = [episode[:, column] for episode in self.episodes]
        power = sum(np.sum((track if relative else track - track.mean()) ** 2) for track in tracks)
        return bool(np.sum(self.changes[:, column] ** 2) > 1.5 * power)

    def switches(self, column: int) -> bool:
        """Whether the channel jumps between levels and is never found in between."""
        values = self.values[:, column]
        if self.constant[column]:
            return False
        shares = (values - values.min()) / np.ptp(values)
        # An angle that hovers where it wraps is never found in between either.
        return len(np.unique(values)) <= 3 or not (np.any(np.abs(shares - 0.5) < 0.3) or self.period(column))

    def dwells(self, column: int) -> bool:
        """Whether the channel rests most of the time and then moves briskly, as a gripper does."""
        moves = np.abs(self.changes[:, column])
        return bool(moves.any() and np.mean(moves < 0.1 * np.quantile(moves, 0.99)) > 0.7)

    def counts_time(self, column: int) -> bool:
        ticks = self.changes[:, column]
        return bool(len(ticks) and ticks.min() > 0 and np.ptp(ticks) < 0.01 * ticks.min())

    def rests_at_zero(self, column: int) -> bool:
        values = self.values[:, column]
        return bool(abs(np.median(values)) <= 0.5 * values.std())

    def period(self, column: int) -> float | None:
        """The full turn of an angle that is seen to wrap."""
        span, moves = np.ptp(self.values[:, column]), np.abs(self.changes[:, column])
        for period in PERIODS:
            crosses = (moves > 0.8 * period).any() and not (np.abs(moves / period - 0.5) < 0.2).any()
            if crosses and span <= 1.001 * period:
                return period
        return None

    def echoes(self) -> Mask:
        """Which channels repeat what another one read a frame earlier."""
        before, after = (np.vstack([episode[cut] for episode in self.episodes]) for cut in np.s_[:-1, 1:])
        earlier = {column.tobytes() for column in before.T}
        return np.array([column.tobytes() in earlier for column in after.T], bool) & self.changes.any(axis=0)


@dataclass(frozen=True)
class Agreement:
    """How each of A leading channels relates to each of S following ones, at the best lag: (A, S).

    `level` is the correlation with the follower's value. `change` is the cosine with its next step,
    which is `gain` times the leader.
    """

    leaders: Signals
    followers: Signals
    lags: Sequence[int]

    @cached_property
    def level(self) -> Floats:
        level = self._zeros()
        for led, followed in self._pairs():
            reached = np.vstack([track[:-1] for track in followed])
            level = np.maximum(level, _cosines(_centred(led), _centred(reached)))
        return level

    @property
    def change(self) -> Floats:
        return self._changes[0]

    @property
    def gain(self) -> Floats:
        return self._changes[1]

    @cached_property
    def _changes(self) -> tuple[Floats, Floats]:
        change = gain = self._zeros()
        for led, followed in self._pairs():
            moved = np.vstack([np.diff(track, axis=0) for track in followed])
            cosines, slopes = _cosines(led, moved), led.T @ moved / np.maximum(_squares(led), 1e-300)[:, None]
            gain, change = np.where(cosines > change, slopes, gain), np.maximum(change, cosines)
        return change, gain

    def _pairs(self) -> Iterator[tuple[Floats, list[Floats]]]:
        """At each lag, the leaders' rows, and the followers' episodes with one row more each."""
        episodes = list(zip(self.leaders.episodes, self.followers.episodes, strict=True))
        for lag in self.lags:
            if pairs := [(a[: -lag - 1], s[lag:]) for a, s in episodes if len(a) > lag + 2]:
                yield np.vstack([a for a, _ in pairs]), [s for _, s in pairs]

    def _zeros(self) -> Floats:
        return np.zeros((self.leaders.episodes[0].shape[1], self.followers.episodes[0].shape[1]))


def _centred(values: Floats) -> Floats:
    shifted = values - values[0]  # so that a constant becomes exactly zero
    shifted -= shifted.mean(axis=0)
    return shifted


def _squares(values: Floats) -> Floats:
    return np.einsum("nd,nd->d", values, values)


def _cosines(left: Floats, right: Floats) -> Floats:
    return left.T @ right / np.maximum(np.sqrt(np.outer(_squares(left), _squares(right))), 1e-300)
