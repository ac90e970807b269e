"""The retiming methods. Each turns a draft and the predicted rates into an episode's timing."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from demosmith.arrays import Floats, Mask
from demosmith.pace.draft import Draft
from demosmith.pace.lengths import best_lengths, longest_allowed
from demosmith.pace.targets import Target
from demosmith.pace.warp import blended, filled, predicted_stretch
from demosmith.retiming.clock import Clock
from demosmith.retiming.settings import Method, Settings
from demosmith.retiming.timing import Timing

# Even under one uniform rate, a step keeps this much time, since only cut pauses may jump.
BRIEFEST = 1e-3


def retime(draft: Draft, predicted: Floats, target: Target, settings: Settings, fps: float) -> tuple[Timing, Mask]:
    """The timing, and the frames at which a speed limit held it back."""
    chunk = settings.chunk_at(fps)
    if settings.method is Method.PAPER:
        return _by_chunk(draft, predicted, settings, chunk)
    durations = draft.durations.astype(np.float64)
    match settings.method:
        case Method.WARP:
            stretch = _warp(draft, predicted, target, chunk, fps)
            durations = np.where(draft.moving, stretch / settings.pace, durations)
        case Method.UNIFORM:
            free = (durations > 0) & (draft.moving | ~draft.busy)
            durations = np.where(free, np.maximum(draft.speeds / target.speed / settings.pace, BRIEFEST), durations)
        case Method.EQUAL_DURATION:
            free = (draft.moving | ~draft.busy) & ~draft.pinned
            durations[:-1] = filled(
                durations[:-1], draft.least[:-1], free[:-1], round(target.duration / settings.pace) - 1
            )
        case Method.NONE:
            durations = np.where(draft.moving, 1 / settings.pace, durations)
    durations[draft.pinned] = 1
    held = draft.moving & (draft.least > durations + 1e-6)
    return Timing(Clock.from_durations(np.maximum(durations, draft.least)), chunk), held


def _warp(draft: Draft, predicted: Floats, target: Target, chunk: int, fps: float) -> Floats:
    assert draft.aligned
    frames, rates = draft.rates(chunk)
    fallback = predicted_stretch(rates, target.tempered(predicted[frames], chunk), draft.clock.times, chunk, fps)
    return blended(draft.aligned.stretch * target.factor, fallback, draft.aligned.trust)


def _by_chunk(draft: Draft, predicted: Floats, settings: Settings, chunk: int) -> tuple[Timing, Mask]:
    clock = draft.clock
    shortest, longest = settings.length_range(chunk)
    step_lengths, wanted = (draft.lengths_on(clock), predicted[clock.nearest_frames].astype(np.float64) * settings.pace)
    allowed = longest_allowed(_least_on(clock, draft.least), chunk, longest)
    lengths = best_lengths(step_lengths, wanted, chunk, shortest, allowed)
    held = lengths < best_lengths(step_lengths, wanted, chunk, shortest, longest)
    on_grid = np.rint(clock.times).astype(np.intp)
    return Timing(clock, chunk, lengths[on_grid]), held[on_grid]


def _least_on(clock: Clock, least: Floats) -> Floats:
    """The least duration of each new frame, if it is to be sped up again."""
    if clock.as_recorded:
        return least
    shares = least / np.maximum(clock.durations, 1e-12)
    strictest = np.maximum.reduceat(shares, clock.sampling.moments.astype(np.intp))
    # A chunk may start between two new frames, so its neighbours count too.
    return maximum_filter1d(strictest, 3)
