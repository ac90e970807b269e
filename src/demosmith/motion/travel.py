"""How far the robot travels in each step, and whether a hand works, once the noise of its device is taken out."""

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.motion.activity import BUSY_SPEED, JITTERY, STILL, Motion, OtherPart

# Noise is the median step while the arm is still. A step may be this many times as long and lead nowhere.
NOISE_IN_MOTION = 2.0
NOISE_AT_REST = 4.0


def travel_of(motion: Motion, lag: float) -> Floats:
    """(N,), in typical steps, and 0 where nothing travels. Each step is judged alone, so no stop is too short.

    It is the longest of the commanded step and of the measured one `lag` frames later. So an arm that glides
    through commands which come in jumps keeps its time.
    """
    lengths = np.linalg.norm(motion.steps, axis=1)
    noise = _noise(lengths, motion)
    slowest, jittery = STILL * motion.median_speed, JITTERY * motion.median_speed
    in_motion = np.clip(NOISE_IN_MOTION * noise, slowest, jittery)
    travel = lengths * (lengths > np.where(motion.still, max(NOISE_AT_REST * noise, jittery), in_motion))
    for part in motion.other_parts:
        if not part.is_hand:
            travel = np.maximum(travel, _lengths(part, motion, round(lag)))
    return travel


def hand_work(motion: Motion) -> Mask:
    """The steps in which a hand is told to move, or is on its way. A command shows a frame later at the soonest."""
    return np.any(
        [motion.settling, *(_lengths(part, motion, 1) > 0 for part in motion.other_parts if part.is_hand)], axis=0
    )


def _lengths(part: OtherPart, motion: Motion, lag: int) -> Floats:
    lengths = np.linalg.norm(part.steps, axis=1)
    threshold = np.clip(NOISE_IN_MOTION * _noise(lengths, motion), BUSY_SPEED, JITTERY)
    if part.is_hand and part.measured:
        threshold = JITTERY  # fingers creep for long after they have closed
    shift = lag * part.measured
    return np.pad(lengths * (part.moves & (lengths > threshold)), (0, shift))[shift:]


def _noise(lengths: Floats, motion: Motion) -> float:
    return float(np.median(lengths[motion.still])) if motion.still.any() else 0.0
