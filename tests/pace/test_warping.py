"""The dynamic programme of the alignment, beside a literal one."""

import numpy as np
import pytest

from demosmith.pace.warping import SLOPE_COST, warping_paths


def move_prices(points, jump):
    """[from, to]"""
    advance = np.arange(points) - np.arange(points)[:, None]
    return np.select([advance == 1, (advance == 0) | (advance == 2)], [0, SLOPE_COST], jump)


@pytest.mark.parametrize("jump", [0.2, 3])
def test_each_pair_gets_its_cheapest_path_whatever_lies_beside_it(jump):
    rng = np.random.default_rng(0)
    count, pairs, points = 20, 40, 16
    costs = (rng.random((count, pairs, points)) * rng.choice([0.01, 1, 5], (pairs, 1))).astype(np.float32)
    pieces, path_costs = warping_paths(costs.copy(), jump)
    prices = move_prices(points, jump)
    start, end = jump * (np.arange(points) > 1), jump * (np.arange(points) < points - 2)
    for own, path, found in zip(costs.transpose(1, 0, 2), pieces.T, path_costs.T, strict=True):
        totals = own[0] + start
        for row in own[1:]:
            totals = row + (totals[:, None] + prices).min(axis=0)
        np.testing.assert_allclose(found, own[np.arange(count), path], atol=1e-5)
        total = found.sum() + prices[path[:-1], path[1:]].sum() + start[path[0]] + end[path[-1]]
        assert total == pytest.approx((totals + end).min(), abs=1e-4)
