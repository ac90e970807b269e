"""How far to believe the rate model where alignment fails. There an episode is unlike the others, so it guesses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from demosmith.arrays import Floats

# An aligned frame counts for little, so that it decides only if hardly any is unaligned.
ALIGNED_WEIGHT = 0.01


class Check(NamedTuple):
    """Some frames of one episode: their `rates`, what was `predicted` without it, and how `unaligned` they are."""

    task: str
    rates: Floats
    predicted: Floats
    unaligned: Floats


@dataclass(frozen=True)
class Reliance:
    """The share that comes true of a predicted difference: `between` episodes of a task, and `within` an episode."""

    between: float = 1.0
    within: float = 1.0
    task_means: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, checks: Sequence[Check], means: Mapping[str, float]) -> Self:
        """The `means` are over all of a task's episodes, since the checks may hold only one."""
        between, within = np.zeros(2), np.zeros(2)
        for task, true, predicted, unaligned in checks:
            weights, swings = unaligned + ALIGNED_WEIGHT, predicted - predicted.mean()
            levels = np.array([true.mean(), predicted.mean()]) - means[task]
            between += weights.sum() * levels[1] * levels
            within += np.array([true - true.mean(), swings]) @ (weights * swings)
        return cls(_slope(*between), _slope(*within), means)

    def tempered(self, task: str, predicted: Floats, chunk: int) -> Floats:
        """An episode's predicted rates, drawn towards its task's mean."""
        mean = max(float(predicted.mean()), 1e-12)
        usual = self.task_means.get(task, mean)
        even = np.minimum(np.arange(len(predicted), 0, -1), chunk)  # chunks are cut at the end
        shape = self.within * predicted / mean + (1 - self.within) * even / even.mean()
        return (self.between * mean + (1 - self.between) * usual) * shape


def _slope(covariance: float, variance: float) -> float:
    return float(np.clip(covariance / variance, 0, 1)) if variance else 0.0
