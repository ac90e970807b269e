import numpy as np
import pytest

from demosmith.errors import ChannelError
from demosmith.lab.unified import UnifiedSpace
from demosmith.motion.channels import Channel, Kind, Part
from demosmith.motion.rotations import Form


def test_a_two_armed_mobile_robot_gets_rdts_slots():
    channels = [
        *(Channel(f"{side}_joint_{n}", Kind.POSITION) for side in ("left", "right") for n in range(2)),
        Channel("left.gripper", Kind.GRIPPER, Part.HAND),
        Channel("x", Kind.POSITION, Part.END_EFFECTOR),
        *[Channel("turn", Kind.ROTATION, Part.END_EFFECTOR, form=Form.ROTATION_6D)] * 6,
        Channel("left_yaw_rate", Kind.VELOCITY, Part.END_EFFECTOR, angular=True),
        Channel("drive", Kind.VELOCITY, Part.BASE),
        Channel("steer", Kind.VELOCITY, Part.BASE, angular=True),
    ]
    space, values = UnifiedSpace.of(channels), np.arange(1.0, 31).reshape(2, 15)
    assert space.slots.tolist() == [50, 51, 0, 1, 60, 30, *range(33, 39), 92, 100, 102]
    np.testing.assert_array_equal(space.padded(values) != 0, [space.mask] * 2)
    np.testing.assert_array_equal(space.unpadded(space.padded(values)), values)


@pytest.mark.parametrize("channels", [[Channel("j", Kind.POSITION)] * 11, [Channel("j", Kind.DELTA)]])
def test_what_has_no_slot_is_refused(channels):
    with pytest.raises(ChannelError, match="no free slot for j"):
        UnifiedSpace.of(channels)
