"""`warp`: each step takes the time that other episodes take there, or else what the rate model predicts."""

from collections.abc import Mapping, Sequence

import numpy as np

from demosmith.arrays import Floats
from demosmith.numerics.series import smoothed
from demosmith.pace.draft import Draft, DraftSummary
from demosmith.pace.methods.base import MAX_STRETCH, ClockMethod, Parameters
from demosmith.pace.peer_pace import PACE_SECONDS
from demosmith.pace.rate_model.model import Prediction

# Below this share of unaligned motion, the rate model matters so little that the pose serves.
WORTH_ENCODING = 0.25
# Within an episode, the rate model's error is mostly the movement's own shape. This share of it is the operator's.
OPERATORS_SHARE = 0.4


class Warp(ClockMethod):
    drops_pauses_by_default = True
    needs_peer_pace = True
    needs_rate_model = True

    def needs_pictures(self, unaligned: float) -> bool:
        return unaligned > (0 if self.settings.inputs else WORTH_ENCODING)

    def fit(self, tasks: Mapping[str, Sequence[DraftSummary]]) -> dict[str, Parameters]:
        return {task: _fit_task(episodes) for task, episodes in tasks.items()}

    def durations(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> Floats:
        """stretch = (aligned · balance · distance^−exponent)^trust · predicted^(1 − trust)"""
        assert draft.peer_pace
        assert prediction
        trust = draft.peer_pace.trust
        aligned = draft.peer_pace.stretch * (parameters["balance"] * draft.distance ** -parameters["exponent"])
        predicted = _predicted_stretch(draft, prediction, self.settings.chunk_at(draft.fps))
        stretch = np.clip(aligned**trust * predicted ** (1 - trust), 1 / MAX_STRETCH, MAX_STRETCH)
        return np.where(draft.moving, stretch / self.settings.pace, draft.durations)


def _fit_task(episodes: Sequence[DraftSummary]) -> Parameters:
    """The balance keeps the task's total time in motion."""
    distances, moving_steps, _, trust, stretch = np.array([episode[:-1] for episode in episodes]).T
    exponent = _speed_exponent(distances, distances / moving_steps)
    typical = float(np.exp(np.log(distances).mean()))
    factors = (distances / typical) ** -exponent
    return {"exponent": exponent, "balance": float((1 + trust.sum()) / (1 + factors @ stretch) * typical**exponent)}


def _speed_exponent(distances: Floats, speeds: Floats) -> float:
    """People make larger movements faster: speed ∝ distance^exponent. That much of the speed is left to the episode.

    At 0 they keep their speed, and at 1 their duration. The fit is lowered by its standard error, against chance.
    """
    if np.log(distances).std() < 0.01:
        return 0.0
    (slope, _), covariance = np.polyfit(np.log(distances), np.log(speeds), 1, cov=True)
    return float(np.clip(slope - np.sqrt(covariance[0, 0]), 0, 1))


def _predicted_stretch(draft: Draft, prediction: Prediction, chunk: int) -> Floats:
    """Recorded ÷ predicted rate: in full for the whole episode, and in part for each step."""
    frames, rates = draft.rates(chunk)
    floor = 0.05 * max(float(rates.mean()), 1e-12)
    recorded = smoothed(rates, PACE_SECONDS * draft.fps) + floor
    typical = smoothed(prediction.shrunk(frames, chunk), PACE_SECONDS * draft.fps) + floor
    local = (recorded / typical) ** OPERATORS_SHARE
    stretch = local / local.mean() * recorded.mean() / typical.mean()
    # A chunk's rate describes its middle.
    return np.interp(draft.clock.times - chunk / 2, np.arange(len(stretch)), stretch)


METHOD = Warp
