"""All that can be settled about an episode before the rate model exists."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.motion.activity import Motion
from demosmith.motion.rate import all_steps, chunk_rates
from demosmith.pace.alignment import Peers, route_of
from demosmith.pace.episodes import Recording
from demosmith.pace.pauses import LARGEST_JUMP, Pause, Reason, cut_pauses, find_pauses, waits
from demosmith.pace.throws import run_ups
from demosmith.pace.warp import AlignedPace, aligned_pace
from demosmith.retiming.clock import Clock
from demosmith.retiming.settings import Method

SETTLING = -1


@dataclass(frozen=True)
class Draft:
    """Per step: its `lengths` and `speeds`, its `durations` once pauses are cut, and the `least` allowed.

    `limiter` is the limited channel that sets `least`, or `SETTLING`. `removed` counts frames by reason.
    The task itself sets the pace of `pinned` steps. Steps are those of the `filled` episode, if it dropped frames.
    """

    index: int
    lengths: Floats
    speeds: Floats
    moving: Mask
    busy: Mask
    durations: Floats
    least: Floats
    limiter: Ints
    aligned: AlignedPace | None
    removed: Counter[Reason]
    kept_pauses: float
    pinned: Mask
    filled: Clock | None

    def source_frames(self, frames: Ints) -> Ints:
        return self.filled.nearest_frames[frames] if self.filled else frames

    @property
    def clock(self) -> Clock:
        """The recorded pace, with the pauses cut."""
        return Clock.from_durations(np.maximum(self.durations, self.least))

    @property
    def distance(self) -> float:
        return float(self.speeds[self.moving].sum())

    @property
    def travelled(self) -> Floats:
        """(N + 1,): the rate's running sum, less the jitter of what is dropped."""
        return np.concatenate([[0.0], np.cumsum(self.lengths * (self.durations > 0))])

    def lengths_on(self, clock: Clock) -> Floats:
        if clock.as_recorded:
            return self.lengths
        return np.diff(np.interp(clock.sampling.edges, np.arange(len(self.lengths) + 1), self.travelled))

    def rates(self, chunk: int) -> tuple[Ints, Floats]:
        """What the rate model learns: the frames that are kept, and the rates of their chunks."""
        clock = self.clock
        return clock.nearest_frames, chunk_rates(self.lengths_on(clock), chunk)


def draft_episode(recording: Recording, index: int, peers: Peers | None) -> Draft:
    """`peers` are needed to warp or to drop pauses."""
    yardstick, settings = recording.yardstick, recording.yardstick.settings
    take = recording.take(index, yardstick.scene.other_columns(yardstick.channels))
    steps = all_steps(take.episode, yardstick.channels)
    motion = yardstick.motions.read(take.episode, steps)
    changing, running = yardstick.scene.changes(yardstick.channels, take.values, motion)
    pinned = running | run_ups(motion)
    busy = motion.busy | changing | pinned
    pauses: list[Pause] = []
    aligned = None
    if peers:
        segments = recording.segments(take)
        route = route_of(motion, peers.points, segments)
        alignment = peers.align(route)
        if settings.drops_pauses:
            pauses = find_pauses(index, replace(motion, busy=busy), route, peers, alignment, waits(motion, segments))
        if settings.method is Method.WARP:
            aligned = aligned_pace(index, motion, route, peers, alignment)

    def jump_shares(skipped: slice) -> Floats:
        jumps = (np.cumsum(part[skipped], axis=0) for part in steps)
        return yardstick.limits.shares(*jumps).max(axis=1) * settings.speed_limit

    durations, jumps = cut_pauses(pauses, motion, jump_shares)
    least, limiter = _least_durations(yardstick.limits.shares(*steps), jumps, motion, settings.speed_limit)
    least *= durations > 0
    removed: Counter[Reason] = Counter()
    for pause in pauses:
        removed[pause.reason] += round(np.sum(1 - np.maximum(durations, least)[pause.steps].clip(max=1)))
    return Draft(
        index=index,
        lengths=motion.lengths,
        speeds=motion.speeds.astype(np.float32),
        moving=motion.moving & (durations > 0),
        busy=busy,
        durations=durations.astype(np.float32),
        least=least,
        limiter=limiter,
        aligned=aligned,
        removed=removed,
        kept_pauses=sum(pause.needed for pause in pauses if pause.reason is Reason.SHARED),
        pinned=pinned,
        filled=take.filled,
    )


def _least_durations(shares: Floats, jumps: Floats, motion: Motion, speed_limit: bool) -> tuple[Floats, Ints]:
    """A step beside a jump leaves room for it, and lasts a frame, so that no new frame holds two jumps."""
    needed = shares.max(axis=1) * speed_limit
    least = np.where(jumps > 0, np.maximum(needed / (1 - np.minimum(jumps, LARGEST_JUMP)), 1), needed)
    least = np.maximum(least, motion.settling)
    return least, np.where(motion.settling, SETTLING, shares.argmax(axis=1)).astype(np.int16)
