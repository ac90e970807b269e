"""An episode's new clock, and where the frames of a chunk fall on it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.compat import Self
from demosmith.corpus import Corpus
from demosmith.numerics.series import running_sum
from demosmith.retiming.tracks import ON_FRAME, Sampling

# The duration of a step that takes no time, but in which the robot still arrives, so that it may be observed.
INSTANT = 2.0**-30


@dataclass(frozen=True)
class Clock:
    """`times[t]` is the new time of source frame t, in new frames.

    It starts at 0, never falls, and ends on a whole number. Frame t is dropped if frame t + 1 has the
    same time. The last frame lasts one new frame. `lag` is how far the robot trails its commands, in source
    frames and in new ones. Where the recorder dropped frames, `spans` says how many each source frame lasted.
    """

    times: Floats
    lag: tuple[float, float] = (0.0, 0.0)
    spans: Floats | None = None

    @classmethod
    def recorded(cls, frames: int, spans: Floats | None = None) -> Self:
        """The pace as it really was, with a new frame for each one that the recorder dropped."""
        return cls.from_durations(np.ones(frames) if spans is None else spans, spans=spans)

    @classmethod
    def from_durations(
        cls, durations: Floats, lag: tuple[float, float] = (0.0, 0.0), spans: Floats | None = None
    ) -> Self:
        """From the new duration of each frame. The last step that is kept stretches to a whole frame."""
        times = running_sum(durations[:-1])
        times[times == times[-1]] = math.ceil(times[-1] - ON_FRAME)
        return cls(np.minimum(times, times[-1]) + 0.0, lag, spans)  # + 0.0 turns −0.0 into 0.0

    def __len__(self) -> int:
        """The number of new frames."""
        return round(self.times.item(-1)) + 1

    @cached_property
    def durations(self) -> Floats:
        return np.concatenate([self.times[1:] - self.times[:-1], [1]])

    def scaled(self, factor: float) -> Self:
        lag = self.lag[0], self.lag[1] * factor
        return self if factor == 1 else self.from_durations(self.durations * factor, lag, self.spans)

    @cached_property
    def as_recorded(self) -> bool:
        return self.spans is None and bool((self.durations == 1).all())

    @property
    def trims(self) -> bool:
        return False

    def within(self, kept: range, frames: int) -> "Clock":
        """For annotations, which count all the recorded `frames` though this clock is only of those `kept`."""
        ends = kept.start, frames - kept.stop
        spans = None if self.spans is None else np.pad(self.spans, ends, constant_values=1)
        return _TrimmedClock(np.pad(self.times, ends, constant_values=(0, len(self))), self.lag, spans, len(self))

    def new_frames(self, frames: Ints) -> Ints:
        """The new number of each source frame. The end of the episode, N, stays its end."""
        return np.rint(np.append(self.times, len(self))[np.clip(frames, 0, len(self.times))]).astype(np.int64)

    @property
    def recorded_length(self) -> float:
        """How long the recording lasted, in frames."""
        return float(self._spans.sum())

    def frames_at(self, recorded_times: Floats) -> Ints:
        """The source frame at each time of the recording, in frames."""
        starts = np.concatenate([[0], np.cumsum(self._spans)])
        return np.rint(np.interp(recorded_times, starts, np.arange(len(starts)))).astype(np.int64)

    def moments(self, times: Floats) -> Floats:
        """The source time at each new time, at most N. Where frames are dropped, it is the time after them."""
        frames = self.times[1:].searchsorted(times + ON_FRAME / 100, "right")
        shares = (times - self.times.take(frames)) / np.maximum(self.durations.take(frames), 1e-12)
        return np.minimum(np.maximum(shares, 0.0), 1.0) + frames

    @cached_property
    def sampling(self) -> Sampling:
        """The whole episode. It starts at the first source frame, so that relative actions keep their sum."""
        edges = self.moments(np.arange(len(self) + 1.0))
        edges[0] = 0
        return Sampling(edges[:-1], edges)

    @cached_property
    def observed(self) -> Floats:
        """The source time of each new frame's observation.

        A robot is where it was told to be `lag` frames ago, at any pace. So the observation at new time k is
        the one that followed, by that lag, the command which is now given at k − lag.
        """
        moments = self.sampling.moments
        (lag, new_lag) = self.lag
        if not lag or self.as_recorded:
            return moments
        frames = np.arange(len(self))
        kept = self._kept(moments)
        earlier = np.interp(frames - new_lag, [-new_lag, *frames], [-lag, *kept])
        # The shift fades at the very end, so that the last observation stays the last.
        shift = (earlier + lag - kept) * np.minimum(frames[::-1] / new_lag, 1)
        steps = np.flatnonzero(self.durations > 0)
        starts = self._kept(steps)
        places = np.maximum.accumulate(np.clip(kept + shift, 0, starts[-1]))
        within = np.searchsorted(starts, places + ON_FRAME, side="right") - 1
        observed = steps[within] + np.maximum(places - starts[within], 0) / self._spans[steps[within]]
        return np.where(frames == 0, 0, observed)

    def paces(self, moments: Floats) -> Floats:
        """How many source frames pass per new frame at these `moments`, not counting dropped ones."""
        return np.diff(self._kept(np.append(moments, len(self.times)), longer_than=100 * INSTANT))

    @cached_property
    def nearest_frames(self) -> Ints:
        """The source frame that stands for each new one, in observations that cannot be blended."""
        return np.minimum(np.floor(self.observed + 0.5).astype(np.int64), len(self.times) - 1)

    @cached_property
    def reached_frames(self) -> Ints:
        """The last source frame that each new one has reached, for commands that cannot be blended."""
        return np.minimum((self.sampling.moments + ON_FRAME).astype(np.int64), len(self.times) - 1)

    @cached_property
    def _spans(self) -> Floats:
        return np.ones(len(self.times)) if self.spans is None else self.spans.astype(np.float64)

    def _kept(self, moments: Floats | Ints, longer_than: float = 0) -> Floats:
        """Source times, counted in the recorded time that is kept."""
        kept = np.cumsum(self._spans * (self.durations > longer_than))
        return np.interp(moments, np.arange(len(self.times) + 1), np.concatenate([[0], kept]))


@dataclass(frozen=True)
class _TrimmedClock(Clock):
    """Frames after the last that is kept fall on the episode's end."""

    length: int = 0

    @property
    def trims(self) -> bool:
        return True

    def __len__(self) -> int:
        return self.length


def annotation_clock(corpus: Corpus, index: int, clock: Clock | None) -> Clock | None:
    """What takes a dataset's annotations of one episode through its trim, and then through the `clock`."""
    if (kept := corpus.edits.trim.get(index)) is None:
        return clock
    return (clock or Clock.recorded(len(kept))).within(kept, corpus.recorded.lengths[index])


def chunk_sampling(starts: Floats, lengths: Floats | Ints, size: int) -> Sampling:
    """Resample frames [start, start + L) to `size`, for one start or for (F,).

    Absolute values keep their first and last frame, and relative ones their sum.
    """
    steps = np.arange(size + 1.0)
    moments = np.multiply.outer(steps[:-1], (lengths - 1) / max(size - 1, 1)) + starts
    return Sampling(moments.T, (np.multiply.outer(steps, lengths / size) + starts).T)


def padding(sampling: Sampling, frames: int) -> Mask:
    """Which frames of a chunk come after the episode's last action has been given."""
    ended = sampling.edges[..., :-1] >= frames - ON_FRAME
    ended[..., 1:] &= sampling.moments[..., :-1] >= frames - 1 - ON_FRAME
    return ended
