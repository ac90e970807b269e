"""Least squares with no negative weight."""

import numpy as np

from demosmith.arrays import Floats


def non_negative_fit(inputs: Floats, outputs: Floats) -> Floats:
    """The x ≥ 0 with the least ‖inputs @ x − outputs‖, by the active-set method of Lawson and Hanson."""
    gram, moments = inputs.T @ inputs, inputs.T @ outputs
    tolerance = 1e-12 * np.abs(moments).max(initial=0)
    weights = np.zeros(len(gram))
    free = np.zeros(len(gram), bool)
    for _ in range(10 * len(gram)):  # rounding could free and bind one weight for ever
        slopes = (moments - gram @ weights) * ~free
        if slopes.max() <= tolerance:
            break
        free[slopes.argmax()] = True
        while True:
            best = np.zeros(len(gram))
            best[free] = np.linalg.solve(gram[free][:, free], moments[free])
            crossing = np.flatnonzero(best < 0)
            if not len(crossing):
                break
            # Go toward the best weights until the first of them reaches zero, and hold that one there.
            shares = weights[crossing] / (weights[crossing] - best[crossing])
            weights += shares.min() * (best - weights)
            free[crossing[shares.argmin()]] = False
        weights = best
    return weights
