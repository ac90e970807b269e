"""The paired permutation test, Holm's correction, and statistical power."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from demosmith.numerics.distributions import normal_quantile

LEVEL = 0.05
POWER = 0.8
# Differences are rounded to multiples of 1 / GRID, which is exact for half credit on up to ten steps.
GRID = 5040


def paired_p_value(differences: ArrayLike) -> float:
    """Two-sided and exact: the chance of a sum this far from 0 if each difference had a random sign.

    For successes and failures it is McNemar's exact test.
    """
    steps = np.rint(np.asarray(differences, float) * GRID).astype(np.int64)
    if not steps.sum():
        return 1.0
    steps //= np.gcd.reduce(steps)
    sizes = np.abs(steps[steps != 0])
    # The distribution of the sum of the positive ones, as far as the lesser tail reaches.
    chances = np.zeros((sizes.sum() - abs(steps.sum())) // 2 + 1)
    chances[0] = 1
    for size in sizes.tolist():
        chances[size:] += chances[: max(len(chances) - size, 0)].copy()
        chances /= 2
    return min(2 * float(chances.sum()), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, corrected for the family-wise error rate."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1).tolist()


def trials_needed(difference: float, variance: float, tests: int = 1) -> int:
    """The pairs needed to detect a true `difference` with 80% power. `variance` is that of one pair's difference.

    With d the difference, n = (z₁ √(variance + d²) + z₂ √variance)² / d² + 2 / d. 2 / d corrects for continuity.
    """
    z = np.array([normal_quantile(1 - LEVEL / tests / 2), normal_quantile(POWER)])
    spread = z @ np.sqrt([variance + difference**2, variance])
    # With fewer, even a clean sweep could be chance.
    fewest = math.log2(2 * tests / LEVEL)
    return math.ceil(max((spread / difference) ** 2 + 2 / abs(difference), fewest))


def detectable_difference(trials: int, tests: int = 1) -> float | None:
    """The least difference that these trials detect in the worst case: success rates around 0.5."""
    differences = (points / 100 for points in range(1, 101))
    return next((d for d in differences if trials_needed(d, (1 - d**2) / 2, tests) <= trials), None)
