"""What debiasing did to one episode, in a few numbers that add up over a corpus."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.motion.rate import chunk_rates
from demosmith.numerics.series import runs
from demosmith.pace.draft import Draft
from demosmith.pace.pauses import Pause
from demosmith.pace.rate_model.model import Prediction
from demosmith.retiming.timing import Timing

CURVE_POINTS = 80
RATE_SAMPLES = 40


@dataclass(frozen=True)
class PlotData:
    """An episode in enough detail to draw. Times are in frames, and stretches are (start, stop).

    `curve` has the columns old time, new time and share of the path; `rates` has before, after and predicted.
    """

    curve: Floats
    rates: Floats
    dropped: list[tuple[int, int]]
    needed: list[tuple[int, int]]
    held: list[tuple[int, int]]


@dataclass(frozen=True)
class Outcome:
    """`sums` are totals over the episode's frames; `lengths` and `limiters` count frames by L and by channel."""

    index: int
    frames: int
    new_frames: int
    sums: Mapping[str, float]
    lengths: Counter[int]
    limiters: Counter[int]
    plot: PlotData | None

    @property
    def removed(self) -> dict[str, int]:
        """The frames that went, by cause. `travel` is what another pace saved, and is negative if it is slower."""
        pauses = {pause.value: round(self.sums[f"removed_{pause}"]) for pause in Pause}
        return pauses | {"travel": self.frames - self.new_frames - sum(pauses.values())}

    @property
    def kept(self) -> dict[str, int]:
        """The frames in which the robot does not travel and which stay, by reason."""
        return {reason: round(self.sums[f"kept_{reason}"]) for reason in ("hand", "scene", "wait")}

    def to_dict(self) -> dict[str, object]:
        return {"frames": self.frames, "new_frames": self.new_frames, "removed": self.removed, "kept": self.kept}


def outcome_of(
    draft: Draft,
    timing: Timing,
    held: Mask,
    prediction: Prediction | None,
    pace: float,
    plotted: bool,
    new_frames: int,
) -> Outcome:
    clock = timing.episode_clock
    reasons = draft.reasons
    cut = np.maximum(1 - draft.clock.durations, 0)
    at_rest = (reasons.travel == 0) * draft.durations
    sums = {
        "moving": np.count_nonzero(draft.moving),
        "idle": np.count_nonzero(reasons.durations == 0),
        "held": np.count_nonzero(held),
        "pinned": np.count_nonzero(draft.pinned),
        "kept_hand": at_rest @ reasons.hand,
        "kept_scene": at_rest @ (reasons.scene & ~reasons.hand),
        "kept_wait": at_rest @ ((reasons.wait > 0) & ~reasons.scene & ~reasons.hand),
        "fallback": (1 - draft.peer_pace.trust) @ draft.moving if draft.peer_pace else 0,
        **{f"removed_{pause}": cut @ steps for pause, steps in reasons.places.items()},
    }
    rates: Floats = np.empty((0, 3))
    if prediction:
        rates, errors = _rates(draft, timing, prediction, pace)
        sums |= errors
    plot = None
    if plotted:
        points = np.unique(np.linspace(0, len(held) - 1, CURVE_POINTS).astype(int))
        progress = np.cumsum(draft.speeds) - draft.speeds
        plot = PlotData(
            curve=np.column_stack([points, clock.times[points], progress[points] / max(progress[-1], 1e-12)]),
            rates=rates[:: len(rates) // RATE_SAMPLES + 1],
            dropped=_stretches(draft.durations < 0.5),
            needed=_stretches((at_rest > 0) & (reasons.scene | (reasons.wait > 0))),
            held=_stretches(held),
        )
    return Outcome(
        index=draft.index,
        frames=len(held),
        new_frames=new_frames,
        sums={name: float(value) for name, value in sums.items()},
        lengths=Counter([] if timing.lengths is None else timing.lengths[timing.clock.nearest_frames].tolist()),
        limiters=Counter(_limiters(draft, timing, held)),
        plot=plot,
    )


def _rates(draft: Draft, timing: Timing, prediction: Prediction, pace: float) -> tuple[Floats, dict[str, float]]:
    """Each kept frame's rate before, after and as predicted; and the sums that score the prediction."""
    frames, rates = draft.rates(timing.chunk)
    predicted = prediction.rates[frames].astype(np.float64)
    before = chunk_rates(draft.step_lengths, timing.chunk)[frames]
    after = _rates_after(draft, timing)[frames]
    predictions = {"model": prediction.rates, **prediction.baselines}
    return np.column_stack([before, after, predicted]), {
        "samples": len(frames),
        "rate": rates.sum(),
        "rate_squared": rates @ rates,
        "before": np.sum((before - predicted) ** 2),
        "after": np.sum((after / pace - predicted) ** 2),
        **{f"error_{name}": np.sum((rates - values[frames]) ** 2) for name, values in predictions.items()},
    }


def _rates_after(draft: Draft, timing: Timing) -> Floats:
    ends = timing.clock.moments(timing.clock.times + (timing.chunk if timing.lengths is None else timing.lengths))
    travelled = draft.travelled
    return np.interp(ends, np.arange(len(travelled)), travelled) - travelled[:-1]


def _limiters(draft: Draft, timing: Timing, held: Mask) -> list[int]:
    """A chunk is held back by the most hurried step in it, which need not be its first."""
    frames = np.flatnonzero(held)
    if timing.lengths is not None and len(frames):
        ahead = np.minimum(frames[:, None] + np.arange(timing.lengths.max() + 1), len(held) - 1)
        frames = ahead[np.arange(len(frames)), draft.min_durations[ahead].argmax(axis=1)]
    return draft.limiter[frames].tolist()


def _stretches(mask: Mask) -> list[tuple[int, int]]:
    return [(run.start, run.stop) for run in runs(mask)]
