"""An episode with its pauses dropped and its speed limits known: all that every method starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.motion.rate import chunk_rates
from demosmith.numerics.series import running_sum
from demosmith.pace.pauses import Reasons
from demosmith.pace.peer_pace import PeerPace
from demosmith.retiming.clock import Clock

# In place of a channel's number, where a step must wait for a gripper.
SETTLING = -1
SPEED_SAMPLES = 32


class DraftSummary(NamedTuple):
    """Sums over one episode, small enough to keep for a whole corpus."""

    distance: float
    moving_steps: int
    frames: int  # once pauses are dropped
    trust: float  # in the peers' pace, over the moving steps
    stretch: float  # by the peers' pace, weighted by trust
    travel_speeds: Floats


@dataclass(frozen=True)
class Draft:
    """Each array has a value for each step. If the recorder dropped frames, `gap_clock` has filled them in."""

    index: int
    fps: float
    step_lengths: Floats  # the L1 size of each step, which the action rate adds up
    speeds: Floats
    moving: Mask
    reasons: Reasons
    effort: Floats  # of the hands, from 0 to 1
    clear: Mask  # known to be clear of objects, and of the approach to one
    precise: Mask  # a grasp or a contact, with its approach
    busy: Mask  # a gripper, another part or the scene is changing
    pinned: Mask  # the task itself sets the pace, as in a throw
    durations: Floats  # 1, or less in a pause that is dropped
    min_durations: Floats  # that the speed limits allow
    limiter: Ints  # the limited channel that sets the minimum, or SETTLING
    peer_pace: PeerPace | None
    gap_clock: Clock | None
    strays: bool  # from its path, if the pace of its commands changes

    def source_frames(self, frames: Ints) -> Ints:
        return self.gap_clock.nearest_frames[frames] if self.gap_clock else frames

    @cached_property
    def clock(self) -> Clock:
        """The recorded pace, with the pauses dropped."""
        return Clock.from_durations(np.maximum(self.durations, self.min_durations))

    @property
    def distance(self) -> float:
        return float(self.speeds[self.moving].sum())

    @property
    def travelled(self) -> Floats:
        """(N + 1,): the rate's running sum, less the jitter of what is dropped."""
        return running_sum(self.step_lengths * (self.durations > 0))

    def lengths_on(self, clock: Clock) -> Floats:
        if clock.as_recorded:
            return self.step_lengths
        return np.diff(np.interp(clock.sampling.edges, np.arange(len(self.step_lengths) + 1), self.travelled))

    def rates(self, chunk: int) -> tuple[Ints, Floats]:
        """What the rate model learns: the frames that are kept, and the rates of their chunks."""
        clock = self.clock
        return clock.nearest_frames, chunk_rates(self.lengths_on(clock), chunk)

    def summary(self) -> DraftSummary:
        trust = stretch = np.zeros(0, np.float32)
        if self.peer_pace:
            trust = self.peer_pace.trust[self.moving]
            stretch = self.peer_pace.stretch[self.moving]
        sums = float(trust.sum()), float(trust @ stretch)
        return DraftSummary(self.distance, int(self.moving.sum()), len(self.clock), *sums, self.travel_speeds)

    @cached_property
    def travel_speeds(self) -> Floats:
        """The speeds at equal distances along the path, sorted. Their median is the episode's typical speed."""
        ordered = np.sort(self.reasons.travel)
        covered = ordered.cumsum()
        return ordered[covered.searchsorted(ordered.sum() * (np.arange(SPEED_SAMPLES) + 0.5) / SPEED_SAMPLES)]
