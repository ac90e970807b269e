"""Order statistics, along the first axis. NumPy's own take longer to set up than to sort an episode."""

import numpy as np
from numpy.typing import ArrayLike

from demosmith.arrays import Floats


def quantile(values: Floats, share: float) -> Floats:
    ordered = np.sort(values, axis=0)
    place = share * (len(ordered) - 1)
    below = ordered[int(place)]
    return below + (place % 1) * (ordered[int(place) + 1] - below) if place % 1 else below


def median(values: Floats) -> float:
    """Of one series."""
    return float(quantile(values, 0.5))


def ranks(values: ArrayLike) -> Floats:
    """From 1. Equal values share the mean of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]
