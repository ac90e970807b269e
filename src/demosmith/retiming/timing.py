"""What a plan holds for one episode, and the chunks that follow from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats, Ints, Mask
from demosmith.retiming.clock import Clock, chunk_sampling, padding
from demosmith.retiming.controller import Solved
from demosmith.retiming.plan_format import FRAME
from demosmith.retiming.tracks import Sampling, Track


@dataclass(frozen=True)
class Timing:
    """A clock and, under the paper's rule, the `lengths` L that a `chunk` covers on it from each frame."""

    clock: Clock
    chunk: int
    lengths: Ints | None = None

    def chunks(self, track: Track, frames: Ints | int, size: int, solved: Solved | None = None) -> tuple[Floats, Mask]:
        """The chunks at source `frames` (F,): actions (F, size, D) and padding (F, size). One frame has no F.

        Padding repeats the last real action, as in LeRobot.
        """
        sampling = self.sampling(frames, size)
        actions = track.commands(sampling)
        if solved:
            on_clock = chunk_sampling(self.clock.times[frames], np.full(np.shape(frames), size), size)
            actions[..., solved.columns] = solved.track.commands(on_clock)
        is_pad = padding(sampling, len(track))
        if np.count_nonzero(is_pad):
            for chunk, pads in zip(actions if is_pad.ndim > 1 else [actions], is_pad.reshape(-1, size), strict=True):
                if pads[-1]:
                    chunk[pads.argmax() :] = chunk[pads.argmax() - 1]
        return actions, is_pad

    def sampling(self, frames: Ints | int, size: int) -> Sampling:
        lengths = np.full(np.shape(frames), size) if self.lengths is None else self.lengths[frames]
        new = chunk_sampling(self.clock.times[frames], lengths, size)
        if self.clock.as_recorded:
            return new
        both = self.clock.moments(np.concatenate([new.moments, new.edges], axis=-1))
        return Sampling(both[..., :size], both[..., size:])

    @cached_property
    def episode_clock(self) -> Clock:
        """One clock for the whole episode. Each step takes the mean pace of the chunks that cover it."""
        if self.lengths is None:
            return self.clock
        lengths = self.lengths[np.rint(self.clock.sampling.moments).astype(np.intp)].astype(np.int64)
        starts = np.arange(len(lengths))

        def covering(weights: Floats) -> Floats:
            ended = np.bincount(np.minimum(starts + lengths, len(lengths)), weights, len(lengths) + 1)
            return np.cumsum(weights - ended[:-1])

        paces = covering(lengths / self.chunk) / covering(np.ones(len(lengths)))
        on_grid = np.minimum(self.clock.times.astype(np.intp), len(paces) - 1)
        return Clock.from_durations(self.clock.durations / paces[on_grid], self.clock.lag, self.clock.spans)


def frame_rows(timing: Timing, predicted: Floats | None, filled: Clock | None) -> NDArray[np.void]:
    """An episode's rows of the plan. If its dropped frames were `filled` in, the timing is of the filled episode."""
    steps = np.arange(len(timing.clock.times))
    moments = filled.times if filled else steps
    frames = np.rint(moments).astype(np.intp)
    rows = np.zeros(len(frames), FRAME)
    rows["time"] = np.interp(moments, steps, timing.clock.times)
    rows["length"] = timing.chunk if timing.lengths is None else timing.lengths[frames]
    rows["predicted"] = np.nan if predicted is None else predicted[frames]
    rows["span"] = filled.spans if filled else 1
    return rows


def timing_of(rows: NDArray[np.void], chunk: int, lag: float, by_chunk: bool) -> Timing:
    """The timing that an episode's rows of the plan hold."""
    has_gaps = "span" in (rows.dtype.names or ()) and (rows["span"] != 1).any()
    clock = Clock(np.array(rows["time"]), (lag, lag), np.array(rows["span"]) if has_gaps else None)
    return Timing(clock, chunk, np.array(rows["length"]) if by_chunk else None)
