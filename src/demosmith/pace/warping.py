"""Dynamic time warping that may also jump, so that steps can be repeated or done in another order."""

import numpy as np

from demosmith.arrays import Floats, Ints

SLOPE_COST = 0.03
# How far back in the peer each move comes from, in the order in which they win a tie. The last is the jump.
_MOVES = np.array([1, 0, 2, 0])


def warping_paths(costs: Floats, jump: float) -> Ints:
    """`costs` is (M, R, P) for R pairs of routes, and the result (M, R) holds the match of each of the M pieces.

    total[i, j] = costs[i, j] + min(total[i-1, j-1], total[i-1, j or j-2] + slope, min(total[i-1]) + jump)

    The pairs lie end to end in each row of totals, so that a step of the recursion is a few calls on one flat array.
    """
    count, pairs, points = costs.shape
    starts = points * np.arange(pairs)
    totals, leaders = _totals(costs, starts, jump)
    ends = totals[-1].reshape(pairs, points) + jump * (np.arange(points) < points - 2)
    pieces = np.empty((count, pairs), np.intp)
    pieces[-1] = ends.argmin(axis=1)
    prices = np.where(np.arange(points)[:, None] < _MOVES, np.inf, [0, SLOPE_COST, SLOPE_COST, jump])
    rows = len(_MOVES) * np.arange(pairs)
    for row in range(count - 1, 0, -1):
        sources = (starts + pieces[row] - _MOVES[:, None]).T
        sources[:, -1] = leaders[row - 1]
        choices = (totals[row - 1].take(sources) + prices.take(pieces[row], axis=0)).argmin(axis=1)
        pieces[row - 1] = sources.take(rows + choices) - starts
    return pieces


def _totals(costs: Floats, starts: Ints, jump: float) -> tuple[Floats, Ints]:
    """The totals (M, R · P), and the place of each pair's least one in each row (M − 1, R)."""
    count, pairs, points = costs.shape
    totals = np.empty((count, pairs * points), np.float32)
    leaders = np.empty((count - 1, pairs), np.intp)
    totals[0] = (costs[0] + jump * (np.arange(points) > 1)).ravel()
    for before, best, leader, row_costs in zip(totals, totals[1:], leaders, costs[1:], strict=False):
        np.add(starts, before.reshape(pairs, points).argmin(axis=1), out=leader)
        np.minimum(before[2:], before[:-2], out=best[2:])
        best[1::points] = before[1::points]  # no move leads from one pair into the next
        best[1:] += SLOPE_COST
        np.minimum(best[1:], before[:-1], out=best[1:])
        np.add(before[::points], SLOPE_COST, out=best[::points])
        np.minimum(best, (before.take(leader) + jump).repeat(points), out=best)
        best += row_costs.ravel()
    return totals, leaders
