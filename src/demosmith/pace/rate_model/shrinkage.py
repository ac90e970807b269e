"""Shrink predicted rates (the distance covered in one chunk) towards the task's mean.

They are used where alignment fails. There an episode is unlike the others, and the rate model is overconfident.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from demosmith.arrays import Floats
from demosmith.compat import Self

# An aligned frame counts for little, so that it decides only if hardly any is unaligned.
ALIGNED_WEIGHT = 0.01


class HeldOut(NamedTuple):
    """Some frames of one episode: their `rates`, what was `predicted` without it, and how `unaligned` they are."""

    task: str
    rates: Floats
    predicted: Floats
    unaligned: Floats


@dataclass(frozen=True)
class Shrinkage:
    """The regression slopes of observed on predicted rate: `between` the episodes of a task, and `within` one."""

    between: float
    within: float
    task_means: Mapping[str, float]

    @classmethod
    def fit(cls, episodes: Sequence[HeldOut], task_means: Mapping[str, float]) -> Self:
        """Weighted least squares through the origin: slope = Σ w · predicted · observed ÷ Σ w · predicted²."""
        between = np.zeros(2)  # the numerator and the denominator
        within = np.zeros(2)
        for task, rates, predicted, unaligned in episodes:
            weights = unaligned + ALIGNED_WEIGHT
            observed_offset, predicted_offset = np.array([rates.mean(), predicted.mean()]) - task_means[task]
            between += weights.sum() * predicted_offset * np.array([observed_offset, predicted_offset])
            deviations = predicted - predicted.mean()
            within += np.array([rates - rates.mean(), deviations]) @ (weights * deviations)
        return cls(_slope(*between), _slope(*within), task_means)

    def apply(self, task: str, predicted: Floats, chunk: int) -> Floats:
        """The episode's mean moves towards its task's, and its shape towards that of a constant speed."""
        mean = max(float(predicted.mean()), 1e-12)
        frames_in_chunk = np.minimum(np.arange(len(predicted), 0, -1), chunk)  # fewer near the episode's end
        shape = self.within * predicted / mean + (1 - self.within) * frames_in_chunk / frames_in_chunk.mean()
        return (self.between * mean + (1 - self.between) * self.task_means[task]) * shape


def _slope(covariance: float, variance: float) -> float:
    return float(np.clip(covariance / variance, 0, 1)) if variance else 0.0
