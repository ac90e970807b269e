import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from demosmith.motion import rotations
from demosmith.motion.rotations import Form

TRUTH = Rotation.random(200, random_state=0)
SPELLINGS = {
    Form.QUATERNION: TRUTH.as_quat(),
    Form.QUATERNION_WXYZ: np.roll(TRUTH.as_quat(), 1, axis=1),
    Form.AXIS_ANGLE: TRUTH.as_rotvec(),
    Form.EULER: TRUTH.as_euler("xyz"),
    Form.ROTATION_6D: TRUTH.as_matrix().reshape(-1, 9)[:, :6],
    Form.MATRIX: TRUTH.as_matrix().reshape(-1, 9),
}


def assert_same(quaternions, expected):
    np.testing.assert_allclose((Rotation.from_quat(quaternions) * expected.inv()).magnitude(), 0, atol=1e-7)


@pytest.mark.parametrize("form", Form)
def test_every_form_agrees_with_scipy_both_ways(form):
    spelled = SPELLINGS[form]
    assert_same(rotations.to_quaternions(spelled, form), TRUTH)
    np.testing.assert_allclose(rotations.from_quaternions(-TRUTH.as_quat(), form, like=spelled), spelled, atol=1e-7)


def test_slerp_agrees_with_scipy():
    halfway = rotations.slerp(TRUTH.as_quat()[:-1], TRUTH.as_quat()[1:], np.full(199, 0.3))
    assert_same(halfway, Slerp(np.arange(200), TRUTH)(np.arange(199) + 0.3))


def test_accumulating_composes_in_order():
    expected = Rotation.identity()
    for step in TRUTH[:37]:
        expected = step * expected
    assert_same(rotations.accumulate(TRUTH.as_quat()[:37])[-1], expected)
