"""Tell whether episodes fall into two groups, as when something was changed between sessions."""

from collections.abc import Callable

import numpy as np

from demosmith.arrays import Floats, Mask, evenly
from demosmith.auditing.takes.peers import deviation
from demosmith.numerics.series import running_sum

MIN_EPISODES = 4
# The groups lie apart by this many deviations within them: more for a few episodes, and for scattered ones.
SESSION_APART = 4.0
SCATTERED_APART = 6.0
MANY = 25
LARGE = 2.5  # times the least difference
# Relabelled values must be this much nearer to the usual ones.
NEARER = 0.5


def odd_group(values: Floats, least: float) -> Mask | None:
    """The smaller of two groups that differ by at `least` this, if the values, in the order of recording, form two.

    Of the best run of neighbours and the best threshold, the one that takes fewer bits to state wins.
    """
    count = len(values)
    if count < MIN_EPISODES or np.ptp(values) < least:
        return None
    splits = [(_session(sign * values, least), SESSION_APART, 2 * np.log(count)) for sign in (1, -1)]
    scattered = _above_threshold(values)
    splits.append((scattered, SCATTERED_APART, count * _entropy(scattered.mean())))
    best = None
    for odd, apart, cost in (split for split in splits if 0 < split[0].sum() < count):
        levels = np.median(values[odd]), np.median(values[~odd])
        residuals = values - np.where(odd, *levels)
        length = cost + count * np.log(np.abs(residuals).mean() + least / 100)
        spread = max(deviation(residuals), np.abs(residuals).sum() / (count - 2))
        # Few episodes may be alike by chance. Among many, a large difference needs less proof.
        needed = spread * (apart + 3 / np.sqrt(min(odd.sum(), count - odd.sum()))) * (1 + 8 / count)
        needed = min(needed, max(LARGE * least, 0.6 * needed)) if count >= MANY else needed
        if abs(levels[0] - levels[1]) >= max(least, needed) and (best is None or length < best[0]):
            best = length, odd
    return None if best is None else smaller(best[1])


def smaller(group: Mask) -> Mask:
    """Of a group and the rest, the smaller. Of two alike, the one that comes later."""
    excess = 2 * group.sum() - len(group)
    return ~group if excess > 0 or (excess == 0 and group[0]) else group


def relabelled(values: Floats, undo: Callable[[Floats], Floats], least: float) -> Mask:
    """The rows that fit the usual one far better once they are put through `undo`, and by at `least` this distance.

    The usual row is the median of the half that is most alike, so that two equal groups do not blur it.
    """
    some = values[evenly(len(values), 64)].reshape(min(len(values), 64), -1)
    between = np.linalg.norm(some[:, None] - some, axis=2)
    half = (len(some) + 1) // 2
    centre = np.argmin(np.sort(between, axis=1)[:, :half].sum(axis=1))
    usual = np.median(some[np.argsort(between[centre])[:half]], axis=0)
    stored, undone = (np.sqrt(np.mean((v.reshape(len(v), -1) - usual) ** 2, axis=1)) for v in (values, undo(values)))
    return smaller((undone < NEARER * stored) & (stored - undone > least))


def _session(values: Floats, least: float) -> Mask:
    """The run of neighbours that lies highest above the others."""
    inside = np.zeros(len(values), bool)
    middle = np.median(values) + least / 2
    for _ in range(4):
        sums = running_sum(np.clip(values - middle, -2 * least, 2 * least))
        stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
        inside[:] = False
        inside[int(np.argmin(sums[: stop + 1])) : stop] = True
        if inside.all() or not inside.any():
            break
        middle = (np.median(values[inside]) + np.median(values[~inside])) / 2
    return inside


def _above_threshold(values: Floats) -> Mask:
    """Minimum-error thresholding (Kittler and Illingworth), with one variance for both groups."""
    ordered = np.sort(values - values.mean())
    shares = np.arange(1, len(values)) / len(values)
    between = (np.cumsum(ordered)[:-1] / len(values)) ** 2 / (shares * (1 - shares))
    within = np.maximum(ordered.var() - between, 1e-6 * ordered.var())
    return values - values.mean() > ordered[np.argmin(np.log(within) / 2 + _entropy(shares))]


def _entropy(share: Floats | float) -> Floats:
    both = np.clip([share, 1 - share], 1e-12, 1)
    return -np.sum(both * np.log(both), axis=0)
