"""A rod in MuJoCo pushes a block to a pose. Its operators held a VR controller."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.people.world import World
from demosmith.motion.rotations import TURN, wrapped

# The recording had four commands to a frame, and each lasted ten steps of the physics.
COMMANDS = 4
PHYSICS_STEPS = 10
# In metres and radians.
BLOCK_HEIGHT = 0.03
GOAL = (0.5, 0.25)
GOAL_HEADING = 2.1239
TOLERANCE = 0.02
HEADING_TOLERANCE = 0.15
START_SPREAD = np.array([0, 0, 0.02, 0.02, 0.3])
CLEARANCE = 0.1


class VrPushWorld(World):
    """An observation is the rod's x and y, the block's x and y, and the cosine and sine of its heading."""

    axes = 2

    def __init__(self, scene: Path) -> None:
        self._model = mujoco.MjModel.from_xml_path(str(scene))
        self._data = mujoco.MjData(self._model)

    def restore(self, fields: Mapping[str, Any], observation: Floats) -> None:
        self._reset(np.array(fields["start"]))

    def start_afresh(self, fields: Mapping[str, Any], rng: np.random.Generator) -> None:
        starts = np.array(fields["start"]) + rng.uniform(-1, 1, (100, 5)) * START_SPREAD
        gaps = np.linalg.norm(starts[:, :2] - starts[:, 2:4], axis=1)
        self._reset(starts[np.argmax(np.minimum(gaps, CLEARANCE))])  # the first that is clear of the rod

    def step(self, action: Floats) -> None:
        part = (action - self._data.ctrl) / COMMANDS
        for _ in range(COMMANDS):
            self._data.ctrl += part
            mujoco.mj_step(self._model, self._data, PHYSICS_STEPS)

    def observe(self) -> Floats:
        return np.array([*self._data.qpos[:4], np.cos(self._heading), np.sin(self._heading)])

    def score(self) -> float:
        in_place = np.linalg.norm(self._data.qpos[2:4] - GOAL) < TOLERANCE
        return float(in_place and abs(wrapped(np.array(self._heading - GOAL_HEADING), TURN)) < HEADING_TOLERANCE)

    def inputs(self, observations: Floats) -> Floats:
        return np.hstack([observations, observations[:, 2:4] - observations[:, :2]])

    @property
    def _heading(self) -> float:
        return 2 * float(np.arctan2(self._data.qpos[8], self._data.qpos[5]))

    def _reset(self, start: Floats) -> None:
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos[:] = *start[:4], BLOCK_HEIGHT, np.cos(start[4] / 2), 0, 0, np.sin(start[4] / 2)
        self._data.ctrl[:] = start[:2]
        mujoco.mj_forward(self._model, self._data)
