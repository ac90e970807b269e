"""RDT's action space: one vector of 128 slots for all robots, and a mask of those that a robot uses."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.compat import Self
from demosmith.errors import ChannelError
from demosmith.motion.channels import Channel, Kind, Part
from demosmith.motion.rotations import Form

WIDTH = 128
LEFT_ARM = 50
# The slots of the right or only arm, by part, kind, and whether the value is an angle.
_SLOTS = {
    (Part.ARM, Kind.POSITION, False): range(10),
    (Part.HAND, Kind.GRIPPER, False): range(10, 15),
    (Part.ARM, Kind.VELOCITY, False): range(15, 25),
    (Part.HAND, Kind.VELOCITY, False): range(25, 30),
    (Part.END_EFFECTOR, Kind.POSITION, False): range(30, 33),
    (Part.END_EFFECTOR, Kind.ROTATION, True): range(33, 39),
    (Part.END_EFFECTOR, Kind.VELOCITY, False): range(39, 42),
    (Part.END_EFFECTOR, Kind.VELOCITY, True): range(42, 45),
    (Part.BASE, Kind.VELOCITY, False): range(100, 102),
    (Part.BASE, Kind.VELOCITY, True): range(102, 103),
}


@dataclass(frozen=True)
class UnifiedSpace:
    """The slot of each of a robot's channels. Values keep their units, and rotations must be in the 6D form."""

    slots: Ints

    @classmethod
    def of(cls, channels: Sequence[Channel]) -> Self:
        """A channel is the left arm's if its name says `left`."""
        taken: Counter[tuple[range, bool]] = Counter()
        slots = []
        for channel in channels:
            is_angle = channel.is_angle and channel.part in (Part.END_EFFECTOR, Part.BASE)
            block = _SLOTS.get((channel.part, channel.kind, is_angle), range(0))
            says_left = re.search(r"(?<![a-z])left(?![a-z])", channel.name.lower())
            is_left = channel.part is not Part.BASE and bool(says_left)
            if taken[block, is_left] == len(block) or channel.form not in (None, Form.ROTATION_6D):
                raise ChannelError(
                    f"the unified action space has no free slot for {channel.name} ({channel.part} {channel.kind}).\n"
                    "It takes positions, velocities and 6D rotations of two arms, and a base's velocity."
                )
            slots.append(block[taken[block, is_left]] + LEFT_ARM * is_left)
            taken[block, is_left] += 1
        return cls(np.array(slots))

    @property
    def mask(self) -> Mask:
        return np.isin(np.arange(WIDTH), self.slots)

    def padded(self, values: Floats) -> Floats:
        """(..., D) → (..., 128), with 0 in the unused slots."""
        vectors = np.zeros((*values.shape[:-1], WIDTH), values.dtype)
        vectors[..., self.slots] = values
        return vectors

    def unpadded(self, vectors: Floats) -> Floats:
        return vectors[..., self.slots]
