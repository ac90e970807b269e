"""The published rule: for each frame, the number of recorded frames that a typical chunk covers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demosmith.arrays import Floats, Ints


def best_lengths(step_lengths: Floats, predicted: Floats, chunk: int, shortest: int, longest: int | Ints) -> Ints:
    """L[t] = argmin |predicted[t] − sum(step_lengths[t : t + L])| over shortest ≤ L ≤ longest[t].

    Sums are cut at the episode's end. Of equally good lengths, the one nearest `chunk` wins.
    """
    count = len(step_lengths)
    beyond = np.zeros(int(np.max(longest)) + 1)
    travelled = np.cumsum(np.concatenate([[0.0], step_lengths, beyond]))
    starts = np.arange(count)
    low, high, goal = starts + shortest, starts + longest, travelled[:count] + predicted
    above = np.searchsorted(travelled, goal).clip(low, high)
    below = np.maximum(above - 1, low)

    def nearest_chunk(ends: Ints) -> Ints:
        """Of the ends that have travelled equally far."""
        first = np.maximum(np.searchsorted(travelled, travelled[ends], side="left"), low)
        last = np.minimum(np.searchsorted(travelled, travelled[ends], side="right") - 1, high)
        return (starts + chunk).clip(first, last) - starts

    shorter, longer = nearest_chunk(below), nearest_chunk(above)
    short_by, long_by = np.abs(goal - travelled[below]), np.abs(goal - travelled[above])
    tie_to_shorter = (short_by == long_by) & (np.abs(shorter - chunk) <= np.abs(longer - chunk))
    return np.where((short_by < long_by) | tie_to_shorter, shorter, longer)


def longest_allowed(least_durations: Floats, chunk: int, longest: int) -> Ints:
    """The longest L[t] ≤ `longest` that leaves each of its steps its least duration: (T − 1) / (L − 1)."""
    caps = np.minimum(1 + (chunk - 1 + 1e-9) / np.maximum(least_durations, 1e-9), longest).astype(np.int16)
    caps = np.concatenate([np.maximum(caps, chunk), np.full(longest - 1, longest, np.int16)])
    # A step that is d frames ahead caps the chunk only if the chunk is longer than d.
    ahead = sliding_window_view(caps, len(least_durations))
    return np.maximum(ahead, np.arange(longest, dtype=np.int16)[:, None]).min(axis=0).astype(np.int64)
