"""`equal-duration`: every episode lasts as long as its task's mean."""

from collections.abc import Mapping, Sequence

import numpy as np

from demosmith.arrays import Floats
from demosmith.pace.draft import Draft, DraftSummary
from demosmith.pace.methods.base import ClockMethod, Parameters
from demosmith.pace.rate_model.model import Prediction


class EqualDuration(ClockMethod):
    def fit(self, tasks: Mapping[str, Sequence[DraftSummary]]) -> dict[str, Parameters]:
        return {task: {"duration": float(np.mean([e.frames for e in episodes]))} for task, episodes in tasks.items()}

    def durations(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> Floats:
        """The free steps are scaled alike. The factor is found by bisection, since speed limits bend the total."""
        durations = draft.durations.astype(np.float64)
        free = (draft.moving | ~draft.busy) & ~draft.pinned
        free[-1] = False  # the last frame lasts one frame on any clock
        wanted = round(parameters["duration"] / self.settings.pace) - 1
        low = 1e-3
        high = 1e3
        for _ in range(50):
            factor = np.sqrt(low * high)
            total = np.maximum(np.where(free, durations * factor, durations), draft.min_durations)[:-1].sum()
            low, high = (factor, high) if total < wanted else (low, factor)
        return np.where(free, durations * low, durations)


METHOD = EqualDuration
