"""`floor`: no step is slower than the task's typical one, and no episode as a whole is faster."""

from collections.abc import Mapping, Sequence

import numpy as np

from demosmith.arrays import Floats
from demosmith.motion.task_groups import MIN_EPISODES
from demosmith.numerics.order import median
from demosmith.pace.draft import Draft, DraftSummary
from demosmith.pace.methods.base import MAX_STRETCH, ClockMethod, Parameters
from demosmith.pace.rate_model.model import Prediction

# Clear of objects, the floor is the speed below which this share of the task's path is covered.
FREE_SHARE = 0.9
# A precise step takes this power of --pace.
PRECISE_POWER = 0.25
# An episode that ends in motion ends at its own pace. Otherwise the arm would not arrive before the last frame.
ARRIVAL_SECONDS = 0.4


class Floor(ClockMethod):
    drops_pauses_by_default = True
    needs_peer_pace = True

    def fit(self, tasks: Mapping[str, Sequence[DraftSummary]]) -> dict[str, Parameters]:
        return {task: _fit_task(episodes) for task, episodes in tasks.items()}

    def durations(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> Floats:
        """duration = min(travel ÷ floor, max(1, s)), where s is the episode's speed ÷ the task's.

        While a hand works, or if the robot strays, no more than the episode's own slowness is removed.
        """
        reasons = draft.reasons
        durations = np.ones(len(reasons.travel))
        precision = draft.precise.astype(np.float32)
        if draft.peer_pace:
            floor = np.where(draft.clear, parameters["free"], parameters["typical"]) * draft.peer_pace.briskness
            speed = min(median(draft.travel_speeds) / parameters["typical"], MAX_STRETCH)
            shortest = np.maximum(draft.effort * speed, draft.strays * min(speed, 1))
            durations = np.minimum(np.maximum(reasons.travel / floor, shortest), max(speed, 1))
            precision = np.maximum(precision, draft.peer_pace.agreement)
        pace = self.settings.pace
        durations /= np.minimum(pace, pace ** (1 - (1 - PRECISE_POWER) * precision))
        travels = (reasons.travel > 0) & ~reasons.scene & (reasons.wait == 0)
        travels[-round(ARRIVAL_SECONDS * draft.fps) - 1 :] = False
        return np.where(travels, durations, draft.durations)


def _fit_task(episodes: Sequence[DraftSummary]) -> Parameters:
    if len(episodes) < MIN_EPISODES:
        return {}
    speeds = [episode.travel_speeds for episode in episodes]
    return {"typical": float(np.median(speeds)), "free": float(np.quantile(speeds, FREE_SHARE))}


METHOD = Floor
