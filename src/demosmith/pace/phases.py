"""Which steps are free travel, and which are precise: grasps, contacts, and places where the episodes agree."""

import numpy as np

from demosmith.arrays import Mask, norms
from demosmith.motion.activity import Motion
from demosmith.numerics.order import quantile
from demosmith.numerics.series import padded, running_max, smoothed

# The approach to a contact or a grasp belongs to it.
APPROACH_SECONDS = 0.5
# A command presses if the arm makes less than this share of its usual response, smoothed over so many seconds.
BLOCKED = 0.25
BLOCKED_SECONDS = 0.15
SLIGHTEST_PRESS = 0.15  # typical steps: less may be the offset of a device at rest
# The usual response is at this quantile, since an arm may press for much of an episode.
UNHINDERED = 0.75


def approaches(mask: Mask, active: Mask, fps: float) -> Mask:
    """The steps of `mask` and the approach to them. Only `active` steps count, so a hesitation shortens no approach."""
    found = mask.copy()
    found[active] = running_max(mask[active], 0, round(APPROACH_SECONDS * fps))
    return found


def contact_changes(touching: Mask, active: Mask) -> Mask:
    """The steps at which an object starts or stops moving. Between them it may be carried, which is free travel."""
    found = np.zeros(len(touching), bool)
    touches = padded(touching[active], 1, 0)
    found[active] = touches[1:] != touches[:-1]
    return found


def presses(motion: Motion, lag: float) -> Mask:
    """Where relative commands go on and the arm does not. Their size is then a force, which any other pace changes."""
    if not motion.readings.size or len(motion) < 2:
        return np.zeros(len(motion), bool)
    # The last step has no reading.
    commanded, measured = (
        norms(smoothed(steps[:-1], BLOCKED_SECONDS * motion.fps)) for steps in (motion.steps, motion.readings)
    )
    measured = np.interp(np.arange(len(measured)) + lag, np.arange(len(measured)), measured)
    pushes = commanded > SLIGHTEST_PRESS
    usual = quantile(measured[pushes] / commanded[pushes], UNHINDERED) if pushes.any() else 0
    blocked = np.append(pushes & (measured < BLOCKED * usual * commanded), False)
    margin = round(2 * BLOCKED_SECONDS * motion.fps)  # smoothing hides its ends
    return running_max(blocked, margin, margin)
