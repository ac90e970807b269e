"""Commands that go on where the joint cannot."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from demosmith.auditing.check import Check, Fault, Occurrence
from demosmith.auditing.remedies import Remedy
from demosmith.auditing.signals import EpisodeSignals
from demosmith.motion.channels import Part
from demosmith.numerics.series import runs

PAST_STOP = Fault(
    "past-stop",
    "warning",
    "A joint is commanded past its stop, which a policy will learn to push against",
    Remedy("Calibrate the leader and the follower to the same range, or clip the commands."),
    explains=("stuck-sensor", "out-of-step"),
)
# Shares of the widest span in the joint's unit: how far the command passes, and how still the reading is.
OVERSHOOT = 0.05
AT_STOP = 0.02
# Below the first share, the command must also pass by this many times the joint's usual error.
SURE = 0.1
BEYOND_ERROR = 5.0
SHORTEST = 0.15  # seconds


class StopCheck(Check):
    faults = (PAST_STOP,)

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        """A stop is where the reading stays at the furthest that it gets in any episode."""
        baseline = signals.baseline
        joints = baseline.joints
        commanded, measured = signals.commanded.values, signals.measured.values
        least = np.maximum(OVERSHOOT * joints.scales, np.minimum(BEYOND_ERROR * joints.errors, SURE * joints.scales))
        moves = signals.measured.span > 2 * OVERSHOOT * joints.scales
        for sign, end in ((1, attrgetter("high")), (-1, attrgetter("low"))):
            stops = np.maximum(sign * end(baseline.state)[joints.readings], sign * end(signals.measured))
            passing = sign * (end(signals.commanded) + joints.offsets) > stops + least
            for at in (passing & moves).nonzero()[0].tolist():
                beyond = sign * (commanded[:, at] + joints.offsets[at]) - stops[at]
                held = (sign * measured[:, at] > stops[at] - AT_STOP * joints.scales[at]) & (beyond > 0)
                found = [
                    range(run.start, run.stop)
                    for run in runs(held)
                    if run.stop - run.start >= max(SHORTEST * baseline.fps, 3)
                    and beyond[run].max() > least[at]
                    # A slow joint that turns round is still on its way.
                    and np.ptp(measured[run, at][beyond[run] > least[at] / 2]) < beyond[run].max() / 4
                ]
                column = int(joints.commands[at])
                if found and baseline.action.channels[column].part is not Part.END_EFFECTOR:
                    told = commanded[np.argmax(np.where(held, beyond, 0)), at]
                    text = f"it is told {told:.4g}, and stays at {sign * stops[at]:.4g}, from frame {found[0].start}"
                    name = baseline.action.channels[column].name
                    yield Occurrence(PAST_STOP, text, subject=name, frames=tuple(found), channel=("action", column))
