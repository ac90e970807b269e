"""What the recorded numbers say about a channel, taken by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats, Mask
from demosmith.compat import Self
from demosmith.numerics.series import running_sum

# Two millimetres or milliradians at most: no motion in any robot's units.
NEGLIGIBLE = 2e-3
# Full turns that any angle may have, and others that encoders and normalised joints use.
PERIODS = (2 * np.pi, 360.0, 4096.0)
OTHER_PERIODS = (1.0, 2.0, np.pi, 100.0, 200.0, 256.0, 1024.0, 65536.0)
MAX_CODES = 8
# Within this share of its peak, a value is at zero.
NEAR_ZERO = 0.05
LONGEST_EVENT_SECONDS = 0.5
# Wild values are glitches of a sensor if they make up less than this share of the frames.
RARE = 0.002


@dataclass(frozen=True)
class Signals:
    """One vector over several episodes, each (N, D)."""

    episodes: Sequence[Floats]

    @cached_property
    def values(self) -> Floats:
        return np.asfortranarray(np.vstack(self.episodes))

    @cached_property
    def changes(self) -> Floats:
        return np.asfortranarray(np.vstack([np.diff(episode, axis=0) for episode in self.episodes]))

    @cached_property
    def ranges(self) -> Floats:
        return np.ptp(self.values, axis=0)

    @cached_property
    def constant(self) -> Mask:
        return self.ranges == 0

    @cached_property
    def peaks(self) -> Floats:
        return np.abs(self.values).max(axis=0)

    def without_glitches(self) -> Self:
        """With each rare, lone value far outside its channel's range replaced by a neighbour."""
        medians = list(map(_medians_of_three, self.episodes))
        ranges = np.ptp(np.vstack(medians), axis=0)
        wild = [np.abs(track - median) > 2 * ranges for track, median in zip(self.episodes, medians, strict=True)]
        counts = np.vstack(wild).sum(axis=0)
        # A single tap between zeros is meant.
        glitchy = (counts <= max(RARE * len(self.values), 1)) & (np.mean(self.values == 0, axis=0) < 0.5) & (ranges > 0)
        if not counts[glitchy].any():
            return self
        return type(self)([np.where(w & glitchy, m, t) for w, m, t in zip(wild, medians, self.episodes, strict=True)])

    def levels(self, column: int) -> Floats | None:
        """The values that the channel takes, if they are few and recur."""
        values = self.values[:, column]
        if len(np.unique(values[:: len(values) // 200 + 1])) > MAX_CODES:
            return None
        levels = np.unique(values)
        return levels if len(levels) <= max(min(MAX_CODES, len(values) // 4), 2) else None

    def travel(self, column: int, relative: bool) -> float:
        """The farthest that the channel gets within one episode."""
        tracks = (episode[:, column] for episode in self.episodes)
        return max(float(np.ptp(running_sum(track) if relative else track)) for track in tracks)

    def only_jitters(self, column: int, relative: bool) -> bool:
        """Whether a value says next to nothing about the following one. Taps of a key between zeros are no jitter."""
        if relative and self.share_at_zero(column) > 0.5:
            return False
        tracks = [episode[:, column] for episode in self.episodes]
        power = sum(np.sum((track if relative else track - track.mean()) ** 2) for track in tracks)
        return bool(np.sum(self.changes[:, column] ** 2) > 1.5 * power)

    def switches(self, column: int) -> bool:
        """Whether the channel jumps between levels and is never found in between."""
        if self.constant[column]:
            return False
        values = self.values[:, column]
        levels = self.levels(column)
        if levels is not None and len(levels) <= 3:
            return True
        shares = (values - values.min()) / self.ranges[column]
        # An angle that hovers where it wraps is never found in between either.
        return not (np.any(np.abs(shares - 0.5) < 0.3) or self.period(column))

    def dwells(self, column: int) -> bool:
        """Whether the channel rests most of the time and then moves briskly, as a gripper does."""
        moves = np.abs(self.changes[:, column])
        return bool(moves.any() and np.mean(moves < 0.1 * np.quantile(moves, 0.99)) > 0.7)

    def counts_time(self, column: int) -> bool:
        """Whether it always rises, by much the same."""
        ticks = self.changes[:, column]
        if not len(ticks) or ticks.min() <= 0:
            return False
        low, high = np.quantile(ticks, [0.05, 0.95])
        far_from_zero = self.values[:, column].min() > 1e6 * high  # as a wall clock is, which may jitter
        return bool(high - low < 0.01 * low or far_from_zero)

    def centred_on_zero(self, column: int) -> bool:
        values = self.values[:, column]
        return bool(abs(np.median(values)) <= 0.5 * values.std())

    def share_at_zero(self, column: int) -> float:
        return float(np.mean(np.abs(self.values[:, column]) <= NEAR_ZERO * self.peaks[column]))

    def starts_at_zero(self, column: int) -> bool:
        """As a step does, since most episodes start from rest."""
        return bool(np.median([abs(episode[0, column]) for episode in self.episodes]) <= 0.2 * self.peaks[column])

    def moves_in_most_episodes(self, column: int) -> bool:
        ranges = np.array([np.ptp(episode[:, column]) for episode in self.episodes])
        return bool(np.median(ranges) > max(0.2 * self.ranges[column], NEGLIGIBLE))

    def tap_size(self, column: int) -> float | None:
        """The size of a step that comes in single taps, of which every value is a whole multiple."""
        levels = self.levels(column)
        if levels is None or not levels.any() or self.share_at_zero(column) < 0.2:
            return None
        size = float(np.abs(levels[levels != 0]).min())
        whole = np.allclose(levels / size, np.rint(levels / size), atol=1e-4, rtol=0)
        bursts = self.burst_lengths(column)
        return size if whole and bursts.sum() < 2 * len(bursts) else None

    def burst_lengths(self, column: int) -> Floats:
        """The frames in each run of values that differ from the baseline."""
        tracks = (episode[:, column] for episode in self.episodes)
        edges = [np.diff(track != baseline(track), prepend=False, append=False) for track in tracks]
        return np.diff(np.flatnonzero(np.concatenate(edges)))[::2].astype(float)

    def is_event(self, column: int, fps: float, named_like_event: bool) -> bool:
        """Whether it is zero but for brief bursts.

        A column named reward, done or the like gets looser limits, and may rest at another value, such as −1 a step.
        """
        bursts = self.burst_lengths(column)
        longest = LONGEST_EVENT_SECONDS * fps
        if not len(bursts):
            return named_like_event and not self.peaks[column]
        if named_like_event:
            return bool(np.median(bursts) <= max(longest, 5) and bursts.sum() < 0.5 * len(self.values))
        return bool(bursts.max() <= max(longest, 2) and np.mean(self.values[:, column] != 0) < 0.25)

    def changes_rarely(self, column: int, fps: float) -> bool:
        """At most twice a second in every episode, so that each change has a frame of its own at any usual rate."""
        tracks = (episode[:, column] for episode in self.episodes)
        return all(np.count_nonzero(np.diff(track)) <= max(min(2 / fps, 0.25) * len(track), 1) for track in tracks)

    def jump_size(self, column: int) -> float | None:
        """Half of its range, if it is ever seen to cross that in one frame, out of nowhere."""
        moves = np.abs(self.changes[:, column])
        half = self.ranges[column] / 2
        large = np.flatnonzero(moves > max(half, NEGLIGIBLE))
        around = np.pad(moves, 1)
        sudden = moves[large] > 4 * np.maximum(around[large], around[large + 2])
        return float(f"{half:.3g}") if sudden.any() else None

    def period(self, column: int, is_angle: bool = False) -> float | None:
        """The full turn of an angle that is seen to wrap, in any unit.

        It wraps if it jumps from one end of its range to the other while it keeps going the other way. Hovering at
        the seam shows no direction, so it counts only for a usual period, or for what `is_angle` by its name.
        """
        span = self.ranges[column]
        changes = self.changes[:, column]
        seams = np.flatnonzero(np.abs(changes) > 0.7 * span)
        if span <= NEGLIGIBLE or not len(seams) or (np.abs(np.abs(changes) / span - 0.5) < 0.2).any():
            return None
        shortest = np.abs(changes[seams]).min()
        usual = next((period for period in PERIODS if 0.8 * period < shortest <= span <= 1.001 * period), None)
        leaps = np.abs(self.changes[seams]) > 0.2 * self.ranges
        if np.median(leaps.sum(axis=1)) - 1 > 0.3 * (np.count_nonzero(~self.constant) - 1):
            return usual  # the whole arm jumps, as from one take to the next

        ordinary = np.pad(np.where(np.abs(changes) > 0.7 * span, 0, changes), 1)
        onward = -np.sign(changes[seams]) * (ordinary[seams] + ordinary[seams + 2]) / 2
        period = max(float(np.median(np.abs(changes[seams]) + onward)), span)
        tolerance = max(np.abs(onward).max() / 2, 0.01 * period)
        # A single leap of no known turn is just a jump.
        repeats = len(seams) > 1
        options = [*PERIODS, *OTHER_PERIODS, *[float(f"{period:.2g}")] * repeats]
        known = next(
            (option for option in options if span <= 1.001 * option and abs(option - period) <= tolerance), None
        )
        values = self.values[:, column]
        from_seam = np.minimum(values - values.min(), values.max() - values)
        if np.median(onward) > 1e-3 * span and from_seam.max() > 0.05 * span:
            return known or usual or (float(f"{period * 1.0005:.4g}") if repeats else None)
        return usual or (known if is_angle and known in OTHER_PERIODS and self.levels(column) is None else None)

    def echoes(self) -> Mask:
        """Which channels repeat what another one read a frame earlier."""
        before, after = (np.vstack([episode[cut] for episode in self.episodes]) for cut in np.s_[:-1, 1:])
        earlier = {column.tobytes() for column in before.T}
        return np.array([column.tobytes() in earlier for column in after.T], bool) & self.changes.any(axis=0)


def baseline(track: NDArray[Any]) -> Any:
    """What an episode's events stand out from: zero, or the usual value of one that is never zero."""
    return 0 if (track == 0).any() else np.sort(track)[len(track) // 2]


def _medians_of_three(track: Floats) -> Floats:
    if len(track) < 3:
        return track
    before = np.vstack([track[2:3], track[:-1]])
    after = np.vstack([track[1:], track[-3:-2]])
    return np.clip(track, np.minimum(before, after), np.maximum(before, after))
