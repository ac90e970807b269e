"""How far the robot travels in each step, and whether a hand works, once the noise of its device is taken out."""

import math

import numpy as np

from demosmith.arrays import Floats, Mask, dots, norms
from demosmith.motion.activity import BUSY_SPEED, ERRATIC, JITTERY, STILL, Motion, OtherPart, creeps
from demosmith.motion.rate import typical_speed
from demosmith.numerics.order import median
from demosmith.numerics.series import padded, running_sum

# A step may be this many times as long as the noise's median, and lead nowhere.
NOISE_IN_MOTION = 2.0
NOISE_AT_REST = 4.0
# From this share of its typical speed on, a hand works in earnest.
FULL_EFFORT = 0.5
# A stop is at an end of its episode if less travel than this lies beyond it: in seconds, and as a share of all.
END_SECONDS = 0.3
END_SHARE = 0.03


def travel_of(motion: Motion, lag: float) -> Floats:
    """(N,), in typical steps, and 0 where nothing travels. Each step is judged alone, so no stop is too short.

    It is the longer of the commanded step and of the measured one `lag` frames later. So an arm that glides
    through commands which come in jumps keeps its time.
    """
    lengths = motion.distances
    typical = typical_speed(lengths)
    noise = _noise(motion.steps, lengths, JITTERY * typical, motion.still)
    in_motion = min(max(NOISE_IN_MOTION * noise, STILL * typical), JITTERY * typical)
    travel = lengths * (lengths > np.where(motion.still, max(NOISE_AT_REST * noise, JITTERY * typical), in_motion))
    travel = np.where(motion.creeping, motion.speeds, travel)
    for part in motion.other_parts:
        if not part.is_hand:
            own = _above_noise(part, motion, BUSY_SPEED) * (typical / motion.median_speed)
            lags = {math.floor(lag), math.ceil(lag)} if part.measured else {0}
            travel = min((np.maximum(travel, _earlier(own, frames)) for frames in lags), key=np.add.reduce)
    return travel


def hand_effort(motion: Motion) -> Floats:
    """(N,): 0 where no hand is told to move or is on its way, up to 1. A command shows a frame later at the soonest."""
    effort = 1.0 * motion.settling
    for part in motion.other_parts:
        if not part.is_hand:
            continue
        if part.measured:  # fingers creep for long after they have closed
            speeds = _earlier(_above_noise(part, motion, JITTERY), 1)
        else:
            creeping = creeps(running_sum(part.steps), 1, motion.fps)
            speeds = np.maximum(_above_noise(part, motion, BUSY_SPEED), BUSY_SPEED * creeping)
        effort = np.maximum(effort, speeds / FULL_EFFORT)
    return np.minimum(effort, 1)


def ends_of(motion: Motion, hand: Mask) -> tuple[Mask, Mask]:
    """The steps before the operator has really begun, and those after they have all but finished."""
    progress = motion.speeds * motion.moving + hand
    done = progress.cumsum()
    margin = min(END_SECONDS * motion.fps * done[-1] / max(np.count_nonzero(progress), 1), END_SHARE * done[-1])
    return done <= margin, done > done[-1] - margin


def _above_noise(part: OtherPart, motion: Motion, slowest: float) -> Floats:
    """The steps' lengths, or 0. They are scaled so that motion in bursts counts as much as a glide at its net speed."""
    if not part.moves.any():
        return np.zeros(len(motion))
    lengths = norms(part.steps)
    burstiness = max(typical_speed(lengths) / typical_speed(part.speeds), 1)
    largest = JITTERY * burstiness
    noise = _noise(part.steps, lengths, largest, motion.still)
    return lengths / burstiness * (part.moves & (lengths > min(max(NOISE_IN_MOTION * noise, slowest), largest)))


def _noise(steps: Floats, lengths: Floats, largest: float, still: Mask) -> float:
    """The median of the short steps if they are erratic, as between keys, and otherwise of the steps at rest."""
    short = lengths < largest
    pairs = short[:-1] & short[1:]
    is_erratic = dots(steps[:-1], steps[1:]) @ pairs < ERRATIC * (lengths[:-1] ** 2 @ pairs)
    sample = lengths[short | still if is_erratic else still]
    return median(sample) if len(sample) else 0.0


def _earlier(values: Floats, frames: int) -> Floats:
    return padded(values, 0, frames)[frames:]
