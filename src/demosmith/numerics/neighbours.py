"""Distances between points, and each point's nearest ones."""

import numpy as np

from demosmith.arrays import Floats, Ints, dots

# More points than this are searched in parts, so that the time grows only with their number.
MAX_COMPARED = 8192
_ROWS_AT_ONCE = 64


def squared_distances(first: Floats, second: Floats) -> Floats:
    """(N, D) and (M, D) → (N, M), as the one product ‖a‖² − 2 a·b + ‖b‖². Rounding may leave it just below 0."""
    left = np.column_stack([first, dots(first, first), np.ones(len(first), first.dtype)])
    right = np.column_stack([-2 * second, np.ones(len(second), second.dtype), dots(second, second)])
    return left @ right.T


def nearest_neighbours(points: Floats, count: int) -> Ints:
    """(N, count): each point's nearest, itself included, in order. Too many are halved along their widest axis."""
    found = np.empty((len(points), count), np.intp)
    if len(points) > MAX_COMPARED:
        for half in np.array_split(np.argsort(points[:, points.var(axis=0).argmax()]), 2):
            found[half] = half[nearest_neighbours(points[half], count)]
        return found
    for start in range(0, len(points), _ROWS_AT_ONCE):
        distances = squared_distances(points[start : start + _ROWS_AT_ONCE], points)
        for nearest in found[start : start + _ROWS_AT_ONCE].T:
            nearest[:] = distances.argmin(axis=1)
            distances[np.arange(len(distances)), nearest] = np.inf
    return found
