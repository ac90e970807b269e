"""One episode beside the baseline, with the figures that several checks need. Each is worked out once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.baseline import Baseline, VectorRanges
from demosmith.corpus import Episode


@dataclass(frozen=True)
class Series:
    """(N, D) `values`. Each figure has one entry a channel."""

    values: Floats

    @cached_property
    def low(self) -> Floats:
        return self.values.min(axis=0)

    @cached_property
    def high(self) -> Floats:
        return self.values.max(axis=0)

    @cached_property
    def span(self) -> Floats:
        return self.high - self.low

    @cached_property
    def step_sizes(self) -> Floats:
        """(N − 1, D)."""
        return np.abs(self.values[1:] - self.values[:-1])

    @cached_property
    def largest_step(self) -> Floats:
        return self.step_sizes.max(axis=0)


class EpisodeSignals:
    """`commanded` and `measured` are the baseline's joints, each command beside the reading that it leads to."""

    def __init__(self, episode: Episode, baseline: Baseline) -> None:
        self.episode = episode
        self.baseline = baseline
        self.action = Series(episode.actions)
        self.state = Series(episode.states)
        self.commanded, self.measured = map(Series, baseline.joints.aligned(episode))

    @property
    def vectors(self) -> list[tuple[VectorRanges, Series]]:
        return [(self.baseline.action, self.action), (self.baseline.state, self.state)]
