"""`paper`: the published rule. Each chunk covers as many recorded frames as give it the predicted rate."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demosmith.arrays import Floats, Ints, Mask
from demosmith.numerics.series import running_max
from demosmith.pace.draft import Draft
from demosmith.pace.methods.base import Method, Parameters
from demosmith.pace.rate_model.model import Prediction
from demosmith.retiming.clock import Clock
from demosmith.retiming.timing import Timing


class Paper(Method):
    needs_rate_model = True

    def needs_pictures(self, unaligned: float) -> bool:
        return True

    def retime(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> tuple[Timing, Mask]:
        assert prediction
        clock = draft.clock
        chunk = self.settings.chunk_at(draft.fps)
        shortest, longest = self.settings.length_range(chunk)
        step_lengths = draft.lengths_on(clock)
        wanted = prediction.rates[clock.nearest_frames].astype(np.float64) * self.settings.pace
        allowed = longest_allowed(_min_durations_on(clock, draft.min_durations), chunk, longest)
        lengths = best_lengths(step_lengths, wanted, chunk, shortest, allowed)
        held = lengths < best_lengths(step_lengths, wanted, chunk, shortest, longest)
        new_frames = np.rint(clock.times).astype(np.intp)
        return Timing(clock, chunk, lengths[new_frames]), held[new_frames]


def best_lengths(step_lengths: Floats, predicted: Floats, chunk: int, shortest: int, longest: int | Ints) -> Ints:
    """L[t] = argmin |predicted[t] − sum(step_lengths[t : t + L])| over shortest ≤ L ≤ longest[t].

    Sums are cut at the episode's end. Of equally good lengths, the one nearest `chunk` wins.
    """
    count = len(step_lengths)
    beyond = np.zeros(int(np.max(longest)) + 1)
    travelled = np.cumsum(np.concatenate([[0.0], step_lengths, beyond]))
    starts = np.arange(count)
    low = starts + shortest
    high = starts + longest
    goal = travelled[:count] + predicted
    above = np.searchsorted(travelled, goal).clip(low, high)
    below = np.maximum(above - 1, low)

    def nearest_chunk(ends: Ints) -> Ints:
        """Of the ends that have travelled equally far."""
        first = np.maximum(np.searchsorted(travelled, travelled[ends], side="left"), low)
        last = np.minimum(np.searchsorted(travelled, travelled[ends], side="right") - 1, high)
        return (starts + chunk).clip(first, last) - starts

    shorter = nearest_chunk(below)
    longer = nearest_chunk(above)
    short_by = np.abs(goal - travelled[below])
    long_by = np.abs(goal - travelled[above])
    tie_to_shorter = (short_by == long_by) & (np.abs(shorter - chunk) <= np.abs(longer - chunk))
    return np.where((short_by < long_by) | tie_to_shorter, shorter, longer)


def longest_allowed(min_durations: Floats, chunk: int, longest: int) -> Ints:
    """The longest L[t] ≤ `longest` that leaves each of its steps its minimum duration: (T − 1) / (L − 1)."""
    caps = np.minimum(1 + (chunk - 1 + 1e-9) / np.maximum(min_durations, 1e-9), longest).astype(np.int16)
    caps = np.concatenate([np.maximum(caps, chunk), np.full(longest - 1, longest, np.int16)])
    # A step that is d frames ahead caps the chunk only if the chunk is longer than d.
    ahead = sliding_window_view(caps, len(min_durations))
    return np.maximum(ahead, np.arange(longest, dtype=np.int16)[:, None]).min(axis=0).astype(np.int64)


def _min_durations_on(clock: Clock, min_durations: Floats) -> Floats:
    """The minimum duration of each new frame, if it is to be sped up again."""
    if clock.as_recorded:
        return min_durations
    shares = min_durations / np.maximum(clock.durations, 1e-12)
    strictest = np.maximum.reduceat(shares, clock.sampling.moments.astype(np.intp))
    # A chunk may start between two new frames, so its neighbours count too.
    return running_max(strictest, 1, 1)


METHOD = Paper
