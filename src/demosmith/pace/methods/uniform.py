"""`uniform`: one speed everywhere, the corpus's mean."""

from collections.abc import Mapping, Sequence

import numpy as np

from demosmith.arrays import Floats
from demosmith.pace.draft import Draft, DraftSummary
from demosmith.pace.methods.base import ClockMethod, Parameters
from demosmith.pace.rate_model.model import Prediction

# A step keeps this much time, since only dropped pauses may jump.
MIN_DURATION = 1e-3


class Uniform(ClockMethod):
    def fit(self, tasks: Mapping[str, Sequence[DraftSummary]]) -> dict[str, Parameters]:
        episodes = [summary for summaries in tasks.values() for summary in summaries]
        speed = sum(episode.distance for episode in episodes) / sum(episode.moving_steps for episode in episodes)
        return {task: {"speed": speed} for task in tasks}

    def durations(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> Floats:
        free = (draft.durations > 0) & (draft.moving | ~draft.busy)
        even = np.maximum(draft.speeds / parameters["speed"] / self.settings.pace, MIN_DURATION)
        return np.where(free, even, draft.durations)


METHOD = Uniform
