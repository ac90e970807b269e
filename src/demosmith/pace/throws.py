"""Find throws. What the hand lets go of in fast motion lands where that speed takes it, so the speed must stay."""

import numpy as np

from demosmith.arrays import Mask
from demosmith.motion.activity import Motion
from demosmith.numerics.order import median
from demosmith.numerics.series import padded, runs

# A release: the hand covers this share of its range within this time.
RELEASE_SHARE = 0.3
RELEASE_SECONDS = 0.2
# The arm is fast at this many times its median speed, and this share of its top speed.
FAST = 1.5
NEAR_TOP = 0.6
# The run-up lasts while the arm has half its speed at the release, within these bounds.
SHORTEST_RUN_UP = 0.5  # seconds
LONGEST_RUN_UP = 1.5  # seconds
FOLLOW_THROUGH = 0.3  # seconds


def run_ups(motion: Motion) -> Mask:
    """The steps from before each release in fast motion until the hand has had time to open."""
    found = np.zeros(len(motion), bool)
    window = max(round(RELEASE_SECONDS * motion.fps), 2)
    if not motion.hands.shape[1] or len(motion) <= window or motion.motionless:
        return found
    speeds = motion.speeds
    fast = max(FAST * median(speeds[motion.moving]), NEAR_TOP * speeds.max())
    turns = np.abs(motion.hands[1:] - motion.hands[:-1]).max(axis=1).astype(np.float32)  # so that equal turns tie
    sudden = np.abs(motion.hands[window:] - motion.hands[:-window]).max(axis=1) >= RELEASE_SHARE
    for run in runs(sudden):
        release = run.start + int(turns[run.start : run.stop + window - 1].argmax())
        if speeds[release] >= fast:
            swing = int(padded(speeds[release::-1] >= speeds[release] / 2, 0, 1).argmin())
            frames = round(min(max(swing, SHORTEST_RUN_UP * motion.fps), LONGEST_RUN_UP * motion.fps))
            found[max(release - frames, 0) : release + 1 + round(FOLLOW_THROUGH * motion.fps)] = True
    return found
