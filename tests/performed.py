"""Generated takes of one task, as varied as a person's: reach, grasp, carry, let go, and go home."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from tests.mishaps import Takes
from tests.planted import following

NAMES = [
    f"{joint}.pos" for joint in ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
]
FPS = 20
HOME, OBJECT, LIFTED, BOX = np.array(
    [[0, -90, 90, 60, 0], [-30, 20, -10, 80, -40], [0, -10, 0, 50, -20], [40, 10, 10, 20, 30]]
)
# What the fingers read while they hold the object.
HELD = 12


def performed(seed=0, count=24, places=None, filmed=False):
    """`places` are the offsets of each take's object, in pan and lift."""
    rng = np.random.default_rng(seed)
    actions = []
    for place in rng.uniform(-10, 10, (count, 2)) if places is None else places:
        start, grasp, lifted, box, end = rng.normal([HOME, OBJECT, LIFTED, BOX, HOME], [[1.5], [3], [6], [4], [1.5]])
        grasp[:2] = OBJECT[:2] + place
        times = np.linspace(0, 1, round(rng.uniform(7, 10) * FPS))
        knots = np.array([0, 0.05, 0.3, 0.38, 0.5, 0.64, 0.72, 0.95, 1]) + np.pad(rng.normal(0, 0.008, 7), 1)
        arm = PchipInterpolator(knots, [start, start, grasp, grasp, lifted, box, box, end, end])(times)
        wide = rng.uniform(35, 55)
        gripper = np.interp(times, [0.12, 0.2, 0.32, 0.36, 0.66, 0.7, 0.8, 0.85], [1, wide, wide, 1, 1, wide, wide, 1])
        actions.append(np.column_stack([arm + rng.normal(0, 0.03, arm.shape), gripper]))
    states = [following(own) + rng.normal(0, 0.03, own.shape) for own in actions]
    for own in states:
        carrying = own[round(0.34 * len(own)) : round(0.7 * len(own)), 5]
        np.maximum(carrying, HELD, out=carrying)
    films = {view.__name__[1:]: list(map(view, states)) for view in (_top, _wrist)} if filmed else {}
    return Takes(actions, states, NAMES, NAMES, FPS, {at: at for at in range(5)}, {5: 5}, films=films).copy()


_Y, _X = np.mgrid[:32, :48]


def _top(states):
    """A dark arm over an orange table, with a lamp in one corner."""
    x, y = (24 + 0.4 * states[:, 0])[:, None, None], (20 + 0.15 * states[:, 1])[:, None, None]
    arm = np.exp(-((_X - x) ** 2 + (_Y - y) ** 2) / 30)
    return ((1 - arm)[..., None] * np.dstack([220 - 3 * _Y, 150 - 2 * _X, 40 + 0 * _X])).astype(np.uint8)


def _wrist(states):
    """A green pattern that slides as the arm moves."""
    x, y = _X + 0.2 * states[:, 0, None, None], _Y + 0.1 * states[:, 1, None, None]
    wave = np.sin(x / 5) * np.cos(y / 6)
    return np.stack([30 + 20 * wave, 100 + 50 * wave + 2 * _X, 90 + 30 * wave + 2 * _Y], axis=-1).astype(np.uint8)
