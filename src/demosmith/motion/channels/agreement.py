"""What the recorded numbers say about two channels together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.compat import Self
from demosmith.motion.channels.evidence import Signals

# Pairs must be known before their lag can be measured, so the search for them tries these.
LAGS_IN_SECONDS = (0, 0.05, 0.1, 0.2, 0.35, 0.5)
# Steps are summed over this long, since a controller spreads each one over several frames.
WINDOW_SECONDS = 0.3
# A follower takes its leader's values if it is off by at most this share of their deviation.
SAME_VALUES = 0.3
# Correlations: below the first a command is ignored; from each of the others, a relation counts as that.
IGNORED = 0.5
LIKELY = 0.8
DERIVATIVE = 0.9
CERTAIN = 0.95
EXACT = 0.999


@dataclass(frozen=True)
class Agreement:
    """How each of A leading channels relates to each of S following ones, at the best lag: (A, S).

    `level` is the correlation with the follower's value. `change` is the cosine with its motion over the next
    `window` frames, which is `gain` times the leader's sum.
    """

    leaders: Signals
    followers: Signals
    lags: Sequence[int]
    window: int = 1

    @classmethod
    def of_controller(cls, commands: Signals, readings: Signals, fps: float) -> Self:
        lags = sorted({round(seconds * fps) for seconds in LAGS_IN_SECONDS} | {1})
        return cls(commands, readings, lags, max(round(WINDOW_SECONDS * fps), 2))

    @property
    def level(self) -> Floats:
        return self._levels[0]

    @property
    def change(self) -> Floats:
        return self._changes[0]

    @property
    def gain(self) -> Floats:
        return self._changes[1]

    @cached_property
    def same_unit(self) -> Mask:
        """(A, S): whether the follower takes the leader's very values, and not only their shape."""
        return self._levels[1] <= SAME_VALUES**2

    @cached_property
    def commanded_by(self) -> Ints:
        """(S,): the leader whose level each follower reads, or −1.

        Among many smooth channels some agree by chance, so beyond those in its own unit, a leader claims only the
        follower that matches it best.
        """
        leaders = np.full(self.level.shape[1], -1)
        if not len(leaders):
            return leaders
        alike = self.same_unit.any(axis=0)
        leaders[alike] = (self.level * self.same_unit).argmax(axis=0)[alike]
        best_change = self.change.max(axis=0)
        for leader in np.argsort(self.level.max(axis=1)).tolist():
            follower = int(np.argmax(self.level[leader] + 0.01 * self.same_unit[leader]))
            if self.same_unit[leader, follower] or self.level[leader, follower] >= max(CERTAIN, best_change[follower]):
                leaders[follower] = leader
        return leaders

    @cached_property
    def _levels(self) -> tuple[Floats, Floats]:
        """The correlation of each pair, and mean((leader − follower)²) ÷ var(leader). Each is at its best lag."""
        correlation = self._zeros()
        error = self._zeros() + np.inf
        for leading, following in self._pairs(self.leaders.episodes, self.followers.episodes):
            offsets = len(leading) * np.subtract.outer(leading.mean(axis=0), following.mean(axis=0)) ** 2
            leading = _centred(leading)
            following = _centred(following)
            products = leading.T @ following
            variances = _squares(leading)[:, None]
            squares = _squares(following)
            correlation = np.maximum(correlation, products / np.maximum(np.sqrt(variances * squares), 1e-300))
            differences = variances - 2 * products + squares + offsets
            error = np.minimum(error, np.where(variances > 0, differences / (variances + 1e-30), np.inf))
        return correlation, error

    @cached_property
    def _changes(self) -> tuple[Floats, Floats]:
        """The cosine and the regression slope between a leader's sum and a follower's motion over each window."""
        cosine = gain = self._zeros()
        sums = [np.cumsum(episode, axis=0) - episode for episode in self.leaders.episodes]
        commanded = [track[self.window :] - track[: -self.window] for track in sums]
        measured = [track[self.window :] - track[: -self.window] for track in self.followers.episodes]
        for leading, following in self._pairs(commanded, measured):
            cosines = _cosines(leading, following)
            slopes = leading.T @ following / np.maximum(_squares(leading), 1e-300)[:, None]
            gain = np.where(cosines > cosine, slopes, gain)
            cosine = np.maximum(cosine, cosines)
        return cosine, gain

    def _pairs(self, leading: Sequence[Floats], following: Sequence[Floats]) -> Iterator[tuple[Floats, Floats]]:
        """At each lag, the leading rows, and the rows that follow them."""
        for lag in self.lags:
            if pairs := [
                (a[: len(a) - lag], s[lag:]) for a, s in zip(leading, following, strict=True) if len(a) > 2 * lag + 2
            ]:
                yield np.vstack([a for a, _ in pairs]), np.vstack([s for _, s in pairs])

    def _zeros(self) -> Floats:
        return np.zeros((self.leaders.episodes[0].shape[1], self.followers.episodes[0].shape[1]))


@dataclass(frozen=True)
class Derivative:
    """A channel is, with this `score`, `scale` times the step of the `source` channel."""

    source: int
    score: float
    scale: float


def derivatives(signals: Signals, sources: Signals) -> list[list[Derivative]]:
    """For each channel, the sources whose rate of change it is, measured forward or backward. The best come first."""
    later = Signals([episode[1:] for episode in signals.episodes])
    earlier = Signals([episode[:-1] for episode in signals.episodes])
    steps = [np.diff(episode, axis=0) for episode in sources.episodes]
    moves = np.vstack(steps)
    scores = np.zeros((signals.values.shape[1], moves.shape[1]))
    for shifted in (earlier.values, later.values) if len(moves) > 2 else ():
        # A position far from zero also agrees with any steady motion, so its ups and downs must agree too.
        scores = np.maximum(scores, np.minimum(_cosines(shifted, moves), _cosines(_centred(shifted), _centred(moves))))

    by_column: list[list[Derivative]] = []
    for column, row in enumerate(scores):
        by_column.append([])
        for source in np.argsort(-row)[:3].tolist():
            if row[source] > DERIVATIVE and (scale := _steady_scale(later.episodes, column, steps, source)):
                by_column[-1].append(Derivative(source, float(row[source]), scale))
    return by_column


def _steady_scale(episodes: Sequence[Floats], column: int, steps: Sequence[Floats], source: int) -> float | None:
    """A true derivative has one scale in all episodes. One that agrees by chance has another at each pace."""
    sizes = np.array([np.linalg.norm(episode[:, column]) for episode in episodes])
    moves = np.array([np.linalg.norm(episode_steps[:, source]) for episode_steps in steps])
    used = moves > 0.2 * moves.max()
    low, scale, high = np.quantile(sizes[used] / moves[used], [0.25, 0.5, 0.75])
    return float(scale) if high - low < 0.2 * scale else None


def _centred(values: Floats) -> Floats:
    shifted = values - values[0]  # so that a constant becomes exactly zero
    shifted -= shifted.mean(axis=0)
    return shifted


def _squares(values: Floats) -> Floats:
    return np.einsum("nd,nd->d", values, values)


def _cosines(left: Floats, right: Floats) -> Floats:
    return left.T @ right / np.maximum(np.sqrt(np.outer(_squares(left), _squares(right))), 1e-300)
