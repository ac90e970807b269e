"""Jumps in the numbers that represent a rotation, where the rotation itself is smooth."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.auditing.baseline import Baseline, VectorRanges
from demosmith.auditing.check import Check, Fault, Occurrence
from demosmith.auditing.remedies import Remedy, Step
from demosmith.auditing.signals import EpisodeSignals, Series
from demosmith.motion.channels import Part, Rule, rotation_groups
from demosmith.motion.channels.evidence import Signals
from demosmith.motion.channels.names import read_name
from demosmith.motion.rotations import Form

QUATERNION_FLIPS = Fault(
    "quaternion-flips",
    "warning",
    "A quaternion changes sign, which a policy sees as a jump",
    Remedy("Make its sign continuous, or train on another form of rotation."),
)
ANGLE_WRAPS = Fault(
    "angle-wraps",
    "warning",
    "An angle wraps around, which a policy sees as a jump",
    Remedy(
        "Calibrate the joint so that its seam lies outside the task, unwrap it, or leave the episodes out:",
        Step.LEAVE_OUT,
    ),
    explains=("jump", "past-stop"),
)


class RotationCheck(Check):
    faults = QUATERNION_FLIPS, ANGLE_WRAPS

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        for vector, series in signals.vectors:
            yield from _flips(vector, series.values)
            yield from _wraps(vector, series, _angles(signals.baseline, vector))


@lru_cache
def _quaternions(vector: VectorRanges) -> list[slice]:
    return [group.columns for group in rotation_groups(vector.channels) if group.form.width == 4]


def _flips(vector: VectorRanges, values: Floats) -> Iterator[Occurrence]:
    for columns in _quaternions(vector):
        if len(flips := np.flatnonzero(np.sum(values[1:, columns] * values[:-1, columns], axis=1) < -0.5)):
            frame = int(flips[0]) + 1
            measured = f"{vector.channels[columns.start].name} flips {len(flips)} times, first at frame {frame}"
            largest = columns.start + int(np.abs(values[frame - 1, columns]).argmax())
            channel = (vector.role, largest)
            yield Occurrence(QUATERNION_FLIPS, measured, subject=vector.role, frame=frame, channel=channel)


@lru_cache
def _angles(baseline: Baseline, vector: VectorRanges) -> Ints:
    """The columns that may wrap. A state counts only if its name or a command shows that it is the robot's."""
    readings = baseline.channels.pairs().values() if baseline.channels else ()
    angles = []
    for column, c in enumerate(vector.channels):
        may_wrap = c.rule in (Rule.BLENDED, Rule.WRAPPING) or (c.rule is Rule.ROTATION and c.form is Form.EULER)
        of_robot = vector is baseline.action or column in readings or read_name(c.name).is_angle
        if may_wrap and of_robot and c.part not in (Part.HAND, Part.SCENE, Part.OTHER):
            angles.append(column)
    return np.array(angles, int)


def _wraps(vector: VectorRanges, series: Series, angles: Ints) -> Iterator[Occurrence]:
    values = series.values
    for column in angles[(series.largest_step > 0.7 * (vector.high - vector.low))[angles]].tolist():
        channel = vector.channels[column]
        if channel.wraps or Signals([values]).period(column):
            frame = int(series.step_sizes[:, column].argmax()) + 1
            before, after = values[frame - 1 : frame + 1, column]
            measured = f"its {vector.role}'s {channel.name} goes from {before:.4g} to {after:.4g} at frame {frame}"
            yield Occurrence(ANGLE_WRAPS, measured, frame=frame, channel=(vector.role, column))
