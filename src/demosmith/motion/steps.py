"""How far each channel moves in a frame."""

from collections.abc import Sequence

import numpy as np

from demosmith.arrays import Floats
from demosmith.motion import rotations
from demosmith.motion.channels import Channel, RotationGroup, rotation_groups
from demosmith.numerics.series import padded


def steps_of(values: Floats, channels: Sequence[Channel]) -> Floats:
    """How far each channel moves from frame t to t + 1: (N, D). Absolute channels end on a zero step.

    Angles take the short way round. A rotation's step is its axis times its angle in radians, in the
    first three of its columns.
    """
    steps = padded(values[1:] - values[:-1], 0, 1)
    for column, channel in enumerate(channels):
        if channel.kind.relative:
            steps[:, column] = values[:, column]
        elif channel.wraps:
            steps[:, column] = rotations.wrapped(steps[:, column], channel.wraps)
    for group in rotation_groups(channels):
        turns = quaternions_of(values, group)
        if not group.relative:
            turns = rotations.between(turns, np.vstack([turns[1:], turns[-1:]]))
        steps[:, group.columns] = padded(rotations.log(turns).T, 0, group.form.width - 3).T
    return steps


def quaternions_of(values: Floats, group: RotationGroup) -> Floats:
    return rotations.to_quaternions(values[..., group.columns] * group.radians, group.form)
