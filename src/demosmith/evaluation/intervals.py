"""95% intervals for means and paired differences."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """`interval` is None where one observation cannot give any."""

    value: float
    interval: tuple[float, float] | None


def mean_estimate(values: ArrayLike) -> Estimate:
    """Student's interval: mean ± t(n − 1) · s / √n. Give it differences for a paired comparison."""
    values = np.asarray(values, float)
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, None)
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, (mean - margin, mean + margin))
