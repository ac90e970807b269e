"""Time only for a reason: the robot travels, a hand works, or the scene changes or is waited for. All else goes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.compat import StrEnum
from demosmith.numerics.series import padded

FINAL_HOLD = 0.5  # seconds
# What drifts during a stop is measured over this many seconds, and given its time in parts of a frame.
DRIFT_SECONDS = 0.5
DRIFT_PART = 0.25


class Pause(StrEnum):
    OPENING = "opening"
    HESITATION = "hesitation"
    ENDING = "ending"


@dataclass(frozen=True)
class Reasons:
    """Why each step takes time. `travel` is in typical steps, and `wait` is the share of the step that is needed."""

    fps: float
    travel: Floats
    hand: Mask
    scene: Mask
    wait: Floats
    opening: Mask
    ending: Mask

    @property
    def places(self) -> dict[Pause, Mask]:
        """Which steps lie in the episode's opening, in its ending, and between them."""
        return {Pause.OPENING: self.opening, Pause.HESITATION: ~self.opening & ~self.ending, Pause.ENDING: self.ending}

    @cached_property
    def durations(self) -> Floats:
        """1 for a step with a reason, and 0 for one without. A short hold at the end teaches a policy to stop."""
        durations = np.where((self.travel > 0) | self.hand | self.scene, 1.0, self.wait)
        durations[-1] = 1
        durations[np.flatnonzero(self.ending & (durations == 0))[-math.ceil(FINAL_HOLD * self.fps) :]] = 1
        return durations


def drift_blocks(dropped: Mask, fps: float) -> Ints:
    """The first step of each block. A block is a stretch of kept steps, or a short stretch of dropped ones."""
    steps = np.arange(len(dropped))
    changes = ~padded(dropped[1:] == dropped[:-1], 1, 0)
    since_change = steps - np.maximum.accumulate(steps * changes)
    return np.flatnonzero(changes | (dropped & (since_change % max(round(DRIFT_SECONDS * fps), 1) == 0)))


def drift_durations(dropped: Mask, blocks: Ints, needs: Floats, lengths: Floats) -> Floats:
    """Keep a dropped step now and then, so that no drift becomes a jump.

    Each block `needs` so many frames, which go to its steps by their `lengths`.
    """
    sizes = sizes_of(blocks, len(dropped))
    owed = np.cumsum(np.repeat(needs / (np.add.reduceat(lengths, blocks) + 1e-12), sizes) * lengths * dropped)
    owed -= np.maximum.accumulate(owed * ~dropped)
    parts = padded(np.floor(owed / DRIFT_PART), 1, 0)
    return np.maximum(parts[1:] - parts[:-1], 0) * DRIFT_PART


def sizes_of(starts: Ints, count: int) -> Ints:
    """The steps in each block, if there are `count` in all."""
    return np.concatenate([starts[1:], [count]]) - starts
