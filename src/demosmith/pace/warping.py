"""Dynamic time warping that may also jump, so that steps can be repeated or done in another order."""

import numpy as np

from demosmith.arrays import Floats, Ints

SLOPE_COST = 0.03
# How far back in the peer each move comes from, in the order in which they win a tie. The last is the jump.
_MOVES = np.array([1, 0, 2, 0])


def warping_paths(costs: Floats, jump: float) -> tuple[Ints, Floats]:
    """`costs` is (M, R, P) for R pairs of routes. Gives the match of each of the M pieces and its cost, both (M, R).

        total[i, j] = costs[i, j] + min(total[i-1, j-1], total[i-1, j or j-2] + slope, min(total[i-1]) + jump)

    The totals overwrite the costs. The pairs lie end to end in a row, so that a step is a few calls on a flat array.
    """
    count, pairs, points = costs.shape
    starts = points * np.arange(pairs)
    late_start = jump * (np.arange(points) > 1)
    costs[0] += late_start
    totals = costs.reshape(count, -1)
    leaders = _accumulate(totals, starts, jump)

    prices = np.where(np.arange(points)[:, None] < _MOVES, np.inf, [0, SLOPE_COST, SLOPE_COST, jump])
    origins = starts[:, None] - _MOVES
    firsts = len(_MOVES) * np.arange(pairs)
    pieces = np.empty((count, pairs), np.intp)
    arrivals = np.empty((count, pairs))
    pieces[-1] = (totals[-1].reshape(pairs, points) + late_start[::-1]).argmin(axis=1)
    for row in range(count - 1, 0, -1):
        sources = origins + pieces[row, :, None]
        sources[:, -1] = leaders[row - 1]
        offers = totals[row - 1].take(sources) + prices.take(pieces[row], axis=0)
        taken = firsts + offers.argmin(axis=1)
        arrivals[row] = offers.take(taken)
        pieces[row - 1] = sources.take(taken) - starts
    arrivals[0] = late_start[pieces[0]]
    return pieces, np.take_along_axis(totals, starts + pieces, axis=1) - arrivals


def _accumulate(totals: Floats, starts: Ints, jump: float) -> Ints:
    """Turn (M, R · P) costs into totals. Gives the place of each pair's least total in each row but the last."""
    points = totals.shape[1] // len(starts)
    leaders = np.empty((len(totals) - 1, len(starts)), np.intp)
    best = np.zeros_like(totals[0])
    for before, row, leader in zip(totals[:-1], totals[1:], leaders, strict=True):
        np.add(starts, before.reshape(-1, points).argmin(axis=1), out=leader)
        np.minimum(before[2:], before[:-2], out=best[2:])
        best[1::points] = before[1::points]  # no move leads from one pair into the next
        best += SLOPE_COST
        np.minimum(best[1:], before[:-1], out=best[1:])
        np.add(before[::points], SLOPE_COST, out=best[::points])
        np.minimum(best, (before.take(leader) + jump).repeat(points), out=best)
        row += best
    return leaders
