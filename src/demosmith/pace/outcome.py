"""What debiasing did to one episode, in a few numbers that add up over a corpus."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.motion.activity import runs
from demosmith.motion.rate import chunk_rates
from demosmith.pace.draft import Draft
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


def outcome_of(
    draft: Draft,
    timing: Timing,
    held: Mask,
    prediction: Prediction,
    pace: float,
    plotted: bool,
    new_frames: int,
) -> Outcome:
    predictions = {"model": prediction.rates, **prediction.baselines}
    frames, rates = draft.rates(timing.chunk)
    predicted = prediction.rates[frames].astype(np.float64)
    before = chunk_rates(draft.step_lengths, timing.chunk)[frames]
    after = _rates_after(draft, timing)[frames]
    sums = {
        "samples": len(frames),
        "rate": rates.sum(),
        "rate_squared": rates @ rates,
        "before": np.sum((before - predicted) ** 2),
        "after": np.sum((after / pace - predicted) ** 2),
        "moving": draft.moving.sum(),
        "idle": np.sum(~draft.moving & ~draft.busy),
        "held": held.sum(),
        "pinned": draft.pinned.sum(),
        "kept_pauses": draft.kept_pauses,
        "fallback": np.sum((1 - draft.peer_pace.trust) * draft.moving) if draft.peer_pace else 0,
        **{f"error_{name}": np.sum((rates - values[frames]) ** 2) for name, values in predictions.items()},
        **{f"removed_{reason}": count for reason, count in draft.removed.items()},
    }
    clock = timing.episode_clock
    plot = None
    if plotted:
        points = np.unique(np.linspace(0, len(held) - 1, CURVE_POINTS).astype(int))
        progress = np.cumsum(draft.speeds) - draft.speeds
        plot = PlotData(
            curve=np.column_stack([points, clock.times[points], progress[points] / max(progress[-1], 1e-12)]),
            rates=np.column_stack([before, after, predicted])[:: len(frames) // RATE_SAMPLES + 1],
            dropped=_stretches(draft.durations < 0.5),
            held=_stretches(held),
        )
    return Outcome(
        index=draft.index,
        frames=len(held),
        new_frames=new_frames,
        sums={name: float(value) for name, value in sums.items()},
        lengths=Counter([] if timing.lengths is None else timing.lengths[frames].tolist()),
        limiters=Counter(_limiters(draft, timing, held)),
        plot=plot,
    )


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
